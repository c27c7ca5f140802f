"""Closed rigid shapes, in their own axes and centred on their centre of mass."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import trimesh
from embreex import mesh_construction, rtcore_scene
from scipy.spatial import KDTree

from ..common import Array, dot, length, unit
from . import particles
from .particles import Particles

Kind = Literal["box", "sphere", "cylinder", "mesh"]
PRIMITIVES = ("box", "sphere", "cylinder")
SURFACE_SAMPLES = 20_000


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

    def mesh_distance(self, points: Array, within: float = np.inf) -> tuple[Array, Array]:
        """Signed distance [N] from points [N,3] to the mesh, and the outward normals [N,3].

        A point that is further from the surface than `within` gets an infinite distance.
        """
        tree, normals = self._surface
        spacing = np.sqrt(self._area / SURFACE_SAMPLES)
        apart, nearest = tree.query(points, distance_upper_bound=within + 2 * spacing)
        found = np.isfinite(apart)
        offset, normal = points - tree.data[nearest * found], normals[nearest * found]
        height = dot(offset, normal)
        # Past a sharp edge no face lies under the point, and the way out is straight from the edge.
        past_edge = apart**2 - height**2 > 4 * spacing**2
        # Nor does the face's side then tell inside from outside; the first surface on a ray does.
        doubtful = np.flatnonzero(found & (height < -spacing / 2))
        if len(doubtful):
            facing = self.first_faces(points[doubtful], normal[doubtful])[1]
            past_edge[doubtful] = dot(facing, normal[doubtful]) <= 0
        normal = np.where(past_edge[:, None], unit(offset), normal)
        return np.where(past_edge | ~found, apart, height), normal

    def first_faces(self, origins: Array, directions: Array) -> tuple[Array, Array]:
        """For rays [N,3]: lengths of their direction [N] to the mesh, and its normal [N,3] or 0."""
        hits = self.ray_target.run(
            origins.astype(np.float32), directions.astype(np.float32), output=1
        )
        return hits["tfar"], self.mesh.face_normals[hits["primID"]] * (hits["primID"] >= 0)[:, None]

    @cached_property
    def ray_target(self) -> rtcore_scene.EmbreeScene:
        target = rtcore_scene.EmbreeScene(robust=True)
        mesh_construction.TriangleMesh(
            target, self.mesh.vertices.astype(np.float32), self.mesh.faces.astype(np.int32)
        )
        return target

    @cached_property
    def hollow(self) -> bool:
        """Whether its surface turns inward anywhere."""
        mesh = self.mesh
        return self.kind == "mesh" and bool(
            np.any(mesh.face_adjacency_projections > 1e-4 * self.radius)
        )

    @cached_property
    def _area(self) -> float:
        return float(self.mesh.area)

    @cached_property
    def _outermost(self) -> Array:
        return particles.outermost(self.mesh.vertices)

    @cached_property
    def _surface(self) -> tuple[KDTree, Array]:
        points, normals = self.sample_surface(SURFACE_SAMPLES)
        return KDTree(points, leafsize=48, balanced_tree=False), normals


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
