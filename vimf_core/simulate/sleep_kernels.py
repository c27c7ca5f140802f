"""Decides when a group goes to sleep: it has been slow for a while, and its contacts hold it.

Speed alone cannot tell the solver's error from a slow glide, or from the start of a topple. But
that error lies in the channels that press or stick, and true motion does not. A wide pile goes by
speed alone, since the test needs the matrix.
"""

import warp as wp
from warp import float64, spatial_vectord, vec3d

from .contact_kernels import free_twist, relative_motion
from .network import WITHIN_CONE
from .solver_kernels import respond
from .state_kernels import FAR, ZERO, G, World, angular, by_group, linear

SLEEP_SPEED = float64(0.01)
"""A body may go to sleep once it stays slower than this, in units of sqrt(g * size)."""
SLEEP_TIME = float64(4.0)
"""It must stay that slow for this long, in units of sqrt(size / g)."""
STILL_SPEED = float64(1e-5)
"""Motion that no contact hinders keeps a body awake above this speed, in the same units."""
STRIDE_SPEED = float64(3e-4)
"""A body lies still, and may take longer steps, below this speed in the same units."""
LOCKED = float64(1e7)
"""A channel that cannot give way has a stiffness of this many times its effective mass."""


@wp.func
def surface_speed(world: World, body: int, twist: spatial_vectord) -> float64:
    """Returns the most at which a twist moves a body's surface, in units of sqrt(g * size)."""
    speed = wp.length(linear(twist)) + wp.length(angular(twist)) * world.colliders[body].radius
    return speed / (G * world.time_unit)


@wp.func
def lock_contacts(world: World) -> None:
    """Sets the members' `change` to what stops the channels that press or stick."""
    for pair in range(world.step[0].pairs):
        a, b = free_twist(world, world.pairs[pair].a), free_twist(world, world.pairs[pair].b)
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            contact = world.contacts[index]
            stiffness = vec3d()
            inverse_mass = contact.inverse_mass_a + contact.inverse_mass_b
            for group in range(3):
                if contact.allowed_share[group] > float64(WITHIN_CONE):
                    stiffness[group] = LOCKED / inverse_mass[group]
            world.contacts[index].stiffness = stiffness
            world.contacts[index].impulse = -by_group(
                stiffness, relative_motion(world, index, a, b)
            )
    respond(world)


@wp.func(inline=False)
def count_calm_time(world: World) -> bool:
    """Adds a solved step to the members' slow and still times. Tells if all have long been slow."""
    calm = bool(True)
    for slot in range(world.step[0].members):
        body = world.members[slot].body
        speed = surface_speed(world, body, world.members[slot].twist)
        if world.bodies[body].driven or not world.members[slot].held_up:
            speed = FAR
        slow_time = world.bodies[body].slow_time + world.step[0].seconds
        still_time = world.bodies[body].still_time + world.step[0].seconds
        world.bodies[body].slow_time = wp.where(speed < SLEEP_SPEED, slow_time, ZERO)
        world.bodies[body].still_time = wp.where(speed < STRIDE_SPEED, still_time, ZERO)
        if world.bodies[body].slow_time < SLEEP_TIME * world.time_unit:
            calm = False
    return calm


@wp.func(inline=False)
def is_held_still(world: World) -> bool:
    """Tells whether the contacts leave a slow group no motion, after its step has been solved."""
    if world.step[0].wide:
        return True
    calm = bool(True)
    lock_contacts(world)
    for slot in range(world.step[0].members):
        body = world.members[slot].body
        left = world.members[slot].twist + world.members[slot].change
        if surface_speed(world, body, left) > STILL_SPEED:
            world.bodies[body].slow_time = ZERO
            calm = False
    return calm
