"""Mass scaling: a very light body counts as heavier while it is squeezed between heavy ones.

A contact is only as stiff as its lighter body allows. Without this, a card under a steel ball would
give way, be pushed back out, and never rest.
"""

import numpy as np

from ..common import Array, dot, ranges, unit
from .system import State, System

MAX_MASS_RATIO = 20.0
"""A squeezed body counts as at least the mass that squeezes it, divided by this."""
OPPOSED = -0.7
"""Two pushes squeeze a body if the cosine between their normals is below this."""


def mass_scales(system: System, state: State, rows: Array, normal: Array) -> Array:
    """Returns the factor [N] on each body's mass and inertia, which is 1 unless it is squeezed.

    Args:
        rows: [E,2] the state rows of each contact's bodies.
        normal: [E,3] the way in which each contact pushes its first body.
    """
    count, masses = len(state.free), system.mass[system.free]
    if not len(rows) or masses.max() <= MAX_MASS_RATIO * masses.min():
        return np.ones(count)
    mass = np.where(state.free, np.resize(system.mass, count), np.inf)
    # All the contacts through which one body pushes another count as one push.
    keys, push = np.unique((rows * count + rows[:, ::-1]).ravel(), return_inverse=True)
    pushed, pusher = np.divmod(keys, count)
    reverse = np.searchsorted(keys, pusher * count + pushed)
    direction = np.zeros((len(keys), 3))
    np.add.at(direction, push, np.stack([normal, -normal], axis=1).reshape(-1, 3))
    first, second = _opposed_pushes(pushed, unit(direction), state.free)

    # A body passes on the largest mass behind it, so a load reaches through a pile of cards.
    behind = mass[pusher]
    while (behind[second] > behind[reverse[first]]).any():
        np.maximum.at(behind, reverse[first], behind[second])
    squeezing = np.minimum(behind[first], behind[second])
    load = np.zeros(count)
    np.maximum.at(load, pushed[first], np.where(np.isfinite(squeezing), squeezing, 0))
    return np.maximum(load / (MAX_MASS_RATIO * mass), 1)


def _opposed_pushes(pushed: Array, direction: Array, free: Array) -> tuple[Array, Array]:
    """Returns the ordered pairs of pushes, [P] and [P], that act on a free body from both sides.

    Args:
        pushed: [C] each push's body, in rising order.
        direction: [C,3] the way in which it pushes that body.
    """
    counts = (np.bincount(pushed, minlength=len(free)) * free)[pushed]
    first = np.repeat(np.arange(len(pushed)), counts)
    second = ranges(np.searchsorted(pushed, pushed), counts)
    opposed = dot(direction[first], direction[second]) < OPPOSED
    return first[opposed], second[opposed]
