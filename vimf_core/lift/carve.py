"""A closed mesh for an object that no primitive matches: its fitted solid, cut to its mask."""

import numpy as np
import trimesh
from scipy import ndimage

from ..common import UP, Array, cross, length, unit
from ..scene.camera import Camera
from .fit import Solid
from .outline import Outline

CELLS = 48
"""Along the longest side."""


def carve(camera: Camera, outline: Outline, allowed: Array, solid: Solid) -> trimesh.Trimesh | None:
    """The part of `solid` seen within `allowed` [h,w] (the outline's window), in its own axes."""
    counts = np.maximum(np.ceil(CELLS * solid.half / solid.half.max()), 16).astype(int)
    cell = 2 * solid.half / counts
    indices = np.moveaxis(np.indices(tuple(counts + 4)), 0, -1)
    world = ((indices - 1.5) * cell - solid.half) @ solid.rotation.T + solid.centre
    outside = ndimage.distance_transform_edt(~allowed) - ndimage.distance_transform_edt(allowed)
    corner = np.array([outline.window[0].start, outline.window[1].start]) + 0.5

    def beside_mask(points: Array) -> Array:
        pixels, depth = camera.project(points)
        place = np.moveaxis(np.nan_to_num(pixels)[..., ::-1] - corner, -1, 0)
        distance = ndimage.map_coordinates(outside, place, order=1, mode="nearest")
        return distance * depth / camera.focal[0]

    field = np.maximum(solid.distance(world), beside_mask(world))
    if solid.form == "can":
        # At each height it is as deep as it is wide, like the neck of a bottle.
        on_axis = solid.centre * (1, 0, 1) + world * UP
        across = (
            unit(cross(solid.centre - camera.position, UP)) * length(world - on_axis)[..., None]
        )
        turned = np.minimum(beside_mask(on_axis + across), beside_mask(on_axis - across))
        field = np.maximum(field, turned)
    if (field < 0).sum() < 27:
        return None
    vertices, faces = _surface_net(field)
    return trimesh.Trimesh((vertices - 1.5) * cell - solid.half, faces, process=False)


def _surface_net(field: Array) -> tuple[Array, Array]:
    """Vertices [V,3] in grid units and triangles [F,3] around where `field` [X,Y,Z] is negative.

    Each grid edge that crosses the surface gives a quad over the four cells around it, and each
    cell's vertex is the mean of its crossings.
    """
    cells, crossings = [], []
    for axis, step in enumerate(np.eye(3, dtype=int)):
        start = np.argwhere(np.diff(field < 0, axis=axis))
        before, after = field[tuple(start.T)], field[tuple((start + step).T)]
        first, second = np.roll(step, 1), np.roll(step, 2)
        around = start[:, None] - np.array([first + second, second, 0 * step, first])
        quads = np.ravel_multi_index(tuple(np.moveaxis(around, -1, 0)), field.shape)
        cells.append(np.where((before < 0)[:, None], quads, quads[:, ::-1]))
        crossings.append(start + np.outer(before / (before - after), step))
    corners = np.unique(np.concatenate(cells).ravel(), return_inverse=True)[1]
    points = np.repeat(np.concatenate(crossings), 4, axis=0)
    sums = np.stack([np.bincount(corners, column) for column in points.T], axis=1)
    quads = corners.reshape(-1, 4)
    return sums / np.bincount(corners)[:, None], quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
