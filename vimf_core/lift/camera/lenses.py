"""Lists the lenses that a photo may have been taken with."""

from typing import NamedTuple

import numpy as np

from ...common import Array
from ...geometry.camera import Camera
from ...scene.spec import CameraSpec

PHOTO_LENSES = {24: 0.17, 32: 0.15, 40: 0.19, 48: 0.13, 55: 0.14, 62: 0.12, 69: 0.1}
"""This share of photos is taken with each field of view, in degrees across the long side."""
SENSOR_LENSES = {24: 0.005, 32: 0.01, 40: 0.025, 48: 0.06, 55: 0.2, 62: 0.3, 69: 0.27, 76: 0.13}
"""This share of depth sensors has each field of view."""


class Lenses(NamedTuple):
    """Holds level cameras at the origin, in order of width, and their log priors [L]."""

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
        shares = SENSOR_LENSES if sensor else PHOTO_LENSES
        cameras = [Camera.from_lens(*size, long_side_deg=side) for side in shares]
        return Lenses(cameras, np.log(list(shares.values())))
    return Lenses([known], np.zeros(1))
