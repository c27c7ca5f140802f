"""Runs the contact network's perceptron, and turns its outputs into a round's controls.

Each layer keeps two sums, so that an addition need not wait for the one before it.
"""

import warp as wp
from warp import float64, vec3d

from .feature_kernels import Features, squashed
from .network import BOLDNESS, FIRMNESS, MAX_FIRMNESS, MEMORY, OWN_BOLDNESS, REMEMBERED, WIDTHS
from .state_kernels import ONE, TWO, Hidden, Memory, Outputs, World

INPUTS, HIDDEN = WIDTHS[:2]
SECOND = INPUTS + 1
"""The second layer starts at this row of `hidden_layers`."""


@wp.func(inline=True)
def first_layer(world: World, features: Features) -> Hidden:
    rows = world.hidden_layers
    even, odd = rows[INPUTS] + rows[0] * features[0], Hidden()
    for k in range(1, INPUTS, 2):
        odd += rows[k] * features[k]
        even += rows[k + 1] * features[k + 1]
    return wp.max(even + odd, Hidden())


@wp.func(inline=True)
def second_layer(world: World, first: Hidden) -> Hidden:
    rows = world.hidden_layers
    even, odd = Hidden(rows[SECOND + HIDDEN]), Hidden()
    for k in range(0, HIDDEN, 2):
        even += rows[SECOND + k] * first[k]
        odd += rows[SECOND + k + 1] * first[k + 1]
    return wp.max(even + odd, Hidden())


@wp.func(inline=True)
def last_layer(world: World, second: Hidden) -> Outputs:
    rows = world.last_layer
    even, odd = Outputs(rows[HIDDEN]), Outputs()
    for k in range(0, HIDDEN, 2):
        even += rows[k] * second[k]
        odd += rows[k + 1] * second[k + 1]
    return even + odd


@wp.func(inline=False)
def perceptron(world: World, features: Features) -> Outputs:
    return last_layer(world, second_layer(world, first_layer(world, features)))


@wp.func(inline=True)
def three_from(outputs: Outputs, first: int) -> vec3d:
    return vec3d(wp.vec3(outputs[first], outputs[first + 1], outputs[first + 2]))


@wp.func(inline=True)
def firm_shares(outputs: Outputs) -> vec3d:
    """Returns the stiffness in each group, as a multiple of the contact's mass."""
    firm = vec3d()
    for group in range(3):
        growth = float64(wp.exp(2.0 * wp.min(wp.abs(outputs[FIRMNESS + group]), MAX_FIRMNESS)))
        firm[group] = (growth + ONE / growth - TWO) / float64(4.0)  # This is sinh².
    return firm


@wp.func(inline=True)
def relaxations(outputs: Outputs) -> vec3d:
    relaxation = vec3d()
    for group in range(3):
        bold = outputs[BOLDNESS] + outputs[OWN_BOLDNESS + group]
        relaxation[group] = float64(2.0 * squashed(bold * bold))
    return relaxation


@wp.func(inline=True)
def memory_of(outputs: Outputs) -> Memory:
    memory = Memory()
    for group in range(3):
        memory[group] = wp.min(wp.abs(outputs[FIRMNESS + group]), MAX_FIRMNESS) / 3.0
    for k in range(MEMORY):
        memory[3 + k] = 1.0 - 2.0 / (wp.exp(2.0 * outputs[REMEMBERED + k]) + 1.0)  # This is tanh.
    return memory
