"""Reads ContactNets' cube tosses, and mends what the published description of them leaves out.

The file (Pfrommer, Halm and Posa; DAIRLab/dair_pll) has arrays toss_000 to toss_399, each [T,13]
with Z up, holding quaternion wxyz, position, body spin and velocity. Every constant that is not the
published one was measured on the first 300.
"""

from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from vimf_core.common import GRAVITY, UP, Array

RATE, SIDE, TABLE, MASS, INERTIA = 148, 0.1048, -0.0012, 0.37, 0.00081
"""These are published, in SI units."""
TRUE_RATE = 149.5
"""At the published rate, the cube falls at 9.61 m/s²."""
TRUE_INERTIA = 0.00106
"""The spin that single corners' hits give the cube fits this many kg m²."""
OFF_CENTRE = 0.0068
"""They also put its centre of mass this many metres toward one of four faces."""
DRIFT = -0.06 - 0.14j
"""In flight it gains these m/s² as x + iz, if it is tossed along x."""
NEW_SERIES = 0.2
"""Within a series, the bearing of the start changes by fewer radians than this."""
CLEARANCE = 0.001
"""The first flight ends when a corner is this many metres above the table."""
TO_Y_UP = Rotation.from_euler("x", -90, degrees=True)
QUARTER_TURNS = Rotation.from_euler("x", np.arange(4)[:, None] * 90, degrees=True)
CORNERS = np.array(list(product((-1, 1), repeat=3)))

Toss = dict[str, Array]
"""The arrays of rollout.npz, and `velocities` and `spins`."""


def read_tosses(path: Path) -> list[Toss]:
    tosses = []
    for _, rows in sorted(np.load(path).items()):
        turn = TO_Y_UP * Rotation.from_quat(rows[:, [1, 2, 3, 0]])
        toss = {
            "positions": TO_Y_UP.apply(rows[:, 4:7] - (0, 0, TABLE)),
            "quaternions": turn.as_quat(),
            "velocities": TO_Y_UP.apply(rows[:, 10:]),
            "spins": turn.apply(rows[:, 7:10]),
        }
        tosses.append(
            {k: v[:, None] for k, v in toss.items()} | {"times": np.arange(len(rows)) / RATE}
        )
    return tosses


def turns_of(toss: Toss) -> Rotation:
    return Rotation.from_quat(toss["quaternions"][:, 0])


def retimed(toss: Toss) -> Toss:
    """Sets the true rate. A row's velocity is that since the row before, so half a row too old."""
    faster = TRUE_RATE / RATE
    return toss | {
        "times": toss["times"] / faster,
        "velocities": toss["velocities"] * faster - UP * GRAVITY / (2 * TRUE_RATE),
        "spins": toss["spins"] * faster,
    }


def followed_at(toss: Toss, height: float) -> Toss:
    """Returns the motion of the point that lies so many metres further along the cube's own Y."""
    lever = turns_of(toss).apply(UP * height)[:, None]
    moved = {"positions": toss["positions"] + lever}
    if "spins" in toss:
        moved["velocities"] = toss["velocities"] + np.cross(toss["spins"], lever)
    return toss | moved


def turned(toss: Toss, quarter: int) -> Toss:
    """Returns the same motion, with the cube's own axes turned about its X."""
    return toss | {"quaternions": (turns_of(toss) * QUARTER_TURNS[quarter]).as_quat()[:, None]}


def heavy_side_up(tosses: list[Toss]) -> list[Toss]:
    """Turns the axes of retimed tosses, so that the centre of mass lies along the cube's own Y.

    The tosses come in series of about four, and each series has its own axes. The centre of mass is
    the point that flies on a parabola, so only the rows before each toss's first hit are read.
    """
    bearings = np.array([_bearing(toss) for toss in tosses])
    series = np.cumsum([0, *(np.abs(np.angle(bearings[1:] / bearings[:-1])) > NEW_SERIES)])
    wobbles = np.array([[_wobble(turned(toss, k)) for k in range(4)] for toss in tosses])
    quarters = [int(wobbles[series == each].sum(axis=0).argmin()) for each in series]
    return list(map(turned, tosses, quarters, strict=True))


def _bearing(toss: Toss) -> complex:
    """Returns the unit direction x + iz from a toss's start to the middle of the table."""
    x, _, z = -toss["positions"][0, 0]
    return complex(x, z) / np.hypot(x, z)


def _wobble(toss: Toss) -> float:
    """Returns the log of how far a point `OFF_CENTRE` strays from a parabola in the flight."""
    lowest = (turns_of(toss).as_matrix()[:, 1] @ CORNERS.T).min(axis=1) * SIDE / 2
    rows = int(np.argmax(toss["positions"][:, 0, 1] + lowest < CLEARANCE))
    times, drift = toss["times"][:rows], DRIFT * _bearing(toss)
    path = followed_at(toss, OFF_CENTRE)["positions"][:rows, 0]
    straight = path - np.outer(times**2 / 2, (drift.real, -GRAVITY, drift.imag))
    return float(np.log(np.polyfit(times, straight, 1, full=True)[1].sum())) if rows > 4 else 0
