"""Motion transfer in a real ComfyUI."""

import numpy as np
import pytest
from comfyui_server import NodeFailed, find, inputs, node, without, workflow
from helpers import read_video
from PIL import Image
from test_extract import mottled, phone_video
from test_workflows import cancelled_in

from vimf_core.export.mp4 import write_mp4


@pytest.fixture(scope="module")
def reference(comfyui):
    """Filmed upright at 32 fps. As shown, at 96x160, a square goes down by 2 px a frame."""
    frames = np.tile(mottled(160, 96), (25, 1, 1, 1))
    for number, frame in enumerate(frames):
        frame[20 + 2 * number : 60 + 2 * number, 8:48] = mottled(40, 40, 1) // (1, 3, 3)
    stored = np.rot90(frames, 1, (1, 2)).copy()
    times = [round(1000 * number / 32) for number in range(25)]
    phone_video(comfyui.base / "input" / "upright.mp4", stored, times, -90)
    Image.fromarray(frames[0][..., ::-1]).save(comfyui.base / "input" / "upright.png")
    return {
        "video": node("LoadVideo", file="upright.mp4"),
        "clip": node(
            "VIMFReferenceClip", video=["video", 0], model="Wan-Move", width=96, height=0, length=0
        ),
        "motion": node("VIMFExtract", frames=["clip", 0]),
    }


def test_the_workflow_hands_wan_move_the_clips_motion(comfyui, reference):
    graph = without(without(workflow("motion_transfer"), "CLIPVisionEncode"), "CLIPVisionLoader")
    graph[find(graph, "CLIPLoader")] = node("TinyTextEncoder")
    inputs(graph, "UNETLoader").update(unet_name="wan_i2v.safetensors")
    inputs(graph, "LoadVideo").update(file="upright.mp4")
    inputs(graph, "LoadImage").update(image="upright.png")
    inputs(graph, "VIMFReferenceClip").update(width=96)
    inputs(graph, "KSampler").update(steps=2)
    outputs = comfyui.run(graph)
    saving = [key for key, value in graph.items() if value["class_type"] == "SaveVideo"]
    assert [read_video(comfyui.saved(outputs[key])).shape for key in saving] == [
        (13, 160, 96, 3)
    ] * 2
    (tracks,) = comfyui.values(graph, tracks=inputs(graph, "WanMoveTrackToVideo")["tracks"])
    path, shown = tracks["track_path"], tracks["track_visibility"]
    on_square = ((path[0] > (8, 20)) & (path[0] < (48, 60))).all(axis=1)
    gone = path[-1] - path[0]
    assert shown[0].all() and (on_square & shown[-1]).sum() > 200
    assert np.median(gone[on_square & shown[-1]], axis=0) == pytest.approx([0, 48], abs=1)
    assert (np.abs(gone).max(axis=1) < 0.5).sum() >= 2


def test_a_trimmed_clip_with_moges_depth_conditions_the_144_channel_model(comfyui, reference):
    depth = np.tile(np.linspace(3, 1, 160, dtype=np.float32)[:, None], (5, 1, 96))
    depth[:, :4] = np.inf
    for frame, top in zip(depth, (36, 38, 42, 44, 46), strict=True):
        frame[top : top + 40, 8:48] = 1.3
    np.savez(comfyui.base / "input" / "reference.npz", depth=depth)
    moge = {"resolution_level": 9, "fov_x_degrees": 0, "batch_size": 8}
    graph = reference | {
        "trim": node(
            "Video Slice", video=["video", 0], start_time=0.25, duration=0.25, strict_duration=False
        ),
        "clip": node(
            "VIMFReferenceClip", video=["trim", 0], model="Wan2.2 5B", width=96, height=0, length=0
        ),
        "moge": node("MoGeFromFile", name="reference.npz"),
        "depth": node(
            "MoGeInference",
            moge_model=["moge", 0],
            image=["clip", 0],
            force_projection=True,
            apply_mask=True,
            **moge,
        ),
        "motion": node("VIMFExtract", frames=["clip", 0], geometry=["depth", 0]),
        "model": node("UNETLoader", unet_name="wan144.safetensors", weight_dtype="default"),
        "vae": node("TinyVAE"),
        "encoder": node("TinyTextEncoder"),
        "text": node("CLIPTextEncode", clip=["encoder", 0], text=""),
        "wan": node(
            "VIMFConditioning",
            model=["model", 0],
            positive=["text", 0],
            negative=["text", 0],
            vae=["vae", 0],
            start_image=["clip", 1],
            visible=["motion", 0],
            emergent=["motion", 1],
        ),
    }
    visible, emergent, latent = comfyui.values(
        graph, a=["motion", 0], b=["motion", 1], c=["wan", 2]
    )
    assert visible.shape == emergent.shape == (5, 160, 96, 3)
    assert latent["samples"].shape == (1, 48, 2, 10, 6)
    assert visible[0, 150:, :, 2].mean() > 0.8 and visible[0, 8:20, :, 2].mean() < 0.1
    rows = np.nonzero(emergent[-1].any(axis=2))[0]
    assert not emergent[0].any() and 36 <= np.median(rows) <= 47


def test_wrong_inputs_get_a_message(comfyui, reference):
    for links, words in (
        ({"frames": ["clip", 1]}, "got 1 frames of 96x160"),
        ({"frames": ["clip", 0], "geometry": ["clip", 1]}, "1 depth maps for 13 frames"),
    ):
        with pytest.raises(NodeFailed, match=words):
            comfyui.values(reference | {"motion": node("VIMFExtract", **links)}, a=["motion", 0])


def test_cancel_stops_the_tracking(comfyui):
    write_mp4(comfyui.base / "input" / "long.mp4", [mottled(192, 320)] * 5, (320, 192), 24)
    graph = {
        "video": node("LoadVideo", file="long.mp4"),
        "parts": node("GetVideoComponents", video=["video", 0]),
        "long": node("RepeatImageBatch", image=["parts", 0], amount=100),
    }
    graph["ready"] = node("GetImageSize", image=["long", 0])
    comfyui.values(graph, count=["ready", 2])
    graph["motion"] = node("VIMFExtract", frames=["long", 0])
    graph["save"] = node("SaveValue", value=["motion", 2], run="cancelled")
    stopped = cancelled_in(comfyui, graph, lambda: comfyui.call("/queue")["queue_running"], 1.5)
    assert stopped == "VIMFExtract"


def test_a_crop_that_core_keeps_apart_is_applied_with_the_trim(comfyui, reference):
    size = {"model": "Wan2.2 5B", "length": 0, "width": 64, "height": 0}
    graph = reference | {
        "trim": node(
            "Video Slice", video=["video", 0], start_time=0.25, duration=0.25, strict_duration=False
        ),
        "crop": node("LazyCrop", video=["trim", 0], box="8 24 64 64"),
        "clip": node("VIMFReferenceClip", video=["crop", 0], **size),
        "whole": node("VIMFReferenceClip", video=["trim", 0], **size | {"width": 96}),
    }
    cropped, whole = comfyui.values(graph, a=["clip", 0], b=["whole", 0])
    assert cropped.shape == (5, 64, 64, 3)
    assert np.abs((cropped - whole[:, 24:88, 8:72]) @ (0.3, 0.6, 0.1)).mean() < 0.015
