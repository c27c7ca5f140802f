"""What to call each object in a sentence: its name, or else its colour and shape."""

import numpy as np
from PIL import Image

from ..common import Array
from ..scene.scene import Body, Scene

HUES = {
    "red": 15,
    "orange": 36,
    "yellow": 70,
    "green": 170,
    "teal": 190,
    "blue": 255,
    "purple": 315,
    "pink": 335,
}
"""Each goes up to this many degrees, and then red starts again."""
AGREEMENT = 0.6
"""The share of an object that must have one colour. A wrong colour is worse than none."""
ARTICLES = ("the ", "a ", "an ")


def nouns(scene: Scene) -> list[tuple[str, str]]:
    """For each body, its colour or nothing, and its noun."""
    return [
        ("", _bare(body.spec.name))
        if body.spec.name and body.spec.name.strip()
        else (_colour(scene, body), _kind(body))
        for body in scene.bodies
    ]


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh", "domino", "ato")) else "s")


def _bare(name: str) -> str:
    name = " ".join(name.split())
    return name.split(" ", 1)[1] if name.lower().startswith(ARTICLES) else name


def _kind(body: Body) -> str:
    chosen = getattr(body.spec, "shape", None)
    if chosen in ("egg", "bottle", "cup", "bowl"):
        return str(chosen)
    return {"sphere": "ball", "box": "block", "cylinder": "cylinder"}.get(body.shape.kind, "object")


def _colour(scene: Scene, body: Body) -> str:
    if scene.photo is None or scene.labels is None:
        return ""
    step = 1 + max(scene.labels.shape) // 700
    pixels: Array = scene.photo[::step, ::step][scene.labels[::step, ::step] == body.number]
    if not len(pixels):
        return ""
    hue, saturation, value = np.asarray(Image.fromarray(pixels[None]).convert("HSV"))[0].T / 255
    names = np.array([*HUES, "red"], "U8")[np.searchsorted(list(HUES.values()), 360 * hue)]
    # Shade darkens, so the lit side tells how light it is; and lamplight makes white look warm.
    lit, warm = np.percentile(value, 80), np.isin(names, ("orange", "yellow"))
    names[(names == "orange") & (lit < 0.6)] = "brown"
    names[saturation < np.where(warm, 0.38, 0.2)] = "white" if lit > 0.62 else "grey"
    names[value < 0.15] = "black"
    found, counts = np.unique(names, return_counts=True)
    return str(found[counts.argmax()]) if counts.max() > AGREEMENT * len(names) else ""
