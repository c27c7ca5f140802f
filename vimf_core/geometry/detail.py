"""Chooses a shape's level of detail from its size on screen."""

from functools import cache, cached_property, lru_cache

from ..common import Array, unit
from ..lazy_imports import trimesh
from .posed import Mesh
from .shapes import SPHERE_SUBDIVISIONS, Shape

OUTLINE_PIXELS = 0.3
"""A simpler mesh's outline is at most this many pixels from the true one."""
BALL_ERRORS = {SPHERE_SUBDIVISIONS - 2: 0.009, SPHERE_SUBDIVISIONS - 1: 0.0023}
"""By its subdivisions, how far a ball's outline strays to either side, as a share of its radius."""
GRAIN_ERROR = 0.033


class _Ball(Mesh):
    @cached_property
    def normals(self) -> Array:
        """The exact ones. Those of few faces would make a highlight wobble as the ball turns."""
        return unit(self.vertices)[self.faces]


def mesh_for(shape: Shape, radius_pixels: float) -> Mesh:
    """Returns the mesh with the fewest faces that looks like a shape of this radius on screen."""
    for subdivisions, error in BALL_ERRORS.items() if shape.kind == "sphere" else ():
        if error * radius_pixels <= OUTLINE_PIXELS:
            return _ball(subdivisions, shape.radius * (1 + error))
    return Mesh.of(shape)


def grain_mesh(radius: float) -> Mesh:
    """Returns a ball of 80 faces, for a heap of hundreds. It strays by `GRAIN_ERROR`."""
    return _ball(1, radius * (1 + GRAIN_ERROR))


@lru_cache(256)
def _ball(subdivisions: int, radius: float) -> Mesh:
    ball = _unit_ball(subdivisions)
    return ball.bent(ball.vertices * radius)


@cache
def _unit_ball(subdivisions: int) -> Mesh:
    return _Ball.from_trimesh(trimesh.creation.icosphere(subdivisions))
