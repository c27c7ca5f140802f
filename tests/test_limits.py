"""The command line at its limits, with damaged files, on a full disk and when it is killed."""

import json
import pickle
import signal
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from test_cli import BALL, example, report, run

from vimf_core.cli import main
from vimf_core.common import InputError
from vimf_core.export.stored_run import read_expectation
from vimf_core.scene.authors import ROLLOUT_FILE
from vimf_core.scene.files import checked_mesh
from vimf_core.scene.pickles import read_plain_pickle
from vimf_core.scene.saved import read_scene
from vimf_core.scene.spec import ObjectSpec

ROOT = Path(__file__).resolve().parents[1]
PUSH = {"object": 1, "toward": 2}
TINY = {"width": 96, "height": 64, "frames": 9}
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")


def png_header(path, width, height):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = struct.pack(">4sIIBBBBB", b"IHDR", width, height, 8, 2, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT"))


@pytest.mark.parametrize(
    ("shot", "cause"),
    [
        ({"bodies": [BALL] * 501}, "at most 500"),
        (example(masks=["masks.png"] * 256), "limit is 255"),
        (example(pushes=[PUSH] * 256), "at most 255"),
        (example(image="huge.png"), "make it smaller"),
        (example(video={"frames": 1002}), "at most 1001"),
        (example(video={"width": 4097}), "4096"),
        (example(video={"megapixels": 17}), "video.megapixels"),
        (example(video={"frames": 500, "fps": 4}), "limit is 120"),
        (example(pushes=[PUSH | {"speed": 201}]), "200"),
        (example(pushes=[{"object": 1, "spin": [0, 2001, 0]}]), "2000"),
        (example(pushes=[{"object": 1, "direction": "left", "distance": 1001}]), "1000"),
        (example(pushes=[{"object": 1, "to": [640, 350]}]), "shares of the photo"),
        (example(size_m=1001), "1000"),
        (example(camera={"intrinsics": [0.9, 1.6, 0.5, 0.5]}), "camera.intrinsics[0]"),
        (rb'{"image": "my\photo.jpg"}', "write paths with /"),
        (rb'{"image": "my\table.jpg", "masks": "masks.png"}', "write / in place of"),
        (example(image="x" * 5000), "too long"),
    ],
)
def test_it_is_refused_before_anything_is_allocated(shot, cause, tmp_path, capsys):
    png_header(tmp_path / "huge.png", 20_000, 20_000)
    assert run("run", {}, tmp_path) == 2, "imports what the next run needs"
    capsys.readouterr()
    tracemalloc.start()
    status = run("run", shot, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (line,) = capsys.readouterr().err.splitlines()
    assert status == 2 and cause in line and peak < 15e6


def test_a_video_in_place_of_the_shot_is_not_read_whole(tmp_path, capsys):
    with (tmp_path / "clip.mp4").open("wb") as file:
        file.truncate(20_000_000)
    assert run("run", tmp_path / "clip.mp4", tmp_path) == 2
    assert "limit of 10 MB" in capsys.readouterr().err


def test_too_many_faces_and_too_many_steps(tmp_path, capsys):
    with pytest.raises(InputError, match="reduce it to 10000000"):
        checked_mesh(np.eye(3), np.broadcast_to([0, 1, 2], (10_000_001, 3)), "a")
    pytest.importorskip("fuzzing").write_authors_folder(tmp_path)
    assert run("simulate", tmp_path, tmp_path) == 0
    with zipfile.ZipFile(tmp_path / ROLLOUT_FILE, "w") as archive:
        for step in range(4002):
            archive.writestr(f"step_{step}.npy", b"")
    assert run("simulate", tmp_path, tmp_path) == 2
    assert "limit of 120 s" in capsys.readouterr().err


def test_two_entries_for_one_object_are_refused(tmp_path, capsys):
    assert run("simulate", example(objects={"1": {"mass": 1}, "01": {"name": "a"}}), tmp_path) == 2
    assert "two entries for object 1" in capsys.readouterr().err


@pytest.mark.parametrize("held", [True, 1, "True", "yes"])
def test_what_is_held_is_in_the_air_however_it_is_spelt(held):
    assert ObjectSpec(held=held).airborne and not ObjectSpec(held="no").airborne


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pickled_arrays_come_back(protocol, tmp_path):
    ragged = np.array([[1], [2, 3]], object)
    values = [np.arange(6, dtype=">i4").reshape(2, 3).T, np.array([b"cube"]), np.int64(3), ragged]
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(values, protocol))
    found = read_plain_pickle(tmp_path / "a.pkl")
    assert [np.asarray(each).tolist() for each in found] == [each.tolist() for each in values]


@posix
def test_damaged_input_gets_only_messages_under_a_memory_cap(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, ROOT / "benchmarks" / "fuzzing.py", "60"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = [line.split("|")[2:4] for line in done.stdout.splitlines()[3:]]
    assert len(rows) == 5 and all(int(count) for row in rows for count in row)


def contents(folder):
    return {path.name: path.read_bytes() for path in (folder / "out").iterdir()}


def again(folder, first):
    """Runs another shot over the outputs of one, in a process that starts with the code `first`."""
    assert run("run", {"bodies": [BALL], "video": TINY}, folder) == 0
    before = contents(folder)
    shot = {"bodies": [BALL | {"name": "böll", "velocity": [1, 0, 0]}], "video": TINY}
    (folder / "shot.json").write_text(json.dumps(shot))
    code = f"import sys\nfrom vimf_core import cli\n{first}\nsys.exit(cli.main())"
    command = [sys.executable, "-B", "-c", code, "run", folder / "shot.json", "-o", folder / "out"]
    return before, subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def before_the_draft(statement):
    return (
        "import os, resource\nfrom vimf_core.export import videos\ndraw = videos.draft_frames\n"
        f"def frames(clip):\n    {statement}\n    yield from draw(clip)\n"
        "videos.draft_frames = frames"
    )


FULL = "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"


@posix
@pytest.mark.parametrize("first", [f"import resource\n{FULL}", before_the_draft(FULL)])
def test_a_full_disk_gets_one_line_and_leaves_the_earlier_outputs(first, tmp_path):
    before, done = again(tmp_path, first)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and "free some space" in line
    assert contents(tmp_path) == before


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_kill_leaves_the_earlier_outputs(name, tmp_path):
    number = int(getattr(signal, name))
    usual = "import signal\nsignal.signal(2, signal.default_int_handler)\n"
    before, done = again(tmp_path, usual + before_the_draft(f"os.kill(os.getpid(), {number})"))
    assert done.returncode == (-number if name == "SIGKILL" else 128 + number) and not done.stderr
    left = contents(tmp_path)
    assert before == {k: v for k, v in left.items() if name != "SIGKILL" or k[0] != "."}
    assert run("run", tmp_path / "shot.json", tmp_path) == 0
    assert contents(tmp_path).keys() == before.keys()


def test_a_console_that_cannot_show_a_name_still_gets_the_notes(tmp_path):
    _, done = again(tmp_path, "sys.stdout.reconfigure(encoding='ascii')")
    assert done.returncode == 0 and r"b\xf6ll" in done.stdout
    assert report(tmp_path)["objects"][0]["name"] == "böll"


def test_a_folder_in_an_outputs_place_stops_the_run_before_it_writes(tmp_path, capsys):
    (tmp_path / "out" / "rollout.npz").mkdir(parents=True)
    assert run("simulate", {"bodies": [BALL]}, tmp_path) == 2
    assert "is a folder" in capsys.readouterr().err and len(list(tmp_path.glob("out/*"))) == 1


def test_bodies_past_number_255_keep_their_own_numbers_in_every_file(tmp_path):
    places = [(0.1 * (k % 20), 0.02, 0.1 * (k // 20)) for k in range(260)]
    cubes = [{"shape": "box", "size": [0.04] * 3, "position": at} for at in places]
    video = {"width": 640, "height": 480, "frames": 5}
    shot = {"bodies": cubes, "camera": {"pitch_deg": 70}, "video": video}
    shot["pushes"] = [{"object": 260, "direction": "right", "speed": 1}]
    assert run("run", shot, tmp_path) == 0
    out = tmp_path / "out"
    assert np.unique(Image.open(out / "labels.png")).tolist() == list(range(261))
    own = read_expectation(out).silhouettes
    assert own.numbers[own.moves].tolist() == [260] and (own.labels == 260).any()
    assert main(["lift", str(tmp_path / "shot.json"), "-o", str(out / "a.vimf")]) == 0
    assert read_scene(out / "a.vimf").numbers[-1] == 260
