"""Putting the photo's detail back on a video, shown on a box with lettering."""

from dataclasses import replace
from functools import cache

import cv2
import finishing
import numpy as np
import pytest
from degrading import degraded, seeded, without
from helpers import body, push, scene
from test_check import drawn

import vimf_core as vimf
from vimf_core.compare.sources import Tracer
from vimf_core.geometry.frame import Frame
from vimf_core.render.passes import Passes
from vimf_core.render.windows import grown

SIZE = 320, 192


def soft(video, sigma):
    return np.array([cv2.GaussianBlur(frame, (0, 0), sigma) for frame in video])


def restored(clip, video, **options):
    return np.array(list(vimf.restore_detail(clip, video, **options)))


def error(video, truth, where=...):
    return np.abs(video - truth.astype(float))[where].mean()


@cache
def sliding(spin=0.0):
    """Returns a clip of half the photo's size, its draft, and the inside of the box [T,H,W]."""
    box = body("box", 0.16, (-0.1, 0.08, -0.7), velocity=(0.3, 0, 0), spin=(0, spin, 0), friction=0)
    world = scene(box, size=(2 * SIZE[0], 2 * SIZE[1]))
    labels = (Frame(world.camera, world.posed()).index() + 1).astype(np.uint8)
    grain = np.random.default_rng(0).normal(0, 1, labels.shape)
    floor = (
        120 + 40 * cv2.GaussianBlur(grain, (0, 0), 1.5) + 150 * cv2.GaussianBlur(grain, (0, 0), 6)
    )
    photo, print_ = np.dstack([floor] * 3).astype(np.uint8), np.full((*labels.shape, 3), 230, "u1")
    for row in range(0, len(photo), 24):
        cv2.putText(
            print_, "Net wt 250 g, best before 2031 " * 3, (-row, row), 0, 0.7, (160, 30, 30), 2
        )
    photo[labels > 0] = print_[labels > 0]
    rollout = push(replace(world, photo=photo, labels=labels), seconds=0.6).rollout
    video = vimf.VideoSpec(width=SIZE[0], height=SIZE[1], frames=9, fps=16, time_scale=1)
    clip = vimf.make_clip(rollout, video)
    square = np.ones((9, 9), np.uint8)
    inside = [cv2.erode(mask.view(np.uint8), square) > 0 for mask in Passes(clip).masks([1])]
    return clip, drawn(clip), np.array(inside)


@pytest.mark.parametrize("grain", [0, 1])
def test_a_labels_error_halves_without_added_flicker(grain):
    clip, draft, inside = sliding()
    spoilt = degraded(draft, seeded("test"), grain)
    regions = [finishing.carried(each, spoilt) for each in (inside, ~inside)]
    earlier = finishing.earlier_places(clip, spoilt)
    before, after = (
        np.array(finishing.errors(video, spoilt.meant, earlier, regions))
        for video in (spoilt.video, restored(clip, spoilt.video))
    )
    assert after[0] < 0.5 * before[0] and (after < before).all()


def test_a_sharp_first_frame_does_not_keep_the_others_soft():
    clip, draft, inside = sliding()
    video = np.concatenate([draft[:1], soft(draft[1:], 2)])
    result = restored(clip, video)
    assert error(result[0], draft[0]) < 1
    assert error(result[1:], draft[1:], inside[1:]) < 0.3 * error(video[1:], draft[1:], inside[1:])


@pytest.mark.parametrize("spread", [0, 255])
def test_a_video_of_something_else_is_left_nearly_alone(spread):
    clip, draft, _ = sliding()
    video = np.random.default_rng(0).integers(0, spread + 1, draft[:5].shape, np.uint8)
    assert error(restored(clip, video), video) < 1


def test_the_videos_light_and_motion_blur_are_kept():
    clip, draft, inside = sliding()
    lamp = np.linspace(0.45, 1, SIZE[0])[:, None] * (1, 0.9, 0.7)
    meant = (drawn(replace(clip, shutter_deg=360)) * lamp).astype(np.uint8)
    result = restored(clip, soft(meant, 1))
    assert error(soft(result, 4), soft(meant, 4)) < 1
    assert error(result, meant, inside) < 0.4 * error(result, draft * lamp, inside)


def test_what_the_video_throws_out_of_focus_stays_soft():
    clip, draft, inside = sliding()
    video = soft(draft, 1)
    video[3:] = soft(draft[3:], 4)
    assert error(restored(clip, video)[4:], video[4:], inside[4:]) < 0.1 * error(
        draft, video, inside
    )


def test_it_backs_off_where_the_video_strayed():
    clip, draft, inside = sliding()
    video, stranger = soft(draft, 1), np.zeros_like(inside)
    video[4:] = soft(drawn(without(clip, 0, 4))[4:], 1)
    video[4:, 10:40, 250:300], stranger[4:, 10:40, 250:300] = (40, 160, 60), True
    result = restored(clip, video)
    assert error(result[:4], video[:4], inside[:4]) > 4 and error(result, video, stranger) < 0.5
    assert error(result[5:], video[5:], inside[5:]) < 0.5


def test_hidden_sides_and_vacated_places_are_not_the_photos():
    clip, _, inside = sliding(spin=6.3)
    first, turned = (Tracer(clip).at(frame).photographed for frame in (0, 8))
    assert first.min() == 1 and turned[inside[0] & ~grown(inside[8], 8)].max() == 0
    points, pixels = Passes(clip).view(8).points_shown(np.array([True]))
    back = ~Frame(clip.cameras[0], clip.photographed).faces_camera(points)
    assert back.mean() > 0.5 and turned.ravel()[pixels[back]].max() == 0


def test_an_enlarged_and_cropped_video_gets_the_photos_own_pixels():
    clip, draft, _ = sliding()
    large = np.array([cv2.resize(each, None, fx=2, fy=2) for each in draft[:7]])[:, 24:]
    result, photo = restored(clip, large), clip.scene.photo[24:]
    assert result.shape == large.shape and error(result[0], photo) < 0.6 * error(large[0], photo)


def test_no_strength_changes_nothing_and_bad_input_is_refused():
    clip, draft, _ = sliding()
    assert np.array_equal(restored(clip, soft(draft, 1), strength=0), soft(draft, 1))
    with pytest.raises(vimf.InputError, match="too small"):
        restored(clip, draft[:, ::8, ::8])
    bare = replace(clip.rollout, scene=replace(clip.scene, photo=None, labels=None))
    with pytest.raises(vimf.InputError, match="no photo to take detail from"):
        restored(replace(clip, rollout=bare), draft)
