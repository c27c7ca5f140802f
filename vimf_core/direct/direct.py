"""Turns pushes into launches, searching for any missing speed, and rolls the scene out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ..common import GRAVITY, UP, Progress, no_progress
from ..scene.rollout import Rollout
from ..scene.scene import Scene
from ..scene.spec import Push, TakeSpec
from ..simulate.launch import Launch, RollOut
from ..simulate.simulators import SHIPPED, Simulator
from .intent import Intent

SEARCH_TIME = 16.0
"""How long a trial push is followed, in units of sqrt(size / g)."""
DROP_HEIGHT = 3.0
"""In sizes of a resting object that is to be dropped."""
SPEED_VARIATION = 0.3
HEADING_VARIATION = np.radians(8)


@dataclass(frozen=True, eq=False)
class Take:
    """A rollout, and its pushes as resolved, in the user's order and fit for JSON."""

    rollout: Rollout
    simulator: str
    pushes: tuple[dict[str, Any], ...] = ()


def direct(
    scene: Scene,
    spec: TakeSpec,
    seconds: float,
    progress: Progress = no_progress,
    simulator: Simulator = SHIPPED,
) -> Take:
    """Pushes resolve in the order of time, each in the scene that the earlier ones have made."""
    pushes = spec.pushes
    for push in pushes:
        scene = _staged(scene, push)
    jitters = spec.variation * np.random.default_rng(spec.seed).uniform(-1, 1, (len(pushes), 2))
    intents: dict[int, Intent] = {}
    launches: dict[int, Launch] = {}

    def stage(share: float) -> None:
        progress((len(launches) + share) / (len(pushes) + 1))

    # Pushes that give their speed come first, so that a search takes them into account.
    for place in sorted(range(len(pushes)), key=lambda p: (pushes[p].at_s, not pushes[p].speed)):
        push, earlier = pushes[place], list(launches.values())
        intent = Intent.of(
            push, _scene_at(simulator.roll_out, scene, earlier, min(push.at_s, seconds), stage)
        )
        turn = Rotation.from_euler("y", HEADING_VARIATION * jitters[place, 0])
        intents[place] = intent = replace(intent, heading=turn.apply(intent.heading))
        speed = (
            _search(simulator.try_out, scene, intent, earlier, seconds, stage)
            if push.speed is None
            else push.speed
        )
        if push.outright:
            zoom = 1 + SPEED_VARIATION * jitters[place, 1]
            motion = tuple(zoom * turn.apply(vector) for vector in intent.motion(0))
        else:
            motion = intent.motion(speed * (1 + SPEED_VARIATION * jitters[place, 1]))
        launches[place] = Launch(intent.index, push.at_s, *motion)
    rollout = simulator.roll_out(scene, [list(launches.values())], seconds, stage)[0]
    return Take(
        rollout,
        simulator.name,
        tuple(_resolved(intents[p], launches[p], rollout) for p in sorted(intents)),
    )


def _staged(scene: Scene, push: Push) -> Scene:
    """Lifts what rests and is to be dropped, and holds what is in the air until its push."""
    index = Intent.of(push, scene).index
    body = scene.bodies[index]
    still = not (body.velocity.any() or body.spin.any())
    in_air = not body.resting and body.clearance > 0.05 * body.shape.radius
    if push.action == "drop" and not push.outright and body.clearance <= 0.05 * body.shape.radius:
        start = body.position
        if push.toward is not None:
            target = scene.bodies[scene.index(push.toward)]
            start = target.position + UP * (target.reach(UP) + body.reach(-UP))
        body = body.moved(start - body.position + UP * DROP_HEIGHT * body.shape.size.max())
        in_air = True
    if in_air and still and push.at_s > 0 and push.action in ("drop", "throw"):
        body = replace(body, resting=True)
    return replace(scene, bodies=(*scene.bodies[:index], body, *scene.bodies[index + 1 :]))


def _scene_at(
    roll_out: RollOut, scene: Scene, launches: list[Launch], time: float, progress: Progress
) -> Scene:
    if time == 0:
        return scene
    positions, rotations = roll_out(scene, [launches], time, progress)[0].sample(np.array([time]))
    poses = zip(scene.bodies, positions[0], rotations[0], strict=True)
    return replace(scene, bodies=tuple(replace(b, position=p, rotation=r) for b, p, r in poses))


def _search(
    roll_out: RollOut,
    scene: Scene,
    intent: Intent,
    earlier: list[Launch],
    seconds: float,
    progress: Progress,
) -> float:
    """A gentle speed that does it with room to spare, from one batch of trial rollouts."""
    speeds, start = intent.speeds_to_try(), intent.push.at_s
    if len(speeds) == 1 or start >= seconds:
        return float(speeds[0])
    trials = [[*earlier, Launch(intent.index, start, *intent.motion(speed))] for speed in speeds]
    horizon = start + SEARCH_TIME * np.sqrt(intent.body.shape.size.max() / GRAVITY)
    horizon = min(horizon, max(seconds, start + 1))
    rollouts = roll_out(scene, trials, horizon, progress)
    tests = intent.tidy, intent.convincing, intent.met
    tidy, convincing, met = (np.array([test(rollout) for rollout in rollouts]) for test in tests)
    for works in (convincing & tidy, convincing, met & tidy, met):
        ranked = [*np.flatnonzero(works[:-1] & works[1:]) + 1, *np.flatnonzero(works)]
        # Where only some trials are tidy, rounding in the batch may have tipped one: run it alone.
        doubtful = tidy[works].all() and not tidy.all()
        for i in dict.fromkeys(ranked):
            if not doubtful or intent.tidy(roll_out(scene, [trials[i]], horizon, progress)[0]):
                return float(speeds[i])
    return float(speeds[len(speeds) // 3])


def _resolved(intent: Intent, launch: Launch, rollout: Rollout) -> dict[str, Any]:
    return {
        **intent.push.model_dump(exclude_none=True, mode="json"),
        "object": intent.body.number,
        "speed": round(float(np.linalg.norm(launch.velocity)), 5),
        "velocity": launch.velocity.round(5).tolist(),
        "spin": launch.spin.round(5).tolist(),
        "met": intent.met(rollout),
    }
