"""The paper's network against the teacher, on scenes that it was not trained on.

python benchmarks/paper_accuracy.py WEIGHTS [SCENES FOR EACH SCENARIO] [SEED]
"""

import sys
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import torch
from accuracy import cells, sums
from common import print_table

from vimf_core.common import GRAVITY, UP, Array, no_progress, one_blas_thread
from vimf_core.scene.rollout import rigid_turn
from vimf_core.simulate import teacher
from vimf_core.simulate.paper.graph import STEP, ParticleGraph, voxel_particles
from vimf_core.simulate.paper.layouts import Layout, layout_of
from vimf_core.simulate.paper.network import PaperNetwork
from vimf_core.simulate.paper.rollout import roll_out
from vimf_core.simulate.weights_file import read_weights
from vimf_core.training.scenes import SCENARIOS, episode
from vimf_core.training.shapes import SEEN, UNSEEN
from vimf_core.training.trials import of_one_material

SEED = 3000
STEPS = 50
"""A scene lasts this many steps, which is 1.5 s. Little moves after that."""
STARTS = 12
"""One step is taken from this many evenly drawn moments of each scene."""
FAMILIES = {"trained shapes": SEEN, "new shapes": UNSEEN}
ROWS = (
    "One step: network",
    "One step: constant velocity",
    "One step: constant velocity and gravity",
    "Whole rollout: network",
    "Whole rollout: teacher, half step",
    "Whole rollout: frozen",
)


def placed(points: list[Array], positions: Array, rotations: Array) -> list[Array]:
    """Returns each body's particles [T,P,3] at poses [T,K,3] and [T,K,3,3]."""
    return [own @ rotations[:, k].mT + positions[:, k, None] for k, own in enumerate(points)]


def velocities(places: list[Array]) -> Array:
    return np.diff(np.concatenate(places, axis=1), axis=0) / STEP


def one_step(
    network: PaperNetwork, layout: Layout, shown: list[Array], scored: list[Array], step: int
) -> Array:
    """Returns the velocities [N,3] of the scored particles, from the rigid fit of those shown."""
    objects = np.repeat(np.arange(len(shown)), [own.shape[1] for own in shown])
    before, now = np.concatenate([own[step - 1 : step + 1] for own in shown], axis=1)
    graph = ParticleGraph.of(now, (now - before) / STEP, objects, layout.floor_beneath)
    after, moved = now + STEP * network(graph).numpy(), []
    for k, own in enumerate(scored):
        old, new = now[objects == k], after[objects == k]
        moved.append((own[step] - old.mean(0)) @ rigid_turn(old, new).T + new.mean(0) - own[step])
    return np.concatenate(moved) / STEP


@one_blas_thread()
@torch.inference_mode()
def measure(path: Path, seed: int, family: str, number: int) -> Array:
    """Returns `accuracy.sums` [row,2,6] for one scene, on the authors' solid lattice."""
    torch.set_num_threads(1)
    network, layout = PaperNetwork(), layout_of(path)
    network.load_state_dict({k: torch.from_numpy(v) for k, v in read_weights(path).items()})
    drawn, random = episode(seed, number, FAMILIES[family], scale=0.5)
    scene = of_one_material(drawn)
    times = np.arange(STEPS + 1) * STEP
    truth = teacher.run_teacher(scene, times[-1]).rollout(scene).sample(times)
    lattice = [voxel_particles(shape) for shape in scene.shapes]
    shown = placed([layout.particles(shape, 1) for shape in scene.shapes], *truth)
    scored = placed(lattice, *truth)
    true, starts = velocities(scored), random.choice(np.arange(1, STEPS), STARTS, replace=False)
    stepped = np.array([one_step(network, layout, shown, scored, step) for step in starts])
    guesses = (stepped, true[starts - 1], true[starts - 1] - UP * GRAVITY * STEP)
    rollouts = (
        roll_out(network, scene, [[]], times[-1], no_progress, layout)[0],
        teacher.run_teacher(scene, times[-1], step=teacher.STEP / 2).rollout(scene),
    )
    whole = [*(velocities(placed(lattice, *each.sample(times))) for each in rollouts), 0 * true]
    return np.array([*(sums(g, true[starts]) for g in guesses), *(sums(w, true) for w in whole)])


def print_scenarios(scenes: Array) -> None:
    """Prints strict Acc-V for each scenario, and the mean of Physion's seven, as the paper does."""
    totals = scenes.reshape(-1, len(SCENARIOS), *scenes.shape[1:]).sum(axis=0)
    strict = dict(zip(SCENARIOS, 100 * totals[..., 2] / totals[..., 0], strict=True))
    seven = [own for name, own in strict.items() if name != "composition"]
    rows = strict | {"Mean of the seven": np.mean(seven, axis=0)}
    print_table(
        ["Strict %", *ROWS],
        ([name, *(f"{a:.2f} / {b:.1f}" for a, b in own)] for name, own in rows.items()),
    )


if __name__ == "__main__":
    weights = Path(sys.argv[1])
    each = int(sys.argv[2]) if sys.argv[2:] else 12
    seed = int(sys.argv[3]) if sys.argv[3:] else SEED
    with Pool() as pool:
        for family in FAMILIES:
            job = partial(measure, weights, seed, family)
            scenes = np.array(pool.map(job, range(each * len(SCENARIOS)), 1))
            print_table(
                [f"All / moving, {family}", "RMSE m/s", "Strict %", "Relaxed %", "Energy bias %"],
                ([row, *cells(own)] for row, own in zip(ROWS, scenes.sum(axis=0), strict=True)),
            )
            print_scenarios(scenes)
