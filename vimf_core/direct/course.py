"""What a pushed body does in one rollout, from its push until its next one."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..common import Array, length
from ..scene.rollout import Contact, Rollout
from ..scene.scene import Body
from ..scene.showing import in_view
from .intent import LEVEL, Intent

TIPPED = np.radians(40)
"""A body that leans by more than this has tipped over."""
VISIBLE_TRAVEL = 0.1
"""The least motion that a viewer notices, in the body's radii."""
SLOW, STILL = 0.2, 0.02
"""Shares of its top speed, under which a body is coming to rest, and has come to rest."""
PAUSE = 2.0
"""A body that is slow for fewer time units than this is only turning round."""


class Stop(NamedTuple):
    """The steps at which a body has slowed down, is still, and is last in that place."""

    slow: int
    still: int
    last: int


def tilts(rollout: Rollout, start: int = 0) -> Array:
    """Returns [S,K] radians by which each body leans, against its pose at the step `start`."""
    ups = rollout.rotations[start:, :, 1]
    return np.arccos(np.clip((ups * ups[0]).sum(axis=2), -1, 1))


def heights_over_foot(body: Body, ups: Array) -> Array:
    """Returns [S] metres from a body's centre down to its lowest point, for `ups` in its axes."""
    outer = body.shape.outer_particles
    return np.asarray((outer.radii - ups @ outer.points.T).max(axis=1))


def first(flags: Array, default: int = -1) -> int:
    """Returns the index of the first true one of `flags` [N], or else `default`."""
    return int(flags.argmax()) if flags.any() else default


class Course:
    """Steps are counted from the push. What a later push of the same body does is left out.

    Attributes:
        cut_short: it ends because that later push comes.
        open_ended: it ends because the simulation does, while things still move.
        times: [S] seconds.
        places: [S,K,3] the centres of all bodies, in metres.
        way: [S,3] those of the pushed one.
    """

    def __init__(self, intent: Intent, rollout: Rollout) -> None:
        self.intent, self.rollout = intent, rollout.until(intent.until)
        self.cut_short = rollout.duration >= intent.until - 1e-9
        self.open_ended = not (self.cut_short or rollout.settled)
        self._start = int(np.searchsorted(self.rollout.times, intent.push.at_s + 1e-9)) - 1
        self.times = self.rollout.times[self._start :]
        self.places = self.rollout.positions[self._start :]
        self.way = self.places[:, intent.index]

    @cached_property
    def tilts(self) -> Array:
        """[S,K] radians by which each body leans."""
        return tilts(self.rollout, self._start)

    @cached_property
    def speeds(self) -> Array:
        """[S] m/s of the body's centre until the next step."""
        speeds = length(np.diff(self.way, axis=0)) / np.diff(self.times)
        return np.append(speeds, 0 if self.rollout.settled or not len(speeds) else speeds[-1])

    @cached_property
    def touched(self) -> list[tuple[Contact, int]]:
        """The body's contacts, each with the other's number."""
        own, since = self.intent.body.number, self.intent.push.at_s
        contacts = (c for c in self.rollout.contacts if c.time >= since)
        return [(c, c.object + c.other - own) for c in contacts if own in (c.object, c.other)]

    @cached_property
    def in_photo(self) -> Array:
        """[S] bool: whether the photo's camera sees the body."""
        return in_view(self.intent.scene.camera, self.way, self.intent.body.shape.radius)

    @cached_property
    def seen_moving(self) -> int:
        """The first step that shows the body out of its first pose.

        Without one it is the first step, or the last if the body is only just getting under way.
        """
        turns = self.rollout.rotations[self._start :, self.intent.index]
        travel = length(self.way - self.way[0]) / self.intent.body.shape.radius
        moved = travel + np.abs(turns - turns[0]).max(axis=(1, 2)) > VISIBLE_TRAVEL
        starting = self.open_ended and not moved.any() and travel[-1] > VISIBLE_TRAVEL * STILL
        return first(moved & self.in_photo, (len(moved) - 1) * bool(starting))

    @cached_property
    def exit(self) -> int | None:
        """The step at which the body has left the photo for good, if it does."""
        if self.in_photo[-1] or not self.in_photo.any():
            return None
        return len(self.way) - first(self.in_photo[::-1])

    @cached_property
    def landing(self) -> int | None:
        """The step after its first contact on the way down, if there is one."""
        top = first(np.diff(self.way[:, 1]) < 0, len(self.way) - 1)
        times = (contact.time for contact, _ in self.touched if contact.time >= self.times[top])
        time = next(times, None)
        return None if time is None else min(self.step_at(time) + 1, len(self.way) - 1)

    @cached_property
    def stop(self) -> Stop | None:
        """Where the body first comes to rest. Something may well knock it away afterwards."""
        speeds, last = self.speeds, len(self.way) - 1
        # It is measured against its top speed so far, so that a later knock does not count.
        tops = np.maximum.accumulate(speeds)
        changes = np.diff(speeds <= SLOW * tops, prepend=False, append=False)
        for start, after in np.flatnonzero(changes).reshape(-1, 2).tolist():
            end = min(after, last)
            if after > last or self.times[end] - self.times[start] > PAUSE * self.intent.time_unit:
                lively = speeds[start:after] > STILL * tops[start]
                return Stop(start, min(after - first(lively[::-1], len(lively)), end), end)
        return None

    @cached_property
    def off_spot(self) -> Array:
        """[3] metres from the spot to where the body stops or, in flight, comes nearest."""
        intent = self.intent
        away = self.way - intent.spot
        if intent.slides or intent.entrance:
            off = away[self.stop.last if self.stop else -1]
            return np.asarray(off * LEVEL if intent.slides and intent.grounded else off)
        flight = away[: None if self.landing is None else self.landing + 1]
        steps = np.diff(flight, axis=0, append=flight[-1:])
        along = -(flight * steps).sum(axis=1) / np.maximum(length(steps) ** 2, 1e-30)
        nearest = flight + steps * np.clip(along, 0, 1)[:, None]
        return np.asarray(nearest[length(nearest).argmin()])

    def step_at(self, time: float) -> int:
        return max(int(np.searchsorted(self.times, time + 1e-12)) - 1, 0)

    def travel(self, index: int) -> float:
        """Returns the farthest that a body gets from its first place, in its own diameters."""
        way = self.places[:, index]
        return float(length(way - way[0]).max() / (2 * self.intent.scene.shapes[index].radius))
