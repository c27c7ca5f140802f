"""Turns pushes into launches, aiming those that leave it open, and rolls the scene out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..common import Array, Progress, no_progress
from ..scene.rollout import Rollout
from ..scene.scene import Scene
from ..scene.spec import Push, TakeSpec
from ..simulate.launch import Decided, Launch
from ..simulate.rehearsal import Rehearsal
from ..simulate.simulators import SHIPPED, Simulator
from .candidates import given_aim
from .drives import check_drives
from .intent import Intent
from .moves import Aim, launch
from .outcome import Outcome
from .search import Findings, Search
from .staging import above_its_goal, enters, entrance, waiting

MAX_REPAIRS = 3
"""Further whole rollouts, when one does not turn out as its trials did."""
USUAL_SECONDS = 5.0
"""An open-ended take compares its aims over this long, whatever its clip will show."""
PATIENCE = 20.0
"""The most seconds that an open-ended take waits for a push to do its part."""

_FINDINGS: WeakKeyDictionary[Scene, dict[int, tuple[Any, Findings]]] = WeakKeyDictionary()
"""For each scene and push index, the last search, so that takes need not repeat it."""


@dataclass(frozen=True, eq=False)
class Take:
    """A rollout, with the verdicts on its pushes, and the name of the simulator that made it."""

    rollout: Rollout
    simulator: str

    @property
    def pushes(self) -> tuple[dict[str, Any], ...]:
        """The pushes as resolved, in the user's order and fit for JSON."""
        return tuple(verdict.report() for verdict in self.rollout.verdicts)


def direct(
    scene: Scene,
    spec: TakeSpec,
    seconds: float,
    progress: Progress = no_progress,
    simulator: Simulator = SHIPPED,
    open_ended: bool = False,
) -> Take:
    """Pushes resolve in the order of time, each in the scene that the earlier ones have made.

    Args:
        seconds: how long to simulate, unless everything comes to rest sooner.
        open_ended: go on past `seconds` until the pushes have done their part. The aims then do
            not depend on `seconds`.
    """
    check_drives(scene, spec.pushes)
    last = max((push.end_s for push in spec.pushes), default=0)
    limit = last + PATIENCE if open_ended else seconds
    return _Director(scene, spec, limit, progress, simulator).take(seconds, open_ended)


class _Director:
    """Resolves pushes into launches within `limit` seconds. State is keyed by push index."""

    def __init__(
        self, scene: Scene, spec: TakeSpec, limit: float, progress: Progress, simulator: Simulator
    ) -> None:
        self.scene, self.spec, self.limit, self.simulator = scene, spec, limit, simulator
        self.outcomes: dict[int, Outcome] = {}
        self.aims: dict[int, list[Aim]] = {}
        self.fair: dict[int, set[Aim]] = {}
        """The aims that did well in their trials."""
        self.entrances: dict[int, tuple[Aim, Array]] = {}
        """Each one's aim, and the place [3] in which it is to end."""
        self._rehearsal = Rehearsal()
        self._findings = _FINDINGS.setdefault(scene, {})
        self.progress: Progress = lambda share: progress(
            (len(self.aims) + share) / (len(spec.pushes) + 1)
        )

    def take(self, seconds: float, open_ended: bool) -> Take:
        pushes = self.spec.pushes
        order = sorted(range(len(pushes)), key=lambda place: _priority(pushes[place]))
        self._stage(order)
        for place in order:
            self._aim(place)
        searched = any(given_aim(each.intent) is None for each in self.outcomes.values())
        repairable = searched or (pushes and self.spec.variation)
        rollout = self._repaired(USUAL_SECONDS if open_ended and repairable else seconds)
        if rollout.duration < seconds - 1e-9 and not rollout.settled:
            rollout = self._rolled_out(seconds)
        verdicts = tuple(
            self.outcomes[place].verdict(rollout, self._launch(place))
            for place in range(len(pushes))
        )
        return Take(replace(rollout, verdicts=verdicts), self.simulator.name)

    def _stage(self, order: list[int]) -> None:
        """Only a body's first push decides where it starts."""
        pushes, staged = self.spec.pushes, set()
        for place in order:
            push, index = pushes[place], Intent.of(pushes[place], self.scene).index
            if index in staged:
                continue
            staged.add(index)
            if enters(self.scene, push):
                if push.aimed or self.scene.bodies[index].spec.breaks:
                    self.scene = above_its_goal(self.scene, push)
                else:
                    take = self.spec.variation, self._random(place)
                    home = self.scene.bodies[index].position
                    span = float(np.clip(self.limit - push.at_s, 1e-3, USUAL_SECONDS))
                    self.scene, aim = entrance(
                        self.scene, push, self.simulator.roll_out, span, take, self.progress
                    )
                    self.entrances[place] = aim, home
            self.scene = waiting(self.scene, push)

    def _aim(self, place: int) -> None:
        push, others = self.spec.pushes[place], self._launches(without=place)
        intent = Intent.of(push, self._scene_at(others, min(push.at_s, self.limit)))
        own = [p.at_s for p in self.spec.pushes if self.scene.index(p.object) == intent.index]
        intent = replace(intent, until=min((t for t in own if t > push.at_s), default=math.inf))
        if place in self.entrances:
            aim, home = self.entrances[place]
            intent = replace(intent, spot=home if len(own) == 1 else None, entrance=True)
            self.outcomes[place], self.aims[place] = Outcome(intent), [aim]
            return

        def trials(
            launches: Sequence[Launch], seconds: float, decided: Decided | None
        ) -> list[Rollout]:
            variants = [[*others, each] for each in launches]
            return self.simulator.try_out(
                self.scene,
                variants,
                seconds,
                self.progress,
                decided=decided,
                rehearsal=self._rehearsal,
            )

        search = Search(intent, trials, self.limit)
        aims = self._ranked(search, place, others)
        if self.spec.variation:
            aims = search.takes(aims[0], self.spec.variation, self._random(place))
        self.outcomes[place], self.aims[place], self.fair[place] = search.outcome, aims, search.fair

    def _ranked(self, search: Search, place: int, others: list[Launch]) -> list[Aim]:
        """Ranks a push's aims, unless an earlier take has done so in the same circumstances."""
        circumstances = (
            self.simulator.try_out,
            self.limit,
            [push.model_dump() for push in self.spec.pushes],
            [each.key for each in others],
            [
                (*body.position, *body.rotation.flat, *body.velocity, body.spec)
                for body in (*self.scene.bodies, *search.intent.scene.bodies)
            ],
        )
        if place not in self._findings or self._findings[place][0] != circumstances:
            self._findings[place] = circumstances, search.findings()
        return search.go_on_from(self._findings[place][1])

    def _repaired(self, seconds: float) -> Rollout:
        """A push that misses is aimed again among all the others, or falls back on its next aim."""
        tried, again = [], set()
        for repair in range(MAX_REPAIRS + 1):
            rollout = self._rolled_out(seconds)
            missed = [p for p, each in self.outcomes.items() if each.fault(each.course(rollout))]
            weak = [place for place in self._left_standing(rollout) if place not in missed]
            tried.append(((len(missed), len(weak)), rollout, dict(self.aims), dict(self.outcomes)))
            if repair == MAX_REPAIRS:
                break
            before = {place: aims[0] for place, aims in self.aims.items()}
            for place in missed:
                if place not in again and place != list(self.aims)[-1]:
                    again.add(place)
                    self._aim(place)
                elif len(self.aims[place]) > 1:
                    self.aims[place] = self.aims[place][1:]
            for place in weak:
                if self.fair[place].intersection(self.aims[place][1:2]):
                    self.aims[place] = self.aims[place][1:]
            if all(aims[0] == before[place] for place, aims in self.aims.items()):
                break
        _, rollout, self.aims, self.outcomes = min(tried, key=lambda each: each[0])
        return rollout

    def _rolled_out(self, seconds: float) -> Rollout:
        """Simulates for `seconds`, and then ever longer while a push is unfinished."""
        while True:
            (rollout,) = self.simulator.roll_out(
                self.scene, [self._launches()], seconds, self.progress
            )
            outcomes = self.outcomes.values()
            starts = [each.push.end_s for each in outcomes if each.unfinished(each.course(rollout))]
            if seconds >= self.limit or not starts:
                return rollout
            seconds = min(max(starts) + max(2 * (seconds - max(starts)), 1), self.limit)

    def _left_standing(self, rollout: Rollout) -> list[int]:
        """The pushes that brought a row or a stack down in their trial, and now do not."""
        return [
            place
            for place, fair in self.fair.items()
            if self.aims[place][0] in fair
            and self.outcomes[place].fallen(self.outcomes[place].course(rollout)) < 1
        ]

    def _random(self, place: int) -> np.random.Generator:
        return np.random.default_rng([self.spec.seed, place])

    def _launch(self, place: int) -> Launch:
        return launch(self.outcomes[place].intent, self.aims[place][0])

    def _launches(self, without: int | None = None) -> list[Launch]:
        return [self._launch(place) for place in self.aims if place != without]

    def _scene_at(self, launches: list[Launch], time: float) -> Scene:
        """With the velocities that the bodies have just after `time`."""
        bodies = list(self.scene.bodies)
        if time > 0:
            rollout = self.simulator.roll_out(self.scene, [launches], time, self.progress)[0]
            (before, now), (_, turns) = rollout.sample(np.array([time - 1e-4, time]))
            for k, velocity in enumerate((now - before) / 1e-4):
                bodies[k] = replace(
                    bodies[k], position=now[k], rotation=turns[k], velocity=velocity
                )
        for each in launches:
            if each.time == time:
                bodies[each.body] = replace(bodies[each.body], velocity=each.velocity)
        return replace(self.scene, bodies=tuple(bodies))


def _priority(push: Push) -> tuple[float, bool, bool]:
    """At one time, what needs no aiming comes first, and what has a target that may move, last."""
    to_aim = push.speed is None and not (push.outright or push.driven)
    return push.at_s, to_aim, push.toward is not None
