"""Defines the two ways of showing a scene to the paper's network. Weights know only one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...common import Array
from ...geometry.shapes import Shape
from ...scene.scene import Scene
from ..weights_file import read_metadata
from .graph import SPACING, voxel_particles
from .surface import surface_count, surface_particles

USUAL_PARTICLES = 350
MIN_PARTICLES = 20
MAX_PARTICLES = 600
"""The authors rescale a scene whose largest object has fewer or more particles than these two."""
MAX_IN_TRAINING = 3000
USUAL_SIZE = 0.36
"""For surface particles, the free bodies' longest sides get this geometric mean, in metres."""


@dataclass(frozen=True)
class Layout:
    """Says how a scene becomes particles.

    Attributes:
        name: what a weights file's metadata calls it, under `layout`.
        scale: a scene -> the factor that brings it to the network's own size.
        particles: a shape and that factor -> points [P,3] in the shape's axes, in metres.
        count: the same -> about how many those are, without making them.
        touching: two bodies touch when their particles are nearer than this, in metres.
        floor_beneath: whether a floor edge starts beneath its particle, and not at the origin.
    """

    name: str
    scale: Callable[[Scene], float]
    particles: Callable[[Shape, float], Array]
    count: Callable[[Shape, float], float]
    touching: float
    floor_beneath: bool


def _free_shapes(scene: Scene) -> list[Shape]:
    return [body.shape for body in scene.bodies if not body.spec.fixed] or list(scene.shapes)


def _lattice_scale(scene: Scene) -> float:
    """Returns the scale at which the free bodies have particle counts that the network knows."""
    counts = np.array([shape.volume for shape in _free_shapes(scene)]) / SPACING**3
    largest = counts.max()
    wanted = USUAL_PARTICLES if largest < MIN_PARTICLES else min(largest, MAX_PARTICLES)
    # A small object beside a large one must not vanish.
    wanted = np.clip(MIN_PARTICLES * largest / counts.min(), wanted, MAX_IN_TRAINING)
    return float(np.cbrt(wanted / largest))


def _lattice_count(shape: Shape, scale: float) -> float:
    return float(shape.size.prod()) * (scale / SPACING) ** 3


def _surface_scale(scene: Scene) -> float:
    sizes = [shape.size.max() for shape in _free_shapes(scene)]
    return USUAL_SIZE / float(np.exp(np.log(sizes).mean()))


LATTICE = Layout("lattice", _lattice_scale, voxel_particles, _lattice_count, 1.3 * SPACING, False)
"""This is the authors' layout. A body ends anywhere up to a spacing beyond its last particles."""
SURFACE = Layout("surface", _surface_scale, surface_particles, surface_count, 0.9 * SPACING, True)
"""This is the layout of weights that are trained on generated scenes."""


def layout_of(path: Path) -> Layout:
    """Returns the layout that a weights file names, or else the authors'."""
    return SURFACE if read_metadata(path).get("layout") == SURFACE.name else LATTICE
