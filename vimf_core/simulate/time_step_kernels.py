"""Chooses the length of a group's next step."""

import warp as wp
from warp import float64

from .state_kernels import ONE, TWO, ZERO, G, World
from .system import PILE_TRAVEL

DEEP_PENETRATION = float64(2.0)
"""A penetration of over this many slops shortens the step, since sinking grows with its square."""
IMPACT_SPEED, FALLING_IMPACT_SPEED = float64(0.02), float64(0.15)
"""An impact is faster than the first share of what gravity adds in a step, and a vertical one
faster by the second share again."""
ROLLING_IMPACT_SPEED = float64(0.1)
"""This share of the bodies' rim speed is added, so that rolling onto a particle is no impact."""
MAX_DEPTH_FACTOR = float64(3.0)
"""Penetration raises the speed of an impact by at most the square of this."""
MIN_SHORTENING = float64(0.5)
"""Penetration shortens a step to no less than the square of this share."""
IMPACT_SLOPS, IMPACT_STEP = float64(0.5), float64(0.05)
"""An impact step closes at most this many slops, and lasts at most this share of a long step."""
MAX_STRIDE = float64(6.0)
"""A group that lies still steps for as long as it has done so, up to this many long steps."""


@wp.func
def min_impact_speed(world: World, pair: int, index: int) -> float64:
    """The speed that gravity adds in a step is no impact, nor is rolling onto the next particle."""
    a = world.pairs[pair].a
    b = world.pairs[pair].b
    normal = world.near[index].normal
    speed = G * world.longest_step * (IMPACT_SPEED + FALLING_IMPACT_SPEED * wp.abs(normal[1]))
    speed += ROLLING_IMPACT_SPEED * (world.bodies[a].rim_speed + world.bodies[b].rim_speed)
    # Penetrating contacts get a higher threshold, since impact steps skip depenetration.
    depth = -world.near[index].gap / (DEEP_PENETRATION * world.pairs[pair].slop)
    factor = wp.clamp(depth, ONE, MAX_DEPTH_FACTOR)
    return speed * factor * factor


@wp.func
def longest_step_of(world: World, pair: int, index: int, gravity: float64) -> float64:
    """Returns the longest step that a near particle allows, and notes if it is an impact.

    Gravity speeds the pair's body `a` downward against `b` by `gravity` m/s².
    """
    gap = world.near[index].gap
    slop = world.pairs[pair].slop
    closing = world.near[index].closing_speed
    normal = world.near[index].normal
    least = min_impact_speed(world, pair, index)
    seconds = world.longest_step
    if world.step[0].pile:
        if closing > least:
            return wp.max(gap, float64(PILE_TRAVEL) * slop) / closing
    elif gap >= slop:
        arrival = wp.sqrt(wp.max(closing * closing + TWO * gravity * normal[1] * gap, ZERO))
        if arrival > least and closing + arrival > ZERO:
            return TWO * gap / (closing + arrival)
    elif closing > least:
        world.near[index].impacting = True
        world.step[0].impact = True
        world.step[0].hardest_hit = wp.max(world.step[0].hardest_hit, closing)
        return wp.min(IMPACT_SLOPS * slop / closing, IMPACT_STEP * seconds)
    elif gap < -DEEP_PENETRATION * slop:
        shortening = wp.max(DEEP_PENETRATION * slop / -gap, MIN_SHORTENING)
        return shortening * shortening * seconds
    return seconds


@wp.func
def stride_of(world: World) -> float64:
    """Returns the seconds of a step that nothing cuts short."""
    stride = float64(MAX_STRIDE * world.longest_step)
    for slot in range(world.step[0].members):
        stride = wp.min(stride, world.bodies[world.members[slot].body].still_time)
    return wp.max(stride, world.longest_step)


@wp.func(inline=False)
def plan_step(world: World) -> None:
    """Plans the longest step that ends no later than the next impact, or the instant of one.

    A pile has no such instants. A hit that is close at hand bounces at the start of its step.
    """
    seconds = float64(world.step[0].seconds)
    world.step[0].impact = False
    world.step[0].hardest_hit = ZERO
    for pair in range(world.step[0].pairs):
        gravity = wp.where(world.bodies[world.pairs[pair].a].falling, G, ZERO)
        gravity -= wp.where(world.bodies[world.pairs[pair].b].falling, G, ZERO)
        for index in range(world.pairs[pair].first_near, world.pairs[pair].last_near):
            seconds = wp.min(seconds, longest_step_of(world, pair, index, gravity))
    world.step[0].seconds = wp.where(seconds < world.longest_step, seconds, stride_of(world))
