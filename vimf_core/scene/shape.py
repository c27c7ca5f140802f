"""Closed rigid shapes, in their own axes and centred on their centre of mass."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import trimesh

from ..common import Array, length
from . import particles
from .particles import Particles
from .surface import Surface, signed_distance

Kind = Literal["box", "sphere", "cylinder", "mesh"]
PRIMITIVES = ("box", "sphere", "cylinder")


@dataclass(frozen=True, eq=False)
class Shape:
    """A solid of even density. Make one with `primitive` or `from_mesh`.

    Attributes:
        size: [3] full extents in metres. A cylinder runs along Y.
        mesh: the surface that is drawn. Primitives collide by their exact form instead.
        volume: m³.
        inertia: [3,3] kg m² for a mass of 1 kg.
    """

    kind: Kind
    size: Array
    mesh: trimesh.Trimesh
    volume: float
    inertia: Array

    @cached_property
    def radius(self) -> float:
        """Of the smallest ball about the centre of mass that holds the shape, in metres."""
        return float(length(self.mesh.vertices).max())

    @cached_property
    def bounds(self) -> Array:
        """[8,3] corners of the box around the shape, in metres."""
        return np.asarray(trimesh.bounds.corners(self.mesh.bounds))

    @property
    def rolling_radius(self) -> float:
        """The lever of rolling resistance, in metres; a box has none."""
        radii = {"box": 0.0, "mesh": self.size.mean() / 2}
        return float(radii.get(self.kind, self.size[0] / 2))

    @cached_property
    def particles(self) -> Particles:
        """What other bodies can touch."""
        half = self.size / 2
        if self.kind == "sphere":
            return particles.on_sphere(half[0])
        if self.kind == "box":
            return particles.on_box(half)
        if self.kind == "cylinder":
            return particles.on_cylinder(half[0], half[1])
        corners = np.asarray(self.mesh.vertices[self._outermost])
        return particles.on_mesh(self.mesh, corners, self.sample_surface(3000))

    @cached_property
    def outer_particles(self) -> Particles:
        """What the flat ground can touch."""
        half = self.size / 2
        if self.kind == "sphere":
            return particles.on_sphere(half[0], 0)
        if self.kind == "box":
            return particles.on_box(half, intervals=1)
        if self.kind == "cylinder":
            return particles.on_rims(half[0], half[1])
        points = np.asarray(self.mesh.vertices[self._outermost])
        return Particles.bare(points, points)

    def scaled(self, zoom: float) -> "Shape":
        mesh = trimesh.Trimesh(self.mesh.vertices * zoom, self.mesh.faces, process=False)
        volume, inertia = self.volume * zoom**3, self.inertia * zoom**2
        return Shape(self.kind, self.size * zoom, mesh, volume, inertia)

    def reach(self, direction: Array) -> float:
        """How far the shape extends along the unit vector `direction` [3], in metres."""
        outer = self.outer_particles
        return float((outer.points @ direction + outer.radii).max())

    def sample_surface(self, count: int) -> tuple[Array, Array]:
        """Points [count,3], spread by area and the same on every call, and their normals."""
        points, faces = trimesh.sample.sample_surface(self.mesh, count, seed=0)[:2]
        return np.asarray(points), self.mesh.face_normals[faces]

    def distance(self, points: Array) -> Array:
        """Signed distance [N] in metres from points [N,3] to the mesh."""
        first, anywhere = np.zeros(len(points), int), np.full(len(points), np.inf)
        return signed_distance([self.surface], first, points, anywhere)[0]

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.mesh)

    @cached_property
    def hollow(self) -> bool:
        """Whether its surface turns inward anywhere."""
        mesh = self.mesh
        return self.kind == "mesh" and bool(
            np.any(mesh.face_adjacency_projections > 1e-4 * self.radius)
        )

    @cached_property
    def _outermost(self) -> Array:
        return particles.outermost(self.mesh.vertices)


def primitive(kind: str, size: Array) -> Shape:
    """A box, sphere or cylinder of full extents `size` [3]. Unequal radii give a mesh."""
    size = np.asarray(size, dtype=float)
    x, y, z = size**2
    if kind == "box":
        inertia = np.diag([y + z, x + z, x + y]) / 12
        return Shape("box", size, trimesh.creation.box(size), float(size.prod()), inertia)
    if kind == "sphere":
        mesh = trimesh.creation.icosphere(4, radius=0.5).apply_scale(size)
        if np.allclose(size, size[0]):
            return Shape("sphere", size, mesh, float(size.prod()) * np.pi / 6, np.eye(3) * x / 10)
        return from_mesh(mesh)[0]
    mesh = trimesh.creation.cylinder(0.5, segment=[[0, -0.5, 0], [0, 0.5, 0]], sections=96)
    mesh.apply_scale(size)
    if np.isclose(size[0], size[2]):
        inertia = np.diag([x / 16 + y / 12, x / 8, x / 16 + y / 12])
        return Shape("cylinder", size, mesh, float(size.prod()) * np.pi / 4, inertia)
    return from_mesh(mesh)[0]


def from_mesh(mesh: trimesh.Trimesh) -> tuple[Shape, Array]:
    """The shape of a mesh, and where its centre of mass [3] lay in the mesh's axes."""
    # The area vectors of a closed surface cancel. A leaky one has no inside, so its hull serves.
    closed = length(mesh.area_faces @ mesh.face_normals) < 1e-3 * mesh.area
    solid = mesh if closed and abs(mesh.volume) > 1e-4 * mesh.extents.prod() else mesh.convex_hull
    centre = np.array(solid.center_mass)
    # A closed mesh that is wound inside out has a negative volume.
    faces = mesh.faces if solid.volume > 0 else mesh.faces[:, ::-1]
    centred = trimesh.Trimesh(mesh.vertices - centre, faces, process=False)
    inertia = solid.moment_inertia / solid.volume
    return Shape("mesh", np.array(mesh.extents), centred, abs(solid.volume), inertia), centre
