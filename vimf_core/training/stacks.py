"""Makes the scenes that are hardest for the rounds: tall stacks, heavy loads and walls."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ..common import UP
from ..geometry.camera import Camera
from ..geometry.shapes import primitive
from ..scene.scene import Body, Scene
from ..scene.spec import PhysicalSpec, SurfaceSpec


def stack_episode(seed: int, number: int) -> tuple[Scene, Generator]:
    """Returns scene `number` of an endless series of the kinds in turn, and its generator."""
    random = np.random.default_rng([seed, number, 1])
    surface = SurfaceSpec(friction=random.uniform(0.2, 0.9), restitution=random.uniform(0, 0.6))
    bodies = (
        replace(body, number=k, spec=PhysicalSpec(mass=body.mass, **surface.model_dump()))
        for k, body in enumerate(_KINDS[number % len(_KINDS)](random), 1)
    )
    return Scene(Camera.from_lens(64, 64), tuple(bodies), surface), random


def _body(kind: str, size: ArrayLike, position: ArrayLike, mass: float = 1) -> Body:
    shape = primitive(kind, np.array(size, float))
    return Body(0, shape, np.array(position, float), np.eye(3), spec=PhysicalSpec(mass=mass))


def _stack(random: Generator, count: int, height: float, spread: float) -> list[Body]:
    kind, depth = ("cylinder", 1) if random.random() < 0.3 else ("box", random.uniform(0.6, 1))
    shifts = random.normal(0, spread, (count, 3)) * (1, 0, 1)
    return [
        _body(kind, (1, height, depth), shift + UP * (k + 0.5) * height)
        for k, shift in enumerate(shifts)
    ]


def _tall(random: Generator) -> list[Body]:
    """Makes a stack of up to 20, whose top one may be heavy."""
    *lower, top = _stack(random, int(random.integers(4, 21)), random.uniform(0.1, 1), 0.02)
    return [*lower, replace(top, spec=PhysicalSpec(mass=random.choice([1, 1, 5, 30])))]


def _loaded(random: Generator) -> list[Body]:
    """Drops a heavy body on a few light ones, which may be as thin as cards."""
    count, height = int(random.integers(1, 4)), 10 ** random.uniform(-2.1, -0.3)
    place = random.normal(0, 0.07, 3) + UP * (count * height + random.uniform(0.9, 1.5))
    kind = ("sphere", "sphere", "box", "cylinder")[random.integers(4)]
    heavy = _body(kind, (1.1,) * 3, place, 10 ** random.uniform(1, 4))
    return [*_stack(random, count, height, 0.02), heavy]


def _wall(random: Generator) -> list[Body]:
    """Throws a ball at a wall of bricks."""
    rows, columns = random.integers(3, 6, 2)
    bricks = [
        _body("box", (1, 0.5, 0.5), (1.02 * column + 0.5 * (row % 2), 0.25 + 0.5 * row, 0))
        for row in range(rows)
        for column in range(columns)
    ]
    ball = _body("sphere", (0.8,) * 3, (columns / 2, 0.4, 2), random.uniform(2, 20))
    return [*bricks, replace(ball, velocity=np.array([0, 0, -random.uniform(4, 10)]))]


_KINDS: tuple[Callable[[Generator], list[Body]], ...] = (_tall, _loaded, _wall, _loaded)
