"""Lift 3D's inputs, and scenes in files, in a real ComfyUI."""

import json
import shutil

import numpy as np
import pytest
import trimesh
from comfyui_server import NodeFailed, find, inputs, node, up_to, workflow
from helpers import shared
from test_workflows import report, write_inputs

from vimf_core.example.scenarios import SCENARIOS

TRUTH = SCENARIOS["collision + domino"].scene()


def lifting(extra=None, **options):
    graph = up_to(workflow("motion_preview"), "PreviewAny") | (extra or {})
    inputs(graph, "VIMFPush").update(speed=0.3, toward="right")
    inputs(graph, "PGDSRollout").update(seconds=0.1)
    inputs(graph, "Lift3D").update({"fov_deg": 36, "pitch_deg": "14", "size_m": 0.11} | options)
    return graph


def objects(comfyui, graph):
    return {each["number"]: each for each in report(graph, comfyui.run(graph))["objects"]}


def adjust(comfyui, number, **options):
    required = comfyui.call("/object_info/VIMFObject")["VIMFObject"]["input"]["required"]
    defaults = {key: value.get("default", "auto") for key, (_, value) in required.items()}
    return node("VIMFObject", **defaults | {"object": number} | options)


@pytest.mark.parametrize("slot", [0, 1], ids=["Depth Anything 3", "picture"])
def test_depth_without_a_scale(comfyui, slot):
    write_inputs(comfyui, "da3", TRUTH)
    graph = lifting(
        {"depth": node("DA3FromFile", name="da3.npz")}, geometry=["depth", slot], pitch_deg="auto"
    )
    found = report(graph, comfyui.run(graph))
    assert (
        found["camera"]["pitch_deg"] == pytest.approx(14, abs=2.5)
        and found["surroundings"]["slabs"]
    )
    assert np.array([o["position"] for o in found["objects"]]) == pytest.approx(
        TRUTH.positions, abs=0.04
    )


def test_objects_are_picked_dropped_and_adjusted(comfyui):
    extra = {
        "block": node("PaddedBlockMesh"),
        "first": adjust(
            comfyui, 2, name="post", material="metal", friction=0, inertia="1e-3, 3e-4, 1e-3"
        ),
        "second": adjust(
            comfyui, 2, mesh=["block", 0], fixed=True, offset_y=0.05, adjustments=["first", 0]
        ),
    }
    found = objects(comfyui, lifting(extra, pick="1-3, 5", drop="3", adjustments=["second", 0]))
    assert list(found) == [1, 2, 5]
    assert [found[2][key] for key in ("name", "shape", "fixed", "friction", "restitution")] == [
        "post",
        "mesh",
        True,
        0,
        0.4,
    ]
    assert found[2]["position"] == pytest.approx(TRUTH.positions[1] + (0, 0.05, 0), abs=0.015)


def test_a_list_of_photos_works_and_a_batch_is_refused(comfyui):
    graph = lifting()
    example = find(graph, "VIMFExample")
    graph["two"] = node("RepeatImageBatch", image=[example, 0], amount=2)
    graph["list"] = node("RebatchImages", images=["two", 0], batch_size=1)
    inputs(graph, "Lift3D").update(image=["list", 0])
    assert len(comfyui.run(graph)[find(graph, "PreviewAny")]["text"]) == 2
    inputs(graph, "Lift3D").update(image=["two", 0])
    with pytest.raises(NodeFailed, match="Image From Batch"):
        comfyui.run(graph)


@pytest.mark.parametrize(
    "options", [{"objects": '{"1": {"shape": "../x.ply"}}'}, {"ground": '{"mask": "../x.png"}'}]
)
def test_settings_cannot_name_files(comfyui, options):
    with pytest.raises(NodeFailed, match="reads no files"):
        comfyui.run(lifting(**options))


def test_a_saved_scene_loads_and_exports(comfyui):
    graph = lifting()
    lift = find(graph, "Lift3D")
    graph["save"] = node("VIMFSaveScene", scene=[lift, 0], filename_prefix="vimf/scene")
    outputs = comfyui.run(graph)
    name = "{subfolder}/{filename} [output]".format(**outputs["save"]["scenes"][0])
    graph["save"]["inputs"]["filename_prefix"] = "../outside"
    with pytest.raises(NodeFailed, match="outside the output folder"):
        comfyui.run(graph)

    graph = (
        up_to(workflow("motion_preview"), "VIMFExport3D")
        | lifting()
        | {lift: node("VIMFLoadScene", file=name)}
    )
    graph["glb"] = node(
        "SaveGLB", mesh=[find(graph, "VIMFExport3D"), 0], filename_prefix="vimf/scene"
    )
    again = comfyui.run(graph)
    assert report(graph, again)["objects"] == report(graph, outputs)["objects"]
    model = trimesh.load(comfyui.base / "output" / "vimf" / again["glb"]["3d"][0]["filename"])
    assert len(model.geometry) == 6
    graph[lift] = node("VIMFLoadScene", file=f"../{name}")
    with pytest.raises(NodeFailed, match="outside ComfyUI"):
        comfyui.run(graph)


def test_the_authors_folder_replays(comfyui):
    shutil.copytree(
        shared("authors-scene"), comfyui.base / "input" / "theirs", copy_function=shutil.copyfile
    )
    settings = {"width": 320, "height": 0, "frames": 9, "fps": 2, "time_scale": 1}
    graph = {
        "load": node("VIMFLoadAuthorsScene", folder="theirs"),
        "clip": node("VIMFClip", rollout=["load", 1], **settings),
        "masks": node("VIMFMasks", clip=["clip", 0], objects=""),
    }
    masks, text = comfyui.values(graph, masks=["masks", 0], text=["clip", 3])
    assert masks[0].any() and (masks[0] != masks[-1]).any() and json.loads(str(text))["frames"] == 9


def test_the_layout_can_be_stated_and_doubts_are_shown(comfyui):
    extra = {"top": adjust(comfyui, 3, stands_on=" 2 ")}
    table = "[-1, 0.45], [2, 0.45], [2, 1.5], [-1, 1.5]"
    graph = lifting(extra, adjustments=["top", 0], ground_outline=table)
    found = report(graph, comfyui.run(graph))
    assert [each["stands_on"] for each in found["objects"]] == [0, 0, 2, 0, 0]
    assert found["surroundings"] == {"floor": None, "slabs": 1}

    found = objects(comfyui, lifting(ground_none=True))
    assert {each["stands_on"] for each in found.values()} == {None}
    graph = lifting(pick="1", objects='{"1": {"airborne": true}}', pitch_deg="-20")
    lift = find(graph, "Lift3D")
    graph["doubts"] = node("PreviewAny", source=[lift, 2])
    outputs = comfyui.run(graph)
    assert "'ground_at'" in outputs[lift]["doubts"][0] == outputs["doubts"]["text"][0]
    assert outputs[lift]["images"]
    inputs(graph, "Lift3D").update(pitch_deg="14", ground_at="0.2, 0.95")
    assert not report(graph, comfyui.run(graph))["doubts"]
