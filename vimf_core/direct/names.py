"""Chooses what a sentence calls each object: its name, or else its colour and shape."""

from ..scene.scene import Body, Scene
from .colours import object_colours

ARTICLES = ("the ", "a ", "an ")


def nouns(scene: Scene) -> list[tuple[str, str]]:
    """Returns each body's colour, which may be empty, and its noun."""
    return [
        ("", _bare(body.spec.name))
        if body.spec.name and body.spec.name.strip()
        else (colour, _kind(body))
        for body, colour in zip(scene.bodies, _colours(scene), strict=True)
    ]


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh", "domino", "ato")) else "s")


def _bare(name: str) -> str:
    name = " ".join(name.split())
    return name.split(" ", 1)[1] if name.lower().startswith(ARTICLES) else name


def _kind(body: Body) -> str:
    if body.grains is not None:
        return "heap"
    chosen = getattr(body.spec, "shape", None)
    if chosen in ("egg", "bottle", "cup", "bowl"):
        return str(chosen)
    return {"sphere": "ball", "box": "block", "cylinder": "cylinder"}.get(body.shape.kind, "object")


def _colours(scene: Scene) -> list[str]:
    if scene.photo is None or scene.labels is None or all(b.spec.name for b in scene.bodies):
        return [""] * len(scene.bodies)
    return object_colours(scene.photo, scene.labels, scene.numbers.tolist())
