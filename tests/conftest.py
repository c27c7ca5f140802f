import time
from types import SimpleNamespace

import pytest
import torch
from comfyui_server import node, running_comfyui
from scripted_vlm import scripted_vlm

from vimf_core.language import endpoint


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def slept(monkeypatch):
    """The pauses that the VLM's client takes, while its calendar stands at the start of 1970."""
    pauses = []
    clock = SimpleNamespace(sleep=pauses.append, time=lambda: 0.0, monotonic=time.monotonic)
    monkeypatch.setattr(endpoint, "time", clock)
    return pauses


@pytest.fixture(scope="session")
def vlm_server():
    with scripted_vlm() as server:
        yield server


@pytest.fixture
def vlm(vlm_server):
    vlm_server.replies.clear()
    vlm_server.requests.clear()
    return vlm_server


@pytest.fixture(scope="session")
def comfyui(tmp_path_factory, vlm_server):
    with running_comfyui(tmp_path_factory.mktemp("Comfy UI"), vlm_server.environment) as server:
        server.run({"1": node("WriteTinyWans")})
        yield server
