"""Judges from its path whether an object followed the simulation, and says what went wrong."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ..common import Array, length
from .following import Paths
from .opacity import VISIBLE
from .search import SURE

TOLERANCE = (0.15, 0.5)
TOLERANCE_SHARE = 0.3
"""An object may be off by this share of its way, within those limits in sizes."""
LAG = 0.5
"""It may also be early or late by this many frames."""
MAX_WRONG = 0.2
"""It has followed if it is further off, or lost, in at most this share of the frames."""
ACTING = 0.1
"""Nor may it be in most of those in which it has this share of its top speed, however few."""
OFTEN = 0.4
"""It is at a place if it shows there in this share of the frames that can tell."""
AT_HOME = 0.25
"""It has not left if it is within this share of the way that it should have gone."""
LOST = 1.0
"""A frame in which it is lost has an error of at least this many sizes."""


class Fault(StrEnum):
    STRAYED = "strayed"
    VANISHED = "vanished"
    STAYED_PUT = "stayed put"
    LEFT_A_COPY = "left a copy"
    MOVED = "moved"


@dataclass(frozen=True, eq=False)
class Finding:
    """What one object did in a video.

    Attributes:
        errors: [S] its distance from the simulated place in sizes, and NaN in frame 0 and where it
            should not show and does not.
        wrong: [S] bool, where that is too far or it is lost.
        centres: [S,2] where it was seen, or NaN.
    """

    fault: Fault | None
    errors: Array
    wrong: Array
    centres: Array

    @property
    def error(self) -> float | None:
        """The mean in sizes, or None if no frame shows the object."""
        known = self.errors[np.isfinite(self.errors)]
        return float(known.mean()) if len(known) else None


def finding_of(paths: Paths, k: int, moves: bool, size: tuple[int, int]) -> Finding:
    """Judges object `k`, in a picture of this width and height."""
    places, homes, due = paths.places[:, k], paths.homes[:, k], paths.due[:, k]
    sizes = np.where(np.isnan(places[:, 2]), homes[:, 2], places[:, 2])
    # What has left the picture is no further off than its edge.
    goals = np.clip(places[:, :2], -sizes[:, None], size + sizes[:, None])
    way = np.nan_to_num(length(goals - homes[:, :2]) / sizes, nan=LOST)
    tolerance = np.clip(TOLERANCE_SHARE * way.max(), *TOLERANCE) if moves else TOLERANCE[1]
    steps = np.nan_to_num(length(np.gradient(goals, paths.frames, axis=0)) / sizes)
    tolerance = tolerance + LAG * steps

    centres, left = paths.found[:, k].copy(), paths.leftovers[:, k] > VISIBLE
    away = (length(centres - homes[:, :2]) > TOLERANCE[1] * sizes) & (paths.scores[:, k] >= SURE)
    at_home = _often(paths.leftovers[:, k])
    copied = at_home and (_often(paths.arrivals[:, k]) or away[left].mean() > OFTEN)
    if at_home and not copied:
        centres[left] = homes[left, :2]
    seen = np.isfinite(centres[:, 0])
    errors = np.where(seen, np.nan_to_num(length(centres - goals) / sizes, nan=LOST), np.nan)
    lost = due & ~seen & (paths.frames > 0)
    errors[lost] = np.maximum(way[lost], LOST)
    wrong, counted = lost | (errors > tolerance), np.isfinite(errors)
    errors[0] = np.nan

    gone = np.nan_to_num(length(centres - homes[:, :2]) / sizes)
    stayed = gone[seen].sum() < AT_HOME * way[seen].sum() or way.max() < TOLERANCE[0]
    acting = counted & (steps > ACTING * steps.max())
    missed = (wrong & acting).sum() > max(acting.sum() / 2, 1)
    fault = None
    if at_home:
        fault = Fault.LEFT_A_COPY if copied else Fault.STAYED_PUT
    elif wrong.sum() > MAX_WRONG * counted.sum() or missed:
        if 2 * lost.sum() > wrong.sum():
            fault = Fault.VANISHED
        else:
            fault = Fault.MOVED if not moves else Fault.STAYED_PUT if stayed else Fault.STRAYED
    return Finding(fault, errors, wrong, centres)


def _often(opacities: Array) -> bool:
    return bool((opacities > VISIBLE).sum() > OFTEN * np.isfinite(opacities).sum())
