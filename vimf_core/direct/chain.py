"""Finds what a viewer expects a push to bring down: a slender target, a row or a stack."""

import numpy as np

from ..common import UP, Array, length, unit
from ..geometry.connectivity import reachable
from ..lift.placement.overlap import supports
from ..scene.scene import Body, Scene
from .intent import LEVEL, Intent

LONGEST_ROW = 6
"""If this many dominoes fall, a search takes it that the rest do."""

Standing = list[tuple[int, int]]
"""Each pair holds the index of a free body, and that of the body which it stands on."""
SLENDERNESS = 1.6
"""A body is slender if it is this many times as tall as it is thick."""
MAX_ROW_SPACING, MAX_ROW_GAP = 1.5, 0.9
"""The next domino's centre, and its near face, are within these shares of a domino's height."""
MIN_ROW_COSINE = 0.7
"""A row goes on only in directions that have at least this cosine with its heading."""
MAX_ROW_STEP = 0.3
"""The feet of two dominoes in a row differ in height by less than this share of a domino."""


def standing(scene: Scene) -> Standing:
    pairs = supports(scene) if len(scene.bodies) > 2 else []
    pairs = [(k, under) for k, under in pairs if scene.bodies[k].grains is None]
    return [(k, under) for k, under in pairs if under >= 0 and not scene.bodies[under].spec.fixed]


def supporters(pairs: Standing, top: int) -> list[int]:
    """Returns a body, and all that support it, directly or not."""
    return reachable(top, lambda upper: (under for k, under in pairs if k == upper))


def chain(intent: Intent, pairs: Standing) -> list[int]:
    """Returns the indices of the bodies that should fall, a row in its order."""
    action = intent.push.action
    first = intent.index if action == "topple" else intent.target
    if first is None or intent.push.outright:
        return []
    row = _row(intent, first)
    if action in ("drop", "throw") and len(row) == 1:
        row = []  # What flies at a thing that stands alone need not knock it over.
    if action == "drop":
        return row
    stack = reachable(
        first, lambda body: (k for pair in pairs if body in pair for k in pair if k != intent.index)
    )
    borne = [k for k, under in pairs if k in stack and under in stack]
    return list(dict.fromkeys(row + borne))


def _row(intent: Intent, first: int) -> list[int]:
    bodies = intent.scene.bodies
    heading = None if intent.push.action == "drop" else intent.heading
    row = [first] if first == intent.index or _slender(bodies[first], heading) else []
    while 0 < len(row) < LONGEST_ROW:
        last = bodies[row[-1]]
        ways = (intent.scene.positions - last.position) * LEVEL
        others = (k for k in np.argsort(length(ways)).tolist() if k not in (intent.index, *row))
        following = next(
            (k for k in others if _falls_onto(last, bodies[k], ways[k], heading)), None
        )
        if following is None:
            break
        row.append(following)
        heading = unit(ways[following])
    return row


def _slender(body: Body, heading: Array | None) -> bool:
    """Tells whether a free body is much taller than thick, along `heading` or at its thinnest."""
    ways = body.rotation.T if heading is None else heading[None]
    thickness = min(body.extent_along(way) + body.extent_along(-way) for way in ways)
    return (
        not body.spec.fixed
        and body.extent_along(UP) + body.extent_along(-UP) > SLENDERNESS * thickness
    )


def _falls_onto(body: Body, other: Body, way: Array, heading: Array | None) -> bool:
    """Tells whether `other`, at the offset `way` [3], goes next if `body` falls along `heading`."""
    height, toward = body.extent_along(UP) + body.extent_along(-UP), unit(way)
    if not 0 < length(way) < MAX_ROW_SPACING * height or (
        heading is not None and toward @ heading < MIN_ROW_COSINE
    ):
        return False
    gap = length(way) - body.extent_along(toward) - other.extent_along(-toward)
    level = abs(body.clearance - other.clearance) < MAX_ROW_STEP * height
    return bool(level and gap < MAX_ROW_GAP * height) and _slender(other, toward)
