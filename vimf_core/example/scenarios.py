"""Defines a small scene and a shot for each of the paper's seven scenarios, and for three jobs."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..common import UP, Array
from ..geometry.camera import Camera
from ..geometry.shapes import Shape, from_mesh, lathe, primitive
from ..scene.scene import Body, Scene

LARGEST = 0.11
"""No object is longer than this many metres."""

Thing = tuple[str, tuple[float, float, float], float, float]
"""A shape, its size, and the x and y of its middle, in metres."""


class Scenario(NamedTuple):
    """Holds one example.

    `nouns` find its objects with SAM3, and the first object is `nearer` metres before the others.
    """

    folder: str
    prompt: str
    nouns: str
    objects: tuple[Thing, ...]
    nearer: float = 0

    @property
    def shot(self) -> Path:
        return Path(__file__).parent / self.folder / "shot.json"

    def scene(self) -> Scene:
        camera = replace(
            Camera.from_lens(1280, 704, 36).pitched(14), position=np.array([0, 0.25, 0])
        )
        tilt = Rotation.from_euler("xz", (25, 35), degrees=True).as_matrix()
        bodies = (
            Body(
                number,
                shape,
                np.array(
                    [
                        x,
                        y + shape.extent_along(-UP) - size[1] / 2,
                        self.nearer * (number == 1) - 0.8,
                    ]
                ),
                tilt if kind == "sphere" else np.eye(3),
            )
            for number, (kind, size, x, y) in enumerate(self.objects, 1)
            for shape in [_shape(kind, np.array(size))]
        )
        return Scene(camera, tuple(bodies))


_PROFILES = {
    "upturned cup": [(0, 0.95), (0.66, 0.95), (0.95, 0), (1, 0), (0.7, 1), (0, 1)],
    "bottle": [(0, 0), (1, 0), (1, 0.58), (0.85, 0.68), (0.38, 0.8), (0.38, 1), (0, 1)],
}
"""Each profile lists radii and heights, as shares of the object's size."""


def _shape(kind: str, size: Array) -> Shape:
    if kind not in _PROFILES:
        return primitive(kind, size)
    return from_mesh(lathe(np.multiply(_PROFILES[kind], (size[0] / 2, size[1])), 64))[0]


def _cups(x: float) -> list[Thing]:
    """Returns a pyramid of six cups, from left to right."""
    places = ((0, 0), (0.5, 1), (1, 0), (1, 2), (1.5, 1), (2, 0))
    size = (0.044, 0.05, 0.044)
    return [("upturned cup", size, x + 0.047 * a, 0.05 * (b + 0.5)) for a, b in places]


def _ball(size: float, x: float, y: float = 0) -> Thing:
    return "sphere", (size, size, size), x, y or size / 2


def _can(x: float) -> Thing:
    return "cylinder", (0.07, LARGEST, 0.07), x, LARGEST / 2


def _blocks(count: int, x: float) -> list[Thing]:
    return [("box", (0.018, LARGEST, 0.05), x + 0.062 * i, LARGEST / 2) for i in range(count)]


SCENARIOS = {
    "collision + domino": Scenario(
        "",
        "A red ball rolls across a wooden table and knocks over a row of four blocks.",
        "ball:1, block:4",
        (_ball(0.09, -0.19), *_blocks(4, -0.03)),
    ),
    "domino": Scenario(
        "domino",
        "The red block tips to the right, and the row of blocks falls one after another.",
        "block:6",
        tuple(_blocks(6, -0.2)),
    ),
    "collision": Scenario(
        "collision",
        "A red ball rolls to the right and hits a yellow ball, which rolls away.",
        "ball:2",
        (_ball(LARGEST, -0.17), _ball(0.09, 0.02)),
    ),
    "free fall": Scenario(
        "free_fall",
        "A red ball falls onto the table beside a yellow can, and bounces.",
        "ball:1, can:1",
        (_ball(0.05, -0.05, 0.155), _can(0.12)),
    ),
    "translation": Scenario(
        "translation",
        "A red box slides to the right across the table and comes to rest.",
        "box:1",
        (("box", (LARGEST, 0.06, 0.07), -0.16, 0.03),),
    ),
    "free fall + collision": Scenario(
        "free_fall_collision",
        "A red ball falls onto a yellow ball, which rolls away toward a green can.",
        "ball:2, can:1",
        (_ball(0.07, -0.07, 0.155), _ball(0.06, -0.052), _can(0.17)),
    ),
    "free fall + domino": Scenario(
        "free_fall_domino",
        "A red ball falls onto the edge of the first block, and the row of blocks topples.",
        "ball:1, block:4",
        (_ball(0.06, -0.133, 0.16), *_blocks(4, -0.1)),
    ),
}

JOBS = {
    "tower of cups": Scenario(
        "cups",
        "A red ball rolls across a wooden table and knocks over a tower of six cups.",
        "ball:1, cup:6",
        (_ball(0.06, -0.14), *_cups(-0.02)),
        nearer=0.13,
    ),
    "bottle": Scenario(
        "bottle",
        "A yellow bottle drops into the frame and lands upright beside a red box.",
        "box:1, bottle:1",
        (
            ("box", (0.07, 0.045, 0.05), -0.1, 0.0225),
            ("bottle", (0.046, LARGEST, 0.046), 0.04, 0.055),
        ),
    ),
    "products": Scenario(
        "products",
        "A red box turns on the spot, beside a yellow bottle and a green ball on a string.",
        "box:1, bottle:1, ball:1",
        (
            ("box", (0.08, 0.06, 0.05), -0.16, 0.03),
            ("bottle", (0.046, LARGEST, 0.046), -0.03, 0.055),
            _ball(0.05, 0.16, 0.1),
        ),
    ),
}
EXAMPLES = SCENARIOS | JOBS
