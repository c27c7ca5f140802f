"""Defines the convex forms that are fitted, each by its support function."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...common import Array, dot, length, unit

_LEVEL, _ACROSS = np.array([1.0, 0, 1]), np.array([0, 1.0, 1])
_X, _Y, _Z = np.eye(3)


@dataclass(frozen=True, eq=False)
class Form:
    """A family of solids in their own axes, with four half sizes: x, y, z, and one more.

    The last is the radius of a cone's top, or of a tub's edges.

    Attributes:
        ties: for each half size, the free one that it equals.
        support_points: directions [...,N,3] and half sizes [...,4] -> the farthest points
            [...,N,3], and how their extent grows with the logarithm of each half size [...,N,4].
        faces: points [...,N,3], half sizes and the eye [...,1,3] -> normals [F,...,N,3] of the
            faces that the points may lie on.
        yaws: where fits start, in radians. A form with one has no yaw.
        prior_cost: minus its log prior. From the side, a box, a can and a log look alike.
        usual: rows of four weights and a value, which the weighted logarithms of the half sizes
            usually come within 1 of.
        faces_camera: a yaw near 0 is likelier.
        fourth: the last half size at the start, over the first.
        may_be_open: what it supports may sit lower than its top.
    """

    ties: tuple[int, int, int, int]
    support_points: Callable[[Array, Array], tuple[Array, Array]]
    faces: Callable[[Array, Array, Array], list[Array]]
    yaws: tuple[float, ...] = (0.0,)
    prior_cost: float = 0.0
    usual: tuple[tuple[float, ...], ...] = ()
    faces_camera: bool = True
    fourth: float = 1.0
    may_be_open: bool = False

    def beyond(self, points: Array, half: Array, eye: Array) -> tuple[Array, Array]:
        """Returns how far [...,N] points lie outside their nearest face, and its normal."""
        normals = np.stack(np.broadcast_arrays(points, *self.faces(points, half, eye))[1:])
        distance = dot(normals, points - self.support_points(normals, half)[0])
        nearest = distance.argmax(axis=0)[None, ..., None]
        return distance.max(axis=0), np.take_along_axis(normals, nearest, 0)[0]


def stretched(
    unit_support: Callable[[Array], Array],
) -> Callable[[Array, Array], tuple[Array, Array]]:
    """Returns `Form.support_points` for a unit solid that is stretched along its axes."""

    def support_points(directions: Array, half: Array) -> tuple[Array, Array]:
        points = unit_support(directions * half[..., None, :3]) * half[..., None, :3]
        growth = np.zeros((*points.shape[:-1], 4))
        np.multiply(points, directions, out=growth[..., :3])
        return points, growth

    return support_points


def _tub_support(directions: Array, half: Array) -> tuple[Array, Array]:
    signs, radius = np.sign(directions), half[..., None, 3:]
    rounding = (directions - signs) * radius
    growth = np.concatenate(
        [np.abs(directions) * half[..., None, :3], dot(rounding, directions)[..., None]], axis=-1
    )
    return signs * half[..., None, :3] + rounding, growth


def _box_faces(points: Array, half: Array, eye: Array) -> list[Array]:
    return [np.where(eye < 0, -axis, axis) for axis in (_X, _Y, _Z)]


def _tub_faces(points: Array, half: Array, eye: Array) -> list[Array]:
    side = np.where(eye < 0, -1.0, 1.0)
    edge = np.maximum(np.abs(points) - half[..., None, :3] + half[..., None, 3:], 1e-9 * _Y)
    return [
        *_box_faces(points, half, eye),
        unit(edge) * np.where(edge > 1e-9, np.sign(points), side),
    ]


def _cone_support(directions: Array, half: Array) -> tuple[Array, Array]:
    bottom, height, _, top = np.moveaxis(half[..., None, :], -1, 0)
    level, rise = length(directions * _LEVEL), directions[..., 1] * height
    upper = rise + level * top > level * bottom - rise
    radius, side = np.where(upper, top, bottom), np.where(upper, 1, -1)
    points = (
        directions * _LEVEL * (radius / (level + 1e-12))[..., None]
        + _Y * (side * height)[..., None]
    )
    out = level * radius
    return points, np.stack([out * ~upper, rise * side, 0 * out, out * upper], axis=-1)


def _cone_faces(points: Array, half: Array, eye: Array) -> list[Array]:
    slope = (half[..., 0] - half[..., 3]) / (2 * half[..., 1])
    # The bottom counts too, since it shows inside a cup.
    return [unit(unit(points * _LEVEL) + _Y * slope[..., None, None]), _Y, -_Y]


def _ball_faces(points: Array, half: Array, eye: Array) -> list[Array]:
    return [unit(points / half[..., None, :3] ** 2)]


_BOX_PROPORTIONS = ((-0.6, -0.6, 1.2, 0, 0), (-0.35, 0.7, -0.35, 0, 0))
FORMS = {
    "sphere": Form((0, 0, 0, 0), stretched(unit), _ball_faces, prior_cost=-1.0),
    "box": Form(
        (0, 1, 2, 0),
        stretched(np.sign),
        _box_faces,
        (0.05, 0.4, -0.4, 0.9, -0.9),
        2.0,
        _BOX_PROPORTIONS,
    ),
    "tub": Form(
        (0, 1, 2, 3),
        _tub_support,
        _tub_faces,
        (0.05, 0.6, -0.6),
        3.0,
        (*_BOX_PROPORTIONS, (-0.5, -0.5, -0.5, 1.5, -2.0)),
        fourth=0.2,
    ),
    "can": Form(
        (0, 1, 0, 0),
        stretched(lambda n: unit(n * _LEVEL) + np.sign(n) * _Y),
        _cone_faces,
        prior_cost=2.3,
        usual=((-0.9, 0.9, 0, 0, 0.2),),
    ),
    "cone": Form(
        (0, 1, 0, 3),
        _cone_support,
        _cone_faces,
        prior_cost=5.5,
        usual=((-0.5, 1, 0, -0.5, 0.1), (-0.7, 0, 0, 0.7, 0.1)),
        may_be_open=True,
    ),
    "log": Form(
        (0, 1, 1, 0),
        stretched(lambda n: unit(n * _ACROSS) + np.sign(n) * _X),
        lambda points, half, eye: [unit(points * _ACROSS), np.where(eye < 0, -_X, _X)],
        (0.0, 0.7, -0.7, 1.5),
        3.0,
        ((1.4, -1.4, 0, 0, 0.9),),
    ),
    "egg": Form(
        (0, 1, 2, 0),
        stretched(unit),
        _ball_faces,
        (0.3, -0.8),
        6.5,
        ((0, -4, 4, 0, 0.2), (1.5, -1.5, 0, 0, 0.3)),
    ),
}
"""A tub is a box with round edges. A can stands and a log lies. A cone may be cut off."""
OVAL_CAN = replace(FORMS["can"], ties=(0, 1, 2, 0))
OVAL_BALL = replace(FORMS["sphere"], ties=(0, 1, 2, 0))
"""These are a can and a ball whose depth the user gave."""
