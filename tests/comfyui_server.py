"""A real ComfyUI on loopback, with the pack installed in custom_nodes/."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from comfyui_source import comfyui_dir
from huggingface_hub import cached_assets_path
from pathspec import GitIgnoreSpec

ROOT = Path(__file__).resolve().parents[1]
PACK = "ComfyUI-VIMF"


class NodeFailed(Exception):
    pass


class ComfyUI:
    def __init__(self, base, port):
        self.base = base
        self.url = f"http://127.0.0.1:{port}"

    def call(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Content-Type": "application/json"}
        )
        try:
            with urllib.request.urlopen(request, timeout=60) as reply:
                return json.loads(reply.read() or "null")
        except urllib.error.HTTPError as error:
            raise NodeFailed(error.read().decode()) from None

    def queue(self, graph):
        queued = self.call("/prompt", {"prompt": graph})
        assert not queued["node_errors"]
        return queued["prompt_id"]

    def wait(self, job, seconds=300):
        deadline = time.monotonic() + seconds
        while job not in (history := self.call(f"/history/{job}")):
            assert time.monotonic() < deadline, "the job did not end"
            time.sleep(0.05)
        return history[job]

    def run(self, graph):
        """The outputs by node id. Raises NodeFailed with the message that a user would see."""
        result = self.wait(self.queue(graph))
        for kind, details in result["status"]["messages"]:
            if kind == "execution_error":
                raise NodeFailed(f"{details['node_type']}: {details['exception_message']}")
        return result["outputs"]

    def values(self, graph, **links):
        """Runs the graph, and gives what these links carry, as arrays or dicts of them."""
        run = uuid.uuid4().hex
        self.run(
            graph | {f"save {k}": node("SaveValue", value=v, run=run + k) for k, v in links.items()}
        )
        found = (dict(np.load(self.base / "output" / f"{run}{key}.npz")) for key in links)
        return [each.get("value", each) for each in found]

    def saved(self, output):
        file = output["images"][0]
        return self.base / file["type"] / file["subfolder"] / file["filename"]


def copy_shipped(folder):
    """Copies the files that the Registry's archive holds, less hidden ones."""
    rules = "\n".join((ROOT / name).read_text() for name in (".gitignore", ".comfyignore"))
    left_out = GitIgnoreSpec.from_lines([".*", *rules.splitlines()])

    def ignored(parent, names):
        paths = (Path(parent, name) for name in names)
        return [
            path.name
            for path in paths
            if left_out.match_file(path.relative_to(ROOT).as_posix() + "/" * path.is_dir())
        ]

    return shutil.copytree(ROOT, folder, ignore=ignored)


def running_comfyui(base, environment=None, flags=()):
    """With the pack as it ships, and the stand-ins. All servers share one download of SAM 2.1."""
    (base / "models").mkdir(parents=True)
    (base / "models" / "sam2").symlink_to(cached_assets_path("vimf"))
    pack = copy_shipped(base / "custom_nodes" / PACK)
    unneeded = shutil.ignore_patterns("__pycache__")
    for folder in (ROOT / "tests").glob("*stand_ins"):
        shutil.copytree(folder, pack.with_name(folder.name), ignore=unneeded)
    return started(base, environment, flags=flags)


@contextmanager
def started(base, environment=None, python=sys.executable, flags=()):
    """With whatever `base` holds in custom_nodes/."""
    for name in ("input", "output", "models/diffusion_models"):
        (base / name).mkdir(parents=True)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [python, "main.py", "--cpu", "--listen", "127.0.0.1", "--port", str(port)]
    command += ["--disable-api-nodes", "--base-directory", str(base)]
    command += ["--database-url", "sqlite:///:memory:", *flags]
    own = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "VIMF_"))}
    server, log = ComfyUI(base, port), base / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=comfyui_dir(), env=own | (environment or {}), stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 240
        while True:
            try:
                server.call("/api/settings", {"Comfy.TutorialCompleted": True})
                break
            except OSError:
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
        yield server
    finally:
        process.kill()
        process.wait()


def workflow(name):
    return json.loads((ROOT / "workflows" / "api" / f"{name}.json").read_text())


def node(class_type, **inputs):
    return {"class_type": class_type, "inputs": inputs}


def find(graph, class_type):
    """The id of the first node of a type."""
    return next(key for key, value in graph.items() if value["class_type"] == class_type)


def up_to(graph, class_type):
    """The first node of a type, and all that it needs."""
    kept, waiting = {}, [find(graph, class_type)]
    for key in waiting:
        kept[key] = graph[key]
        waiting += [link[0] for link in graph[key]["inputs"].values() if isinstance(link, list)]
    return kept


def without(graph, class_type):
    """The graph without the nodes of a type, and without the links from them."""
    gone = {key for key, value in graph.items() if value["class_type"] == class_type}
    for value in graph.values():
        value["inputs"] = {
            k: v for k, v in value["inputs"].items() if not (isinstance(v, list) and v[0] in gone)
        }
    return {key: value for key, value in graph.items() if key not in gone}


def without_depth(graph):
    return without(without(graph, "MoGeInference"), "LoadMoGeModel")


def from_example(name):
    """A guided workflow on Example Photo, Lift 3D and Push, which need neither SAM nor MoGe.

    They have the ids of the nodes that they replace.
    """
    return without_depth(workflow(name)) | up_to(workflow("motion_preview"), "PGDSRollout")


def inputs(graph, class_type):
    return graph[find(graph, class_type)]["inputs"]
