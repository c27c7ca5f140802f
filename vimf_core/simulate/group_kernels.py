"""The broad phase: gathers the group of bodies that must take the next step together.

A group grows from one body to every awake body that a member may touch within the step, and to
every sleeping body that a member is about to touch. `step.seconds` ends as the longest step that
the members' spins allow.
"""

import warp as wp
from warp import float64, spatial_vectord, vec3d

from .collision_kernels import find_near
from .motion_kernels import place, wake
from .state_kernels import ZERO, G, World
from .system import SLOP


@wp.func(inline=False)
def join(world: World, index: int) -> None:
    if not world.bodies[index].awake:
        wake(world, index, spatial_vectord())
    place(world, index)
    slot = world.step[0].members
    world.step[0].members = slot + 1
    world.step[0].seconds = wp.min(world.step[0].seconds, world.bodies[index].horizon)
    world.members[slot].body = index
    world.bodies[index].slot = slot


@wp.func
def disband(world: World) -> None:
    for slot in range(world.step[0].members):
        world.bodies[world.members[slot].body].slot = -1
    world.step[0].members = 0
    world.step[0].pairs = 0
    world.step[0].near = 0
    world.step[0].seconds = world.longest_step


@wp.func(inline=False)
def box_gap(world: World, own: int, other: int) -> float64:
    """Returns the widest gap between two bodies' bounds, along the axes of the second."""
    rotation = world.bodies[own].rotation
    axes = world.bodies[other].rotation
    centre = world.bodies[own].position + rotation * world.colliders[own].centre
    offset = (centre - world.bodies[other].position) * axes - world.colliders[other].centre
    turn = wp.transpose(axes) * rotation
    half = world.colliders[own].half
    reach = vec3d(
        wp.dot(wp.abs(turn[0]), half), wp.dot(wp.abs(turn[1]), half), wp.dot(wp.abs(turn[2]), half)
    )
    return wp.max(wp.abs(offset) - reach - world.colliders[other].half)


@wp.func
def about_to_touch(world: World, pair: int) -> bool:
    for index in range(world.pairs[pair].first_near, world.pairs[pair].last_near):
        travel = wp.max(world.near[index].closing_speed, ZERO) * world.longest_step
        if world.near[index].gap - travel < world.pairs[pair].slop:
            return True
    return False


@wp.func(inline=False)
def try_pair(world: World, a: int, b: int) -> None:
    """Notes a member `a` and a body `b` as a pair, if any of their particles are near."""
    place(world, b)
    horizon = wp.min(world.step[0].seconds, world.bodies[b].horizon)
    slop = float64(SLOP) * wp.min(world.colliders[a].size, world.colliders[b].size)
    speed = wp.length(world.bodies[a].velocity - world.bodies[b].velocity)
    speed += world.bodies[a].rim_speed + world.bodies[b].rim_speed + G * world.longest_step
    margin = speed * horizon + slop
    if box_gap(world, a, b) > margin or box_gap(world, b, a) > margin:
        return
    pair = world.step[0].pairs
    first = world.step[0].near
    if pair == world.pairs.shape[0]:
        world.step[0].overflowed = True
        return
    world.pairs[pair].a = a
    world.pairs[pair].b = b
    world.pairs[pair].slop = slop
    find_near(world, pair, a, b, margin, horizon)
    find_near(world, pair, b, a, margin, horizon)
    if world.step[0].near == first:
        return
    world.step[0].pairs = pair + 1
    world.pairs[pair].material = world.materials[a, b]
    world.pairs[pair].first_near = first
    world.pairs[pair].last_near = world.step[0].near
    outside = world.bodies[b].free and world.bodies[b].slot < 0
    if outside and (world.bodies[b].awake or about_to_touch(world, pair)):
        join(world, b)


@wp.func
def visit(world: World, slot: int) -> None:
    """Tries a member against every body that has not yet been tried against it."""
    a = world.members[slot].body
    now = world.step[0].now
    longest = world.longest_step
    position = world.bodies[a].position
    reach = world.colliders[a].radius + float64(SLOP) * world.colliders[a].size
    reach += (wp.length(world.bodies[a].velocity) + G * longest) * longest
    for b in range(world.bodies.shape[0]):
        if world.bodies[b].slot >= 0 and world.bodies[b].slot <= slot:
            continue
        # A lifted body may not quite touch its bearer, and must not hang on once that moves.
        if world.bodies[b].stands_on == a and world.bodies[b].free and not world.bodies[b].awake:
            join(world, b)
        within = reach + world.colliders[b].radius
        if world.bodies[b].awake:
            within += world.bodies[b].top_speed * (now - world.bodies[b].start + longest)
        if wp.length_sq(position - world.bodies[b].start_position) < within * within:
            try_pair(world, a, b)


@wp.func(inline=False)
def gather(world: World) -> None:
    """Grows the group from the members that have joined, and finds all its near particles."""
    count = int(0)
    while count < world.step[0].members:
        visit(world, count)
        count += 1
    # The reverse of a breadth-first order keeps the solver's matrix narrow (Cuthill and McKee).
    for slot in range(count // 2):
        first = world.members[slot].body
        last = world.members[count - 1 - slot].body
        world.members[slot].body = last
        world.members[count - 1 - slot].body = first
    for slot in range(count):
        world.bodies[world.members[slot].body].slot = slot
