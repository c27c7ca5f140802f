"""Finds the particles that are near another body, for code that only looks at poses."""

from dataclasses import dataclass

import numpy as np

from ..common import Array
from .system import State, System
from .weights_file import shipped_network
from .world import World


@dataclass(frozen=True, eq=False)
class Proximity:
    """Holds E particles that are each near the surface of another body.

    Attributes:
        rows: [E,2] state rows of the particle's body and of the other body.
        gap: [E] signed distance, metres.
        normal: [E,3] out of the other body.
    """

    rows: Array
    gap: Array
    normal: Array


def detect_collisions(system: System, state: State) -> Proximity:
    """Finds every particle that could meet another body within the next step."""
    world, parts = World(system, shipped_network()), []
    for index in range(len(state.position) // system.count):
        world.with_room(survey, world, state, index)
        near, pairs = world.used("near"), world.used("pairs")
        a = pairs["a"].repeat(pairs["last_near"] - pairs["first_near"])
        rows = np.column_stack([near["own"], near["other"]]).astype(int) + index * system.count
        sign = np.where(near["own"] == a, 1, -1)
        parts.append((rows, near["gap"], near["normal"] * sign[:, None]))
    return Proximity(*map(np.concatenate, zip(*parts, strict=True)))


def survey(world: World, state: State, index: int) -> None:
    """Finds the near particles, and plans a step, in one copy of a state with all bodies awake."""
    world.reset(*state.copy_number(index, world.system), world.system.free)
    world.run("survey")
