"""Notes the first hit that is hard enough to break a body. The body itself goes on whole."""

import warp as wp
from warp import float64, vec3d

from .state_kernels import FAR, ONE, World


@wp.func
def note_hit(world: World, body: int, other: int, lever: vec3d, speed: float64) -> None:
    """Against something light, only a part of the closing `speed` goes into the hit."""
    share = float64(ONE)
    if world.bodies[other].free and not world.bodies[other].driven:
        mass = world.colliders[other].mass
        share = wp.sqrt(mass / (mass + world.colliders[body].mass))
    hard = speed * share > world.colliders[body].breaking_speed
    if hard and world.bodies[body].broken_at >= FAR and not world.bodies[body].driven:
        world.bodies[body].broken_at = world.step[0].now
        world.bodies[body].breaking_point = lever * world.bodies[body].rotation
        world.bodies[body].breaking_hit = speed * share


@wp.func(inline=False)
def note_hard_hits(world: World, pair: int) -> None:
    a = world.pairs[pair].a
    b = world.pairs[pair].b
    if wp.min(world.colliders[a].breaking_speed, world.colliders[b].breaking_speed) >= FAR:
        return
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        near = world.near[world.contacts[index].near]
        speed = wp.min(
            wp.max(world.contacts[index].impact_speed, world.pairs[pair].hit_speed),
            near.closing_speed,
        )
        note_hit(world, a, b, near.lever_a, speed)
        note_hit(world, b, a, near.lever_b, speed)
