from dataclasses import replace

import numpy as np
import pytest
from helpers import body, push, scene

from vimf_core.common import InputError
from vimf_core.export.report import take_report
from vimf_core.scene.framing import make_clip
from vimf_core.scene.spec import MoveSpec, VideoSpec


def resting(*bodies):
    return scene(*(replace(each, resting=True) for each in bodies))


def ball_and_box(size=0.06, away=(4, 1)):
    place = (away[0] * size, size / 2, away[1] * size - 0.8)
    return resting(body("sphere", size, (0, size / 2, -0.8), name="ball"), body("box", size, place))


def dominoes(count=5):
    places = [(0.03 * i - 0.06, 0.024, -0.8) for i in range(count)]
    return resting(*(body("box", (0.008, 0.048, 0.024), place) for place in places))


@pytest.mark.parametrize("action", ["push", "throw", "drop"])
@pytest.mark.parametrize(("size", "away"), [(0.02, (4, 1)), (0.4, (-3, -5))])
def test_a_missing_speed_is_found(action, size, away):
    take = push(ball_and_box(size, away), {"object": "ball", "action": action, "toward": 2})
    assert take.pushes[0]["met"]
    assert any((hit.object, hit.other) == (1, 2) for hit in take.rollout.contacts)


def test_dominoes_fall_in_order():
    rollout = push(dominoes(), {"object": 1, "action": "topple", "toward": 2}).rollout
    firsts = list(dict.fromkeys((c.object, c.other) for c in rollout.contacts if c.other))
    assert firsts == [(1, 2), (2, 3), (3, 4), (4, 5)]
    assert (rollout.rotations[-1, :, 0, 1] > 0.9).all()


@pytest.mark.parametrize(
    ("direction", "axis"), [("left", (-1, 0, 0)), ("right", (1, 0, 0)), ("forward", (0, 0, -1))]
)
def test_directions_and_rolling(direction, axis):
    resolved = push(ball_and_box(), {"object": 1, "direction": direction, "speed": 0.3}).pushes[0]
    assert resolved["velocity"] == pytest.approx(0.3 * np.array(axis))
    assert np.cross(resolved["spin"], (0, 0.03, 0)) == pytest.approx(resolved["velocity"])


def test_a_late_push_waits_and_aims_at_where_its_target_then_is():
    first = {"object": 2, "direction": "forward", "speed": 1.2}
    take = push(ball_and_box(), {"object": 1, "toward": 2, "at_s": 1}, first)
    positions = take.rollout.sample(np.array([0, 0.999]))[0]
    assert (positions[0, 0] == positions[1, 0]).all()
    assert take.pushes[0]["met"] and take.pushes[0]["velocity"][2] < 0


def test_a_push_that_falls_short_is_reported():
    report = take_report(push(ball_and_box(), {"object": 2, "toward": 1, "speed": 0.1}))
    assert not report["pushes"][0]["met"]
    assert "does not do what was asked" in report["notes"][0]
    assert "short of object 1 (ball); raise 'speed'" in report["pushes"][0]["why"]


def test_takes_differ_by_seed_only_with_variation():
    def velocity(**options):
        hit = {"object": 1, "toward": 2, "speed": 1}
        return push(ball_and_box(), hit, seconds=0.1, **options).pushes[0]["velocity"]

    assert velocity(seed=1) == velocity(seed=2)
    assert velocity(seed=1, variation=1) == velocity(seed=1, variation=1)
    assert velocity(seed=1, variation=1) != velocity(seed=2, variation=1)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"object": 3, "toward": 1}, "from object 1 .ball., object 2"),
        ({"object": 1, "toward": 1}, "itself"),
    ],
)
def test_impossible_pushes(wrong, message):
    with pytest.raises(InputError, match=message):
        push(ball_and_box(), wrong)


def test_auto_time_scale_fills_the_clip_with_the_action():
    rollout = push(dominoes(), {"object": 1, "action": "topple", "toward": 2}).rollout
    clip = make_clip(rollout, VideoSpec())
    last_height = clip.poses[0][:, -1, 1]
    assert clip.time_scale < 0.25
    assert 70 < np.argmax(last_height < 0.01) < 115


def test_auto_time_scale_does_not_wait_for_what_creeps_or_has_left():
    falling = {"object": 1, "action": "topple", "toward": 2}
    alone = make_clip(push(dominoes(), falling).rollout, VideoSpec()).time_scale
    ball = body("sphere", 0.03, (0.1, 0.015, -0.7), rolling_friction=0)
    for speed in (0.008, 1.5):
        world = scene(*dominoes().bodies, replace(ball, velocity=np.array([speed, 0, 0])))
        rollout = push(world, falling, seconds=3).rollout
        assert not rollout.settled
        assert make_clip(rollout, VideoSpec()).time_scale == pytest.approx(alone, rel=0.3)


def test_auto_time_scale_never_speeds_up():
    slow = resting(body("sphere", 0.06, (-0.1, 0.03, -0.8), rolling_friction=0))
    rollout = push(slow, {"object": 1, "direction": "right", "speed": 0.03}).rollout
    assert make_clip(rollout, VideoSpec()).time_scale == 1
    with pytest.raises(InputError, match="raise the rollout's 'seconds'"):
        make_clip(rollout, VideoSpec(time_scale=2))


def test_a_clip_snaps_and_crops_around_the_objects():
    world = resting(body("sphere", 0.06, (0.22, 0.03, -0.8)))
    world = replace(world, photo=np.zeros((320, 480, 3), np.uint8))
    clip = make_clip(push(world).rollout, VideoSpec(width=400, height=720, frames=50))
    assert (clip.size, clip.frames, len(clip.notes)) == ((384, 704), 49, 2)
    assert clip.cameras[0].contains(clip.cameras[0].project(world.positions)[0]).all()


def test_the_camera_moves_as_told():
    world = ball_and_box()
    clip = make_clip(push(world).rollout, VideoSpec(), MoveSpec(dolly=0.25))
    first, last = (clip.cameras[i].project(world.positions)[1].mean() for i in (0, -1))
    assert last == pytest.approx(0.75 * first)
    panned = make_clip(clip.rollout, VideoSpec(), MoveSpec(pan_deg=5)).cameras[-1].forward
    assert np.degrees(np.arctan2(panned[0], -panned[2])) == pytest.approx(5)
