"""Strings and hinges: closed forms, photos, and rigs that cannot be."""

import json
from dataclasses import replace

import films
import numpy as np
import pytest
import rigs
import stability
import trimesh
from helpers import G, body, push, scene, shared
from PIL import Image, ImageDraw
from rigs import HOOK, bob, rigged

from vimf_core.common import InputError, length
from vimf_core.direct.direct import direct
from vimf_core.direct.story import what_happens
from vimf_core.example.studio import photograph
from vimf_core.export.gltf import glb_bytes
from vimf_core.lift.lift import lift
from vimf_core.lift.shot import scene_of
from vimf_core.motion.draft import draft_frames
from vimf_core.scene.framing import make_clip
from vimf_core.scene.saved import read_scene, write_scene
from vimf_core.scene.spec import LiftSpec, Shot, TakeSpec, VideoSpec
from vimf_core.scene.string_courses import string_courses
from vimf_core.simulate.simulators import load_simulator

DOOR = {"shape": "box", "size": [0.8, 2, 0.04], "position": [0.4, 1, 0]}
DOOR_HINGE = {"hinge": [[0, 0, 0], [0, 2, 0]]}
RIGHT = {"object": 1, "direction": "right"}
SMALL = VideoSpec(width=480, height=320, frames=25)


@pytest.mark.parametrize("degrees", [5, 30, 80])
@pytest.mark.parametrize(("metres", "size"), [(1, 0.05), (0.3, 0.05), (1, 0.3)])
def test_a_bob_on_a_string_has_its_period_and_keeps_its_swing(metres, size, degrees):
    assert rigs.string_error(metres, size, degrees) < 0.003
    rollout = push(rigged(bob(metres, degrees, size))).rollout
    late = rollout.positions[rollout.times > 3, 0, 0]
    assert late.max() == pytest.approx(rollout.positions[0, 0, 0], rel=0.06)
    assert not rollout.contacts


@pytest.mark.parametrize("degrees", [10, 60])
def test_a_hinged_board_is_a_physical_pendulum(degrees):
    assert rigs.hinge_error(degrees) < 0.01


@pytest.mark.parametrize("gap", [0, 1e-4])
def test_a_newtons_cradle_passes_its_swing_on_for_five_seconds(gap):
    swings = rigs.last_swings(gap)
    assert swings[[0, 4]].min() > 0.9 and swings[1:4].max() < 0.05


def test_a_string_goes_slack_sags_and_snaps_taut_without_stretching():
    take = push(rigged(bob(0.5, 0)), {"object": 1, "velocity": [0.3, 2, 0]}, seconds=1)
    reach = length(take.rollout.positions[:, 0] - HOOK)
    assert reach.min() == pytest.approx(0.5 - 2**2 / (2 * G), abs=0.01) and reach.max() < 0.501
    clip = make_clip(take.rollout, SMALL.model_copy(update={"time_scale": 0.4}))
    course = string_courses(clip)[0][12]
    straight = np.linspace(course[0], course[-1], len(course))
    assert length(course - straight).max() > 0.1


def test_resistance_brings_a_swing_to_rest():
    rollout = push(rigged(bob(0.2, 20, rolling_friction=0.03))).rollout
    assert rollout.settled and abs(rollout.positions[-1, 0, 0]) < 0.03 * 0.2 * 1.5


def test_a_pushed_door_opens_about_its_hinge_and_does_not_drag_on_the_floor():
    take = push(rigged(DOOR | DOOR_HINGE), {"object": 1, "direction": "forward"})
    way = take.rollout.positions[:, 0]
    assert way[-1, 2] < -0.15 and length(way[:, ::2]) == pytest.approx(0.4, abs=0.01)
    assert way[:, 1] == pytest.approx(1, abs=0.005)
    assert take.pushes[0]["met"] and "swings away from the camera" in what_happens(take)


def test_a_spin_turns_a_hinged_body_about_its_hinge_and_a_throw_swings_a_hanging_one():
    flap = push(
        rigged(DOOR | {"position": [0.4, 2, 0], "hinge": [[0, 3, 0], [1, 3, 0]]}),
        {"object": 1, "action": "spin"},
    )
    thrown = push(rigged(bob(0.5, 0)), RIGHT | {"action": "throw"})
    assert all("swings to and fro" in what_happens(take) for take in (flap, thrown))


def test_a_weight_on_a_seesaw_throws_what_lies_on_the_other_end():
    plank = {"shape": "box", "size": [1, 0.02, 0.2], "position": [0, 0.2, 0]}
    light = {"shape": "box", "size": [0.05] * 3, "position": [0.45, 0.235, 0]}
    heavy = {"shape": "sphere", "size": [0.1] * 3, "position": [-0.4, 0.8, 0], "mass": 10}
    world = rigged(plank | {"hinge": [[0, 0.2, -1], [0, 0.2, 1]]}, light, heavy)
    positions = push(world, seconds=1).rollout.positions
    assert positions[:, 1, 1].max() > 0.7 and length(positions[:, 0] - (0, 0.2, 0)).max() < 0.005


def test_an_aimed_swing_reaches_its_spot_or_its_target_or_says_why_not():
    world = rigged(bob(0.5, 0), bob(0.5, 0, x=0.2))
    take = push(world, {"object": 1, "direction": "left", "distance": 0.15}, seconds=0.6)
    assert take.rollout.positions[:, 0, 0].min() == pytest.approx(-0.15, abs=0.005)
    assert take.pushes[0]["met"] and push(world, {"object": 1, "toward": 2}).pushes[0]["met"]
    far = push(world, {"object": 1, "direction": "left", "distance": 1})
    assert "cannot swing to its spot" in far.pushes[0]["why"]


def test_random_scenes_with_joints_stay_sound():
    overlap, rise, broken = np.array([stability.measure(n, True) for n in range(5000, 5024)]).T
    assert overlap.max() < 0.02 and rise.max() < 0.01 and not broken.any()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (bob(0.01, 0), "string of object 1 has no length"),
        (DOOR | {"hinge": [[-3, 0, 0], [-3, 2, 0]]}, "passes 3 m beside it"),
        (DOOR | {"hinge": [HOOK, HOOK]}, "two different points"),
        (DOOR | DOOR_HINGE | {"hangs_from": HOOK}, "not both"),
        (DOOR | DOOR_HINGE | {"fixed": True}, "remove 'fixed'"),
        (DOOR | {"hangs_from": [0.5, 0.5]}, r"points \[x, y, z\]"),
    ],
)
def test_an_impossible_rig_is_refused_with_its_cure(given, message):
    with pytest.raises(InputError, match=message):
        rigged(given)


@pytest.mark.parametrize("name", ["paper", "teacher"])
def test_the_other_simulators_refuse_joints_and_drives_by_name(name):
    simulator, turn = load_simulator(name), TakeSpec(pushes=[{"object": 1, "action": "turn"}])
    with pytest.raises(InputError, match="cannot simulate the hinge of object 1"):
        direct(rigged(DOOR | DOOR_HINGE), TakeSpec(), 1, simulator=simulator)
    with pytest.raises(InputError, match="cannot simulate the turn or move of object 1"):
        direct(rigged(DOOR), turn, 1, simulator=simulator)


@pytest.fixture(scope="module")
def hanging():
    """Lifts a ball on a dark string beside a box. The spot is given a little off the string."""
    truth = scene(body("sphere", 0.06, (-0.05, 0.1, -0.7)), body("box", 0.06, (0.15, 0.03, -0.7)))
    clean, labels, _ = photograph(truth, 1)
    top, knot = truth.camera.project(np.array([(-0.05, 0.26, -0.7), (-0.05, 0.13, -0.7)]))[0]
    picture = Image.fromarray(clean)
    ImageDraw.Draw(picture).line([*top, *knot], (20, 15, 10), 3)

    def lifting(spot=tuple((top + (3, 0)) / (480, 320))):
        settings = LiftSpec(
            camera={"fov_deg": 40, "pitch_deg": 15}, objects={"1": {"hangs_from": spot}}
        )
        return lift(np.array(picture), labels, None, settings)

    return lifting, clean.astype(int), knot


def test_what_hangs_in_a_photo_is_clear_of_the_floor_and_still_until_pushed(hanging):
    world = hanging[0]()
    assert world.bodies[0].stands_on is None and world.bodies[0].clearance > 0.02
    assert not np.ptp(push(world).rollout.positions, axis=0).any()
    woken = push(world, {"object": 1, "velocity": [0, 0, 0]}).rollout
    assert np.ptp(woken.positions, axis=0).max() < 1e-3


def test_the_photographed_string_moves_with_its_body_and_leaves_no_copy(hanging):
    lifting, clean, knot = hanging
    clip = make_clip(push(lifting(), RIGHT).rollout, SMALL)
    frames, apex = list(draft_frames(clip)), int(clip.poses[0][:, 0, 0].argmax())
    assert np.array_equal(frames[0], clip.photo)
    row = int(knot[1]) - 25
    off = np.abs((frames[apex] - clean)[row - 4 : row + 5].mean(axis=(0, 2)))
    x, y = clip.cameras[0].project(string_courses(clip)[0][apex])[0].T
    there = np.interp(row, y, x)
    assert there > knot[0] + 8 and off.argmax() == pytest.approx(there, abs=2) and off.max() > 60
    assert off[: int(there) - 5].max() < 15
    assert "swings to and fro" in what_happens(clip)


def test_a_joint_reaches_scene_files_and_gltf(hanging, tmp_path):
    for world in (hanging[0](), rigged(DOOR | DOOR_HINGE)):
        write_scene(world, tmp_path / "tied.vimf")
        again = push(read_scene(tmp_path / "tied.vimf"), RIGHT).rollout
        assert np.array_equal(again.positions, push(world, RIGHT).rollout.positions)
    (tmp_path / "a.glb").write_bytes(glb_bytes(make_clip(push(hanging[0](), RIGHT).rollout, SMALL)))
    assert "string of object 1" in trimesh.load(tmp_path / "a.glb").geometry


def test_a_stored_joint_that_does_not_fit_its_body_is_refused(tmp_path):
    world = rigged(bob(0.5, 0))
    short = replace(world.bodies[0], joint=replace(world.bodies[0].joint, length=0.1))
    write_scene(world.with_body(short), tmp_path / "torn.vimf")
    with pytest.raises(InputError, match="joint of object 1 does not fit"):
        read_scene(tmp_path / "torn.vimf")


def test_a_spot_on_the_object_or_under_it_is_refused(hanging):
    x, y = hanging[2] / (480, 320)
    for spot, message in (((x, y + 0.05), "has no length"), ((x, y + 0.4), "is below object 1")):
        with pytest.raises(InputError, match=message):
            hanging[0](spot)


def test_the_filmed_pendulum_is_followed():
    fitted = films.results(shared("films/pendulum"), size_m=films.BLURRED_BALL_M)[1]
    assert fitted.error < 1 and films.EVENTS["pendulum"](fitted)


def test_the_hanging_chair_swings_on_its_rope():
    folder = shared("wishes/swing")
    given = json.loads((folder / "shot.json").read_text())
    shot = Shot(**given, objects={"1": {"hangs_from": (0.38, -0.1)}})
    world = scene_of(shot, folder)
    x = world.camera.shares(world.bodies[0].joint.course)[:, 0]
    assert x[8:] == pytest.approx(0.375, abs=0.004) and world.bodies[0].joint.width
    assert what_happens(direct(world, shot, 5)).endswith("swings to and fro.")
