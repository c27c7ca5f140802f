"""Five ordinary jobs, each from start to finish in a real ComfyUI."""

import json
import shutil
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from comfyui_server import ROOT, NodeFailed, find, from_example, inputs, node, without, workflow
from held_ball import held_ball
from helpers import body, read_video, scene
from PIL import Image
from test_workflows import report, saved_videos

from vimf_core.example import EXAMPLE_SHOT
from vimf_core.example.scenarios import JOBS
from vimf_core.example.studio import photograph


def tiny(name):
    """A workflow for Wan2.2 5B, on stand-ins."""
    graph = from_example(name) if name == "guided_5b" else workflow(name)
    graph[find(graph, "CLIPLoader")] = node("TinyTextEncoder")
    graph[find(graph, "VAELoader")] = node("TinyVAE")
    inputs(graph, "UNETLoader").update(unet_name="wan48.safetensors")
    inputs(graph, "KSampler").update(steps=3)
    if name != "many_takes":
        inputs(graph, "VIMFClip").update(width=352, frames=9, fps=2)
    return graph


def upload(comfyui, **pictures):
    for name, picture in pictures.items():
        Image.fromarray(picture).save(comfyui.base / "input" / f"{name}.png")


def red(frames):
    return (frames[..., 0] > 1.8 * frames[..., 1]) & (frames[..., 0] > 1.8 * frames[..., 2])


def test_a_ball_knocks_over_a_tower_while_the_camera_pushes_in(comfyui):
    graph = tiny("camera_move")
    outputs = comfyui.run(graph)
    assert "cups tumble down" in report(graph, outputs)["what_happens"]
    videos = saved_videos(comfyui, graph, outputs)
    assert videos["video"].shape == videos["draft"].shape == (9, 192, 352, 3)
    purple = (videos["draft"][..., [0, 2]].min(axis=-1) > 1.3 * videos["draft"][..., 1]) & (
        videos["draft"][..., 2] > 90
    )
    first, last = (np.nonzero(frame)[0] for frame in purple[[0, -1]])
    assert np.percentile(last, 5) > np.percentile(first, 95), "The top cup fell by its own height."


def test_a_bottle_drops_in_and_lands_where_it_was_photographed(comfyui):
    graph = tiny("entrance")
    outputs = comfyui.run(graph)
    assert report(graph, outputs)["met"]
    draft = saved_videos(comfyui, graph, outputs)["draft"].astype(int)
    yellow = (draft[..., 1] > 2 * draft[..., 2]) & (draft[..., 1] > 110)
    assert not yellow[0].any()
    rows, columns = np.nonzero(
        np.asarray(Image.open(JOBS["bottle"].shot.with_name("masks.png"))) == 2
    )
    ended = np.nonzero(yellow[-1])
    assert (ended[0].min(), ended[0].max()) == pytest.approx(
        (rows.min() * 192 / 704, rows.max() * 192 / 704), abs=2.5
    )
    graph["tracks"] = node(
        "VIMFWanMove",
        clip=[find(graph, "VIMFClip"), 0],
        ball_spin=False,
        width=0,
        height=0,
        length=0,
    )
    with pytest.raises(NodeFailed, match=r"first frame does not show object 2 \(bottle\)"):
        comfyui.values(graph, width=["tracks", 2])


def test_a_hand_holds_a_ball_and_lets_go(comfyui):
    _, photo, labels, hand, _ = held_ball((448, 256))
    upload(comfyui, held=photo, held_masks=labels, hand=hand)
    schema = comfyui.call("/object_info/VIMFObject")["VIMFObject"]["input"]["required"]
    unset = {k: v[1].get("default", v[1].get("options", [0])[0]) for k, v in schema.items()}
    graph = without(workflow("motion_preview"), "Preview3D") | {
        "photo": node("LoadImage", image="held.png"),
        "masks": node("MasksFromLabels", name="held_masks.png"),
        "hand": node("LoadImageMask", image="hand.png", channel="red"),
        "held": node("VIMFObject", **unset | {"held": True}),
    }
    inputs(graph, "Lift3D").update(
        image=["photo", 0], masks=["masks", 0], front=["hand", 0], adjustments=["held", 0]
    )
    inputs(graph, "VIMFPush").update(action="drop", toward="", at_s=0.25)
    inputs(graph, "VIMFClip").update(width=448, frames=13, fps=20, time_scale=1)
    graph["object"] = node("VIMFMasks", clip=[find(graph, "VIMFClip"), 0], objects="1")
    draft, masks = comfyui.values(graph, draft=[find(graph, "VIMFDraft"), 0], masks=["object", 0])
    draft = (255 * draft).round()
    assert (draft[:6] == photo).all() and (draft[:, hand > 0] == photo[hand > 0]).all()
    assert not masks[:, hand > 0].any()
    heights = [np.nonzero(frame)[0].mean() for frame in red(draft)]
    assert max(heights) > heights[0] + 50


@pytest.mark.parametrize(("size", "video"), [((540, 960), (704, 1280)), ((512, 512), (960, 960))])
def test_a_portrait_or_square_picture_keeps_its_aspect_and_objects(comfyui, size, video):
    things = body("sphere", 0.06, (-0.125, 0.03, -0.8)), body("box", 0.06, (0.12, 0.03, -0.8))
    photo, labels, _ = photograph(scene(*things, fov=23, size=size), 1)
    name = f"aspect{size[0]}"
    upload(comfyui, **{name: photo, f"{name}_masks": (labels > 0) * np.uint8(255)})
    graph = without(tiny("guided_5b"), "VIMFExample")
    graph["photo"] = node("LoadImage", image=f"{name}.png")
    graph["masks"] = node("LoadImageMask", image=f"{name}_masks.png", channel="red")
    inputs(graph, "Lift3D").update(image=["photo", 0], masks=["masks", 0])
    clip = find(graph, "VIMFClip")
    graph[clip] = workflow("guided_5b")[clip]
    graph = {k: v for k, v in graph.items() if v["class_type"] != "SaveVideo"}
    outputs = comfyui.run(graph | {"first": node("PreviewImage", images=[clip, 1])})
    found = json.loads(outputs[clip]["report"][0])
    assert (found["width"], found["height"]) == video and not found["notes"]
    assert report(graph, outputs)["met"]
    first = np.asarray(Image.open(comfyui.saved(outputs["first"]))).astype(int)
    assert red(first).mean() == pytest.approx(red(photo.astype(int)).mean(), rel=0.06)


def test_an_object_too_small_for_the_latent_is_reported(comfyui):
    graph = without(without(workflow("motion_preview"), "Preview3D"), "SaveVideo")
    inputs(graph, "VIMFClip").update(width=128)
    clip = find(graph, "VIMFClip")
    outputs = comfyui.run(graph | {"shown": node("PreviewAny", source=[clip, 3])})
    assert "object 2 is too small" in " ".join(json.loads(outputs[clip]["report"][0])["notes"])


@pytest.fixture
def shot(comfyui):
    folder = comfyui.base / "input" / "my shot"
    folder.mkdir(exist_ok=True)
    for name in ("photo.jpg", "masks.png"):
        if not (folder / name).exists():
            shutil.copy(EXAMPLE_SHOT.parent / "collision" / name, folder)
    return {
        "image": "my shot/photo.jpg",
        "masks": "my shot\\masks.png",
        "pushes": [{"object": 1, "toward": 2}],
        "variation": 1,
        "video": {"width": 224, "frames": 9, "fps": 2},
    }


def client(comfyui, tmp_path, shot, count):
    for name, data in (("shot", shot), ("graph", tiny("many_takes"))):
        (tmp_path / name).write_text(json.dumps(data))
    arguments = [tmp_path / "shot", str(count), tmp_path / "graph", comfyui.url]
    printed = subprocess.check_output([sys.executable, ROOT / "docs" / "takes.py", *arguments])
    return [json.loads(line) for line in printed.splitlines()]


def test_the_client_gets_takes_that_differ_and_all_hit(comfyui, shot, tmp_path):
    takes = client(comfyui, tmp_path, shot, 3)
    assert [(t["seed"], t["met"], t["error"], len(t["files"])) for t in takes] == [
        (seed, True, None, 2) for seed in range(3)
    ]
    takes += client(comfyui, tmp_path, shot, 1)
    drafts = [
        read_video(comfyui.base / "output" / min(take["files"])).astype(int) for take in takes
    ]
    # With AVX-512, Save Video's x264 encodes the same frames in slightly different ways.
    again = np.abs(drafts[0] - drafts[3])
    assert again.mean() < 0.5 and again.max() < 50
    for one, other in combinations(drafts[:3], 2):
        assert (np.abs(one - other).max(axis=3) > 50).mean() > 0.005


def test_a_take_that_misses_stops_before_sampling_and_says_why(comfyui, shot, tmp_path):
    weak = shot | {"pushes": [{"object": 1, "toward": 2, "speed": 0.02}], "variation": 0}
    for take in client(comfyui, tmp_path, weak, 1) + client(comfyui, tmp_path, weak, 1):
        assert not take["met"] and not take["files"] and "short of object 2" in str(take["notes"])


@pytest.mark.parametrize("route", ["VIMFGuide", "VIMFControlVideo", "VIMFConditioning"])
def test_by_default_a_miss_is_drawn_but_not_sampled(comfyui, route):
    graph = tiny("guided_5b")
    inputs(graph, "VIMFPush").update(speed=0.02)
    clip, draft = ([find(graph, kind), 0] for kind in ("VIMFClip", "VIMFDraft"))
    text, vae = ([find(graph, kind), 0] for kind in ("CLIPTextEncode", "TinyVAE"))
    graph["wide"] = node("VIMFWanLoader", model_name="wan144.safetensors", weight_dtype="default")
    pictures = {"start_image": [clip[0], 1], "visible": draft, "emergent": draft}
    graph["route"] = {
        "VIMFGuide": graph[find(graph, "VIMFGuide")],
        "VIMFControlVideo": node(route, clip=clip, model="VACE", width=64, height=0, length=5),
        "VIMFConditioning": node(
            route, model=["wide", 0], positive=text, negative=text, vae=vae, clip=clip, **pictures
        ),
    }[route]
    graph = {key: each for key, each in graph.items() if each["class_type"] != "SaveVideo"}
    assert len(comfyui.values(graph, draft=draft)[0]) == 9
    graph["used"] = node("PreviewAny", source=["route", 1])
    with pytest.raises(NodeFailed, match=f"{route}: .* short of object 2.* 'go on'"):
        comfyui.run(graph)
    inputs(graph, "VIMFClip").update(if_missed="go on")
    assert comfyui.run(graph)["used"]


def test_only_a_change_to_the_lift_or_its_files_lifts_again(comfyui, shot):
    def lifts(**changes):
        outputs = comfyui.run({"1": node("VIMFShot", shot=json.dumps(shot | changes))})
        return "lift" in json.loads(outputs["1"]["report"][0])["seconds"]

    shot["size_m"] = 0.2
    assert lifts() and not lifts(seed=5, camera={"move": {"dolly": 0.1}}) and lifts(size_m=0.3)
    path = comfyui.base / "input" / "my shot" / "masks.png"
    Image.open(path).save(path, compress_level=1)
    assert lifts(size_m=0.3)


@pytest.mark.parametrize("key", ["image", "depth", "front", "plate"])
def test_a_shot_reads_only_the_input_folder(comfyui, shot, key):
    outside = comfyui.base / "beside.png"
    Image.new("L", (1280, 704), 255).save(outside)
    for path in (str(outside), "../beside.png", "my shot\\..\\..\\beside.png"):
        with pytest.raises(NodeFailed, match="outside ComfyUI's input folder"):
            comfyui.run({"1": node("VIMFShot", shot=json.dumps(shot | {key: path}))})


def test_the_shipped_workflow_for_takes_runs_on_the_example(comfyui):
    graph = tiny("many_takes")
    given = inputs(graph, "VIMFShot")
    given["shot"] = json.dumps(json.loads(given["shot"]) | {"video": {"width": 224, "frames": 9}})
    assert saved_videos(comfyui, graph, comfyui.run(graph))["video"].shape == (9, 128, 224, 3)


def test_the_four_product_moves_do_what_their_groups_say(comfyui):
    graph = workflow("product_moves")
    clips = [key for key, each in graph.items() if each["class_type"] == "VIMFClip"]
    for key in clips:
        graph[key]["inputs"].update(width=192, frames=9, fps=2)
    outputs = comfyui.run(graph)
    reports = [json.loads(outputs[key]["report"][0]) for key in sorted(clips, key=int)]
    told = ("box turns", "bottle glides to the right", "bottle drops into the frame", "ball swings")
    for found, words in zip(reports, told, strict=True):
        assert found["met"] and words in found["what_happens"]
