"""Queues takes of one shot in a running ComfyUI, and prints a line of JSON for each.

    python takes.py SHOT COUNT [WORKFLOW] [ADDRESS]

The shot's files must be in ComfyUI's input folder. This needs only Python.
"""

import json
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

WORKFLOW = Path(__file__).parents[1] / "workflows" / "api" / "many_takes.json"


def call(address: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(address, data, {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        sys.exit(f"ComfyUI refused the workflow: {error.read().decode()}")


def main(
    shot: str, count: str, workflow: Any = WORKFLOW, url: str = "http://127.0.0.1:8188"
) -> None:
    graph = json.loads(Path(workflow).read_bytes())
    # The shot names its own photo, so the workflow's example goes.
    graph = {k: v for k, v in graph.items() if v["class_type"] not in ("VIMFExample", "Lift3D")}
    (key,) = (k for k, v in graph.items() if v["class_type"] == "VIMFShot")
    jobs = []
    for take in range(int(count)):
        graph[key]["inputs"] = {"shot": Path(shot).read_text("utf-8-sig"), "take": take}
        jobs.append(call(f"{url}/prompt", {"prompt": graph})["prompt_id"])
    for job in jobs:
        while job not in (history := call(f"{url}/history/{job}")):
            time.sleep(0.5)
        outputs, messages = history[job]["outputs"], dict(history[job]["status"]["messages"])
        report = json.loads(outputs[key]["report"][0]) if key in outputs else {}
        saved = [file for each in outputs.values() for file in each.get("images", ())]
        line = {name: report.get(name) for name in ("seed", "met", "what_happens", "notes")}
        line["files"] = [f"{file['subfolder']}/{file['filename']}" for file in saved]
        line["error"] = messages.get("execution_error", {}).get("exception_message")
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
