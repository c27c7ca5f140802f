"""Runs a fixed number of rounds on stored solves: the network's, or the rule's, compiled."""

import warp as wp
from warp import float64, vec3d

from vimf_core.simulate.feature_kernels import sound_errors
from vimf_core.simulate.network import ON_ECHO, WITHIN_CONE
from vimf_core.simulate.network_kernels import follow_bodies, is_idle, let_go, run_round, steer
from vimf_core.simulate.perceptron_kernels import three_from
from vimf_core.simulate.solver_kernels import respond
from vimf_core.simulate.state_kernels import ONE, ZERO, Arrays, Outputs, World
from vimf_core.simulate.step_kernels import MODULE_OPTIONS
from vimf_core.training.tape_kernels import Tables, load_solve

kernel = wp.kernel(module="vimf_rule", enable_backward=False)
wp.set_module_options(MODULE_OPTIONS, wp.get_module("vimf_rule"))


@wp.func(inline=False)
def rule_round(world: World, outputs: Outputs, inside: vec3d, outside: vec3d) -> float64:
    """Runs a round with neither features nor perceptron, and returns the largest residual."""
    if wp.length(three_from(outputs, ON_ECHO)) > ZERO:
        sound_errors(world)
    for pair in range(world.step[0].pairs):
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            firm = vec3d(outside)
            for group in range(3):
                if world.contacts[index].allowed_share[group] > float64(WITHIN_CONE):
                    firm[group] = inside[group]
            if is_idle(world, pair, index):
                let_go(world, index)
            else:
                steer(world, pair, index, outputs, firm, ONE)
    respond(world)
    return follow_bodies(world, ONE)


@kernel
def fixed_rounds(
    arrays: Arrays,
    tables: Tables,
    learned: bool,
    rounds: int,
    outputs: Outputs,
    inside: vec3d,
    outside: vec3d,
    residuals: wp.array[float64],
) -> None:
    """The rule has constant `outputs`, and stiffnesses over mass inside the cone and outside."""
    world = arrays
    tape = tables
    for solve in range(residuals.shape[0]):
        residuals[solve] = load_solve(world, tape, solve, ONE)
        for number in range(rounds):
            if learned:
                residuals[solve] = run_round(world, 0, number, ONE)
            else:
                residuals[solve] = rule_round(world, outputs, inside, outside)
