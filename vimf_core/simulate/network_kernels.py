"""Solves for the contacts' impulses, in rounds whose relaxation the contact network chooses.

docs/simulator.md has the derivation. training/rounds.py is the differentiable form of one round.
"""

from typing import Any

import warp as wp
from warp import float64, spatial_vectord, vec3d

from .contact_kernels import change_of, free_twist, relative_motion
from .network import (
    ENERGY_FLOOR,
    MAX_FIRMNESS,
    MAX_RESIDUAL,
    MEMORY,
    MIN_RESIDUAL,
    ROUNDS,
    TINY,
    WIDTHS,
    WITHIN_CONE,
)
from .solver_kernels import respond, respond_freely
from .state_kernels import (
    FAR,
    ONE,
    TWO,
    ZERO,
    Hidden,
    Memory,
    Outputs,
    World,
    by_group,
    linear,
    squares,
)

PASSES = 3
"""A group that has not converged after `ROUNDS` gets as many again, in up to this many passes."""
JAM_FRICTION = float64(0.3)
"""The last pass has this share of the friction, which frees a jam."""
EXACT = float64(1e-10)
"""A first guess with a smaller residual than this needs no round."""
INPUTS, HIDDEN = WIDTHS[:2]

Features: Any = wp.types.vector(INPUTS, wp.float32)


@wp.func
def shared_inverse_mass(world: World, pair: int, index: int) -> vec3d:
    """Returns a contact's inverse mass in each group, when a pair's contacts share its mass."""
    own = world.contacts[index].inverse_mass_a + world.contacts[index].inverse_mass_b
    return own * float64(world.pairs[pair].last - world.pairs[pair].first)


@wp.func
def beyond_target(world: World, index: int) -> spatial_vectord:
    """Returns a contact's motion beyond its target, if nothing were touched."""
    target = spatial_vectord(world.contacts[index].target, ZERO, ZERO, ZERO, ZERO, ZERO)
    return world.contacts[index].free_motion - target


@wp.func(inline=False)
def project(world: World, pair: int, friction_share: float64) -> float64:
    """Projects a pair's impulses onto their friction cones, and returns its residual."""
    rolling = world.pairs[pair].material[2]
    error, energy, pressing, reference = vec3d(), vec3d(), float64(ZERO), float64(FAR)
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        inverse_mass = shared_inverse_mass(world, pair, index)
        impulse = world.contacts[index].impulse
        trial = impulse - by_group(
            wp.cw_div(vec3d(ONE), inverse_mass), world.contacts[index].motion
        )
        square = squares(trial) + vec3d(float64(TINY))
        size = vec3d(wp.sqrt(square[0]), wp.sqrt(square[1]), wp.sqrt(square[2]))
        cone = vec3d(ONE, world.contacts[index].friction * friction_share, rolling)
        limit = cone * wp.max(trial[0], ZERO)
        share = wp.cw_div(limit, wp.max(size, limit))
        projected = by_group(share, trial)
        error += wp.cw_mul(squares(projected - impulse), inverse_mass)
        energy += wp.cw_mul(squares(projected), inverse_mass)
        pressing += share[0]
        reference = wp.min(reference, world.contacts[index].reference_energy)
        world.contacts[index].trial = trial
        world.contacts[index].size = size
        world.contacts[index].allowed_share = share
    world.pairs[pair].error = error
    world.pairs[pair].energy = energy
    world.pairs[pair].pressing = pressing
    return (error[0] + error[1] + error[2]) / reference


@wp.func
def squashed(value: float) -> float:
    return value / (1.0 + wp.abs(value))


@wp.func(inline=True)
def features_of(world: World, pair: int, index: int, clock: float) -> Features:
    """Returns ratios of order 1 that describe a contact, and its pair of bodies."""
    contact = world.contacts[index]
    error = world.pairs[pair].error
    reference = contact.reference_energy
    count = world.pairs[pair].last - world.pairs[pair].first
    residual = wp.dot(error, vec3d(ONE)) + float64(MIN_RESIDUAL) * reference
    total = wp.dot(error + world.pairs[pair].energy, vec3d(ONE)) + float64(ENERGY_FLOOR) * reference
    weights = shared_inverse_mass(world, pair, index) * (float64(count) / total)
    loads = wp.vec3(wp.cw_mul(wp.cw_mul(contact.size, contact.size), weights))
    features = Features()
    for group in range(3):
        features[group] = float(contact.allowed_share[group])
        features[3 + group] = wp.where(features[group] > WITHIN_CONE, 1.0, 0.0)
        features[6 + group] = squashed(wp.sqrt(loads[group]))
    for k in range(3 + MEMORY):
        features[9 + k] = contact.memory[k]
    features[12 + MEMORY] = wp.log(float(residual / reference)) / 8.0
    features[13 + MEMORY] = wp.log(float(total / reference)) / 8.0
    features[14 + MEMORY] = float(error[0] / residual)
    features[15 + MEMORY] = float(error[1] / residual)
    features[16 + MEMORY] = float(world.pairs[pair].pressing) / float(count)
    features[17 + MEMORY] = 1.0 / float(count)
    features[18 + MEMORY] = wp.where(contact.inverse_mass_b[0] > ZERO, 1.0, 0.0)
    features[19 + MEMORY] = clock
    # The error and the last round's change tell whether the rounds fall short or overshoot.
    miss = by_group(contact.allowed_share, contact.trial) - contact.impulse
    moved = contact.impulse - contact.last_impulse
    scales = weights * (total / residual)
    normal, sliding = wp.sqrt(float(scales[0])), wp.sqrt(float(scales[1]))
    slide = vec3d(ZERO, contact.trial[1], contact.trial[2]) * (ONE / contact.size[1])
    errors = wp.vec3(wp.cw_mul(squares(miss), scales))
    features[20 + MEMORY] = squashed(float(miss[0]) * normal)
    features[21 + MEMORY] = squashed(float(moved[0]) * normal)
    features[22 + MEMORY] = squashed(float(wp.dot(linear(miss), slide)) * sliding)
    features[23 + MEMORY] = squashed(float(wp.dot(linear(moved), slide)) * sliding)
    features[24 + MEMORY] = squashed(wp.sqrt(errors[1]))
    features[25 + MEMORY] = squashed(wp.sqrt(errors[2]))
    features[26 + MEMORY] = squashed(float(contact.friction))
    features[27 + MEMORY] = wp.where(contact.impact_speed > ZERO, 1.0, 0.0)
    return features


@wp.func(inline=False)
def perceptron(world: World, features: Features) -> Outputs:
    """Each layer keeps two sums, so that an addition need not wait for the one before it."""
    hidden = world.hidden_layers
    last = world.last_layer
    first, odd = hidden[INPUTS] + hidden[0] * features[0], Hidden()
    for k in range(1, INPUTS, 2):
        odd += hidden[k] * features[k]
        first += hidden[k + 1] * features[k + 1]
    first = wp.max(first + odd, Hidden())
    second, odd = Hidden(hidden[INPUTS + 1 + HIDDEN]), Hidden()
    for k in range(0, HIDDEN, 2):
        second += hidden[INPUTS + 1 + k] * first[k]
        odd += hidden[INPUTS + 2 + k] * first[k + 1]
    second = wp.max(second + odd, Hidden())
    outputs, rest = Outputs(last[HIDDEN]), Outputs()
    for k in range(0, HIDDEN, 2):
        outputs += last[k] * second[k]
        rest += last[k + 1] * second[k + 1]
    return outputs + rest


@wp.func(inline=False)
def relax(world: World, pair: int, clock: float) -> None:
    """Sets the stiffness of a pair's contacts, and the impulses that they have if nothing moves."""
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        outputs = perceptron(world, features_of(world, pair, index, clock))
        memory, firm, relaxation = Memory(), vec3d(), vec3d()
        for group in range(3):
            firmness = wp.min(wp.abs(outputs[group]), MAX_FIRMNESS)
            growth = float64(wp.exp(2.0 * firmness))
            memory[group] = firmness / 3.0
            firm[group] = (growth + ONE / growth - TWO) / float64(4.0)  # This is sinh².
            bold = outputs[3] + outputs[4 + MEMORY + group]
            relaxation[group] = float64(2.0 * squashed(bold * bold))
        for k in range(MEMORY):
            memory[3 + k] = 1.0 - 2.0 / (wp.exp(2.0 * outputs[4 + k]) + 1.0)  # This is tanh.
        stiffness = wp.cw_div(firm, shared_inverse_mass(world, pair, index))
        impulse = world.contacts[index].impulse
        trial = world.contacts[index].trial
        projected = by_group(world.contacts[index].allowed_share, trial)
        moved = impulse - world.contacts[index].last_impulse
        world.contacts[index].last_impulse = impulse
        impulse += by_group(relaxation, projected - impulse) + by_group(firm, projected - trial)
        impulse += moved * float64(squashed(outputs[7 + MEMORY]))
        world.contacts[index].impulse = impulse - by_group(stiffness, beyond_target(world, index))
        world.contacts[index].stiffness = stiffness
        world.contacts[index].memory = memory


@wp.func(inline=False)
def follow_bodies(world: World, friction_share: float64) -> float64:
    """Lets the contacts answer the members' `change`, and returns the largest residual."""
    residual = float64(ZERO)
    for pair in range(world.step[0].pairs):
        a, b = change_of(world, world.pairs[pair].a), change_of(world, world.pairs[pair].b)
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            change = relative_motion(world, index, a, b)
            resistance = by_group(world.contacts[index].stiffness, change)
            world.contacts[index].impulse = world.contacts[index].impulse - resistance
            world.contacts[index].motion = beyond_target(world, index) + change
        residual = wp.max(residual, project(world, pair, friction_share))
    return residual


@wp.func(inline=False)
def begin_pass(world: World, friction_share: float64) -> float64:
    """Measures the impulses that the contacts have, and returns the largest residual."""
    for pair in range(world.step[0].pairs):
        a, b = free_twist(world, world.pairs[pair].a), free_twist(world, world.pairs[pair].b)
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            world.contacts[index].free_motion = relative_motion(world, index, a, b)
            world.contacts[index].last_impulse = world.contacts[index].impulse
            world.contacts[index].stiffness = vec3d()
            world.contacts[index].memory = Memory()
    respond_freely(world)
    return follow_bodies(world, friction_share)


@wp.func(inline=False)
def run_round(world: World, repeat: int, number: int, friction_share: float64) -> float64:
    """Runs one round of a pass, and returns the largest residual after it."""
    clock = 1.0 / (1.0 + float(number) / 2.0) - float(wp.min(repeat, 1))
    for pair in range(world.step[0].pairs):
        relax(world, pair, clock)
    respond(world)
    world.step[0].rounds = world.step[0].rounds + 1
    return follow_bodies(world, friction_share)


@wp.func(inline=False)
def solve_impulses(world: World) -> None:
    """Solves for the contacts' impulses from a first guess, and for the members' `change`."""
    tolerance, best = float64(world.step[0].tolerance), float64(FAR)
    for index in range(world.step[0].contacts):
        world.contacts[index].first_guess = world.contacts[index].impulse
    for repeat in range(PASSES):
        # What has not converged by the last pass is jammed by friction, and would be squeezed.
        friction_share = wp.where(repeat == PASSES - 1, JAM_FRICTION, ONE)
        if begin_pass(world, friction_share) < EXACT:
            return
        for number in range(ROUNDS):
            residual = run_round(world, repeat, number, friction_share)
            if residual <= tolerance:
                return
            tolerance = wp.min(TWO * tolerance, float64(MAX_RESIDUAL))
            if repeat == PASSES - 1 and (residual <= best or number == 0):
                best = residual
                for index in range(world.step[0].contacts):
                    world.contacts[index].best_impulse = world.contacts[index].impulse
    # If even the last pass does not converge, its best round stands.
    for index in range(world.step[0].contacts):
        world.contacts[index].impulse = world.contacts[index].best_impulse
    respond_freely(world)
