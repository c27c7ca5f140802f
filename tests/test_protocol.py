"""What OpenAI's own client makes of a server's replies, ours does too."""

import json

import numpy as np
import pytest

from vimf_core.common import InputError, no_progress
from vimf_core.language.endpoint import PAUSES, Endpoint
from vimf_core.language.questions import Question

QUESTION = Question("Rules.", np.zeros((8, 8, 3), np.uint8), "What?", {"type": "object"}, 9)


def ask(vlm, *replies, ending=""):
    vlm.replies += replies
    server = Endpoint(vlm.environment["VIMF_VLM_URL"] + ending, "some-model", "secret")
    return server.ask(QUESTION, no_progress)


def completion(finish_reason, **message):
    return 200, json.dumps({"choices": [{"message": message, "finish_reason": finish_reason}]})


@pytest.mark.parametrize("query", ["", "?api-version=2024-10-21"])
@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_an_address_may_be_whole_and_have_a_query(vlm, ending, query):
    assert ask(vlm, "This.", ending=ending + query) == "This."
    assert vlm.requests[0]["path"] == f"/v1/chat/completions{query}"
    assert vlm.requests[0]["headers"]["User-Agent"] == "vimf"


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"Retry-After": "2.5"}, 2.5),
        (429, {"Retry-After": "9", "retry-after-ms": "3200"}, 3.2),
        (429, {"Retry-After": "nan"}, PAUSES[0]),
        (503, {"Retry-After": "soon"}, PAUSES[0]),
        (409, {}, PAUSES[0]),
    ],
)
def test_each_way_to_ask_for_a_pause(vlm, slept, status, headers, seconds):
    assert ask(vlm, (status, "", *headers.items()), "This.") == "This."
    assert sum(slept) == pytest.approx(seconds)


def test_a_pause_until_a_date(vlm, slept):
    until = "Thu, 01 Jan 1970 00:00:50 GMT"
    assert ask(vlm, (503, "", ("Retry-After", until)), "This.") == "This."
    assert sum(slept) == pytest.approx(50)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (completion("stop", content=None, refusal="Not\nthat."), r"declined \(Not that.\)"),
        (completion("content_filter"), r"declined \(content filter\)"),
        (completion("length", content=""), "ran out of tokens"),
        ((403, "secret is not valid in this region"), r"403: \[key\] is not valid in this region"),
    ],
)
def test_the_server_s_reason_for_not_answering_is_told(vlm, reply, cause):
    with pytest.raises(InputError, match=cause):
        ask(vlm, reply)
    assert len(vlm.requests) == 1


def test_a_cut_off_answer_is_left_to_the_reader(vlm):
    assert ask(vlm, completion("length", content='{"pushes', refusal=None)) == '{"pushes'
