"""Finds the pixels just outside an object's mask that still show the object."""

import numpy as np

from ..common import Array
from ..geometry.rays import Window
from ..lazy_imports import cv2
from .windows import bounds, distance_to, grown

RINGS = 5
"""A mask may fall short of its object by this many rings."""
STRETCH = 8
"""A ring is judged over this many ring widths to each side."""
FAINTEST = 4.0
"""The levels by which a ring must differ from the ground further out, on plain ground."""
OVER_GRAIN = 0.8
"""On other ground, it must also differ by this share of the standard deviation there."""


def with_fringe(photo: Array, own: Array, objects: Array, width: int) -> tuple[Window, Array]:
    """Returns a window, and in it the mask `own` [H,W] bool with the fringe that it missed.

    The first ring around the mask, `width` pixels wide, always belongs to it. Each further one does
    where the one before it stands out from the ground. `objects` [H,W] bool are no ground.
    """
    window = bounds(own, (RINGS + 3) * width)
    if not own[window].size:
        return window, own[window]
    rings = np.ceil(distance_to(own[window]) / width - 0.45)
    free, colours = ~objects[window], photo[window]
    small = [max(side // (2 * width), 1) for side in free.shape[::-1]]

    def moments(ring: Array) -> Array:
        """Returns [h,w,4] at a small size: the ring's local mean colour, and its mean square."""
        values = np.zeros((*ring.shape, 4), np.uint8)
        values[ring] = np.column_stack([colours[ring], np.full(np.count_nonzero(ring), 255)])
        sums = cv2.resize(values.astype(np.float32), small, interpolation=cv2.INTER_AREA)
        sums = cv2.blur(sums, (STRETCH + 1,) * 2)
        return sums[..., :3] * (255 / np.maximum(sums[..., 3:], 1e-3))

    far = [moments(free & (rings == RINGS + step)) for step in (1, 2, 3)]
    ground, grain = np.mean(far, axis=0), np.ptp(far, axis=0).max(axis=2)
    outline = rings <= 1
    spreads = np.ones(ground.shape[:2], bool)
    for number in range(1, RINGS):
        change = np.abs(moments(free & (rings == number)) - ground).max(axis=2)
        spreads &= change > FAINTEST + 3 * grain
        wide = cv2.resize(grown(spreads, 1).view(np.uint8), rings.shape[::-1], interpolation=0)
        outline |= wide.view(bool) & (rings == number + 1)
    return window, outline & (free | own[window])
