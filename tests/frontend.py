"""ComfyUI's real frontend in Chromium. As a script, it makes each workflow's API twin."""

import json
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from comfyui_server import ROOT, running_comfyui
from comfyui_source import newest_frontend
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
WORKFLOWS = sorted(path.stem for path in (ROOT / "workflows").glob("*.json"))

RELEASES = ("pinned", "newest")
"""The frontend that the tests' ComfyUI pins, and the one that users run."""

NEWER_INPUTS = {"MoGeInference": {"refine_steps": 3}}
"""ComfyUI 0.37 requires these inputs. The tests' ComfyUI lacks their widgets, and ignores them."""


@contextmanager
def frontend(comfyui, release="pinned"):
    """A page that can reach only this ComfyUI. Its uncaught errors gather in `errors`.

    The newest `release` is served in place of ComfyUI's own, which saves starting a second server.
    """
    with sync_playwright() as playwright:
        flags = [
            "--disable-background-networking",
            "--disable-component-update",
            # Without a graphics card, drawing straight into memory is several times quicker.
            "--disable-accelerated-2d-canvas",
            "--disable-gpu-compositing",
            "--enable-unsafe-swiftshader",
        ]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        page = browser.new_page(viewport={"width": 1920, "height": 1100})
        page.route(
            lambda url: not url.removeprefix("blob:").startswith(comfyui.url),
            lambda route: route.abort(),
        )
        if release == "newest":
            _serve(page, comfyui.url, newest_frontend())
        page.errors = []
        page.on("pageerror", page.errors.append)
        page.goto(comfyui.url)
        page.wait_for_function(
            "!!window.app?.graph && !!window.app.extensionManager?.workflow.activeWorkflow"
        )
        yield page


def _serve(page, address, folder):
    # A page that is handed over like this does not count as local, and so must ask for its server.
    page.context.grant_permissions(["local-network-access"], origin=address)

    def file(url):
        path = folder / (urlsplit(url).path.removeprefix("/") or "index.html")
        return url.startswith(address) and path.is_file() and path

    page.route(
        lambda url: bool(file(url)), lambda route: route.fulfill(path=file(route.request.url))
    )


def api_form(page, path):
    """Opens a workflow file, and gives what the frontend would queue."""
    script = "async graph => { await app.loadGraphData(graph); return app.graphToPrompt() }"
    return page.evaluate(script, json.loads(path.read_text("utf-8")))["output"]


def api_twin(queued):
    """What the frontend would queue, for older and newer ComfyUI alike."""
    return {
        key: node | {"inputs": node["inputs"] | NEWER_INPUTS.get(node["class_type"], {})}
        for key, node in queued.items()
    }


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as base,
        running_comfyui(Path(base)) as server,
        frontend(server) as opened,
    ):
        for name in WORKFLOWS:
            twin = api_twin(api_form(opened, ROOT / "workflows" / f"{name}.json"))
            (ROOT / "workflows" / "api" / f"{name}.json").write_text(
                json.dumps(twin, indent=2) + "\n"
            )
