"""The aims that a search tries: first straight at the goal, then widely, then near one of them."""

import numpy as np
from numpy.random import Generator

from ..common import GRAVITY, UP, Array, length, unit
from ..scene.materials import mix_coefficients
from ..scene.spec import MAX_SPEED
from . import arcs
from .intent import LEVEL, Intent
from .moves import Aim, fall_seconds, rolling_axle, tipping_speed, way_to_goal
from .swings import swinging_speed

RUNGS = 8
SPEED_VARIATION = 0.3
HEADING_VARIATION = np.radians(8)
HAND_SPEED = 2.5
"""The m/s of a firm shove. No aimed slide meets its target faster, unless the things are large."""
HAND_RANGE = (1.5, 4.0)
"""In units of sqrt(g * size): what `HAND_SPEED` is raised or lowered to for their size."""
ROLLING_SHARE = 0.7
"""Only this share of a rolling body's resistance slows its centre; the rest slows its spin."""
TO_BREAK = 2.0
"""What is dropped to break lands at no less than this many times its breaking speed."""
TOPPLE_SPREAD = np.radians(52)
"""A topple may turn this far from its heading, so that the body comes to lie in the frame."""


def given_aim(intent: Intent) -> Aim | None:
    """The aim of a push that leaves nothing to choose."""
    push = intent.push
    if push.outright or push.driven:
        return Aim(1.0)
    if push.speed is not None:
        return Aim(push.speed)
    if intent.swings:
        return Aim(swinging_speed(intent))
    plain_drop = push.action == "drop" and intent.target is None
    if plain_drop and intent.body.spec.breaks and not intent.body.joint:
        needed = (TO_BREAK * intent.body.material.breaking_speed) ** 2
        return Aim(float(np.sqrt(max(needed - 2 * GRAVITY * intent.body.clearance, 0))))
    return Aim(0.0) if plain_drop or not push.aimed else None


def ladder(intent: Intent, chain: list[int]) -> list[Aim]:
    """Straight at the goal, from the gentlest on. Neighbours in the list are alike."""
    action, body = intent.push.action, intent.body
    if action == "topple":
        least, most = tipping_speed(intent)
        speeds = np.geomspace(1.1 * least, max(most, 2.2 * least), 6)
        if body.spec.breaks:
            hardest = max(body.material.breaking_speed, speeds[-1])
            speeds = np.append(speeds, np.geomspace(speeds[-1], hardest, 5))
        return [Aim(v) for v in dict.fromkeys(speeds)]
    if action == "drop":
        return _drops(intent, chain)
    if action == "throw":
        return [arcs.with_rise(intent, rise) for rise in arcs.rises(intent)]
    natural, left = GRAVITY * intent.time_unit, intent.until - intent.push.at_s
    if intent.spot is not None:
        far = way_to_goal(intent)[0]
        speed = speed_to_cover(intent, far)
        if far and speed * left < 2 * far:
            # Its next push comes before it could stop, so it is to pass the spot just then.
            speed = min(far / left + speed**2 / (4 * far) * left, hardest_slide(intent))
        return [Aim(speed)]
    if not (other := intent.other):
        distances = 2 * body.shape.radius * np.geomspace(0.4, 5, RUNGS)
        brisk = distances / (16 * intent.time_unit)
        return [
            Aim(max(speed_to_cover(intent, d), v)) for d, v in zip(distances, brisk, strict=True)
        ]
    gap = max(
        way_to_goal(intent)[0]
        - body.extent_along(intent.heading)
        - other.extent_along(-intent.heading),
        0,
    )
    # What stands on the target holds it down, and only comes down if that is knocked well clear.
    floor = body.clearance
    load = [
        b for k in chain if (b := intent.scene.bodies[k]).clearance > floor + 0.3 * b.shape.radius
    ]
    heft = (
        1 if other.spec.fixed else min((1 + sum(b.mass for b in (other, *load)) / body.mass) / 2, 6)
    )
    most = _hand_speed(intent)
    least = max(min((1.0 if load else 0.3) * heft, 1.0) * natural, gap / (10 * intent.time_unit))
    least = min(max(least, 1.2 * gap / left), most / 2)
    arrivals = np.geomspace(least, most, 5 if load else RUNGS)
    return [Aim(min(v, MAX_SPEED)) for v in np.hypot(arrivals, speed_to_cover(intent, gap))]


def hardest_slide(intent: Intent) -> float:
    """Returns the most m/s that aiming gives a slide: a hand's, on top of what its way costs."""
    far = 0 if intent.goal is None else way_to_goal(intent)[0]
    return min(float(np.hypot(_hand_speed(intent), 1.2 * speed_to_cover(intent, far))), MAX_SPEED)


def _hand_speed(intent: Intent) -> float:
    return float(np.clip(HAND_SPEED, *np.multiply(HAND_RANGE, GRAVITY * intent.time_unit)))


def speed_to_cover(intent: Intent, metres: float) -> float:
    """The m/s from which the ground's resistance stops the body after this far."""
    body = intent.body
    rolls = length(rolling_axle(intent, intent.heading)) > 0.9
    key = "rolling_friction" if rolls else "friction"
    own, ground = body.material_value(key), getattr(intent.scene.ground, key)
    resistance = float(mix_coefficients(own, ground)) * (ROLLING_SHARE if rolls else 1)
    return float(np.sqrt(2 * GRAVITY * max(resistance, 1e-4) * metres))


def wide(intent: Intent, rungs: list[Aim], count: int) -> list[Aim]:
    """Other headings, spins and arcs, for when the straight way does not do it well."""
    action, aims = intent.push.action, []
    speeds = [rung.speed for rung in rungs]
    # Steps of irrational length cover every knob, and every pair of knobs, evenly.
    for force, a, b, c in (0.5 + np.arange(1, count + 1)[:, None] * 1.1673 ** -np.arange(1, 5)) % 1:
        side = 2 * a - 1
        if action == "drop":
            seconds, reach = fall_seconds(intent, 0), _reach(intent)
            drift = 1.1 * reach * np.sqrt(b) / seconds * np.sin(2 * np.pi * a + (0, np.pi / 2))
            aims.append(Aim(max(4 * force - 2, 0) * GRAVITY * seconds, drift=tuple(drift)))
        elif action == "throw":
            rises = arcs.rises(intent)
            arc = arcs.with_rise(intent, rises[-1] * (3 * rises[0] / rises[-1]) ** force)
            free = intent.spot is None
            speed = arc.speed * (1 + free * (0.3 * b - 0.08))
            aims.append(arc._replace(speed=speed, turn=free * side**3 * _spread(intent)))
        else:
            most = speeds[-1] * (1.2 if action == "topple" else 1)
            bends = intent.body.shape.kind == "sphere" and intent.goal is not None and c > 0.5
            # A ball only bends while it skids, and a slow one rolls at once.
            speed = min(
                speeds[0] * (most / speeds[0]) ** (force ** (0.3 if bends else 1)), MAX_SPEED
            )
            turn = side * (0.7 if bends else _spread(intent))
            aims.append(Aim(speed, turn, curve=bends * turn * (2 + 8 * b)))
    return aims


def varied(intent: Intent, aim: Aim, amount: float, random: Generator) -> Aim:
    """The same push as another take of it, by an `amount` from 0 to 1."""
    speed, turn, loft, twirl, *drift = amount * random.uniform(-1, 1, 6)
    action, unit_time = intent.push.action, intent.time_unit
    if intent.push.outright:
        return Aim(aim.speed * (1 + SPEED_VARIATION * speed), aim.turn + HEADING_VARIATION * turn)
    aim = aim._replace(twirl=aim.twirl + twirl * (0.3 if action == "topple" else 0.8) / unit_time)
    if action == "drop":
        sideways = 0.7 * _reach(intent) / fall_seconds(intent, aim.speed) * np.array(drift)
        return aim._replace(drift=tuple(aim.drift + sideways))
    if action == "throw" and aim.loft:
        room = min(aim.loft - arcs.sight(intent), np.pi / 2 - aim.loft)
        arc = arcs.with_loft(intent, aim.loft + 0.6 * loft * room)
        own = aim.speed / arcs.with_loft(intent, aim.loft).speed
        aim, speed = aim._replace(speed=arc.speed * own, loft=arc.loft), speed / 8
    room = 0.25 if intent.spot is not None else 1
    return aim._replace(
        speed=aim.speed * (1 + SPEED_VARIATION * speed * room),
        turn=aim.turn + HEADING_VARIATION * turn * room,
    )


def _reach(intent: Intent) -> float:
    """Metres to the side of its goal at which the body still touches it, about."""
    bodies = (intent.body, intent.other) if intent.other else (intent.body,)
    return sum((b.extent_along(np.eye(3)[0]) + b.extent_along(np.eye(3)[2])) / 2 for b in bodies)


def _spread(intent: Intent) -> float:
    """Radians to either side that are worth trying."""
    if not intent.other or intent.push.action == "topple":
        return TOPPLE_SPREAD if intent.push.action == "topple" and not intent.other else 0.35
    moving = length(intent.other.velocity) > 0.02 * GRAVITY * intent.time_unit
    return 1.0 if moving else float(np.arctan2(1.1 * _reach(intent), way_to_goal(intent)[0]))


def _drops(intent: Intent, chain: list[int]) -> list[Aim]:
    """On the target's middle; or, to start a row, ever further onto its edge that faces away."""
    if len(chain) < 2:
        return [Aim(0.0)]
    first, second = (intent.scene.bodies[k] for k in chain[:2])
    back: Array = unit((first.position - second.position) * LEVEL)
    rim = min(intent.body.extent_along(back), intent.body.extent_along(-UP))
    offsets = first.extent_along(back) + rim * np.linspace(0.25, 0.85, 5)
    return [Aim(0.0, drift=tuple(back[::2] * far / fall_seconds(intent, 0))) for far in offsets]
