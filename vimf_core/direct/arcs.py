"""Computes the arcs of a throw.

An arc's rise is its greatest height over the straight line to its end.
"""

import numpy as np

from ..common import GRAVITY, Array
from ..scene.showing import in_view
from ..scene.spec import MAX_SPEED
from .intent import Intent
from .moves import Aim, way_to_goal

USUAL_RISE, MIN_RISE = 1.25, 0.6
"""A throw usually rises by the first many body sizes. Under the second, it looks like a hop."""
FLATTEST = 0.12
"""A throw rises by at least this share of its distance. A flatter one would be a shot."""
FREE_RANGE = (0.4, 6.0)
"""A body that is thrown in a direction, with no goal, flies between these many of its sizes."""
ROOM_USED = 0.7
"""Between those limits, it covers this share of the room that it has in the photo."""
HIGHEST_RISE = 1.15
"""The highest arc that is tried rises this many times as much as the usual one."""
STRAIGHT_UP = 0.01
"""A goal within this share of the body's radius along the ground is straight above it."""
STRAIGHT_UP_ENERGY = 2.1
"""A throw straight up gets v² = this·g·h, a little more than the 2 that just arrives."""


def rises(intent: Intent) -> Array:
    """Returns [N] metres, falling. The second is the most natural, and the last is the flattest."""
    way, size = float(np.hypot(*_flight(intent))), intent.body.shape.size.max()
    # A rise of a quarter of the way takes the least speed.
    usual, least = max(way / 4, USUAL_RISE * size), max(FLATTEST * way, MIN_RISE * size)
    return np.append(HIGHEST_RISE * usual, np.geomspace(usual, least, 6))


def with_rise(intent: Intent, rise: float) -> Aim:
    far, high = _flight(intent)
    return with_loft(intent, float(np.arctan2(4 * rise + high, far)))


def with_loft(intent: Intent, loft: float) -> Aim:
    """Returns the throw at this angle, in radians, that passes through its goal."""
    (far, high), radius = _flight(intent), intent.body.shape.radius
    if far < STRAIGHT_UP * radius:
        return Aim(float(np.sqrt(STRAIGHT_UP_ENERGY * GRAVITY * max(high, radius))), 0, np.pi / 2)
    speed = far / np.cos(loft) * np.sqrt(GRAVITY / 2 / (far * np.tan(loft) - high))
    return Aim(min(float(speed), MAX_SPEED), loft=float(loft) or 1e-9)


def sight(intent: Intent) -> float:
    """Returns the radians above the level at which the body sees its goal."""
    far, high = _flight(intent)
    return float(np.arctan2(high, far))


def _flight(intent: Intent) -> tuple[float, float]:
    """Returns the metres along the ground and up to the goal, or else to a landing in view."""
    if intent.goal is not None:
        return way_to_goal(intent)
    body, size = intent.body, float(intent.body.shape.size.max())
    ways = size * np.linspace(*FREE_RANGE, 29)
    ends = body.position + np.outer(ways / ROOM_USED, intent.heading)
    seen = in_view(
        intent.scene.camera, ends + intent.heading * body.extent_along(intent.heading), 0.0
    )
    return float(ways[seen].max(initial=ways[0])), 0.0
