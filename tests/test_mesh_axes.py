"""Meshes among `bodies` whose up axis is not Y, and those that are stretched on purpose."""

import json

import numpy as np
import pytest
import trimesh
from comfyui_server import node

from vimf_core.cli import main
from vimf_core.scene.saved import read_scene

PROFILE = [(0, 0), (35, 0), (35, 150), (12, 190), (12, 240), (0, 240)]
MESHES = {
    "z-up": lambda: trimesh.creation.revolve(PROFILE),
    "y-up": lambda: turned(-90, (1, 0, 0)),
    "x-up": lambda: turned(90, (0, 1, 0)),
    "cone": lambda: trimesh.creation.cone(1, 2),
    "box": lambda: trimesh.creation.box((1, 2, 3)),
}


def turned(degrees, axis):
    turn = trimesh.transformations.rotation_matrix(np.radians(degrees), axis)
    return MESHES["z-up"]().apply_transform(turn)


def shot(folder, mesh, size, suffix=".stl", **settings):
    MESHES[mesh]().export(folder / f"{mesh}{suffix}")
    return {"bodies": [{"shape": mesh + suffix, "size": size, "position": [0, 1, 0]} | settings]}


def built(folder, *arguments, **settings):
    (folder / "shot.json").write_text(json.dumps(shot(folder, *arguments, **settings)))
    status = main(["lift", str(folder / "shot.json"), "-o", str(folder / "scene.vimf")])
    assert status in (0, 2)
    return None if status else read_scene(folder / "scene.vimf")


def narrow_end(found):
    """The direction in which the mesh reaches furthest from its centre of mass."""
    overhang = found.shapes[0].mesh.bounds.sum(axis=0) / found.shapes[0].size
    return np.sign(overhang.round(2)).tolist()


@pytest.mark.parametrize("suffix", [".stl", ".obj", ".ply", ".glb"])
@pytest.mark.parametrize("size", [(0.07, 0.24, 0.07), (0.08, 0.2, 0.08), (0.07, 0.45, 0.08)])
def test_a_z_up_bottle_stands_with_its_neck_up(size, suffix, tmp_path):
    found = built(tmp_path, "z-up", size, suffix)
    assert found.shapes[0].size == pytest.approx(size) and narrow_end(found) == [0, 1, 0]
    assert "Stood body 1 up" in found.notes[0]


@pytest.mark.parametrize(
    ("mesh", "size", "neck"),
    [
        *(("y-up", (0.07, tall, 0.07), [0, 1, 0]) for tall in (0.01, 0.05, 0.07, 0.24, 1)),
        ("y-up", (0.2, 0.2, 0.07), [0, 1, 0]),
        ("z-up", (0.07, 0.07, 0.24), [0, 0, 1]),
        ("z-up", (0.1, 0.07, 0.12), [0, 0, 1]),
        ("cone", (0.2, 0.2, 0.3), [0, 0, 1]),
        ("box", (0.3, 0.2, 0.1), [0, 0, 0]),
        ("box", (0.1, 0.3, 0.2), [0, 0, 0]),
    ],
)
def test_stretching_is_left_alone(mesh, size, neck, tmp_path):
    found = built(tmp_path, mesh, size)
    assert found.shapes[0].size == pytest.approx(size) and narrow_end(found) == neck
    assert not found.notes


@pytest.mark.parametrize(("mesh", "tall"), [("z-up", 0.1), ("x-up", 0.24)])
def test_an_unclear_axis_stops(mesh, tall, tmp_path, capsys):
    assert built(tmp_path, mesh, (0.07, tall, 0.07)) is None
    assert "set 'up' to 'z'" in capsys.readouterr().err


@pytest.mark.parametrize(("up", "neck"), [("Z", [0, 1, 0]), ("y", [0, 0, 1])])
def test_a_stated_axis_is_believed(up, neck, tmp_path):
    for mesh, tall in (("z-up", 0.1), ("z-up", 0.24), ("cone", 0.07)):
        assert narrow_end(built(tmp_path, mesh, (0.07, tall, 0.07), up=up)) == neck


def test_shot_from_json_stands_it_up(comfyui):
    given = shot(comfyui.base / "input", "z-up", (0.07, 0.24, 0.07), position=[0, 0.12, 0])
    given["video"] = {"frames": 5, "width": 320, "height": 320}
    graph = {
        "shot": node("VIMFShot", shot=json.dumps(given)),
        "masks": node("VIMFMasks", clip=["shot", 0], objects=""),
    }
    widths = comfyui.values(graph, masks=["masks", 0])[0][0].sum(axis=1)
    widths = widths[widths > 0]
    assert 2 * widths[len(widths) // 8] < widths[-len(widths) // 4]
