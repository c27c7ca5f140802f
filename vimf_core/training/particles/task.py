"""Teaches the paper's network to make a step, and to undo the errors of the steps before."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader

from ...common import Array, InputError
from ...simulate.paper.graph import NODE_FEATURES
from ...simulate.paper.layouts import SURFACE
from ...simulate.weights_file import write_weights
from ..settings import TrainSettings
from ..task import TrainingTask
from .batches import Batch, Batches, Moment, batch_of
from .episodes import FRAMES, LAUNCH_FRAME, STRIDE, particle_episode
from .network import EDGE, TrainedNetwork
from .soap import Soap

MAX_HELD_OUT, HELD_OUT_SAMPLES = 24, 16
"""Progress is reported on at most this many episodes, and on this many frames of each."""
SMALL_ERROR = 0.002
"""The loss grows as the square of an error under this many m/s, and in proportion above it."""
SQUARE_WEIGHT = 0.3
"""The square error has this weight too, in s/m, so that the rare hard hits count."""
UNFITTED_WEIGHT = 0.05
"""The error before the rigid fit has this weight, which keeps the fit nearly linear."""
LOSS_SCALE = 256.0
"""The loss is multiplied by this for the backward pass, so that float16 keeps small gradients."""
PREFETCHED = 8
"""A worker makes this many batches ahead, to bridge the time in which it makes an episode."""


class SurfaceTask(TrainingTask):
    def __init__(
        self, settings: TrainSettings, share: slice, device: torch.device, first_step: int
    ) -> None:
        batches = Batches(settings, share)
        if not batches.numbers:
            raise InputError("There are fewer trials than processes; start fewer processes.")
        self.steps, self.device, self.on_gpu = settings.steps, device, device.type == "cuda"
        self.batches = _stream(batches, range(first_step, settings.steps), self.on_gpu)
        self.network = TrainedNetwork(device, settings.channels or EDGE)
        self.weights = {"stack": self.network.stack}
        self.loss = torch.compile(_loss) if self.on_gpu else _loss
        self.held_out = _held_out(settings)
        if self.on_gpu:
            # This compiles the loss while the workers make their first episodes.
            self._backward(self.held_out[0].to(device))

    def optimiser(self, rate: float) -> torch.optim.Optimizer:
        return Soap(self.network.stack, rate, self.steps)

    def backward(self, random: Generator, batch: int) -> None:
        """Takes the next batch, which was drawn ahead of time by a generator like `random`."""
        self._backward(next(self.batches).to(self.device))

    def _backward(self, drawn: Batch) -> None:
        if self.on_gpu:
            for part, axis in zip(drawn, (0, 0, 1, 0), strict=True):
                torch._dynamo.maybe_mark_dynamic(part, axis)
        with torch.autocast(self.device.type, torch.float16, enabled=self.on_gpu):
            loss = self.loss(self.network, drawn)
        (loss * LOSS_SCALE).backward()
        assert self.network.stack.grad is not None
        self.network.stack.grad /= LOSS_SCALE

    def evaluate(self) -> str:
        squares, counts = [], []
        for batch in (each.to(self.device) for each in self.held_out):
            nodes, positions, wanted, _ = _columns(batch)
            guesses = (self.network(nodes, positions, batch.edges), 0 * wanted, nodes[:, 12:])
            squares.append(torch.stack([square_errors(each, batch)[0] for each in guesses]))
            counts.append(batch.bodies.bincount())
        square, count = torch.cat(squares, dim=1), torch.cat(counts)
        error, frozen, coasting = ((square * count).sum(dim=1) / count.sum() / 3).sqrt().tolist()
        return (
            f"held-out velocity RMSE {error:.4f} m/s; a frozen scene has {frozen:.4f}, "
            f"constant velocity {coasting:.4f}; median error {square[0].median().sqrt():.4f}"
        )

    def start_from(self, stored: dict[str, Array]) -> None:
        self.network.unfold({key: torch.from_numpy(value) for key, value in stored.items()})

    def write(self, path: Path, command: str) -> None:
        arrays = {key: value.numpy() for key, value in self.network.folded().items()}
        write_weights(path, arrays, command, layout=SURFACE.name)


def square_errors(velocities: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """Returns each body's mean square error [B] in m²/s², after the rigid fit and before it.

    To first order, the fit keeps only the momentum and the angular momentum of the errors.
    """
    _, _, wanted, levers = _columns(batch)
    error = velocities - wanted
    square = error.square().sum(dim=1, keepdim=True)
    parts = torch.cat(
        [error, torch.linalg.cross(levers, error), square, square.new_ones(square.shape)], dim=1
    )
    sums = parts.new_zeros(batch.inverse_inertia.shape[0], 8).index_add(0, batch.bodies, parts)
    shift, turn, unfitted = (sums[:, :7] / sums[:, 7:]).split(3, dim=1)
    turning = (turn[:, :, None] * batch.inverse_inertia * turn[:, None]).sum(dim=(1, 2))
    return shift.square().sum(dim=1) + turning, unfitted[:, 0]


def _columns(batch: Batch) -> tuple[Tensor, ...]:
    return tuple(batch.particles.split([NODE_FEATURES, 3, 3, 3], dim=1))


def _loss(network: TrainedNetwork, batch: Batch) -> Tensor:
    nodes, positions, _, _ = _columns(batch)
    fitted, unfitted = square_errors(network(nodes, positions, batch.edges), batch)
    loss = (fitted + SMALL_ERROR**2).sqrt() + SQUARE_WEIGHT * fitted
    return (loss + UNFITTED_WEIGHT * (unfitted + SMALL_ERROR**2).sqrt()).mean()


def _held_out(settings: TrainSettings) -> list[Batch]:
    """Returns whole scenes at evenly drawn frames, without errors."""
    random, batches = np.random.default_rng(0), []
    for number in range(min(settings.held_out, MAX_HELD_OUT)):
        episode = particle_episode(settings.seed + 1, number)
        frames = LAUNCH_FRAME + random.integers(STRIDE, FRAMES - STRIDE, HELD_OUT_SAMPLES)
        bodies = np.arange(len(episode.points))
        batches.append(batch_of([Moment(episode, frame, bodies) for frame in frames]))
    return batches


def _stream(batches: Batches, steps: range, on_gpu: bool) -> Iterator[Batch]:
    """Yields the steps' batches. For a GPU, workers make them, and each keeps to its own lanes."""
    if not on_gpu:
        return map(batches.__getitem__, steps)
    cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = max(n for n in range(1, max(cores, 1) + 1) if batches.lanes % n == 0)
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=steps,
        num_workers=workers,
        pin_memory=True,
        worker_init_fn=_yield_to_the_trainer,
        multiprocessing_context="spawn",
        prefetch_factor=PREFETCHED,
    )
    return iter(loader)


def _yield_to_the_trainer(worker: int) -> None:
    """Lowers a worker's priority, since the GPU waits whenever the trainer does."""
    if hasattr(os, "nice"):
        os.nice(10)
