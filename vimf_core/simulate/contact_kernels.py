"""Chooses a step's contacts, and builds the constraint that each puts on its two bodies."""

import warp as wp
from warp import float64, mat33d, spatial_vectord, vec3d

from .law_kernels import apply_law
from .mass_scaling_kernels import find_loads, mass_scale
from .motion_kernels import less_symmetry
from .state_kernels import HALF, ONE, TWO, ZERO, G, World, angular, joined, linear

DEPENETRATION = float64(0.2)
"""One step asks to remove this share of a penetration."""
SIDEWAYS_NORMAL = float64(0.5)
"""Two bodies are side by side if the height of their contact normal is less than this."""
AT_ONCE = float64(0.1)
"""A hit from the side waits its turn if it is slower than this share of the step's hardest."""
DRIVEN_MASS = float64(1e12)
"""A driven body counts as this many times as heavy, so that nothing pushes it back."""
TANGENT_SEED = vec3d(0.5377, 0.6291, 0.5614)
"""Tangents are made across this direction, along which no normal is likely to lie."""


@wp.func
def free_twist(world: World, body: int) -> spatial_vectord:
    """Returns a body's twist over the step if it touched nothing."""
    slot = world.bodies[body].slot
    if slot < 0:
        return world.bodies[body].twist
    return world.members[slot].twist


@wp.func
def change_of(world: World, body: int) -> spatial_vectord:
    slot = world.bodies[body].slot
    if slot < 0:
        return spatial_vectord()
    return world.members[slot].change


@wp.func
def gravity_time(world: World, pair: int) -> float64:
    """Returns the seconds for which the step's forces act on a pair."""
    lag = wp.max(world.bodies[world.pairs[pair].a].lag, world.bodies[world.pairs[pair].b].lag)
    return lag + HALF * world.step[0].seconds


@wp.func(inline=True)
def relative_motion(
    world: World, index: int, a: spatial_vectord, b: spatial_vectord
) -> spatial_vectord:
    """Returns the motion in a contact's six channels, if its bodies have these twists."""
    axes = world.contacts[index].axes
    along = axes * linear(a - b) + world.contacts[index].arms_a * angular(a)
    return joined(along - world.contacts[index].arms_b * angular(b), axes * angular(a - b))


@wp.func(inline=False)
def apply_gravity(world: World) -> None:
    for slot in range(world.step[0].members):
        body = world.members[slot].body
        fall = G * (world.bodies[body].lag + HALF * world.step[0].seconds)
        fall = wp.where(world.bodies[body].driven, ZERO, fall)
        gained = spatial_vectord(ZERO, -fall, ZERO, ZERO, ZERO, ZERO)
        world.members[slot].twist = world.bodies[body].twist + gained
        world.members[slot].change = spatial_vectord()


@wp.func(inline=False)
def choose_contacts(world: World, solved: bool) -> bool:
    """Chooses the near particles whose gaps close within the step, and tells if any are new.

    The bodies go on as they are or fall. Once `solved`, they move as the impulses make them, which
    may have sent one toward something that it was not heading for.
    """
    seconds = world.step[0].seconds
    added = bool(False)
    for pair in range(world.step[0].pairs):
        a = world.pairs[pair].a
        b = world.pairs[pair].b
        slop = world.pairs[pair].slop
        if world.bodies[b].free and not world.bodies[b].awake:
            continue
        if world.step[0].pile:
            for index in range(world.pairs[pair].first_near, world.pairs[pair].last_near):
                world.near[index].chosen = True
            added = True
            continue
        twist_a = free_twist(world, a) + change_of(world, a)
        twist_b = free_twist(world, b) + change_of(world, b)
        spin_a = less_symmetry(world, a, angular(twist_a))
        spin_b = less_symmetry(world, b, angular(twist_b))
        fall = G * gravity_time(world, pair)
        # An impact runs through a row of touching bodies one body at a time, as in Newton's cradle.
        in_turn = world.step[0].impact and world.bodies[b].free
        for index in range(world.pairs[pair].first_near, world.pairs[pair].last_near):
            near = world.near[index]
            beside = wp.abs(near.normal[1]) < SIDEWAYS_NORMAL and near.gap > -TWO * slop
            at_once = near.impacting and near.closing_speed > AT_ONCE * world.step[0].hardest_hit
            if near.chosen or (in_turn and beside and not at_once):
                continue
            closing = wp.max(near.closing_speed, ZERO) + fall
            if solved:
                moving = linear(twist_b - twist_a) + wp.cross(spin_b, near.lever_b)
                closing = wp.max(wp.dot(near.normal, moving - wp.cross(spin_a, near.lever_a)), ZERO)
            if near.gap - closing * seconds < slop:
                world.near[index].chosen = True
                added = True
    return added


@wp.func
def weigh_members(world: World) -> None:
    if world.scales_masses:
        find_loads(world)
    for slot in range(world.step[0].members):
        body = world.members[slot].body
        scale = float64(ONE)
        if world.bodies[body].driven:
            scale = DRIVEN_MASS
        elif world.scales_masses:
            scale = mass_scale(world, slot)
        rotation = world.bodies[body].rotation
        inertia = world.colliders[body].inertia
        inverse = world.colliders[body].inverse_inertia
        world.members[slot].mass = world.colliders[body].mass * scale
        world.members[slot].inverse_mass = ONE / world.members[slot].mass
        world.members[slot].inertia = rotation * inertia * wp.transpose(rotation) * scale
        world.members[slot].inverse_inertia = rotation * inverse * wp.transpose(rotation) / scale
        world.members[slot].turning = wp.max(wp.get_diag(inverse)) / scale


@wp.func(inline=True)
def arms_of(world: World, body: int, axes: mat33d, lever: vec3d) -> tuple[mat33d, vec3d, vec3d]:
    """Returns a body's arms at a contact, its inverse effective masses, and its coupling."""
    # Spin about an axis of symmetry cannot close a gap, though the particles would say so.
    normal = less_symmetry(world, body, wp.cross(lever, axes[0]))
    arms = wp.matrix_from_rows(normal, wp.cross(lever, axes[1]), wp.cross(lever, axes[2]))
    slot = world.bodies[body].slot
    if slot < 0:
        return arms, vec3d(), vec3d()
    light = world.members[slot].inverse_mass
    inverse = world.members[slot].inverse_inertia
    sliding = wp.max(wp.dot(arms[1], inverse * arms[1]), wp.dot(arms[2], inverse * arms[2]))
    coupling = arms * (inverse * normal)
    return arms, vec3d(light + coupling[0], light + sliding, world.members[slot].turning), coupling


@wp.func
def build_contact(world: World, pair: int, source: int, index: int) -> None:
    near = world.near[source]
    a = world.pairs[pair].a
    b = world.pairs[pair].b
    tangent = wp.normalize(wp.cross(near.normal, TANGENT_SEED))
    axes = wp.matrix_from_rows(near.normal, tangent, wp.cross(near.normal, tangent))
    arms_a, inverse_a, coupling_a = arms_of(world, a, axes, near.lever_a)
    arms_b, inverse_b, coupling_b = arms_of(world, b, axes, near.lever_b)
    world.contacts[index].near = source
    world.contacts[index].axes = axes
    world.contacts[index].arms_a = arms_a
    world.contacts[index].arms_b = arms_b
    world.contacts[index].inverse_mass_a = inverse_a
    world.contacts[index].inverse_mass_b = inverse_b
    world.contacts[index].mass = wp.cw_div(vec3d(ONE), inverse_a + inverse_b)
    world.contacts[index].coupling = coupling_a + coupling_b

    seconds = world.step[0].seconds
    speed = G * world.longest_step
    parting = -wp.max(near.gap, ZERO) / seconds - HALF * near.spin_acceleration * seconds
    if world.step[0].impact:
        speed += wp.abs(near.closing_speed)
    else:
        overlap = wp.max(-near.gap - world.pairs[pair].slop, ZERO)
        parting += wp.min(DEPENETRATION * overlap / seconds, speed)
    world.contacts[index].min_separating_speed = parting
    world.contacts[index].reference_energy = speed * speed / (inverse_a[0] + inverse_b[0])
    hit, motion = wp.where(near.impacting, near.closing_speed, ZERO), spatial_vectord()
    if world.has_trends:
        motion = relative_motion(world, index, world.bodies[a].twist, world.bodies[b].twist)
    rebound = apply_law(world, pair, index, hit, motion)
    world.contacts[index].impact_speed = hit
    world.contacts[index].target = wp.where(near.impacting, rebound, parting)


@wp.func(inline=False)
def build_contacts(world: World) -> None:
    """Builds a contact for each chosen particle."""
    weigh_members(world)
    count = int(0)
    for pair in range(world.step[0].pairs):
        world.pairs[pair].first = count
        for source in range(world.pairs[pair].first_near, world.pairs[pair].last_near):
            if world.near[source].chosen:
                build_contact(world, pair, source, count)
                count += 1
        world.pairs[pair].last = count
    world.step[0].contacts = count
