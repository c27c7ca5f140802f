"""`met`, the notes and the aims are true of the clip. Most tests read them off its frames."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import body, push, scene, shared
from story_check import COUNTS, false_claims
from test_direct import resting

from vimf_core.common import length
from vimf_core.direct.shot import filmed
from vimf_core.example import EXAMPLE_SHOT
from vimf_core.export.report import shot_report
from vimf_core.lift.shot import scene_of
from vimf_core.motion.draft import draft_frames
from vimf_core.render.passes import Passes
from vimf_core.scene.files import read_shot
from vimf_core.scene.framing import make_clip
from vimf_core.scene.spec import MoveSpec, Shot, VideoSpec

BALL = {"shape": "sphere", "size": [0.06] * 3, "position": [0, 0.03, 0], "name": "ball"}
BOX = {"shape": "box", "size": [0.1] * 3, "position": [0.3, 0.05, 0], "name": "box"}
PHOTO = {"image": "photo.jpg", "masks": "masks.png"}


def film(source, *pushes, folder=EXAMPLE_SHOT.parent, **video):
    """`source` is the photo's keys or a list of bodies. Gives the report and the clip."""
    keys = source if isinstance(source, dict) else {"bodies": source}
    shot = Shot.model_validate(keys | {"pushes": pushes, "video": {"width": 320} | video})
    take, clip = filmed(shot, scene_of(shot, folder), folder)
    return shot_report(take, clip), clip


def mask(clip, frame, number=1):
    return Passes(clip).labels(frame % clip.frames) == number


def centre(clip, frame, number=1):
    """Where a frame shows the object, as shares of its width and height."""
    rows, columns = np.nonzero(mask(clip, frame, number))
    return np.array([columns.mean() + 0.5, rows.mean() + 0.5]) / clip.size


def test_a_push_after_the_clips_end_is_a_miss_and_nothing_is_told():
    late = {"object": 1, "toward": 2, "at_s": 2.5}
    report, clip = film(PHOTO, late, frames=49, time_scale=1)
    first, *_, last = draft_frames(clip)
    assert np.array_equal(first, last) and report["what_happens"] == "Nothing moves."
    assert not report["met"] and not report["contacts"]
    assert "starts at 2.5 s, and the clip ends at 2 s" in report["pushes"][0]["why"]
    frames = int(report["pushes"][0]["why"].rstrip(".").split()[-1])
    assert film(PHOTO, late, frames=frames, time_scale=1)[0]["met"]


@pytest.mark.parametrize(("at_s", "frames"), [(2.5, 49), (7, 121)])
def test_the_automatic_pace_fits_a_late_push_in(at_s, frames):
    report, clip = film(PHOTO, {"object": 1, "toward": 2, "at_s": at_s}, frames=frames)
    assert report["met"] and report["what_happens"].startswith("Sped up, the red ball rolls")
    assert centre(clip, -1, 2)[0] > centre(clip, 0, 2)[0] + 0.02
    assert any("for real time, raise 'frames'" in note for note in report["notes"])


@pytest.mark.parametrize("video", [{}, {"frames": 33, "fps": 16}])
def test_a_ball_sent_to_a_spot_is_at_rest_there_in_the_last_frame(video):
    report, clip = film(PHOTO, {"object": 1, "to": [0.7, 0.82]}, **video)
    assert report["met"] and centre(clip, -1) == pytest.approx((0.7, 0.82), abs=0.03)
    assert centre(clip, -2) == pytest.approx(centre(clip, -1), abs=1e-3)


def test_a_clip_that_ends_while_the_ball_still_rolls_is_a_miss():
    report, clip = film(PHOTO, {"object": 1, "to": [0.7, 0.82]}, frames=33, fps=16, time_scale=1)
    assert centre(clip, -1)[0] > centre(clip, -2)[0] + 2e-3
    assert not report["met"] and "the clip ends at 2 s; raise" in report["notes"][-1]
    assert "rest" not in report["what_happens"] and clip.objection


def test_a_limit_on_the_seconds_that_cuts_a_roll_short_is_a_miss():
    ball = resting(body("sphere", 0.05, (-0.15, 0.025, -0.8)))
    far = {"object": 1, "direction": "right", "distance": 0.3}
    cut, whole = (push(ball, far, seconds=seconds).pushes[0] for seconds in (1, 5))
    assert whole["met"] and "still on its way" in cut["why"] and "'seconds'" in cut["why"]
    assert cut["speed"] == pytest.approx(whole["speed"], rel=0.05)


def test_a_throw_lands_in_the_clip_and_in_the_frame():
    throw = {"object": 1, "action": "throw", "direction": "right", "distance": 0.5}
    report, clip = film([BALL], throw)
    landing = int(np.searchsorted(clip.times, report["contacts"][0]["time"]))
    assert report["met"] and clip.poses[0][landing, 0, 0] == pytest.approx(0.5, abs=0.04)
    assert all(mask(clip, frame).any() for frame in range(0, landing + 1, 4))


def test_a_spot_outside_the_photo_is_met_once_the_object_has_left():
    report, clip = film(PHOTO, {"object": 1, "to": [-2, 0.53]})
    assert report["met"] and report["what_happens"].endswith("leaves the frame.")
    assert mask(clip, clip.frames // 2).any() and not mask(clip, -1).any()


def test_the_crop_keeps_the_goal_where_it_can_and_else_reports_it():
    ball = replace(body("sphere", 0.05, (0, 0.025, -0.8)), resting=True)
    world = replace(scene(ball), photo=np.zeros((320, 480, 3), np.uint8))
    portrait = VideoSpec(width=160, height=320)
    near = make_clip(push(world, {"object": 1, "to": [0.7, 0.52]}).rollout, portrait)
    assert not near.objection and mask(near, 0).any() and mask(near, -1).any()
    far = make_clip(push(world, {"object": 1, "to": [0.98, 0.52]}).rollout, portrait)
    assert not mask(far, -1).any() and "crop leaves it out" in far.objection
    panned = make_clip(near.rollout, VideoSpec(width=320), MoveSpec(pan_deg=-40))
    assert not mask(panned, -1).any() and "moving camera" in panned.objection


@pytest.mark.parametrize("ball", [BALL, BALL | {"material": "foam"}])
def test_a_heavy_target_gets_a_hands_speed_and_a_note(ball):
    report, clip = film([ball, BOX], {"object": 1, "toward": 2})
    assert report["met"] and report["pushes"][0]["speed"] < 2.6
    assert centre(clip, -1, 2) == pytest.approx(centre(clip, 0, 2), abs=0.02)
    assert "object 2 (box) barely moves, since it is" in report["notes"][0]
    assert not film([ball, BOX | {"mass": 0.003}], {"object": 1, "toward": 2})[0]["notes"][:-2]


@pytest.mark.parametrize(
    "asked",
    [
        {"toward": 2},
        {"to": [0.3, 0.8]},
        {"action": "drop"},
        {"action": "throw", "toward": 3},
        {"object": 5, "action": "topple", "direction": "right"},
    ],
)
def test_the_clips_settings_do_not_change_the_aim(asked):
    videos = {}, {"time_scale": 0.02, "frames": 49}, {"time_scale": 1.5}
    pushes = [film(PHOTO, {"object": 1} | asked, **video)[0]["pushes"][0] for video in videos]
    assert pushes[0]["velocity"] == pushes[1]["velocity"] == pushes[2]["velocity"]
    assert pushes[0]["met"] and pushes[2]["met"]


@pytest.mark.parametrize("aim", [{"direction": "right"}, {"to": [0.3, 0.6]}])
def test_a_throw_is_a_visible_arc(aim):
    report, clip = film(PHOTO | {"pick": [1]}, {"object": 1, "action": "throw"} | aim)
    height = mask(clip, 0).any(axis=1).mean()
    flight = np.flatnonzero(clip.times < report["contacts"][0]["time"])[::3]
    top = min(centre(clip, frame)[1] for frame in flight)
    assert report["met"] and top < centre(clip, 0)[1] - 0.5 * height


def test_a_topple_turns_so_that_it_ends_in_the_frame():
    post = body("box", (0.03, 0.16, 0.03), (0.15, 0.08, -0.8))
    world = resting(post)
    assert not world.camera.contains(world.camera.project(np.array([0.325, 0, -0.8]))[0])
    take = push(world, {"object": 1, "action": "topple", "direction": "right"})
    clip = make_clip(take.rollout, VideoSpec(width=320))
    assert take.pushes[0]["met"] and clip.poses[0][-1, 0, 1] < 0.03
    assert centre(clip, -1)[0] > centre(clip, 0)[0] and not mask(clip, -1)[:, -1].any()


@pytest.mark.parametrize("at_s", [3, 0.4])
def test_a_later_push_leaves_an_earlier_one_met(at_s):
    first, second = {"object": 1, "to": [0.28, 0.72]}, {"object": 1, "to": [0.6, 0.8], "at_s": at_s}
    report, clip = film(PHOTO, first, second)
    assert [each["met"] for each in report["pushes"]] == [True, True]
    then = int(np.searchsorted(clip.times, at_s))  # A frame earlier, it may still be on its way.
    assert centre(clip, then) == pytest.approx(first["to"], abs=0.03)
    assert centre(clip, -1) == pytest.approx(second["to"], abs=0.03)


def test_a_body_that_is_knocked_off_its_spot_had_still_got_there():
    light = BOX | {"material": "foam"}
    slide = {"object": 2, "direction": "left", "distance": 0.1}
    report, clip = film([BALL, light], slide, {"object": 1, "toward": 2, "at_s": 1})
    assert report["met"] and clip.poses[0][-1, 1, 0] > 0.25


def test_a_later_push_does_not_earn_an_earlier_one_its_hit():
    weak, good = {"object": 1, "toward": 2, "speed": 0.02}, {"object": 1, "toward": 2, "at_s": 1}
    assert [each["met"] for each in film([BALL, BOX], weak, good)[0]["pushes"]] == [False, True]


@pytest.mark.parametrize("camera", [{}, {"pitch_deg": 5}, {"pitch_deg": 30}])
def test_a_spot_in_the_sky_can_be_thrown_to_but_not_pushed_to(camera):
    photo, spot = PHOTO | {"camera": camera, "pick": [1]}, {"object": 1, "to": [0.25, 0.12]}
    report = film(photo, spot)[0]
    assert not report["met"] and "in the sky" in report["pushes"][0]["why"]
    report, clip = film(photo, spot | {"action": "throw"}, time_scale=0.1)
    pixels = clip.cameras[0].project(clip.poses[0][:, 0])[0] / clip.size
    assert report["met"] and length(pixels - spot["to"]).min() < 0.04


def test_a_spot_with_a_speed_is_said_to_be_a_heading():
    report = film(PHOTO, {"object": 5, "to": [0.98, 0.6], "speed": 0.3})[0]
    assert "only its heading" in report["pushes"][0]["notes"][0] in report["notes"][3:][0]


WALL = {"shape": "box", "size": [0.02, 2, 3], "position": [0.15, 1, 0], "fixed": True}
SLIDE = {"direction": "right", "distance": 0.3}


@pytest.mark.parametrize(
    ("bodies", "asked", "why"),
    [
        ([BOX], SLIDE | {"speed": 0.5}, "stops 0.27 m short; raise 'speed'"),
        ([BOX], SLIDE | {"speed": 2}, "too far; lower 'speed'"),
        ([BALL], SLIDE | {"action": "throw", "speed": 1}, "lands 0.2 m short; raise 'speed'"),
        ([BOX | {"friction": 0}], SLIDE | {"speed": 1}, "too far"),
        ([BALL, BOX, WALL], {"toward": 2}, "aim at that, or throw over it"),
        ([BALL, BOX, WALL], {"toward": 2, "action": "throw"}, "a goal that it does not cover"),
        ([BALL, BOX, WALL], {"toward": 2, "action": "throw", "speed": 2}, "leave out 'speed'"),
    ],
)
def test_a_miss_names_a_cure_that_suits_it(bodies, asked, why):
    report = film(bodies, {"object": 1} | asked, frames=25, time_scale=1)[0]
    assert not report["met"] and why in report["pushes"][0]["why"]


def test_a_block_that_falls_flat_does_not_topple():
    lower = {"shape": "box", "size": [0.1, 0.03, 0.1], "position": [0, 0.5, 0], "held": True}
    upper = lower | {"position": [0, 0.53, 0], "held": False, "name": "lid"}
    drop = {"object": 1, "action": "drop", "at_s": 2}
    report, clip = film([lower | {"name": "tin"}, upper], drop, time_scale=1)
    assert "the lid falls" in report["what_happens"] and "topple" not in report["what_happens"]
    assert not false_claims(report["what_happens"], clip)


def test_only_the_cups_that_come_down_are_counted():
    folder = EXAMPLE_SHOT.parent / "cups"
    report, clip = film(PHOTO, {"object": 1, "toward": 4}, folder=folder)
    fallen = (clip.poses[0][0, 1:, 1] - clip.poses[0][-1, 1:, 1] > 0.02).sum()
    # A cup that lands upright is said to fall, apart from those that tumble.
    told = report["what_happens"]
    groups = re.findall(r"(\w+) objects (?:tumble down|fall)", told)
    singles = re.findall(r"tumbles down|falls", told)
    assert 1 < fallen == len(singles) + sum(COUNTS.index(word) + 2 for word in groups)


def test_what_falls_over_does_not_slide_and_nothing_is_said_twice():
    tall = BOX | {"size": [0.02, 0.1, 0.04], "friction": 0.9}
    told = film([tall], {"object": 1, "direction": "right", "speed": 0.5})[0]["what_happens"]
    assert told == "In slow motion, the box tips over to the right and comes to rest."
    roll = {"object": 1, "direction": "back", "speed": 0.05}
    told = film([BALL], roll, roll | {"at_s": 1}, time_scale=1)[0]["what_happens"]
    assert told == "The ball rolls toward the camera and comes to rest."


@pytest.mark.parametrize("name", ["vase", "rose", "sloth"])
def test_a_toppled_wish_ends_in_the_frame(name):
    folder = Path(shared(f"wishes/{name}"))
    shot = read_shot(folder / "shot.json")
    clip = filmed(shot, scene_of(shot, folder), folder)[1]
    last = mask(clip, -1)
    assert not clip.objection and last[:, [0, -1]].sum() < 0.02 * len(last) < last.sum()
