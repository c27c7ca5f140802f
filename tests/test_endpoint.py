"""The client of OpenAI-compatible servers, against a scripted one's faults."""

import base64
import io
import itertools
import json
import socket
import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image

from vimf_core.common import InputError, no_progress
from vimf_core.language import endpoint
from vimf_core.language.endpoint import Endpoint
from vimf_core.language.questions import Question, ask_with_retries, json_with

QUESTION = Question("Rules.", np.zeros((20, 30, 3), np.uint8), "What?", {"type": "object"}, 9)


@pytest.fixture
def server(vlm, monkeypatch):
    for name, value in vlm.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(endpoint, "PAUSES", (0.1, 0.1))
    return Endpoint.from_environment()


def test_the_request_follows_the_protocol(server, vlm):
    vlm.replies.append("This.")
    assert server.ask(replace(QUESTION, refused=(("That.", "No."),)), no_progress) == "This."
    (request,) = vlm.requests
    assert request["path"] == "/v1/chat/completions"
    assert request["headers"]["Authorization"] == "Bearer key-for-tests"
    body = request["body"]
    assert body["model"] == "some-model" and body["response_format"]["json_schema"]["strict"]
    assert [m["role"] for m in body["messages"]] == ["system", "user", "assistant", "user"]
    picture, text = body["messages"][1]["content"]
    data = base64.b64decode(picture["image_url"]["url"].removeprefix("data:image/jpeg;base64,"))
    assert Image.open(io.BytesIO(data)).size == (30, 20) and text["text"] == "What?"


def test_a_busy_server_is_given_the_time_that_it_asks_for(server, vlm, slept):
    vlm.replies += [(429, "busy", ("Retry-After", "7")), (503, ""), "This."]
    assert server.ask(QUESTION, no_progress) == "This."
    assert sum(slept) == pytest.approx(7.1)


@pytest.mark.parametrize(
    "replies", [[(429, "no quota")] * 3, [(429, "no quota", ("Retry-After", "3600"))]]
)
def test_a_server_that_stays_busy_is_left_alone(server, vlm, replies):
    vlm.replies += replies
    with pytest.raises(InputError, match="busy.*HTTP 429: no quota"):
        server.ask(QUESTION, no_progress)
    assert len(vlm.requests) == len(replies)


@pytest.mark.parametrize("status", [400, 401, 302, 307])
def test_the_key_is_neither_shown_nor_passed_on(server, vlm, status):
    vlm.replies.append((status, "wrong key key-for-tests"))
    with pytest.raises(InputError, match=f"HTTP {status}") as error:
        server.ask(QUESTION, no_progress)
    assert "key-for-tests" not in str(error.value) + repr(server)
    assert len(vlm.requests) == 1


def test_a_short_key_does_not_blot_the_answer(server, vlm):
    vlm.replies.append("object 1")
    assert replace(server, key="1").ask(QUESTION, no_progress) == "object 1"


@pytest.mark.parametrize("body", ["<html>\n</html>", "[]", '{"choices": []}', "[" * 100_000])
def test_a_reply_that_is_no_chat_gets_one_line(server, vlm, body):
    vlm.replies.append((200, body))
    with pytest.raises(InputError, match="^The VLM server gave no chat answer.*schemas.$"):
        server.ask(QUESTION, no_progress)


def test_a_refusal_is_an_empty_answer(server, vlm):
    vlm.replies.append((200, json.dumps({"choices": [{"message": {"content": None}}]})))
    assert server.ask(QUESTION, no_progress) == ""


def test_an_endless_reply_is_refused(server, vlm):
    vlm.replies.append((200, itertools.repeat(" " * 65_536)))
    with pytest.raises(InputError, match="over the limit of 1 MB"):
        server.ask(QUESTION, no_progress)


def test_a_trickling_reply_runs_out_of_time(server, vlm):
    done = threading.Event()
    vlm.replies.append((200, iter(lambda: "" if done.wait(0.05) else " ", "")))
    with pytest.raises(InputError, match="within 0.3 s.*VIMF_VLM_TIMEOUT"):
        replace(server, seconds=0.3).ask(QUESTION, no_progress)
    done.set()


def test_a_pause_can_be_cancelled(server, vlm, slept):
    def cancel(share):
        if slept:
            raise KeyboardInterrupt

    vlm.replies.append((429, "", ("Retry-After", "50")))
    with pytest.raises(KeyboardInterrupt):
        server.ask(QUESTION, cancel)
    assert sum(slept) < 1


def test_a_server_that_is_down_is_named_as_the_cause():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = Endpoint(f"http://127.0.0.1:{closed.getsockname()[1]}/v1", "some-model")
        with pytest.raises(InputError, match="did not answer.*VIMF_VLM_URL"):
            server.ask(QUESTION, no_progress)


@pytest.mark.parametrize(
    ("name", "value"), [("URL", ""), ("MODEL", " "), ("KEY", "a\nb"), ("TIMEOUT", "soon")]
)
def test_a_bad_setting_is_named(server, monkeypatch, name, value):
    monkeypatch.setenv(f"VIMF_VLM_{name}", value)
    with pytest.raises(InputError, match=f"VIMF_VLM_{name}"):
        Endpoint.from_environment()


def chat(finish_reason="stop", **message):
    return 200, json.dumps({"choices": [{"message": message, "finish_reason": finish_reason}]})


@pytest.mark.parametrize("key", ["reasoning", "reasoning_content"])
@pytest.mark.parametrize("content", [{}, {"content": None}, {"content": ""}, {"content": "\n\n"}])
def test_an_answer_among_the_thoughts_is_used(server, vlm, key, content):
    thoughts = 'Perhaps {"a": 1}. No, {"a": 2}</think>'
    vlm.replies.append(chat(**{"reasoning_content": None, key: thoughts}, **content))
    assert ask_with_retries(server, QUESTION, partial(json_with, "a"), "", no_progress) == {"a": 2}


def test_thoughts_count_neither_beside_an_answer_nor_when_cut_off(server, vlm):
    vlm.replies += [chat(content="This.", reasoning="That."), chat("length", reasoning='{"a": 1}')]
    assert server.ask(QUESTION, no_progress) == "This."
    with pytest.raises(InputError, match="ran out of tokens"):
        server.ask(QUESTION, no_progress)
