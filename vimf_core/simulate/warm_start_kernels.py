"""Keeps the contacts' forces from one step to the next, so that a stack stays still.

They lie in a hash table. An entry is stale, and its place is free, once the body that holds it has
a newer stamp.
"""

import warp as wp
from warp import spatial_vectord

from .contact_kernels import gravity_time
from .state_kernels import ONE, World, angular, joined, linear

PROBES = 8
"""A force lies within this many places of its hash, or is forgotten."""


@wp.func
def key_of(world: World, index: int) -> wp.vec3i:
    near = world.contacts[index].near
    return wp.vec3i(world.near[near].own, world.near[near].other, world.near[near].feature)


@wp.func
def first_place(world: World, key: wp.vec3i) -> int:
    mixed = wp.rand_init(key[0] * world.bodies.shape[0] + key[1], key[2])
    return int(mixed % wp.uint32(world.warm.shape[0] - PROBES))


@wp.func
def is_fresh(world: World, place: int) -> bool:
    return world.warm[place].stamp == world.bodies[world.warm[place].holder].warm_stamp


@wp.func(inline=False)
def recall_impulses(world: World) -> None:
    """Starts each contact from the force that it had in its last lasting step."""
    for pair in range(world.step[0].pairs):
        seconds = gravity_time(world, pair)
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            key = key_of(world, index)
            axes = world.contacts[index].axes
            first = first_place(world, key)
            world.contacts[index].impulse = spatial_vectord()
            for place in range(first, first + PROBES):
                if world.warm[place].key == key and is_fresh(world, place):
                    force, torque = axes * world.warm[place].force, axes * world.warm[place].torque
                    scale = wp.where(key[0] == world.pairs[pair].a, seconds, -seconds)
                    world.contacts[index].impulse = joined(force, torque) * scale
                    break


@wp.func(inline=False)
def store_forces(world: World) -> None:
    stamp = world.step[0].stamp + 1
    world.step[0].stamp = stamp
    for slot in range(world.step[0].members):
        world.bodies[world.members[slot].body].warm_stamp = stamp
    for pair in range(world.step[0].pairs):
        a = world.pairs[pair].a
        rate = ONE / gravity_time(world, pair)
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            key = key_of(world, index)
            axes = world.contacts[index].axes
            force = world.contacts[index].impulse * wp.where(key[0] == a, rate, -rate)
            first = first_place(world, key)
            for place in range(first, first + PROBES):
                if not is_fresh(world, place):
                    world.warm[place].key = key
                    world.warm[place].holder = a
                    world.warm[place].stamp = stamp
                    world.warm[place].force = linear(force) * axes
                    world.warm[place].torque = angular(force) * axes
                    break
