"""The contact law of a weights file: its trends, and the files of earlier releases."""

import numpy as np
import pytest
from helpers import G, body, scene, velocities

from vimf_core.simulate.network import TRENDS, ContactNetwork
from vimf_core.simulate.pgds import roll_out
from vimf_core.simulate.simulators import load_simulator
from vimf_core.simulate.system import PILE
from vimf_core.simulate.weights_file import read_weights, shipped_network, write_weights
from vimf_core.training.rule import rule


def with_trend(name, value, *bodies, seconds=0.02):
    trends = value * (np.array(TRENDS) == name)
    network = ContactNetwork(shipped_network().weights | {"trends": trends})
    return roll_out(scene(*bodies), [[]], seconds, network=network)[0]


def test_the_shipped_law_is_the_plain_one():
    assert shipped_network().factors.tolist() == [1, 1, 1] and not shipped_network().trends.any()


@pytest.mark.parametrize(
    ("name", "bounce", "friction"),
    [
        ("bounce with a hit's speed", 3 / 3.5 - 0.5, 0),
        ("bounce with a hit's steepness", 0.6 - 0.5**0.5, 0),
        ("friction with sliding speed", 0, 4 / 4.5 - 0.5),
        ("friction in a hit", 0, 1),
        ("friction with a hit's speed", 0, 3 / 3.5 - 0.5),
        ("friction with a hit's steepness", 0, 0.6 - 0.5**0.5),
    ],
)
def test_a_slanting_hit_follows_each_trend(name, bounce, friction):
    surface = {"restitution": 0.5, "friction": 0.1, "rolling_friction": 0}
    rollout = with_trend(name, 0.8, body("sphere", 0.1, (0, 0.05, 0), (4, -3, 0), **surface))
    rebound = 3 * 0.5 * np.exp(0.8 * bounce)
    slowed = 4 - 0.1 * np.exp(0.8 * friction) * (3 + rebound)
    after = velocities(rollout, 0.01)[0] + (0, 0.01 * G, 0)
    assert after == pytest.approx((slowed, rebound, 0), abs=0.015)


def test_a_pile_follows_the_trends_too():
    row = [body("box", 0.1, (0, 0.05, 0.1 * k), (2, 0, 0), friction=0.2) for k in range(PILE)]
    rollout = with_trend("friction with sliding speed", 1, *row, seconds=0.1)
    braking = 0.2 * np.exp(2 / 2.5 - 0.5) * G
    assert 0.2 - rollout.positions[-1, :, 0] == pytest.approx(braking * 0.1**2 / 2, rel=0.03)


def test_weights_from_before_the_trends_open_and_keep_their_factors(tmp_path):
    """Those had 25 inputs and 9 outputs. These hold the hand-written rule, and 1.6 for friction."""
    weights = rule().weights | {"law": np.array([1, 2, 1])}
    del weights["trends"]
    weights["round.0.weight"] = weights["round.0.weight"][:25]
    weights["round.2.weight"] = weights["round.2.weight"][:, :9]
    weights["round.2.bias"] = weights["round.2.bias"][:9] + 0.85 * np.eye(9)[3]
    write_weights(path := tmp_path / "old.safetensors", weights, "")
    slab = scene(body("box", (0.2, 0.05, 0.2), (0, 0.025, 0), (1, 0, 0), friction=0.25))
    (rollout,) = load_simulator(path).roll_out(slab, [[]], 1)
    assert rollout.positions[-1, 0, 0] == pytest.approx(1 / (2 * 0.4 * G), rel=0.01)


def test_weights_from_before_the_echo_open_whole(tmp_path):
    """Those had 33 inputs and 13 outputs. These hold the hand-written rule, and a trend."""
    weights = rule().weights | {"trends": 0.5 * (np.array(TRENDS) == "friction in a hit")}
    earlier = weights | {
        "round.0.weight": weights["round.0.weight"][:33],
        "round.2.weight": weights["round.2.weight"][:, :13],
        "round.2.bias": weights["round.2.bias"][:13],
    }
    write_weights(path := tmp_path / "old.safetensors", earlier, "")
    opened = read_weights(path)
    assert opened.keys() == weights.keys()
    assert all(np.array_equal(opened[k], value.astype(np.float32)) for k, value in weights.items())
    slab = scene(body("box", (0.2, 0.05, 0.2), (0, 0.025, 0), (1, 0, 0), friction=0.4))
    (rollout,) = load_simulator(path).roll_out(slab, [[]], 1)
    assert rollout.positions[-1, 0, 0] == pytest.approx(1 / (2 * 0.4 * G), rel=0.01)
