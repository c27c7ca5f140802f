"""Asks a vision-language model what the objects are, and which pushes start a described motion."""

from functools import partial
from typing import Any, NamedTuple, get_args

import numpy as np
from pydantic import Field

from ..common import InputError, Progress, no_progress
from ..direct.intent import Intent
from ..lift.preview import numbered_preview
from ..scene.materials import MATERIALS
from ..scene.scene import Body, Scene
from ..scene.spec import Action, Direction, PhysicalSpec, Push, Spec, checked
from .guesses import largest, with_guessed_string, with_guesses
from .questions import (
    NAME_SCHEMA,
    Model,
    Question,
    array_schema,
    ask_with_retries,
    integer_schema,
    json_with,
    nullable,
    object_schema,
    plain_name,
    quoted,
)

MAX_PLANNED_PUSHES = 16
SIZES_MM = (2, 100_000)
SHAPE_WORDS = {"sphere": "a ball", "box": "a box", "cylinder": "a cylinder"}

INSTRUCTIONS = f"""\
You set up a rigid-body simulation of a photo. Each movable object has a white outline and a number.
Answer with one JSON object and nothing else.

objects: by number, for each one:
- name: its colour and kind, in two or three words.
- material: what it weighs and bounces like, or null if unsure. One of {", ".join(MATERIALS)}. \
Metal means solid metal; a paper cup is like cardboard.
- hangs_from: if it hangs by a string, rope, chain or stem, the spot at which that is tied, as \
{{"x": ..., "y": ...}} in percent of the picture from its left and top; y is 0 if it goes out of \
the picture. Otherwise null.
- breaks: true only if the request has it break or shatter.

size_mm: the real length of the object that you are asked about, in millimetres.

pushes: only what sets the director's request off, which is usually one push. Whatever gets hit or \
knocked over afterwards is the simulator's job.
- object: its number.
- action: "push" slides, rolls or swings it, "topple" tips it over, "drop" lets it fall, \
"throw" sends it through the air, "spin" twirls it on the spot, "turn" rotates it evenly as on a \
turntable, "move" glides it to a place as if by an unseen hand.
- toward: the number of the object that it should reach; or "left", "right", "forward" (away from \
the camera) or "back"; or a spot. Only drop, spin and turn may have null.
- distance: metres, if the request says how far. Otherwise null.
- speed: metres per second, if the request states or stresses a speed. Otherwise null, and the \
simulator finds one that works.
- degrees: for a turn, if the request says how far. Otherwise null.
- duration_s: for a turn or a move, if the request says how long. Otherwise null.
- at_s: seconds to wait, if the request has it start later. Otherwise null.

An answer for another photo, and the request "the apple is thrown at the vase":
{{"objects": {{"1": {{"name": "blue vase", "material": "ceramic", "hangs_from": null, "breaks": \
false}}, "2": {{"name": "green apple", "material": "fruit", "hangs_from": null, "breaks": \
false}}}}, "size_mm": 240, "pushes": [{{"object": 2, "action": "throw", "toward": 1, "distance": \
null, "speed": null, "degrees": null, "duration_s": null, "at_s": null}}]}}"""
ANSWER_TOKENS, TOKENS_PER_OBJECT = 700, 60
"""A full answer fits in the first number of tokens, and the second more for each object."""


class Plan(NamedTuple):
    """Holds at least one push, and the scene with those of the model's guesses that were used."""

    pushes: tuple[Push, ...]
    scene: Scene


class _Spot(Spec):
    x: float = Field(ge=0, le=100)
    y: float = Field(ge=0, le=100)

    @property
    def shares(self) -> tuple[float, float]:
        return self.x / 100, self.y / 100


class _Object(Spec):
    name: str = ""
    material: str | None = None
    hangs_from: _Spot | None = None
    breaks: bool = False


class _Push(Spec):
    """Holds a push as the model writes it.

    One key holds the aim, so that the schema rules out two; `direction` is read too.
    """

    object: int | str
    action: str = "push"
    toward: _Spot | int | str | None = None
    direction: str | None = None
    distance: float | None = None
    speed: float | None = None
    degrees: float | None = None
    duration_s: float | None = None
    at_s: float | None = None


class _Answer(Spec):
    objects: dict[str, _Object] = {}
    size_mm: float | None = Field(default=None, ge=SIZES_MM[0], le=SIZES_MM[1])
    pushes: tuple[_Push, ...] = Field(default=(), max_length=MAX_PLANNED_PUSHES)


def plan_from_prompt(
    scene: Scene, prompt: str, model: Model, progress: Progress = no_progress
) -> Plan:
    if not prompt.strip():
        raise InputError('The prompt is empty; say what happens, as in "the ball hits the can".')
    if scene.photo is None:
        raise InputError("The scene has no photo to show the VLM; lift one, or use the Push node.")
    if all(body.spec.fixed for body in scene.bodies):
        raise InputError("Every object is fixed, so nothing can be pushed; free at least one.")
    lines = [
        "Objects:",
        *(_described(body, scene) for body in scene.bodies),
        f"Give size_mm for object {largest(scene).number}.",
        f"The director's request: {quoted(prompt)}",
    ]
    picture = numbered_preview(scene, white=True, progress=lambda _: progress(0))
    tokens = ANSWER_TOKENS + TOKENS_PER_OBJECT * len(scene.bodies)
    question = Question(INSTRUCTIONS, picture, "\n".join(lines), _schema(scene), tokens)
    cure = "reword the prompt, choose a stronger model, or use the Push node."
    return ask_with_retries(model, question, partial(_plan, scene), cure, progress)


def _described(body: Body, scene: Scene) -> str:
    """Describes a body for the prompt. No size is told, so that the model's estimate is its own."""
    camera = scene.camera
    pixel = np.nan_to_num(camera.project(body.photographed)[0])
    x, y = 100 * pixel / (camera.width, camera.height)
    facts = [
        f"called {quoted(body.spec.name)}" if body.spec.name else "",
        SHAPE_WORDS.get(body.shape.kind, ""),
        f"at x {x:.0f}, y {y:.0f}",
        "fixed in place" if body.spec.fixed else "",
        f"on a {type(body.joint).__name__.lower()}" if body.joint else "",
    ]
    return f"- {body.number}: {', '.join(filter(None, facts))}"


def _schema(scene: Scene) -> dict[str, Any]:
    def words(choices: Any) -> dict[str, Any]:
        return {"type": "string", "enum": list(choices)}

    movable = [body.number for body in scene.bodies if not body.spec.fixed and body.grains is None]
    amount = nullable({"type": "number"})
    spot = object_schema(x=integer_schema(0, 100), y=integer_schema(0, 100))
    push = object_schema(
        object={"type": "integer", "enum": movable},
        action=words(get_args(Action)),
        toward=nullable(
            {"type": "integer", "enum": scene.numbers.tolist()},
            words(get_args(Direction)),
            spot,
        ),
        distance=amount,
        speed=amount,
        degrees=amount,
        duration_s=amount,
        at_s=amount,
    )
    answer = object_schema(
        objects=object_schema(
            **{str(number): {"$ref": "#/$defs/thing"} for number in scene.numbers}
        ),
        size_mm=integer_schema(*SIZES_MM),
        pushes=array_schema(push, MAX_PLANNED_PUSHES),
    )
    material = nullable(words(MATERIALS))
    thing = object_schema(
        name=NAME_SCHEMA, material=material, hangs_from=nullable(spot), breaks={"type": "boolean"}
    )
    return answer | {"$defs": {"thing": thing}}


def _plan(scene: Scene, text: str) -> Plan:
    answer = checked(_Answer, json_with("pushes", text), "The answer")
    if not answer.pushes:
        raise InputError("The answer moves nothing.")
    guesses = {}
    for key, each in answer.objects.items():
        number = scene.bodies[scene.index(key)].number
        guess = {
            "name": plain_name(each.name) or None,
            "material": each.material,
            "breaks": each.breaks,
        }
        guesses[number] = checked(PhysicalSpec, guess, f"Object {number}")
        if each.hangs_from:
            scene = with_guessed_string(scene, number, each.hangs_from.shares)
    scene = with_guesses(scene, guesses, answer.size_mm and answer.size_mm / 1000)
    return Plan(tuple(dict.fromkeys(_push(each, scene) for each in answer.pushes)), scene)


def _push(given: _Push, scene: Scene) -> Push:
    """Converts the model's push.

    It names objects by number, so it also holds in a scene without the guessed names.
    """
    toward, data = given.toward, given.model_dump(include={"action", "direction", "at_s"})
    action = given.action.strip().lower()
    if isinstance(toward, _Spot):
        data["to"] = toward.shares
    elif str(toward).strip().lower() in get_args(Direction):
        data["direction"] = toward
    elif toward is not None:
        data["toward"] = scene.bodies[scene.index(toward)].number
    # Models write 0 for "none", and a push at that speed would move nothing.
    data |= {"object": scene.bodies[scene.index(given.object)].number, "speed": given.speed or None}
    if data["direction"] and action not in ("topple", "turn"):
        data["distance"] = given.distance or None
    if action in ("turn", "move"):
        data |= {
            "speed": None,
            "degrees": given.degrees or None,
            "duration_s": given.duration_s or None,
        }
    push = checked(Push, data, f"The push of object {data['object']}")
    Intent.of(push, scene)
    return push
