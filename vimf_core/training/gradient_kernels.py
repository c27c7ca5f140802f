"""Runs one round of simulate/network_kernels.py backward, for the gradients of the weights.

They flow through the impulses, the solve, the echo and the memory, but not through other features.
"""

import warp as wp
from warp import float64, spatial_vectord, vec3d

from ..simulate.contact_kernels import change_of, relative_motion
from ..simulate.feature_kernels import (
    Context,
    features_of,
    miss_of,
    shared_inverse_mass,
    spread_echoes,
    squashed,
)
from ..simulate.network import (
    BOLDNESS,
    FIRMNESS,
    MAX_FIRMNESS,
    MEMORY,
    MOMENTUM,
    ON_ECHO,
    ON_ERROR,
    OWN_BOLDNESS,
    RECALLED,
    REMEMBERED,
    WIDTHS,
)
from ..simulate.network_kernels import allowed_shares, cone_of, foreseen_trial, is_idle, sizes_of
from ..simulate.perceptron_kernels import (
    HIDDEN,
    INPUTS,
    SECOND,
    firm_shares,
    first_layer,
    last_layer,
    memory_of,
    relaxations,
    second_layer,
    three_from,
)
from ..simulate.solver_kernels import respond
from ..simulate.state_kernels import (
    ONE,
    TWO,
    ZERO,
    Hidden,
    Memory,
    Outputs,
    World,
    angular,
    by_group,
)
from .tape_kernels import Tape, no_slopes

OUTPUTS = WIDTHS[-1]


@wp.func
def group_dots(a: spatial_vectord, b: spatial_vectord) -> vec3d:
    return vec3d(a[0] * b[0], a[1] * b[1] + a[2] * b[2], wp.dot(angular(a), angular(b)))


@wp.func
def squashing_slope(value: float) -> float:
    return 1.0 / ((1.0 + wp.abs(value)) * (1.0 + wp.abs(value)))


@wp.func
def back_through_cone(
    slope: spatial_vectord, trial: spatial_vectord, cone: vec3d
) -> spatial_vectord:
    """Takes the gradient of an impulse's allowed part to that of the impulse."""
    size = sizes_of(trial)
    share = allowed_shares(trial, size, cone)
    outward = wp.cw_div(group_dots(slope, trial), size)
    for group in range(3):
        if share[group] == ONE or trial[0] <= ZERO:
            outward[group] = ZERO
    back = by_group(share, slope) - by_group(wp.cw_div(wp.cw_mul(share, outward), size), trial)
    back[0] = back[0] + wp.dot(outward, cone)
    return back


@wp.func
def add_error_slope(tape: Tape, index: int, slope: spatial_vectord) -> None:
    tape.slopes[index].allowed = tape.slopes[index].allowed + slope
    tape.slopes[index].impulse = tape.slopes[index].impulse - slope


@wp.func(inline=False)
def back_through_solve(world: World, tape: Tape) -> None:
    """Sets the slopes `load` and `firm`, from the state after the round."""
    for pair in range(world.step[0].pairs):
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            cone, own = cone_of(world, pair, index, ONE), tape.slopes[index]
            trial = own.trial + back_through_cone(own.allowed, world.contacts[index].trial, cone)
            mass = wp.cw_div(vec3d(ONE), shared_inverse_mass(world, pair, index))
            tape.slopes[index].load = own.impulse + trial
            resisted = by_group(world.contacts[index].stiffness, own.impulse + trial)
            world.contacts[index].impulse = -by_group(mass, trial) - resisted
    # The matrix is symmetric, so the forward solve also serves for its transpose.
    respond(world)
    for pair in range(world.step[0].pairs):
        a, b = change_of(world, world.pairs[pair].a), change_of(world, world.pairs[pair].b)
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            load = tape.slopes[index].load + relative_motion(world, index, a, b)
            work = group_dots(load, world.contacts[index].motion)
            tape.slopes[index].load = load
            tape.slopes[index].firm = -wp.cw_div(work, shared_inverse_mass(world, pair, index))


@wp.func(inline=True)
def back_through_controls(outputs: Outputs, firm: vec3d, bold: vec3d, memory: Memory) -> Outputs:
    """Takes the gradients of the firm shares, the relaxations and the memory to the outputs."""
    slopes, shares, kept = Outputs(), firm_shares(outputs), memory_of(outputs)
    for group in range(3):
        if wp.abs(outputs[FIRMNESS + group]) < MAX_FIRMNESS:
            growth = TWO * wp.sqrt(wp.max(shares[group] * (shares[group] + ONE), ZERO))
            slope = float(firm[group] * growth) + memory[group] / 3.0
            slopes[FIRMNESS + group] = wp.sign(outputs[FIRMNESS + group]) * slope
        weight = outputs[BOLDNESS] + outputs[OWN_BOLDNESS + group]
        slope = float(bold[group]) * 4.0 * weight * squashing_slope(weight * weight)
        slopes[OWN_BOLDNESS + group] = slope
        slopes[BOLDNESS] = slopes[BOLDNESS] + slope
    for k in range(MEMORY):
        slopes[REMEMBERED + k] = memory[3 + k] * (1.0 - kept[3 + k] * kept[3 + k])
    return slopes


@wp.func(inline=True)
def back_through_steering(
    world: World, tape: Tape, pair: int, index: int, outputs: Outputs
) -> Outputs:
    """Takes a contact's slopes back to before the round, and returns those of its outputs."""
    own, contact = tape.slopes[index], world.contacts[index]
    trial, cone = foreseen_trial(world, pair, index, outputs), cone_of(world, pair, index, ONE)
    allowed = by_group(allowed_shares(trial, sizes_of(trial), cone), trial)
    firm, relaxation = firm_shares(outputs), relaxations(outputs)
    on_trial = back_through_cone(by_group(relaxation + firm, own.load), trial, cone)
    on_trial -= by_group(firm, own.load)
    on_echo = by_group(wp.cw_div(vec3d(ONE), shared_inverse_mass(world, pair, index)), on_trial)

    on_firm = own.firm + group_dots(own.load, allowed - trial)
    on_relaxation = group_dots(own.load, allowed - contact.impulse)
    slopes = back_through_controls(outputs, on_firm, on_relaxation, own.memory)
    moved = float(wp.dot(own.load, contact.impulse - contact.last_impulse))
    slopes[MOMENTUM] = moved * squashing_slope(outputs[MOMENTUM])
    for group in range(3):
        slopes[ON_ERROR + group] = float(group_dots(on_trial, miss_of(world, index))[group])
        slopes[ON_ECHO + group] = float(group_dots(on_echo, contact.echo)[group])

    momentum = float64(squashed(outputs[MOMENTUM]))
    before = no_slopes()
    before.impulse = own.last_impulse + own.load * (ONE + momentum) - by_group(relaxation, own.load)
    before.last_impulse = own.load * -momentum
    before.trial = on_trial
    tape.slopes[index] = before
    add_error_slope(tape, index, by_group(three_from(outputs, ON_ERROR), on_trial))
    world.contacts[index].echo = by_group(three_from(outputs, ON_ECHO), on_echo)
    return slopes


@wp.func(inline=True)
def where_active(values: Hidden, slopes: Hidden) -> Hidden:
    kept = Hidden()
    for k in range(HIDDEN):
        kept[k] = wp.where(values[k] > 0.0, slopes[k], 0.0)
    return kept


@wp.func(inline=False)
def back_through_network(world: World, tape: Tape, pair: int, index: int, context: Context) -> None:
    """Adds one contact's share to the gradients of the weights."""
    features = features_of(world, pair, index, context)
    first = first_layer(world, features)
    second = second_layer(world, first)
    last = back_through_steering(world, tape, pair, index, last_layer(world, second))
    last = wp.min(wp.max(last, Outputs(-tape.max_slope)), Outputs(tape.max_slope))
    rows, last_rows, columns = tape.hidden_gradients, tape.last_gradients, tape.transposed
    on_second, on_first, on_features = Hidden(), Hidden(), Hidden()
    for k in range(OUTPUTS):
        on_second += columns[2, k] * last[k]
    on_second = where_active(second, on_second)
    for k in range(HIDDEN):
        last_rows[k] = last_rows[k] + last * second[k]
        rows[SECOND + k] = rows[SECOND + k] + on_second * first[k]
        on_first += columns[1, k] * on_second[k]
    on_first = where_active(first, on_first)
    for k in range(INPUTS):
        rows[k] = rows[k] + on_first * features[k]
    last_rows[HIDDEN] = last_rows[HIDDEN] + last
    rows[SECOND + HIDDEN] = rows[SECOND + HIDDEN] + on_second
    rows[INPUTS] = rows[INPUTS] + on_first
    for k in range(HIDDEN):
        on_features += columns[0, k] * on_first[k]
    memory = Memory()
    for k in range(3 + MEMORY):
        memory[k] = on_features[RECALLED + k]
    tape.slopes[index].memory = memory


@wp.func
def back_through_pair(world: World, tape: Tape, pair: int, context: Context) -> None:
    """Needs the state before the round. It leaves the gradient of each `echo` in its place."""
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        if is_idle(world, pair, index):
            before = no_slopes()
            before.impulse = tape.slopes[index].last_impulse
            tape.slopes[index] = before
            world.contacts[index].echo = spatial_vectord()
        else:
            back_through_network(world, tape, pair, index, context)


@wp.func
def back_through_echoes(world: World, tape: Tape) -> None:
    spread_echoes(world)
    for index in range(world.step[0].contacts):
        add_error_slope(tape, index, world.contacts[index].echo)
