"""Describes a contact to the contact network, in ratios of order 1."""

from typing import Any

import warp as wp
from warp import float64, spatial_vectord, vec3d

from .contact_kernels import change_of, relative_motion
from .network import ENERGY_FLOOR, MEMORY, MIN_RESIDUAL, RECALLED, TINY, WIDTHS, WITHIN_CONE
from .solver_kernels import respond_freely
from .state_kernels import FAR, ONE, ZERO, World, angular, by_group, linear, record, squares

WIDE, NARROW = float64(0.3), float64(3.0)
"""These scale the features that tend to be several times the error, and a part of it."""
MANY_CONTACTS = 8.0

Features: Any = wp.types.vector(WIDTHS[0], wp.float32)


@record
class Context:
    """What the contacts of one pair share in a round."""

    clock: float
    """This falls with the round's number, and is 1 lower after the first pass."""
    worst: float64
    """The largest residual in the group."""
    load: float64
    """The sum of the trial impulses that press."""
    least_motion: float64
    """The normal motion of the contact that is furthest behind its target."""


@wp.func
def shared_inverse_mass(world: World, pair: int, index: int) -> vec3d:
    """Returns a contact's inverse mass in each group, when a pair's contacts share its mass."""
    own = world.contacts[index].inverse_mass_a + world.contacts[index].inverse_mass_b
    return own * float64(world.pairs[pair].last - world.pairs[pair].first)


@wp.func
def miss_of(world: World, index: int) -> spatial_vectord:
    """Returns a contact's error: the allowed part of its trial impulse, less its impulse."""
    allowed = by_group(world.contacts[index].allowed_share, world.contacts[index].trial)
    return allowed - world.contacts[index].impulse


@wp.func
def swap_echo(world: World, index: int) -> None:
    impulse = spatial_vectord(world.contacts[index].impulse)
    world.contacts[index].impulse = world.contacts[index].echo
    world.contacts[index].echo = impulse


@wp.func(inline=False)
def spread_echoes(world: World) -> None:
    """Takes each contact's `echo` as an impulse, and replaces it by the motion that all cause."""
    for index in range(world.step[0].contacts):
        swap_echo(world, index)
    respond_freely(world)
    for pair in range(world.step[0].pairs):
        a, b = change_of(world, world.pairs[pair].a), change_of(world, world.pairs[pair].b)
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            world.contacts[index].impulse = world.contacts[index].echo
            world.contacts[index].echo = relative_motion(world, index, a, b)


@wp.func(inline=False)
def sound_errors(world: World) -> float64:
    """Sets each contact's `echo`, and returns the largest residual."""
    worst = float64(ZERO)
    for pair in range(world.step[0].pairs):
        error = wp.dot(world.pairs[pair].error, vec3d(ONE))
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            world.contacts[index].echo = miss_of(world, index)
            worst = wp.max(worst, error / world.contacts[index].reference_energy)
    spread_echoes(world)
    return worst


@wp.func
def context_of(world: World, pair: int, repeat: int, number: int, worst: float64) -> Context:
    load, least = float64(TINY), float64(FAR)
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        load += wp.max(world.contacts[index].trial[0], ZERO)
        least = wp.min(least, world.contacts[index].motion[0])
    return Context(1.0 / (1.0 + float(number) / 2.0) - float(wp.min(repeat, 1)), worst, load, least)


@wp.func
def residual_of(world: World, pair: int, index: int) -> float64:
    """Returns the joules of a pair's error, kept above 0."""
    floor = float64(MIN_RESIDUAL) * world.contacts[index].reference_energy
    return wp.dot(world.pairs[pair].error, vec3d(ONE)) + floor


@wp.func
def error_scales(world: World, pair: int, index: int) -> vec3d:
    """Returns the inverse of the impulse, in each group, that is a typical error of the pair."""
    count = float64(world.pairs[pair].last - world.pairs[pair].first)
    square = shared_inverse_mass(world, pair, index) * (count / residual_of(world, pair, index))
    return vec3d(wp.sqrt(square[0]), wp.sqrt(square[1]), wp.sqrt(square[2]))


@wp.func
def squashed(value: float) -> float:
    return value / (1.0 + wp.abs(value))


@wp.func(inline=True)
def state_features(world: World, pair: int, index: int, clock: float) -> Features:
    """Returns the first 25 features: the contact's state and memory, and sums over its pair."""
    contact = world.contacts[index]
    error = world.pairs[pair].error
    reference = contact.reference_energy
    count = world.pairs[pair].last - world.pairs[pair].first
    residual = residual_of(world, pair, index)
    total = wp.dot(error + world.pairs[pair].energy, vec3d(ONE)) + float64(ENERGY_FLOOR) * reference
    weights = shared_inverse_mass(world, pair, index) * (float64(count) / total)
    loads = wp.vec3(wp.cw_mul(wp.cw_mul(contact.size, contact.size), weights))
    features = Features()
    for group in range(3):
        features[group] = float(contact.allowed_share[group])
        features[3 + group] = wp.where(features[group] > WITHIN_CONE, 1.0, 0.0)
        features[6 + group] = squashed(wp.sqrt(loads[group]))
    for k in range(3 + MEMORY):
        features[RECALLED + k] = contact.memory[k]
    features[17] = wp.log(float(residual / reference)) / 8.0
    features[18] = wp.log(float(total / reference)) / 8.0
    features[19] = float(error[0] / residual)
    features[20] = float(error[1] / residual)
    features[21] = float(world.pairs[pair].pressing) / float(count)
    features[22] = 1.0 / float(count)
    features[23] = wp.where(contact.inverse_mass_b[0] > ZERO, 1.0, 0.0)
    features[24] = clock
    return features


@wp.func(inline=True)
def features_of(world: World, pair: int, index: int, context: Context) -> Features:
    """Adds the features that are measured against the pair's error, so they stay of order 1."""
    features = state_features(world, pair, index, context.clock)
    contact = world.contacts[index]
    scales = error_scales(world, pair, index)
    masses = wp.cw_div(scales, shared_inverse_mass(world, pair, index))
    slide = vec3d(ZERO, contact.trial[1], contact.trial[2]) * (ONE / contact.size[1])
    # The error and the last round's change tell whether the rounds fall short or overshoot.
    miss = by_group(scales, miss_of(world, index))
    moved = by_group(scales, contact.impulse - contact.last_impulse)
    features[25] = float(miss[0])
    features[26] = float(moved[0])
    features[27] = float(wp.dot(linear(miss), slide))
    features[28] = float(wp.dot(linear(moved), slide))
    features[29] = wp.sqrt(float(squares(miss)[1]))
    features[30] = wp.sqrt(float(squares(miss)[2]))
    features[31] = float(contact.friction)
    # The echo tells what the other contacts are about to do to this one.
    features[33] = float(contact.echo[0] * masses[0])
    features[34] = float(wp.dot(linear(contact.echo), slide) * masses[1])
    turning = wp.dot(angular(contact.echo), angular(contact.trial)) / contact.size[2]
    features[35] = float(turning * masses[2])
    # These tell how near it is to opening, sliding or turning.
    pressed = wp.max(contact.trial[0], ZERO)
    rolling = world.pairs[pair].material[2]
    features[36] = float(WIDE * contact.trial[0] * scales[0])
    features[37] = float(WIDE * (contact.friction * pressed - contact.size[1]) * scales[1])
    features[38] = float(WIDE * (rolling * pressed - contact.size[2]) * scales[2])
    features[39] = float(WIDE * contact.impulse[0] * scales[0])
    features[40] = float(NARROW * (contact.motion[0] - context.least_motion) * masses[0])
    features[41] = float(pressed * world.pairs[pair].pressing / context.load)
    features[42] = float(wp.abs(miss[1] * slide[2] - miss[2] * slide[1]))
    features[43] = float(wp.dot(linear(contact.motion), slide) * masses[1])
    features[44] = float(world.pairs[pair].pressing) / MANY_CONTACTS
    for k in range(25, 45):
        features[k] = squashed(features[k])
    features[32] = wp.where(contact.impact_speed > ZERO, 1.0, 0.0)
    features[45] = 1.0 / float(world.step[0].members)
    worst = (context.worst + float64(MIN_RESIDUAL)) * contact.reference_energy
    features[46] = wp.log(float(worst / residual_of(world, pair, index))) / 4.0
    return features
