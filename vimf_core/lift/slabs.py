"""Covers measured points with flat, convex, fixed slabs."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, QhullError
from scipy.spatial.transform import Rotation

from ..common import UP, Array, cross, dot, fit_plane, unit
from ..geometry.camera import Camera
from ..geometry.shapes import past_sides, polygon_sides, slab
from ..scene.scene import Body
from ..scene.spec import PhysicalSpec

FLAT = 0.012
"""A point may lie off its plane by this share of its depth."""
MAX_SLABS = 24
MAX_SIDES = 20
NORMAL_BLUR = 1.5
"""Normals are smoothed over this many cells."""
MIN_CELLS = 12
"""The search for planes ends when fewer cells than this are left."""
SEEDS, VOTERS = 32, 1500
"""For each plane, this many cells are tried as its seed, and about this many vote on them."""
VOTE_COSINE, PATCH_COSINE = 0.8, 0.5
"""A cell votes for a plane, and joins its patch, if their normals have these cosines."""
PATCH_TOLERANCE = 1.5
"""A cell of a patch lies within this many times `FLAT` of its plane."""
LEVEL_COSINE = 0.99
"""A plane whose normal is higher than this is made exactly level."""
MAX_GAPS = 0.15
"""A patch is split if the camera sees through more than this share of its polygon."""
MIN_WIDTH = 0.02
"""A slab that is narrower than this share of the largest object is dropped."""


def obstacles(
    camera: Camera, points: Array, distance: Array, free: Array, size: float
) -> list[Body]:
    """Returns slabs behind the flat patches among the `free` points [h,w,3], the largest first."""
    normals = unit(cross(np.gradient(points, axis=0), np.gradient(points, axis=1)))
    normals = unit(ndimage.gaussian_filter(np.nan_to_num(normals), (NORMAL_BLUR, NORMAL_BLUR, 0)))
    free, random = free.copy(), np.random.default_rng(0)
    slabs: list[Body] = []
    for _ in range(MAX_SLABS + 8):
        cells = np.flatnonzero(free)
        if len(cells) < MIN_CELLS or len(slabs) >= MAX_SLABS:
            break
        own, normal, slack = (
            points.reshape(-1, 3)[cells],
            normals.reshape(-1, 3)[cells],
            FLAT * distance.flat[cells],
        )
        seeds, some = (
            random.integers(len(cells), size=SEEDS),
            slice(None, None, 1 + len(cells) // VOTERS),
        )
        votes = (
            np.abs(own[some] @ normal[seeds].T - dot(own[seeds], normal[seeds])) < slack[some, None]
        )
        seed = seeds[(votes & (normal[some] @ normal[seeds].T > VOTE_COSINE)).sum(axis=0).argmax()]
        middle, facing = own[seed], normal[seed]
        for _ in range(3):
            patch = np.zeros(free.shape, bool)
            patch.flat[cells] = (np.abs((own - middle) @ facing) < PATCH_TOLERANCE * slack) & (
                normal @ facing > PATCH_COSINE
            )
            pieces = ndimage.label(patch)[0]
            patch = pieces == np.bincount(pieces[patch], minlength=2).argmax()
            if patch.all() or patch.sum() < 8:
                break
            middle, facing = fit_plane(points[patch])
            facing = facing * np.sign(facing @ (camera.position - middle))
        else:
            # Nearly level is level, so that things can rest on it.
            facing = UP if facing[1] > LEVEL_COSINE else facing
            slabs += _patch_slabs(patch, points, distance, (middle, facing), size, splits=3)
            free &= ~patch
        free.flat[cells[seed]] = False
    return slabs[:MAX_SLABS]


def _patch_slabs(
    patch: Array,
    points: Array,
    distance: Array,
    plane: tuple[Array, Array],
    size: float,
    splits: int,
) -> list[Body]:
    """Covers a patch [h,w] with a slab, or several if it has gaps.

    `plane` is a point and a normal.
    """
    (middle, facing), cells = plane, np.argwhere(patch)
    turn = Rotation.align_vectors([facing], [UP])[0].as_matrix()
    try:
        border = convex_polygon(cells)
        polygon = convex_polygon(((points[patch] - middle) @ turn)[:, ::2])
    except QhullError, ValueError:
        return []
    open_cells = np.argwhere((points - middle) @ facing < -4 * FLAT * distance)
    open_cells = open_cells[
        ((open_cells > cells.min(axis=0)) & (open_cells < cells.max(axis=0))).all(axis=1)
    ]
    seen_through = (past_sides(border, open_cells[::2]) < -1).sum() * 2
    if seen_through > MAX_GAPS * len(cells):
        axis = np.ptp(cells, axis=0).argmax()
        first = np.indices(patch.shape)[axis] < cells[:, axis].mean()
        halves = [patch & first, patch & ~first] * bool(splits)
        return [
            s
            for half in halves
            for s in _patch_slabs(half, points, distance, plane, size, splits - 1)
        ]
    width = np.ptp(polygon @ polygon_sides(polygon)[:, :2].T, axis=0).min()
    # Growing closes the cracks that the grid and the band around the ground leave.
    polygon = polygon + unit(polygon - polygon.mean(axis=0)) * FLAT * np.median(distance[patch]) * (
        facing is not UP
    )
    return (
        [fixed_slab(convex_polygon(polygon), middle, turn, min(size / 2, width))]
        if width > MIN_WIDTH * size
        else []
    )


def convex_polygon(points: Array) -> Array:
    """Returns the convex polygon around points [N,2], anticlockwise, without its least corners."""
    polygon = points[ConvexHull(points).vertices].astype(float)
    while len(polygon) > MAX_SIDES:
        before, after = (
            np.roll(polygon, 1, axis=0) - polygon,
            np.roll(polygon, -1, axis=0) - polygon,
        )
        polygon = np.delete(polygon, np.abs(dot(before, after[:, ::-1] * (1, -1))).argmin(), axis=0)
    return polygon


def fixed_slab(polygon: Array, origin: Array, turn: Array, thickness: float) -> Body:
    """Returns a slab whose face is the polygon, in the plane at `origin` with the axes `turn`."""
    x, z = middle = polygon.mean(axis=0)
    position = origin + turn @ np.array([x, -thickness / 2, z])
    return Body(0, slab(polygon - middle, thickness), position, turn, PhysicalSpec(fixed=True))
