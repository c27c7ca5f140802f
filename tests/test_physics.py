"""The shipped contact network against closed forms."""

import numpy as np
import pytest
from helpers import G, body, scene, simulate, velocities

from vimf_core.simulate.checkpoint import shipped_network
from vimf_core.simulate.network import ContactNetwork
from vimf_core.simulate.pgds import Launch, roll_out

SIZES = pytest.mark.parametrize("size", [0.01, 0.13, 3.0])


def heading(size):
    angle = 1000 * size
    return np.array([np.cos(angle), 0, np.sin(angle)])


@SIZES
def test_free_fall_is_a_parabola_also_between_steps(size):
    rollout = simulate(body("box", size, (0, 50, 0), (1, 2, 0), (1, 2, 3)), seconds=1)
    t = np.linspace(0, 1, 37)
    expected = np.stack([t, 50 + 2 * t - G * t * t / 2, 0 * t], axis=1)
    assert rollout.sample(t)[0][:, 0] == pytest.approx(expected, abs=1e-9)


@SIZES
@pytest.mark.parametrize("friction", [0.05, 0.4, 1.2])
def test_sliding_distance(size, friction):
    speed = np.sqrt(2 * friction * G * 4 * size)
    slab = (size, size / 4, size)
    rollout = simulate(
        body("box", slab, (0, size / 8, 0), speed * heading(size), friction=friction), seconds=30
    )
    travel = rollout.positions[-1, 0] - rollout.positions[0, 0]
    assert travel == pytest.approx(4 * size * heading(size), abs=0.03 * 4 * size)
    assert rollout.settled


@SIZES
@pytest.mark.parametrize(("shape", "kept"), [("sphere", 5 / 7), ("cylinder", 2 / 3)])
def test_a_sliding_round_body_settles_into_rolling(size, shape, kept):
    speed, time = np.sqrt(G * size), 4 * np.sqrt(size / G)
    round_ = body(shape, size, (0, size / 2, 0), (speed, 0, 0), turn=(90, 0, 0), rolling_friction=0)
    rollout = simulate(round_, seconds=1.1 * time)
    assert velocities(rollout, time)[0] == pytest.approx([kept * speed, 0, 0], abs=0.01 * speed)


def test_rolling_resistance_slows_a_ball():
    rollout = simulate(
        body("sphere", 0.1, (0, 0.05, 0), (1, 0, 0), (0, 0, -20), rolling_friction=0.03), seconds=2
    )
    slowing = velocities(rollout, 0.5)[0, 0] - velocities(rollout, 1.5)[0, 0]
    assert slowing == pytest.approx(0.03 * G / 1.4, rel=0.08)


@SIZES
@pytest.mark.parametrize("restitution", [0.2, 0.6, 0.95])
@pytest.mark.parametrize("shape", ["sphere", "box"])
def test_rebound(size, restitution, shape):
    fall = np.sqrt(2 * 10 * size / G)
    dropped = body(shape, size, (0, 10.5 * size, 0), restitution=restitution)
    heights = simulate(dropped, seconds=2.1 * fall).sample(np.linspace(1, 2.1, 400) * fall)[0]
    rise = heights[:, 0, 1].max() - size / 2
    assert np.sqrt(rise / (10 * size)) == pytest.approx(restitution, rel=0.03)


@pytest.mark.parametrize("ratio", [1, 100])
def test_a_collision_in_the_air_keeps_momentum(ratio):
    first = body("box", 0.1, (0, 9, 0), (3, 0, 0), turn=(10, 20, 30), mass=1)
    second = body("cylinder", 0.1, (0.4, 9.02, 0.03), turn=(50, 0, 10), mass=ratio)
    after = velocities(simulate(first, second, seconds=0.5), 0.4)
    assert after[1, 0] > 0.3 / ratio
    assert (after + (0, 0.4 * G, 0)).T @ [1, ratio] == pytest.approx([3, 0, 0], abs=3e-3)


def test_a_hit_runs_through_a_row_of_balls():
    balls = [body("sphere", 0.05, (0.05 * i, 9, 0), restitution=1) for i in range(4)]
    striker = body("sphere", 0.05, (-0.2, 9, 0), (2, 0, 0), restitution=1)
    after = velocities(simulate(striker, *balls, seconds=0.3), 0.2)
    assert after[:, 0] == pytest.approx([0, 0, 0, 0, 2], abs=0.06)


def test_the_motion_is_the_networks():
    zeros = {key: 0 * value for key, value in shipped_network().weights.items()}
    box = body("box", 0.1, (0, 0.05, 0))
    assert simulate(box, seconds=0.3).positions[-1, 0, 1] == pytest.approx(0.05, abs=1e-4)
    sunk = simulate(box, seconds=0.03, network=ContactNetwork(zeros)).positions[-1, 0, 1]
    assert sunk == pytest.approx(0.05 - G * 0.03**2 / 2)


def test_a_batch_gives_what_single_runs_do():
    world = scene(body("sphere", 0.1, (0, 0.05, 0)), body("box", 0.1, (0.3, 0.05, 0)))
    variants = [[Launch(0, 0.1 * i, np.array([1.0 + i, 0, 0]), np.zeros(3))] for i in range(3)]
    times = np.linspace(0, 0.6, 7)
    for variant, together in zip(variants, roll_out(world, variants, 0.6), strict=True):
        alone = roll_out(world, [variant], 0.6)[0]
        assert together.sample(times)[0] == pytest.approx(alone.sample(times)[0], abs=3e-3)
        assert (together.contacts[0].object, together.contacts[0].other) == (1, 2)
