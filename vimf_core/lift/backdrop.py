"""The depth of the photo without its objects, which hides whatever passes behind it."""

import numpy as np
from scipy import ndimage

from ..common import Array
from ..scene.camera import Camera
from ..scene.rays import ground_distance, window_rays
from ..scene.scene import Body, Surroundings
from ..scene.shape import polygon_sides
from .depth import DepthMap
from .slabs import FLAT

LONG_SIDE = 768


def backdrop(
    camera: Camera, depth: DepthMap, around: Surroundings, bodies: tuple[Body, ...]
) -> Array:
    """[h,w] float32 for `Surroundings.depth`. It errs far, so that noise hides nothing."""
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

    fronts, backs = np.zeros((2, 256))
    for body in bodies:
        middle = camera.project(body.position)[1]
        fronts[body.number] = middle - body.reach(-camera.forward)
        backs[body.number] = middle + body.reach(camera.forward)
    # A mask can be a little tight, so depth beside it counts only if it is nearer than the object.
    beside = ndimage.maximum_filter(depth.labels, 9)
    known = np.isfinite(depth.depth) & (depth.labels == 0)
    known &= (
        (beside == 0) | (depth.depth < 0.98 * fronts[beside]) | (depth.depth > 1.1 * backs[beside])
    )
    if not known.any():
        return ground.astype(np.float32)
    heights = camera.position[1] + rays[..., 1] * depth.depth
    flat = np.minimum(np.abs(heights), np.abs(heights - around.floor)) < 1.5 * FLAT * depth.depth
    things = np.where(flat, np.inf, depth.depth * (1 + 1.5 * FLAT))
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    things = things[tuple(np.asarray(nearest))]
    things[
        (things < backs[depth.labels])
        | (~known & (things < backs[beside]) & (things > fronts[beside]))
    ] = np.inf
    return ndimage.maximum_filter(np.minimum(things, ground * 1.002).astype(np.float32), 3)
