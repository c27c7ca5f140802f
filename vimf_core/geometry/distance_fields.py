"""Computes signed distances to triangle meshes, for many meshes at a time."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from embreex import mesh_construction, rtcore_scene
from scipy.spatial import KDTree

from ..common import Array, cross, dot, length, unit
from ..lazy_imports import trimesh
from .particles import SHARP

SAMPLES = 8000
EMBREE_BYTES, EMBREE_BYTES_PER_FACE = 160 << 20, 200
"""Embree takes fewer bytes than these for itself, and for each triangle."""


class Surface:
    """A mesh, made ready for rays and for finding the triangles near a point."""

    def __init__(self, mesh: trimesh.Trimesh) -> None:
        self.mesh = mesh

    @cached_property
    def _ray_target(self) -> rtcore_scene.EmbreeScene:
        # Embree crashes if it gets no memory. This raises MemoryError first, and touches no page.
        np.empty(EMBREE_BYTES + EMBREE_BYTES_PER_FACE * len(self.mesh.faces), np.uint8)
        target = rtcore_scene.EmbreeScene(robust=True)
        mesh_construction.TriangleMesh(
            target, np.array(self.mesh.vertices, np.float32), np.array(self.mesh.faces, np.int32)
        )
        return target

    @cached_property
    def normals(self) -> Array:
        """The unit normals [F,3] of the faces."""
        return np.array(self.mesh.face_normals)

    @cached_property
    def spacing(self) -> float:
        """The usual distance between samples, in metres."""
        return float(np.sqrt(self.mesh.area / SAMPLES))

    def cast(self, origins: Array, directions: Array) -> dict[str, Array]:
        """Casts rays [N,3] with Embree.

        In the result, `primID` [N] is the face or -1, and `tfar` [N] the distance.
        """
        rays = origins.astype(np.float32), directions.astype(np.float32)
        return dict(self._ray_target.run(*rays, output=1))

    def first_faces(self, origins: Array, directions: Array) -> tuple[Array, Array]:
        """Returns where rays [N,3] first meet the mesh.

        That is the distance [N] in lengths of their direction, and the normal [N,3], which is 0 for
        a miss.
        """
        hits = self.cast(origins, directions)
        return hits["tfar"], self.normals[hits["primID"]] * (hits["primID"] >= 0)[:, None]

    def near_faces(self, points: Array, within: float) -> tuple[Array, Array, Array]:
        """Returns the points [M] near the mesh, and `_planes` and `_sides` of 8 faces for each."""
        tree, faces = self._samples
        nearest = tree.query(points, 2, distance_upper_bound=within + 2 * self.spacing)[1]
        found = np.flatnonzero(nearest[:, 0] < tree.n)
        nearest = np.where(nearest[found] < tree.n, nearest[found], nearest[found, :1])
        around = self._around[faces[nearest]].reshape(-1, 8)
        return found, self._planes.take(around, 0), self._sides.take(around, 0)

    @cached_property
    def _samples(self) -> tuple[KDTree, Array]:
        points, faces = trimesh.sample.sample_surface(self.mesh, SAMPLES, seed=0)[:2]
        return KDTree(points, leafsize=48, balanced_tree=False), faces

    @cached_property
    def _around(self) -> Array:
        """Each face's neighbours [F,4] across its edges, then itself, which also fills a border."""
        around = np.repeat(np.arange(len(self.normals))[:, None], 4, axis=1)
        pairs, apexes = self.mesh.face_adjacency, self.mesh.face_adjacency_unshared
        opposite = (self.mesh.faces[pairs] == apexes[..., None]).argmax(axis=2)
        around[pairs, (opposite + 1) % 3] = pairs[:, ::-1]
        return around

    @cached_property
    def _planes(self) -> Array:
        """Planes [F,7,4] that give a point's offset from each edge, along it, and over the face."""
        corners, normals = np.asarray(self.mesh.triangles), self.normals[:, None]
        along = unit(np.roll(corners, -1, axis=1) - corners)
        axes = np.concatenate([cross(along, normals), along, normals], axis=1)
        offsets = -dot(axes, corners[:, [0, 1, 2, 0, 1, 2, 0]])
        offsets[~self.normals.any(axis=1), 6] = 1e9
        return np.concatenate([axes, offsets[..., None]], axis=2)

    @cached_property
    def _sides(self) -> Array:
        """Each edge's length and fold [F,2,3].

        The fold is 1 for a ridge, -1 for a crease and 0 where the surface is smooth.
        """
        corners, others = np.asarray(self.mesh.triangles), self.normals[self._around[:, :3]]
        sharp = dot(others, self.normals[:, None]) < np.cos(SHARP)
        fold = np.where(dot(others, self._planes[:, :3, :3]) < 0, -1, 1) * sharp
        return np.stack([length(np.roll(corners, -1, axis=1) - corners), fold], axis=1)


def signed_distance(
    surfaces: Sequence[Surface], which: Array, points: Array, within: Array
) -> tuple[Array, Array]:
    """Returns distances [N] and outward normals [N,3] of points in the axes of `surfaces[which]`.

    A point that is much further than `within` [N] metres from its surface is infinitely far.
    """
    distance, normal = np.full(len(points), np.inf), np.zeros((len(points), 3))
    parts = []
    for index in np.unique(which):
        own, surface = np.flatnonzero(which == index), surfaces[index]
        found, *faces = surface.near_faces(points[own], within[own].max())
        parts.append((own[found], np.full(len(found), surface.spacing), *faces))
    if not parts:
        return distance, normal
    near, spacing, planes, sides = map(np.concatenate, zip(*parts, strict=True))
    face, height, aside, fold = _nearest_face(points[near], planes, sides)
    beside = length(aside)
    # Smooth neighbours share a plane, nearly. Past a sharp edge the way out is straight from it.
    past_edge = beside > np.where(fold == 0, 2, 1e-6) * spacing
    inside = np.where(past_edge & (fold != 0), fold < 0, height < 0)
    apart = np.where(past_edge, np.hypot(height, beside), np.abs(height))
    # Near a corner neither rule is sure to tell inside from outside; the first face on a ray is.
    doubtful = inside & (past_edge | (apart > spacing / 2))
    for index in np.unique(which[near[doubtful]]):
        rays = np.flatnonzero(doubtful & (which[near] == index))
        inside[rays] = (
            dot(surfaces[index].first_faces(points[near[rays]], face[rays])[1], face[rays]) > 0
        )
    sign = np.where(inside, -1, 1)
    away = unit(aside + face * height[:, None]) * sign[:, None]
    straight = past_edge | (inside != (height < 0))
    distance[near], normal[near] = apart * sign, np.where(straight[:, None], away, face)
    return distance, normal


def _nearest_face(points: Array, planes: Array, sides: Array) -> tuple[Array, ...]:
    """Returns the normal [M,3] of each point's nearest face, and the height [M] over its plane.

    Then the way [M,3] in that plane from the face to the point, and the fold [M] that it crosses.
    """
    rows = np.arange(len(points))
    places = planes.reshape(-1, 56, 4) @ np.append(points, np.ones((len(points), 1)), 1)[..., None]
    places = places.reshape(-1, 8, 7)
    out, along, height = places[..., :3], places[..., 3:6], places[..., 6]
    past = along - np.clip(along, 0, sides[:, :, 0])
    # Where edges meet, a sharp one wins.
    square = (out * out + past * past) * (1 - 1e-6 * np.abs(sides[:, :, 1]))
    off_face = (out[..., 0] > 0) | (out[..., 1] > 0) | (out[..., 2] > 0)
    least = np.minimum(np.minimum(square[..., 0], square[..., 1]), square[..., 2])
    face = (least * off_face + height * height).argmin(axis=1)
    edge = square[rows, face].argmin(axis=1)
    aside = planes[rows, face, edge, :3] * out[rows, face, edge, None]
    aside += planes[rows, face, edge + 3, :3] * past[rows, face, edge, None]
    aside *= off_face[rows, face, None]
    return planes[rows, face, 6, :3], height[rows, face], aside, sides[rows, face, 1, edge]
