"""Comparing a video with its simulation, in the library and with `vimf check`."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache

import checking_films
import cv2
import numpy as np
import pytest
from degrading import degraded, frozen, seeded, without
from helpers import body, push, read_video, scene, shared
from test_cli import example, run

import vimf_core as vimf
from vimf_core.cli import main
from vimf_core.compare.overlay import GREEN, RED
from vimf_core.lift.shot import scene_of
from vimf_core.scene.files import read_shot

VIDEO = vimf.VideoSpec(width=384, frames=13, fps=6)


@cache
def photographed():
    shot = read_shot(vimf.EXAMPLE_SHOT).model_copy(update={"pick": (1, 2), "objects": {}})
    return scene_of(shot, vimf.EXAMPLE_SHOT.parent)


@cache
def take(move=None, **intent):
    """The example's ball, pushed into a block by default: its clip, expectation and draft."""
    pushed = push(photographed(), vimf.Push(object=1, **(intent or {"toward": 2})))
    clip = vimf.make_clip(pushed.rollout, VIDEO, move)
    return clip, vimf.expectation_of(clip), drawn(clip)


def drawn(clip):
    return np.array(list(vimf.draft_frames(clip)))


def spoilt(video):
    return degraded(video, seeded("test")).video


def faults(expected, video):
    return [each["fault"] for each in vimf.check_video(expected, video).report()["objects"]]


@pytest.mark.parametrize("move", [None, vimf.MoveSpec(dolly=0.15, pan_deg=3)])
def test_a_degraded_draft_follows_and_a_still_stays_put(move):
    clip, expected, draft = take(move)
    right = vimf.check_video(expected, spoilt(draft))
    assert right.followed and right.error < 0.1
    still = vimf.check_video(expected, spoilt(drawn(frozen(clip))))
    assert not still.followed and still.findings[0].fault == "stayed put"
    assert vimf.ranking([still, right, still]) == [1, 0, 2]


def test_another_take_strays_by_the_true_distance():
    (clip, expected, _), (other, _, video) = take(), take(direction="back", distance=0.1)
    check = vimf.check_video(expected, spoilt(video))
    own, true = (c.cameras[0].project(c.poses[0][1:, 0])[0] for c in (clip, other))
    size = 2 * np.sqrt((clip.labels == 1).sum() / np.pi)
    assert check.findings[0].fault == "strayed" and check.findings[1].fault == "stayed put"
    distance = np.linalg.norm(own - true, axis=1).mean() / size
    assert check.findings[0].error == pytest.approx(distance, rel=0.3)
    assert faults(take(direction="back", distance=0.1)[1], take()[2])[1] in ("moved", "vanished")


@pytest.mark.parametrize("opacity", [0.5, 1])
def test_a_copy_at_the_start_is_noticed(opacity):
    clip, expected, draft = take()
    copy = opacity * ((clip.labels == 1) & (expected.silhouettes.labels != 1))[..., None]
    video = (draft + copy * (draft[0] - draft.astype(float))).astype(np.uint8)
    assert faults(expected, spoilt(video)) == ["left a copy", None]


def test_an_object_that_vanishes_is_noticed_with_its_frame():
    clip, expected, _ = take()
    found = vimf.check_video(expected, spoilt(drawn(without(clip, 0, 5)))).report()
    assert [each["fault"] for each in found["objects"]] == ["vanished", None]
    assert found["objects"][0]["from_frame"] == 5 and "Object 1" in found["notes"][0]


def test_an_entrance_must_not_be_there_from_the_start():
    clip, expected, draft = take(action="drop")
    assert vimf.check_video(expected, spoilt(draft)).followed
    assert faults(expected, spoilt(draft[[-1] * clip.frames]))[0] == "strayed"
    assert faults(expected, spoilt(draft[[0] * clip.frames]))[0] == "vanished"


def test_a_plain_fast_ball_is_found_in_its_streak():
    world = scene(body("sphere", 0.04, (-0.3, 0.02, -1), velocity=(2.5, 0.8, 0)))
    video = vimf.VideoSpec(width=480, frames=9, fps=30, time_scale=1, shutter_deg=90)
    clip = vimf.make_clip(push(world, seconds=0.4).rollout, video)
    check = vimf.check_video(clip, spoilt(drawn(replace(clip, shutter_deg=300))))
    assert check.followed and check.error < 0.3


def test_a_spin_on_the_spot_is_told_from_a_still():
    clip, expected, draft = take(action="spin")
    assert vimf.check_video(expected, draft).followed
    assert faults(expected, draft[[0] * clip.frames])[0] == "stayed put"


def test_a_speck_that_cannot_be_judged_has_not_followed():
    world = scene(body("sphere", 0.002, (0, 0.001, -1), velocity=(0.2, 0, 0)))
    clip = vimf.make_clip(push(world, seconds=1).rollout, vimf.VideoSpec(width=128, frames=5))
    found = vimf.check_video(clip, drawn(clip)).report()
    assert not found["followed"] and "too small, faint or hidden" in found["notes"][0]


@pytest.mark.parametrize("size", [(96, 56), (768, 448), (416, 224)])
def test_a_video_of_another_size(size):
    _, expected, draft = take()
    check = vimf.check_video(expected, [cv2.resize(frame, size, None, 0, 0, 3) for frame in draft])
    assert check.followed and check.error < 0.1


def test_a_video_that_is_cropped_to_another_grid():
    _, expected, draft = take()
    check = vimf.check_video(expected, draft[:, 20:])
    assert check.followed and check.error < 0.05
    assert check.pairing.box == pytest.approx([0, 20 / draft.shape[1], 1, 1], abs=0.01)


@pytest.mark.parametrize(
    "frames, how",
    [
        (range(9), "frame for frame"),
        (np.minimum(range(22), 12), "frame for frame"),
        (range(0, 13, 2), "to span the same motion"),
        (np.arange(25) // 2, "to span the same motion"),
    ],
)
def test_a_video_of_another_length(frames, how):
    _, expected, draft = take()
    found = vimf.check_video(expected, draft[list(frames)]).report()
    assert found["followed"] and found["error"] < 0.05 and how in found["notes"][0]


def test_what_cannot_belong_to_the_clip_is_refused():
    _, expected, draft = take()
    with pytest.raises(vimf.InputError, match="is 224x384 and the clip is 384x224"):
        vimf.check_video(expected, draft.swapaxes(1, 2))
    with pytest.raises(vimf.InputError, match="has 2 frames and the clip has 13"):
        vimf.check_video(expected, draft[:2])
    with pytest.raises(vimf.InputError, match="has 40 frames at 6 fps"):
        vimf.check_video(expected, draft[[0] * 40], fps=6)


@pytest.mark.parametrize("spread", [0, 255])
def test_a_blank_or_random_video_has_not_followed(spread):
    _, expected, draft = take()
    video = np.random.default_rng(0).integers(0, spread + 1, draft[:7].shape, np.uint8)
    found = vimf.check_video(expected, video).report()
    assert not found["followed"] and 0.5 < found["error"] < 20
    assert "does not look like the clip's" in found["notes"][1]


def test_the_overlay_outlines_where_the_object_should_be():
    clip, expected, draft = take()
    ball = expected.silhouettes.labels[-1] == 1
    outline = ball & ~cv2.erode(ball.view(np.uint8), None).view(bool)
    for video, colour in ((draft, GREEN), (draft[[0] * clip.frames], RED)):
        *_, last = vimf.overlay_frames(vimf.check_video(expected, video), video)
        assert np.median(last[outline], axis=0) == pytest.approx(colour, abs=10)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    assert run("run", example(video=VIDEO.model_dump(), pick=[1, 2], objects={}), folder) == 0
    draft = read_video(folder / "out" / "draft.mp4")
    for name, video in (("right", draft), ("still", draft[[0] * len(draft)])):
        vimf.write_mp4(folder / f"{name}.mp4", spoilt(video), video.shape[2:0:-1], VIDEO.fps)
    return folder


def checked(capsys, *arguments):
    capsys.readouterr()
    assert main(["check", *map(str, arguments)]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_command_prints_json_and_needs_no_torch(folder):
    code = "import sys; sys.modules['torch'] = None; from vimf_core.cli import main; exit(main())"
    files = folder / "still.mp4", folder / "out", "--overlay", folder / "overlay.mp4"
    done = subprocess.run([sys.executable, "-c", code, "check", *files], capture_output=True)
    found = json.loads(done.stdout)
    assert done.returncode == 0 and found["followed"] is False and found["error"] > 0.5
    assert read_video(folder / "overlay.mp4").shape == read_video(folder / "still.mp4").shape


def test_the_folder_of_an_earlier_release_is_checked_by_its_tracks(folder, capsys, tmp_path):
    for path in (folder / "out").iterdir():
        if path.name != "silhouettes.npz":
            (tmp_path / path.name).write_bytes(path.read_bytes())
    for name in ("right", "still"):
        new, old = (
            checked(capsys, folder / f"{name}.mp4", at) for at in (folder / "out", tmp_path)
        )
        assert new["followed"] == old["followed"] == (name == "right")
        assert old["error"] == pytest.approx(new["error"], rel=0.25, abs=0.05)
        assert "run the shot again for exact ones" in old["notes"][-1]
    (tmp_path / "report.json").write_text("[]")
    assert main(["check", str(folder / "right.mp4"), str(tmp_path)]) == 2
    assert "are damaged or are not those of one run" in capsys.readouterr().err


@pytest.mark.parametrize(
    "video, run, more, cure",
    [
        ("right.mp4", ".", [], "give the folder that `vimf run"),
        ("shot.json", "out", [], "give a whole MP4"),
        ("missing.mp4", "out", [], "give a whole MP4"),
        ("right.mp4", "out", ["--overlay", "out/draft.mp4"], "neither the video nor one of"),
    ],
)
def test_the_command_refuses_bad_input(folder, video, run, more, cure, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    assert main(["check", video, run, *more]) == 2 and cure in capsys.readouterr().err


def test_a_filmed_ball_is_found_where_it_was_labelled(tmp_path):
    film = shared("films/floor_roll")
    vimf.run_shot(film / "shot.json", tmp_path)
    truth = json.loads((film / "truth.json").read_text())
    found, miss, *_, verdict = checking_films.row(checking_films.checked(film, tmp_path), truth)
    assert found == "100%" and float(miss) < 0.1 and verdict == "followed"
