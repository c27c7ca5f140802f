"""Decides where pushed bodies start: held in the air, or off screen if they are to enter."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ..common import GRAVITY, UP, Array, Progress, length
from ..lift.placement.overlap import supports
from ..scene.scene import Body, Scene
from ..scene.spec import Push
from ..simulate.launch import RollOut
from .course import TIPPED, tilts
from .intent import LEVEL, Intent
from .moves import GROUND_CLEARANCE, Aim, launch
from .outcome import Outcome

DROP_HEIGHT = 3.0
"""A body that cannot start off screen, as in a view from above, falls this many of its sizes."""
REDUCED_VARIATION = 0.3
"""An entrance that misses with its full variation is tried again with this share of it."""
ENTRY_ENERGY, MAX_DRIFT = 0.5, 0.25
"""A body enters with v² = the first · g · size, and drifts at up to the second · sqrt(g · size)."""
CLOSE_ENOUGH = 0.5
"""An entrance is not corrected further once it misses by under this share of the tolerance."""
MAX_RAISE = 1.5
"""A body is raised by at most this many times its distance from the camera."""
OFF_SCREEN_MARGIN = 0.005
"""A body starts at least this share of the photo outside the frame."""


def enters(scene: Scene, push: Push) -> bool:
    """Tells whether a push drops a supported body, which must then enter from above."""
    index = scene.index(push.object)
    body = scene.bodies[index]
    if push.action != "drop" or push.outright or body.spec.held or body.joint or body.offset[1] > 0:
        return False
    return _supported(scene, index)


def above_its_goal(scene: Scene, push: Push) -> Scene:
    """Returns the scene with an entering body off screen, over its goal or its own place."""
    intent = Intent.of(push, scene)
    body, other = intent.body, intent.other
    place = body.position if intent.goal is None else intent.goal
    if other:
        place = place + UP * (other.extent_along(UP) + body.extent_along(-UP))
    return scene.with_body(_raised(scene, body.moved(place - body.position)))


def waiting(scene: Scene, push: Push) -> Scene:
    """Returns the scene with an airborne body held in place until its late drop or throw."""
    index = scene.index(push.object)
    body = scene.bodies[index]
    still = not (body.resting or body.velocity.any() or body.spin.any())
    late = push.at_s > 0 and push.action in ("drop", "throw")
    if not (still and late) or _supported(scene, index):
        return scene
    return scene.with_body(_with(body, held=True))


def entrance(
    scene: Scene,
    push: Push,
    roll_out: RollOut,
    span: float,
    take: tuple[float, Generator],
    progress: Progress,
) -> tuple[Scene, Aim]:
    """Returns the scene and the aim with which a body falls into frame and ends where it is now.

    Each try lasts at most `span` seconds, and moves the start by the last one's miss. If it
    tumbles, it gets a softer landing.
    """
    (variation, random), index = take, scene.index(push.object)
    body, now = scene.bodies[index], push.model_copy(update={"at_s": 0})
    size = body.shape.size.max()
    higher, *drift = variation * random.uniform((0, -1, -1), 1)
    tries = [(body, share) for share in ((1, REDUCED_VARIATION, 0) if variation else (0,))]
    if body.spec.restitution is None:
        tries.append((_with(body, restitution=0.0), 0))
    # By default it has already fallen a little, or the clip would open on nothing for long.
    speed = np.sqrt(ENTRY_ENERGY * GRAVITY * size) if push.speed is None else push.speed
    results = []
    for tried, share in tries:
        sideways = share * MAX_DRIFT * np.sqrt(GRAVITY * size) * np.array(drift)
        aim, shift = Aim(speed, drift=tuple(sideways)), np.zeros(3)
        for _ in range(3):
            start = _raised(scene, tried.moved(shift)).moved(UP * (share * higher * size))
            staged = scene.with_body(start)
            intent = replace(Intent.of(now, staged), spot=body.position, entrance=True)
            rollout = roll_out(staged, [[launch(intent, aim)]], span, progress)[0]
            outcome = Outcome(intent)
            off = outcome.course(rollout).off_spot
            fell = body.shape.kind != "sphere" and tilts(rollout)[-1, index] > TIPPED / 4
            results.append((fell, float(length(off)) / outcome.tolerance, staged, aim))
            if fell or results[-1][1] < CLOSE_ENOUGH or abs(off[1]) > outcome.tolerance:
                break
            shift = shift - off * LEVEL
        if min(result[:2] for result in results) < (False, 1):
            break
    _, _, staged, aim = min(results, key=lambda result: (result[1] > 1, *result[:2]))
    if staged.bodies[index].spec != body.spec:
        note = f"Took the bounce out of {body.label}, so that it lands in its place."
        staged = replace(staged, notes=(*staged.notes, note))
    return staged, aim


def _supported(scene: Scene, index: int) -> bool:
    body = scene.bodies[index]
    low = body.clearance <= GROUND_CLEARANCE * body.shape.radius and scene.surroundings.covers(
        body.position
    )
    if low or (body.stands_on and body.resting):
        return True
    return any(k == index for k, _ in supports(scene))


def _with(body: Body, **settings: object) -> Body:
    return replace(body, spec=body.spec.model_copy(update=settings))


def _raised(scene: Scene, body: Body) -> Body:
    """Returns the body, raised until it is just out of the photo's frame."""
    camera, size = scene.camera, float(body.shape.size.max())
    distance = float(length(camera.position - body.position))
    heights = np.linspace(0.5 * size, max(MAX_RAISE * distance, size), 300)
    corners: Array = body.placed(body.shape.bounds) + heights[:, None, None] * UP
    shares = camera.project(corners)[0] / (camera.width, camera.height)
    gone = np.maximum(-shares.max(axis=1), shares.min(axis=1) - 1).max(axis=1) > OFF_SCREEN_MARGIN
    return body.moved(
        UP * (heights[gone][0] if gone.any() else min(DROP_HEIGHT * size, distance / 2))
    )
