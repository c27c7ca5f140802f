"""Whether a rollout does what a push asks, when it does, and if it does not, why."""

from functools import cached_property

import numpy as np

from ..common import UP, Array, length
from ..scene.rollout import Break, Contact, Rollout
from ..scene.verdict import Verdict
from ..simulate.launch import Decided, Launch
from . import faults
from .chain import Standing, chain, standing, supporters
from .course import TIPPED, VISIBLE_TRAVEL, Course, first
from .intent import Intent

NEAR_ENOUGH = 0.08
"""Of the way to a spot; or a fifth of the body's size, if that is more."""
IN_PLACE = 0.02
"""Of its size: how far from its photographed place an entering body may end."""
AFTERMATH = 3.0
"""The time units after a hit, or after a body has tipped over, that still belong to the event."""


class Outcome:
    """Judges any number of rollouts for one intent."""

    def __init__(self, intent: Intent) -> None:
        self.intent, self.push, self.body = intent, intent.push, intent.body

    def course(self, rollout: Rollout) -> Course:
        return Course(self.intent, rollout)

    def verdict(self, rollout: Rollout, launch: Launch) -> Verdict:
        course = self.course(rollout)
        fault, seen = self.fault(course), float(course.times[course.seen_moving])
        key, done, end = (seen,) * 3 if fault else self._moments(course)
        notes = () if fault else tuple(faults.surprises(course, self.hit(course)))
        end = max(done, min(end, float(course.times[-1])))
        return Verdict(
            self.push, self.body, launch.velocity, launch.spin, fault, notes, key, done, end
        )

    def fault(self, course: Course) -> str | None:
        """Returns why what was asked does not happen, with the cure; None if it does."""
        intent, push = self.intent, self.push
        if push.at_s >= course.rollout.duration:
            return faults.TOO_LATE
        if push.outright:
            return None
        if self._shatters(course) and not intent.other:
            return None
        if push.action == "topple" and not self._shatters(course):
            tilt = course.tilts[:, intent.index]
            over = tilt.max() > TIPPED and tilt[-1] > TIPPED / 2
            if not (tilt.max() > TIPPED / 4 if intent.other else over):
                return faults.not_tipped(course, self.marks)
        if intent.other:
            return None if self.hit(course) else faults.missed_target(course, self.marks)
        if intent.spot is not None:
            return None if self._arrives(course) else faults.missed_spot(course, self.tolerance)
        travel = (course.way - course.way[0]) / self.body.shape.radius
        if push.action == "drop":
            return None if travel[:, 1].min() < -VISIBLE_TRAVEL / 2 else faults.not_fallen(course)
        upward = push.action == "throw" and not intent.heading.any()
        if push.aimed and not upward and (travel @ intent.heading).max() <= VISIBLE_TRAVEL:
            return faults.not_moved(course)
        return None

    def unfinished(self, course: Course) -> bool:
        """Tells whether more simulated time would show more of what was asked."""
        if not course.open_ended:
            return False
        if self.push.at_s >= course.rollout.duration:
            return True
        if self.fault(course):
            return faults.under_way(course)
        return bool(self._moments(course)[2] >= course.times[-1])

    def fallen(self, course: Course) -> float:
        """Returns the share of the chain that has tipped over or come down."""
        return float(self._down(course, self.chain).mean()) if self.chain else 1.0

    @property
    def decided(self) -> Decided | None:
        """Tells when a trial may stop, if it ever may before its end."""
        elsewhere = self.push.action == "topple" and self.intent.target not in (None, *self.chain)
        elsewhere |= any(body.spec.breaks for body in self.intent.scene.bodies)
        return None if not self.chain or elsewhere or self.topples_alone else self._chain_is_down

    def hit(self, course: Course) -> Contact | None:
        """Returns the first contact with the target, or with its bearer if that brings it down."""
        target = self.intent.target
        if target is None:
            return None
        marks = {self.intent.scene.bodies[target].number}
        if len(self.marks) > 1 and self._down(course, [target]).all():
            marks = self.marks
        return next((contact for contact, number in course.touched if number in marks), None)

    @property
    def topples_alone(self) -> bool:
        """Whether it is toppled at nothing, so that where it comes to lie can be chosen."""
        return self.push.action == "topple" and not self.intent.other and len(self.chain) == 1

    @cached_property
    def tolerance(self) -> float:
        """Metres around the spot."""
        size = float(self.body.shape.size.max())
        if self.intent.entrance:
            return IN_PLACE * size
        return max(NEAR_ENOUGH * float(length(self.intent.spot - self.body.position)), size / 5)

    @cached_property
    def chain(self) -> list[int]:
        return chain(self.intent, self._standing)

    @cached_property
    def marks(self) -> set[int]:
        """The numbers of the target and, for a push along the ground, of what bears it."""
        target, numbers = self.intent.target, self.intent.scene.numbers
        if target is None:
            return set()
        return set(
            numbers[supporters(self._standing if self.intent.slides else [], target)].tolist()
        )

    @cached_property
    def _standing(self) -> Standing:
        return standing(self.intent.scene)

    @cached_property
    def _past_saving(self) -> Array:
        """[C] the cosine of the lean from which each of the chain cannot rock back."""
        bodies = (self.intent.scene.bodies[k] for k in self.chain)
        heading = self.intent.heading
        balance = [
            np.arctan2(body.extent_along(heading), body.extent_along(-UP)) for body in bodies
        ]
        return np.cos(np.maximum(np.add(balance, 0.2), TIPPED))

    def _shatters(self, course: Course) -> Break | None:
        """Returns the hit that breaks a body which is to fall anywhere, and so ends its push."""
        falls = not self.intent.slides and self.intent.spot is None
        return course.rollout.breaks.get(self.intent.index) if falls else None

    def _chain_is_down(self, seconds: Array, rotations: Array) -> Array:
        """Once the whole chain is down, the rest of a trial would not change the grade."""
        before = self.intent.scene.rotations[self.chain, 1]
        down = (rotations[:, self.chain, 1] * before).sum(axis=2) < self._past_saving
        return down.all(axis=1) & (seconds > self.push.at_s)

    def _arrives(self, course: Course) -> bool:
        """What slides or enters must also stop, unless its next push takes over on the spot."""
        stops = self.intent.slides or self.intent.entrance
        has_left = self.intent.leaves_photo and self.intent.grounded and course.exit is not None
        if stops and has_left and course.open_ended and faults.under_way(course):
            return True
        if stops and not (course.stop or course.cut_short):
            return False
        return bool(length(course.off_spot) <= self.tolerance)

    def _moments(self, course: Course) -> tuple[float, float, float]:
        """Returns the key time, the done time and the end time of a push that is met."""
        intent, times, last = self.intent, course.times, len(course.times) - 1
        seen, aftermath = times[course.seen_moving], AFTERMATH * intent.time_unit
        if hit := self.hit(course):
            done = times[min(course.step_at(hit.time) + 1, last)]
            return hit.time, done, done + aftermath
        if broken := self._shatters(course):
            return seen, broken.time, broken.time + aftermath
        if self.push.action == "topple" and not self.push.outright:
            done = times[first(course.tilts[:, intent.index] > TIPPED)]
            return seen, done, done + aftermath
        landing = last if course.landing is None else course.landing
        leaving = last if course.exit is None else course.exit
        if intent.spot is None:
            flies = self.push.action in ("drop", "throw") and not self.push.outright
            return seen, seen, times[min(landing, leaving)] if flies else seen
        if intent.leaves_photo and course.exit is not None:
            return seen, times[leaving], times[leaving]
        apart = length(course.way - intent.spot - course.off_spot)
        if not (intent.slides or intent.entrance):
            done, end = int(apart[: landing + 1].argmin()), min(landing, leaving)
        elif course.stop:
            near = apart[: course.stop.last + 1] <= self.tolerance
            done = max(course.stop.slow, len(near) - first(~near[::-1], len(near)))
            end = course.stop.still
        else:
            done = end = last
        done = min(done, last)
        return times[done] if course.in_photo[done] else seen, times[done], times[end]

    def _down(self, course: Course, which: list[int]) -> Array:
        heights = np.array([self.intent.scene.bodies[k].extent_along(-UP) for k in which])
        sunk = self.intent.scene.positions[which, 1] - course.places[-1, which, 1]
        return np.asarray((course.tilts[-1, which] > TIPPED) | (sunk > heights))
