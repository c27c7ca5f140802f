"""What the depth shows around the objects: where the table ends, and what stands in the way."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, HalfspaceIntersection, QhullError
from scipy.spatial.transform import Rotation

from ..common import UP, Array, circle, cross, dot, length, unit
from ..scene.camera import Camera
from ..scene.rays import ground_distance, window_rays
from ..scene.scene import Body, Surroundings
from ..scene.shape import polygon_sides, slab
from ..scene.spec import PhysicalSpec
from .depth import DepthMap

GRID = 224
"""Cells along the photo's long side."""
FLAT = 0.012
"""How far a point may lie off its plane, as a share of its depth."""
DROP = 0.05
"""A point that is this share of its depth under the ground shows that the ground has ended."""
REACH = 30.0
"""In sizes of the largest object. What is further from all of them is left out."""
MOST_SLABS = 24
MOST_SIDES = 20


def surroundings(camera: Camera, depth: DepthMap, feet: Array, size: float) -> Surroundings:
    """The floor and the slabs, for objects at `feet` [K,3], of which the largest has `size`."""
    depth = depth.reduced(GRID)
    grid = depth.camera(camera)
    rays = window_rays(grid, np.s_[0 : grid.height, 0 : grid.width])
    # Near an object's edge, depth is a mixture of it and what is behind.
    far = np.where(ndimage.maximum_filter(depth.labels, 5) > 0, np.nan, depth.depth)
    points = camera.position + rays * far[..., None]
    height = points[..., 1] / far
    level = np.abs(height) < FLAT
    void = ndimage.binary_opening(height < -DROP) & (rays[..., 1] < 0)
    crossings = (camera.position + rays * np.minimum(ground_distance(grid, rays), 1e9)[..., None])[
        ..., ::2
    ]

    floor, slabs, other = 0.0, [], np.abs(height) > 1.5 * FLAT
    top = np.vstack(
        [crossings[_around_objects(level, depth.labels)], feet[np.abs(feet[:, 1]) < size, ::2]]
    )
    polygon = (
        _table(top, crossings[void], 3 * REACH * size)
        if void.sum() > 30 and len(top) > 30
        else None
    )
    if polygon is None:
        other &= height > 0
    else:
        floor = _floor(points[void, 1], far[void])
        thickness = min(size / 3, -floor / 2)
        slabs.append(_slab(polygon, np.zeros(3), np.eye(3), thickness))
        sides = polygon_sides(polygon)
        under = (points[..., ::2] @ sides[:, :2].T - sides[:, 2]).max(axis=2) < 3 * FLAT * far
        other &= (points[..., 1] > floor + 2 * FLAT * far) & ~(under & (height < 0))
    other &= (
        length(points - feet.mean(axis=0)) < REACH * size + length(feet - feet.mean(axis=0)).max()
    )
    other &= ~_false_bumps(other & (height > 0), points[..., 1], far, depth.labels, size)
    return Surroundings(floor, (*slabs, *_obstacles(camera, points, far, other, size)))


def _around_objects(level: Array, labels: Array) -> Array:
    """[h,w] bool: the parts of `level` that reach an object, without threads."""
    beside = ndimage.maximum_filter(labels, 7) > 0
    level = ndimage.binary_opening(level, np.ones((2, 2)))
    pieces = ndimage.label(level)[0]
    return level & np.isin(pieces, pieces[beside])


def _false_bumps(raised: Array, heights: Array, far: Array, labels: Array, size: float) -> Array:
    """[h,w] bool: pieces of `raised` that are noise, or depth smeared past a mask."""
    pieces, count = ndimage.label(raised)
    numbers = np.arange(count + 1)
    tall = ndimage.sum_labels(heights > np.minimum(3 * FLAT * far, 0.4 * size), pieces, numbers)
    apart = ndimage.distance_transform_edt(labels == 0)
    away = ndimage.sum_labels(
        apart > 0.5 * np.sqrt(np.bincount(labels.ravel())[1:].max(initial=0)), pieces, numbers
    )
    return raised & ((tall < 4) | (away < 0.2 * np.bincount(pieces.ravel())))[pieces]


def _table(top: Array, void: Array, reach: float) -> Array | None:
    """A convex polygon that holds all of `top` [N,2] and little of `void` [M,2].

    Where nothing shows that it ends, it goes on for `reach`. None if nothing does anywhere.
    """
    normals = circle(360)
    middle = top.mean(axis=0)
    offsets = ((top[:: 1 + len(top) // 6000] - middle) @ normals.T).max(axis=0)
    void = void[:: 1 + len(void) // 3000] - middle
    beyond = void @ normals.T - offsets
    # The void right at the table's edge matters most.
    weights = (beyond.max(axis=1) > 0) / (np.abs(beyond.max(axis=1)) + 0.05 * offsets.min()) ** 2
    least = 0.004 * weights.sum()
    chosen: list[int] = []
    if np.count_nonzero(weights) < 20 or offsets.min() <= 0:
        return None
    while len(chosen) < MOST_SIDES - 4 and (gains := weights @ (beyond > 0)).max() > least:
        chosen.append(gains.argmax())
        weights = weights * (beyond[:, chosen[-1]] <= 0)
    frame = np.column_stack([normals[::90], np.full(4, -reach - offsets.min())])
    planes = np.vstack([np.column_stack([normals[chosen], -offsets[chosen]]), frame])
    return _hull(HalfspaceIntersection(planes, np.zeros(2)).intersections) + middle


def _floor(heights: Array, depths: Array) -> float:
    """The height that most points [N] share, or else one a little under all of them."""
    tries = np.percentile(heights, np.arange(2, 100, 4))
    near = np.abs(heights - tries[:, None]) < 2 * FLAT * depths
    best = near.sum(axis=1).argmax()
    lowest = (heights < tries[best] - DROP * depths).mean() < 0.1
    return float(np.median(heights[near[best]]) if lowest else 1.2 * tries[0])


def _obstacles(camera: Camera, points: Array, far: Array, free: Array, size: float) -> list[Body]:
    """Slabs behind the flat patches among the `free` [h,w] of points [h,w,3], the largest first."""
    normals = unit(cross(np.gradient(points, axis=0), np.gradient(points, axis=1)))
    normals = unit(ndimage.gaussian_filter(np.nan_to_num(normals), (1.5, 1.5, 0)))
    free, random = free.copy(), np.random.default_rng(0)
    slabs: list[Body] = []
    for _ in range(MOST_SLABS + 8):
        cells = np.flatnonzero(free)
        if len(cells) < 12 or len(slabs) >= MOST_SLABS:
            break
        own, normal, slack = (
            points.reshape(-1, 3)[cells],
            normals.reshape(-1, 3)[cells],
            FLAT * far.flat[cells],
        )
        seeds, some = (
            random.integers(len(cells), size=32),
            slice(None, None, 1 + len(cells) // 1500),
        )
        votes = (
            np.abs(own[some] @ normal[seeds].T - dot(own[seeds], normal[seeds])) < slack[some, None]
        )
        seed = seeds[(votes & (normal[some] @ normal[seeds].T > 0.8)).sum(axis=0).argmax()]
        middle, facing = own[seed], normal[seed]
        for _ in range(3):
            patch = np.zeros(free.shape, bool)
            patch.flat[cells] = (np.abs((own - middle) @ facing) < 1.5 * slack) & (
                normal @ facing > 0.5
            )
            pieces = ndimage.label(patch)[0]
            patch = pieces == np.bincount(pieces[patch], minlength=2).argmax()
            if patch.all() or patch.sum() < 8:
                break
            middle = points[patch].mean(axis=0)
            facing = np.linalg.svd(points[patch] - middle, full_matrices=False)[2][2]
            facing = facing * np.sign(facing @ (camera.position - middle))
        else:
            # Nearly level is level, so that things can rest on it.
            facing = UP if facing[1] > 0.99 else facing
            slabs += _patch_slabs(patch, points, far, (middle, facing), size, splits=3)
            free &= ~patch
        free.flat[cells[seed]] = False
    return slabs[:MOST_SLABS]


def _patch_slabs(
    patch: Array, points: Array, far: Array, plane: tuple[Array, Array], size: float, splits: int
) -> list[Body]:
    """A slab over a patch [h,w] on a plane (a point and a normal), or several if it has gaps."""
    (middle, facing), cells = plane, np.argwhere(patch)
    turn = Rotation.align_vectors([facing], [UP])[0].as_matrix()
    try:
        sides, polygon = (
            polygon_sides(_hull(cells)),
            _hull(((points[patch] - middle) @ turn)[:, ::2]),
        )
    except (QhullError, ValueError):
        return []
    open_cells = np.argwhere((points - middle) @ facing < -4 * FLAT * far)
    open_cells = open_cells[
        ((open_cells > cells.min(axis=0)) & (open_cells < cells.max(axis=0))).all(axis=1)
    ]
    seen_through = ((open_cells[::2] @ sides[:, :2].T - sides[:, 2]).max(axis=1) < -1).sum() * 2
    if seen_through > 0.15 * len(cells):
        axis = np.ptp(cells, axis=0).argmax()
        first = np.indices(patch.shape)[axis] < cells[:, axis].mean()
        halves = [patch & first, patch & ~first] * bool(splits)
        return [
            s for half in halves for s in _patch_slabs(half, points, far, plane, size, splits - 1)
        ]
    width = np.ptp(polygon @ polygon_sides(polygon)[:, :2].T, axis=0).min()
    # Growing closes the cracks that the grid and the band around the ground leave.
    polygon = polygon + unit(polygon - polygon.mean(axis=0)) * FLAT * np.median(far[patch]) * (
        facing is not UP
    )
    return (
        [_slab(_hull(polygon), middle, turn, min(size / 2, width))] if width > 0.02 * size else []
    )


def _hull(points: Array) -> Array:
    """The convex polygon around points [N,2], anticlockwise, without its least corners."""
    polygon = points[ConvexHull(points).vertices].astype(float)
    while len(polygon) > MOST_SIDES:
        before, after = (
            np.roll(polygon, 1, axis=0) - polygon,
            np.roll(polygon, -1, axis=0) - polygon,
        )
        polygon = np.delete(polygon, np.abs(dot(before, after[:, ::-1] * (1, -1))).argmin(), axis=0)
    return polygon


def _slab(polygon: Array, origin: Array, turn: Array, thickness: float) -> Body:
    """Its face is the polygon, in the plane through `origin` whose axes are `turn` [3,3]."""
    x, z = middle = polygon.mean(axis=0)
    position = origin + turn @ np.array([x, -thickness / 2, z])
    return Body(0, slab(polygon - middle, thickness), position, turn, PhysicalSpec(fixed=True))


def clear_of(around: Surroundings, bodies: tuple[Body, ...]) -> Surroundings:
    """Sets back the slabs that reach a little into a body, and leaves out those that cut one."""
    points = np.concatenate(
        [b.placed(b.shape.mesh.vertices[:: 1 + len(b.shape.mesh.vertices) // 300]) for b in bodies]
    )
    size = np.median([body.shape.size.max() for body in bodies])
    kept = []
    for each in around.slabs:
        local, sides = (points - each.position) @ each.rotation, polygon_sides(each.shape.polygon)
        half = each.shape.size[1] / 2
        within = (local[:, ::2] @ sides[:, :2].T < sides[:, 2]).all(axis=1) & (local[:, 1] > -half)
        deepest = (half - local[within, 1]).max(initial=0)
        if abs(each.position[1] + half) < 1e-9 * size and each.rotation[1, 1] == 1:
            kept.append(each)
        elif deepest < min(0.3 * size, 1.5 * half):
            kept.append(replace(each, position=each.position - each.rotation[:, 1] * deepest))
    return replace(around, slabs=tuple(kept))
