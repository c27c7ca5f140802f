"""Finds the plane that the objects stand on, and stands the camera above it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..common import Array, cross, unit
from ..scene.camera import Camera, pixel_centres
from .masks import check_aspect

DRAWS = 400
TOLERANCE = 0.005
"""Distance from the plane, as a share of the distance from the camera."""
LEAST_SUPPORT = 0.3
"""The share of the points around the objects' feet that must lie on the plane."""


@dataclass(frozen=True, eq=False)
class Geometry:
    """Measured or estimated depth.

    Attributes:
        depth: [h,w] metres along the viewing direction; 0, inf or NaN where unknown.
        intrinsics: fx, fy, cx, cy as shares of the picture's width and height, if known.
    """

    depth: Array
    intrinsics: tuple[float, float, float, float] | None = None

    def at_size(self, height: int, width: int) -> Array:
        """[H,W] metres, NaN where unknown."""
        check_aspect("depth", self.depth.shape, height, width)
        rows, columns = (
            ((np.arange(new) + 0.5) * old / new).astype(int)
            for new, old in zip((height, width), self.depth.shape, strict=True)
        )
        depth = self.depth[rows[:, None], columns]
        return np.where(np.isfinite(depth) & (depth > 0), depth, np.nan)


def points_at(camera: Camera, depth: Array, where: Array, most: int) -> Array:
    """[N,3] world points for at most `most` pixels of `where` [H,W] that have a depth."""
    rows, columns = np.nonzero(where & np.isfinite(depth))
    chosen = np.random.default_rng(0).permutation(len(rows))[:most]
    rows, columns = rows[chosen], columns[chosen]
    return camera.position + camera.rays(pixel_centres(rows, columns)) * depth[rows, columns, None]


def stand_on_ground(camera: Camera, depth: Array, labels: Array) -> Camera | None:
    """The level `camera`, turned and raised so that the ground is y = 0; None if none is found."""
    floor = points_at(camera, depth, _around_feet(labels), 3000)
    objects = points_at(camera, depth, labels > 0, 500)
    if len(floor) < 50:
        return None
    tolerance = TOLERANCE * np.median(-floor[:, 2])
    drawn = floor[np.random.default_rng(0).integers(len(floor), size=(3, DRAWS))]
    normals = unit(cross(drawn[1] - drawn[0], drawn[2] - drawn[0]))
    heights = -np.sum(normals * drawn[0], axis=1)
    normals, heights = normals * np.sign(heights)[:, None], np.abs(heights)
    inliers = np.abs(floor @ normals.T + heights) < tolerance
    buried = (objects @ normals.T + heights < -3 * tolerance).sum(axis=0) / max(len(objects), 1)
    # A wall behind the objects is a plane too, so one that faces up in the picture counts more.
    upright = np.clip(1 + normals[:, 1], 0, 1.5) * (heights > 4 * tolerance)
    scores = inliers.mean(axis=0) * (1 - buried) * upright
    if scores.max() < LEAST_SUPPORT:
        return None
    on_plane = inliers[:, scores.argmax()]
    for _ in range(3):
        middle = floor[on_plane].mean(axis=0)
        up = np.linalg.svd(floor[on_plane] - middle, full_matrices=False)[2][2]
        on_plane = np.abs((floor - middle) @ up) < tolerance
    up = up * -np.sign(up @ middle)
    right = unit(np.array([1.0, 0, 0]) - up * up[0])
    position = np.array([0, -up @ middle, 0])
    return replace(camera, rotation=np.stack([right, up, cross(right, up)]), position=position)


def _around_feet(labels: Array) -> Array:
    """[H,W] bool: background beside and below the lower part of each object."""
    near = np.zeros(labels.shape, bool)
    for rows, columns in filter(None, ndimage.find_objects(labels)):
        height, width = rows.stop - rows.start, columns.stop - columns.start
        margin = max(height, width) // 2 + 8
        left = max(columns.start - margin, 0)
        near[rows.stop - height // 4 : rows.stop + margin, left : columns.stop + margin] = True
    return near & (ndimage.maximum_filter(labels, 7) == 0)
