"""The broad phase: gathers the group of bodies that must take the next step together.

A group grows from one body to every awake body that a member may touch within the step, and to
every sleeping body that a member is about to touch. `step.seconds` ends as the longest step that
the members' spins allow. While it grows, `step.pile` also holds if a member comes from a pile.
"""

import warp as wp
from warp import float64, spatial_vectord, vec3d

from .colliders import GROUND, SLAB, SPHERE
from .collision_kernels import box_gap, find_near
from .joint_kernels import add_joint
from .manifold_kernels import find_manifold, has_manifold
from .motion_kernels import limit_turn_rate, place, wake
from .state_kernels import ONE, SAME_TIME, ZERO, G, World
from .surface_kernels import primitive_distance
from .system import PILE, PILE_TRAVEL, SLOP


@wp.func(inline=False)
def join(world: World, index: int) -> None:
    if not world.bodies[index].awake:
        wake(world, index, spatial_vectord())
    place(world, index)
    slot = world.step[0].members
    world.step[0].members = slot + 1
    world.step[0].seconds = wp.min(world.step[0].seconds, world.bodies[index].horizon)
    world.step[0].balls = world.step[0].balls + int(world.colliders[index].kind == SPHERE)
    if world.bodies[index].in_pile:
        world.step[0].pile = True
    world.members[slot].body = index
    world.bodies[index].slot = slot


@wp.func
def is_pile(world: World) -> bool:
    return 2 * world.step[0].members - world.step[0].balls >= 2 * PILE


@wp.func
def disband(world: World) -> None:
    for slot in range(world.step[0].members):
        world.bodies[world.members[slot].body].slot = -1
    world.step[0].members = 0
    world.step[0].balls = 0
    world.step[0].pairs = 0
    world.step[0].near = 0
    world.step[0].pile = False
    world.step[0].seconds = world.longest_step


@wp.func
def about_to_touch(world: World, pair: int, seconds: float64) -> bool:
    for index in range(world.pairs[pair].first_near, world.pairs[pair].last_near):
        travel = wp.max(world.near[index].closing_speed, ZERO) * seconds
        if world.near[index].gap - travel < world.pairs[pair].slop:
            return True
    return False


@wp.func
def clearance(world: World, a: int, b: int) -> float64:
    """Returns a gap that a member `a` and a body `b` keep, however they turn."""
    offset = world.bodies[a].position - world.bodies[b].position
    distance = wp.length(offset) - world.colliders[b].radius
    if world.colliders[b].kind >= SLAB:
        distance, _normal = primitive_distance(world, b, offset * world.bodies[b].rotation)
    return distance - world.colliders[a].radius


@wp.func
def limit_turn(world: World, a: int, b: int) -> float64:
    """Shortens the step for two bodies that are in reach, and returns the speed of their rims."""
    spin = vec3d(world.bodies[a].surface_spin)
    if world.colliders[b].kind == GROUND:
        spin[1] = ZERO  # Spin about the vertical brings nothing nearer to the ground.
    limit_turn_rate(world, wp.max(wp.length(spin), wp.length(world.bodies[b].surface_spin)))
    return wp.length(spin) * world.colliders[a].radius + world.bodies[b].rim_speed


@wp.func(inline=False)
def try_pair(world: World, a: int, b: int) -> None:
    """Notes a member `a` and a body `b` as a pair, if any of their points are near."""
    if world.bodies[a].driven and (world.bodies[b].driven or not world.bodies[b].free):
        return
    place(world, b)
    slop = float64(SLOP) * wp.min(world.colliders[a].size, world.colliders[b].size)
    margin = float64(slop)
    if world.step[0].pile:
        # Where hits have been cutting the steps short, either body may be struck within this one.
        pace = wp.min(world.bodies[a].pace, world.bodies[b].pace) / world.longest_step
        margin += float64(PILE_TRAVEL) * slop * wp.max(ONE - pace, ZERO)
    speed = wp.length(world.bodies[a].velocity - world.bodies[b].velocity)
    falling = G * world.longest_step
    if clearance(world, a, b) > margin + (speed + falling) * world.step[0].seconds:
        return
    speed += limit_turn(world, a, b)
    horizon = wp.min(world.step[0].seconds, world.bodies[b].horizon)
    margin += (speed + falling) * horizon
    pair = world.step[0].pairs
    first = world.step[0].near
    if pair == world.pairs.shape[0]:
        world.step[0].overflowed = True
        return
    world.pairs[pair].a = a
    world.pairs[pair].b = b
    world.pairs[pair].is_joint = False
    world.pairs[pair].slop = slop
    world.pairs[pair].manifold = 0
    if has_manifold(world, pair, speed * horizon):
        find_manifold(world, pair, margin, horizon)
    elif box_gap(world, a, b) <= margin and box_gap(world, b, a) <= margin:
        find_near(world, pair, a, b, margin, horizon)
        find_near(world, pair, b, a, margin, horizon)
    if world.step[0].near == first:
        return
    world.pairs[pair].material = world.materials[a, b]
    world.pairs[pair].hit_speed = ZERO
    world.pairs[pair].first_near = first
    world.pairs[pair].last_near = world.step[0].near
    if world.bodies[b].free and world.bodies[b].slot < 0:
        awake = world.bodies[b].awake
        left = world.bodies[b].end - world.step[0].now
        under_way = awake and world.bodies[b].in_pile and left > SAME_TIME
        if under_way and not about_to_touch(world, pair, left):
            # To cut a whole pile's step short costs far more than to wait for its end.
            world.step[0].until = wp.min(world.step[0].until, world.bodies[b].end)
            world.step[0].near = first
            return
        if awake or about_to_touch(world, pair, world.longest_step):
            join(world, b)
    world.step[0].pairs = pair + 1


@wp.func
def visit(world: World, slot: int) -> None:
    """Tries a member against every body that has not yet been tried against it."""
    a = world.members[slot].body
    add_joint(world, a)
    longest = world.longest_step
    position = world.bodies[a].position
    reach = world.colliders[a].radius + float64(SLOP) * world.colliders[a].size
    reach += (wp.length(world.bodies[a].velocity) + G * longest) * longest
    bounds = world.bounds
    for b in range(bounds.shape[0]):
        ball = bounds[b]
        within = reach + ball[3]
        if wp.length_sq(position - vec3d(ball[0], ball[1], ball[2])) >= within * within:
            continue
        if world.bodies[b].slot >= 0 and world.bodies[b].slot <= slot:
            continue
        # A lifted body may not quite touch its bearer, and must not hang on once that moves.
        if world.bodies[b].stands_on == a and world.bodies[b].free and not world.bodies[b].awake:
            join(world, b)
        try_pair(world, a, b)


@wp.func(inline=False)
def gather(world: World) -> None:
    """Grows the group from the members that have joined, and finds all its near points."""
    count = int(0)
    while count < world.step[0].members:
        visit(world, count)
        count += 1
        if is_pile(world) and not world.step[0].pile:
            # It has grown into a pile, so its pairs are found again as a pile's.
            world.step[0].pile = True
            world.step[0].pairs = 0
            world.step[0].near = 0
            count = 0
    world.step[0].pile = is_pile(world)
    # The reverse of a breadth-first order keeps the solver's matrix narrow (Cuthill and McKee).
    for slot in range(count // 2):
        first = world.members[slot].body
        last = world.members[count - 1 - slot].body
        world.members[slot].body = last
        world.members[count - 1 - slot].body = first
    for slot in range(count):
        world.bodies[world.members[slot].body].slot = slot
