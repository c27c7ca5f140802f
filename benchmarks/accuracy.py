"""The paper's metrics against the teacher, on unseen scenes made of unseen shapes.

python benchmarks/accuracy.py [SCENES FOR EACH SCENARIO]
"""

import sys
from dataclasses import replace
from multiprocessing import Pool

import numpy as np
from common import print_table
from rule import best_rule

from vimf_core.common import Array, length, one_blas_thread
from vimf_core.scene.rollout import Rollout, turned
from vimf_core.scene.scene import Scene
from vimf_core.simulate import teacher
from vimf_core.simulate.paper.graph import STEP, voxel_particles
from vimf_core.simulate.pgds import roll_out
from vimf_core.training.scenes import SCENARIOS, episode
from vimf_core.training.shapes import UNSEEN

SEED = 2000
STEPS = 167
STARTS = 12
"""Moments in each scene from which one step is taken."""
MOVING = 0.05
"""m/s, in the teacher's run."""
METHODS = (
    "Shipped network",
    "Teacher, half step",
    "Teacher, other friction",
    "Hand-written rule",
    "Constant velocity",
    "Frozen",
)
SPANS = ("One step", "Whole rollout")


def predict(method: str, scene: Scene, times: Array) -> tuple[Array, Array]:
    """Positions [T,K,3] and rotations [T,K,3,3]."""
    rollout: Rollout
    if method == "Teacher, half step":
        rollout = teacher.run_teacher(scene, times[-1], step=teacher.STEP / 2).rollout(scene)
    elif method == "Teacher, other friction":
        rollout = teacher.run_teacher(scene, times[-1], point_friction=True).rollout(scene)
    elif method == "Shipped network":
        rollout = roll_out(scene, [[]], times[-1])[0]
    elif method == "Hand-written rule":
        rollout = roll_out(scene, [[]], times[-1], network=best_rule())[0]
    else:
        elapsed = times[:, None, None] * (method != "Frozen")
        velocities, spins = np.array([(b.velocity, b.spin) for b in scene.bodies]).swapaxes(0, 1)
        rotations = np.tile(scene.rotations, (len(times), 1, 1, 1))
        return scene.positions + elapsed * velocities, turned(rotations, elapsed * spins)
    return rollout.sample(times)


def sums(found: Array, true: Array) -> Array:
    """[2,6] for all particles and for moving ones, from velocities [...,3].

    The columns are the count, the square error, strict and relaxed hits, and the two energies.
    """
    error, speed = length(found - true).ravel(), length(true).ravel()
    hits = [(error < limit) | (error < limit * speed) for limit in (0.05, 0.1)]
    columns = np.array(
        [np.ones_like(speed), error**2 / 3, *hits, length(found).ravel() ** 2, speed**2]
    )
    return np.array([columns.sum(axis=1), columns[:, speed > MOVING].sum(axis=1)])


@one_blas_thread()
def measure(number: int) -> Array:
    """[span, method, 2, 6] for one scene."""
    scene, random = episode(SEED, number, UNSEEN, scale=0.5)
    points = {k: voxel_particles(b.shape) for k, b in enumerate(scene.bodies) if not b.spec.fixed}

    def velocities(positions: Array, rotations: Array) -> Array:
        places = [
            own @ rotations[:, k].swapaxes(1, 2) + positions[:, k, None]
            for k, own in points.items()
        ]
        return np.diff(np.concatenate(places, axis=1), axis=0) / STEP

    times = np.arange(STEPS + 1) * STEP
    run = teacher.run_teacher(scene, times[-1])
    truth = run.rollout(scene)
    table = np.zeros((len(SPANS), len(METHODS), 2, 6))
    trials = [(1, scene, 0.0, times)]
    for row in random.integers(len(run.twist) - int(STEP / run.step) - 1, size=STARTS):
        states = zip(
            scene.bodies, run.position[row], run.rotation[row], run.twist[row], strict=True
        )
        bodies = tuple(
            replace(b, position=p, rotation=r, velocity=t[:3], spin=t[3:]) for b, p, r, t in states
        )
        trials.append((0, replace(scene, bodies=bodies), row * run.step, times[:2]))
    for span, start, offset, moments in trials:
        true = velocities(*truth.sample(offset + moments))
        table[span] += [sums(velocities(*predict(m, start, moments)), true) for m in METHODS]
    return table


def cells(totals: Array) -> list[str]:
    """[2,6] -> RMSE, strict, relaxed and energy bias, each as "all / moving"."""
    count, square, strict, relaxed, energy, true_energy = totals.T
    figures = [np.sqrt(square / count), 100 * strict / count, 100 * relaxed / count]
    figures.append(100 * (energy / true_energy - 1))
    forms = (".3f", ".1f", ".1f", "+.1f")
    return [f"{a:{form}} / {b:{form}}" for (a, b), form in zip(figures, forms, strict=True)]


if __name__ == "__main__":
    each = int(sys.argv[1]) if sys.argv[1:] else 25
    with Pool() as pool:
        totals = np.sum(pool.map(measure, range(each * len(SCENARIOS)), 1), axis=0)
    for title, table in zip(SPANS, totals, strict=True):
        print_table(
            [title, "RMSE m/s", "Strict %", "Relaxed %", "Energy bias %"],
            ([method, *cells(own)] for method, own in zip(METHODS, table, strict=True)),
        )
