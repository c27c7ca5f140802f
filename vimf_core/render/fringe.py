"""Finds the pixels just outside an object's mask that may still show the object."""

import numpy as np

from ..common import Array, dot, unit
from ..geometry.rays import Window
from ..lazy_imports import cv2
from .windows import bounds, closed, distance_to, grown

RINGS = 5
"""A mask may fall short of its object by this many rings."""
STRETCH = 9
"""A ring is judged over this many squares, each two rings wide."""
PLAIN = 2.5
"""Ground whose standard deviation is under this many levels loses nothing by being repainted."""
OVER_GRAIN = 1.0
"""On other ground, a ring stands out by this many standard deviations, and the first by half."""
ALIKE = 0.8
"""Past the first, it must also be shade, or differ as the object does, by this cosine in colour."""


def with_fringe(photo: Array, own: Array, objects: Array, width: int) -> tuple[Window, Array]:
    """Returns a window, and in it the mask `own` [H,W] bool with the fringe that it missed.

    The fringe is made of rings that are `width` pixels wide, the first one half of that. A ring
    belongs to it where the ground is plain, or where it and those before it stand out from the
    ground. `objects` [H,W] bool are no ground.
    """
    window = bounds(own, (RINGS + 3) * width)
    if not own[window].size:
        return window, own[window]
    rings = np.ceil((distance_to(own[window]) - 0.5) / width + 0.5 * (width > 1))
    free, border = ~objects[window], own[window] & grown(~own[window], 2 * width)
    rings[border] = 0
    rows, columns = np.nonzero(border | (free & (rings <= RINGS + 3)))
    numbers, colours = rings[rows, columns], photo[window][rows, columns].astype(float)
    cells = (rows // (2 * width), columns // (2 * width))
    shape = tuple(-(-side // (2 * width)) for side in free.shape)
    places = np.ravel_multi_index(cells, shape)
    values = np.vstack([colours.T, np.square(colours).sum(axis=1), np.ones(len(rows))])

    def means(chosen: Array) -> Array:
        """Returns [N,4]: near each pixel, the mean colour and mean square of the chosen ones."""
        sums = [np.bincount(places[chosen], each, np.prod(shape)) for each in values[:, chosen]]
        near = cv2.blur(np.dstack([each.reshape(shape) for each in sums]) + 0.0, (STRETCH,) * 2)
        return near[cells][:, :4] / np.maximum(near[cells][:, 4:], 1e-6)

    ground = means(numbers > RINGS)
    grain = np.sqrt(np.maximum(ground[:, 3] - np.square(ground[:, :3]).sum(axis=1), 0) / 3)
    to_object = unit((means(numbers == 0) - ground)[:, :3])
    outline, stands_out = own[window].copy(), np.ones(len(rows), bool)
    for number in range(1, RINGS + 1):
        change = (means(numbers == number) - ground)[:, :3]
        stands_out &= np.abs(change).max(axis=1) > PLAIN + OVER_GRAIN * grain * min(number / 2, 1)
        if number > 1:
            stands_out &= (dot(unit(change), to_object) > ALIKE) | (change.max(axis=1) < -grain)
        taken = (numbers <= number) & (stands_out | (grain < PLAIN))
        outline[rows[taken], columns[taken]] = True
    # A narrow gap shows more of shade and halo than of the ground.
    gaps = closed(outline | ~free, RINGS * width) & grown(outline, RINGS * width)
    return window, outline | (free & gaps)
