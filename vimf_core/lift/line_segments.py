"""Finds the straight edges in a photo. Lengths are shares of its long side."""

import numpy as np
from PIL import Image

from ..common import Array, length, unit
from ..geometry.camera import fitted_size
from ..lazy_imports import cv2

LONG_SIDE = 640
MAX_PIECES = 500
MAX_SEGMENTS = 90
SHORTEST_PIECE = 0.015
SHORTEST_SEGMENT = 0.04
FRAME_MARGIN = 0.008
"""A line this near to the picture's side is a border that was added to it."""
END_ERROR = 0.0015
"""The end of a segment is usually off by this share of the long side."""
ANGLE_ERROR = np.radians(1.5)
"""A real edge is usually this far from being exactly upright or level in the picture."""
PARALLEL = 0.998
"""Two pieces of one line have at least this cosine between them."""
WIDEST_GAP = 0.7
"""The gap between two pieces of one line is at most this share of the shorter one."""


def line_segments(photo: Image.Image) -> Array:
    """Returns the ends [N,2,2] of the longest straight edges, in shares of the long side."""
    size = np.array(fitted_size(*photo.size, LONG_SIDE))
    small = photo.resize(tuple(size), Image.Resampling.LANCZOS)
    found = cv2.createLineSegmentDetector().detect(np.asarray(small.convert("L")))[0]
    if found is None:
        return np.zeros((0, 2, 2))
    segments = _joined((found.reshape(-1, 2, 2) + 0.5) / size.max())
    lengths, middles = length(segments[:, 1] - segments[:, 0]), segments.mean(axis=1)
    within = (np.minimum(middles, size / size.max() - middles) > FRAME_MARGIN).all(axis=1)
    kept = np.flatnonzero(within & (lengths > SHORTEST_SEGMENT))
    return segments[kept[np.argsort(-lengths[kept])[:MAX_SEGMENTS]]]


def _joined(pieces: Array) -> Array:
    """Joins pieces [N,2,2] that lie on one line with small gaps, the longest first."""
    lengths = length(pieces[:, 1] - pieces[:, 0])
    order = np.argsort(-lengths)[: min(MAX_PIECES, (lengths > SHORTEST_PIECE).sum())]
    pieces, lengths = pieces[order], lengths[order]
    directions, free = unit(pieces[:, 1] - pieces[:, 0]), np.ones(len(pieces), bool)
    joined = []
    for first in np.flatnonzero(lengths > SHORTEST_SEGMENT / 2):
        if not free[first]:
            continue
        way, ends = directions[first], pieces - pieces[first].mean(axis=0)
        along, across = np.abs(ends @ way), np.abs(ends @ (way[::-1] * (1, -1)))
        in_line = across.max(axis=1) < END_ERROR + ANGLE_ERROR / 3 * along.max(axis=1)
        near = along.min(axis=1) - lengths[first] / 2 < WIDEST_GAP * np.minimum(
            lengths, lengths[first]
        )
        members = free & (directions @ way > PARALLEL) & in_line & near
        free &= ~members
        points, weights = pieces[members].reshape(-1, 2), np.repeat(lengths[members], 2)
        middle = np.average(points, 0, weights)
        way = np.linalg.svd((points - middle) * np.sqrt(weights)[:, None])[2][0]
        places = (points - middle) @ way
        joined.append(middle + np.outer([places.min(), places.max()], way))
    return np.reshape(joined, (-1, 2, 2))
