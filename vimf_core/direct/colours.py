"""Names an object's colour from its pixels, or names none: a wrong colour is worse than none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common import Array, length
from ..lazy_imports import cv2

Range = tuple[float, float]
ANY: Range = (-np.inf, np.inf)


class Colour(NamedTuple):
    """A region of CIELAB that people agree to call by one name. The hue is in degrees."""

    name: str
    lightness: Range
    chroma: Range
    hue: Range = ANY


COLOURS = (
    Colour("black", (0, 17), (0, 7)),
    Colour("grey", (32, 60), (0, 7)),
    Colour("white", (77, 200), (0, 10)),
    Colour("white", (84, 200), (10, 16), (255, 295)),
    Colour("brown", (15, 55), (10, 25), (26, 62)),
    Colour("brown", (15, 62), (15, 25), (62, 78)),
    Colour("brown", (15, 55), (25, 31), (34, 47)),
    Colour("brown", (15, 67), (25, 36), (47, 76)),
    Colour("brown", (15, 52), (36, 46), (50, 76)),
    Colour("red", (8, 35), (20, 36), (5, 26)),
    Colour("red", (8, 35), (28, 36), (26, 31)),
    Colour("red", (15, 44), (36, 200), (5, 42)),
    Colour("red", (44, 70), (52, 200), (15, 44)),
    Colour("pink", (62, 200), (22, 52), (-35, 18)),
    Colour("pink", (62, 200), (30, 52), (18, 28)),
    Colour("pink", (45, 200), (40, 200), (-25, 8)),
    Colour("orange", (52, 82), (55, 200), (50, 69)),
    Colour("yellow", (56, 200), (32, 200), (74, 101)),
    Colour("yellow", (88, 200), (25, 32), (74, 101)),
    Colour("green", (15, 200), (28, 200), (105, 116)),
    Colour("green", (15, 55), (12, 28), (109, 116)),
    Colour("green", (15, 200), (12, 200), (116, 172)),
    Colour("blue", (15, 60), (10, 200), (205, 290)),
    Colour("blue", (60, 200), (25, 200), (195, 280)),
    Colour("blue", (10, 55), (28, 200), (290, 302)),
    Colour("purple", (15, 65), (28, 200), (308, 332)),
)
"""The gaps between the regions are the colours that people name in different ways."""

LONG_SIDE = 400
"""Colours are read from about this many pixels across the photo."""
BRIGHTEST = 95
"""The pixels above this percentile of lightness show the colour of the light."""
MAX_TINT, MAX_WARMTH = 8.0, 26.0
"""Light is at most this green or red, and this yellow or blue. Anything more is paint."""
WEAK = 20.0
"""Colours are corrected fully up to this chroma, and not at all from twice that."""
WHITE, MAX_BRIGHTENING = 95.0, 1.2
"""A dim photo is brightened until those pixels have this lightness, by at most this factor."""
SAME_HUE = np.radians(28)
FAINT, COLOURED = 9.0, 12.0
"""A pixel under the first chroma has no hue, and one over the second clearly has."""
HUE_SHARE = 0.5
"""An object has a colour if at least this share of it has one hue."""
MAX_COLOURED = 0.27
"""What is called black, grey or white is clearly coloured in less than this share."""
MAX_CONTRAST = 18.0
"""What has no hue, and is often this much lighter and darker than usual, is black and white."""
SHADE = 10.0
"""Pixels darker than this say nothing about a colour, unless they are most of the object."""


def object_colours(photo: Array, labels: Array, numbers: Sequence[int]) -> list[str]:
    """Returns a colour or "" for each object of a photo [H,W,3] uint8 with these labels [H,W]."""
    step = 1 + max(labels.shape) // LONG_SIDE
    lab, labels = _balanced_lab(photo[::step, ::step]), labels[::step, ::step]
    return [_name(lab[labels == number]) for number in numbers]


def _balanced_lab(photo: Array) -> Array:
    """Converts [H,W,3] uint8 to CIELAB, as it would be under white light of the usual strength."""
    lab: Array = cv2.cvtColor(photo.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    white = np.median(lab[lab[..., 0] >= np.percentile(lab[..., 0], BRIGHTEST)], axis=0)
    white[0] = max(white[0], 1)
    if abs(white[1]) < MAX_TINT and abs(white[2]) < MAX_WARMTH:
        # A strong colour hardly changes with the light, so only weak ones are corrected.
        weak = np.clip(2 - length(lab[..., 1:]) / WEAK, 0, 1)
        lab[..., 1:] -= (weak * lab[..., 0] / white[0])[..., None] * white[1:]
    lab[..., 0] *= np.clip(WHITE / white[0], 1, MAX_BRIGHTENING)
    return lab


def _name(pixels: Array) -> str:
    """Returns the name of the colour that most of these pixels [N,3] of CIELAB have, or ""."""
    if not len(pixels):
        return ""
    dark, usual, light = np.percentile(pixels[:, 0], (20, 50, 80))
    if usual > SHADE:
        pixels = pixels[pixels[:, 0] > SHADE]
    chromas, hues = length(pixels[:, 1:]), np.arctan2(pixels[:, 2], pixels[:, 1])
    choices = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    alike = (np.cos(hues - choices[:, None]) > np.cos(SAME_HUE)) & (chromas > FAINT)
    main = alike[alike.sum(axis=1).argmax()]
    if main.mean() < HUE_SHARE:
        main, contrast = chromas <= COLOURED, min(light - usual, usual - dark)
        if 1 - main.mean() > MAX_COLOURED or contrast > MAX_CONTRAST:
            return ""
    lightness, a, b = np.median(pixels[main], axis=0)
    chroma, hue = np.hypot(a, b), np.degrees(np.arctan2(b, a)) % 360
    for colour in COLOURS:
        in_hue = _within(hue, colour.hue) or _within(hue - 360, colour.hue)
        if in_hue and _within(lightness, colour.lightness) and _within(chroma, colour.chroma):
            return colour.name
    return ""


def _within(value: float, limits: Range) -> bool:
    return bool(limits[0] <= value < limits[1])
