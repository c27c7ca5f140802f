"""Defines what is known about an object, and the solid that a fit makes of it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...common import Array, dot, length, unit
from ...geometry.camera import Camera
from ..outline import DIRECTIONS, Outline
from .forms import Form

OVERHEAD_DEG = 52.0
"""Seen from higher up, an object's height is the side that its outline does not show."""
TRAY_HEIGHT = 0.2
"""From above, a supporter is taken to be at most this share of its size high."""
LEVEL_TOP = 0.05
"""A level top may show this share of its width from the side, if the pitch is a bit off."""
MIN_COSINE, MIN_AHEAD = 0.1, 0.05
"""These bound the cosine of the descent, and the part of a ray that runs ahead, from below."""
MIN_POINTS, MIN_HOLLOW = 30, 0.1
"""An object is concave if this many points lie deeper in its middle by this share of its size."""
CONCAVE_CENTRE, CONVEX_CENTRE = 0.1, 0.3
"""The centre lies these shares of the shorter side before a concave front, or behind a convex
one."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Holds all that is known about one object.

    Attributes:
        points: [N,3] measured world points on it. Without any, a fit is one unit from the camera,
            since the outline is the same when the object is scaled about the eye.
        floor: the height that it stands at, if `points` tell.
        thickness: its unseen side over its width, if that is known.
        supported: the objects that stand on it or sit in it.
        start: an earlier fit, to be polished against the whole edge of the mask.
    """

    camera: Camera
    outline: Outline
    points: Array = field(default_factory=lambda: np.zeros((0, 3)))
    floor: float | None = None
    thickness: float | None = None
    supported: tuple[Outline, ...] = ()
    start: Solid | None = None

    @cached_property
    def descent_deg(self) -> float:
        """The angle from which it is seen."""
        return float(self.camera.descent_deg(self.outline.middle))

    @cached_property
    def planes(self) -> Array:
        """The outward normals [D,3] of planes through the eye that touch the outline."""
        return self.camera.planes(DIRECTIONS, self.outline.extents)

    @property
    def unseen_axis(self) -> int:
        """Its own axis that runs most nearly along the line of sight: 1 for Y, or 2 for Z."""
        return 1 if self.descent_deg > OVERHEAD_DEG else 2

    @cached_property
    def tallest(self) -> float:
        """The greatest height, in its sizes, at which a flat top would show the feet on it."""
        if self.supported and self.unseen_axis == 1:
            return TRAY_HEIGHT
        edge, own = self.outline.lower_edge, self.outline
        feet = [each.foot for each in self.supported if own.number in each.behind]
        # What rises further above a foot than a top could is the back of a seat.
        top = own.foot[1] - own.sides[1]
        deepest = own.sides[0] * (np.sin(np.radians(max(self.descent_deg, 0))) + LEVEL_TOP)
        feet = feet if all(y - top < deepest for _, y in feet) else []
        drops = [max(np.interp(x, *edge.T) - y, 1) / own.size for x, y in feet]
        return float(
            min(drops, default=np.inf) / max(np.cos(np.radians(self.descent_deg)), MIN_COSINE)
        )

    def seats(self, centre: Array) -> tuple[Array, Array]:
        """Returns the heights [S] and widths [S] of what it supports, were it at `centre` [3]."""
        eye, way = self.camera.position, centre - self.camera.position
        pixel = length(way) / self.camera.focal[0]
        widths = np.array([each.sides[0] for each in self.supported]) * pixel
        # A foot is the front of a base that is about as deep as it is wide.
        setbacks = np.array([each.base_width for each in self.supported]) / 2
        rays = self.camera.rays(np.array([each.foot for each in self.supported]))
        ahead = unit(way * (1, 0, 1))
        distances = (way @ ahead - setbacks * pixel) / np.maximum(rays @ ahead, MIN_AHEAD)
        return eye[1] + rays[:, 1] * distances, widths

    @cached_property
    def concave(self) -> bool:
        """Whether the points are clearly further away in its middle, as in a bowl."""
        if len(self.points) < MIN_POINTS:
            return False
        pixels, depth = self.camera.project(self.points)
        place = 2 * (pixels - self.outline.middle) / self.outline.sides
        terms = np.column_stack([dot(place, place), place, np.ones(len(place))])
        rise = np.linalg.lstsq(terms, depth / np.median(depth), rcond=None)[0][0]
        return bool(-rise > MIN_HOLLOW * self.outline.size / self.camera.focal[0])

    @cached_property
    def depth(self) -> float:
        """The rough depth of its centre."""
        if not len(self.points):
            return 1.0
        front = float(np.median(self.camera.project(self.points)[1]))
        return front * (
            1
            + (-CONCAVE_CENTRE if self.concave else CONVEX_CENTRE)
            * self.outline.sides.min()
            / self.camera.focal[0]
        )

    @cached_property
    def scale(self) -> float:
        """Its rough size, in world units."""
        return float(self.outline.size * self.depth / self.camera.focal[0])

    @cached_property
    def middle(self) -> Array:
        """The rough position [3] of its centre."""
        return self.camera.position + self.camera.rays(self.outline.middle) * self.depth


@dataclass(frozen=True, eq=False)
class Solid:
    """Holds a form that is placed in the world, and turned by `yaw` (radians) about Y.

    Attributes:
        centre: [3].
        half: [4] its half sizes.
        error: the root mean square misfit, in sizes of the object.
        cost: minus the logarithm of how likely it is.
    """

    form: Form
    centre: Array
    half: Array
    yaw: float
    error: float
    cost: float

    @property
    def rotation(self) -> Array:
        return yawed(np.array(self.yaw))

    @property
    def bottom(self) -> float:
        return float(self.centre[1] - self.half[1])

    @property
    def top(self) -> float:
        return float(self.centre[1] + self.half[1])


def yawed(yaw: Array) -> Array:
    """Returns the rotations [...,3,3] by these radians [...] about Y."""
    cos, sin, zero = np.cos(yaw), np.sin(yaw), 0 * yaw
    rows = [cos, zero, sin, zero, zero + 1, zero, -sin, zero, cos]
    return np.stack(rows, axis=-1).reshape(*yaw.shape, 3, 3)
