"""Turns the arrows that the direction editor keeps as JSON into pushes."""

from ..common import InputError
from ..scene.spec import MAX_PUSHES, ON_THE_SPOT, Push, Share, Spec, checked, parse_json
from .photo_layout import PhotoLayout

MAX_CHARACTERS = 100_000


class Arrow(Spec):
    """Holds one drawn arrow.

    Points are shares of the photo's width and height. The other fields are those of `Push`.

    Attributes:
        tail: a point on the object to move.
        onto: a point on the object to reach.
        via: the spots through which a move goes on its way to `to`.
    """

    tail: tuple[Share, Share]
    onto: tuple[Share, Share] | None = None
    to: tuple[Share, Share] | None = None
    action: str = "push"
    speed: float | None = None
    at_s: float = 0
    via: tuple[tuple[Share, Share], ...] = ()
    duration_s: float | None = None
    degrees: float | None = None
    face_path: bool | None = None


def drawn_pushes(text: str, layout: PhotoLayout) -> tuple[Push, ...]:
    """Returns one push for each arrow in `text`, a JSON list."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"'arrows' is longer than {MAX_CHARACTERS:,} characters; clear it.")
    arrows = parse_json(text.removeprefix("\ufeff").strip() or "[]", "'arrows'")
    if not isinstance(arrows, list):
        raise InputError("'arrows' must be a list in [brackets]; mend it, or clear it and redraw.")
    if len(arrows) > MAX_PUSHES:
        raise InputError(f"There are {len(arrows)} arrows; keep at most {MAX_PUSHES}.")
    return tuple(_push(data, layout, f"Arrow {place}") for place, data in enumerate(arrows, 1))


def _push(data: object, layout: PhotoLayout, name: str) -> Push:
    arrow = checked(Arrow, data, name)
    if arrow.to and arrow.onto:
        raise InputError(f"{name}: give 'to' (a spot) or 'onto' (a point on an object), not both.")
    action = arrow.action.strip().lower()
    if not (arrow.to or arrow.onto) and action not in ON_THE_SPOT:
        raise InputError(f"{name} has no head; add 'to' or 'onto', or make it a drop or a spin.")
    moved = _object_at(arrow.tail, layout, f"{name} starts", "tail")
    target = arrow.onto and _object_at(arrow.onto, layout, f"{name} ends", "head")
    if target == moved:
        raise InputError(f"{name} starts and ends on object {moved}; drag its head elsewhere.")
    shared = arrow.model_dump(include={"to", "action", "at_s"})
    push = {"object": moved, "toward": target, "speed": arrow.speed or None}
    return checked(Push, shared | push | _as_driven(arrow, action), name)


def _as_driven(arrow: Arrow, action: str) -> dict[str, object]:
    """Returns what a turn or a move takes from an arrow, which may have had another action."""
    timed = {"speed": None, "duration_s": arrow.duration_s, "degrees": arrow.degrees or None}
    if action == "turn":
        leftward = (arrow.onto or arrow.to or arrow.tail)[0] < arrow.tail[0]
        return timed | {"to": None, "toward": None, "direction": "left" if leftward else None}
    if action == "move":
        path = arrow.to and (*arrow.via, arrow.to)
        return timed | {"to": None, "path": path, "face_path": arrow.face_path}
    return {}


def _object_at(point: tuple[float, float], layout: PhotoLayout, subject: str, end: str) -> int:
    if number := layout.object_at(point):
        return number
    raise InputError(
        f"{subject} on no object, {point[0]:.0%} across and {point[1]:.0%} down: the photo or its "
        f"masks may have changed. The editor shows it dashed; drag its {end} to an object, or "
        "delete it."
    )
