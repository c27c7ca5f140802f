"""The contact law: how bounce and friction vary with a contact's speed and angle."""

import warp as wp
from warp import float64, spatial_vectord

from .state_kernels import HALF, ONE, ZERO, World

MIDDLE_SPEED = float64(0.5)
"""A trend with speed has no effect at this many m/s. It levels off far above and below."""
MIDDLE_STEEPNESS = float64(0.5**0.5)
"""A trend with a hit's angle has no effect at this sine, which is that of 45 degrees."""


@wp.func
def speed_term(speed: float64) -> float64:
    return speed / (speed + MIDDLE_SPEED) - HALF


@wp.func(inline=False)
def trend_factors(world: World, hit: float64, motion: spatial_vectord) -> tuple[float64, float64]:
    """Returns the factors on restitution and on friction. `TRENDS` in network.py has the order."""
    trends = world.trends
    slip = wp.sqrt(motion[1] * motion[1] + motion[2] * motion[2])
    bounce, friction = float64(ZERO), float64(trends[2] * speed_term(slip))
    if hit > ZERO:
        steepness = hit / wp.sqrt(hit * hit + slip * slip) - MIDDLE_STEEPNESS
        bounce = trends[0] * speed_term(hit) + trends[1] * steepness
        friction += trends[3] + trends[4] * speed_term(hit) + trends[5] * steepness
    return wp.exp(bounce), wp.exp(friction)


@wp.func(inline=True)
def apply_law(
    world: World, pair: int, index: int, hit: float64, motion: spatial_vectord
) -> float64:
    """Sets a contact's friction, and returns the speed at which it rebounds.

    `hit` is the closing speed of a hit, else 0. `motion` is in the contact's six channels.
    """
    restitution = float64(world.pairs[pair].material[0])
    friction = float64(world.pairs[pair].material[1])
    if world.has_trends:
        on_bounce, on_friction = trend_factors(world, hit, motion)
        restitution, friction = restitution * on_bounce, friction * on_friction
    world.contacts[index].friction = friction
    return wp.min(restitution, ONE) * hit
