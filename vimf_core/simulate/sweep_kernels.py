"""Solves a pile's contacts one after another (Gauss-Seidel), at a cost that is linear in them.

While it runs, a member's `change` is its whole twist.
"""

import warp as wp
from warp import float64, mat33d, spatial_vectord, vec3d

from .contact_kernels import relative_motion
from .law_kernels import apply_law
from .solver_kernels import respond_freely
from .state_kernels import FAR, ONE, ZERO, G, World, angular, joined, linear

BOUNCE_SPEED = float64(0.5)
"""In a pile, a hit bounces if it is faster than this share of what gravity adds in a step."""
BOUNCE_SWEEPS, SWEEPS_IN_A_HIT = 8, 3
"""Hits are passed on in up to the first number of sweeps, and each is solved in the second."""
MAX_SWEEPS, NARROW_SWEEPS = 30, 10
"""A wide pile gets up to the first number of sweeps, and another the second after its round."""
REST_TOLERANCE, MOTION_TOLERANCE = float64(1e-5), float64(3e-3)
"""A sweep has converged if it changes no speed by more than these shares of what gravity adds in
a step, and of the fastest closing speed up to that."""
TOLERANCE_GROWTH = float64(1.2)
"""Each sweep multiplies the tolerance by this."""


@wp.func
def swept_twist(world: World, body: int) -> spatial_vectord:
    """Returns a body's whole twist, under the impulses that the sweeps have found so far."""
    slot = world.bodies[body].slot
    if slot < 0:
        return world.bodies[body].twist
    return world.members[slot].change


@wp.func(inline=True)
def lightness_of(world: World, slot: int) -> tuple[float64, mat33d]:
    if slot < 0:
        return ZERO, mat33d()
    return world.members[slot].inverse_mass, world.members[slot].inverse_inertia


@wp.func(inline=False)
def sweep_pair(world: World, pair: int) -> float64:
    """Lets each of a pair's contacts meet its target, and returns the largest change's m²/s²."""
    first = world.pairs[pair].first
    slot_a = world.bodies[world.pairs[pair].a].slot
    slot_b = world.bodies[world.pairs[pair].b].slot
    a, b = swept_twist(world, world.pairs[pair].a), swept_twist(world, world.pairs[pair].b)
    light_a, inverse_a = lightness_of(world, slot_a)
    light_b, inverse_b = lightness_of(world, slot_b)
    rolling = world.pairs[pair].material[2]
    velocity, spin_a, spin_b = vec3d(linear(a - b)), vec3d(angular(a)), vec3d(angular(b))
    pushed, load, largest = vec3d(), float64(ZERO), float64(ZERO)
    for index in range(first, world.pairs[pair].last):
        axes = world.contacts[index].axes
        arms_a = world.contacts[index].arms_a
        arms_b = world.contacts[index].arms_b
        old = linear(world.contacts[index].impulse)
        mass = world.contacts[index].mass
        motion = axes * velocity + arms_a * spin_a - arms_b * spin_b
        normal = wp.max(old[0] + (world.contacts[index].target - motion[0]) * mass[0], ZERO)
        if normal == ZERO and old[0] == ZERO:
            continue
        motion += world.contacts[index].coupling * (normal - old[0])
        along, across = old[1] - motion[1] * mass[1], old[2] - motion[2] * mass[1]
        square, limit = along * along + across * across, world.contacts[index].friction * normal
        if square > limit * limit:
            share = limit / wp.sqrt(square)
            along, across = along * share, across * share
        world.contacts[index].impulse = joined(
            vec3d(normal, along, across), angular(world.contacts[index].impulse)
        )
        change = vec3d(normal, along, across) - old
        push = change * axes
        pushed += push
        velocity += push * (light_a + light_b)
        spin_a += inverse_a * (change * arms_a)
        spin_b -= inverse_b * (change * arms_b)
        load += normal
        largest = wp.max(largest, wp.length_sq(change))
    # The first contact carries the whole pair's resistance to rolling.
    held = angular(world.contacts[first].impulse)
    if rolling * load > ZERO or wp.length_sq(held) > ZERO:
        frame = world.contacts[first].axes
        torque = held - frame * (spin_a - spin_b) * world.contacts[first].mass[2]
        torque *= wp.min(rolling * load / (wp.length(torque) + ONE / FAR), ONE)
        world.contacts[first].impulse = joined(linear(world.contacts[first].impulse), torque)
        spin_a += inverse_a * ((torque - held) * frame)
        spin_b -= inverse_b * ((torque - held) * frame)
    world.members[slot_a].change = joined(linear(a) + pushed * light_a, spin_a)
    if slot_b >= 0:
        world.members[slot_b].change = joined(linear(b) - pushed * light_b, spin_b)
    return largest * (light_a + light_b) * (light_a + light_b)


@wp.func
def bounce_pair(world: World, pair: int) -> bool:
    """Lets two bodies bounce as if they were alone, if they hit within the step."""
    a, b = swept_twist(world, world.pairs[pair].a), swept_twist(world, world.pairs[pair].b)
    fastest = float64(ZERO)
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        motion = relative_motion(world, index, a, b)
        closing = -motion[0]
        target = wp.min(world.contacts[index].min_separating_speed, ZERO)
        if closing > wp.max(BOUNCE_SPEED * G * world.longest_step, -target):
            target = apply_law(world, pair, index, closing, motion)
            fastest = wp.max(fastest, closing)
        world.contacts[index].target = target
    if fastest == ZERO:
        return False
    world.pairs[pair].hit_speed = wp.max(world.pairs[pair].hit_speed, fastest)
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        world.contacts[index].impulse = spatial_vectord()
    for _number in range(SWEEPS_IN_A_HIT):
        sweep_pair(world, pair)
    return True


@wp.func(inline=False)
def bounce_pile(world: World) -> None:
    """Passes hits on from pair to pair, as in Newton's cradle, and adds them to each `twist`."""
    for slot in range(world.step[0].members):
        world.members[slot].change = world.bodies[world.members[slot].body].twist
    for _number in range(BOUNCE_SWEEPS):
        hit = bool(False)
        for pair in range(world.step[0].pairs):
            if bounce_pair(world, pair):
                hit = True
        if not hit:
            break
    for slot in range(world.step[0].members):
        gained = world.members[slot].change - world.bodies[world.members[slot].body].twist
        world.members[slot].twist = world.members[slot].twist + gained
    for index in range(world.step[0].contacts):
        world.contacts[index].target = world.contacts[index].min_separating_speed


@wp.func
def is_stirred(world: World, body: int, since: int) -> bool:
    slot = world.bodies[body].slot
    return slot >= 0 and world.members[slot].stirred >= since


@wp.func
def stir(world: World, body: int, number: int) -> None:
    if world.bodies[body].slot >= 0:
        world.members[world.bodies[body].slot].stirred = number


@wp.func(inline=False)
def sweep(world: World, number: int, tolerance: float64) -> bool:
    """Sweeps the pairs whose bodies were stirred since their last turn. Tells if any still are."""
    stirring = bool(False)
    for pair in range(world.step[0].pairs):
        a = world.pairs[pair].a
        b = world.pairs[pair].b
        due = is_stirred(world, a, number - 1) or is_stirred(world, b, number - 1)
        if not due or world.pairs[pair].last == world.pairs[pair].first:
            continue
        if sweep_pair(world, pair) > tolerance * tolerance:
            stir(world, a, number)
            stir(world, b, number)
            stirring = True
    world.step[0].sweeps = world.step[0].sweeps + 1
    return stirring


@wp.func(inline=False)
def liveliness(world: World) -> float64:
    """Returns the fastest closing speed as a share of what gravity adds in a step, up to 1."""
    fastest = float64(ZERO)
    for index in range(world.step[0].contacts):
        fastest = wp.max(fastest, world.near[world.contacts[index].near].closing_speed)
    return wp.min(fastest / (G * world.longest_step), ONE)


@wp.func(inline=False)
def sweep_pile(world: World) -> None:
    """Improves a pile's impulses, and sets its `change`."""
    respond_freely(world)
    for slot in range(world.step[0].members):
        world.members[slot].change = world.members[slot].change + world.members[slot].twist
        world.members[slot].stirred = 0
    share = REST_TOLERANCE + MOTION_TOLERANCE * liveliness(world)
    tolerance = float64(share * G * world.longest_step)
    most = wp.where(world.step[0].wide, MAX_SWEEPS, NARROW_SWEEPS)
    number = int(1)
    while number <= most and sweep(world, number, tolerance):
        tolerance *= TOLERANCE_GROWTH
        number += 1
    for slot in range(world.step[0].members):
        world.members[slot].change = world.members[slot].change - world.members[slot].twist
