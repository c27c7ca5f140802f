"""Rates cameras by where the objects are in the picture.

What stands on the ground is under the horizon, and the lower it is in the picture the nearer it
is. Objects of one scene then have similar sizes, and those of one shape often the same.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit, log_expit

from ...common import Array
from ...geometry.camera import Camera
from ..outline import Outline, same_outline

LOWEST_DESCENT_DEG, DESCENT_SPREAD_DEG = 2.0, 1.5
"""A foot on the ground is hardly ever seen from under the first angle, give or take the second."""
SIZE_SPREAD = 0.6
"""This is the usual standard deviation of the logarithms of the sizes in one scene."""
TWIN_SHARE, TWIN_SPREAD, TWIN_PEAK = 0.6, 0.06, 5.0
"""Two objects of one shape have one size this often, within this spread of its logarithm, which
makes a camera this many times as likely."""
MAX_TWINS = 6
DISTANCE_SPREAD = 0.02
"""This is the relative error of a measured distance."""
HANGING_SHARE = 0.15
"""In a view that is level or from below, objects hang this often for each time that they stand."""
STEEPEST_HANGING_DEG, HANGING_SPREAD_DEG = 15.0, 5.0
MAX_RATED_OBJECTS = 24
MIN_DESCENT = 0.02
"""The ray to a foot is taken to descend by at least this slope."""
MISS_FLOOR = 0.1
"""This is added to the scaled distance errors, so that an exact match has a finite score."""


def layout_scores(
    cameras: Sequence[Camera], standing: Sequence[Outline], distances: Mapping[int, float]
) -> tuple[Array, Array]:
    """Returns [C] log likelihoods if the objects stand on the ground, and [C] if they hang.

    Args:
        distances: each object's measured depth, up to one factor, by number.
    """
    pitches = np.array([camera.pitch_deg for camera in cameras])
    if not standing:
        return 0 * pitches, np.full(len(pitches), -np.inf)
    standing = sorted(standing, key=lambda outline: -outline.size)[:MAX_RATED_OBJECTS]
    feet, sizes = np.array([o.foot for o in standing]), np.log([o.size for o in standing])
    descents = np.array([camera.descent_deg(feet) for camera in cameras])
    far = -np.log([np.maximum(-camera.rays(feet)[:, 1], MIN_DESCENT) for camera in cameras])
    twins = np.nonzero(np.triu(same_outline(standing), 1))
    stand = log_expit((descents - LOWEST_DESCENT_DEG) / DESCENT_SPREAD_DEG).sum(axis=1)
    stand += _size_scores(sizes + far, twins)
    hang = np.log(HANGING_SHARE * expit((STEEPEST_HANGING_DEG - pitches) / HANGING_SPREAD_DEG))
    hang += _size_scores(sizes[None], twins)
    measured = [k for k, outline in enumerate(standing) if outline.number in distances]
    if len(measured) > 1:
        misses = far[:, measured] - np.log([distances[standing[k].number] for k in measured])
        # Depths that agree with the ground are far less than `SIZE_SPREAD` off.
        stand -= (
            2 * (len(measured) - 1) * np.log(misses.std(axis=1) / DISTANCE_SPREAD / 10 + MISS_FLOOR)
        )
    return stand, hang


def _size_scores(sizes: Array, twins: tuple[Array, ...]) -> Array:
    """Returns [C] log likelihoods for log sizes [C,K], given the pairs that have one shape."""
    count, (first, second) = sizes.shape[1], twins
    equal = TWIN_PEAK * np.exp(-(((sizes[:, first] - sizes[:, second]) / TWIN_SPREAD) ** 2) / 2)
    pairs = np.log(1 - TWIN_SHARE + TWIN_SHARE * equal).sum(axis=1)
    independent = min(count - 1, MAX_TWINS, len(first)) / max(len(first), 1)
    return np.asarray(pairs * independent - sizes.var(axis=1) * count / (2 * SIZE_SPREAD**2))
