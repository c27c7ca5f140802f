"""Named materials, so that nobody has to set a number."""

from typing import NamedTuple


class Material(NamedTuple):
    """Typical values; density (kg/m³) is that of the whole object, hollow or not."""

    density: float
    friction: float
    restitution: float
    rolling_friction: float


MATERIALS = {
    "wood": Material(650, 0.45, 0.3, 0.01),
    "plastic": Material(950, 0.35, 0.45, 0.01),
    "metal": Material(7800, 0.35, 0.4, 0.004),
    "glass": Material(2500, 0.3, 0.55, 0.004),
    "ceramic": Material(2300, 0.4, 0.35, 0.006),
    "stone": Material(2600, 0.65, 0.2, 0.02),
    "rubber": Material(1100, 0.9, 0.8, 0.02),
    "cardboard": Material(150, 0.55, 0.12, 0.03),
    "foam": Material(50, 0.8, 0.25, 0.06),
    "fruit": Material(950, 0.55, 0.25, 0.03),
    "ice": Material(920, 0.05, 0.2, 0.003),
    "billiard": Material(1700, 0.2, 0.93, 0.01),
}

UNNAMED_BALL = Material(900, 0.3, 0.75, 0.01)
UNNAMED = Material(900, 0.4, 0.2, 0.015)
