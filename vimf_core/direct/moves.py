"""Computes a body's launch for each action, from the few numbers that aiming chooses."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..common import GRAVITY, UP, Array, cross, length, unit
from ..simulate.launch import Launch
from .drives import drive
from .intent import LEVEL, Intent
from .swings import Swing

LYING_AXIS = 0.1
"""A cylinder lies on its side if the height of its unit axis is less than this."""
GROUND_CLEARANCE = 0.05
"""A body is on the ground if it clears it by at most this share of its radius."""
MIN_TIPPING_RISE = 0.02
"""Tipping is taken to raise the centre of mass by at least this share of its height."""
LIFT_OFF_SPEED = 0.7
"""A tipping body leaves the ground above this speed, in units of sqrt(g * lever arm)."""
MIN_FALL = 0.05
"""A fall is taken to be at least this share of the body's radius."""
FACE_COSINE = 0.85
"""A box tips over a face's edge if that face has this cosine with the heading."""
FOOT_DEPTH = 0.96
"""The points below this share of the centre's height under the centre form a body's foot."""
SPIN_ENERGY, MIN_SPIN_FRICTION = 40, 0.05
"""A spin starts at sqrt(SPIN_ENERGY * friction * g / radius), and so lasts a few turns."""


class Aim(NamedTuple):
    """Holds the numbers that aiming chooses.

    With all but `speed` at 0, the body heads straight for its goal.

    Attributes:
        speed: m/s of the centre. For an outright velocity, a factor.
        turn: radians to the left of the intent's heading.
        loft: a throw's radians above the level; 0 takes the flatter arc that reaches the goal.
        drift: m/s along X and Z, added to a drop.
        curve: a ball's spin about its heading, over its rolling spin. Above 0 it bends right.
        twirl: rad/s about the vertical.
    """

    speed: float
    turn: float = 0.0
    loft: float = 0.0
    drift: tuple[float, float] = (0.0, 0.0)
    curve: float = 0.0
    twirl: float = 0.0


def launch(intent: Intent, aim: Aim) -> Launch:
    push, turn = intent.push, Rotation.from_euler("y", aim.turn)
    if push.driven:
        return drive(intent)
    if push.outright:
        given = np.array([push.velocity or (0, 0, 0), push.spin or (0, 0, 0)], float)
        return Launch(intent.index, push.at_s, *(aim.speed * turn.apply(given)))
    move = _swing if intent.swings else _MOVES[push.action]
    velocity, spin = move(intent, aim, turn.apply(intent.heading))
    spin = spin + UP * aim.twirl if push.spin is None else np.array(push.spin, float)
    return Launch(intent.index, push.at_s, velocity, spin)


def rolling_axle(intent: Intent, heading: Array) -> Array:
    """Returns the axis [3] that a ball or a lying cylinder rolls about, or zero if it slides."""
    body, axle = intent.body, cross(UP, heading)
    axis = body.rotation[:, 1]
    if body.shape.kind == "cylinder" and abs(axis[1]) < LYING_AXIS:
        return np.asarray(axis * (axis @ axle))
    supported = body.resting or body.clearance <= GROUND_CLEARANCE * body.shape.radius
    return axle * (body.shape.kind == "sphere" and supported)


def tipping_speed(intent: Intent) -> tuple[float, float]:
    """Returns the centre's speeds in m/s that just tip a body over, and that would lift it off."""
    body = intent.body
    axle, arm = _pivot(intent, intent.heading)
    rise = max(length(arm) - arm[1], MIN_TIPPING_RISE * arm[1])
    least = np.sqrt(2 * GRAVITY * rise / (1 + body.gyration(axle) / (arm @ arm)))
    return float(least), float(LIFT_OFF_SPEED * np.sqrt(GRAVITY * length(arm)))


def way_to_goal(intent: Intent) -> tuple[float, float]:
    """Returns the horizontal distance and the rise from the body to its goal, in metres."""
    assert intent.goal is not None
    way = intent.goal - intent.body.position
    return float(length(way * LEVEL)), float(way[1])


def fall_seconds(intent: Intent, speed: float) -> float:
    """Returns how long a body that starts down at `speed` falls to its goal or the ground."""
    body, other = intent.body, intent.other
    fall = body.clearance if intent.goal is None else -way_to_goal(intent)[1]
    if other:
        top = fall - body.extent_along(-UP) - other.extent_along(UP)
        fall = top if top > 0 else min(fall, body.clearance)
    fall = max(fall, MIN_FALL * body.shape.radius)
    return float((np.sqrt(speed**2 + 2 * GRAVITY * fall) - speed) / GRAVITY)


def _slide(intent: Intent, aim: Aim, heading: Array) -> tuple[Array, Array]:
    axle, shape = rolling_axle(intent, heading), intent.body.shape
    if not axle.any():
        return heading * aim.speed, axle
    bend = heading * aim.curve * (shape.kind == "sphere")
    return heading * aim.speed, (axle + bend) * aim.speed / shape.rolling_radius


def _swing(intent: Intent, aim: Aim, heading: Array) -> tuple[Array, Array]:
    swing = Swing.of(intent.body, heading)
    spin = swing.axle * aim.speed / swing.lever
    return cross(spin, swing.arm), spin


def _topple(intent: Intent, aim: Aim, heading: Array) -> tuple[Array, Array]:
    axle, arm = _pivot(intent, heading)
    spin = axle * aim.speed / length(arm)
    return cross(spin, arm), spin


def _pivot(intent: Intent, heading: Array) -> tuple[Array, Array]:
    """Returns the axis [3] to tip about, and the arm [3] from the leading edge to the centre."""
    body = intent.body
    if body.shape.kind == "box":
        # A box tips over an edge, not a corner, if one lies roughly across its way.
        faces = unit(np.concatenate([body.rotation.T, -body.rotation.T]) * LEVEL)
        if (faces @ heading).max() > FACE_COSINE:
            heading = faces[(faces @ heading).argmax()]
    height = body.extent_along(-UP)
    points = body.shape.outer_particles.points @ body.rotation.T
    foot = (points[points[:, 1] < -FOOT_DEPTH * height] @ heading).max(initial=0)
    return cross(UP, heading), UP * height - heading * foot


def _drop(intent: Intent, aim: Aim, heading: Array) -> tuple[Array, Array]:
    """Returns the velocity and spin of a drop, which drifts just enough to land on its goal."""
    if intent.entrance:
        sideways = 0.0
    elif intent.goal is not None:
        sideways = way_to_goal(intent)[0] / fall_seconds(intent, aim.speed)
    else:
        sideways = np.sqrt(GRAVITY * intent.body.shape.radius) / 2
    return heading * sideways + (aim.drift[0], -aim.speed, aim.drift[1]), np.zeros(3)


def _throw(intent: Intent, aim: Aim, heading: Array) -> tuple[Array, Array]:
    angle = aim.loft or np.pi / 4
    if intent.goal is not None and not aim.loft:
        far, high = way_to_goal(intent)
        spare = aim.speed**4 - GRAVITY * (GRAVITY * far**2 + 2 * high * aim.speed**2)
        if spare >= 0:
            angle = np.arctan2(aim.speed**2 - np.sqrt(spare), GRAVITY * far)
    return aim.speed * (heading * np.cos(angle) + UP * np.sin(angle)), np.zeros(3)


def _spin(intent: Intent, aim: Aim, heading: Array) -> tuple[Array, Array]:
    """Returns the velocity and spin of a turn about the vertical.

    On the spot, `speed` is that of the rim; by default the body does a few turns.
    """
    radius = intent.body.shape.radius
    rate = np.sqrt(
        SPIN_ENERGY
        * max(intent.body.material_value("friction"), MIN_SPIN_FRICTION)
        * GRAVITY
        / radius
    )
    own = aim.speed and not intent.push.aimed
    return heading * aim.speed, UP * (aim.speed / radius if own else rate)


_MOVES = {"push": _slide, "topple": _topple, "drop": _drop, "throw": _throw, "spin": _spin}
