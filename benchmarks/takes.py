"""Entrances, and takes of one shot: python benchmarks/takes.py [SCENES] [TAKES] [SEED]"""

import sys
import time
from dataclasses import replace
from itertools import combinations

import numpy as np
from common import print_table
from still_lifes import observed, still_life

from vimf_core.common import length
from vimf_core.direct.direct import direct
from vimf_core.example import EXAMPLE_SHOT
from vimf_core.example.studio import nearest_bodies
from vimf_core.lift.lift import lift
from vimf_core.lift.placement.overlap import supports
from vimf_core.lift.shot import scene_of
from vimf_core.scene.files import read_shot
from vimf_core.scene.framing import make_clip
from vimf_core.scene.scene import Scene
from vimf_core.scene.spec import LiftSpec, Push, Shot, TakeSpec


def entrance(seed: int, number: int) -> tuple[float, bool, bool]:
    """How far off it ends, in sizes; whether it starts off screen; whether it lost its bounce."""
    random = np.random.default_rng([seed, number])
    labels = observed(still_life(seed, number), random)[0]
    scene = lift(np.zeros((*labels.shape, 3), np.uint8), labels, None, LiftSpec())
    free = sorted(set(range(len(scene.bodies))) - {under for _, under in supports(scene)})
    body = scene.bodies[k := random.choice(free)]
    rollout = direct(scene, TakeSpec(pushes=(Push(object=body.number, action="drop"),)), 5).rollout
    start = rollout.scene
    shown = nearest_bodies(
        start.camera.resized(160, 160), start.shapes, start.positions, start.rotations
    )[0]
    off = length(rollout.positions[-1, k] - body.position) / body.shape.size.max()
    return float(off), not (shown == k).any(), start.notes != scene.notes


def takes(count: int) -> list[object]:
    shot = read_shot(EXAMPLE_SHOT)
    scene, met, fallen, seen = scene_of(shot, EXAMPLE_SHOT.parent), 0, 0, []
    for seed in range(count):
        rollout = direct(scene, shot.model_copy(update={"seed": seed, "variation": 1}), 5).rollout
        met += not any(verdict.fault for verdict in rollout.verdicts)
        fallen += bool((rollout.rotations[-1, 1:, 1, 1] < 0.77).all())
        clip = make_clip(rollout, shot.video)
        seen.append(clip.cameras[0].project(clip.poses[0])[0])
    apart = [np.nanmax(length(one - other)) for one, other in combinations(seen, 2)]
    return [
        count,
        met,
        fallen,
        " / ".join(f"{value:.0f}" for value in np.percentile(apart, [50, 5])),
    ]


def cpu_seconds(scene: Scene, spec: TakeSpec) -> float:
    start = time.process_time()
    direct(scene, spec, 5, open_ended=True)
    return time.process_time() - start


def costs() -> list[str]:
    """Times a ball that is pushed at a box five times a second, and takes of the example."""
    ball = {"shape": "sphere", "size": [0.06] * 3, "position": [0, 0.03, 0]}
    box = {"shape": "box", "size": [0.1] * 3, "position": [0.3, 0.05, 0]}
    plain = scene_of(Shot.model_validate({"bodies": [ball, box]}), EXAMPLE_SHOT.parent)
    pushes = tuple(Push(object=1, toward=2, at_s=0.2 * k) for k in range(20))
    shot, rows = read_shot(EXAMPLE_SHOT), []
    example = scene_of(shot, EXAMPLE_SHOT.parent)
    for seed in range(0, 10, 2):
        # A copy of a scene shares no search with it.
        fresh = replace(example)
        specs = [shot.model_copy(update={"seed": seed + k, "variation": 1}) for k in range(2)]
        pushed = [cpu_seconds(replace(plain), TakeSpec(pushes=pushes[:n])) for n in (2, 20)]
        rows.append(pushed + [cpu_seconds(fresh, spec) for spec in specs])
    return [f"{seconds:.3f}" for seconds in np.median(rows, axis=0)]


def main(scenes: str = "60", count: str = "200", seed: str = "1") -> None:
    off, hidden, softened = np.array([entrance(int(seed), n) for n in range(int(scenes))]).T
    print_table(
        ["Entrances", "End within 2%", "Median miss", "Start off screen", "Lost their bounce"],
        [
            [
                scenes,
                f"{np.mean(off < 0.02):.0%}",
                f"{np.median(off):.2%}",
                f"{hidden.mean():.0%}",
                f"{softened.mean():.0%}",
            ]
        ],
    )
    print_table(
        ["Takes", "Met", "Whole row down", "Pixels between two takes: median / 5th percentile"],
        [takes(int(count))],
    )
    print_table(["CPU seconds of 2 pushes", "of 20", "A first take", "A further take"], [costs()])


if __name__ == "__main__":
    main(*sys.argv[1:])
