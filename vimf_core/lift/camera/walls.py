"""Rates lenses by measured depth: under the right one, walls and things stand upright."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...common import Array, unit
from ...geometry.camera import Camera, pixel_centres
from ..depth import DepthMap

LONG_SIDE = 320
BLUR = 1.5
"""Depth is smoothed over this many pixels before its slope is taken."""
MAX_CURVING = 0.004
"""Where smoothing changes the depth by more than this share, there is an edge and no surface."""
STEEP = 0.5
"""A surface may be upright if the height of its normal is less than this."""
TILT_ERROR = 0.07
"""The measured normal of an upright surface usually has a height within this of 0."""
UPRIGHT_PEAK = 6.0
"""An exactly upright surface is this much likelier than one of any other steep slope."""
PIXELS_PER_MEASUREMENT, MAX_MEASUREMENTS = 60, 40
"""Neighbouring normals share their errors, so this many of them count as one measurement."""


def wall_scores(depth: DepthMap, cameras: Sequence[Camera]) -> Array:
    """Returns [C] the log likelihood of the depth's normals under each camera above its ground."""
    depth = depth.reduced(LONG_SIDE)
    # Over a plane, inverse depth is linear in the pixel, whatever the lens.
    nearness = ndimage.gaussian_filter(1 / depth.depth, BLUR, truncate=2)
    down, across = (ndimage.sobel(nearness, axis) / 8 for axis in (0, 1))
    curving = ndimage.maximum_filter(np.nan_to_num(np.abs(nearness * depth.depth - 1), nan=1), 3)
    smooth = (curving < MAX_CURVING) & np.isfinite(down + across)
    slopes, pixels = (
        np.column_stack([across[smooth], down[smooth]]),
        pixel_centres(*np.nonzero(smooth)),
    )
    heights = []
    for camera in map(depth.camera, cameras):
        at_centre = nearness[smooth] - (slopes * (pixels - camera.centre)).sum(axis=1)
        normals = unit(np.column_stack([slopes * camera.focal * (-1, 1), at_centre]))
        heights.append(normals @ camera.rotation[1])
    steep = np.array(heights)[:, np.abs(np.median(heights, axis=0)) < STEEP]
    each = np.log1p(UPRIGHT_PEAK * np.exp(-((steep / TILT_ERROR) ** 2) / 2)).sum(axis=1)
    return np.asarray(each / max(PIXELS_PER_MEASUREMENT, steep.shape[1] / MAX_MEASUREMENTS))
