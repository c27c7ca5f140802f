"""Places the particles on a shape's surface through which it collides."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..common import Array, circle, dot, length, ranges, spread_directions, subsample, unit
from ..lazy_imports import trimesh
from .thinning import farthest_first

EDGE_PARTICLES = 10
"""Particles divide a box's longest edge into this many intervals."""
CLUSTER_SIZE = 20
RIM_PARTICLES = 24
SPHERE_PARTICLES = 150
MESH_PARTICLES = 600
SLAB_PARTICLES = 1200
SHARP = np.radians(25)
PRODUCTS_AT_ONCE = 200_000
"""So many dot products of vertices and directions stay in the processor's cache."""
OUTER_DIRECTIONS = 1000
PROBE_INSET, MESH_PROBE_INSET = 0.2, 0.05
"""Probes lie these shares inside: of a primitive's least half size, and of a mesh's thickness."""
MAX_AXIS_BALLS = 33
"""A long cylinder has at most this many balls along its axis."""
SHARP_PRIORITY = 9.0
"""Corners and sharp edges count this many times in the sampling, by square distance."""
MAX_SHARP_EDGES, SHARP_EDGE_POINTS = 2000, 6000
"""At most this many sharp edges are sampled, with about this many points in all."""


@dataclass(frozen=True, eq=False)
class Particles:
    """Small balls in a body's own axes, in metres.

    Attributes:
        points: [P,3] centres.
        probes: [P,3] the centres, moved a little into the body. A neighbour's normal is read
            there, since it is ambiguous where two corners meet exactly, as in a neat stack.
        radii: [P], 0 for a point on the surface.
    """

    points: Array
    probes: Array
    radii: Array

    @classmethod
    def bare(cls, points: Array, probes: Array) -> Particles:
        return cls(points, probes, np.zeros(len(points)))

    def clustered(self) -> tuple[Particles, Particles, Array]:
        """Returns the particles in clusters, a bounding ball for each, and their sizes [C]."""
        runs = _split_by_median(self.points, np.arange(len(self.points)))
        order, sizes = np.concatenate(runs), np.array([len(run) for run in runs])
        points, starts = self.points[order], np.cumsum(sizes) - sizes
        centres = np.add.reduceat(points, starts) / sizes[:, None]
        radii = length(points - centres.repeat(sizes, axis=0)) + self.radii[order]
        balls = Particles(centres, centres, np.maximum.reduceat(radii, starts))
        return Particles(points, self.probes[order], self.radii[order]), balls, sizes

    @classmethod
    def join(cls, parts: list[Particles]) -> Particles:
        return cls(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.probes for part in parts]),
            np.concatenate([part.radii for part in parts]),
        )


def _split_by_median(points: Array, which: Array) -> list[Array]:
    if len(which) <= CLUSTER_SIZE:
        return [which]
    own = points[which]
    which = which[own[:, np.ptp(own, axis=0).argmax()].argsort()]
    return [
        *_split_by_median(points, which[: len(which) // 2]),
        *_split_by_median(points, which[len(which) // 2 :]),
    ]


def on_sphere(radius: float, points: int = SPHERE_PARTICLES) -> Particles:
    """Returns the ball itself, and points on it that can touch a hollow body's other walls."""
    around = spread_directions(points) * radius
    whole = Particles(np.zeros((1, 3)), np.zeros((1, 3)), np.array([radius]))
    return Particles.join([whole, Particles.bare(around, around)])


def on_box(half: Array, intervals: int = EDGE_PARTICLES) -> Particles:
    """Returns particles on a box's corners and edges.

    Its faces are touched by the other body's particles.
    """
    counts = np.ceil(intervals * half / half.max()).astype(int) + 1
    grid = np.array(list(product(*(np.linspace(-1, 1, count) for count in counts))))
    points = grid[(np.abs(grid) == 1).sum(axis=1) >= 2] * half
    inner = half - PROBE_INSET * half.min()
    return Particles.bare(points, np.clip(points, -inner, inner))


def on_rims(radius: float, half_height: float) -> Particles:
    """Returns particles on both rims of a cylinder along Y. The first of each lies on +X."""
    ring = np.insert(
        np.tile(circle(RIM_PARTICLES), (2, 1)), 1, np.repeat([-1, 1], RIM_PARTICLES), 1
    )
    half = np.array([radius, half_height, radius])
    return Particles.bare(ring * half, ring * (half - PROBE_INSET * half.min()))


def on_cylinder(radius: float, half_height: float) -> Particles:
    """Returns the rims' particles, and balls along a long cylinder's axis for a smooth side."""
    half_axis = half_height - radius
    count = min(int(np.ceil(4 * half_axis / radius)) + 1, MAX_AXIS_BALLS) if half_axis > 0 else 0
    axis = np.outer(np.linspace(-half_axis, half_axis, count), [0, 1, 0])
    return Particles.join(
        [on_rims(radius, half_height), Particles(axis, axis, np.full(count, radius))]
    )


def on_slab(polygon: Array, thickness: float, size: float, near: Array) -> Particles:
    """Returns particles on a slab's upper edges around `near` [3], for bodies of `size` metres."""
    following = np.roll(polygon, -1, axis=0)
    sides, along = length(following - polygon), unit(following - polygon)
    steps = size / EDGE_PARTICLES * np.arange(-SLAB_PARTICLES // 2, SLAB_PARTICLES // 2)
    places = np.clip(dot(near[::2] - polygon, along), 0, sides)[:, None] + steps
    side, step = np.nonzero((places >= 0) & (places <= sides[:, None]))
    flat = polygon[side] + along[side] * places[side, step, None]
    kept = np.argsort(length(flat - near[::2]), kind="stable")[:SLAB_PARTICLES]
    points = np.insert(flat[kept], 1, thickness / 2, axis=1)
    inward = np.insert(along[side[kept], ::-1] * (-1, 1), 1, -1, axis=1)
    return Particles.bare(points, points + inward * min(size / 5, thickness / 2))


def outermost(vertices: Array, directions: int = OUTER_DIRECTIONS) -> Array:
    """Indices of the vertices [V,3] that a plane can touch; by default within about 6 degrees."""
    points = vertices.astype(np.float32).T
    count = min(1 + len(vertices) * directions // PRODUCTS_AT_ONCE, directions)
    batches = np.array_split(spread_directions(directions).astype(np.float32), count)
    return np.unique(np.concatenate([(batch @ points).argmax(axis=1) for batch in batches]))


def on_mesh(mesh: trimesh.Trimesh, corners: Array, samples: tuple[Array, Array]) -> Particles:
    """Returns particles by farthest-point sampling, which is denser on sharp edges.

    Args:
        corners: [C,3] the outermost vertices.
        samples: points [N,3] on the surface, and their normals [N,3].
    """
    along, edge_normals = _along_sharp_edges(mesh, np.sqrt(mesh.area / MESH_PARTICLES) / 5)
    points = np.concatenate([corners, along, samples[0]])
    normals = np.concatenate([unit(corners), edge_normals, samples[1]])
    claim = np.repeat(
        [SHARP_PRIORITY, SHARP_PRIORITY, 1.0], [len(corners), len(along), len(samples[0])]
    )
    chosen = farthest_first(points, int(length(points).argmax()), MESH_PARTICLES, claim)
    inset = MESH_PROBE_INSET * min(mesh.extents.min(), 6 * abs(mesh.volume) / mesh.area)
    return Particles.bare(points[chosen], points[chosen] - inset * normals[chosen])


def _along_sharp_edges(mesh: trimesh.Trimesh, spacing: float) -> tuple[Array, Array]:
    """Returns points [N,3] on the sharp convex edges, and their normals [N,3]."""
    sharp = np.flatnonzero((mesh.face_adjacency_angles > SHARP) & mesh.face_adjacency_convex)
    sharp = subsample(sharp, MAX_SHARP_EDGES)
    start, end = mesh.vertices[mesh.face_adjacency_edges[sharp].T]
    counts = (
        np.minimum(length(end - start) / spacing, SHARP_EDGE_POINTS / max(len(sharp), 1)).astype(
            int
        )
        + 2
    )
    edge = np.repeat(np.arange(len(sharp)), counts)
    share = ranges(0 * counts, counts) / (counts[edge] - 1)
    normals = unit(mesh.face_normals[mesh.face_adjacency[sharp]].sum(axis=1))
    return start[edge] + share[:, None] * (end - start)[edge], normals[edge]
