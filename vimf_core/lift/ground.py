"""Finds the plane that the objects stand on, and stands the camera above it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..common import Array, cross, fit_plane, length, unit
from ..geometry.camera import Camera
from .depth import DepthMap

DRAWS = 500
TOLERANCE = 0.005
"""A point is on the plane if it is within this share of its distance from the camera."""
MAX_BEND = 5
"""A bent ground may leave its plane by this many times that tolerance."""
REFITS = 10
MIN_SUPPORT = 0.12
"""A plane needs this score, which is about the share of the points near the feet that lie on it."""
SAMPLES, EXTRA_SAMPLES, OBJECT_SAMPLES = 2000, 4000, 100
"""These many pixels are sampled around the feet, in all the background, and on each object."""
MIN_POINTS = 50
"""No plane is looked for among fewer points than this."""
UPWARD_BIAS, MAX_UPWARD_WEIGHT = 0.7, 1.2
"""A plane's weight is the first plus the upward part of its normal, up to the second."""
MIN_BEND = 0.1
"""Points within this many times `TOLERANCE` of the plane always count as on it."""
OVERHEAD_SINE = 0.3
"""The view is from above if the sine between it and the ground's normal is less than this."""
USUAL_GAP, OVERHEAD_GAP = 0.25, 0.9
"""An object's points end the first share of its size over its ground, and more from above."""
UNTOUCHED_SCORE, ANY_TOUCH_SCORE = 0.1, 0.9
"""A plane scores the first in any case, and the second more if any object touches it."""
ONE_TOUCH_SCORE, ALL_TOUCH_SCORE = 0.7, 0.3
"""That is scaled by the first, plus the second times the share of objects that touch it."""
BURIED = 0.25
"""An object is buried if it extends this share of its size below the plane."""


def stand_on_ground(camera: Camera, depth: DepthMap, where: Array, marked: bool) -> Camera | None:
    """Turns and raises a level camera so that the ground is y = 0; None if none is found.

    Args:
        where: [h,w] bool, the pixels to look among.
        marked: the user says that they are the ground.
    """
    floor = depth.points(camera, depth.sample(where, SAMPLES))
    if len(floor) < MIN_POINTS:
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
        objects = [
            depth.points(camera, pixels) for pixels in depth.on_objects(OBJECT_SAMPLES).values()
        ]
        # A wall behind the objects is a plane too, so one that faces up in the picture counts more.
        scores *= np.clip(UPWARD_BIAS + normals[:, 1], 0, MAX_UPWARD_WEIGHT) * _support_scores(
            objects, normals, heights, tolerance
        )
    if scores.max() < MIN_SUPPORT:
        return None
    on_plane = inliers[:, scores.argmax()]
    for attempt in range(REFITS):
        if attempt == 3 and not marked:
            # Depth is bent a little, and more of the plane evens that out.
            more = depth.points(camera, depth.sample(depth.labels == 0, EXTRA_SAMPLES))
            floor, on_plane = (
                np.vstack([floor, more]),
                np.append(on_plane, np.zeros(len(more), bool)),
            )
        middle, up = fit_plane(floor[on_plane])
        off = np.abs((floor - middle) @ up)
        on_plane = off <= np.clip(
            4 * np.median(off[on_plane]), MIN_BEND * tolerance, MAX_BEND * tolerance
        )
    up = up * -np.sign(up @ middle)
    # X is level, and to the right of the way that the camera faces; from above, of the picture.
    ahead = cross(np.array([0, 0, -1.0]), up)
    right = unit(ahead if length(ahead) > OVERHEAD_SINE else np.array([1.0, 0, 0]) - up * up[0])
    position = np.array([0, -up @ middle, 0])
    return replace(camera, rotation=np.stack([right, up, cross(right, up)]), position=position)


def _support_scores(
    objects: list[Array], normals: Array, heights: Array, tolerance: float
) -> Array | float:
    """Scores each plane [P] from 0 to 1, by how well it supports objects and buries none."""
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
    usual = USUAL_GAP + OVERHEAD_GAP * normals[:, 2] ** 8
    touching = 1 / (1 + (np.maximum(gaps, 0) / usual) ** 4)
    return (
        (UNTOUCHED_SCORE + ANY_TOUCH_SCORE * touching.max(axis=0))
        * (ONE_TOUCH_SCORE + ALL_TOUCH_SCORE * touching.mean(axis=0))
        * (gaps > -BURIED).mean(axis=0)
    )


def around_feet(labels: Array) -> Array:
    """Returns the background [h,w] bool beside and below the lower part of each object."""
    near = np.zeros(labels.shape, bool)
    for rows, columns in filter(None, ndimage.find_objects(labels)):
        height, width = rows.stop - rows.start, columns.stop - columns.start
        margin = 3 * max(height, width) // 4 + 8
        left = max(columns.start - margin, 0)
        near[rows.stop - height // 3 : rows.stop + margin, left : columns.stop + margin] = True
    return near & (ndimage.maximum_filter(labels, 7) == 0)
