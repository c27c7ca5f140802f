"""Finds objects that are nearly in a row."""

import numpy as np

from ...common import Array, length, matvec, unit

LEVEL_ROW = 0.04
"""An object may rise or sink by this share of its size to join a row across the photo."""
SLANTED_ROW = 0.012
"""It may do so by this share to join a row of three or more in any direction."""
MIN_SINE = 1e-3
"""Two places define a line only if the sine between their directions is over this."""
MIN_AHEAD = 0.2
"""A row across the photo needs objects that lie this share of their distance ahead."""
ACROSS_BONUS = 1.5
"""A row across the photo counts as having this many more members than a slanted one."""


def row_scales(places: Array, play: Array, level: Array) -> Array:
    """Zooms [K] that put places [K,2] (x and z from the eye) on lines, the fullest line first.

    Args:
        play: [K] the scale, less 1, that moves each object in the photo by its own size.
        level: [K] bool, those that may also join a row across the photo, which takes only two.
    """
    scales, free = np.ones(len(places)), np.ones(len(places), bool)
    # A line is where the product of a place with these two numbers is 1.
    pairs = places[np.array(np.triu_indices(len(places), 1)).T]
    pairs = pairs[np.abs(np.linalg.det(unit(pairs))) > MIN_SINE][:2000]
    slanted = matvec(np.linalg.inv(pairs), np.ones(2))
    depths = places[level & (places[:, 1] < -MIN_AHEAD * length(places)), 1]
    across = np.outer(1 / depths, (0, 1))
    near = np.abs(np.vstack([across, slanted]) @ places.T - 1) / play
    is_across = np.arange(len(near)) < len(across)
    members = np.where(is_across[:, None], (near < LEVEL_ROW) & level, near < SLANTED_ROW)
    while len(members):
        counts = (members & free).sum(axis=1) + ACROSS_BONUS * is_across
        if counts.max() < 3:
            break
        row = members[counts.argmax()] & free
        terms = places[row] * (not is_across[counts.argmax()], 1)
        line = np.linalg.lstsq(terms / play[row, None], 1 / play[row], rcond=None)[0]
        scales[row], free[row] = 1 / np.clip(terms @ line, 0.5, 2), False
    return scales
