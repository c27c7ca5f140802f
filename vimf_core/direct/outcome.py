"""Whether a rollout does what a push asks, why not, and how well it reads on screen."""

from functools import cached_property

import numpy as np

from ..common import UP, Array, length, unit
from ..scene.rollout import Contact, Rollout
from ..scene.scene import Body
from .chain import Standing, bearers, chain, standing
from .intent import LEVEL, Intent

TIPPED = np.radians(40)
NEAR_ENOUGH = 0.08
"""Of the way to a spot; or a fifth of the body's size, if that is more."""
IN_PLACE = 0.02
"""Of its size: how far from its photographed place an entering body may end."""
MARGIN = 0.02
"""Of the photo's sides. Action nearer to its edge is not in frame."""


def tilts(rollout: Rollout, start: int = 0) -> Array:
    """[S,K] radians by which each body leans, against its pose at the step `start`."""
    ups = rollout.rotations[start:, :, 1]
    return np.arccos(np.clip((ups * ups[0]).sum(axis=2), -1, 1))


class Outcome:
    """Judges any number of rollouts for one intent."""

    def __init__(self, intent: Intent) -> None:
        self.intent, self.push, self.body = intent, intent.push, intent.body

    def fault(self, rollout: Rollout) -> str | None:
        """Why what was asked does not happen, with the cure; None if it does."""
        intent, push = self.intent, self.push
        if push.at_s >= rollout.duration:
            return "it starts after the simulation ends; start it sooner, or simulate for longer"
        if push.outright:
            return None
        way = self._way(rollout)
        travel, radius = way - way[0], self.body.shape.radius
        if push.action == "topple":
            tilt = self._tilts(rollout)[:, intent.index]
            over = tilt.max() > TIPPED and tilt[-1] > TIPPED / 2
            if not (tilt.max() > TIPPED / 4 if intent.other else over):
                return self._blocked(rollout) or f"it does not tip over; {self._harder}"
        if intent.other:
            return None if self.hit(rollout) else self._missed_target(rollout, intent.other)
        if intent.spot is not None:
            return self._missed_spot(rollout)
        if push.action == "drop":
            fell = travel[:, 1].min() < -0.05 * radius
            return None if fell else "something holds it up; move it clear with 'offset'"
        upward = push.action == "throw" and not intent.heading.any()
        if push.aimed and not upward and (travel @ intent.heading).max() <= 0.1 * radius:
            return self._blocked(rollout) or f"it barely moves; {self._harder}"
        return None

    def grade(self, rollout: Rollout) -> float:
        """0 for a miss. From 0.5 for what merely does it, to 1 for what an artist would expect."""
        if self.fault(rollout):
            return 0.0
        virtues = (self.fallen, self._in_frame, self._clear, self._tidy)
        return 0.5 + float(np.dot((0.25, 0.12, 0.1, 0.03), [each(rollout) for each in virtues]))

    def fallen(self, rollout: Rollout) -> float:
        """The share of the chain that has tipped over or come down."""
        return float(self._down(rollout, self.chain).mean()) if self.chain else 1.0

    def decided(self, seconds: Array, rotations: Array) -> Array:
        """A `Decided`: once the whole chain is down, the rest would not change the grade."""
        before = self.intent.scene.rotations[self.chain, 1]
        down = (rotations[:, self.chain, 1] * before).sum(axis=2) < self._past_saving
        waits = self.push.action == "topple" and self.intent.target not in (None, *self.chain)
        return down.all(axis=1) & (seconds > self.push.at_s) & (bool(self.chain) and not waits)

    def hit(self, rollout: Rollout) -> Contact | None:
        """The first contact with the target, or with what bears it if that brings it down."""
        target = self.intent.target
        if target is None:
            return None
        marks = {self.intent.scene.bodies[target].number}
        if len(self._marks) > 1 and self._down(rollout, [target]).all():
            marks = self._marks
        return next((c for c, number in self._touched(rollout) if number in marks), None)

    def off_spot(self, rollout: Rollout) -> Array:
        """[3] metres from the spot to where it ends or, if it is to fly there, comes nearest."""
        intent = self.intent
        away = self._way(rollout) - intent.spot
        if intent.slides or intent.entrance:
            return np.asarray(away[-1] if intent.entrance else away[-1] * LEVEL)
        steps = np.diff(away, axis=0)
        along = -(away[:-1] * steps).sum(axis=1) / np.maximum(length(steps) ** 2, 1e-30)
        nearest = away[:-1] + steps * np.clip(along, 0, 1)[:, None]
        return np.asarray(nearest[length(nearest).argmin()])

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
    def _standing(self) -> Standing:
        return standing(self.intent.scene)

    @cached_property
    def _marks(self) -> set[int]:
        """The numbers of the target and, for a push along the ground, of what bears it."""
        target, numbers = self.intent.target, self.intent.scene.numbers
        if target is None:
            return set()
        return set(numbers[bearers(self._standing if self.intent.slides else [], target)].tolist())

    @cached_property
    def _past_saving(self) -> Array:
        """[C] the cosine of the lean from which each of the chain cannot rock back."""
        bodies = (self.intent.scene.bodies[k] for k in self.chain)
        heading = self.intent.heading
        balance = [np.arctan2(body.reach(heading), body.reach(-UP)) for body in bodies]
        return np.cos(np.maximum(np.add(balance, 0.2), TIPPED))

    @property
    def _harder(self) -> str:
        if self.push.speed is None:
            return "check its size, material and neighbours"
        return "raise 'speed', or leave it out to have one found"

    def _start(self, rollout: Rollout) -> int:
        return int(np.searchsorted(rollout.times, self.push.at_s + 1e-9)) - 1

    def _way(self, rollout: Rollout, index: int | None = None) -> Array:
        """[S,3] a body's places since the push."""
        index = self.intent.index if index is None else index
        return rollout.positions[self._start(rollout) :, index]

    def _tilts(self, rollout: Rollout) -> Array:
        return tilts(rollout, self._start(rollout))

    def _touched(self, rollout: Rollout) -> list[tuple[Contact, int]]:
        """The body's contacts since the push, each with the other's number."""
        own, since = self.body.number, (c for c in rollout.contacts if c.time >= self.push.at_s)
        return [(c, c.object + c.other - own) for c in since if own in (c.object, c.other)]

    def _blocked(self, rollout: Rollout) -> str | None:
        scene = self.intent.scene
        for _, number in self._touched(rollout):
            if number and number not in self._marks:
                blocker = scene.bodies[scene.index(number)].label
                return f"{blocker} is in the way; aim at that, or throw over it"
        way = self._way(rollout)
        if self.intent.slides and way[-1, 1] < min(way[0, 1], 0) - self.body.shape.radius:
            return "it falls off the edge first; throw it, or choose a nearer goal"
        return None

    def _missed_target(self, rollout: Rollout, other: Body) -> str:
        way, body = self._way(rollout), self.body
        apart = self._way(rollout, self.intent.target) - way
        gaps = length(apart * LEVEL)
        nearest = int(gaps.argmin())
        toward = unit(apart[nearest] * LEVEL)
        gap = max(gaps[nearest] - body.reach(toward) - other.reach(-toward), 0)
        if blocked := self._blocked(rollout):
            return blocked
        if self.push.action == "topple":
            return f"it falls short of {other.label}; push or throw it instead"
        if abs(apart[nearest, 1]) > body.reach(UP) + other.reach(-UP):
            side = "below" if apart[nearest, 1] > 0 else "above"
            return f"it stays {side} {other.label}; throw it, without a 'speed'"
        if nearest == len(way) - 1 and not rollout.settled:
            return f"it is still on its way to {other.label} at the end; simulate for longer"
        if gaps[-1] > gaps[nearest] + body.shape.radius:
            return f"it passes {other.label} by; change its 'speed' or when it starts"
        return f"it stops {gap:.2g} m short of {other.label}; {self._harder}"

    def _missed_spot(self, rollout: Rollout) -> str | None:
        off = float(length(self.off_spot(rollout)))
        if off <= self.tolerance:
            return None
        if not self.intent.entrance:
            return self._blocked(rollout) or f"it misses its spot by {off:.2g} m; choose another"
        cure = "give it a softer material" if rollout.settled else "simulate for longer"
        return f"it ends {off:.2g} m from where it was photographed; {cure}"

    def _down(self, rollout: Rollout, which: list[int]) -> Array:
        heights = np.array([self.intent.scene.bodies[k].reach(-UP) for k in which])
        sunk = self.intent.scene.positions[which, 1] - rollout.positions[-1, which, 1]
        return np.asarray((self._tilts(rollout)[-1, which] > TIPPED) | (sunk > heights))

    def _in_frame(self, rollout: Rollout) -> float:
        """Whether it stays in the photo, once it is in it, until it has done its part."""
        camera, hit, way = self.intent.scene.camera, self.hit(rollout), self._way(rollout)
        if hit:
            way = way[: int(np.searchsorted(rollout.times, hit.time)) + 1 - self._start(rollout)]
        elif not self.intent.slides:
            way = way[: int(way[:, 1].argmax()) + 1]
        shares = camera.project(way)[0] / (camera.width, camera.height)
        inside: Array = np.abs(shares - 0.5).max(axis=1) < 0.5 - MARGIN
        return float(inside[inside.argmax() :].all() or not inside.any())

    def _clear(self, rollout: Rollout) -> float:
        """Whether it reads on screen: what should move, moves by about its own size."""
        intent, action = self.intent, self.push.action
        if intent.spot is not None or action in ("drop", "topple") or not self.push.aimed:
            return 1.0
        index = intent.index if intent.target is None else intent.target
        body, way = intent.scene.bodies[index], self._way(rollout, index)
        distance = length(way - way[0]).max() / (2 * body.shape.radius)
        if intent.target is None:
            return float(min(distance / 1.5, 1))
        tipped = self._tilts(rollout)[:, index].max() > TIPPED / 2 and distance > 0.15
        toppled = bool(self.chain) and self.fallen(rollout) == 1
        return float(body.spec.fixed or toppled or tipped or distance > 0.7)

    def _tidy(self, rollout: Rollout) -> float:
        """Whether it leaves bystanders alone: until its hit, or throughout if it is toppled."""
        hit, scene = self.hit(rollout), self.intent.scene
        until = hit.time if hit and self.push.action != "topple" else np.inf
        allowed = {0, *scene.numbers[self.chain], *self._marks}
        return float(all(n in allowed for c, n in self._touched(rollout) if c.time < until))
