"""The lenses that a photo may have been taken with."""

from typing import NamedTuple

import numpy as np

from ...common import Array
from ...scene.camera import Camera
from ...scene.spec import CameraSpec

LENSES_DEG = (24.0, 32.0, 40.0, 48.0, 55.0, 62.0, 69.0)
"""Across the picture's long side."""
PHOTO_SHARES = (0.17, 0.15, 0.19, 0.13, 0.14, 0.12, 0.1)
"""How often a photo is taken with each of them."""
SENSOR_SHARES = (0.005, 0.01, 0.025, 0.06, 0.25, 0.4, 0.25)
"""The same for a depth sensor."""


class Lenses(NamedTuple):
    """Level cameras at the origin, in order of width, and the log of how usual each is [L]."""

    cameras: list[Camera]
    priors: Array


def possible_lenses(
    spec: CameraSpec,
    measured: tuple[float, ...] | None,
    photo: tuple[int, int],
    size: tuple[int, int],
    sensor: bool = False,
) -> Lenses:
    """Returns the lenses in pixels of `size`; `photo` is the size that `spec` speaks of.

    Args:
        measured: fx, fy, cx and cy as shares of the picture's sides, if they are known.
        sensor: the photo came with depth in metres.
    """
    if spec.fov_deg or spec.intrinsics:
        known = Camera.from_lens(*photo, spec.fov_deg, spec.intrinsics).resized(*size)
    elif measured:
        fx, fy, cx, cy = np.multiply(measured, size * 2)
        known = Camera.from_lens(*size, intrinsics=(fx, fy, cx, cy))
    else:
        cameras = [Camera.from_lens(*size, long_side_deg=side) for side in LENSES_DEG]
        return Lenses(cameras, np.log(SENSOR_SHARES if sensor else PHOTO_SHARES))
    return Lenses([known], np.zeros(1))
