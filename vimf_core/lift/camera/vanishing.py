"""Rates cameras by the photo's straight lines, which meet at vanishing points.

Made things have upright edges, and level ones in two directions at right angles. Under the right
camera, many of the photo's line segments point at one of those three vanishing points.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import logsumexp

from ...common import UP, Array, Progress, cancellable, circle, dot, length, unit
from ...geometry.camera import Camera
from ..line_segments import ANGLE_ERROR, END_ERROR

VOTE_LENGTHS, VOTES = (0.035, 0.235), (0.0, 2.5)
"""A segment's weight grows with its share of the long side, between these two pairs."""
STRAY_SHARE, UPRIGHT_SHARE, LEVEL_SHARE = 0.45, 0.2, 0.175
"""These shares of segments follow no axis, the vertical, and each of the two level axes."""
INDEPENDENCE = 0.25
"""Segments come in families, so each counts for this share of an independent measurement."""
ROLLS_DEG = np.array([-6, -3, -1.2, 0, 1.2, 3, 6])
ROLL_SHARES = np.array([0.04, 0.09, 0.17, 0.4, 0.17, 0.09, 0.04])
"""A camera that is meant to be straight is rolled by each of `ROLLS_DEG` this often."""
YAWS = 36
"""The two level axes are tried at this many yaws within a right angle."""


def line_scores(
    segments: Array, lenses: Sequence[Camera], pitches: Array, roll_deg: float, progress: Progress
) -> Array:
    """Returns [L,P] the log likelihood of the segments under each camera, against stray ones.

    Args:
        pitches: [L,P] degrees that are tried with each lens.
    """
    way, middles = segments[:, 1] - segments[:, 0], segments.mean(axis=1)
    lengths = length(way)
    errors = np.hypot(ANGLE_ERROR, END_ERROR / lengths).astype(np.float32)
    votes = np.interp(lengths, VOTE_LENGTHS, VOTES).astype(np.float32)
    # These give a homogeneous point's offset from each segment's middle: along it, and across it.
    to_along, to_across = (
        np.vstack([axis.T, -dot(axis, middles)]).astype(np.float32)
        for axis in (unit(way), unit(way)[:, ::-1] * (1, -1))
    )
    half_squares = (lengths**2 / 4).astype(np.float32)
    axes = np.vstack([UP, np.insert(circle(4 * YAWS)[: 2 * YAWS], 1, 0, axis=1)])
    scores = []
    for lens, own in cancellable(zip(lenses, pitches, strict=True), progress):
        angles = [(-roll_deg - roll, -pitch) for pitch in own for roll in ROLLS_DEG]
        local = axes @ Rotation.from_euler("zx", angles, degrees=True).as_matrix()
        pixels = local[..., :2] * lens.focal * (1, -1) - local[..., 2:] * lens.centre
        points = np.concatenate([pixels / max(lens.width, lens.height), -local[..., 2:]], axis=2)
        points = points.astype(np.float32)
        # No line runs through its own vanishing point.
        beyond = np.maximum((points @ to_along) ** 2 - half_squares * points[..., 2:] ** 2, 1e-9)
        misfit = (points @ to_across / errors) ** 2 / beyond
        density = np.float32(np.sqrt(2)) / errors / (1 + misfit / 2) ** 2
        level = np.maximum(density[:, 1 : 1 + YAWS], density[:, 1 + YAWS :])
        each = np.log(STRAY_SHARE + UPRIGHT_SHARE * density[:, :1] + LEVEL_SHARE * level) @ votes
        each = INDEPENDENCE * each.reshape(len(own), len(ROLLS_DEG), YAWS)
        scores.append(logsumexp(each, axis=(1, 2), b=ROLL_SHARES[:, None] / YAWS))
    return np.array(scores)
