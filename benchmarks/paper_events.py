"""Whether plain things, and the seven example scenarios, happen under a simulator.

python benchmarks/paper_events.py SIMULATOR
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from multiprocessing import Pool

import numpy as np
import torch
from common import print_table
from scipy.spatial.transform import Rotation

from vimf_core.common import UP, Array, length, no_progress
from vimf_core.direct.course import TIPPED
from vimf_core.direct.shot import filmed
from vimf_core.example.scenarios import SCENARIOS
from vimf_core.geometry.camera import Camera
from vimf_core.geometry.shapes import primitive
from vimf_core.lift.shot import scene_of
from vimf_core.scene.files import read_shot
from vimf_core.scene.rollout import Rollout
from vimf_core.scene.scene import Body, Scene
from vimf_core.simulate.simulators import Simulator, load_simulator

SIZE = 0.1
"""The plain bodies are this many metres long."""
SECONDS = 3.0
STILL = 0.02
"""A body rests if no corner of it strays by this share of its size."""
IN_PLACE = 0.03
"""A body lies on the ground if it is within this share of its size of it."""
DOMINO = (0.18, 1, 0.5)

Result = tuple[bool, str]
"""A result says whether the thing happened, and gives its figures."""


def standing(kind: str, size: tuple[float, ...], x: float = 0, floor: float = 0) -> Body:
    """Returns a body that is awake. Its size and its place are in units of `SIZE`."""
    shape = primitive(kind, np.array(size) * SIZE)
    return Body(0, shape, np.array([x, floor + size[1] / 2, 0]) * SIZE)


def run(simulator: Simulator, bodies: list[Body], seconds: float) -> Rollout:
    numbered = tuple(replace(body, number=number) for number, body in enumerate(bodies, 1))
    scene = Scene(Camera.from_lens(64, 64), numbered)
    return simulator.roll_out(scene, [[]], seconds, no_progress)[0]


def strayed(rollout: Rollout, since: float) -> float:
    """Returns the furthest that any corner goes after a time, in units of `SIZE`."""
    positions, rotations = rollout.sample(np.linspace(since, max(since, rollout.duration)))
    shapes = enumerate(rollout.scene.shapes)
    ways = [shape.bounds @ rotations[:, k].mT + positions[:, k, None] for k, shape in shapes]
    return max(float(length(way - way[0]).max()) for way in ways) / SIZE


def tipped(rollout: Rollout) -> Array:
    """Tells which bodies [K] have tipped over by the end."""
    return (rollout.rotations[-1] @ rollout.rotations[0].mT)[:, 1, 1] < np.cos(TIPPED)


def rests(bodies: list[Body], simulator: Simulator, seconds: float = SECONDS) -> Result:
    """Also gives the figure for a simulator that never lets the bodies sleep."""
    awake = replace(simulator, roll_out=partial(simulator.roll_out, sleep=False))  # type: ignore[call-arg]
    drift, unheld = (strayed(run(each, bodies, seconds), 0) for each in (simulator, awake))
    return drift < STILL, f"strays by {drift:.2%} of its size, and by {unheld:.2%} without sleep"


def lands(simulator: Simulator, seconds: float = SECONDS) -> Result:
    turn = Rotation.from_euler("xyz", (20, 30, 10), degrees=True).as_matrix()
    box = replace(standing("box", (1, 0.6, 0.8), floor=2), rotation=turn)
    rollout = run(simulator, [box], seconds)
    last = replace(box, position=rollout.positions[-1, 0], rotation=rollout.rotations[-1, 0])
    gap, drift = last.clearance / SIZE, strayed(rollout, seconds / 2)
    figures = f"ends {gap:+.2%} of its size above the ground; strays by {drift:.2%} at the end"
    return abs(gap) < IN_PLACE and drift < STILL, figures


def dominoes(simulator: Simulator, seconds: float = SECONDS) -> Result:
    first, *rest = (standing("box", DOMINO, 0.6 * place) for place in range(4))
    spin = np.array([0, 0, -2 / SIZE**0.5])
    lever = UP * first.position[1] - (first.shape.size[0] / 2, 0, 0)
    first = replace(first, velocity=np.cross(spin, lever), spin=spin)
    fallen = tipped(run(simulator, [first, *rest], seconds))
    return bool(fallen.all()), f"{fallen.sum()} of 4 fall"


def example(name: str, simulator: Simulator) -> Rollout:
    path = SCENARIOS[name].shot
    shot = read_shot(path)
    return filmed(shot, scene_of(shot, path.parent), path.parent, simulator=simulator)[0].rollout


def scenario(name: str, simulator: Simulator) -> Result:
    """The push must be met, what is hit must move, and every block of a row must fall."""
    rollout = example(name, simulator)
    fault = rollout.verdicts[0].fault
    sizes = np.array([shape.size.max() for shape in rollout.scene.shapes])
    way = length(rollout.positions[-1] - rollout.positions[0]) / sizes
    happens, figures = not fault, [fault or "met", f"object 1 moves {way[0]:.1f} of its size"]
    if "domino" in name:
        fallen = tipped(rollout)[[thing[0] == "box" for thing in SCENARIOS[name].objects]]
        happens &= bool(fallen.all())
        figures.append(f"{fallen.sum()} of {len(fallen)} fall")
    elif "collision" in name:
        happens &= bool(way[1] > 0.5)
        figures.append(f"object 2 moves {way[1]:.1f}")
    return happens, "; ".join(figures)


PLAIN: dict[str, Callable[..., Result]] = {
    "A box rests": partial(rests, [standing("box", (1, 0.6, 0.8))]),
    "A can rests": partial(rests, [standing("cylinder", (0.6, 1, 0.6))]),
    "A ball rests": partial(rests, [standing("sphere", (1, 1, 1))]),
    "A domino stands": partial(rests, [standing("box", DOMINO)]),
    "A stack of three rests": partial(
        rests, [standing("box", (1, 0.6, 0.8), floor=0.6 * level) for level in range(3)]
    ),
    "A dropped box lands and stays": lands,
    "Four dominoes fall": dominoes,
}
CHECKS = PLAIN | {name: partial(scenario, name) for name in SCENARIOS}


def check(choice: str, name: str) -> list[str]:
    torch.set_num_threads(1)
    happens, figures = CHECKS[name](load_simulator(choice))
    return [name, "yes" if happens else "no", figures]


if __name__ == "__main__":
    with Pool() as pool:
        rows = pool.imap(partial(check, sys.argv[1]), CHECKS)
        print_table(["Event", "Happens", "Figures"], rows)
