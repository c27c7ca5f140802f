"""Defines the nodes that make pushes from widgets and from JSON."""

from typing import get_args

from comfy_api.latest import io

from ..vimf_core.scene.spec import (
    MAX_SECONDS,
    MAX_SPEED,
    Action,
    Direction,
    Push,
    TakeSpec,
    checked,
    parse_json,
)
from .sockets import Category, PushesType

_EARLIER = PushesType.Input("pushes", optional=True, tooltip="Other pushes to add to.")
_PUSHES = PushesType.Output(display_name="pushes", tooltip="For PGDS Rollout.")


class VIMFPush(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFPush",
            display_name="Push (VIMF)",
            category=Category.DIRECTION,
            search_aliases=["velocity", "topple", "throw", "drop"],
            description="Sets one object moving. Chain several for more.",
            inputs=[
                io.String.Input(
                    "object", default="1", tooltip="Its number in Lift 3D, or its name."
                ),
                io.Combo.Input(
                    "action",
                    options=list(get_args(Action)),
                    tooltip="push slides or rolls it, topple tips it over, drop lets it fall, "
                    "throw sends it through the air, and spin turns it.",
                ),
                io.String.Input(
                    "toward",
                    default="",
                    tooltip="Another object, or left, right, forward (away from the camera) or "
                    "back. Left empty, a drop or a spin stays on the spot, and the rest go right.",
                ),
                io.Float.Input(
                    "speed",
                    default=0,
                    min=0,
                    max=MAX_SPEED,
                    step=0.01,
                    tooltip="Metres per second. 0 finds a speed that does it.",
                ),
                io.Float.Input(
                    "at_s",
                    default=0,
                    min=0,
                    max=MAX_SECONDS,
                    step=0.01,
                    tooltip="When it happens, in simulated seconds.",
                ),
                _EARLIER,
                io.Float.Input(
                    "distance",
                    default=0,
                    min=0,
                    max=1000,
                    step=0.01,
                    optional=True,
                    tooltip="With a direction: the metres that it slides or flies, if not 0.",
                ),
            ],
            outputs=[_PUSHES],
        )

    @classmethod
    def execute(
        cls,
        object: str,
        action: str,
        toward: str,
        speed: float,
        at_s: float,
        pushes: tuple[Push, ...] = (),
        distance: float = 0,
    ) -> io.NodeOutput:
        on_the_spot = action in ("drop", "spin") and not distance
        toward = toward.strip() or ("" if on_the_spot else "right")
        aim = "direction" if toward.lower() in get_args(Direction) else "toward"
        push = {"object": object, "action": action, "speed": speed or None, "at_s": at_s}
        push |= {aim: toward or None, "distance": distance or None}
        return io.NodeOutput((*pushes, checked(Push, push, "Push")))


class VIMFPushList(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFPushList",
            display_name="Pushes from JSON (VIMF)",
            category=Category.DIRECTION,
            description="Pushes as a shot file writes them, exact velocities included.",
            inputs=[
                io.String.Input(
                    "text",
                    multiline=True,
                    default='[{"object": 1, "toward": 2}]',
                    tooltip="A JSON list of pushes, or a single one.",
                ),
                _EARLIER,
            ],
            outputs=[_PUSHES],
        )

    @classmethod
    def execute(cls, text: str, pushes: tuple[Push, ...] = ()) -> io.NodeOutput:
        data = parse_json(text, "The text")
        if isinstance(data, dict):
            data = data.get("pushes", [data])
        return io.NodeOutput(pushes + checked(TakeSpec, {"pushes": data}, "The text").pushes)


NODES: list[type[io.ComfyNode]] = [VIMFPush, VIMFPushList]
