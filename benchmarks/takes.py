"""Entrances, and takes of one shot: python benchmarks/takes.py [SCENES] [TAKES] [SEED]"""

import sys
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
from vimf_core.scene.spec import LiftSpec, Push, TakeSpec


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


if __name__ == "__main__":
    main(*sys.argv[1:])
