"""Works out where a string runs while its body moves: straight when taut, in a bow when slack."""

import numpy as np

from ..common import Array, dot, length, matvec, unit
from .clip import Clip
from .joints import String

STRAIGHT_AFTER = 1.0
"""A photographed bend is pulled out over this many radii of the body's way."""
SAG_WAY = np.array([0.2, -1, 0])
"""A slack string sags down, or to this side if it runs straight down."""
UNSEEN_SLACK = 0.002
"""Slack under this share of the length is only the simulator's tolerance."""


def string_courses(clip: Clip) -> dict[int, Array]:
    """Returns, by each hanging body's index, the world points [T,M,3] of its string."""
    joints = (body.joint for body in clip.scene.bodies)
    return {
        k: _courses(clip, k, s) for k, s in enumerate(joints) if isinstance(s, String) and s.width
    }


def _courses(clip: Clip, k: int, string: String) -> Array:
    body, first = clip.scene.bodies[k], string.course
    centres, rotations = (each[:, k] for each in clip.poses)
    knots = centres + matvec(rotations, (first[-1] - body.position) @ body.rotation)
    shares = np.linspace(0, 1, len(first))[:, None]
    bend = first - first[0] - shares * (first[-1] - first[0])
    way = length(knots - first[-1]) / (STRAIGHT_AFTER * body.shape.radius)
    kept = 1 - np.minimum(way if clip.loops else np.maximum.accumulate(way), 1)
    span = length(centres + matvec(rotations, string.point) - string.anchor)
    slack = np.maximum((1 - UNSEEN_SLACK) * string.length - span, 0)
    chords = knots - first[0]
    down = unit(SAG_WAY - unit(chords) * dot(unit(chords), SAG_WAY)[:, None])
    # A shallow parabola is longer than its chord by 8/3 of its depth squared over the chord.
    sags = down * np.sqrt(3 / 8 * slack * (span + slack / 2))[:, None]
    bows = kept[:, None, None] * bend + 4 * shares * (1 - shares) * sags[:, None]
    return np.asarray(first[0] + shares * chords[:, None] + bows)
