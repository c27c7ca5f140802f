"""What one object's mask says about its extent and its neighbours."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..common import Array, circle
from ..scene.camera import Camera, pixel_centres
from ..scene.rays import Window
from .depth import DepthMap

DIRECTIONS = circle(48)
"""[D,2] in the picture."""
RIGHT, DOWN, LEFT, UPWARD = range(0, len(DIRECTIONS), len(DIRECTIONS) // 4)
TOUCH = 3
"""Pixels across which two masks still touch."""


@dataclass(frozen=True, eq=False)
class Outline:
    """One object in the pixels of the label picture.

    Attributes:
        window: the mask's bounds, with a margin.
        mask: [h,w] bool, without specks and small holes.
        edge: [N,2] centres of its outermost pixels.
        reach: [D] pixels to which it extends along each of `DIRECTIONS`.
        hidden: [h,w] bool, something in front may hide more of it there.
        blocked: [N] bool, the frame or such a thing is beside that pixel of its edge.
        cut: [D] bool, the same for its farthest pixels, so that it may go on there.
        below: the share of its lower edge that lies on each object which is not in front of it.
    """

    number: int
    window: Window
    mask: Array
    edge: Array
    reach: Array
    hidden: Array
    blocked: Array
    cut: Array
    below: dict[int, float]

    @property
    def sides(self) -> Array:
        """[2] width and height in pixels."""
        return self.reach[[RIGHT, DOWN]] + self.reach[[LEFT, UPWARD]]

    @property
    def size(self) -> float:
        """Its longer side in pixels."""
        return float(self.sides.max())

    @property
    def middle(self) -> Array:
        """[2] pixel at the middle of its bounds."""
        return self.reach[[RIGHT, DOWN]] - self.sides / 2

    @property
    def foot(self) -> Array:
        """[2] pixel at the middle of its lowest row."""
        return np.array([self.middle[0], self.reach[DOWN]])

    @property
    def corner(self) -> Array:
        """[2] pixel at which the window starts."""
        return np.array([self.window[1].start, self.window[0].start])

    def outside(self, camera: Camera, points: Array) -> Array:
        """Signed distance [...] in metres from world points [...,3] to where the object may be."""
        pixels, depth = camera.project(points)
        place = np.moveaxis((np.nan_to_num(pixels, nan=-1e4) - self.corner - 0.5)[..., ::-1], -1, 0)
        distance = ndimage.map_coordinates(self._outside, place, order=1, mode="nearest")
        return distance * np.abs(depth) / camera.focal[0]

    @cached_property
    def _outside(self) -> Array:
        allowed = self.mask | self.hidden
        if allowed.all():
            return np.full(allowed.shape, -self.size)
        inner, outer = (ndimage.distance_transform_edt(each) for each in (allowed, ~allowed))
        return ndimage.gaussian_filter(np.where(allowed, 0.5 - inner, outer - 0.5), 0.7)


def outlines(
    labels: Array, depth: DepthMap | None = None, front: Array | None = None
) -> list[Outline]:
    """One for each number in `labels` [H,W], in order. Depth and `front` tell what hides them."""
    bounds = enumerate(ndimage.find_objects(labels), 1)
    alone = {number: _alone(labels, number, *found) for number, found in bounds if found}
    return [_among(outline, alone, labels, depth, front) for outline in alone.values()]


def look_alike(seen: list[Outline]) -> Array:
    """[K,K] bool: outlines of nearly one size and shape."""
    sizes = np.array([outline.size for outline in seen])
    shapes = np.array([(o.reach - DIRECTIONS @ o.middle) / o.size for o in seen])
    unlike = np.abs(shapes[:, None] - shapes).max(axis=2)
    return (unlike < 0.05) & (np.abs(np.log(sizes[:, None] / sizes)) < 0.2)


def _alone(labels: Array, number: int, tall: slice, wide: slice) -> Outline:
    pieces = ndimage.label(labels[tall, wide] == number, np.ones((3, 3)))[0]
    areas = np.bincount(pieces.ravel())
    kept = areas > 0.03 * areas[1:].max()
    kept[0] = False
    rows, columns = np.nonzero(kept[pieces])
    rows, columns = rows + tall.start, columns + wide.start
    margin = 2 * TOUCH + max(np.ptp(rows), np.ptp(columns)) // 6
    top, left = max(rows.min() - margin, 0), max(columns.min() - margin, 0)
    window = np.s_[
        top : min(rows.max() + 1 + margin, labels.shape[0]),
        left : min(columns.max() + 1 + margin, labels.shape[1]),
    ]
    mask = np.zeros(labels[window].shape, bool)
    mask[rows - top, columns - left] = True
    holes = ndimage.label(~mask)[0]
    mask |= (np.bincount(holes.ravel()) < 0.02 * len(rows))[holes] & (labels[window] == 0)

    rows, columns = np.nonzero(mask & ~ndimage.binary_erosion(mask))
    edge = pixel_centres(rows + top, columns + left)
    # The farthest of many pixel centres lies almost on the true outline, except along the grid.
    reach = (edge @ DIRECTIONS.T).max(axis=0) + np.where(
        np.abs(DIRECTIONS).max(1) > 0.999, 0.4, 0.2
    )
    hidden, blocked, cut = (np.zeros(shape, bool) for shape in (mask.shape, len(edge), len(reach)))
    return Outline(number, window, mask, edge, reach, hidden, blocked, cut, {})


def _among(
    own: Outline,
    alone: dict[int, Outline],
    labels: Array,
    depth: DepthMap | None,
    front: Array | None,
) -> Outline:
    around = labels[own.window]
    touching = np.unique(around[ndimage.maximum_filter(own.mask, 2 * TOUCH + 1)]).tolist()
    orders = {n: _order(own, alone[n]) for n in touching if n not in (0, own.number)}
    hidden = np.isin(around, [n for n, order in orders.items() if order >= 0])
    if depth is not None:
        hidden |= _nearer(own, labels, depth) & (around == 0)
    if front is not None:
        hidden |= front[own.window]
    hidden &= ~own.mask

    columns, rows = (own.edge - own.corner).astype(int).T
    blocked = ndimage.maximum_filter(hidden, 2 * TOUCH + 1, mode="constant", cval=True)[
        rows, columns
    ]
    along = own.edge @ DIRECTIONS.T
    farthest = along > along.max(axis=0) - 1
    cut = (farthest & blocked[:, None]).sum(axis=0) > 0.3 * farthest.sum(axis=0)

    filled = np.flatnonzero(own.mask.any(axis=0))
    lowest = len(own.mask) - 1 - own.mask[::-1, filled].argmax(axis=0)
    under = around[np.minimum(lowest + TOUCH, len(around) - 1), filled]
    below = {
        n: float(np.mean(under == n)) for n, order in orders.items() if order <= 0 and n in under
    }
    return replace(own, hidden=hidden, blocked=blocked, cut=cut, below=below)


def _order(own: Outline, other: Outline) -> int:
    """1 if `other` is in front, -1 if it is behind, 0 if the masks do not tell.

    What is in front takes a bite out of the other's convex hull.
    """
    bites = [
        np.sum((first.reach - second.edge @ DIRECTIONS.T).min(axis=1).clip(1.5) - 1.5)
        for first, second in ((own, other), (other, own))
    ]
    least = 0.1 * min(own.size, other.size)
    return int(bites[0] > 3 * bites[1] + least) - int(bites[1] > 3 * bites[0] + least)


def _nearer(own: Outline, labels: Array, depth: DepthMap) -> Array:
    """[h,w] bool: what is clearly nearer than the object, and not the ground in front of it."""
    rows, columns = (
        np.arange(part.start, part.stop) * small // large
        for part, small, large in zip(own.window, depth.depth.shape, labels.shape, strict=True)
    )
    around = depth.depth[rows[:, None], columns]
    inner = ndimage.binary_erosion(own.mask, iterations=TOUCH) & np.isfinite(around)
    if not inner.any():
        return inner
    near, far = np.percentile(around[inner], [5, 90])
    nearer = ndimage.binary_opening(around < 0.97 * near - 0.3 * (far - near))
    # The ground only gets that near some way off, and so never touches the mask.
    pieces = ndimage.label(nearer)[0]
    touching = pieces[ndimage.maximum_filter(own.mask, 2 * TOUCH + 1)]
    return np.isin(pieces, touching[touching > 0])
