"""What one object's mask says about its extent and its neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..common import Array
from ..scene.camera import pixel_centres
from ..scene.rays import Window
from .masks import without_specks

_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
"""[D,2] in the picture."""


@dataclass(frozen=True, eq=False)
class Outline:
    """One object in the photo's pixels.

    Attributes:
        window: the mask's bounds, with a margin.
        mask: [h,w] bool, without specks.
        reach: [D] pixels to which it extends along each of `DIRECTIONS`.
        cut: [D] bool, the frame or another object ends it there, so it may go on.
        size: its longer side in pixels.
        middle: [2] pixel at the middle of its bounds.
        foot: [2] pixel at the middle of its lowest row.
        below: the number of the object along most of its lower edge, or 0.
    """

    number: int
    window: Window
    mask: Array
    reach: Array
    cut: Array
    size: float
    middle: Array
    foot: Array
    below: int


def outlines(labels: Array) -> list[Outline]:
    """One for each number in `labels` [H,W], in order."""
    bounds = enumerate(ndimage.find_objects(labels), 1)
    return [_outline(labels, number, *found) for number, found in bounds if found]


def _outline(labels: Array, number: int, tall: slice, wide: slice) -> Outline:
    margin = 3 + max(tall.stop - tall.start, wide.stop - wide.start) // 10
    top, left = max(tall.start - margin, 0), max(wide.start - margin, 0)
    window = np.s_[
        top : min(tall.stop + margin, labels.shape[0]),
        left : min(wide.stop + margin, labels.shape[1]),
    ]
    around = labels[window]
    pieces = without_specks(around == number)
    areas = np.bincount(pieces.ravel())
    mask = (pieces > 0) & (areas[pieces] > 0.03 * areas[1:].max())
    rows, columns = np.nonzero(mask & ~ndimage.binary_erosion(mask))
    pixels = pixel_centres(rows + top, columns + left)
    along = pixels @ DIRECTIONS.T
    low, high = pixels.min(axis=0) - 0.5, pixels.max(axis=0) + 0.5

    other = (around > 0) & (around != number)
    blocked = ndimage.maximum_filter(other, 5, mode="constant", cval=True)[rows, columns]
    farthest = along > along.max(axis=0) - 1
    cut = (farthest & blocked[:, None]).sum(axis=0) > 0.5 * farthest.sum(axis=0)

    filled = np.flatnonzero(mask.any(axis=0))
    lowest = len(mask) - 1 - mask[::-1, filled].argmax(axis=0)
    under = around[np.minimum(lowest + 3, len(mask) - 1), filled]
    under = under[(under > 0) & (under != number)]
    below = int(np.bincount(under).argmax()) if len(under) > 0.5 * len(filled) else 0
    middle = (low + high) / 2
    foot = np.array([middle[0], high[1]])
    size = float((high - low).max())
    return Outline(number, window, mask, along.max(axis=0) + 0.4, cut, size, middle, foot, below)
