"""Finds the time after which a rollout repeats itself, so that a clip of it can loop."""

import numpy as np

from ..common import Array, InputError, length
from ..geometry.camera import Camera
from .rollout import Rollout

UNSEEN_PIXELS = 1.0
UNSEEN_SHARE = 0.35
"""A jump does not show under the first, or under this share of the motion in one frame."""
COARSE, FINE = 1000, 41
"""So many times are tried over the whole rollout, and then around each promising one."""
_CURE = "A full turn, a swing from rest or a closed path can loop; else remove 'loop'."


def loop_seconds(rollout: Rollout, camera: Camera, frames: int, wanted: float) -> float:
    """Returns the simulated seconds, nearest to `wanted`, whose end leads into their start.

    They are shown in this many `frames`, and hold all that the pushes were to do.
    """
    moving = np.flatnonzero(rollout.moves)
    if not len(moving):
        return wanted
    seam = _Seam(rollout, camera, moving, frames)
    last = max(rollout.duration, wanted * rollout.settled)
    times = np.linspace(0, last, COARSE + 1)
    gaps = seam.gaps(times).max(axis=1)
    done = max((verdict.done_time for verdict in rollout.verdicts), default=0)
    # The motion must have got well away before its return counts.
    away = max(times[np.argmax(gaps >= gaps.max() / 2)], done)
    lows = (gaps <= np.append(np.inf, gaps[:-1])) & (gaps <= np.append(gaps[1:], np.inf))
    near = times[lows & (times >= away - times[1])]
    around = np.clip(near[:, None] + np.linspace(-1, 1, FINE) * times[1], away, last)
    best = [tried[seam.gaps(tried).max(axis=1).argmin()] for tried in around]
    ends = np.array([*best, max(min(wanted, last), away)])
    closes = seam.closes(ends)
    if closes.any():
        return float(ends[closes][np.abs(np.log(ends[closes] / wanted)).argmin()])
    apart = seam.gaps(ends)
    body = rollout.scene.bodies[moving[apart[apart.max(axis=1).argmin()].argmax()]]
    if last < body.swing_period < np.inf:
        raise InputError(
            f"The clip cannot loop, since a swing of {body.label} takes {body.swing_period:.3g} s "
            f"and the rollout ends at {last:.3g} s; raise 'frames' or the rollout's 'seconds'."
        )
    raise InputError(
        f"The clip cannot loop, since {body.label} never comes back to its first pose with its "
        f"first speed. {_CURE}"
    )


class _Seam:
    """Measures, in pixels at the moving bodies' corners, how other times differ from the start."""

    def __init__(self, rollout: Rollout, camera: Camera, moving: Array, frames: int) -> None:
        self._rollout, self._moving, self._frames = rollout, moving, frames
        bodies = [rollout.scene.bodies[k] for k in moving]
        self._corners = np.array([body.shape.bounds for body in bodies])
        distances = length(np.array([body.position for body in bodies]) - camera.position)
        self._per_metre = camera.focal[0] / distances
        self._first = self._at(np.zeros(1))

    def gaps(self, times: Array) -> Array:
        """Returns [N,K] how far each body is from its first pose."""
        return self._pixels(self._at(times) - self._first)

    def closes(self, ends: Array) -> Array:
        """Returns [N] bool: whether the frame before each end leads into the first frame."""
        steps = ends / self._frames
        leaving = self._at(steps / 2) - self._first
        arriving = self._at(ends) - self._at(ends - steps / 2)
        allowed = np.maximum(UNSEEN_PIXELS, 2 * UNSEEN_SHARE * self._pixels(leaving))
        jumps = np.maximum(self.gaps(ends), self._pixels(arriving - leaving))
        return np.asarray((jumps <= allowed).all(axis=1))

    def _at(self, times: Array) -> Array:
        positions, rotations = (each[:, self._moving] for each in self._rollout.sample(times))
        return np.asarray(positions[:, :, None] + self._corners @ rotations.swapaxes(2, 3))

    def _pixels(self, ways: Array) -> Array:
        return np.asarray(length(ways).max(axis=2) * self._per_metre)
