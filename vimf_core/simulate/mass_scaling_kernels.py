"""Mass scaling: a very light body counts as heavier while it is squeezed between heavy ones.

A contact is only as stiff as its lighter body allows. Without this, a card under a steel ball would
give way, be pushed back out, and never rest.
"""

import warp as wp
from warp import float64, vec3d

from .state_kernels import FAR, ONE, ZERO, Push, World
from .system import MAX_MASS_RATIO

OPPOSED = float64(-0.7)
"""Two pushes squeeze a body if the cosine between their normals is below this."""


@wp.func
def add_push(world: World, push: int, pushed: int, pusher: int, direction: vec3d) -> None:
    yields = world.bodies[pusher].free and not world.bodies[pusher].driven
    mass = wp.where(yields, world.colliders[pusher].mass, FAR)
    world.pushes[push] = Push(direction, mass, -1)
    slot = world.bodies[pushed].slot
    if slot >= 0:
        world.pushes[push].following = world.members[slot].first_push
        world.members[slot].first_push = push


@wp.func
def pass_on_loads(world: World, slot: int) -> bool:
    """Lets a member pass on the largest mass behind it, and tells whether any push grew."""

    grew = bool(False)
    first = int(world.members[slot].first_push)
    while first >= 0:
        second = int(world.members[slot].first_push)
        while second >= 0:
            if wp.dot(world.pushes[first].direction, world.pushes[second].direction) < OPPOSED:
                behind = world.pushes[second].behind
                if behind > world.pushes[first ^ 1].behind:
                    world.pushes[first ^ 1].behind = behind
                    grew = True
            second = world.pushes[second].following
        first = world.pushes[first].following
    return grew


@wp.func(inline=False)
def find_loads(world: World) -> None:
    """Finds the mass behind each push of the chosen contacts, also through a pile of cards."""
    for slot in range(world.step[0].members):
        world.members[slot].first_push = -1
    for pair in range(world.step[0].pairs):
        total = vec3d()
        for index in range(world.pairs[pair].first_near, world.pairs[pair].last_near):
            if world.near[index].chosen:
                total += world.near[index].normal
        a = world.pairs[pair].a
        b = world.pairs[pair].b
        add_push(world, 2 * pair, a, b, wp.normalize(total))
        add_push(world, 2 * pair + 1, b, a, -wp.normalize(total))
    grew = bool(True)
    while grew:
        grew = bool(False)
        for slot in range(world.step[0].members):
            if pass_on_loads(world, slot):
                grew = True


@wp.func(inline=False)
def mass_scale(world: World, slot: int) -> float64:
    """Returns the factor on a member's mass and inertia, which is 1 unless it is squeezed."""
    load = float64(ZERO)
    first = int(world.members[slot].first_push)
    while first >= 0:
        second = int(world.pushes[first].following)
        while second >= 0:
            squeezing = wp.min(world.pushes[first].behind, world.pushes[second].behind)
            cosine = wp.dot(world.pushes[first].direction, world.pushes[second].direction)
            if cosine < OPPOSED and squeezing < FAR:
                load = wp.max(load, squeezing)
            second = world.pushes[second].following
        first = world.pushes[first].following
    mass = world.colliders[world.members[slot].body].mass
    return wp.max(load / (float64(MAX_MASS_RATIO) * mass), ONE)
