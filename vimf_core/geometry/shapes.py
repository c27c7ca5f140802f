"""Defines closed rigid shapes, in their own axes and centred on their centre of mass."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Literal

import numpy as np

from ..common import Array, dot, length, unit
from ..lazy_imports import trimesh
from . import particles
from .distance_fields import Surface, signed_distance
from .particles import Particles

Kind = Literal["box", "sphere", "cylinder", "mesh", "slab"]
PRIMITIVES = ("box", "sphere", "cylinder")
SURFACE_SAMPLES = 3000
"""A mesh's particles are chosen among this many points on its surface."""
MIN_CONCAVITY = 1e-4
"""A mesh is hollow if a face rises over its neighbour's plane by this share of the radius."""
SPHERE_SUBDIVISIONS = 4
"""A sphere's mesh is an icosahedron whose faces are quartered this many times."""
CYLINDER_SIDES = 96
"""A cylinder is drawn with this many sides."""
MAX_LEAK, MIN_VOLUME = 1e-3, 1e-4
"""A solid's holes are under the first share of its area, and it fills the second of its bounds."""


@dataclass(frozen=True, eq=False)
class Shape:
    """A solid of even density. Make one with `primitive`, `from_mesh` or `slab`.

    A primitive follows from its size, and a slab from its polygon and thickness, to the last bit.
    Scene files rely on that.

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
        """The radius of its bounding ball about the centre of mass, in metres."""
        return float(length(self.mesh.vertices).max())

    @cached_property
    def bounds(self) -> Array:
        """[8,3] corners of the box around the shape, in metres."""
        return np.asarray(trimesh.bounds.corners(self.mesh.bounds))

    @property
    def polygon(self) -> Array:
        """[n,2] the x and z of a slab's corners, in metres."""
        return np.asarray(self.mesh.vertices[: len(self.mesh.vertices) // 2, ::2])

    @cached_property
    def rolling_radius(self) -> float:
        """The lever of rolling resistance, in metres; a box has none."""
        radii = {"box": 0.0, "slab": 0.0, "mesh": self.size.mean() / 2}
        return float(radii.get(self.kind, self.size[0] / 2))

    @cached_property
    def particles(self) -> Particles:
        """The particles through which it collides with other bodies."""
        half = self.size / 2
        if self.kind == "sphere":
            return particles.on_sphere(half[0])
        if self.kind == "box":
            return particles.on_box(half)
        if self.kind == "cylinder":
            return particles.on_cylinder(half[0], half[1])
        corners = np.asarray(self.mesh.vertices[self._outermost])
        return particles.on_mesh(self.mesh, corners, self.sample_surface(SURFACE_SAMPLES))

    @cached_property
    def outer_particles(self) -> Particles:
        """The particles through which it collides with the flat ground."""
        half = self.size / 2
        if self.kind == "sphere":
            return particles.on_sphere(half[0], 0)
        if self.kind == "box":
            return particles.on_box(half, intervals=1)
        if self.kind == "cylinder":
            return particles.on_rims(half[0], half[1])
        points = np.asarray(self.mesh.vertices[self._outermost])
        return Particles.bare(points, points)

    def scaled(self, scale: float) -> Shape:
        if self.kind in PRIMITIVES:
            return primitive(self.kind, self.size * scale)
        if self.kind == "slab":
            return slab(self.polygon * scale, self.size[1] * scale)
        mesh = trimesh.Trimesh(self.mesh.vertices * scale, self.mesh.faces, process=False)
        volume, inertia = self.volume * scale**3, self.inertia * scale**2
        return Shape(self.kind, self.size * scale, mesh, volume, inertia)

    def scaled_in_height(self, scale: float) -> Shape:
        """Returns the shape, stretched along its own Y."""
        if self.kind == "mesh":
            return from_mesh(self.mesh.copy().apply_scale((1, scale, 1)))[0]
        return primitive(self.kind, self.size * (1, scale, 1))

    def extent_along(self, direction: Array) -> float:
        """Returns how far the shape extends along the unit vector `direction` [3], in metres."""
        outer = self.outer_particles
        return float((outer.points @ direction + outer.radii).max())

    def sample_surface(self, count: int) -> tuple[Array, Array]:
        """Returns points [count,3], spread by area and always the same, and their normals."""
        points, faces = trimesh.sample.sample_surface(self.mesh, count, seed=0)[:2]
        return np.asarray(points), self.mesh.face_normals[faces]

    def distance(self, points: Array) -> Array:
        """Returns signed distance [N] in metres from points [N,3] to the mesh."""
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
            np.any(mesh.face_adjacency_projections > MIN_CONCAVITY * self.radius)
        )

    @cached_property
    def _outermost(self) -> Array:
        return particles.outermost(self.mesh.vertices)


def primitive(kind: str, size: Array) -> Shape:
    """Returns a box, sphere or cylinder of full extents `size` [3]. Unequal radii give a mesh."""
    size = np.asarray(size, dtype=float)
    x, y, z = size**2
    vertices, faces = _unit_mesh(kind)
    mesh = trimesh.Trimesh(vertices * size, faces.copy(), process=False)
    if kind == "box":
        inertia = np.diag([y + z, x + z, x + y]) / 12
        return Shape("box", size, mesh, float(size.prod()), inertia)
    if kind == "sphere":
        if np.allclose(size, size[0]):
            return Shape("sphere", size, mesh, float(size.prod()) * np.pi / 6, np.eye(3) * x / 10)
        return from_mesh(mesh)[0]
    if np.isclose(size[0], size[2]):
        inertia = np.diag([x / 16 + y / 12, x / 8, x / 16 + y / 12])
        return Shape("cylinder", size, mesh, float(size.prod()) * np.pi / 4, inertia)
    return from_mesh(mesh)[0]


@cache
def _unit_mesh(kind: str) -> tuple[Array, Array]:
    """Returns the vertices [V,3] and faces [F,3] of a primitive that fills a cube of side 1."""
    if kind == "box":
        mesh = trimesh.creation.box((1, 1, 1))
    elif kind == "sphere":
        mesh = trimesh.creation.icosphere(SPHERE_SUBDIVISIONS, radius=0.5)
    else:
        mesh = trimesh.creation.cylinder(
            0.5, segment=[[0, -0.5, 0], [0, 0.5, 0]], sections=CYLINDER_SIDES
        )
    return np.array(mesh.vertices), np.array(mesh.faces)


def rounded_box(size: Array, radius: float) -> Shape:
    """Returns a box of full extents `size` [3] whose edges have this radius."""
    ball = trimesh.creation.icosphere(2, radius).vertices
    corners = np.array(list(product((-1, 1), repeat=3)))
    points = [
        ball[(ball * c > -1e-9 * radius).all(axis=1)] + c * (size / 2 - radius) for c in corners
    ]
    return from_mesh(trimesh.PointCloud(np.concatenate(points)).convex_hull)[0]


def slab(polygon: Array, thickness: float) -> Shape:
    """Extrudes a convex, anticlockwise polygon [n,2] of x and z to a thickness along Y.

    Slabs are always fixed, so their mass is only that of the box around them.
    """
    count, (x, z) = len(polygon), polygon.T
    vertices = [np.column_stack([x, np.full(count, y * thickness / 2), z]) for y in (1, -1)]
    this, fan = np.arange(count), np.arange(1, count - 1)
    following = np.roll(this, -1)
    top = np.column_stack([0 * fan, fan + 1, fan])
    sides = np.column_stack([this, following, following + count, this + count])
    faces = [top, top[:, ::-1] + count, sides[:, :3], sides[:, [0, 2, 3]]]
    mesh = trimesh.Trimesh(np.concatenate(vertices), np.concatenate(faces), process=False)
    size = np.array(mesh.extents)
    return Shape("slab", size, mesh, float(size.prod()), np.diag(size @ size - size**2) / 12)


def polygon_sides(polygon: Array) -> Array:
    """Returns each side's outward normal and offset [n,3], for an anticlockwise polygon [n,2]."""
    normals = unit(np.roll(polygon, -1, axis=0) - polygon)[:, ::-1] * (1, -1)
    return np.column_stack([normals, dot(normals, polygon)])


def past_sides(polygon: Array, points: Array) -> Array:
    """Returns how far [...] points [...,2] lie outside a convex polygon [n,2]; negative within."""
    sides = polygon_sides(polygon)
    return (points @ sides[:, :2].T - sides[:, 2]).max(axis=-1)


def lathe(profile: Array, sides: int) -> trimesh.Trimesh:
    """Revolves a profile [n,2] of radius and height about Y."""
    # trimesh drops triangles under a fixed area, so it gets the profile at a fixed size.
    size = np.ptp(profile, axis=0).max()
    mesh = trimesh.creation.revolve(profile / size, sections=sides)
    return trimesh.Trimesh(
        mesh.vertices[:, [0, 2, 1]] * (size, size, -size), mesh.faces, process=False
    )


def from_mesh(mesh: trimesh.Trimesh) -> tuple[Shape, Array]:
    """Returns the shape of a mesh, and where its centre of mass [3] lay in the mesh's axes."""
    # The area vectors of a closed surface cancel. A leaky one has no inside, so its hull serves.
    closed = length(mesh.area_faces @ mesh.face_normals) < MAX_LEAK * mesh.area
    solid = (
        mesh if closed and abs(mesh.volume) > MIN_VOLUME * mesh.extents.prod() else mesh.convex_hull
    )
    centre = np.array(solid.center_mass)
    # A closed mesh that is wound inside out has a negative volume.
    faces = mesh.faces if solid.volume > 0 else mesh.faces[:, ::-1]
    centred = trimesh.Trimesh(mesh.vertices - centre, faces, process=False)
    inertia = solid.moment_inertia / solid.volume
    return Shape("mesh", np.array(mesh.extents), centred, abs(solid.volume), inertia), centre
