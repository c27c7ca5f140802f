"""Our outputs for other motion models, through core's own nodes."""

import json

import numpy as np
import pytest
from comfyui_server import NodeFailed, find, inputs, node, up_to, workflow
from scipy import ndimage


def with_clip(**nodes):
    graph = up_to(workflow("motion_preview"), "VIMFClip")
    inputs(graph, "VIMFPush").update(speed=0.5)
    for each in nodes.values():
        each["inputs"] = {
            k: [find(graph, "VIMFClip"), 0] if v == "clip" else v for k, v in each["inputs"].items()
        }
    return graph | nodes


def exporter(name, **options):
    return node(name, clip="clip", **{"width": 0, "height": 0, "length": 0} | options)


def through(core, model, vae, first_size, **links):
    """Core's node on the outputs of "ours", and one step of sampling."""
    sizes = {name: ["ours", first_size + i] for i, name in enumerate(["width", "height", "length"])}
    prompts = {"positive": ["yes", 0], "negative": ["yes", 0]}
    settings = {
        "seed": 1,
        "steps": 1,
        "cfg": 1,
        "denoise": 1,
        "sampler_name": "euler",
        "scheduler": "simple",
    }
    return {
        "wan": node("UNETLoader", unet_name=f"{model}.safetensors", weight_dtype="default"),
        "vae": node("TinyVAE")
        if vae == "2.2"
        else node("VAELoader", vae_name="wan_2.1_vae.safetensors"),
        "text": node("TinyTextEncoder"),
        "yes": node("CLIPTextEncode", clip=["text", 0], text="a ball"),
        "core": node(core, vae=["vae", 0], batch_size=1, **prompts, **sizes, **links),
        "sample": node(
            "KSampler",
            model=["wan", 0],
            positive=["core", 0],
            negative=["core", 1],
            latent_image=["core", 2],
            **settings,
        ),
    }


def test_wan_move_tracks_at_its_own_size(comfyui):
    graph = with_clip(ours=exporter("VIMFWanMove", ball_spin=False))
    tracks, start, fps = comfyui.values(
        graph, tracks=["ours", 0], start=["ours", 1], fps=["ours", 5]
    )
    path, shown = tracks["track_path"], tracks["track_visibility"]
    assert start.shape == (1, 464, 864, 3) and fps == 16
    assert len(path) == 81 and 300 < path.shape[1] <= 1024 and shown[0].all() and not shown.all()
    x, y = path[0].astype(int).T
    red = (start[0, y, x, 0] > 2.5 * start[0, y, x, 1]) & (x < 250)
    assert (
        red.sum() > 50 and (path[-1, red, 0] > x[red] + 100).all() and shown[-1, red].mean() > 0.5
    )
    assert (np.ptp(path, axis=0).max(axis=1) == 0).sum() > 50


def test_ati_gets_121_points_for_each_track(comfyui):
    (text,) = comfyui.values(with_clip(ours=exporter("VIMFATI", length=49)), text=["ours", 0])
    tracks = np.array([[(p["x"], p["y"]) for p in track] for track in json.loads(str(text))])
    assert tracks.shape[1:] == (121, 2) and (np.ptp(tracks[..., 0], axis=1) > 10).sum() >= 15


def test_vace_keeps_the_photo_and_gets_depth(comfyui):
    graph = with_clip(ours=exporter("VIMFControlVideo", model="VACE", width=224))
    video, masks, start = comfyui.values(
        graph, video=["ours", 0], masks=["ours", 1], start=["ours", 2]
    )
    assert video.shape == (81, 128, 224, 3) and np.array_equal(video[0], start[0])
    assert not masks[0].any() and masks[1:].all() and not np.ptp(video[1:], axis=3).any()
    assert video[1, -1].mean() > video[1, 62, 36, 0] > video[-1, 52, 36, 0] > video[1, 0].mean()


SMALL = {"width": 128, "length": 9}


@pytest.mark.parametrize(
    ("ours", "rest", "shape"),
    [
        (
            exporter("VIMFWanMove", ball_spin=True, **SMALL),
            through(
                "WanMoveTrackToVideo",
                "wan_i2v",
                "2.1",
                2,
                tracks=["ours", 0],
                start_image=["ours", 1],
                strength=1,
            ),
            (16, 3, 8, 16),
        ),
        (
            exporter("VIMFATI", **SMALL),
            through(
                "WanTrackToVideo",
                "wan_i2v",
                "2.1",
                2,
                tracks=["ours", 0],
                start_image=["ours", 1],
                temperature=220,
                topk=2,
            ),
            (16, 3, 8, 16),
        ),
        (
            exporter("VIMFControlVideo", model="VACE", **SMALL),
            through(
                "WanVaceToVideo",
                "wan_vace",
                "2.1",
                3,
                control_video=["ours", 0],
                control_masks=["ours", 1],
                strength=1,
            ),
            (16, 3, 8, 16),
        ),
        (
            exporter("VIMFControlVideo", model="Fun Control 5B", **SMALL),
            through(
                "Wan22FunControlToVideo",
                "wan_fun",
                "2.2",
                3,
                control_video=["ours", 0],
                ref_image=["ours", 2],
            ),
            (48, 3, 4, 8),
        ),
    ],
    ids=["Wan-Move", "ATI", "VACE", "Fun"],
)
def test_the_push_reaches_the_model_through_cores_node(comfyui, ours, rest, shape):
    graph = with_clip(ours=ours) | rest
    (pushed,) = comfyui.values(graph, latent=["sample", 0])
    inputs(graph, "VIMFPush").update(toward="left")
    (other,) = comfyui.values(graph, latent=["sample", 0])
    assert pushed["samples"].shape[1:] == shape
    assert np.abs(pushed["samples"] - other["samples"]).max() > 1e-3


def test_tracks_cannot_carry_what_starts_out_of_frame(comfyui):
    graph = with_clip(ours=exporter("VIMFWanMove", ball_spin=False))
    inputs(graph, "VIMFPush").update(action="drop", toward="", speed=0)
    with pytest.raises(NodeFailed, match="does not show object 1"):
        comfyui.values(graph, tracks=["ours", 0])


def test_masks_depth_and_previews_agree_with_the_draft(comfyui):
    graph = with_clip(
        masks=node("VIMFMasks", clip="clip", objects="1"),
        depth=node("VIMFDepth", clip="clip"),
        dots=node("VIMFTrackPreview", clip="clip", stream="emergent (paper)"),
        plate=node("EmptyImage", width=640, height=352, batch_size=1, color=0x0000FF),
        draft=node("VIMFDraft", clip="clip", clean_plate=["plate", 0], shadows=["masks", 1]),
    )
    inputs(graph, "VIMFClip").update(width=320, height=192, frames=9, fps=2)
    links = {name: [name, 0] for name in ("masks", "depth", "dots", "draft")}
    masks, depth, dots, draft, vacated = comfyui.values(graph, **links, vacated=["masks", 1])
    ball = masks[-1] > 0
    left = (masks[0] > 0) & ~ndimage.binary_dilation(ball, iterations=5)  # Its edge is blurred.
    assert (draft[-1, ball, 0] > draft[-1, ball, 2]).mean() > 0.8 and (vacated[0] >= masks[0]).all()
    assert (draft[-1, left, 2] > 0.5).all() and not draft[-1, left, 0].any()
    assert (depth[-1, left] < depth[0, left]).mean() > 0.95
    assert not np.ptp(dots[0], axis=2).any() and np.ptp(dots[-1], axis=2)[ball].any()
