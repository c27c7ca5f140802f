"""Tells from the photo whether a point of the endless ground is really wall or sky.

Without depth the ground has no end, so a ball could roll up into whatever the photo shows behind
it. The ground ends at a level edge, beyond which the picture has another colour for good.
"""

import numpy as np

from ..common import Array, length
from ..geometry.camera import fitted_size, resampled
from ..lazy_imports import cv2
from ..scene.scene import Scene

LONG_SIDE = 160
STEEPEST_DEG = 45.0
"""A camera that looks down more steeply sees only the ground."""
BAND = 0.2
"""An edge must span this share of the photo's width to either side of the point."""
BLUR = 0.03
"""The colour must change within this share of the photo's height."""
OTHER_COLOUR = 11.0
"""Two surfaces differ if their colours are this far apart in CIELAB."""
LIGHTNESS_WEIGHT = 0.5
"""Lightness counts for less than colour, since shadows change it too."""
PAST_THE_EDGE = 0.02
"""A point is off the ground if it is this share of the photo's height above the edge."""


def beyond_the_ground(scene: Scene, point: Array) -> bool:
    """Tells whether the photo shows something else at this point [3] of an assumed ground."""
    camera, standing = scene.camera, [body for body in scene.bodies if body.stands_on == 0]
    known = scene.surroundings.depth is not None or camera.pitch_deg > STEEPEST_DEG
    if scene.photo is None or scene.labels is None or known or not standing:
        return False
    grid = camera.resized(*fitted_size(camera.width, camera.height, LONG_SIDE))
    (column, row), blur_rows = grid.project(point)[0], round(BLUR * grid.height) + 1
    feet = grid.project(np.array([body.photographed * (1, 0, 1) for body in standing]))[0]
    # The ground reaches at least as far as the farthest thing that stands on it.
    foot = int(np.nanmin(feet[:, 1]).clip(0, grid.height))
    if not (0 <= column < grid.width and row < foot):
        return False
    rows = _row_colours(scene, (grid.width, grid.height), column)
    top = max(int(row), 0)
    for edge in range(max(int(row + PAST_THE_EDGE * grid.height), blur_rows), foot):
        sharp = rows[edge - blur_rows : edge], rows[edge : edge + blur_rows]
        lasting = rows[:edge][max(top - blur_rows, 0) :], rows[edge : foot + 3 * blur_rows]
        if all(_difference(*pair) > OTHER_COLOUR for pair in (sharp, lasting)):
            return True
    return False


def _row_colours(scene: Scene, size: tuple[int, int], column: float) -> Array:
    """Returns [h,3] each row's median background colour around a column, in weighted CIELAB."""
    assert scene.photo is not None and scene.labels is not None
    step = max(scene.photo.shape[1] // (4 * size[0]), 1)
    small = cv2.resize(scene.photo[::step, ::step], size, interpolation=cv2.INTER_AREA)
    colours = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab) * (
        LIGHTNESS_WEIGHT,
        1,
        1,
    )
    apart = np.abs(np.arange(size[0]) + 0.5 - column)
    # In each row, the background pixels that are nearest to the column stand for it.
    order = np.argsort(apart + size[0] * (resampled(scene.labels, *size) > 0), axis=1)
    nearest = order[:, : max(round(2 * BAND * size[0]), 1), None]
    return np.asarray(np.median(np.take_along_axis(colours, nearest, axis=1), axis=1))


def _difference(above: Array, below: Array) -> float:
    return float(length(np.median(above, axis=0) - np.median(below, axis=0)))
