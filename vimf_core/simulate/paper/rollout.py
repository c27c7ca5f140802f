"""Rolls a scene out with the paper's network, at the scale and step that it knows."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from ...common import Array, InputError, Progress, length, matvec
from ...scene.rollout import Rollout, rigid_turn, turned
from ...scene.scene import Scene
from ..contact_events import ContactEvents
from ..launch import Launch, due_twists
from .graph import STEP, ParticleGraph
from .layouts import LATTICE, Layout
from .network import PaperNetwork

MAX_IN_SCENE = 50_000
SEPARATION_STEPS = 1.5
"""A pair has separated once it misses a single step."""


def roll_out(
    network: PaperNetwork,
    scene: Scene,
    variants: Sequence[Sequence[Launch]],
    seconds: float,
    progress: Progress,
    layout: Layout = LATTICE,
) -> list[Rollout]:
    """Mass and materials are no inputs of this network, so it ignores them."""
    if not scene.surroundings.has_floor:
        raise InputError(
            "The paper's network knows only an endless ground; remove 'ground.none' and "
            "'ground.outline', or use the contact network."
        )
    with torch.inference_mode():
        return [_Run(network, layout, scene, each).rollout(seconds, progress) for each in variants]


class _Run:
    """Works in the network's frame: scaled, centred, and with the first motion along +X.

    Lengths grow by `scale` and times by its root, so that gravity is what the network learned.
    """

    def __init__(
        self, network: PaperNetwork, layout: Layout, scene: Scene, launches: Sequence[Launch]
    ) -> None:
        self.network, self.layout, self.scene = network, layout, scene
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
        self.awake = self.free & [not body.resting for body in scene.bodies]
        own = [
            Launch(k, 0, b.velocity, b.spin) for k, b in enumerate(scene.bodies) if self.awake[k]
        ]
        given = {launch.body for launch in launches if launch.time == 0}
        own = [launch for launch in own if launch.body not in given]
        self.waiting = sorted([*launches, *own], key=lambda launch: launch.time)

        x, _, z = next((v for _, _, v, _ in self.waiting if v[0] or v[2]), (1, 0, 0))
        self.yaw = Rotation.from_euler("y", np.arctan2(z, x)).as_matrix()
        self.middle = (scene.positions.min(axis=0) + scene.positions.max(axis=0)) * (0.5, 0, 0.5)
        self.position = (scene.positions - self.middle) @ self.yaw.T * self.scale
        self.rotation = self.yaw @ scene.rotations
        self.before = self._particles(self.position, self.rotation)
        separation_s = SEPARATION_STEPS * STEP / np.sqrt(self.scale)
        self.events = ContactEvents(scene.numbers.tolist(), separation_s, min_speed=0)

    def rollout(self, seconds: float, progress: Progress) -> Rollout:
        step = STEP / np.sqrt(self.scale)
        times = step * np.arange(max(np.ceil(seconds / step), 1) + 1)
        poses = [(self.position, self.rotation)]
        for now in times[:-1].tolist():
            progress(now / times[-1])
            self._launch(due_twists(self.waiting, now + step / 2), step)
            self._advance(now)
            poses.append((self.position, self.rotation))
        positions, rotations = map(np.array, zip(*poses, strict=True))
        # Differences from the start keep what never moved exactly where it was.
        positions = self.scene.positions + (positions - positions[0]) @ self.yaw / self.scale
        rotations = self.scene.rotations + self.yaw.T @ (rotations - rotations[0])
        events = tuple(self.events.by_world[0])
        return Rollout.from_poses(self.scene, times, positions, rotations, events)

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

    def _advance(self, now: float) -> None:
        particles = self._particles(self.position, self.rotation)
        velocities = (particles - self.before) / STEP
        graph = ParticleGraph.of(particles, velocities, self.objects, self.layout.floor_beneath)
        self._wake_and_record(graph, velocities, now)
        self.before = particles
        if not self.awake.any():
            return
        wanted = particles + STEP * self.network(graph).cpu().numpy()
        if not np.abs(wanted).max() < 1e6:
            raise InputError("The simulator's weights gave no finite motion; choose another file.")
        self.position, self.rotation = self.position.copy(), self.rotation.copy()
        for body in np.flatnonzero(self.awake):
            old, new = particles[self.objects == body], wanted[self.objects == body]
            turn = rigid_turn(old, new)
            self.position[body] = new.mean(axis=0) + turn @ (self.position[body] - old.mean(axis=0))
            self.rotation[body] = turn @ self.rotation[body]

    def _wake_and_record(self, graph: ParticleGraph, velocities: Array, now: float) -> None:
        """Wakes what an awake body comes near, and records new contacts between bodies."""
        sender = np.append(self.objects, -1)[graph.senders]
        between = np.flatnonzero((sender >= 0) & (sender != self.objects[graph.receivers]))
        first, second = graph.receivers[between], graph.senders[between]
        self.awake[self.objects[first[self.awake[self.objects[second]]]]] = True
        self.awake &= self.free
        close = length(graph.positions[first] - graph.positions[second]) < self.layout.touching
        pairs = np.sort(self.objects[np.column_stack([first, second])[close]], axis=1)
        speeds = length(velocities[first] - velocities[second])[close] / np.sqrt(self.scale)
        touching = dict(zip(map(tuple, pairs.tolist()), speeds.tolist(), strict=True))
        for (lower, upper), speed in sorted(touching.items()):
            if self.events.press(now, lower, upper):
                self.events.record(now, lower, upper, speed)
