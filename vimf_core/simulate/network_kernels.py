"""Solves for the contacts' impulses, in rounds whose relaxation the contact network chooses.

docs/simulator.md has the derivation. training/rounds.py is the differentiable form of one round.
"""

from typing import Any

import warp as wp
from warp import float64, spatial_vectord, vec3d

from .contact_kernels import change_of, relative_motion
from .network import (
    ENERGY_FLOOR,
    MAX_FIRMNESS,
    MAX_RESIDUAL,
    MEMORY,
    MIN_RESIDUAL,
    ROUNDS,
    TINY,
    TOLERANCE,
    WIDTHS,
    WITHIN_CONE,
)
from .solver_kernels import respond, respond_freely
from .state_kernels import FAR, ONE, TWO, ZERO, Hidden, Memory, Outputs, World, by_group, squares

PASSES = 3
"""A group that has not converged after `ROUNDS` gets as many again, in up to this many passes."""
JAM_FRICTION = float64(0.3)
"""The last pass has this share of the friction, which frees a jam."""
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
    law = wp.cw_mul(world.law, world.pairs[pair].material)
    cone = vec3d(ONE, law[1] * friction_share, law[2])
    error, energy, pressing, reference = vec3d(), vec3d(), float64(ZERO), float64(FAR)
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        inverse_mass = shared_inverse_mass(world, pair, index)
        impulse = world.contacts[index].impulse
        trial = impulse - by_group(
            wp.cw_div(vec3d(ONE), inverse_mass), world.contacts[index].motion
        )
        square = squares(trial) + vec3d(float64(TINY))
        size = vec3d(wp.sqrt(square[0]), wp.sqrt(square[1]), wp.sqrt(square[2]))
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
        load = wp.sqrt(loads[group])
        features[group] = float(contact.allowed_share[group])
        features[3 + group] = wp.where(features[group] > WITHIN_CONE, 1.0, 0.0)
        features[6 + group] = load / (1.0 + load)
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
    return features


@wp.func(inline=False)
def perceptron(world: World, features: Features) -> Outputs:
    first = world.hidden_layers[INPUTS]
    for k in range(INPUTS):
        first += world.hidden_layers[k] * features[k]
    first = wp.max(first, Hidden())
    second = world.hidden_layers[INPUTS + 1 + HIDDEN]
    for k in range(HIDDEN):
        second += world.hidden_layers[INPUTS + 1 + k] * first[k]
    second = wp.max(second, Hidden())
    outputs = world.last_layer[HIDDEN]
    for k in range(HIDDEN):
        outputs += world.last_layer[k] * second[k]
    return outputs


@wp.func(inline=False)
def relax(world: World, pair: int, clock: float) -> None:
    """Sets the stiffness of a pair's contacts, and the impulses that they have if nothing moves."""
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        outputs = perceptron(world, features_of(world, pair, index, clock))
        memory, firm = Memory(), vec3d()
        for group in range(3):
            firmness = wp.min(wp.abs(outputs[group]), MAX_FIRMNESS)
            growth = float64(wp.exp(2.0 * firmness))
            memory[group] = firmness / 3.0
            firm[group] = (growth + ONE / growth - TWO) / float64(4.0)  # This is sinh².
        for k in range(MEMORY):
            memory[3 + k] = 1.0 - 2.0 / (wp.exp(2.0 * outputs[4 + k]) + 1.0)  # This is tanh.
        gate = float64(outputs[3]) * float64(outputs[3])
        stiffness = wp.cw_div(firm, shared_inverse_mass(world, pair, index))
        impulse = world.contacts[index].impulse
        trial = world.contacts[index].trial
        projected = by_group(world.contacts[index].allowed_share, trial)
        impulse += (projected - impulse) * (TWO * gate / (ONE + gate))
        impulse += by_group(firm, projected - trial)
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
def begin_pass(world: World, friction_share: float64) -> None:
    """Sets the contacts' targets, and measures the impulses that they have."""
    for pair in range(world.step[0].pairs):
        restitution = world.law[0] * world.pairs[pair].material[0]
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            speed = world.contacts[index].impact_speed
            least = world.contacts[index].min_separating_speed
            world.contacts[index].target = wp.where(speed > ZERO, restitution * speed, least)
            world.contacts[index].stiffness = vec3d()
            world.contacts[index].memory = Memory()
    respond_freely(world)
    follow_bodies(world, friction_share)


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
    world.step[0].solves = world.step[0].solves + 1
    tolerance, best = float64(TOLERANCE), float64(FAR)
    for repeat in range(PASSES):
        # What has not converged by the last pass is jammed by friction, and would be squeezed.
        friction_share = wp.where(repeat == PASSES - 1, JAM_FRICTION, ONE)
        begin_pass(world, friction_share)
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
