"""Pushes that state an intent, takes of them, and the sentence that tells what happened."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from aiming import TOWER, case
from helpers import body, push, scene
from test_direct import ball_and_box, dominoes, resting

from vimf_core.common import InputError, length
from vimf_core.direct.candidates import ladder
from vimf_core.direct.direct import direct
from vimf_core.direct.intent import Intent
from vimf_core.direct.photo_paths import photo_paths
from vimf_core.direct.search import Search
from vimf_core.direct.story import what_happens
from vimf_core.scene.spec import Push, TakeSpec, checked
from vimf_core.simulate.simulators import SHIPPED, load_simulator

BALL = body("sphere", 0.05, (-0.15, 0.025, -0.8), name="ball")
BLOCK = body("box", (0.06, 0.03, 0.04), (-0.15, 0.015, -0.8))


def shares(world, point):
    return (world.camera.project(np.array(point))[0] / (480, 320)).tolist()


def hits(take):
    return [(c.object, c.other) for c in take.rollout.contacts if c.other]


@pytest.mark.parametrize("number", range(7))
def test_the_asked_event_happens_in_each_scenario(number):
    each = case(7, number)
    take = direct(each.scene, TakeSpec(pushes=(each.push,)), 5)
    too_heavy = "times as heavy" in str(take.pushes[0].get("notes"))
    assert take.pushes[0]["met"] and each.happens(take.rollout) != too_heavy


def test_an_aim_that_brings_a_tower_down_beats_steadier_ones_that_do_not():
    class Scripted(Search):
        _affordable = 0
        grades = iter([0.75, 0.75, 0.75, 1])

        def _grades(self, aims):
            return np.array([next(self.grades) for _ in aims])

    each = case(7, 0, TOWER)
    search = Scripted(Intent.of(each.push, each.scene), None, 5)
    assert search.ranked()[0] == ladder(search.intent, search.outcome.chain)[3]


def test_a_row_that_only_fell_in_its_trial_gets_the_next_aim():
    def first_time_it_stands(*arguments):
        (rollout,) = SHIPPED.roll_out(*arguments)
        whole.append(rollout)
        upright = np.broadcast_to(rollout.rotations[0], rollout.rotations.shape)
        return [rollout if whole[1:] else replace(rollout, rotations=upright)]

    each, whole = case(7, 4), []
    simulator = replace(SHIPPED, roll_out=first_time_it_stands)
    take = direct(each.scene, TakeSpec(pushes=(each.push,)), 5, simulator=simulator)
    assert len(whole) == 2 and take.pushes[0]["met"] and each.happens(take.rollout)


def test_a_slide_of_a_given_length_has_the_closed_forms_speed():
    take = push(resting(BLOCK), {"object": 1, "direction": "right", "distance": 0.25})
    assert take.rollout.positions[-1, 0] == pytest.approx((0.1, 0.015, -0.8), abs=0.005)
    assert take.pushes[0]["speed"] == pytest.approx(np.sqrt(2 * 0.4 * 9.81 * 0.25), rel=0.03)


@pytest.mark.parametrize("pitch", [0, 15, 90])
def test_a_spot_in_the_picture_is_reached_from_any_view(pitch):
    world = scene(
        replace(BLOCK, resting=True), pitch=pitch, height=0.02 + 0.8 * np.sin(np.radians(pitch))
    )
    world = replace(
        world, camera=replace(world.camera, position=(0, 0.015, -0.8) - 0.8 * world.camera.forward)
    )
    spot = (0.1, 0.015, -0.8 - 0.1 * bool(pitch))
    take = push(world, {"object": 1, "to": shares(world, spot)})
    assert take.rollout.positions[-1, 0] == pytest.approx(spot, abs=0.006)
    (path,) = photo_paths(take.rollout)
    assert path["points"][-1] == pytest.approx(shares(world, spot), abs=0.015)


def test_a_throw_is_the_gentlest_arc_unless_that_leaves_the_frame():
    def thrown(fov):
        world = scene(replace(BALL, resting=True), fov=fov, pitch=17)
        camera = replace(world.camera, centre=np.array([240.0, 60.0]))
        world = replace(world, camera=camera)
        take = push(world, {"object": 1, "action": "throw", "direction": "right", "distance": 0.3})
        x, y, _ = take.pushes[0]["velocity"]
        assert (
            take.pushes[0]["met"]
            and camera.project(take.rollout.positions[:, 0])[0][:, 1].min() > 0
        )
        return np.degrees(np.arctan2(y, x))

    assert thrown(80) == pytest.approx(45) and thrown(40) < 40


def test_a_ball_is_bent_around_what_is_in_its_way():
    post = body("cylinder", (0.02, 0.1, 0.02), (0, 0.05, -0.8), fixed=True)
    world = resting(BALL, body("box", 0.04, (0.2, 0.02, -0.8), material="foam"), post)
    take = push(world, {"object": 1, "toward": 2})
    assert hits(take)[0] == (1, 2)


def test_a_moving_target_is_led():
    world = resting(BALL, body("sphere", 0.05, (0.1, 0.025, -0.7)))
    away = {"object": 2, "direction": "forward", "speed": 0.25}
    take = push(world, {"object": 1, "toward": 2}, away)
    assert take.pushes[0]["met"] and (1, 2) in hits(take)


WALL = body("box", (0.02, 0.3, 3), (0, 0.15, -0.8), fixed=True, name="wall")
FAR = body("box", 0.05, (0.15, 0.025, -0.8))


@pytest.mark.parametrize(
    ("bodies", "asked", "why"),
    [
        ((BALL, FAR, WALL), {"toward": 2}, "Object 3 (wall) is in the way"),
        ((BALL, FAR), {"toward": 2, "at_s": 9}, "starts after the simulation ends"),
        ((BALL, FAR), {"toward": 2, "action": "throw", "speed": 0.1}, "short of object 2"),
        ((BALL, replace(FAR, position=np.array([0.15, 0.2, -0.8]))), {"toward": 2}, "stays below"),
        ((BLOCK, FAR), {"toward": 2, "action": "topple"}, "falls short of object 2"),
        ((BLOCK,), {"direction": "left", "action": "topple", "speed": 0.05}, "does not tip over"),
    ],
)
def test_a_miss_says_why(bodies, asked, why):
    take = push(resting(*bodies), {"object": 1, **asked}, seconds=3)
    assert not take.pushes[0]["met"] and why in take.pushes[0]["why"]
    assert why.lower() in take.rollout.verdicts[0].miss.lower()


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"toward": 2, "to": [0.5, 0.5]}, "'toward' or 'to', not both"),
        ({"toward": 2, "distance": 1}, "needs a 'direction'"),
        ({"to": [640, 360]}, "shares of the photo"),
    ],
)
def test_an_aim_that_makes_no_sense_is_refused(wrong, message):
    with pytest.raises(InputError, match=message):
        checked(Push, {"object": 1, **wrong}, "Push")


@pytest.mark.parametrize(
    ("world", "asked"),
    [
        (ball_and_box(), {"toward": 2}),
        (ball_and_box(), {"toward": 2, "action": "throw"}),
        (resting(BLOCK), {"direction": "right", "distance": 0.2}),
    ],
)
def test_takes_differ_visibly_and_still_do_it(world, asked):
    takes = [push(world, {"object": 1, **asked}, seed=s, variation=1, seconds=2) for s in range(3)]
    assert all(take.pushes[0]["met"] for take in takes)
    corners = []
    for take in takes:
        places, turns = take.rollout.sample(np.linspace(0, 1, 9))
        corners.append(places[:, 0] + turns[:, 0] @ world.shapes[0].bounds[0])
    assert min(length(a - b).max() for a, b in combinations(corners, 2)) > 0.005


@pytest.mark.parametrize("simulator", ["contact", "teacher"])
def test_what_is_held_stays_put_when_hit_and_falls_when_let_go(simulator):
    held = body("sphere", 0.05, (0, 0.06, -0.8), held=True)
    striker = body("box", (0.03, 0.1, 0.1), (-0.06, 0.05, -0.8), velocity=(0.8, 0, 0))
    spec = TakeSpec(pushes=({"object": 1, "action": "drop", "at_s": 0.5},))
    rollout = direct(scene(held, striker), spec, 0.8, simulator=load_simulator(simulator)).rollout
    assert (rollout.contacts[0].object, rollout.contacts[0].other) in [(1, 2), (2, 0)]
    assert any((c.object, c.other) == (1, 2) and c.time < 0.5 for c in rollout.contacts)
    before, after = rollout.sample(np.array([0.495, 0.55]))[0][:, 0]
    assert before == pytest.approx(held.position, abs=1e-6)
    assert before[1] - after[1] == pytest.approx(9.81 / 2 * 0.05**2, rel=0.1)


def test_the_sentence_tells_the_events_in_order():
    row = [
        replace(each, spec=each.spec.model_copy(update={"name": "domino"}))
        for each in dominoes().bodies
    ]
    told = what_happens(push(resting(BALL, *row), {"object": 1, "toward": 2}))
    assert told == (
        "The ball rolls to the right and hits a domino; "
        "then five dominoes topple one after another."
    )
    assert what_happens(push(resting(BALL))) == "Nothing moves."
    dropped = what_happens(push(resting(BALL), {"object": 1, "action": "drop"}))
    assert dropped == "The ball drops into the frame, bounces and comes to rest."


def test_the_sentence_does_not_tell_what_was_only_asked():
    told = what_happens(push(ball_and_box(), {"object": 2, "toward": 1, "speed": 0.5}))
    assert told == "The block slides to the left and comes to rest."
