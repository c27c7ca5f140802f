"""The pack and its workflows in a real ComfyUI."""

import json
import shutil
import threading
import time
import urllib.request
import uuid
from io import BytesIO

import numpy as np
import pytest
import torch
from comfyui_server import (
    PACK,
    ROOT,
    NodeFailed,
    find,
    from_example,
    inputs,
    node,
    up_to,
    without,
    workflow,
)
from frontend import CHROMIUM, WORKFLOWS, api_form, frontend
from helpers import read_video, shared
from PIL import Image

from vimf_core.example.scenarios import SCENARIOS
from vimf_core.example.studio import photograph
from vimf_core.simulate.paper.network import PaperNetwork
from vimf_core.simulate.weights_file import SHIPPED_WEIGHTS

HIT = json.dumps(
    {
        "objects": {"1": {"name": "cue ball"}},
        "size_mm": 900,
        "pushes": [{"object": 1, "toward": 2, "speed": 0.4}],
    }
)
BALL = json.dumps({"objects": [{"noun": "ball", "count": 2}]})


def saved_videos(comfyui, graph, outputs):
    saving = {k: v for k, v in graph.items() if v["class_type"] == "SaveVideo"}
    names = {k: v["inputs"]["filename_prefix"].removeprefix("vimf/") for k, v in saving.items()}
    return {name: read_video(comfyui.saved(outputs[key])) for key, name in names.items()}


def report(graph, outputs):
    return json.loads(outputs[find(graph, "PreviewAny")]["text"][0])


def small_preview():
    graph = without(workflow("motion_preview"), "Preview3D")
    inputs(graph, "VIMFClip").update(width=256, frames=9, fps=2)
    inputs(graph, "VIMFPush").update(speed=0.4)
    return graph


def scripted_qwen(*replies, runs=False):
    return node("ScriptedQwen", replies=json.dumps(replies), log=uuid.uuid4().hex, runs=runs)


def asked(comfyui, clip):
    """What a scripted Qwen has been asked so far."""
    log = comfyui.base / "output" / clip["inputs"]["log"]
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def paper_with_stand_ins(name, answer=HIT, which="paper_pipeline"):
    """The paper's workflow on the files `name`* in the input folder, small and in two steps."""
    graph = workflow(which)
    graph[inputs(graph, "VelocityFromVLM")["clip"][0]] = scripted_qwen(BALL, answer)
    graph["masks"] = node("MasksFromLabels", name=f"{name}_masks.png")
    nouns = inputs(graph, "SAM3_Detect")["conditioning"]
    stand_ins = {
        "CheckpointLoaderSimple": node("NoSegmenter"),
        "SAM3_Detect": node("MasksAfterNouns", masks=["masks", 0], conditioning=nouns),
        "LoadMoGeModel": node("MoGeFromFile", name=f"{name}.npz"),
        "CLIPLoader": node("TinyTextEncoder"),
        "VAELoader": node("TinyVAE"),
    }
    for real, stand_in in stand_ins.items():
        graph[find(graph, real)] = stand_in
    if which == "paper_pipeline":
        inputs(graph, "LoadImage").update(image=f"{name}.png")
    inputs(graph, "VIMFWanLoader").update(model_name="wan144.safetensors")
    inputs(graph, "VIMFClip").update(width=224, frames=9, fps=2)
    inputs(graph, "VIMFPaperSigmas").update(steps=2)
    return graph


def write_inputs(comfyui, name, truth):
    """A scene's photo, labels, and depth as MoGe-2 gives it."""
    photo, labels, depth = photograph(truth, 1)
    Image.fromarray(photo).save(comfyui.base / "input" / f"{name}.png")
    Image.fromarray(labels).save(comfyui.base / "input" / f"{name}_masks.png")
    depth[:12] = np.inf
    fx, fy = truth.camera.focal / (1280, 704)
    lens = [[[fx, 0, 0.5], [0, fy, 0.5], [0, 0, 1]]]
    outputs = {"depth": depth[None], "intrinsics": lens, "normal": np.zeros((1, 1, 1, 3))}
    np.savez(comfyui.base / "input" / f"{name}.npz", **outputs)


def test_every_node_explains_itself(comfyui):
    ours = {k: v for k, v in comfyui.call("/object_info").items() if PACK in v["python_module"]}
    named = {"Lift3D", "VelocityFromVLM", "PGDSRollout", "VisibleTracks", "EmergentTracks"}
    assert {name for name in ours if not name.startswith("VIMF")} == named
    for name, schema in ours.items():
        sockets = schema["input"].get("required", {}) | schema["input"].get("optional", {})
        assert schema["description"] and all(schema["output_tooltips"])
        assert all(options["tooltip"] for _, options in sockets.values())
        with urllib.request.urlopen(f"{comfyui.url}/extensions/{PACK}/docs/{name}.md") as page:
            assert page.read().startswith(b"# ")
    # No input can hold a key or an address, and saved workflows link outputs by their place.
    asking = ours["VelocityFromVLM"]
    assert asking["input_order"] == {"required": ["scene", "prompt"], "optional": ["clip"]}
    assert asking["output_name"] == ["pushes", "json", "arrows", "scene"]
    assert sorted(comfyui.call("/workflow_templates")[PACK]) == WORKFLOWS
    assert all((ROOT / "workflows" / f"{name}.jpg").exists() for name in WORKFLOWS)


def test_the_preview_runs_as_shipped(comfyui):
    graph = workflow("motion_preview")
    outputs = comfyui.run(graph)
    videos = saved_videos(comfyui, graph, outputs)
    assert {video.shape for video in videos.values()} == {(121, 448, 832, 3)}
    assert videos["emergent"][0].max() < 8 < videos["emergent"][-1].max()
    for name in ("draft", "visible"):
        change = np.abs(videos[name][-1].astype(int) - videos[name][0]).max(axis=2) > 40
        assert 0.02 < change.mean() < 0.3
    hits = {(hit["object"], hit["other"]) for hit in report(graph, outputs)["contacts"]}
    assert hits >= {(1, 2), (2, 3), (3, 4), (4, 5)}
    assert Image.open(comfyui.saved(outputs[find(graph, "Lift3D")])).width == 1216


@pytest.mark.parametrize("name", ["direct_a_photo", "guided_5b"])
def test_the_shipped_clicks_and_arrow_topple_the_dominoes(comfyui, name):
    graph = up_to(workflow(name), "SaveVideo")
    inputs(graph, "VIMFClip").update(width=256, frames=9, fps=2)
    if name == "guided_5b":
        write_inputs(comfyui, "example", SCENARIOS["collision + domino"].scene())
        graph[find(graph, "LoadMoGeModel")] = node("MoGeFromFile", name="example.npz")
    outputs = comfyui.run(graph)
    found = json.loads(outputs[find(graph, "PGDSRollout")]["report"][0])
    hits = {(hit["object"], hit["other"]) for hit in found["contacts"]}
    assert found["met"] and hits >= {(1, 2), (2, 3), (3, 4), (4, 5)}
    draft = saved_videos(comfyui, graph, outputs)["draft"].astype(int)
    assert 0.02 < (np.abs(draft[-1] - draft[0]).max(axis=2) > 40).mean() < 0.3


def test_the_papers_pipeline_runs_with_geometry(comfyui, vlm):
    truth = SCENARIOS["collision + domino"].scene()
    write_inputs(comfyui, "studio", truth)
    graph = paper_with_stand_ins("studio")
    video_prompt = graph[inputs(graph, "VIMFConditioning")["positive"][0]]["inputs"]["text"]
    graph["words"] = node("PreviewAny", source=video_prompt)
    outputs = comfyui.run(graph)
    found = report(graph, outputs)
    assert (found["camera"]["fov_deg"], found["camera"]["pitch_deg"]) == pytest.approx(
        (36, 14), abs=0.1
    )
    positions = np.array([each["position"] for each in found["objects"]])
    assert positions == pytest.approx(truth.positions, abs=0.008)
    video = saved_videos(comfyui, graph, outputs)["video"]
    assert video.shape == (9, 128, 224, 3) and video.std() > 1
    assert outputs[find(graph, "VIMFNameObjects")]["text"] == ["ball:2"] and not vlm.requests
    (words,) = outputs["words"]["text"]
    assert words.startswith("The white ball rolls") and "cue ball" in words


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_of_the_papers_scenarios_happens(comfyui, name):
    example = SCENARIOS[name]
    write_inputs(comfyui, f"seven{example.folder}", example.scene())
    answer = json.dumps({"pushes": json.loads(example.shot.read_text())["pushes"]})
    graph = paper_with_stand_ins(f"seven{example.folder}", answer, "paper_scenarios")
    inputs(graph, "VIMFExample").update(scenario=name)
    # The paper's network is too slow for a test; benchmarks/paper_events.py runs it on all seven.
    assert inputs(graph, "PGDSRollout")["simulator"] == "paper"
    inputs(graph, "PGDSRollout").update(simulator="contact")
    outputs = comfyui.run(graph)
    found = report(graph, outputs)
    hits = {(hit["object"], hit["other"]) for hit in found["contacts"]}
    question = asked(comfyui, graph[find(graph, "ScriptedQwen")])[1]["text"]
    assert found["pushes"][0]["met"] and example.prompt in question
    assert ((1, 2) in hits) == ("collision" in name or "domino" in name)
    assert ((4, 5) in hits) == ("domino" in name)
    assert saved_videos(comfyui, graph, outputs)["video"].shape == (9, 128, 224, 3)


@pytest.mark.parametrize(
    ("name", "model", "shape"),
    [
        ("guided_5b", "wan48", (9, 128, 224)),
        ("wan_move", "wan_i2v", (9, 64, 112)),
        ("vace", "wan_vace", (9, 64, 112)),
    ],
)
def test_the_workflows_for_public_models_run(comfyui, name, model, shape):
    graph = without(without(from_example(name), "CLIPVisionEncode"), "CLIPVisionLoader")
    graph[find(graph, "CLIPLoader")] = node("TinyTextEncoder")
    if name == "guided_5b":
        graph[find(graph, "VAELoader")] = node("TinyVAE")
    else:
        inputs(graph, "VIMFWanMove" if name == "wan_move" else "VIMFControlVideo").update(
            width=112, length=9
        )
    inputs(graph, "UNETLoader").update(unet_name=f"{model}.safetensors")
    inputs(graph, "VIMFClip").update(width=224, frames=9, fps=2)
    inputs(graph, "KSampler").update(steps=4)
    video = saved_videos(comfyui, graph, comfyui.run(graph))["video"]
    assert video.shape == (*shape, 3) and video.std() > 1


def test_the_pool_photo_becomes_a_video(comfyui):
    shutil.copyfile(shared("photos/pool/photo.png"), comfyui.base / "input" / "pool.png")
    shutil.copyfile(shared("photos/pool/masks.png"), comfyui.base / "input" / "pool_masks.png")
    graph = paper_with_stand_ins("pool")
    del inputs(graph, "Lift3D")["geometry"]
    inputs(graph, "Lift3D").update(fov_deg=30, pitch_deg=6, size_m=0.057)
    outputs = comfyui.run(graph)
    assert report(graph, outputs)["pushes"][0]["met"]
    video = saved_videos(comfyui, graph, outputs)["video"]
    assert video.shape == (9, 128, 224, 3) and video.std() > 1


def test_pushes_chain_and_objects_take_settings(comfyui):
    graph = small_preview()
    graph["list"] = node("VIMFPushList", text='{"object": "last", "spin": [0, 9, 0]}')
    inputs(graph, "VIMFPush").update(toward=" Right", pushes=["list", 0])
    inputs(graph, "Lift3D").update(objects='{"5": {"name": "last", "material": "ice"}}')
    found = report(graph, comfyui.run(graph))
    assert [(p["object"], p["velocity"][0]) for p in found["pushes"]] == [(5, 0), (1, 0.4)]
    assert found["objects"][4]["friction"] == 0.05


def test_an_unpainted_photo_gets_a_message(comfyui):
    Image.new("RGB", (96, 64), "grey").save(comfyui.base / "input" / "plain.png")
    graph = small_preview()
    del inputs(graph, "Lift3D")["adjustments"]
    graph[find(graph, "VIMFExample")] = node("LoadImage", image="plain.png")
    with pytest.raises(NodeFailed, match="paint the objects"):
        comfyui.run(graph)


def cancelled_in(comfyui, graph, started, after=3):
    job = comfyui.queue(graph)
    deadline = time.monotonic() + 60
    while not started():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    time.sleep(after)
    comfyui.call("/interrupt", {})
    messages = dict(comfyui.wait(job, seconds=20)["status"]["messages"])
    return messages["execution_interrupted"]["node_type"]


def test_cancel_stops_a_long_rollout(comfyui):
    graph = up_to(small_preview(), "PreviewAny")
    endless = {
        str(n): {"restitution": 1, "friction": 0, "rolling_friction": 0} for n in range(1, 6)
    }
    inputs(graph, "Lift3D").update(objects=json.dumps(endless), size_m=0.0005)
    inputs(graph, "PGDSRollout").update(seconds=0.1)
    comfyui.run(graph)
    inputs(graph, "PGDSRollout").update(seconds=120)
    assert (
        cancelled_in(comfyui, graph, lambda: comfyui.call("/queue")["queue_running"], 0.5)
        == "PGDSRollout"
    )


def test_cancel_stops_waiting_for_the_vlm(comfyui, vlm):
    graph = small_preview()
    graph[find(graph, "VIMFPush")] = node(
        "VelocityFromVLM", scene=[find(graph, "Lift3D"), 0], prompt="wait"
    )
    vlm.replies.append(release := threading.Event())
    assert cancelled_in(comfyui, graph, lambda: vlm.requests) == "VelocityFromVLM"
    release.set()


@pytest.fixture(scope="module")
def page(comfyui):
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with frontend(comfyui) as opened:
        yield opened


def test_a_workflow_of_release_0_1_still_runs(comfyui, page):
    stored = ROOT / "tests" / "stored"
    as_saved = json.loads((stored / "motion_preview_0.1_api.json").read_text())
    for graph in (as_saved, api_form(page, stored / "motion_preview_0.1.json")):
        inputs(graph, "VIMFClip").update(width=256, frames=9, fps=2)
        assert report(graph, comfyui.run(graph))["pushes"][0]["met"]


def test_the_3d_preview_plays_and_orbits(comfyui, page):
    graph = workflow("motion_preview")
    inputs(graph, "VIMFClip").update(width=256, frames=21, fps=4)
    page.evaluate("graph => app.loadApiJson(graph, 'preview')", up_to(graph, "Preview3D"))
    page.evaluate(
        """() => {
            const view = app.graph.nodes.find(node => node.type == 'Preview3D');
            view.setSize([600, 700]);
            app.canvas.ds.scale = 1;
            app.canvas.centerOnNode(view);
            return app.queuePrompt(0);
        }"""
    )
    play = page.get_by_label("Play/Pause")
    play.wait_for(timeout=120_000)
    box = page.locator("canvas.outline-none").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def picture():
        page.wait_for_timeout(1500)
        shot = page.screenshot(clip={"x": x - 150, "y": y - 120, "width": 300, "height": 240})
        return np.asarray(Image.open(BytesIO(shot)).convert("RGB")).astype(int)

    page.mouse.move(x, y)
    still = picture()
    assert (still[..., 0] > still[..., 2] + 60).sum() > 100
    page.mouse.down()
    page.mouse.move(x + 120, y, steps=4)
    page.mouse.up()
    page.wait_for_timeout(3000)
    orbited = picture()
    assert (np.abs(orbited - still).max(axis=2) > 30).sum() > 500
    play.click()
    page.mouse.move(x, y)
    assert max((np.abs(picture() - orbited).max(axis=2) > 30).sum() for _ in range(2)) > 200


@pytest.mark.parametrize("simulator", ["teacher", "best_model.pth", "mine.safetensors"])
def test_the_rollout_offers_the_teacher_and_the_files_in_models_pgds(comfyui, simulator):
    folder = comfyui.base / "models" / "pgds"
    folder.mkdir(exist_ok=True)
    shutil.copyfile(SHIPPED_WEIGHTS, folder / "mine.safetensors")
    weights = {key: value / 4 for key, value in PaperNetwork().state_dict().items()}
    torch.save({"model_state_dict": weights}, folder / "best_model.pth")
    graph = small_preview()
    inputs(graph, "PGDSRollout").update(simulator=simulator, seconds=0.5)
    found = report(graph, comfyui.run(graph))
    assert found["simulator"] == simulator
    assert found["pushes"][0]["met"] == (simulator != "best_model.pth")
    inputs(graph, "PGDSRollout").update(simulator=f"../pgds/{simulator}")
    assert "not in" in str(comfyui.call("/prompt", {"prompt": graph})["node_errors"])
