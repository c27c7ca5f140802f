"""The shipped contact network. The checks themselves are in benchmarks/physics.py."""

import numpy as np
import pytest
import stability
from helpers import G, body, scene, shared, simulate, velocities
from physics import CHECKS
from toss_data import heavy_side_up, read_tosses, retimed
from tosses import LOPSIDED, PUBLISHED, score, with_vimf

from vimf_core.simulate.launch import Launch
from vimf_core.simulate.network import ContactNetwork
from vimf_core.simulate.pgds import roll_out
from vimf_core.simulate.weights_file import SHIPPED_WEIGHTS, shipped_network


@pytest.mark.parametrize("size", [0.01, 0.21, 3.0])
@pytest.mark.parametrize("name", CHECKS)
def test_closed_forms_and_hard_cases(name, size):
    check, limit = CHECKS[name]
    assert check(size) <= limit


def test_random_scenes_stay_sound():
    overlap, rise, broken = np.array([stability.measure(n) for n in range(5000, 5032)]).T
    assert not broken.any() and overlap.max() < 0.02 and rise.max() < 0.01


def test_real_tosses_keep_their_score():
    """benchmarks/tosses.py runs MuJoCo beside it."""
    tosses = read_tosses(shared("cube-tosses/tosses.npz"))[300:]
    assert (score(tosses, with_vimf(PUBLISHED)) < (12.7, 17.3)).all()


def test_real_tosses_score_better_with_the_true_centre_of_mass():
    tosses = heavy_side_up(list(map(retimed, read_tosses(shared("cube-tosses/tosses.npz")))))
    assert (score(tosses[300:], with_vimf(LOPSIDED)) < (11, 14)).all()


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
    assert SHIPPED_WEIGHTS.stat().st_size < 5e6


def test_resting_bodies_sleep_and_every_run_is_the_same():
    bodies = [body("box", 0.1, (0, 0.1 + 0.2 * i, 0), turn=(20 * i, 30, 10)) for i in range(3)]
    first, second = (simulate(*bodies, seconds=100) for _ in range(2))
    assert first.settled and first.duration < 4
    assert np.array_equal(first.positions, second.positions)


def test_a_batch_gives_what_single_runs_do():
    world = scene(body("sphere", 0.1, (0, 0.05, 0)), body("box", 0.1, (0.3, 0.05, 0)))
    variants = [[Launch(0, 0.1 * i, np.array([1.0 + i, 0, 0]), np.zeros(3))] for i in range(3)]
    times = np.linspace(0, 0.6, 7)
    for variant, together in zip(variants, roll_out(world, variants, 0.6), strict=True):
        alone = roll_out(world, [variant], 0.6)[0]
        assert together.sample(times)[0] == pytest.approx(alone.sample(times)[0], abs=3e-3)
        assert (together.contacts[0].object, together.contacts[0].other) == (1, 2)
