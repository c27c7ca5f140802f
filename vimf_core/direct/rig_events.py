"""The events of bodies that are driven or tied, that shatter, or that spill."""

from collections.abc import Iterator

import numpy as np

from ..common import Array, length
from ..scene.pieces import PiecesMotion
from ..scene.rollout import Rollout
from ..scene.spec import Push
from .trajectory import Event, Path

AFTER_THE_HIT = 1e-3
"""A body is said to shatter this many seconds late, so that what hits it is told first."""
SPILLED = 0.1
"""A heap has spilled once this share of its grains is outside the ball around its vessel."""
STRAIGHT = 0.8
"""A way is straight if its ends are this share of its length apart."""


def rigged_events(path: Path, push: Push | None) -> list[Event]:
    """Returns what a body does that is driven by its push, or is on a string or a hinge."""
    if path.stir < 0 or not path.seen[path.stir - 1 :].any():
        return []
    if push and push.action == "turn":
        return [path.opening("turns steadily on the spot")]
    if push and push.action == "move":
        way = path.way[: np.searchsorted(path.times, push.end_s) + 1]
        if length(way[-1] - way[0]) > STRAIGHT * length(np.diff(way, axis=0)).sum():
            return [path.opening("glides", len(way) - 1)]
        return [path.opening("glides along a curve")]
    return [path.swing(bool(push))] if path.body.joint else []


def coming_apart(rollout: Rollout, steps: Array, seen: Array) -> Iterator[Event]:
    """Yields each break that is `seen` [S,K] at the rollout's `steps` [S], and each spill."""
    scene, times = rollout.scene, rollout.times[steps]
    for k, hit in rollout.breaks.items():
        if seen[np.searchsorted(times, hit.time) - 1, k]:
            yield Event(hit.time + AFTER_THE_HIT, k, "shatters")
    for k, motion in rollout.deforming.items():
        heap = scene.bodies[k]
        if isinstance(motion, PiecesMotion) and heap.grains is not None and heap.stands_on:
            vessel = scene.index(heap.stands_on)
            apart = length(motion.pieces(times)[0] - rollout.positions[steps, vessel, None])
            out = (apart > scene.shapes[vessel].radius).mean(axis=1) > SPILLED
            if out.any():
                yield Event(float(times[out.argmax()]), k, "spills out")
