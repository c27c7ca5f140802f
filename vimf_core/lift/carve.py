"""Closed meshes for objects that no simple form matches."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..common import UP, Array, dot, unit
from ..scene.camera import resampled
from ..scene.late import trimesh
from .evidence import Evidence, Solid
from .net import surface_net

CELLS = 44
"""Along the longest side."""
FLAT_BASE = 0.04
"""The share of its size that is cut off a blob's underside, so that it stands."""
LYING_PITCH_DEG = 50.0
"""From higher up, a blob is taken to lie on the ground, and from lower, to stand."""


def carved(evidence: Evidence, solid: Solid) -> trimesh.Trimesh | None:
    """In the world: the part of `solid` that is seen within the outline."""
    half, eye = solid.half[:3], (evidence.camera.position - solid.centre) @ solid.rotation
    counts = np.maximum(np.ceil(CELLS * half / half.max()), 12).astype(int)
    cell = 2 * half / counts
    local = (np.moveaxis(np.indices(tuple(counts + 2)), 0, -1) - 0.5) * cell - half
    field = evidence.outline.outside(evidence.camera, local @ solid.rotation.T + solid.centre)
    # Either side of a box is the nearest one for half of the points.
    own = solid.form.beyond(np.abs(local).reshape(-1, 3), solid.half, np.abs(eye))[0]
    field = np.maximum(field, own.reshape(field.shape))
    if (field < 0).sum() < 27:
        return None
    vertices, faces = surface_net(field)
    world = ((vertices - 0.5) * cell - half) @ solid.rotation.T + solid.centre
    return trimesh.Trimesh(world, faces, process=False)


def inflated(evidence: Evidence, solid: Solid) -> trimesh.Trimesh | None:
    """In the world: the outline, filled with the largest balls that fit in it.

    Their centres lie on a plane through `solid`, or just behind the measured points.
    """
    camera, outline, eye = evidence.camera, evidence.outline, evidence.camera.position
    step = max(outline.size / CELLS, 0.5)
    rows, columns = (np.ceil(np.array(outline.mask.shape) / step)).astype(int)
    steps = np.array(outline.mask.shape[::-1]) / (columns, rows)
    pixels = (np.moveaxis(np.indices((rows, columns))[::-1], 0, -1) + 0.5) * steps + outline.corner
    rays = camera.rays(pixels)
    depth = float(camera.project(solid.centre)[1])
    inset = -outline.outside(camera, eye + rays * depth)
    cell = step * depth / camera.focal[0]
    if outline.hidden.any():
        # Behind what hides it, it goes on only as far as the fitted solid.
        seen = ndimage.distance_transform_edt(~resampled(outline.mask, columns, rows)) * cell
        inset = np.minimum(inset, np.where(seen > 0, 0.1 * evidence.scale - seen, np.inf))
    square = np.where(inset > 0, inset**2, -(inset**2) - cell**2 / 4)
    bowl = -((cell * np.arange(-CELLS // 2, CELLS // 2 + 1)) ** 2)
    for structure in (bowl[None], bowl[:, None]):
        square = ndimage.grey_dilation(square, structure=structure, mode="nearest")
    square = np.maximum(ndimage.gaussian_filter(square, 0.7), (0.6 * cell) ** 2)
    half = np.sqrt(square)
    if evidence.thickness:
        half *= evidence.thickness * outline.sides[0] * cell / step / (2 * half.max())
    middle = _middle_depth(evidence, solid, rays, half, steps)

    layers = np.linspace(-1.1, 1.1, 23) * half.max()
    world = eye + rays[:, :, None] * (middle[..., None] + layers)[..., None]
    field = np.maximum(np.abs(layers) - half[..., None], -inset[..., None])
    if not (field < 0).any():
        return None
    floor = world[field < 0, 1].min() + FLAT_BASE * evidence.scale
    floor = floor if evidence.floor is None else evidence.floor
    field = np.maximum(field, floor - world[..., 1])
    if (field < 0).sum() < 27:
        return None
    vertices, faces = surface_net(field)
    places = [
        ndimage.map_coordinates(world[..., i], vertices.T, order=1, mode="nearest")
        for i in range(3)
    ]
    return trimesh.Trimesh(np.column_stack(places), faces, process=False)


def _middle_depth(
    evidence: Evidence, solid: Solid, rays: Array, half: Array, steps: Array
) -> Array:
    """[h,w] the depth of a blob's middle, for its rays [h,w,3] and its half thickness [h,w]."""
    camera = evidence.camera
    if not len(evidence.points):
        way = solid.centre - camera.position
        normal = -UP if camera.pitch_deg > LYING_PITCH_DEG else unit(way * (1, 0, 1))
        return np.asarray(way @ normal / np.maximum(dot(rays, normal), 0.05))
    pixels, depths = camera.project(evidence.points)
    cells = np.clip((pixels - evidence.outline.corner) / steps, 0, np.array(half.shape[::-1]) - 1)
    columns, rows = cells.astype(int).T
    middles = depths + half[rows, columns]
    usual = np.median(middles)
    sums = np.zeros((2, *half.shape))
    np.add.at(sums[0], (rows, columns), np.clip(middles - usual, -evidence.scale, evidence.scale))
    np.add.at(sums[1], (rows, columns), 1)
    total, count = ndimage.gaussian_filter(sums, (0, CELLS / 10, CELLS / 10))
    return np.asarray(usual + total / (count + 1e-3))
