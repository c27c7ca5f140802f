"""Arrows as text, and their node through ComfyUI's API."""

import json

import numpy as np
import pytest
from comfyui_server import find, inputs, node, workflow
from helpers import read_video
from PIL import Image, ImageDraw

from vimf_core.common import InputError
from vimf_core.direct.drawn_pushes import drawn_pushes
from vimf_core.direct.photo_layout import layout_of
from vimf_core.example.scenarios import SCENARIOS
from vimf_core.scene.spec import Push

BALL, BLOCK, TABLE = [0.15, 0.52], [0.44, 0.49], [0.5, 0.9]


@pytest.fixture(scope="module")
def board():
    return layout_of(SCENARIOS["collision + domino"].scene())


def test_outlines_and_anchors_follow_the_objects(board):
    assert [board.object_at(each["anchor"]) for each in board.objects] == [1, 2, 3, 4, 5]
    size = board.labels.shape[::-1]
    for each in board.objects:
        picture = Image.new("1", size)
        ImageDraw.Draw(picture).polygon((np.array(each["outline"][0]) * size).ravel().tolist(), 1)
        drawn, true = np.array(picture), board.labels == each["number"]
        assert (drawn & true).sum() > 0.95 * (drawn | true).sum()


def test_arrows_become_pushes(board):
    arrows = [
        {"tail": BALL, "onto": BLOCK, "speed": 0},
        {"tail": BLOCK, "to": [1.5, 0.5], "action": " Throw", "speed": 2, "at_s": 1},
        {"tail": BALL, "action": "spin"},
    ]
    assert drawn_pushes("\ufeff" + json.dumps(arrows), board) == (
        Push(object=1, toward=2),
        Push(object=2, to=(1.5, 0.5), action="throw", speed=2, at_s=1),
        Push(object=1, action="spin"),
    )
    assert drawn_pushes(" ", board) == ()


@pytest.mark.parametrize(
    ("arrows", "message"),
    [
        ("[{", "not valid JSON"),
        ({"tail": BALL}, "must be a list"),
        ([{"tail": TABLE, "to": BALL}], "Arrow 1 starts on no object, 50% across and 90% down"),
        ([{"tail": [-0.85, 0.52], "to": TABLE}], "starts on no object"),
        ([{"tail": BALL, "onto": TABLE}], "ends on no object"),
        ([{"tail": BALL, "onto": BALL}], "starts and ends on object 1"),
        ([{"tail": BALL}], "has no head"),
        ([{"tail": BALL, "to": TABLE, "onto": BLOCK}], "not both"),
        ([{"tail": BALL, "to": TABLE, "sped": 1}], "did you mean 'speed'"),
        ([{"tail": BALL, "to": TABLE, "speed": -1}], "Arrow 1: speed"),
        ([{"tail": [float("nan"), 0], "to": TABLE}], "Arrow 1: tail"),
        ([{}] * 256, "at most 255"),
        pytest.param("[" * 100_001, "longer than", id="long"),
    ],
)
def test_bad_arrows_get_a_message(board, arrows, message):
    with pytest.raises(InputError, match=message):
        drawn_pushes(arrows if isinstance(arrows, str) else json.dumps(arrows), board)


def test_a_new_arrow_gives_a_new_preview_without_a_new_lift(comfyui):
    graph = workflow("draw_the_motion")
    saving, rollout = find(graph, "SaveVideo"), find(graph, "PGDSRollout")
    before = read_video(comfyui.saved(comfyui.run(graph)[saving]))
    graph["first"] = node("VIMFPushList", text='{"object": 5, "spin": [0, 9, 0]}')
    arrows = json.dumps([{"tail": BALL, "to": TABLE, "speed": 0.5}])
    inputs(graph, "VIMFDrawPushes").update(arrows=arrows, pushes=["first", 0])
    result = comfyui.wait(comfyui.queue(graph))
    cached = dict(result["status"]["messages"])["execution_cached"]["nodes"]
    assert find(graph, "Lift3D") in cached and rollout not in cached
    pushes = json.loads(result["outputs"][rollout]["report"][0])["pushes"]
    assert [push["object"] for push in pushes] == [5, 1] and pushes[1]["velocity"][2] > 0.2
    after = read_video(comfyui.saved(result["outputs"][saving]))
    assert (np.abs(after[-1].astype(int) - before[-1]).max(axis=2) > 40).mean() > 0.02
