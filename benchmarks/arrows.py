"""From a new arrow to a new small preview: python benchmarks/arrows.py COMFYUI_URL

It runs the `draw_the_motion` workflow in that ComfyUI, which has the pack, and times each new
arrow from queueing until the preview is saved.
"""

import json
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np
from common import print_table

WORKFLOW = Path(__file__).parents[1] / "workflows/api/draw_the_motion.json"
RUNS = 10


def run(url: str, graph: dict[str, Any]) -> tuple[float, list[str]]:
    """The seconds that it takes, and the nodes that came from the cache."""

    def call(path: str, body: Any = None) -> Any:
        with urllib.request.urlopen(url + path, body and json.dumps(body).encode()) as reply:
            return json.load(reply)

    start, job = time.perf_counter(), call("/prompt", {"prompt": graph})["prompt_id"]
    while job not in (history := call(f"/history/{job}")):
        time.sleep(0.02)
    status = history[job]["status"]
    if not status["completed"]:
        raise RuntimeError(dict(status["messages"])["execution_error"]["exception_message"])
    return time.perf_counter() - start, dict(status["messages"])["execution_cached"]["nodes"]


def new_arrows(url: str, at_object: bool) -> list[object]:
    graph = json.loads(WORKFLOW.read_text())
    nodes = {node["class_type"]: key for key, node in graph.items()}
    editor = graph[nodes["VIMFDrawPushes"]]["inputs"]
    (shipped,) = json.loads(editor["arrows"])
    run(url, graph)
    # Unseeded, since ComfyUI would answer an arrow that it has seen out of its cache.
    random, seconds, lifts = np.random.default_rng(), [], 0
    for _ in range(RUNS):
        spot = {"onto": None, "to": random.uniform((0.2, 0.7), (0.6, 0.9)).tolist()}
        arrow = shipped | ({} if at_object else spot) | {"speed": random.uniform(0.4, 0.8)}
        editor["arrows"] = json.dumps([arrow])
        taken, cached = run(url, graph)
        seconds.append(taken)
        lifts += nodes["Lift3D"] not in cached
    name = "into the row of blocks" if at_object else "to a spot"
    return [name, f"{np.median(seconds):.2f}", f"{max(seconds):.2f}", lifts]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print_table(
        [f"{RUNS} new arrows with a speed", "median, s", "slowest, s", "lifts rerun"],
        (new_arrows(sys.argv[1], at_object) for at_object in (True, False)),
    )
