"""Collects the solves that the simulator meets in a scene, for the contact network to learn on."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..common import Array
from ..scene.scene import Scene
from ..simulate.network import ContactNetwork
from ..simulate.system import State, System
from ..simulate.world import World

EPISODE_TIME = 16.0
"""An episode lasts this many sqrt(size / g): 4 s for bodies of 0.6 m."""
SURE_ROUNDS = 8
"""A solve of this many rounds is always kept, and an easier one with a chance in proportion."""
FEW_CONTACTS = 40
"""Beyond this many contacts the chance falls in proportion, since such solves are slow."""
RECORDS = ("contacts", "pairs", "members", "bodies", "step")
"""These arrays of a world are all that a solve reads."""


class Sample(NamedTuple):
    """Holds one solve as the bytes [N,B] of each of its `RECORDS`, and the chance of keeping it."""

    records: dict[str, Array]
    chance: float


def last_solve(world: World, chance: float) -> Sample:
    records = {}
    for name in RECORDS:
        count = world.step[name] if name in RECORDS[:3] else len(world[name])
        records[name] = world[name][:count].view(np.uint8).reshape(count, -1).copy()
    return Sample(records, chance)


def episode_samples(scene: Scene, random: Generator, network: ContactNetwork) -> list[Sample]:
    """Simulates a scene with a network, and keeps some of the solves that needed rounds."""
    system = System(scene)
    world = World(system, network, sleep=True)

    def simulate() -> list[Sample]:
        world.reset(*State.at_start(system).copy_number(0, system), system.free)
        step, samples = world.step, []
        while not step["finished"]:
            step["rounds"] = step["segments"] = step["meetings"] = 0
            world.run("advance", EPISODE_TIME * system.time_unit, 1)
            chance = min(step["rounds"] / SURE_ROUNDS, 1) / max(step["contacts"] / FEW_CONTACTS, 1)
            if chance and random.random() < chance:
                samples.append(last_solve(world, chance))
        return samples

    return world.with_room(simulate)
