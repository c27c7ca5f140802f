"""`vimf extract` on rendered clips whose tracks are known, and on files as people have them."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from extraction import estimated
from footage import random_clip, render, scores, true_tracks
from helpers import read_video
from PIL import Image
from scipy import ndimage

from vimf_core.cli import main
from vimf_core.common import no_progress
from vimf_core.example import EXAMPLE_SHOT
from vimf_core.export import extracted as outputs
from vimf_core.export.mp4 import write_mp4
from vimf_core.motion.extract.footage import Framing, read_footage
from vimf_core.motion.extract.viewpoint import Viewpoint
from vimf_core.motion.tracks import pixel_grid
from vimf_core.training.video.clips import read_entries

SIZE = (352, 192)


def extract(video, output, *flags):
    assert main(["extract", str(video), "-o", str(output), *map(str, flags)]) == 0
    return dict(np.load(output / "tracks.npz")) if video.is_file() else None


def refusal(capsys, video, output, *flags):
    capsys.readouterr()
    assert main(["extract", str(video), "-o", str(output), *map(str, flags)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    return line


def mottled(height, width, seed=0):
    noise = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(height, width, 3)), (1.5, 1.5, 0)
    )
    return (128 + 250 * noise).clip(0, 255).astype(np.uint8)


def panning(path, frames=5, seed=0):
    """64x64, whose content goes left by 2 px a frame."""
    path.parent.mkdir(parents=True, exist_ok=True)
    wide = mottled(64, 64 + 2 * frames, seed)
    write_mp4(path, (wide[:, 2 * i : 2 * i + 64].copy() for i in range(frames)), (64, 64), 24)
    return path


def phone_video(path, pictures, milliseconds, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "10"})
        codec = stream.codec_context
        codec.height, codec.width = pictures[0].shape[:2]
        codec.pix_fmt, codec.time_base = "yuv444p", Fraction(1, 1000)
        stream.set_display_rotation(rotation)
        for picture, time in zip(pictures, milliseconds, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="module", params=[(201, "locked"), (202, "dolly")], ids=str)
def rendered(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered")
    seed, move = request.param
    clip = random_clip(seed, SIZE, 33, move)
    pictures, depth = render(clip, 0.25, 0)
    write_mp4(folder / "clip.mp4", pictures, SIZE, 24)
    return clip, folder, depth


@pytest.mark.parametrize("with_depth", [False, True])
def test_flow_finds_the_true_tracks(rendered, with_depth):
    clip, folder, depth = rendered
    with_holes = estimated(depth, 0)
    with_holes[:, :6] = np.inf
    np.save(folder / "depth.npy", with_holes)
    tracks = extract(folder / "clip.mp4", folder, *["--depth", folder / "depth.npy"] * with_depth)
    found = scores(clip, tracks)
    assert np.median(found["error"]) < 2 and np.median(found["background"]) < 0.5
    assert found["kept"].mean() > 0.4
    # In the locked clip two balls turn right round, and what comes back is taken for new.
    assert found["hidden"].mean() > (0.8 if clip.move.dolly else 0.75)
    assert found["covered"].mean() > 0.6
    assert tracks["visible_xy"].shape == (33, 4900, 2) and tracks["visible_shown"][0].all()
    assert tracks["visible_xy"][0, [0, -1]].tolist() == [[5, 5], [347, 187]]
    on_objects = true_tracks(clip, np.zeros(4900, int), tracks["visible_xy"][0]).objects > 0
    assert on_objects[tracks["visible_object"] > 0].mean() > 0.7
    visible, emergent = (read_video(folder / f"{name}.mp4") for name in ("visible", "emergent"))
    assert visible.shape == emergent.shape == (33, 192, 352, 3)
    assert emergent[0].max() < 8 < emergent[-1].max()
    x, y = tracks["visible_xy"][0].astype(int).T
    blue = visible[0, y, x, 2].astype(int)
    assert blue[y > 180].mean() > blue[(y > 20) & (y < 35)].mean() + 100 or not with_depth


def as_spatial_tracker_saves(clip, depth, pixels):
    """In its axes (y down, z ahead), at half the size, where pixels count from their centres."""
    truth = true_tracks(clip, np.zeros(len(pixels), int), pixels)
    extrinsics, coords = np.tile(np.eye(4), (clip.frames, 1, 1)), []
    for frame, camera in enumerate(clip.cameras):
        turn = np.diag([1, -1, -1]) @ camera.rotation.T
        extrinsics[frame, :3] = np.column_stack([turn, -turn @ camera.position])
        coords.append(camera.position + camera.rays(truth.xy[frame]) * truth.depth[frame, :, None])
    (fx, fy), (cx, cy) = camera.focal / 2, camera.centre / 2 - 0.5
    return {
        "coords": np.array(coords, np.float32),
        "extrinsics": extrinsics.astype(np.float32),
        "intrinsics": np.tile(
            np.float32([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), (clip.frames, 1, 1)
        ),
        "depths": depth[:, ::2, ::2],
        "visibs": np.float32(0.01 + 0.98 * truth.shown[..., None]),
    }


def test_spatial_trackers_results_are_replayed(rendered, capsys):
    clip, folder, depth = rendered
    grid = np.stack(np.meshgrid(np.linspace(5, 347, 70), np.linspace(5, 187, 70)), -1)
    saved = as_spatial_tracker_saves(clip, depth, grid.reshape(-1, 2))
    np.savez(folder / "result.npz", **saved)
    flags = folder / "clip.mp4", folder / "replayed", "--tracks", folder / "result.npz"
    found = scores(clip, extract(*flags))
    assert found["error"].max() < 0.01 and found["background"].max() < 0.01
    assert found["kept"].all() and found["hidden"].mean() > 0.8 and found["covered"].mean() > 0.6
    np.savez(folder / "result.npz", **{name: array[::3] for name, array in saved.items()})
    assert "has 11 frames and the clip has 33" in refusal(capsys, *flags)
    np.savez(folder / "result.npz", **saved | {"visibs": saved["visibs"][:, 1:]})
    assert "no array visibs" in refusal(capsys, *flags)


def test_the_viewpoint_is_found_in_spite_of_what_moves():
    first, later = random_clip(0, SIZE, 5, "dolly").cameras[::4]
    random, pixels = np.random.default_rng(0), pixel_grid(SIZE, 8)
    depth = random.uniform(0.6, 2, len(pixels))
    xy, later_depth = later.project(first.position + first.rays(pixels) * depth[:, None])
    places, wanted = np.column_stack([xy, 1.1 / later_depth]), np.column_stack([pixels, 1 / depth])
    viewpoint, seen = Viewpoint(SIZE), places.copy()
    seen[::4, 0] += 30
    for _ in range(3):
        viewpoint.fit(seen, wanted)
    assert viewpoint.to_first(places) == pytest.approx(wanted, abs=0.01)


@pytest.mark.parametrize("rotation", [90, -90, 180])
def test_phone_video_is_turned_evened_and_cropped(tmp_path, rotation):
    times = [0, 20, 45, 60, 200, 230, 400, 420, 440, 700]
    pictures = [np.full((75, 131, 3), 20 * i, np.uint8) for i in range(len(times))]
    for picture in pictures:
        picture[:30, :50] = 255, 0, 0
    path = phone_video(tmp_path / "IMG 0001.MOV", pictures, times, rotation)
    footage = read_footage(path, Framing(fps=20), no_progress)
    assert footage.size == ((128, 64) if rotation == 180 else (64, 128))
    nearest = np.abs(np.arange(13)[:, None] * 50 - times).argmin(axis=1)
    back = np.rot90(footage.frames, -rotation // 90, (1, 2)).astype(int)
    assert back[:, -4, -4, 1] == pytest.approx(20 * nearest, abs=3)
    assert back[:, 4, 4] == pytest.approx(np.tile([255, 0, 0], (13, 1)), abs=4)
    assert read_footage(path, Framing(), no_progress).fps == 24


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    with av.open(str(path := tmp_path / "old camera.avi"), "w") as container:
        container.metadata["title"] = "Caf? bleu"
        stream = container.add_stream("mpeg4", 24)
        for _ in range(5):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(mottled(480, 640), "rgb24")))
        container.mux(stream.encode())
    clean, data = read_footage(path, Framing(), no_progress).frames, path.read_bytes()
    assert b"Caf?" in data
    path.write_bytes(data.replace(b"Caf?", "Café".encode("cp1252")))
    assert np.array_equal(read_footage(path, Framing(), no_progress).frames, clean)


def test_a_fast_clip_is_thinned_and_its_depth_with_it(tmp_path):
    wide, depth = mottled(80, 140), tmp_path / "depth"
    frames = [wide[:, i : i + 100].copy() for i in range(24)]
    write_mp4(tmp_path / "fast.mp4", frames, (100, 80), 60)
    ramp = np.tile(np.linspace(250, 5, 50), (24, 40, 1))
    ramp[:6] = ramp[:6, :, ::-1]
    depth.mkdir()
    for number, nearness in enumerate(ramp):
        Image.fromarray((2e5 / (nearness + 50)).astype(np.uint16)).save(depth / f"{number}.png")
    write_mp4(tmp_path / "depth.mp4", np.uint8(ramp[..., None].repeat(3, 3)), (50, 40), 60)
    for given in (depth, tmp_path / "depth.mp4"):
        tracks = extract(tmp_path / "fast.mp4", tmp_path, "--start", 0.1, "--depth", given)
        report = json.loads((tmp_path / "report.json").read_text())
        assert (report["fps"], report["source_frames"]) == (30, list(range(6, 23, 2)))
        gone = (tracks["visible_xy"][8] - tracks["visible_xy"][0])[tracks["visible_shown"][8]]
        assert np.median(gone, axis=0) == pytest.approx([-16 * 0.96, 0], abs=0.5)
        blue = read_video(tmp_path / "visible.mp4")[0, ..., 2]
        assert blue[:, :10].mean() > 200 > 50 > blue[:, -10:].mean()


@pytest.mark.parametrize("size", [(2048, 32), (32, 2048), (16, 16)])
def test_extreme_shapes_are_tracked(tmp_path, size):
    write_mp4(tmp_path / "clip.mp4", [mottled(*size[::-1])] * 5, size, 24)
    assert extract(tmp_path / "clip.mp4", tmp_path)["visible_shown"].mean() > 0.95


def test_a_still_clip_a_blank_one_and_a_cut(tmp_path, capsys):
    one, other = mottled(64, 64), mottled(64, 64, 1)
    for picture in (one, 0 * one):
        write_mp4(tmp_path / "clip.mp4", [picture] * 5, (64, 64), 24)
        tracks = extract(tmp_path / "clip.mp4", tmp_path)
        assert np.ptp(tracks["visible_xy"], axis=0).max() < 0.1 and tracks["visible_shown"].all()
        assert tracks["emergent_xy"].shape == (5, 0, 2)
        assert read_video(tmp_path / "emergent.mp4").max() < 4
    assert "cut" not in capsys.readouterr().out
    write_mp4(tmp_path / "clip.mp4", [one] * 3 + [other] * 2, (64, 64), 24)
    extract(tmp_path / "clip.mp4", tmp_path)
    assert "lost at frame 3" in capsys.readouterr().out


def test_a_folder_resumes_skips_and_feeds_the_trainer(tmp_path, monkeypatch, capsys):
    clips = tmp_path / "clips"
    output = clips / "set"
    for seed, name in enumerate(("a.mp4", "a.MOV", "é b.mp4", "more/a.mp4")):
        panning(clips / name, 7, seed)
    (clips / "é b.txt").write_text("A café\r\nwall\r\n", "utf-8-sig")
    (clips / "more" / "a.txt").write_text("Gravel", "utf-8-sig")
    (clips / "broken.mp4").write_bytes((clips / "a.mp4").read_bytes()[:900])
    (clips / "._a.mp4").write_bytes(b"macOS")
    real, ran = outputs.extract_clip, []

    def stopped_at_the_second(job, folder):
        ran.append(job.video.name)
        if len(ran) == 2:
            raise KeyboardInterrupt
        return real(job, folder)

    monkeypatch.setattr(outputs, "extract_clip", stopped_at_the_second)
    assert main(["extract", str(clips), "-o", str(output)]) == 130
    assert len(read_entries(output / "metadata.json", output, 2)) == 1
    extract(clips, output)
    assert len(ran) == 6 and "broken.mp4" in capsys.readouterr().out.splitlines()[-2]
    assert list(json.loads((output / "skipped.json").read_text())) == ["broken.mp4"]
    entries = read_entries(output / "metadata.json", output, 2)
    assert sorted(entry.text for entry in entries) == ["", "", "A café wall", "Gravel"]
    assert len({entry.file_path for entry in entries}) == 4
    assert {read_video(file).shape for entry in entries for file in entry.files(output)} == {
        (5, 64, 64, 3)
    }
    target = read_video(output / "more" / "a" / "target.mp4").astype(int)
    assert np.abs(target - read_video(clips / "more" / "a.mp4")[:5]).mean() < 8

    ran[:] = ["", ""]
    panning(clips / "é b.mp4", 9)
    extract(clips, output)
    assert ran[2:] == ["broken.mp4", "é b.mp4"] and not list(output.rglob(".partial*"))


class Runs:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, capsys):
    clip, output = panning(tmp_path / "clip.mp4"), tmp_path / "out"
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile clip.mp4\n")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "none").mkdir()
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(Runs(tmp_path / "ran")))
    np.savez(tmp_path / "objects.npz", depth=np.array([Runs(tmp_path / "ran")]))
    arrays = {"few": np.ones((3, 8, 8)), "wide": np.ones((5, 8, 16)), "zero": np.zeros((5, 8, 8))}
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
    for video, flags, words in (
        ("missing.mp4", (), "no file"),
        ("list.mp4", (), "Cannot read"),
        ("empty.mp4", (), "Cannot read"),
        ("none", (), "no clips"),
        (clip, ("--start", 9), "0 frames"),
        (clip, ("--fps", "nan"), "fps is nan"),
        (clip, ("--frames", 5000), "5 to 1001"),
        (clip, ("--width", 4096), "limit is 59 frames"),
        (clip, ("--depth", tmp_path / "pickle.npy"), "Cannot read"),
        (clip, ("--depth", tmp_path / "objects.npz"), "Cannot read"),
        (clip, ("--depth", tmp_path / "few.npy"), "has 3 frames"),
        (clip, ("--depth", tmp_path / "wide.npy"), "same view"),
        (clip, ("--depth", tmp_path / "zero.npy"), "is empty"),
        (clip, ("--depth", clip), "in colour"),
        (clip, ("--tracks", tmp_path / "few.npy"), "no array coords"),
    ):
        assert words in refusal(capsys, tmp_path / video, output, *flags)
    assert not output.exists() and not (tmp_path / "ran").exists()
    assert "overwrite" in refusal(capsys, shutil.copy(clip, tmp_path / "target.mp4"), tmp_path)
    assert "folder of its own" in refusal(capsys, tmp_path, tmp_path)


def test_a_missing_opencv_gets_a_message_and_breaks_no_import(tmp_path):
    shot = EXAMPLE_SHOT.parent / "bottle" / "shot.json"
    script = (
        "import sys; sys.modules['cv2'] = None; import vimf_core.motion.extract.flow;"
        "from vimf_core.cli import main; sys.exit(main(['simulate', sys.argv[1], '-o', 'out']))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, shot], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2 and "pip install opencv-python-headless" in done.stderr
