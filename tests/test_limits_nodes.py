"""Paths, Cancel, memory and odd values on sockets, in a real ComfyUI."""

import json
import shutil

import numpy as np
import pytest
from comfyui_server import NodeFailed, node, running_comfyui
from limits import DRAWN, memory_after, whole_graph, write_picture
from test_cli import BALL, report, run
from test_guide import calls, guided
from test_saved import STORED
from test_wan import passes, sampling

from vimf_core.video.guidance import Phase, summary


@pytest.fixture
def inside(comfyui):
    write_picture(comfyui.base / "input", 2, 320)
    return comfyui.base / "input"


def resaving(file, prefix="again"):
    return {
        "load": node("VIMFLoadScene", file=file),
        "save": node("VIMFSaveScene", scene=["load", 0], filename_prefix=prefix),
    }


def offered(comfyui, kind, key):
    return comfyui.call(f"/object_info/{kind}")[kind]["input"]["required"][key][1]["options"]


@pytest.mark.parametrize("prefix", ["", "scenes/", "scenes/one"])
def test_saved_scenes_are_listed_and_never_overwritten(comfyui, inside, prefix):
    shutil.copy(STORED, inside / "stored.vimf")
    names = set()
    for spelling in ("stored.vimf", "./stored.vimf"):
        (file,) = comfyui.run(resaving(spelling, prefix))["save"]["scenes"]
        names.add("{subfolder}/{filename} [output]".format(**file).lstrip("/"))
    assert len(names) == 2 and names < set(offered(comfyui, "VIMFLoadScene", "file"))


def test_no_name_or_link_leads_outside(comfyui, inside, tmp_path):
    shutil.copy(STORED, tmp_path / "private.vimf")
    (tmp_path / "below").mkdir()
    (inside / "link").symlink_to(tmp_path / "below")
    (inside / "link.vimf").symlink_to(tmp_path / "private.vimf")
    for name in ("link.vimf", "link/../private.vimf", str(tmp_path / "private.vimf")):
        for graph in (resaving(name), {"1": node("VIMFShot", shot=json.dumps({"scene": name}))}):
            with pytest.raises(NodeFailed, match="outside ComfyUI's"):
                comfyui.run(graph)


def test_an_authors_folder_cannot_link_to_a_picture_outside(comfyui, inside, tmp_path):
    pytest.importorskip("fuzzing").write_authors_folder(folder := inside / "from" / "a stranger")
    assert "from/a stranger" in offered(comfyui, "VIMFLoadAuthorsScene", "folder")
    graph = resaving("") | {"load": node("VIMFLoadAuthorsScene", folder="from/a stranger")}
    assert comfyui.run(graph)["save"]["scenes"]
    photo = folder / "first_frame.png"
    photo.symlink_to(shutil.move(photo, tmp_path))
    graph["load"]["inputs"]["folder"] += "/"
    with pytest.raises(NodeFailed, match="outside ComfyUI's"):
        comfyui.run(graph)


def test_a_shot_of_bodies_has_the_camera_that_the_command_gives_it(comfyui, tmp_path):
    shot = {"bodies": [BALL], "video": {"width": 96, "height": 192, "frames": 5}}
    assert run("simulate", shot, tmp_path) == 0
    outputs = comfyui.run({"1": node("VIMFShot", shot=json.dumps(shot))})
    assert json.loads(outputs["1"]["report"][0])["camera"] == report(tmp_path)["camera"]


def test_too_much_is_refused(comfyui, inside):
    shot = {"image": "missing.png", "masks": "masks.png", "video": {"frames": 1005}}
    with pytest.raises(NodeFailed, match="at most 1001 frames"):
        comfyui.run({"1": node("VIMFShot", shot=json.dumps(shot))})
    graph = whole_graph(16, drawn=("VIMFDraft",))
    graph["clip"]["inputs"].update(frames=1001, fps=240)
    with pytest.raises(NodeFailed, match="VIMFClip: .* the limit is 12 GB"):
        comfyui.run(graph)
    graph["many"] = node("RepeatImageBatch", image=["photo", 0], amount=256)
    graph["each"] = node("ImageToMask", image=["many", 0], channel="red")
    graph["masks"] = node("ThresholdMask", mask=["each", 0], value=0.5)
    with pytest.raises(NodeFailed, match="limit of 255"):
        comfyui.run(graph)


def test_linked_sizes_snap_once_for_every_output(comfyui, inside):
    """A widget's step does not bind a value that comes by a link."""
    drawn = ("VisibleTracks", "VIMFDraft", "VIMFDepth", "VIMFMasks")
    graph = whole_graph(1, drawn=drawn)
    for name, value in {"width": 200, "height": 135, "frames": 10}.items():
        graph[name] = node("PrimitiveInt", value=value)
        graph["clip"]["inputs"][name] = [name, 0]
    links = {name: [name, 0] for name in drawn}
    frames, first, *videos = comfyui.values(graph, frames=["clip", 6], first=["clip", 1], **links)
    assert frames == 9 and first.shape == (1, 128, 192, 3)
    assert {video.shape[:3] for video in videos} == {(9, 128, 192)}
    assert np.array_equal(first[0], videos[1][0]) and first[0][videos[3][0] > 0.9].mean() > 0.8


def test_each_sampler_of_a_split_tells_the_steps_that_it_guides():
    start, hold, free = Phase
    high = summary([1, 0.97, 0.94], [start, hold], goes_on=True)
    assert "Of 2 steps, 1 start from the draft and 1 hold" in high and "next sampler" in high
    low = summary([0.94, 0.9, 0.5, 0], [hold, free, free], goes_on=False)
    assert "Of 3 steps, 0 start" in low and low.endswith("noise level 0.900.")


def with_alpha(graph, key, *names):
    """The same graph, with a fourth channel on these image inputs of one node."""
    graph["half"] = node("SolidMask", value=0.5, width=8, height=8)
    for name in names:
        source = graph[key]["inputs"][name]
        graph[f"rgba {name}"] = node("JoinImageWithAlpha", image=source, alpha=["half", 0])
        graph[key]["inputs"][name] = [f"rgba {name}", 0]
    return graph


def test_a_fourth_channel_changes_no_draft(comfyui, inside):
    graph = whole_graph(0.03, drawn=("VIMFDraft",))
    graph["VIMFDraft"]["inputs"]["clean_plate"] = ["photo", 0]
    (plain,) = comfyui.values(graph, draft=["VIMFDraft", 0])
    graph = with_alpha(with_alpha(graph, "lift", "image"), "VIMFDraft", "clean_plate")
    assert np.array_equal(plain, *comfyui.values(graph, draft=["VIMFDraft", 0]))


def test_a_fourth_channel_changes_nothing_that_the_video_model_gets(comfyui):
    graph = with_alpha(sampling("rgba"), "condition", "start_image", "visible", "emergent")
    assert np.array_equal(
        passes(comfyui, graph)["given"], passes(comfyui, sampling("rgb"))["given"]
    )
    graph = with_alpha(guided("rgba draft", 3), "guide", "draft")
    assert np.array_equal(calls(comfyui, graph)["given"], calls(comfyui, guided("rgb", 3))["given"])


@pytest.mark.parametrize(
    "name", ["Lift3D", "PGDSRollout", "VIMFShot", *(n for n in DRAWN if n != "VIMFExport3D")]
)
def test_cancel_stops_the_node_at_work_and_the_next_run_is_whole(comfyui, inside, name):
    graph = whole_graph(0.02, 1 + (name == "PGDSRollout"), (name,) * (name in DRAWN))
    graph["shown"] = node("PreviewAny", source=["clip", 3])
    if name == "VIMFShot":
        shot = {"image": "photo.jpg", "masks": "masks.png", "video": {"width": 64}}
        graph = {"shot": node(name, shot=json.dumps(shot))}
    comfyui.call(f"/watch/cancel/{name}")
    messages = dict(comfyui.wait(comfyui.queue(graph))["status"]["messages"])
    assert messages["execution_interrupted"]["node_type"] == name
    assert comfyui.wait(comfyui.queue(graph))["status"]["status_str"] == "success"


def test_fifty_queued_runs_keep_nothing_alive(tmp_path):
    with running_comfyui(tmp_path, {"CACHE_CLASSIC": "1"}) as comfyui:
        write_picture(tmp_path / "input", 2, 160)
        # The allocator takes some runs to reach its working size.
        early, late = (memory_after(comfyui, runs, 0.01) for runs in (range(20), range(20, 70)))
    assert early["alive"]["Clip"] and late["alive"] == early["alive"]
    assert late["bytes"] < early["bytes"] + 100e6
