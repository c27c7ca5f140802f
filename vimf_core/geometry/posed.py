"""One body at one instant: its surface, which may be bent, and where that is in the world."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..common import Array, length
from ..kernels import Kernels
from ..lazy_imports import trimesh
from .particles import outermost
from .shapes import Shape

PROBES = 150
"""How many of a mesh's outermost vertices stand for it, where all of them would be too slow."""
CREASE = float(np.cos(np.radians(35)))
"""Faces whose normals have a smaller cosine than this meet in a sharp edge."""
FEW_FACES, COARSE_CELLS = 600, 7
"""A mesh with more faces than the first is coarsened on a grid of so many cells along each side."""
LEAK = 1e-3
"""The area vectors of a closed surface cancel, to within this share of its area."""

_KERNELS = Kernels(".frame_kernels", __package__)
_REST_MESHES: WeakKeyDictionary[Shape, Mesh] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles in a body's own axes.

    Attributes:
        vertices: [V,3] float32 metres.
        faces: [F,3] int32.
        closed: it has an inside, so the backs of its faces never show.
        probes: [P] the indices of a few vertices that lie all around it.
        parts: if it has come apart, its rigid pieces in its own axes.
    """

    vertices: Array
    faces: Array
    closed: bool
    probes: Array
    parts: tuple[Posed, ...] = ()

    @classmethod
    def of(cls, shape: Shape) -> Mesh:
        """Returns a shape's surface at rest, which is the same object on every call."""
        if shape not in _REST_MESHES:
            _REST_MESHES.setdefault(shape, cls.from_trimesh(shape.mesh))
        return _REST_MESHES[shape]

    @classmethod
    def from_trimesh(cls, mesh: trimesh.Trimesh) -> Mesh:
        closed = length(mesh.area_faces @ mesh.face_normals) < LEAK * mesh.area
        vertices, faces = np.array(mesh.vertices, np.float32), np.array(mesh.faces, np.int32)
        return cls(vertices, faces, bool(closed), outermost(mesh.vertices, PROBES))

    def bent(self, vertices: Array) -> Mesh:
        """Returns the same triangles between other vertices [V,3]."""
        return replace(self, vertices=np.array(vertices, np.float32))

    @cached_property
    def normals(self) -> Array:
        """[F,3,3] float32 at each face's corners, smooth except across sharp edges."""
        if self.parts:
            turned = (p.mesh.normals.reshape(-1, 3) @ np.float32(p.rotation.T) for p in self.parts)
            return np.concatenate(list(turned)).reshape(-1, 3, 3)
        corners = np.argsort(self.faces.ravel(), kind="stable").astype(np.int32)
        starts = np.searchsorted(self.faces.ravel()[corners], np.arange(len(self.vertices) + 1))
        normals = np.zeros((len(self.faces), 3, 3), np.float32)
        areas = np.empty((len(self.faces), 3), np.float32)
        _KERNELS.corner_normals(
            self.vertices, self.faces, corners, starts.astype(np.int32), CREASE, areas, normals
        )
        return normals

    @cached_property
    def coarse(self) -> Mesh:
        """This mesh with a few hundred faces, for what is drawn small and soft."""
        if len(self.faces) <= FEW_FACES:
            return self
        low, high = self.extremes
        sides = np.maximum((high - low) / COARSE_CELLS, 1e-12)
        cells = np.rint((self.vertices - low) / sides).astype(int)
        keys = np.ravel_multi_index(cells.T, (COARSE_CELLS + 1,) * 3)
        # The outermost vertex stands for its cell, so that the outline hardly shrinks.
        order = np.argsort(-length(self.vertices))
        used, firsts = np.unique(keys[order], return_index=True)
        vertices, faces = self.vertices[order[firsts]], np.searchsorted(used, keys)[self.faces]
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)].astype(np.int32)
        return Mesh(vertices, faces, self.closed, np.arange(len(vertices)))

    @cached_property
    def extremes(self) -> Array:
        """[2,3] the lowest and the highest coordinates, in metres."""
        return np.array([self.vertices.min(axis=0), self.vertices.max(axis=0)], float)

    @cached_property
    def radius(self) -> float:
        """The distance of the farthest vertex from the origin, in metres."""
        return float(length(self.vertices).max())


class Posed(NamedTuple):
    """A mesh whose origin is at `centre` [3], and whose axes are the columns of `rotation` [3,3].

    A body that bends has another mesh at each instant, with the faces of its shape at rest.
    """

    mesh: Mesh
    centre: Array
    rotation: Array

    @classmethod
    def rigid(cls, shape: Shape, centre: Array, rotation: Array) -> Posed:
        return cls(Mesh.of(shape), centre, rotation)

    @property
    def vertices(self) -> Array:
        """[V,3] in the world, in metres."""
        return np.asarray(self.mesh.vertices @ self.rotation.T + self.centre)

    @property
    def probes(self) -> Array:
        """[P,3] a few of those."""
        return np.asarray(self.mesh.vertices[self.mesh.probes] @ self.rotation.T + self.centre)

    @property
    def solids(self) -> list[Posed]:
        """Its pieces in the world, or itself if it is in one piece."""
        turn, parts = self.rotation, self.mesh.parts
        return [Posed(mesh, turn @ at + self.centre, turn @ own) for mesh, at, own in parts] or [
            self
        ]

    def differs(self, other: Posed) -> bool:
        moved = (self.centre != other.centre).any() or (self.rotation != other.rotation).any()
        return bool(moved) or self.mesh is not other.mesh


class SurfacePoints(NamedTuple):
    """N points that stay on their surfaces, however those move or bend.

    Attributes:
        body: [N] int32 indices of bodies, or -1 for a point that is fixed in the world.
        face: [N] int32 indices of faces within their body.
        coordinates: [N,3] float64 barycentric weights of the face's corners, or a world point.
    """

    body: Array
    face: Array
    coordinates: Array

    @classmethod
    def fixed(cls, points: Array) -> SurfacePoints:
        """Returns the world points [N,3]."""
        count = len(points)
        return cls(np.full(count, -1, np.int32), np.zeros(count, np.int32), np.array(points, float))

    @classmethod
    def on_mesh(cls, body: int, mesh: Mesh, faces: Array, points: Array) -> SurfacePoints:
        """Returns the points [N,3] in a mesh's own axes, which lie on its `faces` [N]."""
        corners = mesh.vertices[mesh.faces[faces]].astype(float)
        weights = trimesh.triangles.points_to_barycentric(corners, points)
        return cls(np.full(len(faces), body, np.int32), faces.astype(np.int32), weights)

    @classmethod
    def joined(cls, *parts: SurfacePoints) -> SurfacePoints:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, which: Array) -> SurfacePoints:
        return SurfacePoints(*(part[which] for part in self))

    def put(self, which: Array, points: SurfacePoints) -> None:
        """Replaces those that `which` selects."""
        for part, new in zip(self, points, strict=True):
            part[which] = new


@dataclass(frozen=True, eq=False)
class Meshes:
    """K meshes in one set of arrays, so that one call of a kernel handles them all.

    Attributes:
        vertices: [V,3] float32.
        faces: [F,3] int32 indices into those.
        starts: [K+1,3] int32 for each mesh: its first vertex, its first face, and 1 if closed.
    """

    parts: tuple[Mesh, ...]
    vertices: Array
    faces: Array
    starts: Array

    @cached_property
    def normals(self) -> Array:
        """[F,3,3] float32."""
        return np.concatenate([mesh.normals for mesh in self.parts])


@lru_cache(6)
def joined_meshes(parts: tuple[Mesh, ...]) -> Meshes:
    starts = np.zeros((len(parts) + 1, 3), np.int32)
    starts[1:, :2] = np.cumsum([(len(mesh.vertices), len(mesh.faces)) for mesh in parts], axis=0)
    starts[:-1, 2] = [mesh.closed for mesh in parts]
    faces = [mesh.faces + start for mesh, start in zip(parts, starts[:, 0], strict=False)]
    vertices = np.concatenate([mesh.vertices for mesh in parts])
    return Meshes(parts, vertices, np.concatenate(faces), starts)
