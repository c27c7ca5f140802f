"""Reads from one body's poses what it does: it rolls, slides, flies, topples or falls."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..common import GRAVITY, UP, Array, length, unit
from ..scene.rollout import Rollout
from .course import TIPPED, first
from .intent import LEVEL

ROLLS, SLIDES, TOPPLES, FALLS, TUMBLES_DOWN = "rolls", "slides", "topples", "falls", "tumbles down"
TURNS, TILTS, WOBBLES, SHIFTS = "turns", "tilts", "wobbles", "shifts slightly"

STIR, NOTICED = 0.02, 0.2
"""In a body's radii: the travel from which it has moved at all, and from which it is told."""
HEADING_OVER = 4.0
"""A body's heading is read from at most this many radii of its way."""
UPRIGHT, WOBBLE = np.radians(12), np.radians(3)
SPIN, TURN = np.radians(90), np.radians(20)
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
        heights: [S] metres from its centre down to its lowest point.
        turned: [S,3] radians that it has turned about each of the world's axes.
    """

    def __init__(self, rollout: Rollout, index: int, steps: Array, seen: Array, gone: Array):
        body = rollout.scene.bodies[index]
        self.rollout, self.index, self.seen, self.gone = rollout, index, seen, gone
        self.radius, self.size = body.shape.radius, float(body.shape.size.max())
        self.times, self.way = rollout.times[steps], rollout.positions[steps, index]
        turns, outer = rollout.rotations[steps, index], body.shape.outer_particles
        self.tilts = np.arccos(np.clip(turns[:, 1] @ turns[0, 1], -1, 1))
        self.heights = (outer.radii - turns[:, 1] @ outer.points.T).max(axis=1)
        swept = rollout.spins[:-1, index] * np.diff(rollout.times)[:, None]
        self.turned = np.vstack([np.zeros(3), np.cumsum(swept, axis=0)])[steps]
        self.turned -= self.turned[0]
        self.travel = length(self.way - self.way[0]) / self.radius
        self.stir = first(self.travel + np.abs(turns - turns[0]).max(axis=(1, 2)) > STIR)
        spans = np.diff(self.times)
        self.speeds = length(np.diff(self.way, axis=0)) / spans
        pull = -np.diff(np.diff(self.way[:, 1]) / spans) / ((spans[1:] + spans[:-1]) / 2)
        self.airborne = np.concatenate([[False], np.abs(pull / GRAVITY - 1) < FREE_FALL, [False]])

    def events(self, leads: bool) -> Iterator[Event]:
        """`leads` tells that the body starts by itself or by a push, and is not merely struck."""
        if self.stir < 0 or not self.seen[self.stir :].any():
            return
        start = self.times[0] - 1e-9 if leads else self.times[self.stir]
        landing = self._landing() if leads else 0
        if landing:
            yield from self._flight(start, landing)
        elif opening := self._on_the_ground(start, leads):
            yield opening
        if ending := self._fall(landing, leads):
            yield ending

    def exit(self) -> Event | None:
        if not (self.gone[-1] and self.seen.any()):
            return None
        return Event(self.times[-1 - first(self.seen[::-1])], self.index, "leaves the frame")

    def rest(self) -> Event | None:
        still = self.rollout.settled or self.speeds[-1] < AT_REST * self.speeds.max()
        spin = length(self.turned[-1] - self.turned[-2]) / (self.times[-1] - self.times[-2])
        still &= self.rollout.settled or spin * self.radius < AT_REST * self.speeds.max()
        if not (still and self.seen[-1] and self.travel.max() > NOTICED):
            return None
        return Event(self.times[-1], self.index, "comes to rest")

    def _landing(self) -> int:
        """Returns the last sample of a flight with which the path opens, or 0 without one."""
        if not self.airborne[1:3].any():
            return 0
        aloft = first(self.airborne)
        landing = aloft + first(~self.airborne[aloft:])
        fall = (self.way[0, 1] - self.way[landing, 1]) / self.size
        return landing if self._rise(landing) > HOP or fall > FLIGHT else 0

    def _rise(self, end: int) -> float:
        """Returns the sizes by which both its centre and its lowest point rise until `end`."""
        centre = self.way[: end + 1, 1] - self.way[0, 1]
        foot = centre - self.heights[: end + 1] + self.heights[0]
        return float(np.minimum(centre, foot).max() / self.size)

    def _flight(self, start: float, landing: int) -> Iterator[Event]:
        flight = self.way[: landing + 1] - self.way[0]
        rise, way = self._rise(landing), tuple(flight[-1] * LEVEL)
        if not self.seen[: landing + 1].any():
            return
        if rise > HOP:
            way = way if length(np.array(way)) > NOTICED * self.radius else (0, 0, 0)
            verb = "flies through the air" if rise > FLIGHT else "hops"
            yield Event(start, self.index, verb, way=way)
        elif length(np.array(way)) > 2 * -flight[-1, 1]:
            yield Event(start, self.index, "flies through the air", way=way)
        else:
            yield Event(start, self.index, FALLS if self.seen[0] else "drops into the frame")
        time, after = self._first_contact(), self.way[landing:, 1] - self.heights[landing:]
        if time is not None and self.seen[landing]:
            rebound = (after - np.minimum.accumulate(after))[self.airborne[landing:]]
            bounces = rebound.max(initial=0) > FLIGHT * self.size
            yield Event(time + 1e-9, self.index, "bounces" if bounces else "lands")

    def _first_contact(self) -> float | None:
        """Returns when the body meets the ground, if that is the first thing that it meets."""
        number = self.rollout.scene.bodies[self.index].number
        for contact in self.rollout.contacts:
            within = self.times[0] < contact.time < self.times[-1]
            if within and number in (contact.object, contact.other):
                return None if contact.other else contact.time
        return None

    def _on_the_ground(self, start: float, leads: bool) -> Event | None:
        """Returns how the body first moves, as long as it is borne and in the frame."""
        entry = max(first(self.seen), self.stir)
        fallen = self.airborne & (self.way[:, 1] < self.way[0, 1] - FLIGHT * self.size)
        over = (self.travel > self.travel[entry] + HEADING_OVER) | fallen
        over[entry:] |= ~self.seen[entry:]
        end = first(over, len(over) - 1)
        if self._rolls(end):
            end = self._until_turned_back(end)
            if self.travel[end] > NOTICED:
                return Event(start, self.index, ROLLS, way=tuple(self.way[end] - self.way[0]))
        elif (tips := first(self.tilts > TIPPED)) >= 0:
            upright = first(self.tilts > UPRIGHT)
            if self.travel[min(upright, end)] < 2 or fallen[:tips].any() and not leads:
                return None
            end = min(upright, end)
        end = self._until_turned_back(end)
        twist, way = np.abs(self.turned[: end + 1, 1]).max(), self.way[end] - self.way[0]
        level = length(way * LEVEL) / self.radius
        if np.abs(self.turned[:, 1]).max() > SPIN and leads and level < 2 * twist:
            moves = level > 1
            return Event(start, self.index, "spins", way=tuple(way * moves))
        leaning = self.tilts[: end + 1].max()
        lever = leaning * self.heights[0] / self.radius
        if level - lever > NOTICED and not self._rolls(end):
            return Event(start, self.index, SLIDES, way=tuple(way))
        if twist > TURN:
            return Event(start, self.index, TURNS)
        if fallen.any() or self._comes_down().any():
            return None
        rocks = self.tilts.max() > WOBBLE and self.tilts[-1] < self.tilts.max() / 2
        if self.tilts.max() > WOBBLE and not self._rolls(end):
            return Event(start, self.index, WOBBLES if rocks else TILTS)
        return Event(start, self.index, SHIFTS if self.travel.max() < 1 else "moves")

    def _until_turned_back(self, end: int) -> int:
        """Returns the sample, up to `end`, at which the body first starts to come back."""
        travel = self.travel[: end + 1]
        farthest = np.maximum.accumulate(travel)
        back = first((farthest > NOTICED) & (travel < farthest - STIR), end)
        return int(travel[: back + 1].argmax()) if back < end else end

    def _rolls(self, end: int) -> bool:
        """Tells whether it turns over as it goes, with its centre at an even height."""
        turned = length(np.diff(self.turned[: end + 1, ::2], axis=0)).sum()
        covered = length(np.diff(self.way[: end + 1, ::2], axis=0)).sum()
        height, heights = self.heights[0], self.heights[: end + 1]
        even = np.ptp(heights) < ROUND * height * min(turned, 2)
        if self.rollout.scene.shapes[self.index].kind != "sphere":
            even &= turned > TURN and self.rollout.scene.shapes[self.index].kind != "box"
        return bool(even and turned * height > covered / 2)

    def _comes_down(self) -> Array:
        """Returns [S] bool: whether it has fallen to below where it stood, by half its height."""
        foot = self.way[:, 1] - self.heights
        sunk = foot < foot[0] - self.heights[0]
        dropped = np.cumsum(np.diff(-self.way[:, 1], prepend=0) * self.airborne)
        tumbling = (self.tilts > TIPPED) & (not self._rolls(len(foot) - 1))
        return np.asarray(sunk & ((dropped > self.heights[0] / 2) | tumbling))

    def _fall(self, landing: int, leads: bool) -> Event | None:
        """Returns how the body falls down or over, other than in an opening flight."""
        scene, down = self.rollout.scene, self._comes_down()
        round_ = self._rolls(len(down) - 1) or scene.shapes[self.index].kind == "sphere"
        tips = first(self.tilts > TIPPED) if not round_ else -1
        lies = tips >= 0 and self.tilts[-1] > TIPPED
        if not landing and down[-1]:
            when = first(down)
            if not self.seen[: when + 1][self.stir :].any():
                return None
            edge = scene.surroundings.slabs and self.way[0, 1] > 0 > self.way[-1, 1] + self.radius
            verb = "falls off the edge" if edge else TUMBLES_DOWN if lies else FALLS
            return Event(self.times[when], self.index, verb)
        if tips < 0 or not self.seen[tips]:
            return None
        aloft = self.way[tips, 1] - self.heights[tips] > self.way[-1, 1] + self.heights[-1]
        if not lies or (landing and (aloft or tips <= landing)):
            turns_over = self.tilts.max() > 2 * TIPPED
            return Event(self.times[tips], self.index, "tumbles" if turns_over else TILTS)
        if leads and not landing and self.travel[first(self.tilts > UPRIGHT)] < 2:
            turns = self.rollout.sample(self.times[[0, tips]])[1][:, self.index]
            lean, way = turns[1] @ turns[0].T @ UP, self.way[tips] - self.way[0]
            # If its foot shoots out from under it, it falls one way and goes another.
            agree = unit(lean * LEVEL) @ unit(way * LEVEL) > SAME_WAY
            return Event(self.times[0] - 1e-9, self.index, "tips over", way=tuple(way * agree))
        return Event(self.times[tips], self.index, TOPPLES)
