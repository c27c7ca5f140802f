"""Turns the teacher's trajectories into graphs and the twists that should come out of them."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ..common import GRAVITY, Array, length
from ..scene.scene import Scene
from ..simulate.collision import survey
from ..simulate.system import State, System
from ..simulate.teacher import Trajectory, run_teacher
from ..simulate.weights_file import shipped_network
from ..simulate.world import World
from .contact_graph import Contacts, contacts_of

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
    world = World(system, shipped_network())
    return join([world.with_room(_sample_at, world, run, k, jolts) for k in (*steady, *impacts)])


def _sample_at(world: World, run: Trajectory, start: int, jolts: Array) -> Samples:
    """Takes the step that the simulator would, rounded to a number of the teacher's steps."""
    system, at = world.system, [start]
    survey(world, State.from_bodies(system, run.position[at], run.rotation[at], run.twist[at]), 0)
    impact = world.step["impact"]
    end = start + (1 if impact else max(int(world.step["seconds"] // run.step), 1))
    world.step["seconds"] = seconds = (end - start) * run.step
    # An impact is judged by the twist after it, any other step by the mean twist over it.
    world["bodies"]["lag"] = impact * seconds / 2
    world.run("constrain", 0)
    contacts = contacts_of(world)
    angles = Rotation.from_matrix(run.rotation[end] @ run.rotation[start].swapaxes(1, 2))
    mean = np.hstack([run.position[end] - run.position[start], angles.as_rotvec()]) / seconds
    after = (run.twist[end] if impact else mean)[None]
    twist = State.from_bodies(system, run.position[[end]], run.rotation[[end]], after).twist

    # Rapier's friction acts only while an impact compresses, not while it rebounds.
    material = contacts.material.copy()
    material[:, 1] /= 1 + material[:, 0] * impact

    usable = jolts[start:end].any() == impact
    made = twist - contacts.twist
    energy = np.einsum("ni,nij,nj", made, contacts.mass, made)
    least = system.mass.sum() * (MIN_SPEED_CHANGE * GRAVITY * system.longest_step) ** 2
    metric = contacts.mass * (usable / (energy + least))
    return Samples(replace(contacts, material=material), twist, metric, np.zeros(len(twist), int))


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
