"""Holds measured or estimated depth, and turns it into world points."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import ndimage

from ..common import Array
from ..geometry.aspect import check_aspect
from ..geometry.camera import Camera, fitted_size, pixel_centres, resampled

LONG_SIDE = 1024
"""Depth is reduced to this many pixels on its long side."""
WHITE = 65535
"""This is the highest level of a 16-bit picture."""
MILLIMETRE = 1e-3
FRONT_MARGIN_DIVISOR = 80
"""The front mask is widened by the picture's long side divided by this."""
EROSION_DIVISOR = 30
"""A mask is eroded by the root of its area divided by this, to avoid mixed depths."""
MIN_OBJECT_PIXELS = 12
"""An object with fewer pixels of known depth counts as having none."""

Unit = Literal["metres", "unknown", "relative", "integers", "floats", "shades"]


@dataclass(frozen=True, eq=False)
class Geometry:
    """Holds measured or estimated depth.

    Attributes:
        depth: [h,w] along the viewing direction; 0, inf or NaN where unknown.
        intrinsics: fx, fy, cx, cy as shares of the picture's width and height, if known.
        unit: "metres"; "unknown", for depth times some factor; or "relative", for a picture whose
            brightness follows depth or its inverse, either way round. The lift decides among these
            for a file that names no unit: "integers" are its values times `MILLIMETRE`, "floats"
            are its values, and "shades" are a picture's floats that lie between black and white.
    """

    depth: Array
    intrinsics: tuple[float, float, float, float] | None = None
    unit: Unit = "metres"


@dataclass(frozen=True, eq=False)
class DepthMap:
    """Holds depth and the objects' numbers on one grid [h,w]. Unknown depth is NaN."""

    depth: Array
    labels: Array

    @classmethod
    def of(cls, geometry: Geometry, labels: Array, front: Array | None = None) -> DepthMap:
        """Resamples depth and labels to one grid.

        Depth is made unknown on and beside `front` [H,W], so that nothing collides with that.
        """
        check_aspect("depth", geometry.depth.shape, *labels.shape)
        size = fitted_size(labels.shape[1], len(labels), LONG_SIDE)
        depth = resampled(geometry.depth, *size).astype(np.float32)
        if front is not None:
            depth[
                ndimage.maximum_filter(
                    resampled(front, *size), 1 + max(size) // FRONT_MARGIN_DIVISOR
                )
            ] = np.nan
        return cls(
            np.where(np.isfinite(depth) & (depth > 0), depth, np.nan), resampled(labels, *size)
        )

    def camera(self, camera: Camera) -> Camera:
        """Returns the same camera in this grid's pixels."""
        return camera.resized(self.depth.shape[1], len(self.depth))

    def reduced(self, long_side: int) -> DepthMap:
        size = fitted_size(self.depth.shape[1], len(self.depth), long_side)
        return DepthMap(resampled(self.depth, *size), resampled(self.labels, *size))

    def without(self, numbers: list[int]) -> DepthMap:
        """Returns the map with unknown depth on these objects."""
        return replace(self, depth=np.where(np.isin(self.labels, numbers), np.nan, self.depth))

    def points(self, camera: Camera, pixels: Array) -> Array:
        """Returns the world points [N,3] of the pixels with the flat indices [N]."""
        rays = self.camera(camera).rays(pixel_centres(*np.divmod(pixels, self.depth.shape[1])))
        return camera.position + rays * self.depth.flat[pixels][:, None]

    def sample(self, where: Array, most: int) -> Array:
        """Returns the flat indices of at most `most` pixels of `where` [h,w] that have a depth."""
        return _some(np.flatnonzero(where & np.isfinite(self.depth)), most)

    def on_objects(self, most: int) -> dict[int, Array]:
        """Samples each object's pixels by number, away from its edge, where depths are mixed."""
        found = {}
        for number, window in enumerate(ndimage.find_objects(self.labels), 1):
            if window:
                own = self.labels[window] == number
                inner = ndimage.binary_erosion(
                    own, iterations=1 + int(np.sqrt(own.sum()) / EROSION_DIVISOR)
                )
                rows, columns = np.nonzero(inner & np.isfinite(self.depth[window]))
                pixels = (rows + window[0].start) * self.depth.shape[1] + columns + window[1].start
                found[number] = _some(pixels, most)
        return {
            number: pixels for number, pixels in found.items() if len(pixels) >= MIN_OBJECT_PIXELS
        }

    @property
    def near_is_high(self) -> bool:
        """Whether objects have higher values than the background just above them, unlike depth."""
        step = max(len(self.depth) // 60, 3)
        edge = (
            (self.labels[2 * step :] > 0)
            & (self.labels[step:-step] == 0)
            & (self.labels[: -2 * step] == 0)
        )
        edge = edge[:-step] & (self.labels[3 * step :] == self.labels[2 * step : -step])
        rise = (self.depth[3 * step :] - self.depth[: -3 * step])[edge]
        # A hand or a shelf just over an object can do that too, but not to the whole picture.
        overall = self.depth[::-1][: len(self.depth) // 2] - self.depth[: len(self.depth) // 2]
        return bool(
            (rise > 0).sum() > 4 * (rise < 0).sum() + 10 and np.nansum(np.sign(overall)) >= 0
        )


def _some(pixels: Array, most: int) -> Array:
    return np.random.default_rng(0).choice(pixels, min(most, len(pixels)), replace=False)
