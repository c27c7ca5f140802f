"""The compiled step: groups on their own clocks, its memory, and its twin in training."""

from itertools import islice

import numpy as np
import pytest
import torch
from helpers import G, body, scene, simulate
from rule import SEED, rule, total_effort

from vimf_core.simulate import recorder, world
from vimf_core.simulate.collision import survey
from vimf_core.simulate.system import State, System
from vimf_core.simulate.weights_file import shipped_network
from vimf_core.training.contact_graph import contacts_of
from vimf_core.training.rounds import rounds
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
    for name, length in {"pairs": 1, "pushes": 2, "near": 2, "contacts": 2, "matrix": 1}.items():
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


def test_training_runs_the_rounds_that_the_simulator_does():
    under = body("box", (0.2, 0.05, 0.1), (0, 0.025, 0), (0.3, 0, 0))
    over = body("cylinder", 0.08, (0.02, 0.09, 0), (0, -0.01, 0.1), (0, 2, 0), mass=0.4)
    pile, network = scene(under, over), shipped_network()
    system, twists = System(pile), np.array([[(*b.velocity, *b.spin) for b in pile.bodies]])
    stepped = world.World(system, network)
    survey(
        stepped, State.from_bodies(system, pile.positions[None], pile.rotations[None], twists), 0
    )
    stepped.run("constrain", 4)
    contacts = contacts_of(stepped)
    weights = {key: torch.from_numpy(value) for key, value in network.weights.items()}
    nothing = torch.zeros(contacts.free_motion.shape, dtype=torch.float64)
    trained = next(islice(rounds(weights, contacts, nothing), 3, None))[0].numpy()
    assert len(set(contacts.pair)) == 2 and trained[:, 0].max() > 0
    assert stepped.used("contacts")["impulse"] == pytest.approx(trained, abs=1e-4 * trained.max())


def test_the_network_needs_fewer_rounds_than_the_best_rule():
    scenes = [episode(SEED, number)[0] for number in range(8)]
    learned, written = (total_effort(scenes, each)[1] for each in (shipped_network(), rule()))
    assert learned < written
