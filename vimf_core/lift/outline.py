"""Measures one object's mask: its extents, and which neighbours hide it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

from ..common import Array, circle, length, unit
from ..geometry.camera import Camera, pixel_centres
from ..geometry.rays import Window
from .depth import DepthMap
from .insets import inset_of

DIRECTIONS = circle(48)
"""An outline's extents are measured along these unit vectors [D,2] in the picture."""
RIGHT, DOWN, LEFT, UPWARD = range(0, len(DIRECTIONS), len(DIRECTIONS) // 4)
TOUCH = 3
"""Two masks still touch across this many pixels."""
SMALL_PIECE = 0.03
"""A piece with under this share of the largest one's area is left out."""
SMALL_HOLE = 0.006
"""A hole with under this share of the mask's area is filled."""
SAME_SHAPE = 0.05
"""Outlines of one shape differ by less than this share of their size, or than the pixels can."""
SLENDER = 7.0
"""A stick, or a plank from its side, is at least this many times as long as it is thick."""
FLARE = 0.02
"""A vessel's upper corners reach further out than its lower ones, by this share of its size."""
LOWEST_PART = 0.1
"""The width of an outline's base is measured in this lowest share of its height."""
FOOT_HEIGHT = 0.08
"""An outline's curve at its foot is measured over this share of its lower part's half width."""
DISTANCE_BLUR = 0.7
"""The signed distance to the outline is smoothed over this many pixels."""
PIXEL_TOLERANCE, SAME_SIZE = 1.5, 0.2
"""Outlines may differ by this many pixels in shape, and by this much in the log of their size."""
ALONG_GRID = 0.999
"""A direction runs along the pixel grid if one of its components is over this."""
GRID_MARGIN, SLANTED_MARGIN = 0.4, 0.2
"""The true outline lies these pixels past the farthest pixel centre, along the grid and across
it."""
CUT_SHARE = 0.3
"""An extent is cut if more than this share of its farthest pixels is blocked."""
BITE_NOISE, MIN_BITE = 1.5, 0.1
"""A bite counts from this many pixels deep, and must add up to this share of the smaller size."""
NEARER_SHARE, NEARER_RANGE = 0.97, 0.3
"""An occluder is nearer than the first share of an object's depth, less the second of its range."""


@dataclass(frozen=True, eq=False)
class Outline:
    """Holds one object in the pixels of the label picture.

    Attributes:
        window: the mask's bounds, with a margin.
        mask: [h,w] bool, without specks and small holes.
        edge: [N,2] centres of its outermost pixels.
        extents: [D] pixels to which it extends along each of `DIRECTIONS`.
        hidden: [h,w] bool, something in front may hide more of it there.
        blocked: [N] bool, the frame or such a thing is beside that pixel of its edge.
        cut: [D] bool, the same for its farthest pixels, so that it may go on there.
        in_front: the numbers of the touching objects that are plainly in front of it.
        behind: those that are plainly behind it.
    """

    number: int
    window: Window
    mask: Array
    edge: Array
    extents: Array
    hidden: Array
    blocked: Array
    cut: Array
    in_front: frozenset[int] = frozenset()
    behind: frozenset[int] = frozenset()

    @cached_property
    def sides(self) -> Array:
        """[2] width and height in pixels."""
        return self.extents[[RIGHT, DOWN]] + self.extents[[LEFT, UPWARD]]

    @cached_property
    def size(self) -> float:
        """Its longer side in pixels."""
        return float(self.sides.max())

    @cached_property
    def middle(self) -> Array:
        """[2] pixel at the middle of its bounds."""
        return self.extents[[RIGHT, DOWN]] - self.sides / 2

    @property
    def foot(self) -> Array:
        """[2] pixel at the middle of its lowest row."""
        return np.array([self.middle[0], self.extents[DOWN]])

    @property
    def flares(self) -> bool:
        """Whether it widens toward its top on both sides, as a bowl or a basket does."""
        radii = (self.extents - DIRECTIONS @ self.middle) / self.size
        lower_right, lower_left, upper_left, upper_right = radii[DOWN // 2 :: DOWN]
        return bool(min(upper_left - lower_left, upper_right - lower_right) > FLARE)

    @property
    def top_is_hidden(self) -> bool:
        return bool(self.cut[UPWARD - 4 : UPWARD + 5].all())

    @property
    def corner(self) -> Array:
        """[2] pixel at which the window starts."""
        return np.array([self.window[1].start, self.window[0].start])

    @cached_property
    def lower_edge(self) -> Array:
        """[N,2] the centre of the lowest pixel in each column."""
        columns = np.flatnonzero(self.mask.any(axis=0))
        rows = len(self.mask) - 1 - self.mask[::-1, columns].argmax(axis=0)
        return np.asarray(pixel_centres(rows, columns) + self.corner)

    @property
    def base_width(self) -> float:
        """The width in pixels of its lowest part."""
        x, y = self.lower_edge.T
        return float(np.ptp(x[y >= y.max() - LOWEST_PART * self.sides[1]]))

    @cached_property
    def hull(self) -> Array:
        """[n,2] the corners of its convex hull, in order."""
        corners = (self.edge[:, None] + circle(4) / 2).reshape(-1, 2)
        return np.asarray(corners[ConvexHull(corners).vertices])

    @cached_property
    def calipers(self) -> tuple[Array, float]:
        """The long side [2] of the thinnest rectangle around it, and its short side, in pixels."""
        across = unit(np.roll(self.hull, 1, axis=0) - self.hull)[:, ::-1] * (1, -1)
        widths = np.ptp(self.hull @ across.T, axis=0)
        along = across[widths.argmin(), ::-1] * (1, -1)
        return along * np.ptp(self.hull @ along), float(widths.min())

    @property
    def is_slender(self) -> bool:
        along, thickness = self.calipers
        return bool(length(along) > SLENDER * thickness)

    @cached_property
    def hull_mask(self) -> Array:
        """[h,w] bool, its convex hull."""
        picture = Image.new("1", self.mask.shape[::-1])
        ImageDraw.Draw(picture).polygon((self.hull - self.corner).astype(int).ravel().tolist(), 1)
        return np.asarray(ndimage.binary_erosion(picture) | self.mask)

    @cached_property
    def completed(self) -> Array:
        """Its mask [h,w] bool, with the parts of its hull that other things hide filled in."""
        return np.asarray(self.mask | (self.hidden & self.hull_mask))

    @cached_property
    def solidity(self) -> float:
        """The share of its convex hull that it fills, apart from what may be hidden."""
        return float(self.mask.sum() / (self.hull_mask & ~self.hidden).sum())

    @cached_property
    def foot_roundness(self) -> float:
        """The height over the width of the ellipse that its lowest part follows.

        That is 1 for a ball, and near 0 for anything that stands and is seen from the side.
        """
        x, heights = self.lower_edge[:, 0], self.extents[DOWN] - self.lower_edge[:, 1]
        radius = (np.ptp(x[heights < max(self.sides.min() / 3, 2)]) + 1) / 2
        rise = max(FOOT_HEIGHT * radius, 2)
        return float(2 * radius * rise / ((np.ptp(x[heights < rise]) + 1) / 2) ** 2)

    def outside(self, camera: Camera, points: Array) -> Array:
        """Returns the signed metres [...] from world points [...,3] to where the object may be."""
        pixels, depth = camera.project(points)
        place = np.moveaxis((np.nan_to_num(pixels, nan=-1e4) - self.corner - 0.5)[..., ::-1], -1, 0)
        distance = ndimage.map_coordinates(self._outside, place, order=1, mode="nearest")
        return distance * np.abs(depth) / camera.focal[0]

    @cached_property
    def _outside(self) -> Array:
        allowed = self.mask | self.hidden
        if allowed.all():
            return np.full(allowed.shape, -self.size)
        inner, outer = (inset_of(each) for each in (allowed, ~allowed))
        return ndimage.gaussian_filter(np.where(allowed, 0.5 - inner, outer - 0.5), DISTANCE_BLUR)


def outlines(
    labels: Array, depth: DepthMap | None = None, front: Array | None = None
) -> list[Outline]:
    """Returns the outline of each object of `labels` [H,W], in order.

    Depth and `front` tell what hides them.
    """
    bounds = enumerate(ndimage.find_objects(labels), 1)
    alone = {number: _alone(labels, number, *found) for number, found in bounds if found}
    return [_among(outline, alone, labels, depth, front) for outline in alone.values()]


def same_outline(seen: Sequence[Outline]) -> Array:
    """Tells [K,K] which outlines have nearly one shape, whatever their size."""
    shapes = np.array([(o.extents - DIRECTIONS @ o.middle) / o.size for o in seen])
    tolerances = np.array([max(SAME_SHAPE, PIXEL_TOLERANCE / outline.size) for outline in seen])
    unlike = np.abs(shapes[:, None] - shapes).max(axis=2)
    return np.asarray(unlike < np.maximum.outer(tolerances, tolerances))


def look_alike(seen: Sequence[Outline]) -> Array:
    """Tells [K,K] which outlines have nearly one size and shape."""
    sizes = np.array([outline.size for outline in seen])
    return np.asarray(same_outline(seen) & (np.abs(np.log(sizes[:, None] / sizes)) < SAME_SIZE))


def _alone(labels: Array, number: int, tall: slice, wide: slice) -> Outline:
    # The scraps of a thin stem nearly touch, and count as one piece.
    own = labels[tall, wide] == number
    pieces = ndimage.label(ndimage.maximum_filter(own, 2 * TOUCH + 1))[0] * own
    areas = np.bincount(pieces.ravel())
    kept = areas > SMALL_PIECE * areas[1:].max()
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
    mask |= (np.bincount(holes.ravel()) < SMALL_HOLE * len(rows))[holes] & (labels[window] == 0)

    rows, columns = np.nonzero(mask & ~ndimage.binary_erosion(mask))
    edge = pixel_centres(rows + top, columns + left)
    # The farthest of many pixel centres lies almost on the true outline, except along the grid.
    extents = (edge @ DIRECTIONS.T).max(axis=0) + np.where(
        np.abs(DIRECTIONS).max(1) > ALONG_GRID, GRID_MARGIN, SLANTED_MARGIN
    )
    hidden, blocked, cut = (
        np.zeros(shape, bool) for shape in (mask.shape, len(edge), len(extents))
    )
    return Outline(number, window, mask, edge, extents, hidden, blocked, cut)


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
    cut = (farthest & blocked[:, None]).sum(axis=0) > CUT_SHARE * farthest.sum(axis=0)
    in_front, behind = (frozenset(n for n in orders if orders[n] == side) for side in (1, -1))
    return replace(own, hidden=hidden, blocked=blocked, cut=cut, in_front=in_front, behind=behind)


def _order(own: Outline, other: Outline) -> int:
    """Returns 1 if `other` is in front, -1 if it is behind, and 0 if the masks do not tell.

    What is in front takes a bite out of the other's convex hull.
    """
    bites = [
        np.sum(
            (first.extents - second.edge @ DIRECTIONS.T).min(axis=1).clip(BITE_NOISE) - BITE_NOISE
        )
        for first, second in ((own, other), (other, own))
    ]
    least = MIN_BITE * min(own.size, other.size)
    return int(bites[0] > 3 * bites[1] + least) - int(bites[1] > 3 * bites[0] + least)


def _nearer(own: Outline, labels: Array, depth: DepthMap) -> Array:
    """Returns [h,w] bool, what is clearly nearer than the object, apart from the ground."""
    rows, columns = (
        np.arange(part.start, part.stop) * small // large
        for part, small, large in zip(own.window, depth.depth.shape, labels.shape, strict=True)
    )
    around = depth.depth[rows[:, None], columns]
    inner = ndimage.binary_erosion(own.mask, iterations=TOUCH) & np.isfinite(around)
    if not inner.any():
        return inner
    near, far = np.percentile(around[inner], [5, 90])
    nearer = ndimage.binary_opening(around < NEARER_SHARE * near - NEARER_RANGE * (far - near))
    # The ground only gets that near some way off, and so never touches the mask.
    pieces = ndimage.label(nearer)[0]
    touching = pieces[ndimage.maximum_filter(own.mask, 2 * TOUCH + 1)]
    return np.isin(pieces, touching[touching > 0])
