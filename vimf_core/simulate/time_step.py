"""Chooses the length of each world's next step."""

from dataclasses import dataclass

import numpy as np

from ..common import GRAVITY, Array
from .collision import Proximity
from .system import State, System

DEEP_PENETRATION = 2.0
"""A penetration of over this many slops shortens the step, since sinking grows with its square."""
IMPACT_SPEED, FALLING_IMPACT_SPEED = 0.02, 0.15
"""An impact is faster than the first share of what gravity adds in a step, and a vertical one
faster by the second share again."""
ROLLING_IMPACT_SPEED = 0.1
"""This share of the bodies' rim speed is added, so that rolling onto a particle is no impact."""
MIN_SHORTENING = 0.5
"""Penetration shortens a step to no less than the square of this share."""
IMPACT_SLOPS, IMPACT_STEP = 0.5, 0.05
"""An impact step closes at most this many slops, and lasts at most this share of a long step."""


@dataclass(frozen=True, eq=False)
class Step:
    """Holds the next step of each of W worlds.

    Attributes:
        seconds: [W].
        impact: [W] bool, the step is an instant in which things bounce.
        impacting: [E] bool, the near particles that make it one.
    """

    seconds: Array
    impact: Array
    impacting: Array


def plan_step(system: System, state: State, near: Proximity) -> Step:
    """Plans the longest step that ends no later than the next impact, or the instant of one."""
    worlds = len(state.awake) // system.count
    own, other = (near.rows % system.count).T
    world = near.rows[:, 0] // system.count
    slop = system.slop[own, other]

    falling = (state.falling & state.awake)[near.rows].astype(float)
    acceleration = GRAVITY * near.normal[:, 1] * (falling[:, 0] - falling[:, 1])
    gap = np.maximum(near.gap, 0)
    arrival_speed = np.sqrt(np.maximum(near.closing_speed**2 + 2 * acceleration * gap, 0))
    # The speed that gravity adds in a step is no impact, nor is rolling onto the next particle.
    min_impact_speed = (
        GRAVITY
        * system.longest_step
        * (IMPACT_SPEED + FALLING_IMPACT_SPEED * np.abs(near.normal[:, 1]))
    )
    min_impact_speed += ROLLING_IMPACT_SPEED * near.rim_speed[near.rows].sum(axis=1)
    # Penetrating contacts get a higher threshold, since impact steps skip depenetration.
    min_impact_speed *= np.clip(-near.gap / (DEEP_PENETRATION * slop), 1, 3) ** 2

    impacting = (gap < slop) & (near.closing_speed > min_impact_speed)
    coming = (
        (gap >= slop)
        & (arrival_speed > min_impact_speed)
        & (near.closing_speed + arrival_speed > 0)
    )
    seconds = near.horizon.copy()
    deep = near.gap < -DEEP_PENETRATION * slop
    shortening = np.maximum(DEEP_PENETRATION * slop[deep] / -near.gap[deep], MIN_SHORTENING) ** 2
    np.minimum.at(seconds, world[deep], shortening * system.longest_step)
    np.minimum.at(
        seconds, world[coming], 2 * gap[coming] / (near.closing_speed + arrival_speed)[coming]
    )
    instant = np.minimum(
        IMPACT_SLOPS * slop[impacting] / near.closing_speed[impacting],
        IMPACT_STEP * system.longest_step,
    )
    np.minimum.at(seconds, world[impacting], instant)
    return Step(seconds, np.bincount(world[impacting], minlength=worlds) > 0, impacting)
