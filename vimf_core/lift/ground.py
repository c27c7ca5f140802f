"""Finds the plane that the objects stand on, and stands the camera above it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..common import Array, cross, fit_plane, length, unit
from ..geometry.camera import Camera
from .depth import DepthMap

DRAWS = 500
TOLERANCE = 0.005
"""Distance from the plane, as a share of the distance from the camera."""
MAX_BEND = 5
"""A bent ground may leave its plane by this many times that tolerance."""
REFITS = 10
MIN_SUPPORT = 0.12
"""The score that a plane needs: about the share of the points around the feet that lie on it."""


def stand_on_ground(camera: Camera, depth: DepthMap, where: Array, marked: bool) -> Camera | None:
    """The level `camera`, turned and raised so that the ground is y = 0; None if none is found.

    Args:
        where: [h,w] bool, the pixels to look among.
        marked: the user says that they are the ground.
    """
    floor = depth.points(camera, depth.sample(where, 2000))
    if len(floor) < 50:
        return None
    tolerance = TOLERANCE * np.median(-floor[:, 2])
    random = np.random.default_rng(0)
    # Half of the triples lie close together, to find a small table above a large floor too.
    drawn = floor[random.integers(len(floor), size=(12, DRAWS))]
    nearest = length(drawn - drawn[0]).argsort(axis=0)[:3, : DRAWS // 2, None]
    drawn[:3, : DRAWS // 2] = np.take_along_axis(drawn[:, : DRAWS // 2], nearest, 0)
    normals = unit(cross(drawn[1] - drawn[0], drawn[2] - drawn[0]))
    heights = -np.sum(normals * drawn[0], axis=1)
    normals, heights = normals * np.sign(heights)[:, None], np.abs(heights)
    inliers = np.abs(floor @ normals.T + heights) < tolerance
    scores = inliers.mean(axis=0) * (heights > 4 * tolerance)
    if not marked:
        objects = [depth.points(camera, pixels) for pixels in depth.on_objects(100).values()]
        # A wall behind the objects is a plane too, so one that faces up in the picture counts more.
        scores *= np.clip(0.7 + normals[:, 1], 0, 1.2) * _support_scores(
            objects, normals, heights, tolerance
        )
    if scores.max() < MIN_SUPPORT:
        return None
    on_plane = inliers[:, scores.argmax()]
    for attempt in range(REFITS):
        if attempt == 3 and not marked:
            # Depth is bent a little, and more of the plane evens that out.
            more = depth.points(camera, depth.sample(depth.labels == 0, 4000))
            floor, on_plane = (
                np.vstack([floor, more]),
                np.append(on_plane, np.zeros(len(more), bool)),
            )
        middle, up = fit_plane(floor[on_plane])
        off = np.abs((floor - middle) @ up)
        on_plane = off <= np.clip(
            4 * np.median(off[on_plane]), 0.1 * tolerance, MAX_BEND * tolerance
        )
    up = up * -np.sign(up @ middle)
    # X is level, and to the right of the way that the camera faces; from above, of the picture.
    ahead = cross(np.array([0, 0, -1.0]), up)
    right = unit(ahead if length(ahead) > 0.3 else np.array([1.0, 0, 0]) - up * up[0])
    position = np.array([0, -up @ middle, 0])
    return replace(camera, rotation=np.stack([right, up, cross(right, up)]), position=position)


def _support_scores(
    objects: list[Array], normals: Array, heights: Array, tolerance: float
) -> Array | float:
    """[P] from 0 to 1: how well each plane supports objects of points [N,3], and buries none."""
    if not objects:
        return 1.0
    gaps = np.array([np.percentile(own @ normals.T + heights, 4, axis=0) for own in objects])
    gaps /= (
        np.array([np.ptp(np.percentile(own, [4, 96], axis=0), axis=0).max() for own in objects])[
            :, None
        ]
        + tolerance
    )
    # From straight above, only an object's top is seen, and that is far from the ground.
    usual = 0.25 + 0.9 * normals[:, 2] ** 8
    touching = 1 / (1 + (np.maximum(gaps, 0) / usual) ** 4)
    return (
        (0.1 + 0.9 * touching.max(axis=0))
        * (0.7 + 0.3 * touching.mean(axis=0))
        * (gaps > -0.25).mean(axis=0)
    )


def around_feet(labels: Array) -> Array:
    """[h,w] bool: background beside and below the lower part of each object."""
    near = np.zeros(labels.shape, bool)
    for rows, columns in filter(None, ndimage.find_objects(labels)):
        height, width = rows.stop - rows.start, columns.stop - columns.start
        margin = 3 * max(height, width) // 4 + 8
        left = max(columns.start - margin, 0)
        near[rows.stop - height // 3 : rows.stop + margin, left : columns.stop + margin] = True
    return near & (ndimage.maximum_filter(labels, 7) == 0)
