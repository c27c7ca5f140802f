"""Makes rough silhouettes from point tracks, for the runs of releases that stored none."""

import numpy as np

from ..common import Array, length
from ..lazy_imports import cv2
from ..motion.tracks import GRID
from .silhouettes import LEAST_TRAVEL, Silhouettes, disc_diameter, working_size

NEIGHBOURS = 12
"""An object's first place moves in the picture as so many background points around it do."""


def silhouettes_from_tracks(
    numbers: Array,
    size: tuple[int, int],
    centres: Array,
    turns: Array,
    xy: Array,
    shown: Array,
    objects: Array,
) -> Silhouettes:
    """Each silhouette is the convex hull of an object's points, and its size stays the same.

    Args:
        size: the clip's width and height.
        centres: [T,K,2] pixels.
        turns: [K] the most that each object's quaternion changes.
        xy, shown, objects: [T,N,2], [T,N] and [N], both streams' tracks.
    """
    spacing = float(np.sqrt(size[0] * size[1])) / GRID
    hulls = [[_hull(xy[t, shown[t] & (objects == n)]) for n in numbers] for t in range(len(xy))]
    areas = np.array([[_area(hull, spacing / 2) for hull in row] for row in hulls])
    whole = np.where(areas[0] > 0, areas[0], areas.max(axis=0))
    sizes = disc_diameter(np.maximum(whole, spacing**2))
    homes = centres[0] + _background_shifts(centres[0], xy[:, shown[0] & (objects == 0)])
    travel = np.nan_to_num(length(centres - homes)).max(axis=0) / sizes
    moves = (turns > LEAST_TRAVEL / 2) | (travel > (LEAST_TRAVEL if np.ptp(homes, 0).any() else 0))
    small = working_size(size, sizes[moves])
    scale = np.divide(small, size)
    labels = np.zeros((len(xy), *small[::-1]), np.uint8)
    rim = max(round(spacing * scale[0] / 2), 1)
    for picture, row in zip(labels, hulls, strict=True):
        # The smaller ones come last, since a hull may well swallow what is in front of it.
        for k in np.argsort(-sizes):
            if len(row[k]):
                corners = np.rint(row[k] * scale - 0.5).astype(np.int32)
                cv2.fillConvexPoly(picture, corners, (int(numbers[k]),))
                cv2.polylines(picture, [corners], True, (int(numbers[k]),), rim)
    across = np.broadcast_to(sizes * scale[0], centres.shape[:2])
    places, homes = (np.dstack([each * scale, across]) for each in (centres, homes))
    return Silhouettes(numbers, moves, labels, places, homes)


def _hull(points: Array) -> Array:
    return cv2.convexHull(points.astype(np.float32))[:, 0] if len(points) else points


def _area(hull: Array, rim: float) -> float:
    """Returns the area of a convex polygon [M,2] with a rim around it, by Steiner's formula."""
    if not len(hull):
        return 0.0
    return float(cv2.contourArea(hull) + rim * cv2.arcLength(hull, True) + np.pi * rim**2)


def _background_shifts(places: Array, tracks: Array) -> Array:
    """Returns [T,K,2] how far the background's tracks [T,N,2] around places [K,2] have moved."""
    if not tracks.shape[1]:
        return np.zeros((len(tracks), *places.shape))
    nearest = np.argsort(length(tracks[0] - places[:, None]), axis=1)[:, :NEIGHBOURS]
    return np.asarray(np.median((tracks - tracks[0])[:, nearest], axis=2))
