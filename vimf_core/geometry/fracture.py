"""Cuts a shape into the cells of a Voronoi diagram, which are finer near a hit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, Delaunay, HalfspaceIntersection

from ..common import Array, dot, length, unit
from ..lazy_imports import trimesh
from .particles import outermost
from .shapes import Shape, from_mesh

CANDIDATES = 1500
"""The cells' seeds are chosen among this many points."""
FINEST = 0.3
"""Cells grow with their distance from the hit, plus this share of the shape's radius."""
UNEVEN = 0.25
"""Each seed's claim to room varies by chance by this share, so that no pattern shows."""
WALL = 0.025
"""A shell's pieces are this share of the root of its area thick, unless its own wall is thinner."""
HULL_DIRECTIONS = 40
"""A piece collides as the hull of its corners that lie farthest in this many directions."""
LOOSE_FIT = 0.95
"""That hull is scaled by this, so that the pieces start apart."""
SMALLEST = 0.002
"""A part of a shell with under this share of its area is dust, and is left out."""


class Fragment(NamedTuple):
    """One piece: its closed surface in the whole shape's axes, and how it collides.

    Attributes:
        hull: a convex shape about `centre` [3], which is in the whole shape's axes.
    """

    surface: trimesh.Trimesh
    hull: Shape
    centre: Array


def fragments(shape: Shape, hit: Array, count: int, solid: bool) -> list[Fragment]:
    """Breaks a shape around the point `hit` [3] in its axes, into about `count` pieces.

    A `solid` one, which must be convex, gives lumps. Any other gives the shards of a shell.
    """
    random = np.random.default_rng(0)
    points = shape.sample_surface(CANDIDATES)[0]
    if solid:
        points = points * random.uniform(0, 0.95**3, (len(points), 1)) ** (1 / 3)
    seeds = _seeds(points, hit, count, shape.radius, random)
    cut = _lumps if solid else _shards
    return [_fragment(surface) for surface in cut(shape, seeds, _bisectors(seeds, shape.radius))]


def _seeds(
    points: Array, hit: Array, count: int, radius: float, random: np.random.Generator
) -> Array:
    """Chooses farthest points [count,3], by a distance that counts for more near the hit."""
    claims = random.uniform(1 - UNEVEN, 1 + UNEVEN, len(points)) / (
        length(points - hit) + FINEST * radius
    )
    chosen, nearest = [int(claims.argmax())], np.full(len(points), np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, length(points - points[chosen[-1]]))
        chosen.append(int((nearest * claims).argmax()))
    return points[chosen]


def _bisectors(seeds: Array, radius: float) -> list[Array]:
    """Returns, for each seed, its cell's planes [N,4]: outward normals, and minus their offsets."""
    starts, neighbours = Delaunay(seeds / radius, qhull_options="QJ").vertex_neighbor_vertices
    planes = []
    for seed, others in zip(seeds, np.split(neighbours, starts[1:-1]), strict=True):
        others = seeds[others[length(seeds[others] - seed).argsort()]]
        normals = unit(others - seed)
        planes.append(np.column_stack([normals, -dot(normals, others + seed) / 2]))
    return planes


def _lumps(shape: Shape, seeds: Array, cells: list[Array]) -> list[trimesh.Trimesh]:
    outside = np.unique(ConvexHull(shape.mesh.vertices).equations, axis=0)
    return [
        trimesh.convex.convex_hull(
            HalfspaceIntersection(np.vstack([outside, planes]), seed).intersections
        )
        for seed, planes in zip(seeds, cells, strict=True)
    ]


def _shards(shape: Shape, seeds: Array, cells: list[Array]) -> list[trimesh.Trimesh]:
    mesh = shape.mesh
    # trimesh's tolerances are fixed lengths, so it gets the shape at a radius of 1.
    vertices, scale = mesh.vertices / shape.radius, np.array([1, 1, 1, 1 / shape.radius])
    thickness = min(WALL * np.sqrt(mesh.area), shape.volume / mesh.area) / shape.radius
    shards = []
    for planes in cells:
        patch = vertices, np.asarray(mesh.faces)
        for *normal, offset in planes * scale:
            inward = -np.array(normal)
            patch = trimesh.intersections.slice_faces_plane(*patch, inward, inward * offset)[:2]
        outer = trimesh.Trimesh(*patch)
        if outer.area > SMALLEST * mesh.area / shape.radius**2:
            shards.append(_thickened(outer, thickness).apply_scale(shape.radius))
    return shards


def _thickened(outer: trimesh.Trimesh, thickness: float) -> trimesh.Trimesh:
    """Closes a patch with a copy that lies `thickness` behind it, and with walls along its rim."""
    count, faces, edges = len(outer.vertices), np.asarray(outer.faces), np.asarray(outer.edges)
    normals = np.zeros((count, 3))
    np.add.at(normals, faces, (outer.face_normals * outer.area_faces[:, None])[:, None])
    start, end = edges[~np.isin(edges @ (count, 1), edges @ (1, count))].T
    walls = [
        np.column_stack(each)
        for each in ((end, start, start + count), (end, start + count, end + count))
    ]
    vertices = np.vstack([outer.vertices, outer.vertices - thickness * unit(normals)])
    return trimesh.Trimesh(
        vertices, np.vstack([faces, faces[:, ::-1] + count, *walls]), process=False
    )


def _fragment(surface: trimesh.Trimesh) -> Fragment:
    middle = surface.vertices.mean(axis=0)
    spokes, scale = surface.vertices - middle, np.ptp(surface.vertices, axis=0).max()
    # Directions in the piece's own proportions find the rim of a flat one, and also its faces.
    corners = spokes[outermost(np.linalg.svd(spokes, full_matrices=False)[0], HULL_DIRECTIONS)]
    shape, centre = from_mesh(trimesh.convex.convex_hull(corners / scale).apply_scale(scale))
    return Fragment(surface, shape.scaled(LOOSE_FIT), middle + centre)
