"""Asks a vision-language model which pushes start the motion that a prompt describes."""

import io
from base64 import b64encode
from typing import Any, get_args

from PIL import Image

from ..common import InputError, Progress, no_progress
from ..lift.preview import numbered_preview
from ..scene.scene import Scene
from ..scene.spec import Action, Direction, Push, TakeSpec, checked, parse_json
from .endpoint import Endpoint
from .intent import Intent

TRIES = 3

INSTRUCTIONS = """\
You set up a rigid-body simulation of a photo. Each movable object carries a number in the picture.
Read the director's request and list the pushes that start it. Push only what sets the action off:
whatever gets hit or knocked over afterwards is the simulator's job.

Each push has:
- object: its number.
- action: "push" slides or rolls it, "topple" tips it over, "drop" lets it fall, "throw" sends it
  through the air, "spin" turns it on the spot.
- toward: the number of the object that it should reach, or null.
- direction: "left", "right", "forward" (away from the camera) or "back", or null. Give toward or
  direction, never both. Only drop and spin may have neither.
- speed: metres per second if the request states or stresses a speed. Otherwise null, and the
  simulator finds one that works.

Answer with JSON alone, in the form {"pushes": [...]}."""


def pushes_from_prompt(
    scene: Scene, prompt: str, endpoint: Endpoint, progress: Progress = no_progress
) -> tuple[Push, ...]:
    """At least one valid push. A wrong answer goes back to the model with what is wrong."""
    if not prompt.strip():
        raise InputError('The prompt is empty; say what happens, as in "the ball hits the can".')
    messages = [{"role": "system", "content": INSTRUCTIONS}, _request(scene, prompt)]
    for _ in range(TRIES):
        answer = endpoint.ask(messages, _schema(scene), progress)
        try:
            return _pushes(answer, scene)
        except InputError as error:
            fault = str(error)
        messages += [
            {"role": "assistant", "content": answer},
            {"role": "user", "content": f"That cannot be used. {fault} Answer again."},
        ]
    raise InputError(
        f"The VLM gave no usable pushes in {TRIES} tries ({fault}); reword the prompt, choose a "
        "stronger VIMF_VLM_MODEL, or use the Push node."
    )


def _request(scene: Scene, prompt: str) -> dict[str, Any]:
    picture = io.BytesIO()
    Image.fromarray(numbered_preview(scene)).save(picture, "JPEG", quality=90)
    objects = [f"- {body.label}, {body.shape.size.max():.2g} m long" for body in scene.bodies]
    address = f"data:image/jpeg;base64,{b64encode(picture.getvalue()).decode()}"
    content = [
        {"type": "image_url", "image_url": {"url": address}},
        {"type": "text", "text": "\n".join(["Objects:", *objects, "", f"Request: {prompt}"])},
    ]
    return {"role": "user", "content": content}


def _schema(scene: Scene) -> dict[str, Any]:
    def record(**properties: Any) -> dict[str, Any]:
        closed = {"required": list(properties), "additionalProperties": False}
        return {"type": "object", "properties": properties, **closed}

    def optional(schema: dict[str, Any]) -> dict[str, Any]:
        return {"anyOf": [schema, {"type": "null"}]}

    number = {"type": "integer", "enum": scene.numbers.tolist()}
    push = record(
        object=number,
        action={"type": "string", "enum": get_args(Action)},
        toward=optional(number),
        direction=optional({"type": "string", "enum": get_args(Direction)}),
        speed=optional({"type": "number"}),
    )
    return record(pushes={"type": "array", "items": push})


def _pushes(answer: str, scene: Scene) -> tuple[Push, ...]:
    """Models wrap their JSON in fences and prose, so only the outermost braces count."""
    data = parse_json(answer[answer.find("{") : answer.rfind("}") + 1], "The answer")
    pushes = checked(TakeSpec, data, "The answer").pushes
    if not pushes:
        raise InputError("The answer moves nothing.")
    for push in pushes:
        Intent.of(push, scene)
    return pushes
