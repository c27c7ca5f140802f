"""What stands on what, and what happens when a support goes."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from drawings import drawn, lift_drawing
from helpers import G, body, push, scene, velocities
from photos import outline_iou
from test_lift import lifted, standing

from vimf_core.common import InputError
from vimf_core.export.report import take_report
from vimf_core.geometry.shapes import from_mesh
from vimf_core.simulate.pgds import roll_out

BOOKS = drawn(
    [("rectangle", (255, 250, 385, 285))],
    [("rectangle", (245, 286, 390, 320))],
    [("rectangle", (250, 321, 400, 355))],
)


def supporters(found):
    return [each.stands_on for each in found.bodies]


@pytest.mark.parametrize("pitch", [0, 6, 15])
def test_books_are_a_stack_that_stands_when_it_is_woken(pitch):
    found = lift_drawing(BOOKS, pitch)
    assert supporters(found) == [2, 3, 0] and not found.doubts
    assert np.ptp(found.positions[:, 2]) < 0.02
    end = roll_out(found, [[]], 1, sleep=False)[0].positions[-1]
    assert end == pytest.approx(found.positions, abs=0.003)


@pytest.mark.parametrize("with_depth", [False, True])
@pytest.mark.parametrize("pitch", [12, 35, 60])
def test_things_on_a_tray_stand_on_it(pitch, with_depth):
    far, high = 0.8 * np.cos(np.radians(pitch)), 0.8 * np.sin(np.radians(pitch))
    truth = scene(
        body("cylinder", (0.3, 0.015, 0.3), (0, 0.0075, -far)),
        body("cylinder", (0.05, 0.09, 0.05), (-0.07, 0.06, -far - 0.03)),
        body("sphere", 0.05, (0.06, 0.04, -far + 0.05)),
        pitch=pitch,
        height=high,
        size=(800, 600),
    )
    found = lifted(truth, with_depth)
    assert supporters(found) == [0, 1, 1]
    assert found.positions == pytest.approx(truth.positions, abs=0.035)


def test_a_ball_sits_in_a_bowl_and_goes_with_it():
    bowl = standing("bowl", z=-0.5)
    ball = body("sphere", 0.07, (0, 0.042, -0.5))
    found = lifted(scene(bowl, ball, pitch=28, height=0.3, size=(800, 600)))
    assert supporters(found) == [0, 1]
    travel = np.ptp(push(found, {"object": 1, "velocity": (0.6, 0, 0)}).rollout.positions, axis=0)
    assert travel[1, 0] > 0.5 * travel[0, 0] > 0


def test_a_can_behind_a_box_stays_on_the_ground():
    box = body("box", (0.14, 0.08, 0.06), (0, 0.04, -0.6))
    can = body("cylinder", (0.06, 0.12, 0.06), (0.01, 0.06, -0.69))
    found = lifted(scene(box, can, pitch=28, height=0.38, size=(800, 600)))
    assert supporters(found) == [0, 0] and "may be on object 1" in found.doubts[0]


@pytest.mark.parametrize("stated", [3, "3", "Base"])
def test_stands_on_outranks_the_masks(stated):
    objects = {"1": {"stands_on": "Ground"}, "2": {"stands_on": stated}, "3": {"name": "base"}}
    found = lift_drawing(BOOKS, 15, objects=objects)
    assert supporters(found) == [0, 3, 0] and abs(found.bodies[0].clearance) < 1e-6
    assert [each["stands_on"] for each in take_report(push(found))["objects"]] == [0, 3, 0]


def test_a_stated_stack_may_run_against_the_masks():
    assert supporters(lift_drawing(BOOKS, objects={"3": {"stands_on": 2}})) == [2, 0, 2]


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"1": {"stands_on": 1}}, r"circle \(1 on 1\)"),
        ({"1": {"stands_on": 2}, "2": {"stands_on": 1}}, "circle"),
        ({"1": {"stands_on": "shelf"}}, "no object 'shelf'"),
        ({"1": {"stands_on": 2, "airborne": True}}, "Remove 'stands_on' from object 1"),
    ],
)
def test_impossible_supports_are_refused(objects, message):
    with pytest.raises(InputError, match=message):
        lift_drawing(BOOKS, objects=objects)


def test_what_does_not_quite_touch_its_bearer_falls_once_that_has_gone():
    lower = replace(body("box", 0.1, (0, 0.05, -0.8)), resting=True, stands_on=0)
    upper = replace(body("box", 0.04, (0, 0.13, -0.8)), resting=True, stands_on=1)
    world = scene(lower, upper)
    assert not np.ptp(push(world).rollout.positions, axis=0).any()
    end = push(world, {"object": 1, "velocity": (3, 0, 0)}).rollout.positions[-1]
    assert end[1, 1] == pytest.approx(0.02, abs=0.002)


def test_plain_bodies_report_what_they_stand_on():
    places = [(0, 0.05, -0.8), (0, 0.15, -0.8), (0.3, 0.4, -0.8)]
    world = scene(*(body("box", 0.1, place, fixed=not k) for k, place in enumerate(places)))
    assert [each["stands_on"] for each in take_report(push(world))["objects"]] == [0, 1, None]


def ramp_scene(degrees):
    normal = np.array([-np.sin(np.radians(degrees)), np.cos(np.radians(degrees)), 0])
    along = np.cross(normal, (0, 0, 1))
    middle = np.array([0, 0.3 * along[1] + 0.008 * normal[1], -1.3])
    plank = body("box", (0.6, 0.016, 0.1), middle, turn=(0, 0, degrees))
    ball = body("sphere", 0.05, middle + 0.2 * along + 0.033 * normal)
    return scene(plank, ball, pitch=3, height=middle[1] + 0.08, size=(960, 640))


@pytest.mark.parametrize("with_depth", [False, True])
@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("degrees", [6, 25])
def test_a_ramp_keeps_its_slope_and_a_ball_rolls_down_it(degrees, fixed, with_depth):
    objects = {"1": {"fixed": fixed}, "2": {"rolling_friction": 0, "restitution": 0}}
    found = lifted(ramp_scene(degrees), with_depth, objects=objects)
    # With noisy depth, so thin a plank can come out turned by 9 degrees, which lifts the ball.
    assert supporters(found) == [0, 1] and outline_iou(found)[1] > (0.8 if with_depth else 0.85)
    assert np.degrees(np.arccos(found.rotations[0, 1, 1])) == pytest.approx(degrees, abs=1)
    rollout = push(found, {"object": 2, "velocity": (0, 0, 0)}, seconds=0.4).rollout
    gain = np.linalg.norm(velocities(rollout, 0.35)[1] - velocities(rollout, 0.1)[1]) / 0.25
    assert gain == pytest.approx(5 / 7 * G * np.sin(np.radians(degrees)), rel=0.15)
    assert np.ptp(rollout.positions[:, 0], axis=0).max() < 0.004


@pytest.mark.parametrize("with_depth", [False, True])
@pytest.mark.parametrize("pitch", [2, 12])
def test_a_ball_rolls_down_a_solid_wedge(pitch, with_depth):
    corners = [(x, y, z) for x, y in ((-0.2, 0), (0.2, 0), (0.2, 0.14)) for z in (-0.04, 0.04)]
    shape, centre = from_mesh(trimesh.PointCloud(corners).convex_hull)
    ball = body("sphere", 0.04, (0.12 - 0.0066, 0.112 + 0.0189, -1))
    height = 0.08 + np.tan(np.radians(pitch))
    truth = scene(
        body(shape, 0, centre + (0, 0, -1)), ball, pitch=pitch, height=height, size=(960, 640)
    )
    found = lifted(truth, with_depth, objects={"2": {"rolling_friction": 0, "restitution": 0}})
    assert supporters(found) == [0, 1] and outline_iou(found).min() > 0.85
    rollout = push(found, {"object": 2, "velocity": (0, 0, 0)}, seconds=0.4).rollout
    x, y, _ = velocities(rollout, 0.35)[1]
    assert x < -0.6 and np.degrees(np.arctan(y / x)) == pytest.approx(19.3, abs=1.5)
