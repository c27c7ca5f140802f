"""Records the moments at which two bodies meet, in the same way for every simulator."""

from collections.abc import Sequence

import numpy as np

from ..common import Array
from ..scene.rollout import Contact

SEPARATION_STEPS = 3
"""Two bodies have separated once they have not pressed on each other for this many long steps."""


class ContactEvents:
    """Collects the contact events of W worlds that each hold the same K bodies.

    A pair is given by two state rows of one world, the lower one first.

    Attributes:
        by_world: each world's events, in the order in which they were recorded.
    """

    def __init__(
        self, numbers: Sequence[int], separation_s: float, min_speed: float, worlds: int = 1
    ) -> None:
        """Starts with no events, and with all bodies apart.

        Args:
            numbers: [K] the object numbers by which events name the bodies.
            separation_s: a pair must have been apart for longer than this to meet again.
            min_speed: a pair that closes at no more than this many m/s makes no event.
        """
        self._numbers, self._separation_s, self._min_speed = numbers, separation_s, min_speed
        self._last_pressed = np.full((worlds * len(numbers), len(numbers)), -np.inf)
        self.by_world: list[list[Contact]] = [[] for _ in range(worlds)]

    def press(self, now: Array | float, first: Array | int, second: Array | int) -> Array:
        """Notes that pairs [...] press on each other, and tells which of them were apart before."""
        pairs = first, second % len(self._numbers)
        were_apart = now - self._last_pressed[pairs] > self._separation_s
        self._last_pressed[pairs] = now
        return were_apart

    def record(
        self, now: Array | float, first: Array | int, second: Array | int, speed: Array | float
    ) -> None:
        """Adds one event for each of the pairs [...], with the speed of its fastest contact."""
        times, lower, upper, speeds = np.atleast_1d(now, first, second, speed)
        fast = np.flatnonzero(speeds > self._min_speed)
        fastest = {(lower[k], upper[k]): k for k in fast[np.argsort(speeds[fast])]}
        count = len(self._numbers)
        for (row, other), k in fastest.items():
            pair = self._numbers[row % count], self._numbers[other % count]
            self.by_world[row // count].append(Contact(float(times[k]), *pair, float(speeds[k])))
