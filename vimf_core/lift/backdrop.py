"""Computes the depth of the photo without its objects, which hides whatever passes behind it."""

import numpy as np
from scipy import ndimage

from ..common import UP, Array
from ..geometry.camera import Camera
from ..geometry.rays import ground_distance, window_rays
from ..geometry.shapes import polygon_sides
from ..scene.scene import Body, Surroundings
from .depth import DepthMap
from .placement.floor import JUST_BEHIND
from .slabs import FLAT
from .smear import are_smears, smear_widths

LONG_SIDE = 768
SMEAR_BEYOND, SMEAR_AREA = 0.3, 0.002
"""A smear has under the first share of its pixels away from the objects, and covers under the
second share of the picture."""
SMEAR_FRONT = 0.98
"""A smear is no nearer than this share of the depth of its object's front."""
DEPTH_MARGIN = 1.5
"""Background things are pushed back by this many times `FLAT`, so that noise hides nothing."""


def backdrop(
    camera: Camera, depth: DepthMap, around: Surroundings, bodies: tuple[Body, ...]
) -> Array:
    """Returns [h,w] float32 for `Surroundings.depth`. It errs far, so that noise hides nothing."""
    depth = depth.reduced(LONG_SIDE)
    grid = depth.camera(camera)
    rays = window_rays(grid, np.s_[0 : grid.height, 0 : grid.width]).astype(np.float32)
    ground = ground_distance(grid, rays)
    if around.floor:
        table = around.slabs[0]
        crossings = rays[..., ::2] * np.minimum(ground, 1e9)[..., None] - table.position[::2]
        for x, z, offset in polygon_sides(table.shape.polygon):
            ground[crossings[..., 0] * x + crossings[..., 1] * z > offset] = np.inf
        ground = np.minimum(ground, ground_distance(grid, rays, around.floor))

    fronts, backs, tops = np.zeros((3, 256))
    for body in bodies:
        middle = camera.project(body.position)[1]
        fronts[body.number] = middle - body.extent_along(-camera.forward)
        backs[body.number] = middle + body.extent_along(camera.forward)
        tops[body.number] = body.position[1] + body.extent_along(UP)
    apart, nearest = ndimage.distance_transform_edt(depth.labels == 0, return_indices=True)
    owner, distance = depth.labels[tuple(nearest)], depth.depth
    heights = camera.position[1] + rays[..., 1] * distance
    # An object's depth is smeared past its mask, down to the ground behind it.
    near = apart < 3 + smear_widths(depth.labels)[owner]
    smeared = (
        near
        & (distance > SMEAR_FRONT * fronts[owner])
        & (heights > 0)
        & (heights < tops[owner])
        & (distance < 2 * backs[owner] - fronts[owner])
    )
    known = np.isfinite(distance) & (depth.labels == 0) & ~smeared
    if not known.any():
        return ground.astype(np.float32)
    off_ground = np.abs(rays[..., 1] * (np.minimum(ground, 1e9) - distance))
    things = np.where(
        off_ground < 2 * FLAT * distance, np.inf, distance * (1 + DEPTH_MARGIN * FLAT)
    )
    # A scrap that never leaves an object's side is such a smear too.
    pieces = ndimage.label(known & np.isfinite(things) & (heights > 0))[0]
    small = np.bincount(pieces.ravel()) < SMEAR_AREA * pieces.size
    things[(are_smears(pieces, ~near, SMEAR_BEYOND) & small)[pieces]] = np.inf
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    things = things[tuple(np.asarray(nearest))]
    things[~known & near & (things < backs[owner]) & ((things > fronts[owner]) | (apart == 0))] = (
        np.inf
    )
    return ndimage.maximum_filter(np.minimum(things, ground * JUST_BEHIND).astype(np.float32), 3)
