"""Rolls a scene out with the paper's network, at the scale and step that it knows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from ...common import Array, InputError, Progress, length, matvec
from ...geometry.connectivity import flood
from ...scene.rollout import Rollout, rigid_turn, turned
from ...scene.scene import Scene
from ..contact_events import ContactEvents
from ..launch import Launch, due_twists
from .graph import STEP, ParticleGraph, near_pairs
from .layouts import LATTICE, Layout
from .network import PaperNetwork

MAX_IN_SCENE = 50_000
SEPARATION_STEPS = 1.5
"""A pair has separated once it misses a single step."""
SLEEP_STEPS, SLEEP_REACH = 15, 0.008
"""A body is at rest once, for this many steps, none of its particles has left its place by this
many metres at the network's scale."""


def roll_out(
    network: PaperNetwork,
    scene: Scene,
    variants: Sequence[Sequence[Launch]],
    seconds: float,
    progress: Progress,
    layout: Layout = LATTICE,
    sleep: bool = True,
) -> list[Rollout]:
    """Mass and materials are no inputs of this network, so it ignores them.

    With `sleep`, bodies that have come to rest are held until something comes near, and a rollout
    ends once all are. Without it, those that the scene calls resting are stepped too.
    """
    if not scene.surroundings.has_floor:
        raise InputError(
            "The paper's network knows only an endless ground; remove 'ground.none' and "
            "'ground.outline', or use the contact network."
        )
    with torch.inference_mode():
        runs = (_Run(network, layout, scene, each, sleep) for each in variants)
        return [run.rollout(seconds, progress) for run in runs]


class _Run:
    """Works in the network's frame: scaled, centred, and with the first motion along +X.

    Lengths grow by `scale` and times by its root, so that gravity is what the network learned.
    """

    def __init__(
        self,
        network: PaperNetwork,
        layout: Layout,
        scene: Scene,
        launches: Sequence[Launch],
        sleep: bool,
    ) -> None:
        self.network, self.layout, self.scene, self.sleep = network, layout, scene, sleep
        self.scale = layout.scale(scene)
        if sum(layout.count(shape, self.scale) for shape in scene.shapes) > MAX_IN_SCENE:
            raise InputError(
                f"The paper's network would need over {MAX_IN_SCENE} particles for this scene; "
                "use the contact network."
            )
        points = [layout.particles(shape, self.scale) for shape in scene.shapes]
        self.points = np.concatenate(points)
        self.objects = np.repeat(np.arange(len(points)), [len(part) for part in points])
        self.free = np.array([not (body.spec.fixed or body.spec.held) for body in scene.bodies])
        self.awake = self.free & [not (sleep and body.resting) for body in scene.bodies]
        own = [
            Launch(k, 0, b.velocity, b.spin) for k, b in enumerate(scene.bodies) if self.awake[k]
        ]
        given = {launch.body for launch in launches if launch.time == 0}
        own = [launch for launch in own if launch.body not in given]
        self.waiting = sorted([*launches, *own], key=lambda launch: launch.time)

        x, _, z = next((v for _, _, v, *_ in self.waiting if v[0] or v[2]), (1, 0, 0))
        self.yaw = Rotation.from_euler("y", np.arctan2(z, x)).as_matrix()
        self.middle = (scene.positions.min(axis=0) + scene.positions.max(axis=0)) * (0.5, 0, 0.5)
        self.position = (scene.positions - self.middle) @ self.yaw.T * self.scale
        self.rotation = self.yaw @ scene.rotations
        self.before = self._particles(self.position, self.rotation)
        self.places, self.still_steps = self.before.copy(), np.zeros(len(points), int)
        """Each body's particles have stayed near these places [N,3] for these many steps [K]."""
        separation_s = SEPARATION_STEPS * STEP / np.sqrt(self.scale)
        self.events = ContactEvents([*scene.numbers.tolist(), 0], separation_s, min_speed=0)

    def rollout(self, seconds: float, progress: Progress) -> Rollout:
        step = STEP / np.sqrt(self.scale)
        times = step * np.arange(max(np.ceil(seconds / step), 1) + 1)
        poses = [(self.position, self.rotation)]
        for now in times[:-1].tolist():
            progress(now / times[-1])
            self._launch(due_twists(self.waiting, now + step / 2), step)
            self._advance(now)
            poses.append((self.position, self.rotation))
            if settled := self.sleep and not (self.awake.any() or self.waiting):
                break
        positions, rotations = map(np.array, zip(*poses, strict=True))
        # Differences from the start keep what never moved exactly where it was.
        positions = self.scene.positions + (positions - positions[0]) @ self.yaw / self.scale
        rotations = self.scene.rotations + self.yaw.T @ (rotations - rotations[0])
        events = tuple(self.events.by_world[0])
        rollout = Rollout.from_poses(self.scene, times[: len(poses)], positions, rotations, events)
        return replace(rollout, settled=settled)

    def _particles(self, position: Array, rotation: Array) -> Array:
        return matvec(rotation[self.objects], self.points) + position[self.objects]

    def _launch(self, twists: dict[int, Array], step: float) -> None:
        """Launches bodies.

        The network reads a velocity from where the particles were a step ago.
        """
        for body, twist in twists.items():
            shift, angle = -step * twist.reshape(2, 3) @ self.yaw.T
            earlier = self.points @ turned(self.rotation[body], angle).T
            earlier += self.position[body] + shift * self.scale
            self.before = np.where((self.objects == body)[:, None], earlier, self.before)
            self.free[body] = self.awake[body] = True
            self.still_steps[body] = 0

    def _advance(self, now: float) -> None:
        particles = self._particles(self.position, self.rotation)
        velocities = (particles - self.before) / STEP
        self.before = particles
        near = near_pairs(particles)
        across = near[self.objects[near[:, 0]] != self.objects[near[:, 1]]]
        pairs = self.objects[across]
        self._wake(pairs)
        self._record(particles, velocities, across, now)
        if self.sleep:
            self._put_to_sleep(particles, pairs)
        # No message reaches an awake body from those that no chain of near bodies links to one.
        shown = flood(self.awake, pairs, np.ones_like(self.awake))[self.objects]
        if shown.any():
            among_shown = (np.cumsum(shown) - 1)[near[shown[near[:, 0]]]]
            self._move(particles[shown], velocities[shown], self.objects[shown], among_shown)

    def _move(self, particles: Array, velocities: Array, objects: Array, near: Array) -> None:
        graph = ParticleGraph.of(particles, velocities, objects, self.layout.floor_beneath, near)
        wanted = particles + STEP * self.network(graph).cpu().numpy()
        if not np.abs(wanted).max() < 1e6:
            raise InputError("The simulator's weights gave no finite motion; choose another file.")
        self.position, self.rotation = self.position.copy(), self.rotation.copy()
        for body in np.flatnonzero(self.awake):
            old, new = particles[objects == body], wanted[objects == body]
            turn = rigid_turn(old, new)
            self.position[body] = new.mean(axis=0) + turn @ (self.position[body] - old.mean(axis=0))
            self.rotation[body] = turn @ self.rotation[body]

    def _wake(self, pairs: Array) -> None:
        """Wakes what an awake body comes near, for the pairs [P,2] of near bodies."""
        touched = pairs[self.awake[pairs].any(axis=1)].ravel()
        woken = touched[self.free[touched] & ~self.awake[touched]]
        self.awake[woken], self.still_steps[woken] = True, 0

    def _put_to_sleep(self, particles: Array, pairs: Array) -> None:
        """Holds each group of near bodies in which all are at rest."""
        left = self.objects[length(particles - self.places) > SLEEP_REACH]
        self.still_steps[left] = 0
        self.places = np.where(self.still_steps[self.objects, None] > 0, self.places, particles)
        self.still_steps += 1
        self.awake = flood(self.awake & (self.still_steps <= SLEEP_STEPS), pairs, self.awake)

    def _record(self, particles: Array, velocities: Array, near: Array, now: float) -> None:
        """Records new contacts, between the pairs [P,2] of near particles and with the ground."""
        first, second = near[length(np.subtract(*particles[near.T])) < self.layout.touching].T
        speeds = length(velocities[first] - velocities[second])
        pairs = np.sort(self.objects[np.column_stack([first, second])], axis=1)
        touching = dict(zip(map(tuple, pairs.tolist()), speeds.tolist(), strict=True))
        low, ground = particles[:, 1] < self.layout.touching / 2, len(self.awake)
        for body in np.unique(self.objects[low]).tolist():
            # What starts on the ground does not land.
            sinking = -velocities[low & (self.objects == body), 1].mean()
            touching[body, ground] = sinking if now else 0
        for (lower, upper), speed in sorted(touching.items()):
            if self.events.press(now, lower, upper):
                self.events.record(now, lower, upper, speed / np.sqrt(self.scale))
