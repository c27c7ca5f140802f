"""Defines the nodes that make pushes from widgets and from JSON."""

from typing import Any, get_args

from comfy_api.latest import io

from ..vimf_core.common import InputError
from ..vimf_core.scene.missing_objects import MissingObject
from ..vimf_core.scene.scene import Scene
from ..vimf_core.scene.spec import (
    DRIVE_SECONDS,
    MAX_DEGREES,
    MAX_SECONDS,
    MAX_SPEED,
    ON_THE_SPOT,
    Action,
    Direction,
    Push,
    TakeSpec,
    checked,
    parse_json,
    parse_spots,
)
from .sockets import Category, PushesType
from .wording import widget_label

_EARLIER = PushesType.Input("pushes", optional=True, tooltip="Other pushes to add to.")
_PUSHES = PushesType.Output(display_name="pushes", tooltip="For PGDS Rollout.")
_DIRECTIONS = "left, right, forward or back"


class _NodePush(Push):
    """A push that knows its node. Only a later node has the scene, and can find a fault in it."""

    _node: str
    _widget: str | None
    """The widget that holds the whole push, or None if each key has its own."""

    @classmethod
    def of(cls, push: Push, node: str, widget: str | None = None) -> _NodePush:
        own = cls(**push.model_dump(exclude_unset=True))
        own._node, own._widget = node, widget
        return own

    def blamed(self, key: str, error: MissingObject) -> MissingObject:
        """Returns the error about this push's `key`, with the widget that must be changed."""
        if self._widget:
            text = widget_label(self._widget, self._node, "Pushes from JSON")
            return error.asked_by(f"'{key}' in the {text}")
        hint = f" For a direction, write {_DIRECTIONS}." * (key == "toward")
        asker = widget_label(key, self._node, "Push")
        return MissingObject(error.reference, error.explanation + hint, asker)


def check_objects(pushes: tuple[Push, ...], scene: Scene) -> None:
    """Refuses a push that names an object which the scene lacks."""
    for place, push in enumerate(pushes, 1):
        for key in ("object", "toward") if push.toward is not None else ("object",):
            try:
                scene.index(getattr(push, key), f"push {place} of 'pushes' in PGDS Rollout")
            except MissingObject as error:
                raise (push.blamed(key, error) if isinstance(push, _NodePush) else error) from None


class VIMFPush(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFPush",
            display_name="Push (VIMF)",
            category=Category.DIRECTION,
            search_aliases=["velocity", "topple", "throw", "drop", "turntable", "path"],
            description="Sets one object moving. Chain several for more.",
            inputs=[
                io.String.Input(
                    "object", default="1", tooltip="Its number in Lift 3D, or its name."
                ),
                io.Combo.Input(
                    "action",
                    options=list(get_args(Action)),
                    tooltip="push slides or rolls it, topple tips it over, drop lets it fall, "
                    "throw sends it through the air, and spin twirls it. turn is a turntable, and "
                    "move takes it along a path; nothing stops those two.",
                ),
                io.String.Input(
                    "toward",
                    default="",
                    tooltip="Another object, or left, right, forward (away from the camera) or "
                    "back. Left empty, a drop, spin or turn stays on the spot, and the rest go "
                    "right.",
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
                io.Float.Input(
                    "duration_s",
                    default=0,
                    min=0,
                    max=MAX_SECONDS,
                    step=0.01,
                    optional=True,
                    tooltip=f"How long a turn or a move takes. 0 is {DRIVE_SECONDS} seconds.",
                ),
                io.Float.Input(
                    "degrees",
                    default=0,
                    min=-MAX_DEGREES,
                    max=MAX_DEGREES,
                    optional=True,
                    tooltip="How far it turns in a turn or a move. 0 is a full turn, or none in a "
                    "move.",
                ),
                io.String.Input(
                    "path",
                    default="",
                    optional=True,
                    tooltip="In place of 'toward', the spots that a move goes through, in shares "
                    "of the photo, such as 0.4, 0.6; 0.7, 0.5.",
                ),
                io.Boolean.Input(
                    "face_path",
                    default=False,
                    optional=True,
                    tooltip="In a move, it turns with the bends of its path, as a car does.",
                ),
            ],
            outputs=[_PUSHES],
            hidden=[io.Hidden.unique_id],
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
        path: str = "",
        **driven: float,
    ) -> io.NodeOutput:
        spots = parse_spots(path, "Push's 'path'")
        on_the_spot = spots or (action in ON_THE_SPOT and not distance)
        toward = toward.strip() or ("" if on_the_spot else "right")
        aim = "direction" if toward.lower() in get_args(Direction) else "toward"
        if distance and action == "topple":
            raise InputError("Push: a topple covers no 'distance'; set that to 0.")
        if distance and aim == "toward":
            raise InputError(
                f"Push: a 'distance' needs {_DIRECTIONS} in 'toward'; to reach an object, set "
                "'distance' to 0."
            )
        push: dict[str, Any] = {"object": object, "action": action, "at_s": at_s}
        push |= {
            "speed": speed or None,
            aim: toward or None,
            "distance": distance or None,
            "path": spots or None,
        }
        push |= {key: value for key, value in driven.items() if value}
        own = _NodePush.of(checked(Push, push, "Push"), cls.hidden.unique_id)
        return io.NodeOutput((*pushes, own))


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
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(cls, text: str, pushes: tuple[Push, ...] = ()) -> io.NodeOutput:
        data = parse_json(text, "The text")
        if isinstance(data, dict):
            data = data.get("pushes", [data])
        listed = checked(TakeSpec, {"pushes": data}, "The text").pushes
        own = (_NodePush.of(push, cls.hidden.unique_id, "text") for push in listed)
        return io.NodeOutput((*pushes, *own))


NODES: list[type[io.ComfyNode]] = [VIMFPush, VIMFPushList]
