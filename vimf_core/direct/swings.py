"""Works out how a body swings on its string or its hinge, and how fast it must start."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..common import GRAVITY, UP, Array, cross, length
from ..scene.joints import Hinge
from ..scene.scene import Body
from .intent import LEVEL, Intent

USUAL_ANGLE, USUAL_REACH = np.radians(15), 0.8
"""A swing without a goal goes as far as this angle, or else this many of the body's radii."""
HINGE_ANGLE = np.radians(45)
"""A hinged body without a goal turns this far."""
WIDEST = np.radians(85)
"""A goal takes a swing no further than this, beyond which a string would go slack."""
COASTING = 8.0
"""What gravity does not turn back gets to its goal in about this many time units."""


class Swing(NamedTuple):
    """A body's turn about a unit `axle` [3], with the `arm` [3] from there to its centre."""

    body: Body
    axle: Array
    arm: Array

    @classmethod
    def of(cls, body: Body, heading: Array) -> Swing:
        assert body.joint is not None
        axle = body.joint.axle(body.position, heading)
        return cls(body, axle, body.position - body.joint.pivot(body.position))

    @property
    def lever(self) -> float:
        """Metres from the axle to where a push's speed holds: the centre, or a seesaw's middle."""
        return float(max(length(self.arm), self.body.shape.radius / 2))

    def places(self, angles: Array) -> Array:
        """Returns the centre [N,3] after turns by `angles` [N]."""
        turns = Rotation.from_rotvec(np.outer(angles, self.axle))
        return np.asarray(self.body.position - self.arm + turns.apply(self.arm))


def swinging_speed(intent: Intent) -> float:
    """Returns the m/s with which a body just swings out to its goal, or a pleasant way."""
    body, swing = intent.body, Swing.of(intent.body, intent.heading)
    angles = np.linspace(0, WIDEST, 200)
    if intent.goal is not None:
        # A target is met on the way to its middle, and so with speed to spare.
        angle = angles[length((swing.places(angles) - intent.goal) * LEVEL).argmin()]
    elif isinstance(body.joint, Hinge):
        angle = HINGE_ANGLE
    else:
        angle = min(USUAL_ANGLE, USUAL_REACH * body.shape.radius / swing.lever)
    rise = swing.places(angles[angles <= angle])[:, 1].max() - body.position[1]
    rate = np.sqrt(2 * GRAVITY * max(rise, 0) / (body.gyration(swing.axle) + swing.arm @ swing.arm))
    hangs = -swing.arm[1] * length(cross(swing.axle, UP)) > body.shape.radius / 10
    return float(
        swing.lever * (rate if hangs else np.hypot(rate, angle / (COASTING * intent.time_unit)))
    )
