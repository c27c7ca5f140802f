"""Holds a body on its string or its hinge, by contacts with the ground.

A string is one contact that can only pull. A hinge holds each of its two points from both sides,
in every direction in which it may not move.
"""

import warp as wp
from warp import float64, vec3d

from .colliders import NO_JOINT, STRING
from .motion_kernels import limit_turn_rate
from .state_kernels import FAR, ONE, ZERO, Near, World
from .system import SLOP

FIRST_FEATURE = 1 << 24
"""A joint's stored forces have keys from here on, which no particle has."""
MOST_CONTACTS = 10
SNAP_RESTITUTION = float64(0.15)
"""A string that snaps taut gives back this share of the speed."""


@wp.func
def hold(world: World, body: int, lever: vec3d, normal: vec3d, gap: float64) -> int:
    """Notes a near point that keeps a body's `lever` from going against `normal` beyond `gap`."""
    index = world.step[0].near
    world.step[0].near = index + 1
    spin = world.bodies[body].surface_spin
    world.near[index] = Near(
        body,
        world.bodies.shape[0] - 1,
        FIRST_FEATURE + index - world.pairs[world.step[0].pairs].first_near,
        False,
        False,
        gap,
        normal,
        lever,
        vec3d(),
        ZERO,
        wp.dot(normal, wp.cross(spin, wp.cross(spin, lever))),
    )
    return index


@wp.func
def hold_string(world: World, body: int) -> None:
    joint = world.joints[body]
    lever = world.bodies[body].rotation * joint.points[0]
    way = joint.anchors[0] - world.bodies[body].position - lever
    reach = wp.max(wp.length(way), ONE / FAR)
    normal = way / reach
    index = hold(world, body, lever, normal, joint.length - reach)
    velocity = world.bodies[body].velocity + wp.cross(world.bodies[body].surface_spin, lever)
    inward = wp.length_sq(wp.cross(velocity, normal)) / joint.length
    world.near[index].spin_acceleration = world.near[index].spin_acceleration - inward
    # The last step ran along a chord of the arc. That is no motion against the string.
    chord = inward * world.bodies[body].lag
    world.near[index].closing_speed = -wp.dot(normal, velocity) - chord
    limit_turn_rate(world, wp.sqrt(inward / joint.length))


@wp.func
def hold_hinge(world: World, body: int) -> None:
    joint = world.joints[body]
    for end in range(2):
        lever = world.bodies[body].rotation * joint.points[end]
        off = world.bodies[body].position + lever - joint.anchors[end]
        for side in range(6 - 2 * end):
            normal = joint.axes[side // 2] * wp.where(side % 2 == 0, ONE, -ONE)
            hold(world, body, lever, normal, wp.dot(normal, off))


@wp.func(inline=False)
def add_joint(world: World, body: int) -> None:
    """Notes the pair that holds a member to the ground, if it has a joint."""
    kind = world.joints[body].kind
    if kind == NO_JOINT or world.bodies[body].driven or world.particles_only:
        return
    pair = world.step[0].pairs
    if pair == world.pairs.shape[0] or world.step[0].near + MOST_CONTACTS > world.near.shape[0]:
        world.step[0].overflowed = True
        return
    size = world.colliders[body].size
    resistance = world.joints[body].resistance
    world.pairs[pair].a = body
    world.pairs[pair].b = world.bodies.shape[0] - 1
    world.pairs[pair].is_joint = True
    world.pairs[pair].slop = float64(SLOP) * size
    world.pairs[pair].manifold = 0
    world.pairs[pair].hit_speed = ZERO
    world.pairs[pair].first_near = world.step[0].near
    limit_turn_rate(world, wp.length(world.bodies[body].surface_spin))
    if kind == STRING:
        world.pairs[pair].material = vec3d(SNAP_RESTITUTION, resistance, resistance * size)
        hold_string(world, body)
    else:
        world.pairs[pair].material = vec3d(ZERO, ZERO, resistance * size)
        hold_hinge(world, body)
    world.pairs[pair].last_near = world.step[0].near
    world.step[0].pairs = pair + 1
