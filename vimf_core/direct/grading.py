"""How well a trial reads on screen, so that a search can choose among the aims that are met."""

import numpy as np

from ..common import Array
from ..scene.rollout import Rollout
from .course import TIPPED, Course, heights_over_foot
from .outcome import Outcome

MARGIN = 0.02
"""Of the photo's sides. Action nearer to its edge is not in frame."""
CLEAR_PUSH, CLEAR_KNOCK = 1.5, 0.7
"""In its diameters: how far a pushed body should go, and how far its target."""
SLIGHT_KNOCK = 0.15
"""A target that moves by fewer of its diameters than this is not worth a harder push."""
LEAP = 0.25
"""The radii by which a toppled body may leave the ground without any loss."""
CUT_OFF_PENALTY = 6
"""The share of a toppled body that is in frame also counts to this power, as any cut shows."""
CUT_OFF_WORTH = 0.8
"""Even the slightest cut leaves only this share, so that the search looks for an aim without."""
WHOLE_WORTH = 0.6
"""A trial keeps this share of its worth if what could break in it does not."""


def grade(outcome: Outcome, rollout: Rollout) -> float:
    """Returns 0 for a miss, and from 0.5 for what merely does it to 1 for what artists expect."""
    course = outcome.course(rollout)
    if outcome.fault(course):
        return 0.0
    virtues = [each(outcome, course) for each in (Outcome.fallen, _in_frame, _clear, _tidy)]
    worth = float(np.dot((0.25, 0.12, 0.1, 0.03), virtues))
    return 0.5 + worth * (1 if _breaks_as_meant(outcome, course) else WHOLE_WORTH)


def _breaks_as_meant(outcome: Outcome, course: Course) -> bool:
    """Whether its target breaks, or the body if it falls or flies, wherever those can break."""
    intent, broken = outcome.intent, course.rollout.breaks
    if intent.other and intent.other.spec.breaks:
        return intent.target in broken
    return intent.slides or not intent.body.spec.breaks or intent.index in broken


def _in_frame(outcome: Outcome, course: Course) -> float:
    """Whether it stays in the photo, once it is in it, until it has done its part."""
    intent, hit, way = outcome.intent, outcome.hit(course), course.way

    def inside(points: Array, margin: float) -> Array:
        camera = intent.scene.camera
        shares = camera.project(points)[0] / (camera.width, camera.height)
        return np.asarray(np.abs(shares - 0.5).max(axis=1) < 0.5 - margin)

    if outcome.topples_alone:
        points = intent.body.shape.outer_particles.points
        lying = points @ course.rollout.rotations[-1, intent.index].T + way[-1]
        # What the photo already cuts off cannot be asked to come into it.
        shown = max(inside(intent.body.placed(points), 0).mean(), 0.5)
        share = min(inside(lying, 0).mean() / shown, 1)
        return float(share + share**CUT_OFF_PENALTY) / 2 * (1 if share == 1 else CUT_OFF_WORTH)
    if hit:
        way = way[: course.step_at(hit.time) + 1]
    elif not intent.slides:
        way = way[: int(way[:, 1].argmax()) + 1]
    seen = inside(way, MARGIN)
    return float(seen[seen.argmax() :].all() or not seen.any())


def _clear(outcome: Outcome, course: Course) -> float:
    """Whether it reads on screen: what should move, moves by about its own size."""
    intent, push = outcome.intent, outcome.push
    if outcome.topples_alone:
        # A topple that leaps into the air is a somersault.
        ups = course.rollout.rotations[-len(course.way) :, intent.index, 1]
        feet = course.way[:, 1] - heights_over_foot(intent.body, ups)
        return float(np.clip(2 - (feet.max() - feet[0]) / (LEAP * intent.body.shape.radius), 0, 1))
    if intent.spot is not None or push.action in ("drop", "topple") or not push.aimed:
        return 1.0
    if intent.target is None:
        return 1.0 if push.action == "throw" else min(course.travel(intent.index) / CLEAR_PUSH, 1)
    target, travel = intent.scene.bodies[intent.target], course.travel(intent.target)
    tipped = course.tilts[:, intent.target].max() > TIPPED / 2 and travel > SLIGHT_KNOCK
    toppled = bool(outcome.chain) and outcome.fallen(course) == 1
    if target.spec.fixed or target.spec.held or toppled or tipped:
        return 1.0
    return min(travel / CLEAR_KNOCK, 1) * (travel > SLIGHT_KNOCK)


def _tidy(outcome: Outcome, course: Course) -> float:
    """Whether it leaves bystanders alone: until its hit, or throughout if it is toppled."""
    hit = outcome.hit(course)
    until = hit.time if hit and outcome.push.action != "topple" else np.inf
    allowed = {0, *outcome.intent.scene.numbers[outcome.chain], *outcome.marks}
    allowed |= {body.number for body in outcome.intent.scene.bodies if body.grains is not None}
    return float(all(n in allowed for contact, n in course.touched if contact.time < until))
