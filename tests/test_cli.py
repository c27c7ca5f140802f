import json
import os
import pickle
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from helpers import G, read_video, shared
from PIL import Image

from vimf_core.cli import main
from vimf_core.example import EXAMPLE_SHOT

BALL = {"shape": "sphere", "size": [0.1, 0.1, 0.1], "position": [0, 2, 0]}
SMALL = {"width": 320, "height": 192, "frames": 21}


def run(command, shot, folder):
    """`shot` is a path, or the content of a file that goes beside the example's pictures."""
    if isinstance(shot, dict | bytes):
        for name in ("photo.jpg", "masks.png"):
            shutil.copy(EXAMPLE_SHOT.with_name(name), folder)
        content = shot if isinstance(shot, bytes) else json.dumps(shot).encode()
        shot = folder / "shot.json"
        shot.write_bytes(content)
    return main([command, str(shot), "-o", str(folder / "out")])


def report(folder):
    return json.loads((folder / "out" / "report.json").read_text())


def example(**changes):
    return json.loads(EXAMPLE_SHOT.read_text()) | {"video": SMALL} | changes


def test_run_writes_the_public_contract(tmp_path):
    assert run("run", example(video=SMALL | {"frames": 22, "fps": 4}), tmp_path) == 0
    out = tmp_path / "out"
    rollout, tracks = np.load(out / "rollout.npz"), np.load(out / "tracks.npz")
    shapes = {
        "times": (21,),
        "positions": (21, 5, 3),
        "quaternions": (21, 5, 4),
        "pixels": (21, 5, 2),
    }
    assert {key: rollout[key].shape for key in rollout} == shapes
    for stream in ("visible", "emergent"):
        count = len(tracks[f"{stream}_object"])
        assert tracks[f"{stream}_xy"].shape == (21, count, 2)
        assert tracks[f"{stream}_shown"].shape == (21, count)
    for name in ("visible", "emergent", "draft"):
        video = read_video(out / f"{name}.mp4")
        assert video.shape == (21, 192, 320, 3) and video[-1].any()
    x, y = rollout["pixels"][0].astype(int).T
    assert np.array(Image.open(out / "labels.png"))[y, x].tolist() == [1, 2, 3, 4, 5]
    assert (rollout["positions"][-1, 1:, 1] < 0.03).all()
    found = report(tmp_path)
    assert found["pushes"][0]["met"] and "snapped from 22 to 21" in found["notes"][0]
    assert rollout["times"][-1] == pytest.approx(5 * found["video"]["time_scale"])


def test_simulate_takes_plain_bodies_and_snaps_no_frames(tmp_path):
    trimesh.creation.cone(1, 2).export(tmp_path / "cone.stl")
    cone = {"shape": "cone.stl", "size": [0.2, 0.2, 0.3], "position": [1, 0.3, 0]}
    shot = {"bodies": [BALL, cone], "video": {"frames": 50, "fps": 100, "time_scale": 1}}
    assert run("simulate", shot, tmp_path) == 0
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {"rollout.npz", "scene.glb", "report.json"}
    rollout = np.load(tmp_path / "out" / "rollout.npz")
    assert rollout["positions"][:, 0, 1] == pytest.approx(2 - G / 2 * (np.arange(50) / 100) ** 2)
    assert 0.04 < rollout["positions"][-1, 1, 1] < 0.2


def test_the_gltf_holds_bodies_camera_and_animation(tmp_path):
    assert run("run", {"bodies": [BALL], "video": SMALL}, tmp_path) == 0
    path = tmp_path / "out" / "scene.glb"
    assert trimesh.load(path).bounds.mean(axis=0) == pytest.approx([0, 2, 0], abs=1e-4)
    data = path.read_bytes()
    (size,) = struct.unpack_from("<I", data, 12)
    tree = json.loads(data[20 : 20 + size])
    assert tree["cameras"] and tree["images"]
    keys = tree["accessors"][tree["animations"][0]["samplers"][0]["output"]]
    start = 28 + size + tree["bufferViews"][keys["bufferView"]]["byteOffset"]
    positions = np.frombuffer(data, "<f4", 3 * keys["count"], start).reshape(-1, 3)
    expected = np.load(tmp_path / "out" / "rollout.npz")["positions"][:, 0]
    assert positions == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_shots_as_windows_saves_them(encoding, tmp_path):
    text = json.dumps({"bodies": [BALL | {"name": "böll"}], "video": SMALL}, ensure_ascii=False)
    assert run("simulate", text.encode(encoding), tmp_path) == 0
    assert report(tmp_path)["objects"][0]["name"] == "böll"


@pytest.mark.parametrize(
    ("shot", "cause"),
    [
        (b"{", "not valid JSON at line 1"),
        (b"[]", "give an object"),
        (b'{"seed": 1, "seed": 2}', "'seed' is given twice"),
        ({}, "'image' and 'masks' or 'select', or else 'bodies'"),
        (example(pushs=[]), "did you mean 'pushes'"),
        (example(image="missing.png"), "no file"),
        (example(image="shot.json"), "Cannot read"),
        (example(masks="photo.jpg"), "looks like a photo"),
        (example(depth="photo.jpg"), "grey picture"),
        (example(pushes=[{"object": 9, "toward": 1}]), "no object 9"),
        (example(pushes=[{"object": 1}]), "pushes[0]: a push needs"),
        (example(objects={"1": {"material": "ruber"}}), "did you mean 'rubber'"),
        (example(objects={"1": {"fixed": True}}), "which is fixed"),
        (example(video={"frames": 10**9}), "video.frames"),
        (example(video={"frames": 1005}), "at most 1001 frames"),
        (example(size_m=float("nan")), "size_m"),
        ({"bodies": [BALL, BALL]}, "object 1 is deep inside object 2"),
        ({"bodies": [BALL | {"position": [0, 0, 2]}]}, "deep inside the ground"),
        ({"bodies": [BALL | {"inertia": [1, 1, 1]}]}, "cannot belong to its mass"),
        ({"bodies": [BALL | {"shape": "spere"}]}, "did you mean 'sphere'"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(shot, cause, tmp_path, capsys):
    assert run("run", shot, tmp_path) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("masks", ["out/labels.png", "out\\labels.png"])
def test_an_input_is_never_overwritten(masks, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    shutil.copy(EXAMPLE_SHOT.with_name("masks.png"), tmp_path / "out" / "labels.png")
    assert run("run", example(masks=masks), tmp_path) == 2
    assert "overwrite the input" in capsys.readouterr().err


def test_the_module_runs_without_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")
    (tmp_path / "shot.json").write_text(json.dumps({"bodies": [BALL], "video": SMALL}))
    paths = os.pathsep.join([str(tmp_path), str(EXAMPLE_SHOT.parents[2])])
    command = [sys.executable, "-m", "vimf_core", "run", "shot.json", "-o", "out"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, check=True)
    assert read_video(tmp_path / "out" / "draft.mp4").std() > 10


def test_an_authors_folder_is_replayed(tmp_path):
    folder = shared("authors-scene")
    assert run("simulate", folder, tmp_path) == 0
    rollout = np.load(tmp_path / "out" / "rollout.npz")
    stored = np.load(folder / "rollout" / "rollout_positions.npz")
    travel = (stored["step_167"] - stored["step_0"])[:100].mean(axis=0)
    ours = rollout["positions"][-1, 0] - rollout["positions"][0, 0]
    assert rollout["times"][-1] == pytest.approx(167 * 0.03)
    assert np.linalg.norm(ours) == pytest.approx(np.linalg.norm(travel), rel=0.05)


def test_a_pickle_in_an_authors_folder_cannot_run_code(tmp_path, capsys):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    folder = shutil.copytree(
        shared("authors-scene"), tmp_path / "in", copy_function=shutil.copyfile
    )
    (folder / "trial" / "phases_dict.pkl").write_bytes(pickle.dumps(MakesAFolder()))
    assert run("simulate", folder, tmp_path) == 2
    assert "wants to run" in capsys.readouterr().err
    assert not (tmp_path / "made").exists()


def real_photo(name, folder):
    assert run("simulate", shared(f"photos/{name}/shot.json"), folder) == 0
    assert report(folder)["pushes"][0]["met"]
    return np.load(folder / "out" / "rollout.npz")


def test_the_white_ball_sends_the_yellow_one_off(tmp_path):
    x = real_photo("pool", tmp_path)["pixels"][..., 0]
    assert x[-1, 1] - x[0, 1] > 400 and (x[:, 0] < x[:, 1]).all()
    assert x[1, 1] == x[0, 1]


def test_the_dominoes_fall_to_the_left_in_order(tmp_path):
    positions = real_photo("dominoes", tmp_path)["positions"]
    fallen = positions[..., 1] < 0.7 * positions[0, :, 1]
    assert fallen[-1].all() and (np.diff(fallen.argmax(axis=0)) < 0).all()
    assert (positions[-1, :, 0] < positions[0, :, 0]).all()


@pytest.mark.parametrize("name", ["melons", "rack", "cans", "tubs"])
def test_other_real_photos_meet_their_push(name, tmp_path):
    assert np.isfinite(real_photo(name, tmp_path)["positions"]).all()
