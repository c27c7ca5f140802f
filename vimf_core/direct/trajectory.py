"""Reads from one body's poses what it does: it rolls, slides, flies, topples or falls."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..common import GRAVITY, UP, Array, length, unit
from ..scene.rollout import Rollout
from .course import TIPPED, first, heights_over_foot
from .intent import LEVEL

ROLLS, SLIDES, MOVES, FLIES = "rolls", "slides", "moves", "flies through the air"
TOPPLES, FALLS, TUMBLES_DOWN = "topples", "falls", "tumbles down"
TURNS, TILTS, WOBBLES, SHIFTS = "turns", "tilts", "wobbles", "shifts slightly"

STIR, NOTICED, FAR = 0.02, 0.2, 2.0
"""In a body's radii: the travel from which it has moved at all, is told, and has gone far."""
HEADING_OVER = 4.0
"""A body's heading is read from at most this many radii of its way."""
WOBBLE, UPRIGHT = np.radians(3), np.radians(12)
"""The lean from which a body wobbles, and that up to which it still stands."""
TURN, SPIN = np.radians(20), np.radians(90)
FLIGHT, HOP = 0.25, 0.1
"""In a body's sizes: the rise or fall of a flight, and the rise of a hop."""
FREE_FALL = 0.3
"""A body is in the air while its acceleration is gravity's, to within this share."""
ROUND = 0.17
"""What rolls lifts its centre by less than this share of its height for each radian it turns."""
SAME_WAY = 0.7
"""The least cosine between two headings that go by the same words."""
AT_REST = 0.03
"""A body is at rest under this share of its top speed."""
JUST = 1e-9
"""Seconds that put one event before or after another at the same time."""


class Event(NamedTuple):
    """Bodies go by their index. `verb` has a {} for `other`, and `way` [3] is a heading."""

    time: float
    body: int
    verb: str
    other: int | None = None
    way: tuple[float, ...] = (0, 0, 0)


class Path:
    """One body's motion over S samples, from the start or one of its pushes until its next.

    Attributes:
        seen: [S] bool, in the frame.
        gone: [S] bool, wholly outside it.
        way: [S,3] its centre, in metres.
        heights: [S] metres from its centre down to its lowest point.
        turned: [S,3] radians that it has turned about each of the world's axes.
        travel: [S] its radii from its first place.
        stir: the first sample at which it has moved, or -1.
    """

    def __init__(
        self, rollout: Rollout, index: int, steps: Array, seen: Array, gone: Array
    ) -> None:
        self.rollout, self.index, self.seen, self.gone = rollout, index, seen, gone
        self.body = rollout.scene.bodies[index]
        shape = self.body.shape
        self.radius, self.size = shape.radius, float(shape.size.max())
        self.times, self.way = rollout.times[steps], rollout.positions[steps, index]
        self.turns = rollout.rotations[steps, index]
        self.tilts = np.arccos(np.clip(self.turns[:, 1] @ self.turns[0, 1], -1, 1))
        self.heights = heights_over_foot(self.body, self.turns[:, 1])
        swept = rollout.spins[:-1, index] * np.diff(rollout.times)[:, None]
        turned = np.vstack([np.zeros(3), np.cumsum(swept, axis=0)])[steps]
        self.turned = turned - turned[0]
        self.travel = length(self.way - self.way[0]) / self.radius
        self.stir = first(self.travel + np.abs(self.turns - self.turns[0]).max(axis=(1, 2)) > STIR)
        self.speeds = length(np.diff(self.way, axis=0)) / np.diff(self.times)

    def events(self, leads: bool) -> list[Event]:
        """`leads` tells that the body starts by itself or by a push, and is not merely struck."""
        if self.stir < 0 or not self.seen[self.stir - 1 :].any():
            return []
        start = self.times[0] - JUST if leads else self.times[self.stir]
        landing = self._landing() if leads else 0
        opening = self._flight(start, landing) if landing else [self._on_the_ground(start, leads)]
        fall = (None if landing else self._fall_down()) or self._fall_over(landing, leads)
        return list(filter(None, [*opening, fall])) or [self._slight(start)]

    def opening(self, verb: str, toward: int | None = None) -> Event:
        """Returns an event at its start, which heads for where it is at the sample `toward`."""
        way = None if toward is None else (self.way[toward] - self.way[0]) * LEVEL
        return self._event(self.times[0] - JUST, verb, way)

    def swing(self, pushed: bool) -> Event:
        """Returns its motion on a string or a hinge."""
        start = self.times[0] - JUST if pushed else self.times[self.stir]
        if np.abs(self.turned[:, 1]).max() > SPIN and self.travel.max() < NOTICED:
            return self._event(start, "spins")
        turn = np.abs(self.turns - self.turns[0]).max(axis=(1, 2))
        if max(self.travel.max(), turn.max()) < NOTICED / 2:
            return self._event(start, WOBBLES)
        farthest = np.maximum.accumulate(self.travel + turn)
        if (self.travel + turn < farthest / 2).any():
            return self._event(start, "swings to and fro")
        return self._event(start, "swings", (self.way[-1] - self.way[0]) * LEVEL)

    def exit(self) -> Event | None:
        if not (self.gone[-1] and self.seen.any()):
            return None
        return self._event(self.times[-1 - first(self.seen[::-1])], "leaves the frame")

    def rest(self) -> Event | None:
        spin = length(self.turned[-1] - self.turned[-2]) / (self.times[-1] - self.times[-2])
        slow = max(self.speeds[-1], spin * self.radius) < AT_REST * self.speeds.max()
        if (slow or self.rollout.settled) and self.seen[-1] and self.travel.max() > NOTICED:
            return self._event(self.times[-1], "comes to rest")
        return None

    def _event(self, time: float, verb: str, way: Array | None = None) -> Event:
        return Event(time, self.index, verb, None, (0, 0, 0) if way is None else tuple(way))

    @cached_property
    def _airborne(self) -> Array:
        """[S] bool."""
        spans = np.diff(self.times)
        pull = -np.diff(np.diff(self.way[:, 1]) / spans) / ((spans[1:] + spans[:-1]) / 2)
        return np.pad(np.abs(pull / GRAVITY - 1) < FREE_FALL, 1)

    @cached_property
    def _rise(self) -> Array:
        """[S] metres that its centre and its lowest point have both risen, or below 0, sunk."""
        centre = self.way[:, 1] - self.way[0, 1]
        foot = centre - self.heights + self.heights[0]
        return np.asarray(np.median([centre, foot, np.zeros_like(foot)], axis=0))

    @cached_property
    def _tip(self) -> int:
        """The sample at which it has tipped over, or -1. What rolls does not tip."""
        rolls = self.body.shape.kind == "sphere" or self._rolls(len(self.way) - 1)
        return -1 if rolls else first(self.tilts > TIPPED)

    @cached_property
    def _last_in_view(self) -> int:
        """The sample up to which its first motion is read: while it is borne and in the frame."""
        entry = max(first(self.seen), self.stir - 1)
        over = self.travel > self.travel[entry] + HEADING_OVER
        over |= self._airborne & (self._rise < -FLIGHT * self.size)
        over[entry:] |= ~self.seen[entry:]
        return first(over, len(over) - 1)

    def _landing(self) -> int:
        """Returns the last sample of a flight with which the path opens, or 0 without one."""
        if not self._airborne[1:3].any():
            return 0
        aloft = first(self._airborne)
        landing = aloft + first(~self._airborne[aloft:])
        rise = self._rise[: landing + 1] / self.size
        return landing if rise.max() > HOP or rise[-1] < -FLIGHT else 0

    def _flight(self, start: float, landing: int) -> list[Event | None]:
        if not self.seen[: landing + 1].any():
            return []
        rise, way = self._rise[: landing + 1].max(), (self.way[landing] - self.way[0]) * LEVEL
        if rise > HOP * self.size:
            verb = FLIES if rise > FLIGHT * self.size else "hops"
            flight = self._event(start, verb, way if length(way) > NOTICED * self.radius else None)
        elif length(way) > 2 * -self._rise[landing]:
            flight = self._event(start, FLIES, way)
        else:
            flight = self._event(start, FALLS if self.seen[0] else "drops into the frame")
        return [flight, self._touchdown(landing)]

    def _touchdown(self, landing: int) -> Event | None:
        """Returns its landing, if the ground is the first thing that it meets."""
        within = (c for c in self.rollout.contacts if self.times[0] < c.time < self.times[-1])
        contact = next((c for c in within if self.body.number in (c.object, c.other)), None)
        if contact is None or contact.other or not self.seen[landing]:
            return None
        feet = self.way[landing:, 1] - self.heights[landing:]
        rebound = (feet - np.minimum.accumulate(feet))[self._airborne[landing:]].max(initial=0)
        return self._event(
            contact.time + JUST, "bounces" if rebound > FLIGHT * self.size else "lands"
        )

    def _on_the_ground(self, start: float, leads: bool) -> Event | None:
        """Returns how the body first moves, if it rolls, spins or slides."""
        rolls, end = self._rolls(self._last_in_view), self._last_in_view
        if self._tip >= 0 and not rolls:
            # What falls over is only said to slide if it first goes far on its foot.
            end = min(first(self.tilts > UPRIGHT), end)
            if self.travel[end] < FAR:
                return None
        end = self._before_turning_back(end)
        way, twists = self.way[end] - self.way[0], np.abs(self.turned[:, 1])
        level = length(way * LEVEL) / self.radius
        if rolls and self.travel[end] > NOTICED:
            return self._event(start, ROLLS, way)
        if leads and twists.max() > SPIN and level < 2 * twists[: end + 1].max():
            return self._event(start, "spins", way if level > FAR / 2 else None)
        # Leaning moves the centre too, with no sliding.
        lever = self.tilts[: end + 1].max() * self.heights[0] / self.radius
        return self._event(start, SLIDES, way) if level - lever > NOTICED and not rolls else None

    def _slight(self, start: float) -> Event:
        """Returns the plainest true word for a motion that none of the others fits."""
        end = self._before_turning_back(self._last_in_view)
        lean = self.tilts[self.seen].max() * (self.body.shape.kind != "sphere")
        if self.travel[end] > FAR / 2:
            return self._event(start, MOVES, (self.way[end] - self.way[0]) * LEVEL)
        if np.abs(self.turned[self.seen, 1]).max() > TURN:
            return self._event(start, TURNS)
        if lean > WOBBLE and not self._rolls(end):
            return self._event(start, WOBBLES if self.tilts[-1] < lean / 2 else TILTS)
        return self._event(start, SHIFTS if self.travel.max() < FAR / 2 else MOVES)

    def _before_turning_back(self, end: int) -> int:
        """Returns the sample, up to `end`, at which the body first starts to come back."""
        travel = self.travel[: end + 1]
        farthest = np.maximum.accumulate(travel)
        back = first((farthest > NOTICED) & (travel < farthest - STIR), end)
        return int(travel[: back + 1].argmax()) if back < end else end

    def _rolls(self, end: int) -> bool:
        """Tells whether it turns over as it goes until `end`, with its centre at an even height."""
        turned = length(np.diff(self.turned[: end + 1, ::2], axis=0)).sum()
        covered = length(np.diff(self.way[: end + 1, ::2], axis=0)).sum()
        kind, height = self.body.shape.kind, self.heights[0]
        even = np.ptp(self.heights[: end + 1]) < ROUND * height * min(turned, 2)
        round_ = kind == "sphere" or (kind != "box" and even and turned > TURN)
        return bool(round_ and turned * height > covered / 2)

    def _fall_down(self) -> Event | None:
        """Returns its fall from what bore it, by at least half its height."""
        lies = self._tip >= 0 and self.tilts[-1] > TIPPED
        # What only goes down a ramp neither drops freely nor tips.
        dropped = np.cumsum(np.diff(-self.way[:, 1], prepend=0) * self._airborne)
        down = (self._rise < -self.heights[0]) & (lies | (dropped > self.heights[0] / 2))
        if not (down[-1] and self.seen[self.stir : first(down) + 1].any()):
            return None
        below = self.way[0, 1] > 0 > self.way[-1, 1] + self.radius
        if below and self.rollout.scene.surroundings.slabs:
            return self._event(self.times[first(down)], "falls off the edge")
        return self._event(self.times[first(down)], TUMBLES_DOWN if lies else FALLS)

    def _fall_over(self, landing: int, leads: bool) -> Event | None:
        tip, leaning = self._tip, first(self.tilts > UPRIGHT)
        if tip < 0 or not self.seen[tip]:
            return None
        aloft = self.way[tip, 1] - self.heights[tip] > self.way[-1, 1] + self.heights[-1]
        if self.tilts[-1] <= TIPPED or (landing and (aloft or tip <= landing)):
            return self._event(
                self.times[tip], "tumbles" if self.tilts.max() > 2 * TIPPED else TILTS
            )
        if landing or not leads or self.travel[leaning] >= FAR:
            return self._event(self.times[tip], TOPPLES)
        lean, way = self.turns[tip] @ self.turns[0].T @ UP, self.way[tip] - self.way[0]
        # If its foot shoots out from under it, it falls one way and goes another.
        agree = unit(lean * LEVEL) @ unit(way * LEVEL) > SAME_WAY
        begins = self.times[first(self.tilts > WOBBLE / 3) - 1] - JUST
        return self._event(begins, "tips over", way if agree else None)
