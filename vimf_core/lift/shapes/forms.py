"""Defines the convex forms that are fitted, each by its support function."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from ...common import Array
from ...kernels import Kernels

_KERNELS = Kernels(".form_kernels", __package__)


class Family(IntEnum):
    """The support functions that `form_kernels` has. A hull is that of a form's `corners`."""

    BALL, BOX, TUB, CAN, CONE, LOG, HULL = range(7)


@dataclass(frozen=True, eq=False)
class Form:
    """A family of solids in their own axes, with four half sizes: x, y, z, and one more.

    The last is the radius of a cone's top, or of a tub's edges.

    Attributes:
        ties: for each half size, the free one that it equals.
        yaws: where fits start, in radians. A form with one has no yaw.
        prior_cost: minus its log prior. From the side, a box, a can and a log look alike.
        usual: rows of four weights and a value, which the weighted logarithms of the half sizes
            usually come within 1 of.
        faces_camera: a yaw near 0 is likelier.
        fourth: the last half size at the start, over the first.
        may_be_open: what it supports may sit lower than its top.
        corners: [N,3] float32 the points of a hull, at half sizes of 1.
    """

    family: Family
    ties: tuple[int, int, int, int]
    yaws: tuple[float, ...] = (0.0,)
    prior_cost: float = 0.0
    usual: tuple[tuple[float, ...], ...] = ()
    faces_camera: bool = True
    fourth: float = 1.0
    may_be_open: bool = False
    corners: Array = field(default_factory=lambda: np.zeros((0, 3), np.float32))

    def support_points(self, directions: Array, half: Array) -> Array:
        """Returns the farthest points [N,3] along unit `directions` [N,3], for half sizes [4]."""
        points = np.empty(directions.shape, np.float32)
        _KERNELS.support_points(self.family, self.corners, half, np.float32(directions), points)
        return points

    def beyond(self, points: Array, half: Array) -> Array:
        """Returns how far [N] points [N,3] with no negative coordinate lie outside the solid."""
        distances = np.empty(len(points), np.float32)
        _KERNELS.beyond(self.family, self.corners, half, np.float32(points), distances)
        return distances


_BOX_PROPORTIONS = ((-0.6, -0.6, 1.2, 0, 0), (-0.35, 0.7, -0.35, 0, 0))
FORMS = {
    "sphere": Form(Family.BALL, (0, 0, 0, 0), prior_cost=-1.0),
    "box": Form(Family.BOX, (0, 1, 2, 0), (0.05, 0.4, -0.4, 0.9, -0.9), 2.0, _BOX_PROPORTIONS),
    "tub": Form(
        Family.TUB,
        (0, 1, 2, 3),
        (0.05, 0.6, -0.6),
        3.0,
        (*_BOX_PROPORTIONS, (-0.5, -0.5, -0.5, 1.5, -2.0)),
        fourth=0.2,
    ),
    "can": Form(Family.CAN, (0, 1, 0, 0), prior_cost=2.3, usual=((-0.9, 0.9, 0, 0, 0.2),)),
    "cone": Form(
        Family.CONE,
        (0, 1, 0, 3),
        prior_cost=5.5,
        usual=((-0.5, 1, 0, -0.5, 0.1), (-0.7, 0, 0, 0.7, 0.1)),
        may_be_open=True,
    ),
    "log": Form(Family.LOG, (0, 1, 1, 0), (0.0, 0.7, -0.7, 1.5), 3.0, ((1.4, -1.4, 0, 0, 0.9),)),
    "egg": Form(
        Family.BALL, (0, 1, 2, 0), (0.3, -0.8), 6.5, ((0, -4, 4, 0, 0.2), (1.5, -1.5, 0, 0, 0.3))
    ),
}
"""A tub is a box with round edges. A can stands and a log lies. A cone may be cut off."""
OVAL_CAN = replace(FORMS["can"], ties=(0, 1, 2, 0))
OVAL_BALL = replace(FORMS["sphere"], ties=(0, 1, 2, 0))
"""These are a can and a ball whose depth the user gave."""
