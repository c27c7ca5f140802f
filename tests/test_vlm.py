"""The VLM client against a scripted server; no model runs."""

import base64
import io
import json

import pytest
from helpers import body, scene
from PIL import Image

from vimf_core.common import InputError
from vimf_core.direct import endpoint
from vimf_core.direct.vlm import pushes_from_prompt
from vimf_core.example.studio import photograph
from vimf_core.lift.lift import lift
from vimf_core.scene.spec import LiftSpec, Push

GOOD = json.dumps({"pushes": [{"object": 1, "action": "push", "toward": 2, "speed": None}]})


@pytest.fixture(scope="module")
def balls():
    truth = scene(*(body("sphere", 0.06, (x, 0.03, -0.8)) for x in (-0.1, 0.1)))
    return lift(*photograph(truth, 1)[:2], None, LiftSpec())


@pytest.fixture
def ask(vlm, balls, monkeypatch):
    for name, value in vlm.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(endpoint, "PAUSES", (0.1, 0.1))

    def asking(*replies):
        vlm.replies += replies
        return pushes_from_prompt(balls, 'hit "it"', endpoint.Endpoint.from_environment())

    return asking


def test_the_request_follows_the_protocol(ask, vlm):
    assert ask(GOOD) == (Push(object=1, toward=2),)
    (request,) = vlm.requests
    assert request["path"] == "/v1/chat/completions"
    assert request["headers"]["Authorization"] == "Bearer key-for-tests"
    assert request["body"]["model"] == "some-model"
    picture, text = request["body"]["messages"][1]["content"]
    data = base64.b64decode(picture["image_url"]["url"].removeprefix("data:image/jpeg;base64,"))
    assert Image.open(io.BytesIO(data)).width == 1024
    assert text["text"].endswith('hit "it"')


@pytest.mark.parametrize(
    "first", [(429, "busy"), (503, ""), "I cannot tell.", GOOD[:-9], GOOD.replace("2", "7")]
)
def test_a_bad_first_answer_is_retried(ask, first):
    assert ask(first, f"Sure!\n```json\n{GOOD}\n```") == (Push(object=1, toward=2),)


def test_it_never_settles_for_nothing_moving(ask):
    with pytest.raises(InputError, match="moves nothing"):
        ask(*['{"pushes": []}'] * 3)


@pytest.mark.parametrize("status", [400, 401, 302])
def test_the_key_is_neither_shown_nor_passed_on(ask, vlm, status):
    with pytest.raises(InputError, match=f"HTTP {status}") as error:
        ask((status, "wrong key key-for-tests"))
    assert "key-for-tests" not in str(error.value)
    assert len(vlm.requests) == 1


def test_without_settings_it_says_what_to_set(monkeypatch):
    monkeypatch.delenv("VIMF_VLM_URL", raising=False)
    with pytest.raises(InputError, match="VIMF_VLM_URL"):
        endpoint.Endpoint.from_environment()
