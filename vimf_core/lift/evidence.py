"""What is known about an object, and the solid that a fit makes of it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..common import Array, dot
from ..scene.camera import Camera
from .forms import Form
from .outline import Outline


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that is known about one object.

    Attributes:
        points: [N,3] measured world points on it. Without any, a fit is one unit from the camera,
            since the outline is the same when the object is scaled about the eye.
        floor: the height that it stands at, if `points` tell.
        thickness: its depth over its width, if the user gave it.
        start: an earlier fit, to be polished against the whole edge of the mask.
    """

    camera: Camera
    outline: Outline
    points: Array = field(default_factory=lambda: np.zeros((0, 3)))
    floor: float | None = None
    thickness: float | None = None
    start: "Solid | None" = None

    @cached_property
    def concave(self) -> bool:
        """Whether the points are clearly further away in its middle, as in a bowl."""
        if len(self.points) < 30:
            return False
        pixels, depth = self.camera.project(self.points)
        place = 2 * (pixels - self.outline.middle) / self.outline.sides
        terms = np.column_stack([dot(place, place), place, np.ones(len(place))])
        rise = np.linalg.lstsq(terms, depth / np.median(depth), rcond=None)[0][0]
        return bool(-rise > 0.1 * self.outline.size / self.camera.focal[0])

    @cached_property
    def depth(self) -> float:
        """About that of its middle."""
        if not len(self.points):
            return 1.0
        front = float(np.median(self.camera.project(self.points)[1]))
        return front * (
            1 + (-0.1 if self.concave else 0.3) * self.outline.sides.min() / self.camera.focal[0]
        )

    @property
    def scale(self) -> float:
        """About its size."""
        return float(self.outline.size * self.depth / self.camera.focal[0])

    @cached_property
    def middle(self) -> Array:
        """[3] about its place."""
        return self.camera.position + self.camera.rays(self.outline.middle) * self.depth


@dataclass(frozen=True, eq=False)
class Solid:
    """A form in the world, turned by `yaw` (radians) about Y.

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
    """[...] radians about Y -> [...,3,3]."""
    cos, sin, zero = np.cos(yaw), np.sin(yaw), 0 * yaw
    rows = [cos, zero, sin, zero, zero + 1, zero, -sin, zero, cos]
    return np.stack(rows, axis=-1).reshape(*yaw.shape, 3, 3)
