"""The compiled step: groups on their own clocks, its memory, and what its network buys."""

import numpy as np
import pytest
from helpers import G, body, push, scene, simulate
from rule import SEED, best_rule, total_effort

from vimf_core.direct.search import Search
from vimf_core.scene.spec import Push
from vimf_core.simulate import recorder, world
from vimf_core.simulate.launch import Launch
from vimf_core.simulate.pgds import roll_out
from vimf_core.simulate.rehearsal import Rehearsal
from vimf_core.simulate.weights_file import shipped_network
from vimf_core.training.scenes import episode

TIMES = np.linspace(0, 1, 41)


def tumbling(x):
    return body("box", 0.1, (x, 0.2 + x / 50, 0), spin=(3, x, 5), turn=(20, 30, 10))


def test_a_far_body_does_not_change_anothers_motion():
    alone, beside = simulate(tumbling(0)), simulate(tumbling(0), tumbling(3))
    assert len(beside.times) > len(alone.times)
    assert beside.sample(TIMES)[0][:, :1] == pytest.approx(alone.sample(TIMES)[0], abs=1e-9)


def test_bodies_on_different_clocks_meet_at_the_right_time():
    """Each ball's steps have been cut short by a bounce of its own."""
    slick = {"restitution": 1, "friction": 0, "rolling_friction": 0}
    left = body("sphere", 0.1, (-0.5, 0.0505, 0), (1, 0, 0), **slick)
    right = body("sphere", 0.1, (0.5, 0.051, 0), (-2, 0, 0), **slick)
    rollout = simulate(left, right, seconds=0.5)
    (hit,) = [contact for contact in rollout.contacts if contact.other]
    assert (hit.time, hit.speed) == pytest.approx((0.3, 3), rel=2e-3)
    assert rollout.positions[-1, :, 0] == pytest.approx((-0.6, 0.1), abs=2e-3)


def test_a_fall_stays_exact_when_its_step_is_cut_short():
    """A falling ball passes a tumbling box, and shares some of its steps."""
    spinner = body("box", 0.1, (0, 9, 0), spin=(0, 40, 0))
    ball = body("sphere", 0.1, (-1, 9, 0.125), (2, 0, 0))
    rollout = simulate(ball, spinner, seconds=1)
    assert not rollout.contacts
    assert rollout.sample(TIMES)[0][:, 0, 1] == pytest.approx(9 - G / 2 * TIMES**2, abs=1e-9)


def test_arrays_that_are_too_short_grow(monkeypatch):
    pile = [body("cylinder", 0.1, (0.01 * k, 0.06 + 0.11 * k, 0)) for k in range(4)]
    roomy = simulate(*pile, seconds=0.3)
    short = {"pairs": 1, "pushes": 2, "near": 2, "contacts": 2, "matrix": 1, "manifolds": 1}
    for name, length in short.items():
        monkeypatch.setitem(world.ROOM_FOR_EACH_BODY, name, length)
    assert simulate(*pile, seconds=0.3).positions[-1] == pytest.approx(
        roomy.positions[-1], abs=1e-4
    )


def test_a_crowd_keeps_fewer_moments_of_the_same_motion(monkeypatch):
    crowd = [tumbling(x) for x in range(20)]
    whole = simulate(*crowd, seconds=1)
    monkeypatch.setattr(recorder, "MAX_POSES", 1000)
    thinned = simulate(*crowd, seconds=1)
    assert len(thinned.times) < len(whole.times) / 2 and thinned.contacts == whole.contacts
    for ours, true, limit in zip(
        thinned.sample(TIMES), whole.sample(TIMES), (2e-3, 0.03), strict=True
    ):
        assert ours == pytest.approx(true, abs=limit)


def test_a_rehearsal_gives_exactly_what_a_run_from_the_start_does():
    stack = scene(*(body("box", 0.1, (0.01 * k, 0.05 + 0.1 * k, 0)) for k in range(3)))
    shared, launches = Rehearsal(), []
    for k in range(4):
        nudges = [Launch(k % 3, 0.1 * k, np.array([v, 0, 0.1]), np.zeros(3)) for v in (0.2, 0.5)]
        variants = [[*launches, nudge] for nudge in nudges]
        resumed = roll_out(stack, variants, 0.6, rehearsal=shared)
        for ours, true in zip(resumed, roll_out(stack, variants, 0.6), strict=True):
            assert np.array_equal(ours.positions, true.positions) and ours.contacts == true.contacts
        launches.append(nudges[0])
    assert shared.resume(variants[0], 0.6)[0] == 3
    assert shared.resume([nudges[1], *launches[1:]], 0.6) is None


def test_takes_share_one_search_and_are_what_they_would_be_alone(monkeypatch):
    def layout():
        return scene(body("sphere", 0.06, (0, 0.03, 1)), body("box", 0.1, (0.3, 0.05, 1)))

    def take(where, seed, **more):
        return push(where, Push(object=1, toward=2, **more), variation=1, seed=seed).rollout

    searches, ranked = [], Search.ranked
    monkeypatch.setattr(Search, "ranked", lambda self: searches.append(1) or ranked(self))
    same = layout()
    first, second = take(same, 0), take(same, 1)
    assert len(searches) == 1 and not np.array_equal(first.positions[-1], second.positions[-1])
    assert np.array_equal(second.positions, take(layout(), 1).positions)
    assert np.array_equal(
        take(same, 1, action="throw").positions, take(layout(), 1, action="throw").positions
    )


def test_the_network_needs_fewer_rounds_than_the_best_rule():
    scenes = [episode(SEED, number)[0] for number in range(32)]
    learned, written = (total_effort(scenes, each)[1] for each in (shipped_network(), best_rule()))
    assert learned < 0.7 * written
