"""Makes random shapes about a metre in size. Those that test the simulator never train it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import trimesh
from numpy.random import Generator

from ..common import Array
from ..geometry.shapes import Shape, from_mesh, lathe, primitive

Maker = Callable[[Generator], Shape]


def _lathe(profile: Sequence[tuple[float, float]], sides: int, size: Array) -> Shape:
    """Revolves a profile of (radius, height) about Y, and stretches it to `size` [3]."""
    mesh = lathe(np.array(profile), sides)
    return from_mesh(mesh.apply_scale(size / mesh.extents))[0]


def _size(random: Generator, round_: bool = True) -> Array:
    x, y, z = random.uniform(0.3, 0.9, 3)
    return np.array([x, y, x if round_ else z])


def box(random: Generator) -> Shape:
    return primitive("box", _size(random, round_=False))


def sphere(random: Generator) -> Shape:
    return primitive("sphere", np.full(3, random.uniform(0.3, 0.8)))


def cylinder(random: Generator) -> Shape:
    return primitive("cylinder", _size(random))


def rock(random: Generator) -> Shape:
    points = random.uniform(-0.7, 0.7, (20, 3)) * _size(random, round_=False)
    return from_mesh(trimesh.PointCloud(points).convex_hull)[0]


def bowl(random: Generator) -> Shape:
    profile = [(0, 0), (0.5, 0), (1, 1), (0.88, 1), (0.44, 0.18), (0, 0.18)]
    return _lathe(profile, 12, np.array([1, 0.4, 1]) * random.uniform(1.4, 1.8))


def ring(random: Generator) -> Shape:
    profile = [(0.6, 0), (1, 0), (1, 1), (0.6, 1), (0.6, 0)]
    return _lathe(profile, 12, np.array([1, 0.2, 1]) * random.uniform(0.7, 0.9))


def cone(random: Generator) -> Shape:
    return _lathe([(0, 0), (1, 0), (0, 1)], 24, _size(random))


def prism(random: Generator) -> Shape:
    sides = int(random.choice([3, 5]))
    return _lathe([(0, 0), (1, 0), (1, 1), (0, 1)], sides, _size(random, round_=False))


def dumbbell(random: Generator) -> Shape:
    profile = [(0, 0), (1, 0), (1, 1), (0.4, 1), (0.4, 2), (1, 2), (1, 3), (0, 3)]
    return _lathe(profile, 8, _size(random))


def egg(random: Generator) -> Shape:
    size = random.uniform(0.35, 0.6) * np.array([1.4, 1, 1.1])
    return from_mesh(trimesh.creation.icosphere(3, 0.5).apply_scale(size))[0]


def tray(random: Generator) -> Shape:
    profile = [(0, 0), (1, 0), (1, 1), (0.88, 1), (0.88, 0.2), (0, 0.2)]
    return _lathe(profile, 4, np.array([1, 0.25, 1]) * random.uniform(1.9, 2.3))


def nut(random: Generator) -> Shape:
    profile = [(0.65, 0), (1, 0), (1, 1), (0.65, 1), (0.65, 0)]
    return _lathe(profile, 6, np.array([1, 0.3, 0.87]) * random.uniform(0.8, 1.0))


class Family(NamedTuple):
    """Holds the shapes for scenes: any solids, those that stand or roll, a container and a ring."""

    solids: tuple[Maker, ...]
    standing: tuple[Maker, ...]
    rolling: tuple[Maker, ...]
    container: Maker
    link: Maker


SEEN = Family((box, sphere, cylinder, rock), (box, box, cylinder), (sphere, cylinder), bowl, ring)
UNSEEN = Family((cone, prism, dumbbell, egg), (prism, dumbbell), (egg, dumbbell), tray, nut)
