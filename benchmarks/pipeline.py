"""Photo to videos, over the clip's own length: python benchmarks/pipeline.py [COMFYUI URL]

With a URL, it also times the preview workflow in that running ComfyUI, which has the pack.
"""

import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from common import print_table
from PIL import Image

from vimf_core.example.studio import photograph
from vimf_core.scene.camera import Camera
from vimf_core.scene.scene import Body, Scene
from vimf_core.scene.shape import primitive

FPS = 24
JOBS = {"Small": (2, 640, 352, 49), "Usual": (5, 1280, 704, 121), "Large": (24, 1824, 992, 241)}
"""Objects, width, height and frames."""
STAGES = ("lift", "simulate", "visible", "emergent", "draft")


def write_shot(folder: Path, objects: int, width: int, height: int, frames: int) -> Path:
    """A ball is sent, at a speed to be found, into rows of cans, boxes and balls."""
    random, bodies = np.random.default_rng(objects), []
    for index in range(objects):
        kind, (row, column) = ("sphere", "cylinder", "box")[index % 3], divmod(index, 6)
        size = random.uniform(0.04, 0.055) * np.array([1, 1 if kind == "sphere" else 1.4, 1])
        position = np.array([0.085 * column - 0.21, size[1] / 2, -0.6 - 0.15 * row])
        bodies.append(Body(index + 1, primitive(kind, size), position))
    camera = Camera.from_lens(width, height, 45).pitched(32)
    photo, labels, _ = photograph(
        Scene(replace(camera, position=np.array([0, 0.48, 0])), tuple(bodies))
    )
    Image.fromarray(photo).save(folder / "photo.jpg")
    Image.fromarray(labels).save(folder / "masks.png")
    shot = {"image": "photo.jpg", "masks": "masks.png", "camera": {"fov_deg": 45, "pitch_deg": 32}}
    video = {"width": width, "height": height, "frames": frames}
    path = folder / "shot.json"
    path.write_text(json.dumps(shot | {"video": video, "pushes": [{"object": 1, "toward": 2}]}))
    return path


def command_line(name: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            "-m",
            "vimf_core",
            "run",
            str(write_shot(Path(folder), *JOBS[name])),
            "-o",
            folder,
        ]
        start = time.perf_counter()
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        whole = time.perf_counter() - start
        stages = json.loads((Path(folder) / "report.json").read_text())["seconds"]
    seconds = [*(stages[stage] for stage in STAGES), whole]
    title = "{}: {} objects, {}×{}×{}".format(name, *JOBS[name])
    return [title, *(f"{value * FPS / JOBS[name][3]:.2f}" for value in seconds)]


def through_the_api(url: str, name: str, saving: bool) -> str:
    """The example with a given speed: to three saved files, or to the two motion videos' images."""

    def call(path: str, body: Any = None) -> Any:
        with urllib.request.urlopen(url + path, body and json.dumps(body).encode()) as reply:
            return json.load(reply)

    graph = json.loads(
        (Path(__file__).parents[1] / "workflows/api/motion_preview.json").read_text()
    )
    nodes = {node["class_type"]: key for key, node in graph.items()}
    _, width, height, frames = JOBS[name]
    graph[nodes["VIMFClip"]]["inputs"].update(width=width, height=height, frames=frames)
    graph[nodes["VIMFPush"]]["inputs"].update(speed=0.4)
    # A size that it has not seen keeps ComfyUI from answering out of its cache.
    graph[nodes["Lift3D"]]["inputs"].update(size_m=0.11 + time.time() % 1 / 1000)
    del graph[nodes["Preview3D"]]
    if not saving:
        graph = {key: node for key, node in graph.items() if node["class_type"] != "SaveVideo"}
        for stream in ("VisibleTracks", "EmergentTracks"):
            graph[stream] = {"class_type": "PreviewAny", "inputs": {"source": [nodes[stream], 0]}}
    start, job = time.perf_counter(), call("/prompt", {"prompt": graph})["prompt_id"]
    while job not in (history := call(f"/history/{job}")):
        time.sleep(0.05)
    assert history[job]["status"]["completed"]
    return f"{(time.perf_counter() - start) * FPS / frames:.2f}"


if __name__ == "__main__":
    print_table(["`vimf run`", *STAGES, "whole"], map(command_line, JOBS))
    for url in sys.argv[1:]:
        print_table(
            ["ComfyUI's API", "both motion videos", "with the draft, all saved"],
            ([name, *(through_the_api(url, name, s) for s in (False, True))] for name in JOBS),
        )
