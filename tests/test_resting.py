"""What moves slowly goes on moving, and what is at rest goes to sleep."""

import json
from itertools import product

import numpy as np
import pytest
from helpers import G, body, simulate, velocities
from scipy.spatial.transform import Rotation

from vimf_core.cli import main

SIZES = [0.01, 0.1, 3.0]
SLOW = [5e-3, 1e-4]
"""In units of sqrt(g * size)."""


def time_unit(size):
    return (size / G) ** 0.5


def simulated_positions(folder, bodies, pushes=()):
    shot = {"bodies": bodies, "pushes": pushes, "video": {"time_scale": 1}}
    (folder / "shot.json").write_text(json.dumps(shot))
    assert main(["simulate", str(folder / "shot.json"), "-o", str(folder / "out")]) == 0
    return np.load(folder / "out" / "rollout.npz")["positions"]


def test_a_slow_block_on_ice_goes_the_whole_way(tmp_path):
    block = {"shape": "box", "size": [0.1] * 3, "position": [0, 0.05, 0], "friction": 0}
    nudge = {"object": 1, "direction": "right", "speed": 0.009}
    positions = simulated_positions(tmp_path, [block], [nudge])
    assert positions[-1, 0, 0] == pytest.approx(0.045, rel=0.01)


def test_a_steel_ball_on_a_card_lies_still(tmp_path):
    card = {"shape": "box", "size": [0.085, 0.0008, 0.054], "position": [0, 0.0004, 0]}
    ball = {"shape": "sphere", "size": [0.1] * 3, "position": [0, 0.5, 0], "material": "metal"}
    positions = simulated_positions(tmp_path, [card | {"material": "cardboard"}, ball])
    assert not np.ptp(positions[24:], axis=0).any()
    assert positions[-1] == pytest.approx(np.array([[0, 0.0004, 0], [0, 0.0508, 0]]), abs=1e-4)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("slow", SLOW)
@pytest.mark.parametrize("kind", ["glide", "glide with a load", "ball", "cylinder"])
def test_slow_glides_and_rolls_keep_their_speed(kind, slow, size):
    speed, at, seconds = slow * size / time_unit(size), (0, size / 2, 0), 20 * time_unit(size)
    forward, roll = (speed, 0, 0), (0, 0, -2 * speed / size)
    gliding = body("box", size, at, forward, friction=0)
    bodies = {
        "glide": [gliding],
        "glide with a load": [gliding, body("box", size, (0, 1.5 * size, 0), forward)],
        "ball": [body("sphere", size, at, forward, roll, rolling_friction=0)],
        "cylinder": [body("cylinder", size, at, forward, roll, (90, 0, 0), rolling_friction=0)],
    }[kind]
    rollout = simulate(*bodies, seconds=seconds)
    assert not rollout.settled
    assert rollout.positions[-1, :, 0] == pytest.approx(speed * seconds, rel=0.05)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("slow", SLOW)
@pytest.mark.parametrize("shape", ["box", "sphere", "cylinder"])
def test_a_slow_spin_goes_on(shape, slow, size):
    spin = (0, slow / time_unit(size), 0)
    top = body(shape, size, (0, size / 2, 0), spin=spin, friction=0, rolling_friction=0)
    turned = Rotation.from_matrix(simulate(top, seconds=20 * time_unit(size)).rotations[-1, 0])
    assert turned.as_rotvec()[1] == pytest.approx(20 * slow, rel=0.05)


@pytest.mark.parametrize("size", SIZES)
def test_a_block_creeps_down_a_gentle_slope_unless_friction_holds_it(size):
    angle, seconds = 1e-3, 30 * time_unit(size)
    turn, up = (0, 0, -np.degrees(angle)), np.array([np.sin(angle), np.cos(angle), 0])

    def on_the_slope(friction):
        same = {"turn": turn, "friction": friction}
        slope = body("box", np.array([9, 1, 3]) * size, (0, size, 0), fixed=True, **same)
        return simulate(slope, body("box", size, (up + (0, 1, 0)) * size, **same), seconds=seconds)

    slid = np.ptp(on_the_slope(0).positions[:, 1, 0])
    assert slid == pytest.approx(G * angle * seconds**2 / 2, rel=0.05)
    assert on_the_slope(0.01).settled


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("past_deg", [0.02, -0.02])
def test_a_pillar_near_its_balance_falls_to_the_right_side(past_deg, size):
    """The small cube makes the steps short, and with them the wait before sleep."""
    sides, rounding = np.array([0.2, 1, 0.5]) * size, 0.008 * size
    corner = sides[:2] / 2 - rounding
    turn = (0, 0, -np.degrees(np.arctan2(*corner)) - past_deg)
    pillar = body("box", sides, (0, np.hypot(*corner) + rounding, 0), turn=turn)
    cube = body("box", size / 5, (-3 * size, size / 10, 0))
    rollout = simulate(pillar, cube, seconds=60 * time_unit(size))
    assert rollout.settled
    assert rollout.positions[-1, 0, 1] / size == pytest.approx(0.1 if past_deg > 0 else 0.5, 0.02)


@pytest.mark.parametrize("size", SIZES)
def test_a_slow_block_sleeps_soon_after_friction_has_stopped_it(size):
    unit, friction = time_unit(size), 5e-4
    block = body("box", size, (0, size / 2, 0), (0.005 * size / unit, 0, 0), friction=friction)
    rollout = simulate(block, seconds=100 * unit)
    assert rollout.positions[-1, 0, 0] == pytest.approx(0.005**2 / (2 * friction) * size, rel=0.05)
    assert rollout.settled and rollout.duration < (0.005 / friction + 5) * unit


@pytest.mark.parametrize(("size", "ratio"), [(0.01, 300), (0.1, 1e4), (3.0, 1e6)])
@pytest.mark.parametrize(
    ("light", "heavy"),
    [*product(["card", "coin", "block"], ["sphere", "box", "cylinder"]), ("three cards", "sphere")],
)
def test_a_heavy_body_comes_to_rest_on_light_ones(light, heavy, size, ratio):
    shape, sides, count = {
        "card": ("box", (0.85, 0.008, 0.54), 1),
        "coin": ("cylinder", (0.7, 0.02, 0.7), 1),
        "three cards": ("box", (0.85, 0.02, 0.54), 3),
        "block": ("box", (1, 1, 1), 1),
    }[light]
    sides, mass = np.array(sides) * size, 4000 * size**3
    pile = [
        body(shape, sides, (0, (k + 0.5) * sides[1], 0), material="cardboard", mass=mass / ratio)
        for k in range(count)
    ]
    rest = np.array([0.08 * size, count * sides[1] + size / 2, 0.03 * size])
    dropped = body(heavy, size, rest + (0, size, 0), material="metal", mass=mass)
    rollout = simulate(*pile, dropped, seconds=20 * time_unit(size))
    assert rollout.settled
    assert rollout.positions[-1, -1, 1] == pytest.approx(rest[1], abs=0.006 * size)
    assert np.abs(rollout.positions[-1] - rollout.positions[0])[:, ::2].max() < 0.04 * size


def test_light_bodies_that_nothing_squeezes_keep_their_mass():
    """A heavy block on ice sweeps up a row of light ones, and hardly slows."""
    icy = {"friction": 0, "restitution": 0}
    row = [body("box", 0.1, (0.15 + 0.1 * k, 0.05, 0), mass=0.001, **icy) for k in range(4)]
    rollout = simulate(body("box", 0.1, (0, 0.05, 0), (0.5, 0, 0), mass=1, **icy), *row, seconds=1)
    assert velocities(rollout, 0.9)[:, 0] @ [1, *[0.001] * 4] == pytest.approx(0.5, rel=1e-4)
