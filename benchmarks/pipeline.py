"""Every command and node, over the clip's own length: python benchmarks/pipeline.py [SEED]

It starts the tests' ComfyUI, so run it where they run.
"""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from timeit import repeat
from typing import Any, NamedTuple

import numpy as np
import trimesh
from common import print_table
from PIL import Image

from vimf_core.example.studio import photograph
from vimf_core.geometry.camera import Camera
from vimf_core.geometry.shapes import from_mesh, primitive
from vimf_core.scene.scene import Body, Scene

FPS = 24
STAGES = ("lift", "simulate", "visible", "emergent", "draft")
SPEED = 2.0


class Job(NamedTuple):
    """The last object comes with a mesh of about `faces`."""

    objects: int
    faces: int
    width: int
    height: int
    frames: int

    @property
    def seconds(self) -> float:
        return self.frames / FPS


JOBS = {
    "Small": Job(2, 500, 640, 352, 49),
    "Usual": Job(5, 5_000, 1280, 704, 121),
    "Large": Job(50, 50_000, 1824, 992, 241),
}


def write_shot(folder: Path, job: Job, seed: int) -> dict[str, Any]:
    """A ball is sent into rows of cans, boxes and balls."""
    random, bodies = np.random.default_rng([seed, job.objects]), []
    sides = round(np.sqrt(job.faces) / 2)
    egg = trimesh.creation.uv_sphere(0.5, count=(sides, sides)).apply_scale((0.055, 0.04, 0.04))
    across = max(5, round(1.4 * np.sqrt(job.objects)))
    for index in range(job.objects):
        kind, (row, column) = ("sphere", "cylinder", "box")[index % 3], divmod(index, across)
        size = random.uniform(0.04, 0.055) * np.array([1, 1 if kind == "sphere" else 1.4, 1])
        shape = from_mesh(egg)[0] if index == job.objects - 1 else primitive(kind, size)
        x, z = 0.09 * (column - (across - 1) / 2), -0.62 - 0.11 * row + random.normal(0, 0.005)
        bodies.append(Body(index + 1, shape, np.array([x, shape.size[1] / 2, z])))
    camera = Camera.from_lens(job.width, job.height, 45).pitched(random.uniform(35, 42))
    middle = np.mean([body.position for body in bodies], axis=0)
    camera = replace(camera, position=middle - camera.forward * 0.145 * across)
    photo, labels, _ = photograph(Scene(camera, tuple(bodies)))
    Image.fromarray(photo).save(folder / "photo.jpg", quality=92)
    Image.fromarray(labels).save(folder / "masks.png")
    egg.export(folder / "egg.glb")
    return {
        "image": "photo.jpg",
        "masks": "masks.png",
        "size_m": 0.07,
        "objects": {str(job.objects): {"shape": "egg.glb"}},
        "video": {"width": job.width, "height": job.height, "frames": job.frames},
        "pushes": [{"object": 1, "toward": 2, "speed": SPEED}],
    }


def commands(folder: Path, shot: dict[str, Any]) -> dict[str, float]:
    """Returns the median seconds of three runs, with Python's start."""
    (folder / "shot.json").write_text(json.dumps(shot))
    found = {}
    for name, output in (("lift", "scene.vimf"), ("simulate", "out"), ("run", "out")):
        command = [sys.executable, "-m", "vimf_core", name, str(folder / "shot.json")]
        run = partial(subprocess.check_output, [*command, "-o", str(folder / output)])
        found[f"`vimf {name}`"] = float(np.median(repeat(run, number=1, repeat=3)))
    stages = json.loads((folder / "out" / "report.json").read_text())["seconds"]
    return found | {f"of that, {stage}": stages[stage] for stage in STAGES}


def _node(kind: str, **inputs: Any) -> dict[str, Any]:
    return {"class_type": kind, "inputs": inputs}


def _graph(shot: dict[str, Any], size_m: float) -> dict[str, dict[str, Any]]:
    """In the order in which they are timed. A new `size_m` keeps ComfyUI's cache out of it."""
    clip, sizes = ["Clip", 0], {"width": 0, "height": 0, "length": 0}
    rollout = {"scene": ["Lift 3D", 0], "seconds": 5, "variation": 0, "seed": 0}
    push = {"object": "1", "action": "push", "toward": "2", "at_s": 0}
    video = {"rollout": ["PGDS Rollout", 0], **shot["video"], "fps": FPS, "time_scale": 0}
    return {
        "photo": _node("LoadImage", image="photo.jpg"),
        "masks": _node("MasksFromLabels", name="masks.png"),
        "given": _node("VIMFPush", speed=SPEED, **push),
        "open": _node("VIMFPush", speed=0, **push),
        "Lift 3D": _node(
            "Lift3D",
            image=["photo", 0],
            masks=["masks", 0],
            fov_deg=0,
            pitch_deg="auto",
            size_m=size_m,
        ),
        "PGDS Rollout": _node("PGDSRollout", pushes=["given", 0], **rollout),
        "Clip": _node("VIMFClip", **video),
        "Visible Tracks": _node("VisibleTracks", clip=clip),
        "Emergent Tracks": _node("EmergentTracks", clip=clip),
        "PGDS Rollout, aiming": _node("PGDSRollout", pushes=["open", 0], **rollout),
        "Draft Video": _node("VIMFDraft", clip=clip),
        "moving": _node("VIMFClip", dolly=0.2, pan_deg=3, **video),
        "Draft Video, moving camera": _node("VIMFDraft", clip=["moving", 0]),
        "Depth Video": _node("VIMFDepth", clip=clip),
        "Object Masks": _node("VIMFMasks", clip=clip, objects=""),
        "Track Preview": _node("VIMFTrackPreview", clip=clip, stream="visible"),
        "Animated 3D": _node("VIMFExport3D", clip=clip, with_set=True),
        "Tracks for Wan-Move": _node("VIMFWanMove", clip=clip, ball_spin=False, **sizes),
        "Tracks for ATI": _node("VIMFATI", clip=clip, **sizes),
        "Depth for VACE": _node("VIMFControlVideo", clip=clip, model="VACE", **sizes),
        "Save Scene": _node("VIMFSaveScene", scene=["Lift 3D", 0], filename_prefix="scene"),
        "Shot from JSON": _node("VIMFShot", shot=json.dumps(shot | {"size_m": size_m})),
    }


def _seconds(server: Any, graph: dict[str, dict[str, Any]], *wanted: str) -> float:
    """For these nodes, and whatever they need that is not in ComfyUI's cache."""
    waiting, asked = list(wanted), {}
    for key in waiting:
        asked[key] = graph[key]
        waiting += [link[0] for link in graph[key]["inputs"].values() if isinstance(link, list)]
    for key in set(wanted) - {"Save Scene"}:
        asked[f"{key}!"] = _node("PreviewAny", source=[key, 0])
    start = time.perf_counter()
    server.run(asked)
    return time.perf_counter() - start


def nodes(server: Any, shot: dict[str, Any]) -> dict[str, float]:
    graph, found = _graph(shot, 0.07), dict[str, float]()
    for key in graph:
        seconds = _seconds(server, graph, key)
        found |= {key: seconds} if key[0].isupper() else {}
    runs = (_graph(shot, 0.07 + 1e-6 * run) for run in (1, 2, 3))
    whole = [_seconds(server, each, "Visible Tracks", "Emergent Tracks") for each in runs]
    return {"**Photo to both motion videos**": float(np.median(whole))} | found


def main(seed: str = "1") -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    columns = []
    for job in JOBS.values():
        with tempfile.TemporaryDirectory() as name:
            with import_module("comfyui_server").running_comfyui(Path(name)) as server:
                folder = Path(name) / "input"
                nodes(server, write_shot(folder, JOBS["Small"], 0))
                shot = write_shot(folder, job, int(seed))
                found = nodes(server, shot)
            found |= commands(folder, shot)
        columns.append({key: f"{value / job.seconds:.2f}" for key, value in found.items()})
    print_table(
        ["Over the clip's length", *JOBS], ([k, *(c[k] for c in columns)] for k in columns[0])
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
