"""A folder holds the outputs of one run, and nothing of the user's is ever removed from it."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from comfyui_server import ROOT
from test_cli import BALL, report, run
from test_extract import panning
from test_limits import again, before_the_draft, contents, posix

from vimf_core.cli import main
from vimf_core.export import videos
from vimf_core.export.folder_lock import locked_folder

TINY = {"width": 64, "height": 64, "frames": 5}
FIRST = {"bodies": [BALL], "video": TINY}
SECOND = {"bodies": [BALL | {"name": "second", "velocity": [1, 0, 0]}], "video": TINY}
SIMULATED = {"rollout.npz", "scene.glb", "report.json"}


def assert_one_run(folder, *besides):
    """The report lists all that is there, with the right digests."""
    listed, found = report(folder)["files"], contents(folder)
    assert found.keys() == {*listed, *besides}
    for name in listed.keys() - {"report.json"}:
        assert hashlib.sha256(found[name]).hexdigest() == listed[name]


def as_released(folder):
    """Makes the report that of version 0.4, which lists no files."""
    path, content = folder / "out" / "report.json", report(folder)
    written = path.stat().st_mtime_ns
    del content["files"]
    path.write_text(json.dumps(content))
    os.utime(path, ns=(written, written))


def edit(path):
    path.write_bytes(b"mine")
    later = path.stat().st_mtime + 1
    os.utime(path, (later, later))


@pytest.fixture(params=["today's", "released"])
def earlier(request, tmp_path):
    assert run("run", FIRST, tmp_path) == 0
    if request.param == "released":
        as_released(tmp_path)
    return tmp_path


@pytest.mark.parametrize("command", ["simulate", "run"])
def test_the_last_runs_files_all_go(earlier, command):
    (earlier / "out" / "notes.txt").write_text("mine")
    assert run(command, SECOND, earlier) == 0
    assert_one_run(earlier, "notes.txt")
    assert report(earlier)["objects"][0]["name"] == "second"
    assert (report(earlier)["files"].keys() == SIMULATED) == (command == "simulate")


def test_an_edited_file_is_neither_removed_nor_overwritten(earlier, capsys):
    edit(earlier / "out" / "draft.mp4")
    before = contents(earlier)
    assert run("run", SECOND, earlier) == 2 and contents(earlier) == before
    assert "(draft.mp4); move or delete" in capsys.readouterr().err
    assert run("simulate", SECOND, earlier) == 0
    assert "draft.mp4 is not from this run" in capsys.readouterr().out
    assert_one_run(earlier, "draft.mp4")
    assert contents(earlier)["draft.mp4"] == b"mine"


@pytest.mark.parametrize("name", ["draft.mp4", "report.json", "scene.glb"])
def test_the_users_own_file_is_not_overwritten(name, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text('{"files": {"draft.mp4": 1}}')
    before = contents(tmp_path)
    assert run("run", FIRST, tmp_path) == 2 and contents(tmp_path) == before


def test_an_annotated_report_is_the_users(tmp_path):
    assert run("simulate", FIRST, tmp_path) == 0
    (tmp_path / "out" / "report.json").write_text(json.dumps(report(tmp_path) | {"liked": True}))
    assert run("simulate", SECOND, tmp_path) == 2 and report(tmp_path)["liked"]


def test_a_file_that_arrives_during_the_run_is_kept(tmp_path, monkeypatch):
    def drawing(clip, draw=videos.draft_frames):
        (tmp_path / "out" / "draft.mp4").write_bytes(b"mine")
        return draw(clip)

    monkeypatch.setattr(videos, "draft_frames", drawing)
    assert run("run", FIRST, tmp_path) == 2 and contents(tmp_path) == {"draft.mp4": b"mine"}


def test_an_earlier_output_that_the_shot_reads_is_kept(tmp_path):
    shot = {
        "image": "photo.jpg",
        "masks": "masks.png",
        "video": {"width": 640, "height": 352, "frames": 5},
    }
    assert run("run", shot, tmp_path) == 0
    assert run("simulate", shot | {"masks": "out/labels.png"}, tmp_path) == 0
    assert_one_run(tmp_path, "labels.png")


def test_a_report_cannot_have_other_files_removed(tmp_path):
    assert run("simulate", FIRST, tmp_path) == 0
    content = report(tmp_path)
    for name in ("../mine.txt", "mine.txt"):
        (tmp_path / "out" / name).write_bytes(b"mine")
        content["files"][name] = hashlib.sha256(b"mine").hexdigest()
    (tmp_path / "out" / "report.json").write_text(json.dumps(content))
    assert run("simulate", SECOND, tmp_path) == 0
    assert len(list(tmp_path.rglob("mine.txt"))) == 2


def test_a_copied_folder_is_known_by_its_list_and_refused_without_one(tmp_path):
    assert run("run", FIRST, tmp_path) == 0
    shutil.copytree(tmp_path / "out", tmp_path / "copy" / "out", copy_function=shutil.copyfile)
    assert run("simulate", SECOND, tmp_path / "copy") == 0
    assert contents(tmp_path / "copy").keys() == SIMULATED
    as_released(tmp_path)
    for path in (tmp_path / "out").iterdir():
        os.utime(path, (1e9, 1e9))
    before = contents(tmp_path)
    assert run("simulate", SECOND, tmp_path) == 2 and contents(tmp_path) == before


def test_videos_that_have_lost_their_report_get_no_other(earlier):
    for name in SIMULATED:
        (earlier / "out" / name).unlink()
    before = contents(earlier)
    assert run("simulate", SECOND, earlier) == 2 and contents(earlier) == before


def test_of_two_overlapping_runs_the_second_stops(tmp_path, monkeypatch):
    (tmp_path / "second.json").write_text(json.dumps(SECOND))
    line = ["-m", "vimf_core", "simulate", tmp_path / "second.json", "-o", tmp_path / "out"]
    others = []

    def drawing(clip, draw=videos.draft_frames):
        others.append(subprocess.run([sys.executable, *line], cwd=ROOT, capture_output=True))
        return draw(clip)

    monkeypatch.setattr(videos, "draft_frames", drawing)
    assert run("run", FIRST, tmp_path) == 0
    assert others[0].returncode == 2 and b"Another run is writing" in others[0].stderr
    assert_one_run(tmp_path)
    assert report(tmp_path)["objects"][0]["name"] is None


@pytest.mark.parametrize("command", ["example", "pairs", "extract .", "train-video list.json"])
def test_other_commands_keep_out_of_a_folder_in_use(command, tmp_path, capsys):
    with locked_folder(tmp_path / "out"):
        assert main([*command.split(), "-o", str(tmp_path / "out")]) == 2
    assert "Another run is writing" in capsys.readouterr().err and not any(tmp_path.iterdir())


@pytest.mark.parametrize("released", [False, True])
def test_extract_and_simulate_replace_each_others_files(earlier, released):
    assert main(["extract", str(panning(earlier / "clip.mp4")), "-o", str(earlier / "out")]) == 0
    assert_one_run(earlier)
    if released:
        as_released(earlier)
    assert run("simulate", SECOND, earlier) == 0 and contents(earlier).keys() == SIMULATED


@pytest.mark.parametrize(
    ("source", "name"), [("clips/a.mp4", "target.mp4"), ("clips", "metadata.json")]
)
def test_extract_overwrites_nothing_of_the_users(source, name, tmp_path):
    for folder in ("clips", "out"):
        (tmp_path / folder).mkdir()
    panning(tmp_path / "clips" / "a.mp4")
    (tmp_path / "out" / name).write_bytes(b"mine")
    assert main(["extract", str(tmp_path / source), "-o", str(tmp_path / "out")]) == 2
    assert contents(tmp_path) == {name: b"mine"}


KILL_AT_A_RENAME = """
import itertools, os, pathlib
real, calls = pathlib.Path.replace, itertools.count()
pathlib.Path.replace = lambda *both: os.kill(os.getpid(), 9) if next(calls) == {} else real(*both)
"""


@posix
@pytest.mark.parametrize("rename", [1, 4, 13, 18])
def test_a_kill_among_the_renames_mixes_nothing_and_blocks_nothing(rename, tmp_path):
    before, done = again(tmp_path, KILL_AT_A_RENAME.format(rename))
    assert done.returncode == -signal.SIGKILL
    left = {name: data for name, data in contents(tmp_path).items() if name[0] != "."}
    assert left == before or "report.json" not in left
    assert run("simulate", SECOND, tmp_path) == 0
    assert contents(tmp_path).keys() == SIMULATED


def test_a_file_that_a_player_holds_leaves_the_earlier_outputs(earlier, monkeypatch, capsys):
    """Windows refuses to rename it."""
    before = contents(earlier)

    def refusing(path, target, replace=Path.replace):
        if path.name == "draft.mp4":
            raise PermissionError(13, "The file is being used by another process")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    assert run("run", SECOND, earlier) == 2 and contents(earlier) == before
    assert "draft.mp4 is in use" in capsys.readouterr().err


LITTLE_MEMORY = (
    "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize(); "
    "resource.setrlimit(resource.RLIMIT_AS, (used + {} * 2**20,) * 2)"
)
LARGE_VIDEO = """
import numpy, resource
from vimf_core.export import videos
from vimf_core.export.mp4 import write_mp4
def large(path, *_):
    frames = [numpy.zeros((4096, 4096, 3), numpy.uint8)] * 5
    {}
    write_mp4(path, frames, (4096, 4096), 24)
videos.write_mp4 = large
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space as Linux does")
@pytest.mark.parametrize(
    "first",
    [
        LARGE_VIDEO.format(LITTLE_MEMORY.format(60)),
        LARGE_VIDEO.format(LITTLE_MEMORY.format(170)),
        before_the_draft(LITTLE_MEMORY.format(500) + "; bytes(2**30)"),
    ],
    ids=["opening the encoder", "encoding", "drawing"],
)
def test_running_out_of_memory_gets_one_line_and_leaves_the_earlier_outputs(first, tmp_path):
    before, done = again(tmp_path, first)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and "Out of memory; lower the shot's video.width" in line
    assert contents(tmp_path) == before
