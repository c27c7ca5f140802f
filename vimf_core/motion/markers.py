"""Draws tracks as the authors' motion videos: coloured squares on black."""

from collections.abc import Iterator

import numpy as np

from ..common import Array
from .visibility import Tracks

_AROUND = np.arange(-2, 3)
_PIXEL = np.dtype((np.void, 3))


def marker_colours(tracks: Tracks, births: Array) -> Array:
    """[N,3] uint8 from each point's place at its frame in `births` [N].

    Red and green span the stream's x and y, and blue its inverse depth between two percentiles.
    """
    if not len(births):
        return np.zeros((0, 3), np.uint8)
    points = np.arange(len(births))
    nearness = 1 / (tracks.depth[births, points].astype(float) + 1e-10)
    values = np.column_stack([tracks.xy[births, points], nearness])
    low, high = values.min(axis=0), values.max(axis=0)
    low[2], high[2] = np.percentile(nearness, [2, 98])
    colours = 255 * np.clip((values - low) / np.where(high > low, high - low, 1), 0, 1)
    return np.where(high > low, colours, (128, 128, 127)).astype(np.uint8)


def marker_frames(tracks: Tracks, size: tuple[int, int], emergent: bool) -> Iterator[Array]:
    """[H,W,3] uint8 frames of `size` (width, height). Nearer markers cover farther ones."""
    width, height = size
    births = tracks.shown.argmax(axis=0) * emergent
    colours = marker_colours(tracks, births).view(_PIXEL).ravel()
    for xy, depth, shown in zip(tracks.xy, tracks.depth, tracks.shown, strict=True):
        centres = np.rint(xy)
        drawn = np.flatnonzero(shown & (centres[:, 0] < width) & (centres[:, 1] < height))
        drawn = drawn[np.argsort(-depth[drawn], kind="stable")]
        x, y = centres[drawn].astype(int).T
        columns = np.clip(x[:, None] + _AROUND, 0, width - 1)
        rows = np.clip(y[:, None] + _AROUND, 0, height - 1)
        frame = np.zeros((height, width, 3), np.uint8)
        covered = (rows[:, :, None] * width + columns[:, None, :]).ravel()
        frame.view(_PIXEL).ravel()[covered] = np.repeat(colours[drawn], len(_AROUND) ** 2)
        yield frame
