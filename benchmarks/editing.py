"""How soon the editor answers: python benchmarks/editing.py COMFYUI_URL INPUT_FOLDER FOLDER...

Each FOLDER has a photo and its masks.png, which says where to click. The photo is copied into that
ComfyUI's INPUT_FOLDER, and the edits are sent as the editor sends them.
"""

import json
import shutil
import sys
import time
import urllib.request
import uuid
from pathlib import Path
from typing import Any

import numpy as np
from common import print_table
from selecting import click_on

from vimf_core.lift.masks import read_mask

MOST_CLICKS, ARROWS = 4, 5
SPEEDS = (0.3, 0.6)


def call(url: str, body: Any = None) -> Any:
    with urllib.request.urlopen(url, body and json.dumps(body).encode()) as reply:
        return json.load(reply)


def open_session(url: str, image: str) -> str:
    """Returns the address of the editor's views for a picture in the input folder."""
    empty = {"image": ["1", 0], "select": "[]", "arrange": "{}", "arrows": "[]"}
    graph = {
        "1": {"class_type": "LoadImage", "inputs": {"image": image}},
        "2": {"class_type": "VIMFEditor", "inputs": empty},
    }
    job = call(f"{url}/prompt", {"prompt": graph})["prompt_id"]
    while job not in (history := call(f"{url}/history/{job}")):
        time.sleep(0.02)
    return f"{url}/vimf/editor/{history[job]['outputs']['2']['board'][0]}"


def edit_times(url: str, inputs: Path, folder: Path) -> list[str]:
    photo, labels = next(folder.glob("photo.*")), read_mask(folder / "masks.png")
    copy = shutil.copyfile(photo, inputs / f"{uuid.uuid4().hex}{photo.suffix}")
    session, random = open_session(url, copy.name), np.random.default_rng(0)
    copy.unlink()

    def timed(view: str, **edit: Any) -> tuple[float, Any]:
        start = time.perf_counter()
        answer = call(f"{session}/{view}", {key: json.dumps(each) for key, each in edit.items()})
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return time.perf_counter() - start, answer

    spots = [click_on(labels == n, random).on[0] for n in np.unique(labels)[1 : MOST_CLICKS + 1]]
    encoding = timed("objects", select=[])[0]
    clicks = [timed("objects", select=spots[: k + 1]) for k in range(len(spots))]
    lift, scene = timed("scene", select=spots)
    camera = scene["camera"] | {"pitch_deg": min(scene["camera"]["pitch_deg"] + 3, 90)}
    settled = {"select": spots, "arrange": {"camera": camera}}
    horizon, tail, drafts = timed("scene", **settled)[0], clicks[-1][1]["objects"][0]["anchor"], []
    timed("draft", **settled)
    for _ in range(ARROWS):
        head = np.add(tail, random.uniform((-0.3, 0.02), (0.3, 0.1))).tolist()
        arrow = {"tail": tail, "to": head, "speed": random.uniform(*SPEEDS)}
        drafts.append(timed("draft", **settled, arrows=[arrow])[0])
    seconds = encoding, max(t for t, _ in clicks), lift, horizon, np.median(drafts), max(drafts)
    return [folder.name, *(f"{each:.2f}" for each in seconds)]


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    print_table(
        ["Seconds", "encoding", "slowest click", "lift", "horizon", "draft, median", "slowest"],
        (edit_times(sys.argv[1], Path(sys.argv[2]), Path(each)) for each in sys.argv[3:]),
    )
