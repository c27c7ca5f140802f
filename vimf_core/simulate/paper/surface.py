"""Spreads particles over a shape's surface, so that the network sees where the body ends."""

import numpy as np
from scipy.spatial import KDTree

from ...common import Array, length
from ...geometry.shapes import Shape

PITCH = 0.06
"""A primitive's particles are at most this many metres apart along its rows."""
AREA_EACH = 0.0028
"""A particle stands for about this many m² of a surface."""
MIN_APART = 0.045
"""A mesh's particles are at least this many metres apart."""
MIN_ON_SPHERE, MIN_ON_RING = 20, 6
CANDIDATES_EACH = 8
"""A mesh's particles are chosen among this many times as many points."""
SHARP = 0.4
"""A corner or an edge that turns by more radians than this gets its particles first."""
ON_AXIS = 1e-9
"""A ring with a smaller radius in metres is a single particle."""
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def surface_count(shape: Shape, scale: float = 1.0) -> float:
    """Estimates how many particles `surface_particles` gives."""
    return float(shape.mesh.area) * scale**2 / AREA_EACH


def surface_particles(shape: Shape, scale: float = 1.0) -> Array:
    """Returns points [P,3] in the shape's axes, in metres, for the shape scaled by `scale`."""
    size = shape.size * scale
    if shape.kind == "box":
        grid = np.stack(np.meshgrid(*map(_row, size), indexing="ij"), axis=-1).reshape(-1, 3)
        return grid[(np.abs(grid) == size / 2).any(axis=1)]
    if shape.kind == "sphere":
        return _spiral(max(round(surface_count(shape, scale)), MIN_ON_SPHERE)) * size[0] / 2
    if shape.kind == "cylinder":
        radius, heights = size[0] / 2, _row(size[1])
        inner = [r for r in _row(size[0])[1:-1] if r > -ON_AXIS]
        caps = [_ring(r, y) for r in inner for y in heights[[0, -1]]]
        return np.concatenate([*(_ring(radius, y) for y in heights), *caps])
    return _thinned(_candidates(shape, scale))


def _row(extent: float) -> Array:
    return np.linspace(-extent / 2, extent / 2, int(np.ceil(extent / PITCH)) + 1)


def _ring(radius: float, height: float) -> Array:
    count = max(int(np.ceil(2 * np.pi * radius / PITCH)), MIN_ON_RING) if radius > ON_AXIS else 1
    angles = np.arange(count) * 2 * np.pi / count
    return np.column_stack(
        [radius * np.cos(angles), np.full(count, height), radius * np.sin(angles)]
    )


def _spiral(count: int) -> Array:
    """Returns evenly spread unit vectors [count,3]."""
    y, angles = 1 - (2 * np.arange(count) + 1) / count, GOLDEN_ANGLE * np.arange(count)
    across = np.sqrt(1 - y**2)
    return np.column_stack([across * np.cos(angles), y, across * np.sin(angles)])


def _candidates(shape: Shape, scale: float) -> Array:
    """Returns a mesh's corners, then points on its sharp edges, then points anywhere [C,3]."""
    mesh = shape.mesh
    vertices, defects = np.asarray(mesh.vertices) * scale, np.asarray(mesh.vertex_defects)
    corners = np.argsort(-defects, kind="stable")[: np.count_nonzero(defects > SHARP)]
    edges = vertices[mesh.face_adjacency_edges[mesh.face_adjacency_angles > SHARP]]
    along = [np.linspace(a, b, int(np.ceil(length(b - a) / PITCH)) + 1) for a, b in edges]
    count = CANDIDATES_EACH * max(round(surface_count(shape, scale)), MIN_ON_SPHERE)
    return np.concatenate([vertices[corners], *along, shape.sample_surface(count)[0] * scale])


def _thinned(points: Array) -> Array:
    """Keeps each of the points [C,3] that is not near an earlier one that was kept."""
    # A body smaller than the usual distance still needs enough particles to show its turn.
    apart = min(MIN_APART, np.ptp(points, axis=0).max() / 2)
    tree, free, kept = KDTree(points), np.ones(len(points), bool), []
    for index, point in enumerate(points):
        if free[index]:
            kept.append(index)
            free[tree.query_ball_point(point, apart)] = False
    return points[kept]
