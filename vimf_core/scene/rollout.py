"""The motion of a scene's bodies, in simulated seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..common import GRAVITY, UP, Array
from ..geometry.posed import Mesh
from .motion import Motion, RigidMotion
from .scene import Scene
from .verdict import Verdict


class Contact(NamedTuple):
    """Two things met. `other` is 0 for the ground; `speed` is the closing speed in m/s."""

    time: float
    object: int
    other: int
    speed: float


class Break(NamedTuple):
    """A hit broke a body, at `point` [3] in its axes, with this `speed` in m/s."""

    time: float
    point: Array
    speed: float


@dataclass(frozen=True, eq=False)
class Rollout:
    """Poses at S uneven steps, and what happens from each step to the next.

    Attributes:
        times: [S] seconds, rising from 0.
        positions: [S,K,3] centres of mass, metres.
        rotations: [S,K,3,3].
        spins: [S,K,3] rad/s until the next step, which may be over half a turn away.
        falling: [S,K] bool, in free flight until the next step.
        settled: nothing moves after the last step, so any later time can be sampled.
        verdicts: one for each push, in the user's order.
        deforming: by index, the motion of each body that is not rigid. Its `positions` and
            `rotations` are then its centre of mass and the rigid pose that fits it best.
        breaks: by index, the hit that breaks a body. In a trial the body goes on whole.
    """

    scene: Scene
    times: Array
    positions: Array
    rotations: Array
    spins: Array
    falling: Array
    contacts: tuple[Contact, ...] = ()
    settled: bool = False
    verdicts: tuple[Verdict, ...] = ()
    deforming: Mapping[int, Motion] = field(default_factory=dict)
    breaks: Mapping[int, Break] = field(default_factory=dict)

    @classmethod
    def from_poses(
        cls,
        scene: Scene,
        times: Array,
        positions: Array,
        turns: Array,
        contacts: tuple[Contact, ...] = (),
    ) -> Rollout:
        """From poses that lie close enough to be joined by the shortest way."""
        spins = np.zeros_like(positions)
        for k, own in enumerate(turns.swapaxes(0, 1)):
            change = Rotation.from_matrix(own[1:] @ own[:-1].swapaxes(1, 2), assume_valid=True)
            spins[:-1, k] = change.as_rotvec() / np.diff(times)[:, None]
        return cls(
            scene, times, positions, turns, spins, np.zeros(positions.shape[:2], bool), contacts
        )

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    @property
    def moves(self) -> Array:
        """[K] bool: the bodies that move or turn at some time."""
        turns = np.ptp(self.rotations, axis=0).any(axis=(1, 2))
        return np.asarray(turns | np.ptp(self.positions, axis=0).any(axis=1))

    def motions(self, meshes: Sequence[Mesh]) -> list[Motion]:
        """Returns each body's motion, in which the rigid ones have these meshes."""
        return [
            self.deforming.get(k) or RigidMotion(mesh, partial(self._poses_of, k))
            for k, mesh in enumerate(meshes)
        ]

    def _poses_of(self, k: int, times: Array) -> tuple[Array, Array]:
        positions, rotations = self.sample(times, np.s_[k : k + 1])
        return positions[:, 0], rotations[:, 0]

    def until(self, time: float) -> Rollout:
        """Returns the motion up to `time`, in seconds. The verdicts are left as they are."""
        if time >= self.duration:
            return self
        steps = int(np.searchsorted(self.times, time - 1e-12))
        place, turn = self.sample(np.array([time]))
        return replace(
            self,
            times=np.append(self.times[:steps], time),
            positions=np.concatenate([self.positions[:steps], place]),
            rotations=np.concatenate([self.rotations[:steps], turn]),
            spins=self.spins[: steps + 1],
            falling=self.falling[: steps + 1],
            contacts=tuple(each for each in self.contacts if each.time < time - 1e-12),
            settled=False,
            breaks={k: each for k, each in self.breaks.items() if each.time < time - 1e-12},
        )

    def only(self, which: Array) -> Rollout:
        """Returns a copy of the poses of the bodies that `which` [K] bool selects."""
        positions, rotations = self.positions[:, which], self.rotations[:, which]
        spins, falling = self.spins[:, which], self.falling[:, which]
        return Rollout(
            self.scene, self.times, positions, rotations, spins, falling, (), self.settled
        )

    def sample(self, times: Array, bodies: slice = np.s_[:]) -> tuple[Array, Array]:
        """Positions [T,K,3] and rotations [T,K,3,3] at times [T], held after the end."""
        times = np.clip(times, 0, self.duration)
        step = np.searchsorted(self.times, times, side="right") - 1
        following = np.minimum(step + 1, len(self.times) - 1)
        since = (times - self.times[step])[:, None, None]
        until = (self.times[following] - times)[:, None, None]
        share = since / np.maximum(since + until, 1e-30)
        start = self.positions[step, bodies]
        arc = self.falling[step, bodies][..., None] * UP * (GRAVITY / 2 * since * until)
        positions = start + share * (self.positions[following, bodies] - start) + arc
        return positions, turned(self.rotations[step, bodies], self.spins[step, bodies] * since)


def rigid_turn(before: Array, after: Array) -> Array:
    """The rotations [...,3,3] that best take points [P,3] to new places [...,P,3] (Kabsch)."""
    spread = (after - after.mean(axis=-2, keepdims=True)).mT @ (before - before.mean(axis=0))
    # The small addition leaves a turn out that the points cannot show, as about a line of them.
    left, _, right = np.linalg.svd(spread + (1e-12 * np.abs(spread).max() + 1e-30) * np.eye(3))
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return np.asarray(left @ right)


def turned(rotations: Array, angles: Array) -> Array:
    """Rotations [...,3,3] after a further turn by the world rotation vectors `angles` [...,3]."""
    turn = Rotation.from_rotvec(angles.reshape(-1, 3)).as_matrix()
    return turn.reshape(rotations.shape) @ rotations
