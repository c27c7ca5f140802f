"""Reads from the depth where the table ends, and what stands around the objects."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import HalfspaceIntersection

from ..common import Array, circle, length, subsample
from ..geometry.camera import Camera
from ..geometry.rays import ground_distance, window_rays
from ..geometry.shapes import past_sides
from ..scene.scene import Body, Surroundings, is_ground_slab, past_slab_edge
from .depth import DepthMap
from .insets import inset_of
from .slabs import FLAT, MAX_SIDES, convex_polygon, fixed_slab, obstacles
from .smear import are_smears, smear_widths

GRID = 224
"""The depth is reduced to this many cells along the photo's long side."""
DROP = 0.05
"""A point that is this share of its depth under the ground shows that the ground has ended."""
MAX_DISTANCE = 30.0
"""Whatever is more than this many sizes of the largest object from all of them is left out."""


SMEAR_BEYOND = 0.2
"""A bump is a smear if less than this share of it lies away from the objects."""
OFF_GROUND = 1.5
"""A point belongs to something else if it is this many times `FLAT` off the ground."""
MIN_CELLS, MIN_VOID_CELLS = 30, 20
"""A table needs this many cells on it and below it, and this many of those beyond its top."""
TALL_BUMP = 0.4
"""A point that is this share of the largest object above the ground is never noise."""
TOP_SAMPLES, VOID_SAMPLES = 6000, 3000
"""A table's polygon is fitted to this many points on it, and this many beyond it."""
EDGE_SOFTENING, MIN_GAIN = 0.05, 0.001
"""Void weighs by 1 / (distance + this share of the table); an edge must cut off this share of
it."""
MAX_BELOW_FLOOR, FLOOR_MARGIN = 0.1, 1.2
"""A floor has under this share of the points below it, or else lies this factor below the
lowest."""
BODY_SAMPLES = 300
"""Slabs are checked against this many vertices of each body."""
MAX_SETBACK, MAX_SETBACK_DEPTH = 0.3, 1.5
"""A slab is set back by at most this share of the usual body, and this many of its half depths."""


def surroundings(camera: Camera, depth: DepthMap, feet: Array, size: float) -> Surroundings:
    """Returns the floor and slabs around objects at `feet` [K,3], whose largest has `size`."""
    depth = depth.reduced(GRID)
    grid = depth.camera(camera)
    rays = window_rays(grid, np.s_[0 : grid.height, 0 : grid.width])
    # Near an object's edge, depth is a mixture of it and what is behind.
    distance = np.where(ndimage.maximum_filter(depth.labels, 5) > 0, np.nan, depth.depth)
    points = camera.position + rays * distance[..., None]
    height = points[..., 1] / distance
    void = ndimage.binary_opening(height < -DROP) & (rays[..., 1] < 0)
    to_ground = np.minimum(ground_distance(grid, rays), 1e9)
    # Under a low camera, a point can be almost level though its ray meets the ground far behind it.
    level = (np.abs(height) < FLAT) & (to_ground < 2 * distance)
    crossings = camera.position[::2] + rays[..., ::2] * to_ground[..., None]

    floor, slabs, other = 0.0, [], np.abs(height) > OFF_GROUND * FLAT
    top = np.vstack(
        [crossings[_around_objects(level, depth.labels)], feet[np.abs(feet[:, 1]) < size, ::2]]
    )
    polygon = (
        _table(top, crossings[void], 3 * MAX_DISTANCE * size)
        if void.sum() > MIN_CELLS and len(top) > MIN_CELLS
        else None
    )
    if polygon is None:
        other &= height > 0
    else:
        floor = _floor(points[void, 1], distance[void])
        thickness = min(size / 3, -floor / 2)
        slabs.append(fixed_slab(polygon, np.zeros(3), np.eye(3), thickness))
        under = past_sides(polygon, points[..., ::2]) < 3 * FLAT * distance
        other &= (points[..., 1] > floor + 2 * FLAT * distance) & ~(under & (height < 0))
    other &= (
        length(points - feet.mean(axis=0))
        < MAX_DISTANCE * size + length(feet - feet.mean(axis=0)).max()
    )
    other &= ~_false_bumps(other & (height > 0), points[..., 1], distance, depth.labels, size)
    return Surroundings(floor, (*slabs, *obstacles(camera, points, distance, other, size)))


def _around_objects(level: Array, labels: Array) -> Array:
    """Returns the parts [h,w] bool of `level` that touch an object, without thin threads."""
    beside = ndimage.maximum_filter(labels, 7) > 0
    level = ndimage.binary_opening(level, np.ones((2, 2)))
    pieces = ndimage.label(level)[0]
    return level & np.isin(pieces, pieces[beside])


def _false_bumps(
    raised: Array, heights: Array, distance: Array, labels: Array, size: float
) -> Array:
    """Returns the pieces [h,w] bool of `raised` that are noise, or depth smeared past a mask."""
    pieces, count = ndimage.label(raised)
    numbers = np.arange(count + 1)
    tall = ndimage.sum_labels(
        heights > np.minimum(3 * FLAT * distance, TALL_BUMP * size), pieces, numbers
    )
    beyond = inset_of(labels == 0) > smear_widths(labels)[1:].max()
    return raised & ((tall < 4) | are_smears(pieces, beyond, SMEAR_BEYOND))[pieces]


def _table(top: Array, void: Array, max_distance: float) -> Array | None:
    """Returns a convex polygon that holds all of `top` [N,2] and little of `void` [M,2].

    Where nothing shows that it ends, it goes on for `max_distance`. None if nothing does anywhere.
    """
    normals = circle(360)
    middle = top.mean(axis=0)
    offsets = ((subsample(top, TOP_SAMPLES) - middle) @ normals.T).max(axis=0)
    void = subsample(void, VOID_SAMPLES) - middle
    beyond = void @ normals.T - offsets
    # The void right at the table's edge matters most.
    weights = (beyond.max(axis=1) > 0) / (
        np.abs(beyond.max(axis=1)) + EDGE_SOFTENING * offsets.min()
    )
    least = MIN_GAIN * weights.sum()
    chosen: list[int] = []
    if np.count_nonzero(weights) < MIN_VOID_CELLS or offsets.min() <= 0:
        return None
    while len(chosen) < MAX_SIDES - 4 and (gains := weights @ (beyond > 0)).max() > least:
        chosen.append(gains.argmax())
        weights = weights * (beyond[:, chosen[-1]] <= 0)
    frame = np.column_stack([normals[::90], np.full(4, -max_distance - offsets.min())])
    planes = np.vstack([np.column_stack([normals[chosen], -offsets[chosen]]), frame])
    return convex_polygon(HalfspaceIntersection(planes, np.zeros(2)).intersections) + middle


def _floor(heights: Array, depths: Array) -> float:
    """Returns the height that most points [N] share, or else one a little under all of them."""
    tries = np.percentile(heights, np.arange(2, 100, 4))
    near = np.abs(heights - tries[:, None]) < 2 * FLAT * depths
    best = near.sum(axis=1).argmax()
    lowest = (heights < tries[best] - DROP * depths).mean() < MAX_BELOW_FLOOR
    return float(np.median(heights[near[best]]) if lowest else FLOOR_MARGIN * tries[0])


def clear_of(around: Surroundings, bodies: tuple[Body, ...]) -> Surroundings:
    """Sets back the slabs that reach a little into a body, and leaves out those that cut one."""
    points = np.concatenate(
        [b.placed(subsample(b.shape.mesh.vertices, BODY_SAMPLES)) for b in bodies]
    )
    size = np.median([body.shape.size.max() for body in bodies])
    kept = []
    for each in around.slabs:
        local = (points - each.position) @ each.rotation
        half = each.shape.size[1] / 2
        within = (past_slab_edge(each, points) < 0) & (local[:, 1] > -half)
        deepest = (half - local[within, 1]).max(initial=0)
        if is_ground_slab(each):
            kept.append(each)
        elif deepest < min(MAX_SETBACK * size, MAX_SETBACK_DEPTH * half):
            kept.append(replace(each, position=each.position - each.rotation[:, 1] * deepest))
    return replace(around, slabs=tuple(kept))
