"""Reads from the masks which objects stand on, or sit in, which others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...common import Array
from ...geometry.camera import Camera
from ..outline import DIRECTIONS, LEFT, LOWEST_PART, RIGHT, TOUCH, Outline

BASE_HEIGHTS = (0.35, 0.55)
"""A base is the lower edge up to one of these shares of the height, since a part may hang down."""
STEM_WIDTH = 0.15
"""A lowest part that is narrower than this share of the width is a stem, and may be the base."""
GAP = 0.04
"""Masks of touching things may be this share of the upper one's size apart."""
SUPPORTED = 0.45
"""An object is supported by one other if this share of its base lies on that."""
COVERED = 0.8
"""It takes this share if the other one hides its foot, since it might then be behind it."""
FAR_BEHIND = 2.0
"""What would lie this many of its widths behind another on the ground stands on it instead."""
MIN_SHARE = 0.04
"""A bridge has at least this share of its base on each of its piers."""
STEEPEST_BRIDGE_DEG = 72.0
"""Seen from higher up, an object that touches two others from above in the photo is beside them."""
STEEPEST_PILE_DEG = 25.0
"""Seen from higher up, an object that touches two balls from above in the photo is beside them."""
LEVEL_DEG = 12.0
"""Seen from lower down, the near edge of any supporter may hide a foot on its top."""
ROUND_OUTLINE = 0.05
"""A ball's outline differs from a circle by at most this share of its size."""


@dataclass(frozen=True)
class Footing:
    """Tells how much of one object's base lies on a lower one, in the picture.

    Attributes:
        touching: the share that has the other's mask right under it.
        within: the share that is inside the other's hull, with some of its mask further down.
    """

    touching: float
    within: float

    @property
    def share(self) -> float:
        return max(self.touching, self.within)


Footings = Mapping[int, Mapping[int, Footing]]
"""Footings are keyed by the number of the upper object, and then by that of the lower one."""


def footings(seen: Sequence[Outline], labels: Array) -> Footings:
    """Finds, for each object of `labels` [H,W], the lower ones that its base lies on."""
    feet = np.array([outline.foot[1] for outline in seen])
    extents = np.array([outline.extents for outline in seen])
    found = {}
    for own in seen:
        gap = max(TOUCH, round(GAP * own.size))
        nearest = (own.lower_edge @ DIRECTIONS.T).min(axis=0)
        lower = np.flatnonzero((feet > own.foot[1]) & (nearest < extents + gap).all(axis=1))
        shares = {seen[k].number: _footing(own, seen[k], labels, gap) for k in lower.tolist()}
        found[own.number] = {n: each for n, each in shares.items() if each.share > MIN_SHARE}
    return found


def _footing(own: Outline, other: Outline, labels: Array, gap: int) -> Footing:
    """Returns the footing of whichever base lies most on `other`: a stem, a sole or a belly."""
    edge, (width, height) = own.lower_edge, own.sides
    columns, rows = edge.astype(int).T
    under = labels[rows.min() : other.window[0].stop, columns] == other.number
    lower = np.arange(len(under))[:, None] - (rows - rows.min())
    under &= lower > 0
    touching = (under & (lower <= gap)).any(axis=0)
    within = ((edge + (0, 2)) @ DIRECTIONS.T < other.extents).all(axis=1) & under.any(axis=0)
    heights = (LOWEST_PART, *BASE_HEIGHTS) if own.base_width < STEM_WIDTH * width else BASE_HEIGHTS
    choices = []
    for base in (rows >= rows.max() - share * height for share in heights):
        # A narrow supporter cannot be under more of the base than its own width.
        most = base.sum() if other.number in own.in_front else min(base.sum(), other.sides[0])
        choices.append(
            Footing(float(touching[base].sum() / most), float(within[base].sum() / most))
        )
    return max(choices, key=lambda footing: footing.share)


def looks_stacked(own: Mapping[int, Footing]) -> bool:
    """Tells whether an object's base is on others, before the camera is known."""
    return sum(each.share for each in own.values()) > SUPPORTED


def plainly_on(own: Outline, other: Outline, footings: Footings) -> bool:
    """Tells whether an object hides part of another that its base is on, from whatever camera."""
    footing = footings[own.number].get(other.number)
    return footing is not None and footing.share > SUPPORTED and other.number in own.behind


def seen_supporters(
    own: Outline, under: Mapping[int, Footing], seen: Mapping[int, Outline], camera: Camera
) -> tuple[int, ...]:
    """Returns the numbers of the objects that support `own`, the main one first."""
    ranked = sorted(under, key=lambda n: -2 * under[n].touching - under[n].within)
    descent = float(camera.descent_deg(own.foot))
    piers = [n for n in ranked if under[n].touching > MIN_SHARE and n not in own.in_front]
    alone = [n for n in ranked if _supports_alone(own, seen[n], under[n], descent)]
    middles = [seen[n].middle[0] - own.middle[0] for n in piers]
    steepest = STEEPEST_PILE_DEG if all(_is_disc(seen[n]) for n in piers) else STEEPEST_BRIDGE_DEG
    spans = min(middles, default=0) < 0 < max(middles, default=0)
    if spans and descent < steepest and not any(under[n].share > COVERED for n in alone):
        return tuple(piers)
    return tuple(alone[:1])


def _supports_alone(own: Outline, other: Outline, footing: Footing, descent_deg: float) -> bool:
    if not -other.extents[LEFT] < own.middle[0] < other.extents[RIGHT]:
        return False
    # On the ground, it would be this many widths behind the other.
    drop, width = other.foot[1] - own.foot[1], max(own.sides[0], other.sides[0])
    behind = drop / width / max(np.tan(np.radians(descent_deg)), 1e-3) * (not _is_disc(other))
    if other.number in own.behind and footing.share > SUPPORTED:
        return True
    # From above, a foot would show on the supporter's top, unless that is a vessel.
    narrow = own.sides[0] < COVERED * other.sides[0] and descent_deg > 2 * LEVEL_DEG
    if narrow or (other.number in own.in_front and descent_deg > LEVEL_DEG):
        return footing.share > COVERED and other.flares
    covered = COVERED if other.number in own.in_front else (COVERED + SUPPORTED) / 2
    return bool(
        footing.share > covered
        or (footing.share > SUPPORTED and behind > FAR_BEHIND)
        or (footing.touching > 2 * MIN_SHARE and behind > 3 * FAR_BEHIND)
    )


def _is_disc(outline: Outline) -> bool:
    radii = outline.extents - DIRECTIONS @ outline.middle
    return bool(np.ptp(radii) < 2 * ROUND_OUTLINE * outline.size)
