"""Cancel and memory in a real ComfyUI under --cache-classic: python benchmarks/limits.py [PART...]

The parts are `usual` and `large`, the most CPU time that a node goes without a look for Cancel, and
`memory`, over 50 queued runs. It starts ComfyUI as the tests do.
"""

import importlib
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from common import print_table
from PIL import Image, ImageDraw

Graph = dict[str, dict[str, Any]]

JOBS = {"usual": (5, 1280, 5_000, 0.9), "large": (100, 6000, 1_000_000, 2.0)}
"""Objects, the photo's width, one mesh's faces, and the video's megapixels."""
SHORT = {"width": 0, "height": 0, "length": 9}
DRAWN: dict[str, dict[str, Any]] = {
    "VisibleTracks": {},
    "EmergentTracks": {},
    "VIMFTrackPreview": {"stream": "emergent (paper)"},
    "VIMFDraft": {},
    "VIMFDepth": {},
    "VIMFMasks": {"objects": ""},
    "VIMFWanMove": SHORT | {"ball_spin": False},
    "VIMFATI": SHORT,
    "VIMFControlVideo": SHORT | {"model": "VACE"},
    "VIMFExport3D": {"with_set": True},
}
"""The nodes that take a clip, and their other inputs."""


def _node(class_type: str, **inputs: object) -> dict[str, Any]:
    return {"class_type": class_type, "inputs": inputs}


def write_picture(folder: Path, objects: int, width: int) -> None:
    """photo.jpg and masks.png: rows of balls, boxes and wedges."""
    masks = Image.new("L", (width, width * 9 // 16))
    draw, across = ImageDraw.Draw(masks), max(5, round(1.4 * objects**0.5))
    step = width / (across + 1)
    for index in range(objects):
        row, column = divmod(index, across)
        left, bottom = step * (column + 0.7), masks.height - step * (0.8 * row + 0.7)
        right, top = left + 0.55 * step, bottom - 0.55 * step
        if index % 3 < 2:
            (draw.ellipse, draw.rectangle)[index % 3]((left, top, right, bottom), 255)
        else:
            draw.polygon((left, bottom, right, bottom, left, top), 255)
    masks.save(folder / "masks.png")
    masks.point(lambda level: 90 + level // 2).convert("RGB").save(folder / "photo.jpg")


def whole_graph(megapixels: float, seed: int = 0, drawn: tuple[str, ...] = tuple(DRAWN)) -> Graph:
    """From the files of `write_picture` to each of `drawn`. Another seed runs it all again."""
    video = {"width": 0, "height": 0, "frames": 9, "fps": 8, "time_scale": 0}
    lens = {"fov_deg": 0, "pitch_deg": "auto", "size_m": 0.1 + seed / 1e4}
    graph = {
        "photo": _node("LoadImage", image="photo.jpg"),
        "masks": _node("LoadImageMask", image="masks.png", channel="red"),
        "lift": _node("Lift3D", image=["photo", 0], masks=["masks", 0], **lens),
        "push": _node("VIMFPushList", text='{"object": 1, "direction": "right", "speed": 0.8}'),
        "rollout": _node(
            "PGDSRollout", scene=["lift", 0], pushes=["push", 0], seconds=0.2, variation=0, seed=0
        ),
        "clip": _node(
            "VIMFClip", rollout=["rollout", 0], megapixels=megapixels, if_missed="go on", **video
        ),
    }
    for name in drawn:
        graph[name] = _node(name, clip=["clip", 0], **DRAWN[name])
        graph[f"{name} shown"] = _node("PreviewAny", source=[name, 0])
    return graph


def cancel_gaps(comfyui: Any, job: str) -> dict[str, float]:
    objects, width, faces, megapixels = JOBS[job]
    folder, side = comfyui.base / "input", round(faces**0.5 / 2)
    write_picture(folder, objects, width)
    trimesh.creation.uv_sphere(count=(side, side)).export(folder / "ball.ply")
    shot = {
        "image": "photo.jpg",
        "masks": "masks.png",
        "pick": [1, 2],
        "objects": {"1": {"shape": "ball.ply"}},
        "pushes": [{"object": 1, "toward": 2}],
        "video": {"frames": 9, "megapixels": megapixels},
    }
    graph = whole_graph(megapixels)
    graph["shot"] = _node("VIMFShot", shot=json.dumps(shot), if_missed="go on")
    graph["save"] = _node("VIMFSaveScene", scene=["lift", 0], filename_prefix=job)
    graph["draw"] = _node("VIMFDrawPushes", scene=["lift", 0], arrows="[]")
    graph["video"] = _node("CreateVideo", images=["VIMFDraft", 0], fps=24)
    graph["reference"] = _node("VIMFReferenceClip", video=["video", 0], model="Wan2.2 5B", **SHORT)
    graph["extract"] = _node("VIMFExtract", frames=["VIMFDraft", 0])
    for name in ("reference", "extract"):
        graph[f"{name} shown"] = _node("PreviewAny", source=[name, 0])
    comfyui.run(graph)
    load = _node("VIMFLoadScene", file=f"{job}_00001_.vimf [output]")
    comfyui.run(
        {"load": load, "save": _node("VIMFSaveScene", scene=["load", 0], filename_prefix="again")}
    )
    gaps = comfyui.call("/watch/gaps")
    return {
        name: gap
        for name, gap in gaps.items()
        if not name.startswith(("Create", "Load", "Preview"))
    }


def memory_after(comfyui: Any, runs: range, megapixels: float) -> dict[str, Any]:
    """Each run lifts, simulates and draws anew. All are queued at once."""
    drawn = ("VisibleTracks", "EmergentTracks", "VIMFDraft")
    jobs = []
    for seed in runs:
        graph = whole_graph(megapixels, seed, drawn)
        graph["lift"]["inputs"].update(fov_deg=40, pitch_deg="20", pick="1, 2")
        jobs.append(comfyui.queue(graph))
    if any(comfyui.wait(job)["status"]["status_str"] != "success" for job in jobs):
        raise RuntimeError("a run failed")
    return dict(comfyui.call("/watch/memory"))


def main(parts: list[str]) -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    running = importlib.import_module("comfyui_server").running_comfyui
    with tempfile.TemporaryDirectory() as name, running(Path(name), {"CACHE_CLASSIC": "1"}) as ui:
        if "memory" in parts:
            write_picture(ui.base / "input", 5, 1280)
            spans = (range(5), range(5, 30), range(30, 55))
            found = [(span.stop, memory_after(ui, span, 0.25)) for span in spans]
            rows = [(n, each["bytes"] >> 20, sum(each["alive"].values())) for n, each in found]
            print_table(["Runs", "Resident MB", "Scenes, clips, meshes and tensors alive"], rows)
        if gaps := {job: cancel_gaps(ui, job) for job in JOBS if job in parts}:
            names = sorted(next(iter(gaps.values())))
            times = np.array([[each.get(name, 0) for each in gaps.values()] for name in names])
            print_table(
                ["Node", *gaps], ([n, *t.round(2)] for n, t in zip(names, times, strict=True))
            )


if __name__ == "__main__":
    main(sys.argv[1:] or [*JOBS, "memory"])
