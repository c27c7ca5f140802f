"""The contact network's training: stored solves, and the gradients of their rounds."""

import numpy as np
import pytest
from helpers import body, scene

from vimf_core.simulate.network import (
    MEMORY,
    RECALLED,
    REMEMBERED,
    ContactNetwork,
    untrained_weights,
)
from vimf_core.simulate.system import State, System
from vimf_core.simulate.weights_file import shipped_network
from vimf_core.simulate.world import World
from vimf_core.training import replay
from vimf_core.training.samples import last_solve


@pytest.fixture(scope="module")
def solved():
    """The first solves of a cylinder that spins and slides on a sliding box, and their rounds."""
    under = body("box", (0.2, 0.05, 0.1), (0, 0.025, 0), (0.3, 0, 0))
    over = body("cylinder", 0.08, (0.02, 0.09, 0), (0, -0.01, 0.1), (0, 2, 0), mass=0.4)
    system = System(scene(under, over))
    world = World(system, shipped_network())
    world.reset(*State.at_start(system).copy_number(0, system), system.free)
    samples, rounds = [], []
    while len(samples) < 8:
        world.step["rounds"] = world.step["solves"] = 0
        world.run("advance", 1.0, 1)
        if world.step["rounds"] and world.step["solves"] == 1:
            samples.append(last_solve(world, 1))
            rounds.append(int(world.step["rounds"]))
    return samples, rounds


def test_a_replay_takes_the_rounds_that_the_simulator_did(solved):
    samples, rounds = solved
    replayed = [replay.Replay([each]).mean_rounds(shipped_network().layers) for each in samples]
    assert replayed == rounds and max(rounds) > 2


@pytest.mark.parametrize("layer", range(3))
def test_gradients_match_finite_differences(solved, layer, monkeypatch):
    """No gradient flows through features other than the memory, so this network reads no other."""
    monkeypatch.setattr(replay, "RESIDUAL_WEIGHT", 0)
    monkeypatch.setattr(replay, "MAX_SLOPE", 1e9)
    monkeypatch.setattr(replay, "DONE", 1e-3)
    monkeypatch.setattr(replay, "PASSES", 1)
    solves, layers = replay.Replay(solved[0]), ContactNetwork(untrained_weights(0)).layers
    layers[0][:RECALLED] = layers[0][RECALLED + 3 + MEMORY : -1] = 0
    layers[0][-1] = 0.3
    layers[2][:-1] *= 3
    layers[2][:, REMEMBERED : REMEMBERED + MEMORY] *= 10
    batch = np.arange(8), np.arange(8) % 2, np.ones(8)
    slope = solves.gradients(layers, *batch)[1][layer]
    random = np.random.default_rng(0)
    for _ in range(3):
        change = 1e-4 * random.normal(size=slope.shape) * (layers[layer] != 0)
        more, less = (
            solves.gradients([x + s * change if x is layers[layer] else x for x in layers], *batch)[
                0
            ]
            for s in (1, -1)
        )
        assert (more - less) / 2 == pytest.approx(np.sum(slope * change), rel=0.03)
