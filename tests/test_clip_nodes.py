"""Through real ComfyUI: the Clip node judges and tells what its own frames show."""

import json
import shutil

import numpy as np
import pytest
from comfyui_server import find, inputs, node, without, workflow
from frontend import WORKFLOWS
from helpers import shared
from PIL import Image


def preview():
    graph = without(without(workflow("motion_preview"), "Preview3D"), "SaveVideo")
    inputs(graph, "VIMFClip").update(width=256, frames=25, fps=12)
    return graph


def shown(comfyui, graph, number):
    """The Clip node's report, and the centre [T,2] of an object in each frame that has it."""
    clip = find(graph, "VIMFClip")
    graph["masks"] = node("VIMFMasks", clip=[clip, 0], objects=str(number))
    (masks,) = comfyui.values(graph, masks=["masks", 0])
    outputs = comfyui.run(graph | {"told": node("PreviewAny", source=[clip, 7])})
    report = json.loads(outputs[clip]["report"][0])
    assert outputs["told"]["text"] == [report["what_happens"]]
    centres = [np.argwhere(mask > 0.5).mean(axis=0) + 0.5 for mask in masks if mask.any()]
    return report, (np.array(centres) / masks.shape[1:])[:, ::-1]


def test_a_clip_that_ends_before_the_push_is_not_met(comfyui):
    graph = preview()
    inputs(graph, "VIMFPush").update(at_s=2.5)
    inputs(graph, "VIMFClip").update(time_scale=1)
    report, centres = shown(comfyui, graph, 1)
    assert not np.ptp(centres, axis=0).any() and report["what_happens"] == "Nothing moves."
    assert not report["met"] and "the clip ends at 2 s; start it sooner" in report["notes"][0]
    inputs(graph, "VIMFClip").update(time_scale=0)
    report, centres = shown(comfyui, graph, 1)
    assert report["met"] and centres[-1, 0] > centres[0, 0] + 0.1


@pytest.mark.parametrize("action", ["push", "drop", "spin"])
def test_push_with_only_its_action_changed(comfyui, action):
    schema = comfyui.call("/object_info/VIMFPush")["VIMFPush"]["input"]["required"]
    graph = preview()
    inputs(graph, "VIMFPush").update({k: v[1].get("default") for k, v in schema.items()})
    inputs(graph, "VIMFPush").update(action=action)
    report, centres = shown(comfyui, graph, 1)
    home = 0.147
    assert report["met"] and (centres[-1, 0] > home + 0.1) == (action == "push")
    assert action == "push" or centres[-1, 0] == pytest.approx(home, abs=0.01)


def test_draw_the_motion_shows_a_melon_at_rest_on_its_spot(comfyui):
    for name in ("photo.png", "masks.png"):
        shutil.copy(shared("photos/melons") / name, comfyui.base / "input" / f"melon_{name}")
    graph = without(workflow("draw_the_motion"), "SaveVideo")
    graph["photo"] = node("LoadImage", image="melon_photo.png")
    graph["labels"] = node("MasksFromLabels", name="melon_masks.png")
    inputs(graph, "Lift3D").update(image=["photo", 0], masks=["labels", 0])
    arrow = {"tail": [0.71, 0.66], "to": [0.85, 0.85]}
    inputs(graph, "VIMFDrawPushes").update(arrows=json.dumps([arrow]))
    report, centres = shown(comfyui, graph, 2)
    assert report["met"] and report["time_scale"] <= 1
    assert centres[-1] == pytest.approx(arrow["to"], abs=0.02)
    assert centres[-1] == pytest.approx(centres[-2], abs=1e-3)


def test_the_sentence_names_slow_motion_only_when_the_clip_is_slowed(comfyui):
    graph = preview()
    assert shown(comfyui, graph, 1)[0]["what_happens"].startswith("In slow motion, the red ball")
    inputs(graph, "VIMFClip").update(time_scale=1)
    assert shown(comfyui, graph, 1)[0]["what_happens"].startswith("The red ball")


@pytest.mark.parametrize("name", WORKFLOWS)
def test_no_workflow_takes_its_sentence_from_the_rollout(name):
    graph = workflow(name)
    rollouts = [key for key, each in graph.items() if each["class_type"] == "PGDSRollout"]
    links = [value for each in graph.values() for value in each["inputs"].values()]
    assert not any([key, 2] in links for key in rollouts)
    assert all(graph[key]["inputs"]["seconds"] == 0 for key in rollouts)


def test_moving_objects_are_saved_with_alpha(comfyui):
    graph = preview()
    graph["objects"] = node("VIMFMovingObjects", clip=[find(graph, "VIMFClip"), 0])
    graph["masks"] = node("VIMFMasks", clip=[find(graph, "VIMFClip"), 0], objects="")
    alpha, masks = comfyui.values(graph, alpha=["objects", 1], masks=["masks", 0])
    assert np.abs(alpha - masks).mean() < 0.1 * masks.mean() and alpha[alpha < 1].max() > 0
    saved = node("SaveImage", images=["objects", 0], filename_prefix="objects")
    picture = Image.open(comfyui.saved(comfyui.run(graph | {"saved": saved})["saved"]))
    assert np.asarray(picture)[..., 3] / 255 == pytest.approx(alpha[0], abs=0.005)
