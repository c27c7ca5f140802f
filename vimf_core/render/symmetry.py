"""Finds the parts of a body that the photo shows well, to stand in for those that it does not.

A body that looks the same after a turn takes its hidden side from the turned view. A turn keeps
lettering the right way round. Only a free form takes it from straight ahead, as a mirror image.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..common import Array, circle, spread_directions, unit
from ..geometry.shapes import Shape

MAX_UNEVEN = 0.05
"""A turn leaves a round body's extent within this share of its radius, in most directions."""
THIRD = 2 * np.pi / 3
SIDE_VIEW = np.radians(100)
"""A ball's own pixels reach about 63 degrees round it, and four copies are centred this far."""
SEAM, SEAM_POINTS = np.radians(68), 72
"""A ball's pattern is compared on a ring this far from the camera's side, at this many points."""
SYMMETRIC, PLAIN_LEVELS = 0.35, 6.0
"""A mirror line fits that ring if it leaves this share of the usual mismatch, plus these levels."""


class Donor(NamedTuple):
    """A point p takes the colour of `turn` @ p, as well as its normal agrees with `facing` [3]."""

    turn: Array
    facing: Array


class Wrapping(NamedTuple):
    """`seamless` donors continue each other, so that even what is seen edge-on keeps its pixels."""

    donors: list[Donor]
    seamless: bool = False


def wrapping(shape: Shape, view: Array, up: Array, paint: Callable[[Array], Array]) -> Wrapping:
    """Returns the ways to colour a point of a shape. All vectors are in the shape's axes.

    Args:
        view: [3] toward the photo's camera.
        paint: points [N,3] -> their colours [N,3] in the photo.
    """

    def about(axis: Array, *angles: float) -> list[Donor]:
        turns = Rotation.from_rotvec(np.outer(angles, axis)).as_matrix()
        return [Donor(turn, view @ turn) for turn in turns]

    def ends(axis: Array, across: Array) -> list[Donor]:
        """The hidden end takes the other one's colours, and the sides take none from this."""
        return [about(across, np.pi)[0]._replace(facing=-axis * (view @ axis))]

    own, axes = [Donor(np.eye(3), view)], np.eye(3)[np.argsort(-np.abs(up))]
    if shape.kind == "box":
        return Wrapping(own + about(axes[0], np.pi) + ends(axes[0], axes[1]))
    if shape.kind == "sphere" or all(_is_even(shape, axis) for axis in axes):
        right = unit(np.cross(axes[np.abs(axes @ view) < 0.9][0], view))
        above = np.cross(view, right)
        ring = circle(SEAM_POINTS) @ (right, above)
        radius = shape.size.mean() / 2
        line = _mirror_line(paint(radius * (np.sin(SEAM) * ring + np.cos(SEAM) * view)))
        if line is not None:
            return Wrapping(own + about(np.cos(line) * right + np.sin(line) * above, np.pi), True)
        sides = about(above, SIDE_VIEW, np.pi, -SIDE_VIEW) + about(right, SIDE_VIEW, -SIDE_VIEW)
        return Wrapping(own + sides)
    for axis, across in zip(axes, np.roll(axes, 1, axis=0), strict=True):
        if _is_even(shape, axis):
            return Wrapping(own + about(axis, THIRD, -THIRD) + ends(axis, across))
    return Wrapping([*own, Donor(np.eye(3), -view)])


def _mirror_line(ring: Array) -> float | None:
    """Returns the radians of a line about which a ring of colours [N,3] is symmetric, if any.

    Half a turn about that line joins a ball's front to itself, so that a stripe goes all round.
    """
    steps = np.arange(len(ring))
    mismatch = np.abs(ring[(steps[:, None] - steps) % len(ring)] - ring).mean(axis=(1, 2))
    fits = mismatch.min() < SYMMETRIC * np.median(mismatch) + PLAIN_LEVELS
    return float(np.pi * mismatch.argmin() / len(ring)) if fits else None


def _is_even(shape: Shape, axis: Array) -> bool:
    """Tells whether a third of a turn about an axis [3] leaves the shape's extent as it is."""
    ways, points = spread_directions(60), shape.outer_particles.points
    turned = Rotation.from_rotvec(THIRD * axis).apply(ways)
    change = np.abs((points @ ways.T).max(axis=0) - (points @ turned.T).max(axis=0))
    return bool(np.percentile(change, 75) < MAX_UNEVEN * shape.radius)
