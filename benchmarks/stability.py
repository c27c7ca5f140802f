"""Overlap, energy and NaN over random scenes: python benchmarks/stability.py [SCENES]"""

import sys
from dataclasses import replace
from functools import partial
from multiprocessing import Pool

import numpy as np
from common import print_table

from vimf_core.common import GRAVITY, UP, Array, dot, matvec, one_blas_thread, unit
from vimf_core.geometry.particles import Particles
from vimf_core.lift.joints import tied_in_world
from vimf_core.scene.rollout import Rollout
from vimf_core.scene.scene import Scene
from vimf_core.scene.spec import JointSpec
from vimf_core.simulate.collision import detect_collisions
from vimf_core.simulate.pgds import roll_out
from vimf_core.simulate.system import SLOP, State, System
from vimf_core.training.scenes import SCENARIOS, episode
from vimf_core.training.shapes import SEEN, UNSEEN

SEED = 1000
DURATION = 16.0
"""In units of sqrt(size / g): 4 s for bodies of 0.6 m."""


def step_middles(rollout: Rollout, velocities: Array) -> Array:
    """Returns the times [S-1,K] at which the bodies have their mean velocities [S-1,K,3].

    That is the middle of a body's own step, which the steps of other bodies may cut into parts.
    """
    times, same = rollout.times[:, None], np.zeros(rollout.falling.shape, bool)
    same[1:-1] = (rollout.spins[1:-1] == rollout.spins[:-2]).all(axis=2)
    same[1:-1] &= np.isclose(velocities[1:], velocities[:-1], rtol=1e-6, atol=1e-9).all(axis=2)
    starts = np.maximum.accumulate(np.where(same, 0, times))
    ends = np.minimum.accumulate(np.where(same, np.inf, times)[::-1])[::-1]
    return (starts[:-1] + ends[1:]) / 2


def energy_rise(rollout: Rollout) -> float:
    """The most that energy climbs above its lowest value so far, as a share of its first."""
    steps = np.diff(rollout.times)
    velocities = np.diff(rollout.positions, axis=0) / steps[:, None, None]
    middles = step_middles(rollout, velocities).T
    heights = np.column_stack(
        [rollout.sample(times, np.s_[k : k + 1])[0][:, 0, 1] for k, times in enumerate(middles)]
    )
    spins = matvec(rollout.rotations.swapaxes(2, 3), rollout.spins)[:-1]
    system = System(rollout.scene)
    energy = (GRAVITY * heights + dot(velocities, velocities) / 2) @ system.mass[:-1]
    energy += dot(spins, matvec(system.inertia[:-1], spins)).sum(axis=1) / 2
    return float((energy - np.minimum.accumulate(energy)).max() / energy[0])


def deepest_overlap(rollout: Rollout) -> float:
    """As a share of the smaller body, at 60 moments, by 2,000 points of its own on each."""
    bodies = []
    for body in rollout.scene.bodies:
        shape = replace(body.shape)
        if shape.kind != "sphere":
            points = np.concatenate([shape.sample_surface(2000)[0], shape.mesh.vertices])
            vars(shape)["particles"] = Particles.bare(points, points)
        bodies.append(replace(body, shape=shape))
    system = System(replace(rollout.scene, bodies=tuple(bodies)))
    positions, rotations = rollout.sample(np.linspace(0, rollout.duration, 60))
    still = np.zeros((*positions.shape[:2], 6))
    near = detect_collisions(system, State.from_bodies(system, positions, rotations, still))
    own, other = (near.rows % system.count).T
    return float((-near.gap * SLOP / system.slop[own, other]).max(initial=0))


def with_joints(scene: Scene, random: np.random.Generator) -> Scene:
    """Gives a third of the free bodies a string from somewhere above, and a third a hinge."""
    bodies = []
    for body in scene.bodies:
        radius, (first, second) = body.shape.radius, unit(random.normal(size=(2, 3)))
        above = body.position + radius * random.uniform(1.1, 6) * unit(first + 1.2 * UP)
        ends = body.position + 0.8 * radius * np.array([first, first + second])
        joint = random.choice([{}, {"hangs_from": above}, {"hinge": ends}])
        given = {key: np.asarray(value).tolist() for key, value in joint.items()}
        bodies.append(body if body.spec.fixed else tied_in_world(body, JointSpec(**given)))
    return replace(scene, bodies=tuple(bodies))


@one_blas_thread()
def measure(number: int, jointed: bool = False) -> Array:
    """[3] for one scene: overlap, energy rise, and whether anything is not finite."""
    scene = episode(SEED, number, (SEEN, UNSEEN)[number // len(SCENARIOS) % 2])[0]
    if jointed:
        scene = with_joints(scene, np.random.default_rng([SEED, number]))
    rollout = roll_out(scene, [[]], DURATION * System(scene).time_unit)[0]
    finite = np.isfinite(rollout.positions).all() and np.isfinite(rollout.rotations).all()
    return np.array([deepest_overlap(rollout), energy_rise(rollout), not finite])


def report(count: int, jointed: bool) -> None:
    with Pool() as pool:
        found = np.array(pool.map(partial(measure, jointed=jointed), range(count), 4))
    limits = {"Overlap": 0.02, "Energy rise": 0.01}
    print_table(
        [
            f"In {count} scenes" + " with joints" * jointed,
            "Median",
            "99th percentile",
            "Worst",
            "Limit",
            "Scenes over it",
        ],
        (
            [
                name,
                *(f"{x:.2%}" for x in np.percentile(column, [50, 99, 100])),
                f"{limit:.0%}",
                (column > limit).sum(),
            ]
            for (name, limit), column in zip(limits.items(), found.T, strict=False)
        ),
    )
    print(f"\nScenes with NaN: {found[:, 2].sum():.0f}")


if __name__ == "__main__":
    for jointed in (False, True):
        report(int(sys.argv[1]) if sys.argv[1:] else 1000, jointed)
