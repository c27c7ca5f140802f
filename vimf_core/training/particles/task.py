"""Teaches the paper's network to make a step, and to undo the errors of the steps before."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import DataLoader

from ...common import Array, InputError
from ...simulate.paper.layouts import SURFACE
from ...simulate.weights_file import write_weights
from ..settings import TrainSettings
from ..soap import Soap
from ..task import TrainingTask
from .batches import Batch, Batches, Moment, batches_of
from .episodes import FRAMES, LAUNCH_FRAME, STRIDE, particle_episode
from .loss import after_step, square_errors, step_loss
from .network import EDGE, TrainedNetwork

MAX_HELD_OUT, HELD_OUT_SAMPLES = 24, 16
"""Progress is reported on at most this many episodes, and on this many frames of each."""
LOSS_SCALE = 1024.0
"""The loss is multiplied by this for the backward pass, so that float16 keeps small gradients."""
WEIGHT_DECAY = 0.04
"""This keeps the weights near their first size through a long run."""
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
        self.loss = torch.compile(step_loss) if self.on_gpu else step_loss
        self.held_out = _held_out(settings)
        if self.on_gpu:
            # This compiles the loss while the workers make their first episodes.
            self._backward(self.held_out[:1])

    def optimiser(self, rate: float) -> torch.optim.Optimizer:
        optimiser = Soap(self.network.stack, rate, self.steps)
        optimiser.weight_decay = WEIGHT_DECAY
        return optimiser

    def backward(self, random: Generator, batch: int) -> None:
        """Takes the next batch, which was drawn ahead of time by a generator like `random`."""
        self._backward(next(self.batches))

    def _backward(self, steps: list[Batch]) -> None:
        """Each step starts where the network's last one ended. No gradient flows between them."""
        drawn, *later = (each.to(self.device) for each in steps)
        velocities = self._score(drawn)
        for following in later:
            drawn = after_step(velocities, drawn, following)
            velocities = self._score(drawn)
        assert self.network.stack.grad is not None
        self.network.stack.grad /= LOSS_SCALE * len(steps)

    def _score(self, drawn: Batch) -> torch.Tensor:
        """Adds one step's gradients, and returns its velocities [N,3]."""
        if self.on_gpu:
            for part, axis in zip(drawn, (0, 0, 1, 0), strict=True):
                torch._dynamo.maybe_mark_dynamic(part, axis)
        with torch.autocast(self.device.type, torch.float16, enabled=self.on_gpu):
            loss, velocities = self.loss(self.network, drawn)
        (loss * LOSS_SCALE).backward()
        return velocities

    def evaluate(self) -> str:
        squares, counts = [], []
        for batch in (each.to(self.device) for each in self.held_out):
            nodes, positions, wanted, _ = batch.columns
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


def _held_out(settings: TrainSettings) -> list[Batch]:
    """Returns whole scenes at evenly drawn frames, without errors."""
    random, batches = np.random.default_rng(0), []
    for number in range(min(settings.held_out, MAX_HELD_OUT)):
        episode = particle_episode(settings.seed + 1, number)
        frames = LAUNCH_FRAME + random.integers(STRIDE, FRAMES - STRIDE, HELD_OUT_SAMPLES)
        bodies = np.arange(len(episode.points))
        batches += batches_of([Moment(episode, frame, bodies) for frame in frames])
    return batches


def _stream(batches: Batches, steps: range, on_gpu: bool) -> Iterator[list[Batch]]:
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
