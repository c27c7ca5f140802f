"""Pendulums against their closed forms, and the time that rigs take: python benchmarks/rigs.py"""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from common import print_table
from engines import poured
from scipy.spatial.transform import Rotation
from scipy.special import ellipk

from vimf_core.common import GRAVITY, Array
from vimf_core.geometry.shapes import primitive
from vimf_core.lift.shot import scene_of
from vimf_core.scene.rollout import Rollout
from vimf_core.scene.scene import Scene
from vimf_core.scene.spec import MAX_GRAINS, Shot, checked
from vimf_core.simulate.simulators import SHIPPED

HOOK = [0, 2, 0]
SECONDS = 5.0


def rigged(*bodies: dict[str, Any]) -> Scene:
    return scene_of(checked(Shot, {"bodies": bodies}, "The shot"), Path())


def simulated(scene: Scene) -> Rollout:
    return SHIPPED.roll_out(scene, [[]], SECONDS, lambda _: None)[0]


def bob(
    metres: float, degrees: float, size: float = 0.05, x: float = 0, **rest: Any
) -> dict[str, Any]:
    """Returns a ball on a string, pulled aside, whose hook is `x` metres beside `HOOK`."""
    way = metres * np.array([np.sin(np.radians(degrees)), -np.cos(np.radians(degrees)), 0])
    hook = np.add(HOOK, (x, 0, 0))
    places = {"position": (hook + way).tolist(), "hangs_from": hook.tolist()}
    return {"shape": "sphere", "size": [size] * 3, **places, **rest}


def period_error(rollout: Rollout, reduced_length: float, degrees: float) -> float:
    """Returns how far the first body's period is from that of a simple pendulum, as a share."""
    times = np.linspace(0, rollout.duration, 20_000)
    crossings = times[1:][np.diff(np.sign(rollout.sample(times)[0][:, 0, 0])) != 0]
    exact = 4 * np.sqrt(reduced_length / GRAVITY) * ellipk(np.sin(np.radians(degrees) / 2) ** 2)
    return float(abs(2 * np.diff(crossings).mean() / exact - 1))


def string_error(metres: float, size: float, degrees: float) -> float:
    rollout = simulated(rigged(bob(metres, degrees, size)))
    return period_error(rollout, metres + 0.1 * size**2 / metres, degrees)


def hinge_error(degrees: float) -> float:
    """A board of 0.4 m swings about its upper edge."""
    board = bob(0.2, degrees) | {"shape": "box", "size": [0.02, 0.4, 0.2], "hangs_from": None}
    board["quaternion"] = Rotation.from_euler("z", degrees, True).as_quat().tolist()
    rollout = simulated(rigged(board | {"hinge": [HOOK, [0, 2, 1]]}))
    return period_error(rollout, ((0.4**2 + 0.02**2) / 12 + 0.2**2) / 0.2, degrees)


def cradle(gap: float = 0) -> Scene:
    """Five balls of 25 mm that lose nothing in a hit hang on 15 cm. The first starts at 30°."""
    return rigged(
        *(bob(0.15, -30 * (k == 0), 0.025, (0.025 + gap) * k, restitution=1) for k in range(5))
    )


def last_swings(gap: float = 0) -> Array:
    """Returns [5] how far each ball of the cradle swings at the end, over the first swing."""
    rollout = simulated(cradle(gap))
    late = rollout.positions[rollout.times > SECONDS - 0.9, :, 0] - (0.025 + gap) * np.arange(5)
    return np.asarray(np.abs(late).max(axis=0) / 0.075)


def berries() -> Scene:
    ball, scene = primitive("sphere", np.full(3, 0.02)), poured(MAX_GRAINS)
    return replace(
        scene, bodies=(*(replace(b, shape=ball) for b in scene.bodies[:-1]), scene.bodies[-1])
    )


def cpu_seconds(scene: Scene) -> str:
    start = time.process_time()
    simulated(scene)
    return f"{time.process_time() - start:.2f}"


if __name__ == "__main__":
    strings = [
        string_error(metres, size, degrees)
        for metres, size in ((1, 0.05), (0.3, 0.05), (1, 0.3))
        for degrees in (5, 30, 80)
    ]
    vase = {"shape": "cylinder", "size": [0.1, 0.25, 0.1], "position": [0, 1, 0], "breaks": True}
    print_table(
        ["Figure", "Measured", "Target"],
        [
            ["A bob's period, from 5° to 80°: worst error", f"{max(strings):.2%}", "1%"],
            ["A hinged board's, from 10° and 60°", f"{max(map(hinge_error, (10, 60))):.2%}", "1%"],
            [
                "Swing left in Newton's cradle after 5 s",
                f"{last_swings()[[0, 4]].min():.1%}",
                "90%",
            ],
            ["CPU seconds for 5 s of that cradle", cpu_seconds(cradle()), 1],
            [
                "of a vase that breaks into 60 shards, with their making",
                cpu_seconds(rigged(vase)),
                5,
            ],
            ["of 300 berries poured into a bowl", cpu_seconds(berries()), 5],
        ],
    )
