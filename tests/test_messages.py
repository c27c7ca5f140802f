"""Errors are plain sentences, and on nodes they name the widgets that a user can find there."""

import json
import random
import re

import pytest
from comfyui_server import NodeFailed, node
from test_notes import MISS

from vimf_core.common import InputError
from vimf_core.scene.missing_objects import MissingObject, empty_mask_note, left_out_notes
from vimf_core.scene.scene import find_object
from vimf_core.scene.spec import CameraSpec, Shot, checked

PHOTO = {"image": "photo.png", "masks": "masks.png"}
ADJUST = {
    **dict.fromkeys(("name", "inertia"), ""),
    **dict.fromkeys(("material", "shape"), "auto"),
    **dict.fromkeys(("fixed", "airborne", "ignore_depth"), False),
    **dict.fromkeys(("friction", "restitution", "rolling_friction"), -1),
    **dict.fromkeys(("thickness", "mass", "offset_x", "offset_y", "offset_z"), 0),
}


@pytest.mark.parametrize(
    ("typed", "degrees"),
    [
        ("20°", 20),
        (" -5 Degrees", -5),
        ("12,5", 12.5),
        ("\N{MINUS SIGN}7.5 deg", -7.5),
        (".5", 0.5),
    ],
)
def test_an_angle_is_read_as_people_type_it(typed, degrees):
    assert checked(CameraSpec, {"pitch_deg": typed}, "").pitch_deg == degrees


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"camera": {"pitch_deg": "0.3 rad"}}, "camera.pitch_deg: give a number, not '0.3 rad'"),
        ({"camera": {"pitch_deg": "1,000"}}, "camera.pitch_deg: give a number, not '1,000'"),
        ({"camera": {"pitch_deg": "120°"}}, "camera.pitch_deg: give at most 90, not 120"),
        ({"camera": 3}, "camera: give an object in {braces}, not 3"),
        ({"masks": ["a.png", 2]}, "masks[1]: give text in quotes, not 2"),
        ({"pushes": [{"toward": 2}]}, "pushes[0]: 'object' is missing; add it"),
        (
            {"pushes": [{"object": [1]}]},
            "pushes[0].object: give a whole number or text in quotes, not a list",
        ),
        ({"pushes": [{"object": 1, "velocity": [1]}]}, "pushes[0].velocity: give 3 entries, not 1"),
        (
            {"pushes": [{"object": 1, "direction": "up"}]},
            "pushes[0].direction: give 'left', 'right', 'forward' or 'back', not 'up'",
        ),
        ({"ground": {"outline": [[0, 1]]}}, "ground.outline: give at least 3 entries, not 1"),
        ({"size_m": float("nan")}, "size_m: give a finite number, not nan"),
    ],
)
def test_a_wrong_value_is_told_in_plain_words(given, message):
    with pytest.raises(InputError) as caught:
        checked(Shot, PHOTO | given, "")
    assert str(caught.value) == message


def test_no_wrong_value_shows_the_validators_own_words():
    shot = PHOTO | {
        "camera": {"pitch_deg": 9, "intrinsics": [9, 9, 9, 9], "move": {"dolly": 0}},
        "objects": {"1": {"stands_on": 2, "inertia": [1, 1, 1], "name": "a", "fixed": True}},
        "ground": {"at": [0.5, 0.5]},
        "pushes": [{"object": 1, "to": [0, 1], "action": "push"}],
        "video": {"width": 64, "time_scale": 1},
        "pick": [1],
    }
    wrong = [[], {}, [None], [1] * 300, "x" * 300, "", 1.5, -1e30, 10**400, True, float("inf")]
    chance = random.Random(0)
    for _ in range(1500):
        inner = changed = json.loads(json.dumps(shot))
        while True:
            key = chance.choice(list(inner if isinstance(inner, dict) else range(len(inner))))
            if not isinstance(inner[key], dict | list) or chance.random() < 0.3:
                break
            inner = inner[key]
        inner[key] = chance.choice(wrong)
        try:
            checked(Shot, changed, "")
        except InputError as error:
            assert not re.search(r"should|required|valid|Unable|\.(int|str)\b", str(error)), changed


def test_a_missing_object_is_explained_by_the_scenes_notes():
    everything = [(1, "ball"), (2, "Red (big) cup"), (3, None), (12, None)]
    notes = [*left_out_notes(everything, (1, 2), (2,)), empty_mask_note(4)]
    cures = {2: "out of 'drop'", "red (big)  CUP": "out of 'drop'", "12": "add it to 'pick'"}
    cures |= {4: "mask is empty", 5: "asks for. Choose from", "": "asks for. Choose from"}
    for reference, cure in cures.items():
        with pytest.raises(MissingObject, match=cure) as caught:
            find_object(reference, everything[:1], notes, "'toward'")
        assert str(caught.value).endswith("from object 1 (ball).")


def failure(comfyui, lift=(), push=(), adjust=None):
    graph = json.loads(json.dumps(MISS))
    graph["2"]["inputs"] |= {"objects": "", **dict(lift)}
    graph["3"]["inputs"] |= dict(push)
    graph["3"]["_meta"] = {"title": "First push"}
    if adjust:
        graph["9"] = node("VIMFObject", **ADJUST | adjust)
        graph["2"]["inputs"]["adjustments"] = ["9", 0]
    with pytest.raises(NodeFailed) as caught:
        comfyui.run(graph)
    return str(caught.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"push": {"toward": "up"}},
            "There is no object 'up', which 'toward' in First push (node #3) asks for. Choose from "
            "object 1, object 2. For a direction, write left, right, forward or back.",
        ),
        ({"lift": {"drop": "2"}}, "take it out of 'drop' (in Lift 3D), or choose from object 1."),
        ({"lift": {"pick": "2"}}, "'object' in First push (node #3) asks for. It was left out"),
        ({"lift": {"pick": "5"}}, "no object 5, which 'pick' in Lift 3D asks for"),
        ({"lift": {"objects": '{"5": {}}'}}, "no object '5', which 'objects' in Lift 3D asks for"),
        ({"adjust": {"object": 5}}, "which 'object' in Adjust Object (node #9) asks for"),
        (
            {"lift": {"drop": "2"}, "adjust": {"object": 1, "stands_on": "2"}},
            "(node #9) asks for. It was left out when the photo was lifted; take it out of 'drop',",
        ),
        ({"push": {"distance": 1}}, "a 'distance' needs left, right, forward or back in 'toward'"),
        ({"push": {"action": "topple", "distance": 1}}, "a topple covers no 'distance'"),
        ({"lift": {"pitch_deg": "steep"}}, "Lift 3D: pitch_deg: give a number, not 'steep'"),
        ({"lift": {"ground_outline": "0 1 1 1"}}, "ground_outline: give at least 3 entries"),
        ({"lift": {"ground_none": True, "ground_at": "0 1"}}, "remove it, or 'ground_at'"),
        ({"lift": {"ground": '{"att": 1}'}}, "did you mean 'at'?"),
        (
            {"adjust": {"object": 1, "stands_on": "shelf"}},
            "no object 'shelf', which 'stands_on' in Adjust Object (node #9) asks for",
        ),
        (
            {"adjust": {"object": 1, "stands_on": "2", "airborne": True}},
            "Remove 'stands_on' (in Adjust Object) from object 1",
        ),
        ({"adjust": {"object": 1, "inertia": "1 2"}}, "inertia: give 3 entries, not 2"),
    ],
)
def test_nodes_name_their_own_widgets(comfyui, changes, message):
    assert message in failure(comfyui, **changes)


def test_a_push_in_json_is_traced_to_its_node(comfyui):
    graph = MISS | {"3": node("VIMFPushList", text='{"object": 7, "toward": 1}')}
    with pytest.raises(NodeFailed, match="7, which 'object' in the 'text' in Pushes from JSON"):
        comfyui.run(graph)


@pytest.mark.parametrize("empty", ["", None])
@pytest.mark.parametrize(
    ("kind", "widget"), [("VIMFLoadScene", "file"), ("VIMFLoadAuthorsScene", "folder")]
)
def test_a_loader_with_nothing_chosen_says_so(comfyui, kind, widget, empty):
    graph = {
        "1": node(kind, **{widget: empty}),
        "2": node("VIMFSaveScene", scene=["1", 0], filename_prefix="none"),
    }
    with pytest.raises(NodeFailed, match=r"No scene (folder )?is chosen"):
        comfyui.run(graph)
