import pytest
from comfyui_server import node, running_comfyui
from scripted_vlm import scripted_vlm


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
