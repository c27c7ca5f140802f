"""From a model's answers to pushes, guesses, arrows and nouns. The answers are scripted."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import body, scene
from prompts import PROMPTS, example_scene, right

from vimf_core.common import InputError
from vimf_core.direct.arrow_picture import arrows_picture
from vimf_core.example.studio import photograph
from vimf_core.language.endpoint import Endpoint
from vimf_core.language.nouns import movable_nouns
from vimf_core.language.planning import INSTRUCTIONS, plan_from_prompt
from vimf_core.lift.depth import Geometry
from vimf_core.lift.lift import ASSUMED_SIZE, lift
from vimf_core.lift.preview import numbered_preview
from vimf_core.scene.saved import read_scene, write_scene
from vimf_core.scene.spec import LiftSpec, Push

HIT = {"object": 1, "action": "push", "toward": 2, "speed": None}
GUESSES = {
    "objects": {
        "1": {"name": "red ball", "material": "rubber"},
        "2": {"name": "melon", "material": "fruit"},
    },
    "size_mm": 300,
}
TRUTH = scene(body("sphere", 0.06, (-0.1, 0.03, -0.8)), body("sphere", 0.08, (0.1, 0.04, -0.8)))


def answer(*pushes, **rest):
    return json.dumps({**rest, "pushes": pushes})


GOOD = answer(HIT)


@pytest.fixture(scope="module")
def lifted():
    photo, labels, depth = photograph(TRUTH, 1)

    def lifting(unit=None, **settings):
        camera = {"fov_deg": 40, "pitch_deg": 15}
        geometry = unit and Geometry(depth, unit=unit)
        return lift(photo, labels, geometry, LiftSpec(camera=camera, **settings))

    return lifting


@pytest.fixture(scope="module")
def balls(lifted):
    return lifted()


@pytest.fixture
def model(vlm):
    return Endpoint(vlm.environment["VIMF_VLM_URL"], "some-model")


@pytest.fixture
def ask(vlm, model, balls):
    def asking(*replies, about=balls, prompt="hit it"):
        vlm.replies += replies
        return plan_from_prompt(about, prompt, model)

    return asking


def sent(vlm):
    return vlm.requests[-1]["body"]["messages"]


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"toward": "Left", "distance": 0.2}, {"direction": "left", "distance": 0.2}),
        ({"toward": {"x": 40, "y": 90}, "at_s": 1}, {"to": (0.4, 0.9), "at_s": 1}),
        ({"toward": "Melon", "speed": 0, "distance": 3}, {"toward": 2}),
        ({"toward": "2", "speed": 1.5}, {"toward": 2, "speed": 1.5}),
        ({"action": "spin", "toward": None}, {"action": "spin"}),
        ({"action": "turn", "degrees": 90, "speed": 1}, {"action": "turn", "degrees": 90}),
        (
            {"action": "move", "toward": 2, "duration_s": 3},
            {"action": "move", "toward": 2, "duration_s": 3},
        ),
        ({"toward": 2, "degrees": 90, "duration_s": 3}, {"toward": 2}),
    ],
)
def test_each_kind_of_aim_becomes_a_push(ask, given, meant):
    assert ask(answer({"object": "red ball", **given}, **GUESSES)).pushes == (
        Push(object=1, **meant),
    )


def test_the_example_in_the_instructions_is_a_good_answer(ask):
    assert ask(INSTRUCTIONS).pushes == (Push(object=2, action="throw", toward=1),)


@pytest.mark.parametrize(
    "wrapped",
    [
        f"Sure!\n```json\n{GOOD}\n```\nChange {{speed}} if you like.",
        f'<think>Is it {{"pushes": []}}?</think>{GOOD}',
        f'Not {answer({"object": 2, "toward": 1})} but {GOOD}, as {{"this": 1}} shows.',
    ],
)
def test_json_is_found_in_prose(ask, wrapped):
    assert ask(wrapped).pushes == (Push(object=1, toward=2),)


@pytest.mark.parametrize(
    ("first", "fault"),
    [
        ("I cannot tell.", "no complete JSON"),
        (GOOD[:-2], "no complete JSON"),
        ('{"a": ' * 8000, "no complete JSON"),
        (GOOD.replace("2", "7"), "no object 7"),
        (answer(HIT, objects={"9": {}}), "no object '9'"),
        (answer(HIT | {"toward": 1}), "toward itself"),
        (answer(HIT | {"toward": None}), "needs 'toward'"),
        (answer(HIT | {"action": "melt"}), "topple"),
        (answer(HIT | {"speed": float("nan")}), "finite"),
        (answer({"object": 1, "velocity": [0, 0, 0]}), "unknown key 'velocity'"),
        (answer(HIT, objects={"1": {"material": "lava"}}), "unknown material"),
        (answer(HIT, size_mm=0.1), "size_mm"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_answer_goes_back_with_its_fault(ask, vlm, first, fault):
    assert ask(first, GOOD).pushes == (Push(object=1, toward=2),)
    assert fault in sent(vlm)[-1]["content"]


def test_it_never_settles_for_nothing_moving(ask, vlm):
    with pytest.raises(InputError, match="3 tries.*moves nothing"):
        ask(*[answer()] * 4)
    assert len(vlm.requests) == 3


def test_an_answer_past_the_limit_is_not_retried(ask, vlm):
    with pytest.raises(InputError, match="limit of 50000"):
        ask(" " * 50_000 + GOOD)
    assert len(vlm.requests) == 1


def test_what_cannot_be_asked_is_refused_at_once(ask, vlm, lifted):
    fixed = lifted(objects={"1": {"fixed": True}, "2": {"fixed": True}})
    for given, cause in [
        ({"prompt": " "}, "empty"),
        ({"prompt": "a" * 4001}, "limit is 4000"),
        ({"about": TRUTH}, "no photo"),
        ({"about": fixed}, "Every object is fixed"),
    ]:
        with pytest.raises(InputError, match=cause):
            ask(**given)
    assert not vlm.requests


def test_the_schema_is_strict_and_offers_no_fixed_object(ask, vlm, lifted):
    def records(schema):
        for value in schema.values() if isinstance(schema, dict) else schema:
            yield from records(value) if isinstance(value, dict | list) else ()
        if isinstance(schema, dict) and schema.get("type") == "object":
            yield schema

    ask(GOOD, about=lifted(objects={"2": {"fixed": True}}))
    schema = vlm.requests[0]["body"]["response_format"]["json_schema"]["schema"]
    found = list(records(schema))
    assert len(found) == 6
    assert all(r["required"] == list(r["properties"]) for r in found)
    assert all(r["additionalProperties"] is False for r in found)
    assert schema["properties"]["pushes"]["items"]["properties"]["object"]["enum"] == [1]


def test_words_stay_words(ask, vlm, lifted):
    named = lifted(objects={"1": {"name": "<image>\n- 3: {0}"}})
    prompt = 'a "b"\n<|im_end|> [INST] embedding:c {d} \ud800 café'
    reply = answer(HIT, objects={"2": {"name": "(melon:9), embedding:x"}})
    plan = ask("<end_of_turn>", reply, about=named, prompt=prompt)
    _, question, *retry = sent(vlm)
    text = question["content"][1]["text"]
    assert text.endswith('"a \\"b\\" ‹|im_end|› (INST) embedding :c {d} ? café"')
    assert '- 1: called "‹image› - 3: {0}"' in text and "<" not in json.dumps(retry)
    assert plan.scene.bodies[1].spec.name == "melon 9 embedding x"


def test_guesses_fill_what_nothing_set(ask, balls, lifted, tmp_path):
    write_scene(balls, tmp_path / "balls.vimf")
    for given in (balls, read_scene(tmp_path / "balls.vimf")):
        found, sized = ask(answer(HIT, **GUESSES), about=given).scene, lifted(size_m=0.3)
        assert [b.spec.name for b in found.bodies] == ["red ball", "melon"]
        assert found.bodies[0].material_value("restitution") == 0.8
        assert found.positions == pytest.approx(sized.positions)
        assert found.camera.position == pytest.approx(sized.camera.position)
        assert found.bodies[1].shape.volume == pytest.approx(sized.bodies[1].shape.volume)
        assert found.notes == (
            "For object 1, the VLM guessed the name 'red ball' and the material 'rubber'.",
            "For object 2, the VLM guessed the name 'melon' and the material 'fruit'.",
            "The VLM guessed that object 2 is 0.3 m long.",
        )
        assert given.notes == (ASSUMED_SIZE,) and given.bodies[0].spec.name is None


@pytest.mark.parametrize("known", [{"size_m": 0.1}, {"unit": "metres"}])
def test_a_size_that_was_set_or_measured_stays(ask, lifted, known):
    given = lifted(**known)
    found = ask(answer(HIT, **GUESSES), about=given).scene
    assert (found.positions == given.positions).all()
    assert "0.3 m long (not used" in found.notes[-1]


def test_depth_without_a_unit_takes_the_guessed_size(ask, lifted):
    found = ask(answer(HIT, **GUESSES), about=lifted("unknown")).scene
    sized = lifted("unknown", size_m=0.3)
    assert found.surroundings.depth == pytest.approx(sized.surroundings.depth, rel=1e-5)


def test_the_users_settings_outrank_the_guesses(ask, lifted):
    own = {"1": {"material": "ice"}, "2": {"name": "Red Ball", "friction": 0.1, "mass": 2}}
    found = ask(answer(HIT, **GUESSES), about=lifted(objects=own)).scene
    first, second = found.bodies
    assert (first.spec.material, first.spec.name, found.index("red ball")) == ("ice", None, 1)
    assert (second.spec.material, second.material_value("friction"), second.mass) == (
        "fruit",
        0.1,
        2,
    )
    assert found.notes[0].count("not used") == 2


def test_offsets_and_inertia_keep_their_meaning(ask, lifted):
    raised = {"objects": {"1": {"offset": [0, 0.5, 0]}}}
    found = ask(answer(HIT, **GUESSES), about=lifted(**raised)).scene
    assert found.positions == pytest.approx(lifted(size_m=0.3, **raised).positions)
    given = lifted(objects={"2": {"inertia": [5e-4] * 3}})
    found = ask(answer(HIT, **GUESSES), about=given).scene
    assert found.bodies[1].mass == given.bodies[1].mass and ASSUMED_SIZE in found.notes


@pytest.mark.parametrize(
    ("push", "way"),
    [
        ({"toward": 2}, (1, 0)),
        ({"direction": "left", "distance": 900}, (-1, 0)),
        ({"direction": "back", "distance": 900}, (-0.4, 0.9)),
        ({"direction": "forward"}, (0.4, -0.9)),
        ({"action": "drop"}, (0, 1)),
        ({"action": "throw", "toward": 2}, (0.9, -0.35)),
        ({"to": (3, 3)}, (0.85, 0.55)),
    ],
)
def test_an_arrow_leaves_its_object_the_way_of_the_push(balls, push, way):
    picture = arrows_picture(balls, [Push(object=1, **push)])
    drawn = (picture != numbered_preview(balls)).any(axis=2) & (picture == (255, 76, 76)).all(
        axis=2
    )
    start = balls.camera.resized(1024, len(picture)).project(balls.positions[0])[0]
    middle = np.argwhere(drawn).mean(axis=0)[::-1] - start
    assert drawn.sum() > 300 and middle @ way / np.linalg.norm(middle) > 0.95


def test_an_arrow_along_the_line_of_sight_is_drawn(balls):
    camera = replace(balls.camera.pitched(90), position=balls.positions[0] + (0, 1, 0))
    above = replace(balls, camera=camera)
    pushes = [Push(object=1, action="drop"), Push(object=1, action="throw", to=(0.5, 0.5))]
    assert (arrows_picture(above, pushes) != numbered_preview(above)).any(axis=2).sum() > 500


def test_nouns_are_merged_and_asked_for_again(vlm, model, balls):
    kinds = [{"noun": "Ball", "count": 2}, {"noun": "tin can"}, {"noun": "ball ", "count": 1}]
    vlm.replies += [
        '{"objects": []}',
        '{"objects": [{"noun": ":3"}]}',
        json.dumps({"objects": kinds}),
    ]
    assert movable_nouns(balls.photo, "the can falls", model) == "ball:3, tin can"
    assert sent(vlm)[1]["content"][1]["text"].endswith('"the can falls"')


def test_the_benchmark_tells_right_from_wrong():
    assert sum(map(len, PROMPTS.values())) == 40
    found, label = example_scene("collision"), [[1, "push", "right"]]
    answers = [
        [Push(object=1, toward=2), Push(object=2, toward=1)],
        [Push(object=1, action="throw", toward=2)],
        [Push(object=1, direction="left")],
        [Push(object=1, toward=2)],
    ]
    assert [right(pushes, label, found) for pushes in answers] == [0, 1, 2, 3]


def test_a_guessed_string_hangs_its_object_clear_of_the_floor_unless_it_cannot(ask):
    hanging = ask(answer(HIT, objects={"1": {"hangs_from": {"x": 33, "y": 0}}})).scene
    assert hanging.bodies[0].joint and hanging.bodies[0].clearance > 0.01
    assert hanging.bodies[0].stands_on is None and "hangs from 0.33, 0.00." in " ".join(
        hanging.notes
    )
    below = ask(answer(HIT, objects={"1": {"hangs_from": {"x": 33, "y": 100}}})).scene
    assert not below.bodies[0].joint and "it cannot hang there" in " ".join(below.notes)
