"""Imitates the errors of a rollout, so that the network learns to undo them.

A network mostly errs by answering a contact too weakly or too strongly. So a body is moved part of
the way to where it would be without that contact, which sinks it into whatever it touched.
"""

import numpy as np
from numpy.random import Generator

from ...common import Array
from .episodes import travel

CLEAN_SHARE = 0.8
"""This share of the samples has no errors."""
ERRING_SHARE = 0.65
"""In the others, each of the last two steps errs with this chance."""
MISSED = (0.02, 1.0)
"""The share of a contact's effect that is missed is log-uniform in this range."""
EXCESS_SHARE, EXCESS = 0.3, -0.3
"""With the first chance the answer is too strong instead, and the share gets the second factor."""
JITTER = (5e-5, 1.5e-3)
"""A touching body is also moved at random, with a deviation in this range of metres."""
TOUCHED = 2e-3
"""A body touches something if that moves it by this many metres in a step."""
MAX_ERROR = 0.04
"""No step errs by more metres than this."""
LASTING_SHARE, MAX_GROWTH = 0.6, 1.6
"""With the first chance an error lasts into the next step, times a factor up to the second."""


def mistakes(overshoots: Array, radii: Array, samples: Array, random: Generator) -> Array:
    """Returns shifts (m) and turns (rad) [2,B,6] for B bodies, a step ago and now.

    Args:
        overshoots: [2,B,6] at those two times, as in `Episode`.
        radii: [B] metres.
        samples: [B] the sample that each body belongs to, in rising order.
    """
    count = samples[-1] + 1

    def log_uniform(limits: tuple[float, float]) -> Array:
        return np.exp(random.uniform(*np.log(limits), (2, count)))

    missed = log_uniform(MISSED) * np.where(random.random((2, count)) < EXCESS_SHARE, EXCESS, 1)
    jitter = random.normal(size=overshoots.shape) * log_uniform(JITTER)[:, samples, None]
    jitter[..., 3:] /= radii[:, None]
    jitter *= (travel(overshoots, radii) > TOUCHED)[..., None]
    errors = overshoots * missed[:, samples, None] + jitter
    errors /= np.maximum(travel(errors, radii) / MAX_ERROR, 1)[..., None]
    erring = (random.random(count) > CLEAN_SHARE) & (random.random((2, count)) < ERRING_SHARE)
    errors *= erring[:, samples, None]
    growth = random.uniform(0, MAX_GROWTH, count) * (random.random(count) < LASTING_SHARE)
    errors[1] += errors[0] * growth[samples, None]
    return np.asarray(errors)
