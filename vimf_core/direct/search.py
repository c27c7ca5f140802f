"""Finds the gentlest aim that reliably does what a push asks, with batches of trial rollouts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..common import GRAVITY, Array, length
from ..scene.rollout import Rollout
from ..simulate.launch import Decided, Launch
from .candidates import given_aim, hardest_slide, ladder, varied, wide
from .grading import grade
from .intent import LEVEL, Intent
from .moves import Aim, fall_seconds, launch, way_to_goal
from .rigged_outcomes import outcome_of

Trials = Callable[[Sequence[Launch], float, Decided | None], list[Rollout]]
"""Launches, each to be tried by itself among the other pushes, and how long -> rollouts."""

WORK = 8000
"""What one push's search may spend, in steps times moving bodies. It is no time, so that every
machine finds the same aim."""
MESH_WORK = 4
"""A step of a mesh, over that of a primitive."""
WIDE = 32
FINALISTS = 3
NUDGES = 3
NUDGE = 0.12
"""The variation that a reliable aim survives."""
FAIR = 0.96
"""A grade that will do once the work is spent."""
GOOD = 0.98
"""A grade that is not worth a wider search."""
TAKES = (1.0, 1.0, 1.0, 0.8, 0.6, 0.4, 0.2)
"""The shares of the variation that are drawn for a take. The first that still works is used."""


class Findings(NamedTuple):
    """A search's ranked aims, the grades of all that it tried, its work, and its trials' number."""

    aims: list[Aim]
    graded: dict[Aim, float]
    spent: int
    trials: int


class Search:
    """No trial runs past `seconds`, or past the body's next push."""

    def __init__(self, intent: Intent, trials: Trials, seconds: float) -> None:
        self.intent, self.trials, self.seconds = intent, trials, min(seconds, intent.until)
        self.outcome = outcome_of(intent)
        self._spent = self._count = 0
        self._graded: dict[Aim, float] = {}

    def findings(self) -> Findings:
        return Findings(self.ranked(), dict(self._graded), self._spent, self._count)

    def go_on_from(self, findings: Findings) -> list[Aim]:
        """Takes over from a search for the same intent, and returns its ranked aims."""
        self._graded = dict(findings.graded)
        self._spent, self._count = findings.spent, findings.trials
        return list(findings.aims)

    def ranked(self) -> list[Aim]:
        """The best aim, and then those to fall back on."""
        intent = self.intent
        if aim := given_aim(intent):
            return [aim]
        rungs = ladder(intent, self.outcome.chain)
        if intent.push.at_s >= self.seconds:
            return rungs[:1]
        if intent.spot is not None and intent.slides:
            return [self._onto_spot(rungs[0])]
        grades = np.zeros(0)
        while len(grades) < len(rungs):
            # Three good ones in a row end the search, so a batch only has to complete them.
            lacking = 3 - np.cumprod(grades[:-3:-1] >= GOOD).sum()
            batch = rungs[len(grades) :][: np.clip(self._affordable, 1, lacking)]
            grades = np.append(grades, self._grades(batch))
            steady = _steadiness(grades) if len(rungs) > 1 else grades
            # Steadily leaving a tower standing is worse than bringing it down with luck.
            aims = [rungs[i] for i in np.lexsort((-steady.round(3), grades < FAIR)) if grades[i]]
            if steady.max() >= GOOD or (grades.max() >= FAIR and not self._affordable):
                return aims
        count = min(WIDE, 2 * self._affordable // 3 if aims else max(self._affordable, 8))
        others = wide(intent, rungs, count)
        everything, grades = rungs + others, np.append(grades, self._grades(others))
        costs = np.array([self._effort(aim) for aim in everything])
        order = [everything[i] for i in np.lexsort((costs, -grades.round(2))) if grades[i]]
        if not order:
            return [rungs[len(rungs) // 2]]
        graded = {aim: round(got, 2) for aim, got in self._graded.items()}
        finalists = sorted(dict.fromkeys(aims[:1] + order[:FINALISTS]), key=lambda a: -graded[a])
        finalists = finalists[: max(self._affordable // NUDGES, 1)]
        if len(finalists) == 1:
            return list(dict.fromkeys(finalists + order))
        random = np.random.default_rng(0)
        nudged = [varied(intent, aim, NUDGE, random) for aim in finalists for _ in range(NUDGES)]
        worth = self._grades(nudged).reshape(-1, NUDGES).mean(axis=1) / 2
        worth += [graded[aim] for aim in finalists]
        return [finalists[i] for i in np.argsort(-worth.round(2), kind="stable")]

    def takes(self, aim: Aim, variation: float, random: Generator) -> list[Aim]:
        """Other takes that do as well as `aim`, and then that itself."""
        if self.intent.push.driven:
            return [aim]
        others = [varied(self.intent, aim, variation * share, random) for share in TAKES]
        if self.intent.push.outright or self.intent.swings or self.intent.push.at_s >= self.seconds:
            return others[:1]
        if self.intent.spot is not None and self.intent.slides:
            return [self._onto_spot(others[0], close=0.7), aim]
        first = int(np.clip(self._affordable, 1, 2))
        for batch in (others[:first], others[first:]):
            grades = self._grades(batch if aim in self._graded else [*batch, aim])
            own = self._graded[aim]
            if good := [a for a, got in zip(batch, grades, strict=False) if got >= own - 0.04]:
                return [*good, aim]
        return [aim]

    @property
    def fair(self) -> set[Aim]:
        """The aims that did well in their trials."""
        return {aim for aim, got in self._graded.items() if got >= FAIR}

    @property
    def _affordable(self) -> int:
        """How many more trials like those so far."""
        if not self._spent:
            meshes = sum(self.intent.scene.shapes[k].kind == "mesh" for k in self.outcome.chain)
            return 1 if meshes > 1 else WIDE
        return max(WORK - self._spent, 0) * self._count // self._spent

    def _grades(self, aims: list[Aim]) -> Array:
        grades = [grade(self.outcome, each) for each in (self._tried(aims) if aims else ())]
        self._graded.update(zip(aims, grades, strict=True))
        return np.array(grades)

    def _tried(self, aims: list[Aim]) -> list[Rollout]:
        until = min(self.intent.push.at_s + self._span(aims), self.seconds)
        rollouts = self.trials([launch(self.intent, a) for a in aims], until, self.outcome.decided)
        self._count += len(aims)
        costs = [MESH_WORK if shape.kind == "mesh" else 1 for shape in self.intent.scene.shapes]
        for rollout in rollouts:
            self._spent += int(np.sum(costs * (length(np.diff(rollout.positions, axis=0)) > 0)))
        return rollouts

    def _span(self, aims: list[Aim]) -> float:
        """Seconds from the push in which its outcome shows."""
        intent, action = self.intent, self.intent.push.action
        settling = (6 + 1.5 * len(self.outcome.chain)) * intent.time_unit
        if intent.slides and intent.spot is not None:
            # An even slowing takes twice as long as the first speed would.
            slowest = max(min(aim.speed for aim in aims), 1e-9)
            return 3 * way_to_goal(intent)[0] / slowest + settling
        if action == "drop":
            return fall_seconds(intent, 0) + settling
        if action == "throw":
            flight = max(2 * aim.speed * np.sin(aim.loft or np.pi / 4) / GRAVITY for aim in aims)
            return float(flight + np.sqrt(2 * max(intent.body.clearance, 0) / GRAVITY) + settling)
        if intent.other and action != "topple":
            usual = max(float(np.median([aim.speed for aim in aims])), 1e-9)
            return min(2 * way_to_goal(intent)[0] / usual, 30 * intent.time_unit) + settling
        return settling + (2 if len(self.outcome.chain) > 1 else 10) * intent.time_unit

    def _effort(self, aim: Aim) -> float:
        """Trick shots count as harder than plain ones."""
        speed = float(length(launch(self.intent, aim).velocity))
        return speed * (1 + abs(aim.turn) + abs(aim.curve))

    def _onto_spot(self, aim: Aim, close: float = 0.1) -> Aim:
        """Corrects speed and heading by where it stops, until that is `close` tolerances off."""
        intent, best = self.intent, (np.inf, aim)
        wanted = (intent.spot - intent.body.position) * LEVEL
        for tries in range(4):
            aims = [
                aim._replace(speed=aim.speed * scale) for scale in (1, 0.8, 1.25)[: 1 + 2 * tries]
            ]
            courses = [self.outcome.course(rollout) for rollout in self._tried(aims)]
            offs = np.array([course.off_spot * LEVEL for course in courses])
            nearest = int(length(offs).argmin())
            aim, off = aims[nearest], offs[nearest]
            best = min(best, (float(length(off)), aim))
            # Where it is when the simulation ends says nothing of where it would stop.
            cut_off = courses[nearest].open_ended and courses[nearest].times[-1] >= self.seconds
            if best[0] < close * self.outcome.tolerance or (cut_off and not courses[nearest].stop):
                break
            went = wanted + off
            scale = np.clip(length(wanted) / max(length(went), 1e-12), 0.2, 5) ** 0.55
            astray = np.arctan2(np.cross(went, wanted)[1], went @ wanted)
            speed = min(aim.speed * scale, hardest_slide(intent))
            aim = aim._replace(speed=speed, turn=aim.turn + np.clip(astray, -0.5, 0.5))
        return best[1]


def _steadiness(grades: Array) -> Array:
    """[N] -> [N]: an aim is as reliable as its neighbours, above all the gentler one."""
    beside = np.pad(grades, 1)
    return (
        0.2 * grades + 0.6 * np.minimum(grades, beside[:-2]) + 0.2 * np.minimum(grades, beside[2:])
    )
