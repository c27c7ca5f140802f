"""Runs graphs on a ComfyUI, through its HTTP API."""

import json
import time
import urllib.error
import urllib.request
from io import BytesIO
from typing import Any
from urllib.parse import urlencode, urlsplit

from PIL import Image

from ..common import InputError

ANSWER_S, POLL_S = 120, 0.25
"""A request may take the first many seconds, and a running job is asked for at the second."""


class Server:
    def __init__(self, url: str) -> None:
        if urlsplit(url).scheme not in ("http", "https"):
            raise InputError(f"{url} is no web address; give one like http://127.0.0.1:8188.")
        self.url = url.rstrip("/")

    def run(self, graph: dict[str, Any]) -> dict[str, Any]:
        """Queues a graph in API format, and returns what its output nodes show, by their ids."""
        answer = json.loads(self._fetch("/prompt", {"prompt": graph}))
        # ComfyUI accepts a graph as long as any one of its outputs can run.
        if answer["node_errors"]:
            raise InputError(_refusal(answer))
        job = answer["prompt_id"]
        while True:
            # A job leaves the queue only once it is in the history, so the queue is read first.
            queued = job.encode() in self._fetch("/queue")
            if result := json.loads(self._fetch(f"/history/{job}")).get(job):
                break
            if not queued:
                raise InputError("ComfyUI has dropped the job; keep its queue as it is, and retry.")
            time.sleep(POLL_S)
        for kind, details in result["status"]["messages"]:
            if kind in ("execution_error", "execution_interrupted"):
                why = details.get("exception_message", "It was cancelled.")
                raise InputError(f"ComfyUI stopped in {details['node_type']}: {why}")
        return dict(result["outputs"])

    def picture(self, file: dict[str, str]) -> Image.Image:
        """Fetches a picture that an output node names."""
        return Image.open(BytesIO(self._fetch(f"/view?{urlencode(file)}"))).convert("RGB")

    def _fetch(self, path: str, body: object = None) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Content-Type": "application/json"}
        )
        try:
            with urllib.request.urlopen(request, timeout=ANSWER_S) as reply:
                return bytes(reply.read())
        except urllib.error.HTTPError as error:
            if error.code == 400 and error.headers.get_content_type() == "application/json":
                raise InputError(_refusal(json.load(error))) from None
            raise InputError(f"{self.url} answered {error.code}; give ComfyUI's --url.") from None
        except OSError as error:
            raise InputError(
                f"No ComfyUI answers at {self.url} ({error}); start it, or give its --url."
            ) from None


def _refusal(answer: dict[str, Any]) -> str:
    faults = [each for node in answer["node_errors"].values() for each in node["errors"]]
    causes = "; ".join(
        f"{each['message']} ({each['details']})" for each in faults or [answer["error"]]
    )
    return f"ComfyUI refused the workflow: {causes}. Install its models and nodes there."
