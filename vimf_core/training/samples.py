"""Turns the teacher's trajectories into graphs and the twists that should come out of them."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ..common import GRAVITY, Array, length
from ..scene.scene import Scene
from ..simulate.collision import detect_collisions
from ..simulate.contacts import Contacts, build_contacts, likely_contacts
from ..simulate.system import State, System
from ..simulate.teacher import Trajectory, run_teacher
from ..simulate.time_step import Step, plan_step

EPISODE_TIME = 9.0
"""An episode lasts this many sqrt(size / g): 2.2 s for bodies of 0.6 m."""
STEADY_SAMPLES = 20
IMPACT_SAMPLES = 8
JOLT = 0.06
"""A teacher's step is an impact if it changes a speed by this much, in units of sqrt(g * size)."""
REST_WEIGHT = 0.03
"""A moment of rest is sampled with this weight, against about 1 for a lively one."""
MIN_SPEED_CHANGE = 0.2
"""A step's error is measured against at least this share of what gravity adds in a long step."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Holds W single steps as one set of contacts among N bodies.

    Attributes:
        twist: [N,6] what the teacher did.
        metric: [N,6,6] turns an error in a body's twist into its share of the world's error:
            kinetic energy, over that of the change which the teacher's contacts made.
        world: [N] from 0 to W - 1.
    """

    contacts: Contacts
    twist: Array
    metric: Array
    world: Array


def episode_samples(scene: Scene, random: Generator) -> Samples:
    """Steps from one run of the teacher: some of its impacts, and some of the time between."""
    system = System(scene)
    run, speed_unit = (
        run_teacher(scene, EPISODE_TIME * system.time_unit),
        GRAVITY * system.time_unit,
    )
    change = np.diff(run.twist, axis=0)
    jolts = (length(change[..., :3]) + length(change[..., 3:]) * system.radius[:-1]).max(
        1
    ) > JOLT * speed_unit
    last = len(jolts) - round(system.longest_step / run.step) - 1
    # Moments of rest are kept, but rarely.
    lively = REST_WEIGHT + np.tanh(3 * length(run.twist[:last, :, :3]).max(axis=1) / speed_unit)
    steady = random.choice(last, STEADY_SAMPLES, replace=False, p=lively / lively.sum())
    impacts = random.permutation(np.flatnonzero(jolts[:last]))[:IMPACT_SAMPLES]
    return _samples_at(system, run, np.concatenate([steady, impacts]), jolts)


def _samples_at(system: System, run: Trajectory, start: Array, jolts: Array) -> Samples:
    state = State.from_bodies(system, run.position[start], run.rotation[start], run.twist[start])
    near = detect_collisions(system, state)
    plan = plan_step(system, state, near)
    steps = np.where(plan.impact, 1, np.maximum(plan.seconds // run.step, 1)).astype(int)
    end, seconds = start + steps, steps * run.step
    # An impact is judged by the twist after it, any other step by the mean twist over it.
    gravity_time = np.repeat(np.where(plan.impact, seconds, seconds / 2), system.count)
    step = Step(seconds, plan.impact, plan.impacting)
    selected = np.flatnonzero(likely_contacts(system, state, near, step, gravity_time))
    contacts = build_contacts(system, state, near, step, gravity_time, selected)
    turn = run.rotation[end] @ run.rotation[start].swapaxes(-1, -2)
    angles = Rotation.from_matrix(turn.reshape(-1, 3, 3)).as_rotvec().reshape(len(start), -1, 3)
    mean = np.concatenate([run.position[end] - run.position[start], angles], axis=2)
    after = np.where(plan.impact[:, None, None], run.twist[end], mean / seconds[:, None, None])
    twist = State.from_bodies(system, run.position[end], run.rotation[end], after).twist

    # Rapier's friction acts only while an impact compresses, not while it rebounds.
    material = contacts.material.copy()
    world = np.arange(len(twist)) // system.count
    material[:, 1] /= 1 + material[:, 0] * plan.impact[world[contacts.rows[:, 0]]]

    jolts_before = np.concatenate([[0], np.cumsum(jolts)])
    usable = (jolts_before[end] > jolts_before[start]) == plan.impact
    made = twist - contacts.twist
    energy = np.bincount(world, np.einsum("ni,nij,nj->n", made, contacts.mass, made))
    least = system.mass.sum() * (MIN_SPEED_CHANGE * GRAVITY * system.longest_step) ** 2
    metric = contacts.mass * (usable / (energy + least))[world, None, None]
    return Samples(replace(contacts, material=material), twist, metric, world)


def join(parts: list[Samples]) -> Samples:
    """Joins many sets of samples into one."""

    def shifted(arrays: list[Array], counts: list[int]) -> Array:
        starts = np.cumsum([0, *counts])
        return np.concatenate([array + start for array, start in zip(arrays, starts, strict=False)])

    contact_sets = [part.contacts for part in parts]
    joined = {
        f.name: np.concatenate([getattr(g, f.name) for g in contact_sets]) for f in fields(Contacts)
    }
    joined["rows"] = shifted([g.rows for g in contact_sets], [len(g.twist) for g in contact_sets])
    joined["pair"] = shifted([g.pair for g in contact_sets], [len(g.pair) for g in contact_sets])
    return Samples(
        Contacts(**joined),
        np.concatenate([part.twist for part in parts]),
        np.concatenate([part.metric for part in parts]),
        shifted([part.world for part in parts], [part.world[-1] + 1 for part in parts]),
    )
