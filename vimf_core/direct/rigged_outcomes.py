"""Judges the pushes that drive a body, or that set it swinging on a joint."""

import numpy as np

from ..common import Array, length
from . import faults
from .course import VISIBLE_TRAVEL, Course, first
from .intent import LEVEL, Intent
from .outcome import Outcome


def outcome_of(intent: Intent) -> Outcome:
    if intent.push.driven:
        return _Drive(intent)
    return _Swing(intent) if intent.swings else Outcome(intent)


class _Drive(Outcome):
    """A drive does what it is asked, unless it runs out of time."""

    def fault(self, course: Course) -> str | None:
        end = self.push.end_s
        if self.push.at_s >= course.rollout.duration:
            return faults.TOO_LATE
        if self.intent.until < end - 1e-9:
            early = f"its next push, at {self.intent.until:.3g} s, comes before its end"
            return f"{early} at {end:.3g} s; start that later"
        if course.times[-1] < end - 1e-9:
            return f"it takes until {end:.3g} s, and the simulation ends sooner; {faults.LONGER}"
        return None

    def unfinished(self, course: Course) -> bool:
        return course.open_ended and bool(course.times[-1] < self.push.end_s)

    def _moments(self, course: Course) -> tuple[float, float, float]:
        end = self.push.end_s
        stays = course.in_photo[course.step_at(end)]
        return end if stays else course.times[course.seen_moving], end, end


class _Swing(Outcome):
    """A swing has done its part once it shows, or when it gets to its spot or its target."""

    def fault(self, course: Course) -> str | None:
        intent = self.intent
        if self.push.at_s >= course.rollout.duration:
            return faults.TOO_LATE
        if intent.other:
            return None if self.hit(course) else faults.out_of_swing(course, intent.other.label)
        if intent.spot is not None and self._misses(course).min() > self.tolerance:
            return faults.out_of_swing(course, "its spot")
        turns = course.rollout.rotations[:, intent.index]
        moved = max(2 * course.travel(intent.index), np.abs(turns - turns[0]).max())
        return None if moved > VISIBLE_TRAVEL else faults.not_moved(course)

    def unfinished(self, course: Course) -> bool:
        """It may swing on for ever, so only its first swing is waited for."""
        if self.push.at_s >= course.rollout.duration:
            return course.open_ended
        waits = self.intent.goal is not None and self.fault(course) is not None
        return (
            course.open_ended
            and waits
            and bool(course.times[-1] < self.push.at_s + self.body.swing_period / 2)
        )

    def _misses(self, course: Course) -> Array:
        """Returns [S] the level metres from the body to its spot."""
        return length((course.way - self.intent.spot) * LEVEL)

    def _moments(self, course: Course) -> tuple[float, float, float]:
        if self.intent.other:
            return super()._moments(course)
        seen = done = course.times[course.seen_moving]
        if self.intent.spot is not None:
            done = course.times[first(self._misses(course) <= self.tolerance)]
        return seen, done, done
