"""A saved scene gives the very same take as the scene that was saved."""

import json
from pathlib import Path

import numpy as np
import pytest
import trimesh
from comfyui_server import find, node, up_to, workflow
from helpers import read_video, shared
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from test_cli import BALL

from vimf_core.cli import main
from vimf_core.common import InputError
from vimf_core.example import EXAMPLE_SHOT
from vimf_core.scene.saved import read_scene, write_scene

EXAMPLES = EXAMPLE_SHOT.parent
VIDEO = {"width": 256, "height": 160, "frames": 9, "fps": 6, "time_scale": 1}
SHOVE = [{"object": 1, "direction": "right", "speed": 1.5}]


def with_paths(shot, folder):
    return shot | {
        key: str(folder / shot[key]) for key in ("image", "masks", "depth") if key in shot
    }


def assert_same_take(shot, folder):
    shot = shot | {"video": VIDEO}
    saved = {"scene": "scene.vimf", "pushes": shot["pushes"], "video": VIDEO}
    if move := shot.get("camera", {}).get("move"):
        saved["camera"] = {"move": move}
    for name, content in (("lifted", shot), ("saved", saved)):
        (folder / f"{name}.json").write_text(json.dumps(content))
    assert main(["lift", str(folder / "lifted.json"), "-o", str(folder / "scene.vimf")]) == 0
    for name in ("lifted", "saved"):
        assert main(["run", str(folder / f"{name}.json"), "-o", str(folder / name)]) == 0
    lifted, saved = folder / "lifted", folder / "saved"
    assert np.ptp(np.load(lifted / "rollout.npz")["positions"], axis=0).any()
    for name in ("rollout.npz", "tracks.npz"):
        np.testing.assert_equal(dict(np.load(lifted / name)), dict(np.load(saved / name)))
    for name in ("draft.mp4", "visible.mp4", "emergent.mp4"):
        assert np.array_equal(read_video(lifted / name), read_video(saved / name))
    for name in ("scene.glb", "labels.png", "check.png"):
        assert (lifted / name).read_bytes() == (saved / name).read_bytes()


@pytest.mark.parametrize("name", [".", "cups", "bottle"])
def test_examples(name, tmp_path):
    shot = json.loads((EXAMPLES / name / "shot.json").read_text())
    assert_same_take(with_paths(shot, EXAMPLES / name), tmp_path)


@pytest.mark.parametrize("name", ["melons", "tubs"])
def test_real_photos_with_and_without_depth(name, tmp_path):
    path = shared(f"photos/{name}/shot.json")
    assert_same_take(with_paths(json.loads(path.read_text()), path.parent), tmp_path)


def test_a_supplied_mesh_in_a_photo(tmp_path):
    trimesh.creation.icosahedron().export(tmp_path / "die.stl")
    shot = with_paths(json.loads(EXAMPLE_SHOT.read_text()), EXAMPLES)
    assert_same_take(shot | {"objects": {"1": {"shape": "die.stl"}}, "pushes": SHOVE}, tmp_path)


def test_plain_bodies_with_an_open_mesh_and_an_oval_one(tmp_path):
    cone = trimesh.creation.cone(1, 2).apply_translation((30, -4, 7))
    trimesh.Trimesh(cone.vertices, cone.faces[5:]).export(tmp_path / "cone.obj")
    bodies = [
        {"shape": "cone.obj", "size": [0.2, 0.2, 0.3], "position": [0, 0.3, 0]},
        BALL | {"size": [0.1, 0.2, 0.3], "position": [0.4, 0.2, 0]},
    ]
    assert_same_take({"bodies": bodies, "pushes": SHOVE}, tmp_path)


def test_save_scene_and_load_scene_keep_the_fall_of_the_cups(comfyui):
    graph = up_to(workflow("camera_move"), "Lift3D")
    lift = [find(graph, "Lift3D"), 0]
    graph["save"] = node("VIMFSaveScene", scene=lift, filename_prefix="cups")
    (file,) = comfyui.run(graph)["save"]["scenes"]
    graph["load"] = node("VIMFLoadScene", file=f"{file['filename']} [output]")
    shot = json.dumps({"pushes": [{"object": 1, "toward": 4, "speed": 1.5}], "video": VIDEO})
    for name, scene in (("lifted", lift), ("loaded", ["load", 0])):
        graph[f"{name} shot"] = node("VIMFShot", shot=shot, scene=scene)
        graph[name] = node("VIMFDraft", clip=[f"{name} shot", 0])
    first, second = comfyui.values(graph, first=["lifted", 0], second=["loaded", 0])
    assert (first[0] != first[-1]).any() and np.array_equal(first, second)


@pytest.mark.parametrize("key", ["1.volume", "1.inertia"])
@pytest.mark.parametrize("factor", [0, -1, 1e6, np.nan])
def test_a_stored_volume_or_inertia_must_be_the_meshs(key, factor, tmp_path):
    path = tmp_path / "scene.vimf"
    write_scene(read_scene(Path(__file__).with_name("stored") / "version_1.vimf"), path)
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    arrays = load_file(path)
    save_file(arrays | {key: arrays[key] * factor}, tmp_path / "bad.vimf", metadata)
    with pytest.raises(InputError, match="damaged"):
        read_scene(tmp_path / "bad.vimf")
