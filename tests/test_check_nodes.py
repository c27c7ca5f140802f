"""Through real ComfyUI: checking a video, picking the best sample and restoring detail."""

import json

import numpy as np
import pytest
from comfyui_server import NodeFailed, find, inputs, node, up_to, workflow

FRAMES = 5


@pytest.fixture
def graph():
    """The example's clip, its draft, and its first frame as a still video."""
    graph = up_to(workflow("motion_preview"), "VIMFClip")
    inputs(graph, "VIMFClip").update(width=384, frames=FRAMES, fps=2)
    graph["clip"] = graph.pop(find(graph, "VIMFClip"))
    return graph | {
        "draft": node("VIMFDraft", clip=["clip", 0]),
        "still": node("RepeatImageBatch", image=["clip", 1], amount=FRAMES),
        "both": node("ImageBatch", image1=["still", 0], image2=["draft", 0]),
    }


def scaled(video, by):
    return node(
        "ImageScaleBy",
        image=[video, 0],
        upscale_method="bicubic" if by > 1 else "area",
        scale_by=by,
    )


def check(video):
    return node("VIMFCheck", clip=["clip", 0], video=[video, 0])


def test_check_tells_a_larger_draft_from_a_still(comfyui, graph):
    graph |= {"large": scaled("draft", 2), "right": check("large"), "wrong": check("still")}
    outputs = comfyui.run(graph)
    right, wrong = (json.loads(outputs[key]["report"][0]) for key in ("right", "wrong"))
    assert right["followed"] and right["error"] < 0.05 and len(right["objects"]) == 5
    assert not wrong["followed"] and wrong["objects"][0]["fault"] == "stayed put"
    links = {name: ["wrong", n] for n, name in enumerate(("overlay", "followed", "error"))}
    overlay, followed, error, still = comfyui.values(graph, **links, still=["still", 0])
    assert not followed and error == pytest.approx(wrong["error"], abs=1e-3) and error > 0.5
    assert overlay.shape == still.shape and 0.005 < (overlay != still).any(axis=-1).mean() < 0.2


def test_the_best_of_a_batch_is_picked_and_a_batch_is_not_checked_as_one(comfyui, graph):
    graph["pick"] = node("VIMFPickBest", clip=["clip", 0], videos=["both", 0])
    links = {"video": ["pick", 0], "index": ["pick", 2], "followed": ["pick", 3]}
    video, index, followed, draft = comfyui.values(graph, **links, draft=["draft", 0])
    assert index == 1 and followed and np.array_equal(video, draft)
    with pytest.raises(NodeFailed, match="2 samples of the clip's 5; choose one with Pick Best"):
        comfyui.run(graph | {"check": check("both")})


def test_the_best_of_a_list_is_picked(comfyui, graph):
    graph["list"] = node("RebatchImages", images=["both", 0], batch_size=FRAMES)
    graph["pick"] = node("VIMFPickBest", clip=["clip", 0], videos=["list", 0])
    outputs = comfyui.run(graph | {"told": node("PreviewAny", source=["pick", 4])})
    found = json.loads(outputs["told"]["text"][0])
    assert found["ranking"] == [1, 0]
    assert [each["followed"] for each in found["samples"]] == [False, True]


def test_a_picture_in_place_of_a_video_is_refused(comfyui, graph):
    graph["check"] = node("VIMFCheck", clip=["clip", 0], video=["clip", 1])
    with pytest.raises(NodeFailed, match="has 1 frame and the clip has 5 .* give the whole video"):
        comfyui.run(graph)


def test_detail_comes_back_on_a_soft_video(comfyui, graph):
    graph |= {"small": scaled("draft", 0.25), "soft": scaled("small", 4)}
    graph["finish"] = node("VIMFRestoreDetail", clip=["clip", 0], video=["soft", 0])
    links = {name: [name, 0] for name in ("draft", "soft", "finish")}
    draft, soft, finished = comfyui.values(graph, **links)
    assert np.abs(finished - draft).mean() < 0.7 * np.abs(soft - draft).mean()
