"""The records of the contact network's training. `Replay` in replay.py owns their memory."""

from typing import Any

import warp as wp
from warp import float64, spatial_vectord, vec3d

from ..simulate.network_kernels import measure_impulses
from ..simulate.state_kernels import (
    ONE,
    Body,
    Contact,
    Hidden,
    Member,
    Memory,
    Outputs,
    Pair,
    Step,
    World,
    record,
)


@record
class Slopes:
    """The gradients of the loss in a contact's state."""

    impulse: spatial_vectord
    last_impulse: spatial_vectord
    trial: spatial_vectord
    allowed: spatial_vectord
    memory: Memory
    load: spatial_vectord
    """The impulse that goes into the solve."""
    firm: vec3d
    """The stiffness over the mass, as far as it resists the motion."""


@record
class Outcome:
    """The residual after a round, and the soft chances that a solve took it and takes the next."""

    residual: float64
    took: float64
    goes_on: float64


@record
class Tables:
    """The stored solves, the rounds of the one that is being replayed, and the gradients."""

    contacts: wp.array[Contact]
    pairs: wp.array[Pair]
    members: wp.array[Member]
    bodies: wp.array[Body]
    step: wp.array[Step]
    starts: wp.array[wp.vec4i]
    """Where each solve starts in the first four."""
    past_contacts: wp.array2d[Contact]
    past_pairs: wp.array2d[Pair]
    """The state after each number of rounds."""
    outcomes: wp.array[Outcome]
    slopes: wp.array[Slopes]
    transposed: wp.array2d[Hidden]
    """For each layer and output, the weights of the first inputs."""
    hidden_gradients: wp.array[Hidden]
    last_gradients: wp.array[Outputs]
    passes: int
    residual_weight: float64
    max_slope: float


Tape: Any = wp.ref[Tables]


@wp.func
def no_slopes() -> Slopes:
    none = spatial_vectord()
    return Slopes(none, none, none, none, Memory(), none, vec3d())


@wp.func(inline=False)
def load_solve(world: World, tape: Tape, solve: int, warmth: float64) -> float64:
    """Starts a stored solve from this share of its first guess, and returns its residual."""
    first = tape.starts[solve]
    counts = tape.starts[solve + 1] - first
    world.step[0] = tape.step[solve]
    for index in range(counts[0]):
        world.contacts[index] = tape.contacts[first[0] + index]
        world.contacts[index].impulse = world.contacts[index].first_guess * warmth
    for pair in range(counts[1]):
        world.pairs[pair] = tape.pairs[first[1] + pair]
    for slot in range(counts[2]):
        world.members[slot] = tape.members[first[2] + slot]
    for body in range(counts[3]):
        world.bodies[body] = tape.bodies[first[3] + body]
    return measure_impulses(world, ONE)


@wp.func(inline=False)
def save_state(world: World, tape: Tape, rounds: int) -> None:
    for index in range(world.step[0].contacts):
        tape.past_contacts[rounds, index] = world.contacts[index]
    for pair in range(world.step[0].pairs):
        tape.past_pairs[rounds, pair] = world.pairs[pair]


@wp.func(inline=False)
def restore_state(world: World, tape: Tape, rounds: int) -> None:
    for index in range(world.step[0].contacts):
        world.contacts[index] = tape.past_contacts[rounds, index]
    for pair in range(world.step[0].pairs):
        world.pairs[pair] = tape.past_pairs[rounds, pair]
