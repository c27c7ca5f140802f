"""Cuts a fitted form to the outline, for an object that is nearly that form."""

import numpy as np

from ...geometry.surface_nets import surface_net
from ...lazy_imports import trimesh
from .evidence import Evidence, Solid

CELLS = 44
"""The grid has this many cells along its longest side."""
MIN_CELLS, MIN_SOLID_CELLS = 12, 27
"""Each side has at least the first number of cells, and a solid fills at least the second."""


def carved(evidence: Evidence, solid: Solid) -> trimesh.Trimesh | None:
    """Returns, as a mesh in the world, the part of `solid` that is seen within the outline."""
    half = solid.half[:3]
    counts = np.maximum(np.ceil(CELLS * half / half.max()), MIN_CELLS).astype(int)
    cell = 2 * half / counts
    local = (np.moveaxis(np.indices(tuple(counts + 2)), 0, -1) - 0.5) * cell - half
    field = evidence.outline.outside(evidence.camera, local @ solid.rotation.T + solid.centre)
    # Either side of a box is the nearest one for half of the points.
    own = solid.form.beyond(np.abs(local).reshape(-1, 3), solid.half)
    field = np.maximum(field, own.reshape(field.shape))
    if (field < 0).sum() < MIN_SOLID_CELLS:
        return None
    vertices, faces = surface_net(field)
    world = ((vertices - 0.5) * cell - half) @ solid.rotation.T + solid.centre
    return trimesh.Trimesh(world, faces, process=False)
