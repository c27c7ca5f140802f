"""Replays stored solves with the simulator's own rounds, and finds the gradients of the loss.

The loss is a soft count of the rounds. A solve goes on after a round with the chance r / (1 + r),
where r is its residual over its tolerance. A small weight of log r is added for each round.
"""

import warp as wp
from warp import float64, vec3d

from ..simulate.feature_kernels import context_of, miss_of, shared_inverse_mass, sound_errors
from ..simulate.network import ROUNDS
from ..simulate.network_kernels import loosened, measure_impulses, run_round
from ..simulate.state_kernels import ONE, TWO, ZERO, Arrays, World, by_group
from ..simulate.step_kernels import MODULE_OPTIONS
from .gradient_kernels import (
    add_error_slope,
    back_through_echoes,
    back_through_pair,
    back_through_solve,
)
from .tape_kernels import Outcome, Tables, Tape, load_solve, no_slopes, restore_state, save_state

kernel = wp.kernel(module="vimf_replay", enable_backward=False)
wp.set_module_options(MODULE_OPTIONS, wp.get_module("vimf_replay"))

RESIDUAL_FLOOR = float64(1e-11)
"""A residual earns less loss down to about this, far below the tolerance, or stacks would sway."""


@wp.func
def seed_residual(world: World, tape: Tape, slope: float64) -> None:
    """Adds the gradient of the largest residual, which is that of one pair, to the slopes."""
    worst, largest, reference = int(0), float64(-ONE), float64(ONE)
    for pair in range(world.step[0].pairs):
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            energy = float64(world.contacts[index].reference_energy)
            residual = wp.dot(world.pairs[pair].error, vec3d(ONE)) / energy
            if residual > largest:
                worst, largest, reference = pair, residual, energy
    for index in range(world.pairs[worst].first, world.pairs[worst].last):
        weights = shared_inverse_mass(world, worst, index) * (TWO * slope / reference)
        add_error_slope(tape, index, by_group(weights, miss_of(world, index)))


@wp.func(inline=False)
def run_backward(world: World, tape: Tape, repeat: int, rounds: int) -> None:
    """Adds the gradients of a pass that has just run, and leaves its state as it was."""
    for index in range(world.step[0].contacts):
        tape.slopes[index] = no_slopes()
    later, log_weight = float64(ZERO), tape.residual_weight * float64(world.step[0].members)
    for number in range(rounds - 1, -1, -1):
        outcome = tape.outcomes[number]
        later += outcome.goes_on
        on_log = (ONE - outcome.goes_on / outcome.took) * later + log_weight * outcome.took
        seed_residual(world, tape, on_log / outcome.residual)
        back_through_solve(world, tape)
        restore_state(world, tape, number)
        worst = sound_errors(world)
        for pair in range(world.step[0].pairs):
            back_through_pair(world, tape, pair, context_of(world, pair, repeat, number, worst))
        back_through_echoes(world, tape)
    restore_state(world, tape, rounds)


@wp.func
def replay_solve(world: World, tape: Tape, weight: float64, done: float64) -> wp.vec2d:
    """Returns the rounds until the share `done` of the tolerance, and their weighted soft count."""
    tolerance, going_on = float64(world.step[0].tolerance), float64(weight)
    counts, solving = wp.vec2d(), bool(True)
    for repeat in range(tape.passes):
        rounds = int(0)
        save_state(world, tape, 0)
        while solving and rounds < ROUNDS:
            residual = run_round(world, repeat, rounds, ONE)
            floored = residual + RESIDUAL_FLOOR
            tape.outcomes[rounds] = Outcome(
                floored, going_on, going_on * floored / (floored + tolerance)
            )
            going_on = float64(tape.outcomes[rounds].goes_on)
            counts += wp.vec2d(ONE, going_on)
            solving, tolerance = residual > done * tolerance, loosened(tolerance)
            rounds += 1
            save_state(world, tape, rounds)
        if weight > ZERO:
            run_backward(world, tape, repeat, rounds)
        if not solving:
            break
        measure_impulses(world, ONE)
    return counts


@kernel
def replay(
    arrays: Arrays,
    tables: Tables,
    solves: wp.array[int],
    warmths: wp.array[float64],
    weights: wp.array[float64],
    done: float64,
    counts: wp.array[wp.vec2d],
) -> None:
    """Replays solves, and adds the gradients of those that have a weight."""
    world = arrays
    tape = tables
    for k in range(solves.shape[0]):
        load_solve(world, tape, solves[k], warmths[k])
        counts[k] = replay_solve(world, tape, weights[k], done)
