"""A pinhole camera in the world."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..common import Array, length, matmul_rows, unit

DEFAULT_FOV_DEG = 40.0
"""Across the picture's long side, when nothing tells the lens."""
DEFAULT_PITCH_DEG = 12.0
"""Of a scene that has no photo."""


@dataclass(frozen=True, eq=False)
class Camera:
    """Looks along its own -Z with +Y up, as in glTF. Pixel i spans i to i + 1.

    Attributes:
        focal: [2] fx, fy in pixels.
        centre: [2] cx, cy in pixels.
        rotation: [3,3] camera axes to world axes.
        position: [3] metres.
    """

    width: int
    height: int
    focal: Array
    centre: Array
    rotation: Array
    position: Array

    @classmethod
    def from_lens(
        cls,
        width: int,
        height: int,
        fov_deg: float | None = None,
        intrinsics: tuple[float, float, float, float] | None = None,
        long_side_deg: float = DEFAULT_FOV_DEG,
    ) -> Camera:
        """A level camera at the origin. `fov_deg` is horizontal; `intrinsics` outrank it."""
        if intrinsics is None:
            span = width if fov_deg else max(width, height)
            focal = span / 2 / np.tan(np.radians(fov_deg or long_side_deg) / 2)
            intrinsics = (focal, focal, width / 2, height / 2)
        lens = np.array(intrinsics, dtype=float)
        return cls(width, height, lens[:2], lens[2:], np.eye(3), np.zeros(3))

    def pitched(self, degrees: float, roll_deg: float = 0) -> Camera:
        """Looking down by `degrees`, without yaw. A roll above 0 lowers the camera's right side."""
        angles = np.radians([degrees, roll_deg])
        (cos, level), (sin, tilt) = np.cos(angles), np.sin(angles)
        pitch = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
        return replace(self, rotation=pitch @ [[level, tilt, 0], [-tilt, level, 0], [0, 0, 1]])

    def backed_off(self, centres: Array, radius: float) -> Camera:
        """Placed to see bodies of this radius at `centres` [N,3], and the ground under them."""
        points = np.concatenate([centres, centres * (1, 0, 1)])
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        extent = length(points - middle).max() + 2 * radius
        distance = extent * (1 + 2 * self.focal.max() / min(self.width, self.height))
        return replace(self, position=middle - self.forward * distance)

    def resized(self, width: int, height: int) -> Camera:
        """The same view in another number of pixels."""
        return self.cropped((0, 0, self.width, self.height), width, height)

    @cached_property
    def lens(self) -> Array:
        """[3,3] from a direction in the world to its pixel times its depth, and that depth."""
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, -cx], [0, -fy, -cy], [0, 0, -1]]) @ self.rotation.T

    @cached_property
    def front(self) -> float:
        """The sign of a front face's area on screen, which a mirrored camera turns over."""
        return -float(np.sign(np.linalg.det(self.lens)))

    @property
    def forward(self) -> Array:
        """[3] the viewing direction."""
        return -self.rotation[:, 2]

    @property
    def fov_deg(self) -> float:
        return float(np.degrees(2 * np.arctan(self.width / 2 / self.focal[0])))

    @property
    def long_side_deg(self) -> float:
        """The field of view across the picture's long side."""
        halves = np.divide((self.width, self.height), 2 * self.focal)
        return float(np.degrees(2 * np.arctan(halves.max())))

    @property
    def pitch_deg(self) -> float:
        return float(np.degrees(np.arcsin(np.clip(-self.forward[1], -1, 1))))

    @property
    def roll_deg(self) -> float:
        """0 from straight above, where it has no meaning."""
        x, y, z = self.rotation[1]
        return float(np.degrees(np.arctan2(-x, y))) if abs(z) < 0.9998 else 0.0

    def project(self, points: Array) -> tuple[Array, Array]:
        """World points [...,3] -> pixels [...,2], NaN behind the camera, and depth [...] in m."""
        local = matmul_rows(np.asarray(points), self.rotation) - self.position @ self.rotation
        depth = -local[..., 2]
        ahead = np.where(depth > 1e-9, depth, np.nan)[..., None]
        return self.centre + local[..., :2] / ahead * (self.focal * (1, -1)), depth

    def shares(self, points: Array) -> Array:
        """World points [...,3] -> [...,2] shares of the picture's width and height."""
        return np.asarray(self.project(points)[0] / (self.width, self.height))

    def rays(self, pixels: Array) -> Array:
        """Pixels [...,2] -> world directions [...,3], scaled to reach depth 1."""
        plane = (pixels - self.centre) / (self.focal * (1, -1))
        return matmul_rows(plane, self.rotation[:, :2].T) + self.forward

    def planes(self, directions: Array, offsets: Array) -> Array:
        """Returns world normals [D,3] of the planes through the eye and lines of the picture.

        The lines have the normals `directions` [D,2], and `offsets` [D] in pixels.
        """
        return unit(directions @ self.lens[:2] - offsets[:, None] * self.lens[2])

    def descent_deg(self, pixels: Array) -> Array:
        """Pixels [...,2] -> [...] the degrees by which their rays point under the horizon."""
        return np.degrees(np.arcsin(np.clip(-unit(self.rays(pixels))[..., 1], -1, 1)))

    def contains(self, pixels: Array) -> Array:
        """Pixels [...,2] -> [...] bool, false for NaN."""
        return inside(pixels, (self.width, self.height))

    def cropped(self, box: tuple[float, float, float, float], width: int, height: int) -> Camera:
        """The camera that sees `box` (left, top, right, bottom) at a new size."""
        scale = np.array([width / (box[2] - box[0]), height / (box[3] - box[1])])
        centre = (self.centre - box[:2]) * scale
        return replace(self, width=width, height=height, focal=self.focal * scale, centre=centre)


def inside(pixels: Array, size: tuple[int, int]) -> Array:
    """Pixels [...,2] -> [...] bool, in a picture of this width and height; false for NaN."""
    x, y = pixels[..., 0], pixels[..., 1]
    return (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])


def scaled_size(width: int, height: int, long_side: int) -> tuple[int, int]:
    """Returns the size with this long side, also if that enlarges it."""
    scale = long_side / max(width, height)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def fitted_size(width: int, height: int, long_side: int) -> tuple[int, int]:
    """Width and height in the same aspect, with neither above `long_side`."""
    return scaled_size(width, height, min(long_side, max(width, height)))


def resampled(picture: Array, width: int, height: int) -> Array:
    """[h,w] -> [height,width], each pixel the nearest one."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip((height, width), picture.shape, strict=False)
    )
    return picture.take(rows, 0).take(columns, 1)


def pixel_centres(rows: Array, columns: Array) -> Array:
    """Indices [...] -> pixel coordinates [...,2]."""
    return np.moveaxis(np.stack([columns, rows]) + 0.5, 0, -1)
