"""Solves for the contacts' impulses, in rounds whose relaxation the contact network chooses.

docs/simulator.md has the derivation. training/gradient_kernels.py runs one round backward.
"""

import warp as wp
from warp import float64, spatial_vectord, vec3d

from .contact_kernels import change_of, free_twist, relative_motion
from .feature_kernels import (
    Context,
    context_of,
    error_scales,
    features_of,
    miss_of,
    shared_inverse_mass,
    sound_errors,
    squashed,
)
from .network import MAX_RESIDUAL, MOMENTUM, ON_ECHO, ON_ERROR, ROUNDS, TINY
from .perceptron_kernels import firm_shares, memory_of, perceptron, relaxations, three_from
from .solver_kernels import respond, respond_freely
from .state_kernels import FAR, ONE, TWO, ZERO, Memory, Outputs, World, by_group, squares

PASSES = 3
"""A group that has not converged after `ROUNDS` gets as many again, in up to this many passes."""
JAM_FRICTION = float64(0.3)
"""The last pass has this share of the friction, which frees a jam."""
EXACT = float64(1e-10)
"""A first guess with a smaller residual than this needs no round."""


@wp.func
def beyond_target(world: World, index: int) -> spatial_vectord:
    """Returns a contact's motion beyond its target, if nothing were touched."""
    target = spatial_vectord(world.contacts[index].target, ZERO, ZERO, ZERO, ZERO, ZERO)
    return world.contacts[index].free_motion - target


@wp.func
def cone_of(world: World, pair: int, index: int, friction_share: float64) -> vec3d:
    """Returns the most impulse in each group, for a unit of normal impulse."""
    friction = world.contacts[index].friction * friction_share
    return vec3d(ONE, friction, world.pairs[pair].material[2])


@wp.func
def sizes_of(impulse: spatial_vectord) -> vec3d:
    square = squares(impulse) + vec3d(float64(TINY))
    return vec3d(wp.sqrt(square[0]), wp.sqrt(square[1]), wp.sqrt(square[2]))


@wp.func
def allowed_shares(trial: spatial_vectord, size: vec3d, cone: vec3d) -> vec3d:
    """Returns the share of each group of an impulse that does not pull and stays in the cone."""
    limit = cone * wp.max(trial[0], ZERO)
    return wp.cw_div(limit, wp.max(size, limit))


@wp.func(inline=False)
def project(world: World, pair: int, friction_share: float64) -> float64:
    """Projects a pair's impulses onto their friction cones, and returns its residual."""
    error, energy, pressing, reference = vec3d(), vec3d(), float64(ZERO), float64(FAR)
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        inverse_mass = shared_inverse_mass(world, pair, index)
        impulse = world.contacts[index].impulse
        trial = impulse - by_group(
            wp.cw_div(vec3d(ONE), inverse_mass), world.contacts[index].motion
        )
        size = sizes_of(trial)
        share = allowed_shares(trial, size, cone_of(world, pair, index, friction_share))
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
def is_idle(world: World, pair: int, index: int) -> bool:
    """Tells if a contact is open by more than its pair's error, so that it needs no perceptron."""
    return world.contacts[index].trial[0] * error_scales(world, pair, index)[0] < -ONE


@wp.func
def let_go(world: World, index: int) -> None:
    world.contacts[index].last_impulse = world.contacts[index].impulse
    world.contacts[index].impulse = spatial_vectord()
    world.contacts[index].stiffness = vec3d()
    world.contacts[index].memory = Memory()


@wp.func(inline=True)
def foreseen_trial(world: World, pair: int, index: int, outputs: Outputs) -> spatial_vectord:
    """Returns the trial impulse that the network expects a contact to have after the round."""
    on_echo = wp.cw_div(three_from(outputs, ON_ECHO), shared_inverse_mass(world, pair, index))
    shift = by_group(three_from(outputs, ON_ERROR), miss_of(world, index))
    return world.contacts[index].trial + shift + by_group(on_echo, world.contacts[index].echo)


@wp.func(inline=True)
def steer(
    world: World, pair: int, index: int, outputs: Outputs, firm: vec3d, friction_share: float64
) -> None:
    """Sets a contact's stiffness to `firm` times its mass, and its impulse if nothing moves."""
    trial = foreseen_trial(world, pair, index, outputs)
    cone = cone_of(world, pair, index, friction_share)
    allowed = by_group(allowed_shares(trial, sizes_of(trial), cone), trial)
    stiffness = wp.cw_div(firm, shared_inverse_mass(world, pair, index))
    impulse = world.contacts[index].impulse
    moved = impulse - world.contacts[index].last_impulse
    world.contacts[index].last_impulse = impulse
    impulse += by_group(relaxations(outputs), allowed - impulse) + by_group(firm, allowed - trial)
    impulse += moved * float64(squashed(outputs[MOMENTUM]))
    world.contacts[index].impulse = impulse - by_group(stiffness, beyond_target(world, index))
    world.contacts[index].stiffness = stiffness


@wp.func(inline=False)
def relax(world: World, pair: int, context: Context, friction_share: float64) -> None:
    """Lets the network steer a pair's contacts."""
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        if is_idle(world, pair, index):
            let_go(world, index)
        else:
            outputs = perceptron(world, features_of(world, pair, index, context))
            steer(world, pair, index, outputs, firm_shares(outputs), friction_share)
            world.contacts[index].memory = memory_of(outputs)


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


@wp.func
def measure_impulses(world: World, friction_share: float64) -> float64:
    """Forgets all earlier rounds, and returns the largest residual of the contacts' impulses."""
    for index in range(world.step[0].contacts):
        world.contacts[index].last_impulse = world.contacts[index].impulse
        world.contacts[index].stiffness = vec3d()
        world.contacts[index].memory = Memory()
    respond_freely(world)
    return follow_bodies(world, friction_share)


@wp.func(inline=False)
def begin_pass(world: World, friction_share: float64) -> float64:
    """Starts a pass from the impulses that the contacts have, and returns the largest residual."""
    for pair in range(world.step[0].pairs):
        a, b = free_twist(world, world.pairs[pair].a), free_twist(world, world.pairs[pair].b)
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            world.contacts[index].free_motion = relative_motion(world, index, a, b)
    return measure_impulses(world, friction_share)


@wp.func(inline=False)
def run_round(world: World, repeat: int, number: int, friction_share: float64) -> float64:
    """Runs one round of a pass, and returns the largest residual after it."""
    if repeat == 0 and number == 0:
        for index in range(world.step[0].contacts):
            world.contacts[index].first_guess = world.contacts[index].impulse
    worst = sound_errors(world)
    for pair in range(world.step[0].pairs):
        relax(world, pair, context_of(world, pair, repeat, number, worst), friction_share)
    respond(world)
    world.step[0].rounds = world.step[0].rounds + 1
    return follow_bodies(world, friction_share)


@wp.func
def loosened(tolerance: float64) -> float64:
    return wp.min(TWO * tolerance, float64(MAX_RESIDUAL))


@wp.func(inline=False)
def solve_impulses(world: World) -> None:
    """Solves for the contacts' impulses from a first guess, and for the members' `change`."""
    tolerance, best = float64(world.step[0].tolerance), float64(FAR)
    for repeat in range(PASSES):
        # What has not converged by the last pass is jammed by friction, and would be squeezed.
        friction_share = wp.where(repeat == PASSES - 1, JAM_FRICTION, ONE)
        if begin_pass(world, friction_share) < EXACT:
            return
        for number in range(ROUNDS):
            residual = run_round(world, repeat, number, friction_share)
            if residual <= tolerance:
                return
            tolerance = loosened(tolerance)
            if repeat == PASSES - 1 and (residual <= best or number == 0):
                best = residual
                for index in range(world.step[0].contacts):
                    world.contacts[index].best_impulse = world.contacts[index].impulse
    # If even the last pass does not converge, its best round stands.
    for index in range(world.step[0].contacts):
        world.contacts[index].impulse = world.contacts[index].best_impulse
    respond_freely(world)
