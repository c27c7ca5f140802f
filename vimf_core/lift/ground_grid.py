"""The lines that show people where a scene's ground is."""

from collections.abc import Sequence

import numpy as np

from ..common import Array, length
from ..scene.scene import Body, Surroundings

GRID_LINES = 8
"""The grid has this many lines to each side of the objects' middle."""
GRID_STEPS = 48
"""Each line has this many pieces, which fade with their distance from the objects."""


def extent(bodies: Sequence[Body]) -> tuple[Array, Array]:
    """Returns the lowest [3] and the highest [3] corner of the box around the bodies."""
    corners = np.concatenate([body.placed(body.shape.bounds) for body in bodies])
    return corners.min(axis=0), corners.max(axis=0)


def grid_lines(around: Surroundings, bodies: Sequence[Body]) -> tuple[Array, Array]:
    """Returns lines [L,P,3] at y = 0, and their opacity [L,P], which is 0 off the ground."""
    low, high = extent(bodies)
    step = max(np.median([b.shape.size.max() for b in bodies]) / 2, (high - low)[::2].max() / 10)
    across, along = np.meshgrid(
        np.arange(-GRID_LINES, GRID_LINES + 1),
        np.linspace(-GRID_LINES, GRID_LINES, GRID_STEPS + 1),
        indexing="ij",
    )
    lines = np.concatenate([np.dstack([across, along]), np.dstack([along, across])])
    points = np.insert(lines * step + (low + high)[::2] / 2, 1, 0, axis=2)
    return points, (1 - (length(lines) / GRID_LINES) ** 2).clip(0) * around.covers(points)


def slab_edges(around: Surroundings) -> Array:
    """Returns the ends [E,2,3] of the edges around the top of each slab."""
    tops = [s.placed(s.shape.mesh.vertices[: len(s.shape.polygon)]) for s in around.slabs]
    edges = (np.stack([corners, np.roll(corners, 1, axis=0)], axis=1) for corners in tops)
    return np.concatenate([np.zeros((0, 2, 3)), *edges])
