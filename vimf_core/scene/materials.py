"""Defines named materials, so that nobody has to set a number."""

from math import pi, sqrt
from typing import NamedTuple

import numpy as np

from ..common import Array

THIN_BALL_INERTIA = 5 / 3
"""A thin spherical shell has this many times the inertia of a solid ball of its mass."""


class Material(NamedTuple):
    """Holds typical values of a substance, or of a standard article such as a tennis ball.

    Attributes:
        density: kg/m³ of the whole object, hollow or not.
        inertia_factor: its moments of inertia, over those of an even solid of the same mass.
        shape: the primitive that an article always is.
        size_m: an article's longest side.
        breaking_speed: the m/s of a hit on something hard that breaks it, if it `breaks` at all.
        solid: it breaks into lumps, and not into the shards of a shell.
    """

    density: float
    friction: float
    restitution: float
    rolling_friction: float
    inertia_factor: float = 1.0
    shape: str | None = None
    size_m: float | None = None
    breaking_speed: float = 1.0
    solid: bool = False


def _ball(
    diameter_m: float,
    mass_kg: float,
    rebound: float,
    friction: float,
    rolling_friction: float,
    inertia_factor: float = THIN_BALL_INERTIA,
) -> Material:
    """Describes a standard ball.

    `rebound` is the share of its height of fall that the ball regains on a hard floor.
    """
    density = mass_kg / (pi / 6 * diameter_m**3)
    restitution = round(sqrt(rebound), 3)
    return Material(
        density, friction, restitution, rolling_friction, inertia_factor, "sphere", diameter_m
    )


def _cylinder(
    diameter_m: float,
    height_m: float,
    mass_kg: float,
    surface: tuple[float, float, float],
    inertia_factor: float = 1.0,
) -> Material:
    """Describes a standard cylinder.

    `surface` holds the friction, the restitution and the rolling friction.
    """
    density = mass_kg / (pi / 4 * diameter_m**2 * height_m)
    return Material(density, *surface, inertia_factor, "cylinder", max(diameter_m, height_m))


MATERIALS = {
    "wood": Material(650, 0.45, 0.3, 0.01, breaking_speed=4, solid=True),
    "plastic": Material(950, 0.35, 0.45, 0.01, breaking_speed=3.5),
    "metal": Material(7800, 0.35, 0.4, 0.004, breaking_speed=10, solid=True),
    "glass": Material(2500, 0.3, 0.55, 0.004, breaking_speed=0.9),
    "ceramic": Material(2300, 0.4, 0.35, 0.006),
    "stone": Material(2600, 0.65, 0.2, 0.02, breaking_speed=3, solid=True),
    "rubber": Material(1100, 0.9, 0.8, 0.02, breaking_speed=15, solid=True),
    "cardboard": Material(150, 0.55, 0.12, 0.03, breaking_speed=6),
    "foam": Material(50, 0.8, 0.25, 0.06, breaking_speed=6, solid=True),
    "fruit": Material(950, 0.55, 0.25, 0.03, breaking_speed=3.5, solid=True),
    "ice": Material(920, 0.05, 0.2, 0.003, solid=True),
    "billiard": Material(1700, 0.2, 0.93, 0.01, breaking_speed=15, solid=True),
    # docs/shots.md gives the rules that these sizes, masses and rebounds come from.
    "tennis_ball": _ball(0.067, 0.0577, 1.41 / 2.54, 0.6, 0.02, inertia_factor=1.38),
    "table_tennis_ball": _ball(0.04, 0.0027, 0.25 / 0.305, 0.25, 0.005),
    "football": _ball(0.22, 0.43, 1.4 / 2, 0.6, 0.02),
    "basketball": _ball(0.242, 0.6, 1.06 / 1.8, 0.7, 0.015),
    "puck": _cylinder(0.0762, 0.0254, 0.163, (0.05, 0.35, 0.01)),
    "empty_can": _cylinder(0.066, 0.115, 0.014, (0.3, 0.35, 0.01), inertia_factor=1.6),
    "full_can": _cylinder(0.066, 0.115, 0.36, (0.3, 0.12, 0.015)),
}

UNNAMED_BALL = Material(900, 0.3, 0.75, 0.01)
UNNAMED = Material(900, 0.4, 0.2, 0.015)


def mix_coefficients(own: Array | float, other: Array | float | None) -> Array:
    """Returns the friction, restitution or rolling friction between two surfaces.

    That is the geometric mean of their own values. A ground that states none gives None as `other`,
    which leaves the body's own value.
    """
    return np.asarray(own if other is None else np.sqrt(np.multiply(own, other)))
