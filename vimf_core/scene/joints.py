"""Defines what ties a body to the surroundings: a string or a hinge."""

from dataclasses import dataclass, replace

import numpy as np

from ..common import Array, cross, length, unit

PLAY, FARTHEST = 1e-3, 4.0
"""In a body's radii: how far it may start from its joint, and the joint from its centre."""


@dataclass(frozen=True, eq=False)
class String:
    """Keeps a point of a body within some metres of an anchor. It has no mass, and may go slack.

    Attributes:
        anchor: [3] in the world.
        point: [3] in the body's axes.
        course: [M,3] the world points that it runs through at first, from its top to the body. In
            a photo these follow the picture, whose error `anchor` and `point` leave out.
        width: its metres across, or 0 if the photo does not show it.
    """

    anchor: Array
    point: Array
    length: float
    course: Array
    width: float

    def scaled(self, scale: float) -> String:
        return replace(self, **{key: value * scale for key, value in vars(self).items()})

    def holds(self, position: Array, rotation: Array, radius: float) -> bool:
        """Tells whether it can be the joint of a body of this radius, in this pose."""
        reach = length(position + rotation @ self.point - self.anchor)
        on_body = max(length(self.point), self.width) <= FARTHEST * radius
        return bool(
            on_body and reach <= self.length + PLAY * radius and self.length > PLAY * radius
        )

    def pivot(self, centre: Array) -> Array:
        """Returns the point [3] about which a centre of mass [3] swings."""
        return self.anchor

    def axle(self, centre: Array, heading: Array) -> Array:
        """Returns the unit axis [3] about which a centre [3] swings to go most along a heading."""
        return unit(cross(centre - self.anchor, heading))


@dataclass(frozen=True, eq=False)
class Hinge:
    """Holds two `points` [2,3], in a body's axes, on two `anchors` [2,3] in the world."""

    anchors: Array
    points: Array

    @property
    def axis(self) -> Array:
        """[3] a unit vector in the world."""
        return unit(self.anchors[1] - self.anchors[0])

    def scaled(self, scale: float) -> Hinge:
        return Hinge(self.anchors * scale, self.points * scale)

    def holds(self, position: Array, rotation: Array, radius: float) -> bool:
        off = length(position + self.points @ rotation.T - self.anchors).max()
        on_body = length(self.points).max() <= FARTHEST * radius
        return bool(on_body and off < PLAY * radius < length(self.points[1] - self.points[0]))

    def pivot(self, centre: Array) -> Array:
        return np.asarray(self.anchors[0] + self.axis * ((centre - self.anchors[0]) @ self.axis))

    def axle(self, centre: Array, heading: Array) -> Array:
        """If neither way leads along the heading, it swings toward the camera, or else up."""
        arm = centre - self.pivot(centre)
        # What is pivoted at its centre, as a seesaw is, goes by the motion of its top.
        way = cross(self.axis, unit(arm) if length(arm) > 0 else np.array([0, 1.0, 0]))
        return self.axis * (1 if way @ (heading + (0, 0.03, 0.1)) >= 0 else -1)


type Joint = String | Hinge
