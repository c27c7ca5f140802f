"""Turns, moves and loops."""

import numpy as np
import pytest
from helpers import G, body, push, scene, velocities
from rigs import bob, rigged

from vimf_core.common import InputError, length
from vimf_core.direct.story import what_happens
from vimf_core.example.studio import photograph
from vimf_core.lift.lift import lift
from vimf_core.motion.draft import draft_frames
from vimf_core.scene.framing import make_clip, refitted
from vimf_core.scene.spec import LiftSpec, MoveSpec, Push, VideoSpec, checked
from vimf_core.scene.video_models import VIDEO_MODELS

BOX = body("box", (0.1, 0.06, 0.05), (0, 0.03, -1))
RIGHT = {"object": 1, "direction": "right"}
TURN = {"object": 1, "action": "turn"}
MOVE = {"object": 1, "action": "move", "duration_s": 2}
LOOP = VideoSpec(width=480, height=320, frames=25, loop=True)


def yaws(rollout, times, k=0):
    turns = rollout.sample(np.asarray(times, float))[1][:, k]
    return np.degrees(np.unwrap(np.arctan2(turns[:, 0, 2], turns[:, 0, 0])))


@pytest.mark.parametrize(
    ("given", "degrees"), [({}, 360), ({"degrees": 900, "direction": "left"}, -900)]
)
def test_a_turn_is_even_and_stays_on_its_spot(given, degrees):
    take = push(scene(BOX), TURN | given | {"duration_s": 2})
    times = np.linspace(0, 2, 41)
    assert yaws(take.rollout, times) == pytest.approx(degrees * times / 2, abs=1e-3)
    assert length(take.rollout.sample(times)[0] - BOX.position).max() < 1e-6
    assert take.pushes[0]["met"] and "turns steadily on the spot" in what_happens(take)


def test_what_stands_on_a_turntable_rides_along():
    rider = body("box", 0.02, (0.03, 0.07, -1))
    rollout = push(scene(BOX, rider), TURN | {"degrees": 180, "duration_s": 3}).rollout
    assert rollout.sample(np.array([3.0]))[0][0, 1] == pytest.approx((-0.03, 0.07, -1), abs=0.002)


def test_physics_takes_over_with_the_last_velocity():
    icy = body("cylinder", 0.1, (0, 0.05, -1), friction=0, rolling_friction=0)
    rollout = push(scene(icy), TURN | {"degrees": 90, "duration_s": 1}).rollout
    assert yaws(rollout, [0, 1, 2, 3]) == pytest.approx([0, 90, 180, 270], abs=0.1)
    lifted = push(scene(BOX), MOVE | {"path": [[0, 1, -1]]}).rollout
    assert velocities(lifted, 2.3)[0] == pytest.approx((0, -0.3 * G, 0), abs=1e-3)


def test_a_move_is_eased_through_its_path_and_may_face_along_it():
    path = [
        [np.sin(a) / 2, 0.03, np.cos(a) / 2 - 1.5] for a in np.radians([15, 30, 45, 60, 75, 90])
    ]
    rollout = push(scene(BOX), MOVE | {"path": path, "face_path": True}).rollout
    way = rollout.sample(np.linspace(0, 2, 401))[0][:, 0]
    assert length(way[:, None] - path).min(axis=0).max() < 0.002
    speeds = length(np.diff(way, axis=0))
    assert max(speeds[0], speeds[-1]) < 0.03 * speeds.max() and abs(speeds.argmax() - 200) < 10
    assert yaws(rollout, [0, 1, 2])[-1] == pytest.approx(90, abs=3)
    assert rollout.positions[-1, 0] == pytest.approx(path[-1], abs=1e-4)


def test_a_move_ends_on_its_spot_in_the_photo_unturned():
    take = push(scene(BOX), MOVE | {"to": [0.2, 0.6]})
    end = take.rollout.scene.camera.shares(take.rollout.positions[-1, 0])
    assert end == pytest.approx([0.2, 0.6], abs=1e-3) and not yaws(take.rollout, [2]).round(3)
    assert "glides" in what_happens(take)


def test_a_driven_body_pushes_a_heavy_one_and_is_not_pushed_back():
    heavy = body("box", 0.1, (0.2, 0.05, -1), mass=500)
    move = MOVE | {"direction": "right", "distance": 0.4}
    times = np.linspace(0, 2, 21)
    alone, both = (
        push(scene(*each), move).rollout.sample(times)[0] for each in ([BOX], [BOX, heavy])
    )
    assert both[:, 0] == pytest.approx(alone[:, 0], abs=1e-5)
    assert both[-1, 1] == pytest.approx((0.5, 0.05, -1), abs=0.005)


def test_a_later_push_ends_a_drive_and_the_verdict_says_so():
    take = push(scene(BOX), TURN, {"object": 1, "velocity": [0, 0, 0], "at_s": 1})
    assert yaws(take.rollout, [0, 1, 4]) == pytest.approx([0, 80, 80], abs=0.1)
    assert "comes before its end at 4.5 s" in take.pushes[0]["why"]


@pytest.mark.parametrize(
    ("pushes", "message"),
    [
        ([MOVE | {"direction": "right", "distance": 0.6}], "runs through object 2, which is fixed"),
        ([MOVE | {"path": [[0, -0.5, -1]]}], "runs through the ground"),
        ([MOVE | {"path": [[0, 0.03, -1]]}], "to where it is"),
        ([MOVE | {"path": [[-900, 0.03, -1]]}], "raise its 'duration_s'"),
        ([TURN, RIGHT], "starts together with another"),
    ],
)
def test_an_impossible_drive_is_refused_with_its_cure(pushes, message):
    with pytest.raises(InputError, match=message):
        push(scene(BOX, body("box", 0.1, (0.3, 0.05, -1), fixed=True)), *pushes)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (RIGHT | {"degrees": 9}, "'degrees' is for the actions turn and move"),
        (TURN | {"speed": 1}, "remove 'speed'"),
        (TURN | {"to": [0.1, 0.1]}, "stays on the spot"),
        (MOVE, "a move needs 'path'"),
    ],
)
def test_keys_of_another_action_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        checked(Push, given, "The push")


def corners_at(clip, frame):
    time = np.array([frame / clip.fps * clip.time_scale])
    (position,), (rotation,) = (each[:, 0] for each in clip.rollout.sample(time))
    return clip.cameras[0].project(clip.scene.shapes[0].bounds @ rotation.T + position)[0]


@pytest.mark.parametrize(
    "take",
    [
        lambda: push(scene(BOX), TURN),
        lambda: push(
            scene(BOX), MOVE | {"path": [[0.1, 0.03, -1], [0, 0.03, -1.1], [0, 0.03, -1]]}
        ),
        lambda: push(rigged(bob(0.4, 0)), RIGHT),
    ],
    ids=["turn", "closed path", "swing"],
)
def test_the_frame_after_a_loops_last_is_its_first(take):
    clip = make_clip(take().rollout, LOOP)
    for each in (clip, refitted(clip, list(VIDEO_MODELS.values())[-1], 480, 320)):
        assert np.abs(corners_at(each, each.frames) - corners_at(each, 0)).max() < 1
        assert np.abs(corners_at(each, 5) - corners_at(each, 0)).max() > 2
        assert not each.verdicts[0].fault


def test_a_looped_draft_jumps_no_more_at_its_seam_than_elsewhere():
    photo, labels, _ = photograph(scene(body("box", 0.1, (0, 0.05, -0.7), turn=(0, 30, 0))), 1)
    world = lift(photo, labels, None, LiftSpec(camera={"fov_deg": 40, "pitch_deg": 15}))
    video = LOOP.model_copy(update={"frames": 97})
    frames = np.array(list(draft_frames(make_clip(push(world, TURN).rollout, video))), int)
    jumps = np.abs(frames - np.roll(frames, 1, axis=0)).mean(axis=(1, 2, 3))
    assert jumps[0] < 1.5 * np.median(jumps)


def test_what_cannot_loop_says_why():
    for given in (TURN | {"degrees": 200}, RIGHT):
        with pytest.raises(InputError, match="object 1 never comes back"):
            make_clip(push(scene(BOX), given).rollout, LOOP)
    with pytest.raises(InputError, match="camera moves cannot loop"):
        make_clip(push(scene(BOX), TURN).rollout, LOOP, MoveSpec(dolly=0.2))
    with pytest.raises(InputError, match="a swing of object 1 takes 2.0"):
        make_clip(push(rigged(bob(1, 0)), RIGHT, seconds=0.7).rollout, LOOP)
