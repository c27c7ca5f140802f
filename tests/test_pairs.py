"""`vimf pairs`: its files, and that its tracks are those of its pictures."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import read_video

from vimf_core.cli import main
from vimf_core.common import length
from vimf_core.example.studio import labels_and_depth
from vimf_core.motion.tracks import emergent_tracks, visible_tracks
from vimf_core.training.scenes import SCENARIOS
from vimf_core.training.video.filming import Films
from vimf_core.training.video.settings import ACTIONS, PairSettings

SMALL = ["--width", "128", "--height", "96", "--frames", "5", "--scenarios", "collide", "drop"]


def pairs(folder, *more):
    return main(["pairs", "-o", str(folder), *SMALL, *more])


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_it_writes_the_authors_list_and_moving_clips(tmp_path):
    assert pairs(tmp_path, "--count", "2") == 0
    entries = json.loads((tmp_path / "metadata.json").read_text())
    assert [e["type"] for e in entries] == ["video"] * 2 and "falls" in entries[1]["text"]
    for entry in entries:
        keys = "file_path", "control_file_path", "control_file_path_2"
        video, visible, emergent = (read_video(tmp_path / entry[key]) for key in keys)
        assert video.shape == visible.shape == emergent.shape == (5, 96, 128, 3)
        assert (np.abs(video[-1] - video[0].astype(int)).max(axis=2) > 60).mean() > 0.01
        assert visible[0].mean() > 50 and emergent[0].max() < 8 and emergent[-1].max() > 100
        tracks = np.load((tmp_path / entry["file_path"]).with_name("tracks.npz"))
        assert tracks["visible_xy"].shape == (5, 4900, 2) and tracks["emergent_shown"][1:].any()


def test_more_clips_more_workers_and_a_broken_off_clip_give_the_same_files(tmp_path):
    assert pairs(tmp_path / "whole", "--count", "4", "--views", "2", "--workers", "2") == 0
    assert pairs(tmp_path / "parts", "--count", "3", "--views", "2") == 0
    (tmp_path / "parts/000001/caption.txt").unlink()
    (tmp_path / "parts/000001/target.mp4").write_bytes(b"cut off")
    kept = (tmp_path / "parts/000000/target.mp4").stat().st_mtime_ns
    assert pairs(tmp_path / "parts", "--count", "4", "--views", "2") == 0
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")
    assert (tmp_path / "parts/000000/target.mp4").stat().st_mtime_ns == kept


@pytest.mark.parametrize("number", range(len(SCENARIOS)))
def test_each_shown_point_lies_on_the_surface_that_is_rendered_there(number):
    """With a moving camera, a background point at a wrong depth would slide over the picture."""
    assert list(ACTIONS) == list(SCENARIOS)
    film = Films(PairSettings(width=480, height=320, frames=5, moving_cameras=1))[number]
    scenes = [film.scene_at(frame) for frame in (0, 4)]
    labels, depth = labels_and_depth(scenes[1], film.look)
    for tracks in (visible_tracks(film.clip), emergent := emergent_tracks(film.clip)):
        x, y = tracks.xy[4, tracks.shown[4]].astype(int).T
        assert len(x) > 20 and (labels[y, x] == tracks.objects[tracks.shown[4]]).mean() > 0.85
    own = depth[y, x] / emergent.depth[4, emergent.shown[4]]
    assert np.median(np.abs(own - 1)) < 0.003
    tracks = visible_tracks(film.clip)
    room = tracks.shown[4] & (tracks.objects == 0)
    met = []
    for scene, xy in zip(scenes, tracks.xy[::4, room], strict=True):
        behind = labels_and_depth(replace(scene, bodies=()), film.look)[1]
        x, y = xy.astype(int).T
        met.append(scene.camera.position + scene.camera.rays(xy) * behind[y, x, None])
    assert np.percentile(length(met[1] - met[0]), 99) < 0.03 * np.median(depth)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--frames", "8"], "--frames: Wan needs 4n+1 frames, such as 9"),
        (["--width", "100"], "--width: give a multiple of 32, not '100'"),
        (["--count", "many"], "--count: give a whole number, not 'many'"),
        (["--scenarios", "dominos"], "did you mean 'dominoes'?"),
        (["--seed", "1"], "was begun with --seed 0, not 1"),
    ],
)
def test_bad_options_change_nothing(tmp_path, capsys, options, message):
    pairs(tmp_path, "--count", "1")
    before = contents(tmp_path)
    assert pairs(tmp_path, *options) == 2
    assert message in capsys.readouterr().err and contents(tmp_path) == before


def test_a_folder_with_other_files_is_left_alone(tmp_path, capsys):
    (tmp_path / "metadata.json").write_text("[]")
    assert pairs(tmp_path) == 2
    assert "holds other files" in capsys.readouterr().err and len(contents(tmp_path)) == 1
