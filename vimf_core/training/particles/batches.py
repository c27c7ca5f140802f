"""Draws batches from a window of episodes, which slides on as the training does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.utils.data import Dataset

from ...common import Array, one_blas_thread
from ...scene.rollout import turned
from ...simulate.paper.graph import NODE_FEATURES, STEP, ParticleGraph
from ..settings import TrainSettings
from .episodes import MAX_STEPS, STRIDE, Episode, particle_episode, released
from .mistakes import mistakes

LANES = 16
"""The episodes are split into this many parts, which take turns, so that processes share none."""
FIRST_WINDOW, WINDOW = 24, 384
"""A lane begins with the first number of episodes, and draws on at most the second."""
TURNED_SHARE = 0.45
"""This share of the samples faces anywhere. The rest face +X, as a rollout's first motion does."""
FOLLOWED_SHARE = 0.07
"""This share of the batches is followed for `MAX_STEPS` steps, and the rest for one."""
RELEASED_SHARE = 0.06
"""This share of the samples shows one body that is let go in the air."""
APART = 20.0
"""Samples are set this many metres apart, so that one search finds the edges of all."""


class Batch(NamedTuple):
    """N particles on B bodies, with E edges.

    Attributes:
        particles: [N,24] the network's 15 inputs, the position (m), the next velocity (m/s), and
            the next position less its body's mean (m).
        bodies: [N] each particle's body.
        edges: [2,E] receivers and senders. Sender N is the floor.
        inverse_inertia: [B,3,3] of each body's next particles for a total mass of 1, in 1/m².
    """

    particles: Tensor
    bodies: Tensor
    edges: Tensor
    inverse_inertia: Tensor

    @property
    def columns(self) -> tuple[Tensor, ...]:
        """The four parts of `particles`."""
        return tuple(self.particles.split([NODE_FEATURES, 3, 3, 3], dim=1))

    def to(self, device: torch.device) -> Batch:
        return Batch(*(part.to(device, non_blocking=True) for part in self))


class Moment(NamedTuple):
    """Names some bodies [k] of an episode, at one frame."""

    episode: Episode
    frame: int
    bodies: Array


class Batches(Dataset[list[Batch]]):
    """Gives each training step's samples, at one moment or at several in a row.

    They depend on the settings and the training step alone.
    """

    def __init__(self, settings: TrainSettings, share: slice) -> None:
        self.settings, self.share = settings, share.start
        self.numbers = range(settings.episodes)[share]
        self.lanes = int(np.clip(len(self.numbers) // FIRST_WINDOW, 1, LANES))
        self._windows: dict[int, dict[int, Episode]] = {}

    @one_blas_thread()
    def __getitem__(self, step: int) -> list[Batch]:
        random = np.random.default_rng([self.settings.seed, step, self.share])
        steps = MAX_STEPS if random.random() < FOLLOWED_SHARE else 1
        episodes = self._window(step)
        totals = np.array([episode.chances[-1] for episode in episodes])
        drawn = random.choice(len(episodes), self.settings.batch, p=totals / totals.sum())
        return batches_of([_moment(episodes[k], steps, random) for k in drawn], steps, random)

    def _window(self, step: int) -> list[Episode]:
        lane, each = step % self.lanes, len(self.numbers) // self.lanes
        size = min(FIRST_WINDOW, each)
        made = size + (each - size + 1) * step // self.settings.steps
        known = self._windows.get(lane, {})
        self._windows[lane] = {
            number: known.get(number) or particle_episode(self.settings.seed, number)
            for number in self.numbers[lane * each :][max(made - WINDOW, 0) : made]
        }
        return list(self._windows[lane].values())


def _moment(episode: Episode, steps: int, random: Generator) -> Moment:
    drawn = np.searchsorted(episode.chances, random.random() * episode.chances[-1], "right")
    frame, body = divmod(int(drawn), len(episode.points))
    if random.random() < RELEASED_SHARE:
        return Moment(released(episode, frame, body, random, steps), STRIDE, np.array([0]))
    return Moment(episode, frame, np.flatnonzero(episode.islands[frame, body]))


def batches_of(
    moments: Sequence[Moment], steps: int = 1, random: Generator | None = None
) -> list[Batch]:
    """Joins moments into one graph, for each of `steps` steps from them.

    With `random`, they are turned, mirrored and given errors.
    """
    samples = np.repeat(np.arange(len(moments)), [len(moment.bodies) for moment in moments])
    positions, rotations = _poses(moments, samples, steps, random)
    points = [episode.points[k] for episode, _, bodies in moments for k in bodies]
    placed = [own @ rotations[:, k].mT + positions[:, k, None] for k, own in enumerate(points)]
    return [_batch([own[step : step + 3] for own in placed], samples) for step in range(steps)]


def _batch(placed: list[Array], samples: Array) -> Batch:
    """Takes each body's particles [3,P,3] a step ago, now and after a step, and its sample [B]."""
    before, now, after = np.concatenate(placed, axis=1)
    bodies = np.repeat(np.arange(len(placed)), [own.shape[1] for own in placed])
    spread = now + np.outer(samples[bodies], (APART, 0, 0))
    graph = ParticleGraph.of(spread, (now - before) / STEP, bodies)
    levers = [own[2] - own[2].mean(axis=0) for own in placed]
    second = np.array([own.T @ own / len(own) for own in levers])
    inertia = np.linalg.trace(second)[:, None, None] * np.eye(3) - second
    columns = [graph.nodes, now, (after - now) / STEP, np.concatenate(levers)]
    return Batch(
        torch.from_numpy(np.concatenate(columns, axis=1, dtype=np.float32)),
        torch.from_numpy(bodies),
        torch.from_numpy(np.stack([graph.receivers, graph.senders], dtype=np.int32)),
        torch.from_numpy(np.linalg.pinv(inertia, hermitian=True).astype(np.float32)),
    )


def _poses(
    moments: Sequence[Moment], samples: Array, steps: int, random: Generator | None
) -> tuple[Array, Array]:
    """Returns positions [2+S,B,3] and rotations [2+S,B,3,3]: a step ago, now, and S steps on."""
    parts = [
        (e.positions[rows, bodies], e.rotations[rows, bodies], e.overshoots[rows, bodies])
        for e, frame, bodies in moments
        for rows in [slice(frame - STRIDE, frame + steps * STRIDE + 1, STRIDE)]
    ]
    positions, rotations, overshoots = (np.concatenate(p, axis=1) for p in zip(*parts, strict=True))
    positions -= positions[1, np.searchsorted(samples, samples)] * (1, 0, 1)
    if random is None:
        return positions, rotations
    radii = np.concatenate([episode.radii[bodies] for episode, _, bodies in moments])
    errors = mistakes(overshoots[:2], radii, samples, random)
    positions[:2] += errors[..., :3]
    rotations[:2] = turned(rotations[:2], errors[..., 3:])
    angles = random.uniform(0, 2 * np.pi, len(moments))
    angles *= random.random(len(moments)) < TURNED_SHARE
    yaw = Rotation.from_euler("y", angles[samples, None]).as_matrix()
    yaw[..., 2] *= random.choice([-1, 1], len(moments))[samples, None]
    return (yaw @ positions[..., None])[..., 0], yaw @ rotations
