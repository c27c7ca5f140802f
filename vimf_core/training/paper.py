"""Teaches the paper's network one step at a time on a lattice, as its authors do."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator

from ..common import Array, InputError
from ..simulate.paper.graph import STEP, ParticleGraph
from ..simulate.paper.network import WIDTH, PaperNetwork
from .settings import TrainSettings
from .task import TrainingTask
from .trials import FRAME, Trial, generated_trial, physion_folders, physion_trial

NOISE = 3e-4 / np.sqrt(2)
"""One draw of noise with this deviation in m/s is added to every particle's velocity."""
HELD_OUT_SAMPLES = 8
"""This many samples are taken from each held-out trial."""

Sample = tuple[ParticleGraph, Array]
"""A sample is a graph and the velocities [N,3] over its next step."""
USUAL_DEGREE = 20
"""A particle has about this many edges."""


class PaperTask(TrainingTask):
    def __init__(self, settings: TrainSettings, share: slice, device: torch.device) -> None:
        if settings.data:
            self.trials = [physion_trial(f) for f in physion_folders(settings.data, "train")[share]]
            held_out = physion_folders(settings.data, "valid")
            unseen = [physion_trial(folder) for folder in held_out[:: 1 + len(held_out) // 64]]
        else:
            self.trials = [
                generated_trial(settings.seed, n) for n in range(settings.episodes)[share]
            ]
            unseen = [generated_trial(settings.seed + 1, n) for n in range(settings.held_out)]
        if not self.trials:
            raise InputError("There are fewer trials than processes; start fewer processes.")
        random = np.random.default_rng(0)
        self.held_out = [[_sample(t, random) for _ in range(HELD_OUT_SAMPLES)] for t in unseen]
        self.network = PaperNetwork().to(device)
        self.weights: dict[str, torch.Tensor] = dict(self.network.named_parameters())
        # Messages are summed over about 20 edges, so at the usual scale ten rounds blow up.
        self.weights["particle_propagator.mlp.weight"].data[:, WIDTH:] /= USUAL_DEGREE

    def backward(self, random: Generator, batch: int) -> None:
        chosen = random.integers(len(self.trials), size=batch)
        self._loss([_sample(self.trials[index], random) for index in chosen]).backward()

    def evaluate(self) -> str:
        samples = [sample for group in self.held_out for sample in group]
        error = np.mean([self._loss(group).item() for group in self.held_out])
        frozen = np.mean([np.mean(wanted**2) for _, wanted in samples])
        coasting = np.mean([np.mean((wanted - g.nodes[:, 12:]) ** 2) for g, wanted in samples])
        return (
            f"held-out velocity RMSE {error**0.5:.4f} m/s; a frozen scene has {frozen**0.5:.4f}, "
            f"constant velocity {coasting**0.5:.4f}"
        )

    def _loss(self, samples: Sequence[Sample]) -> torch.Tensor:
        """Returns the mean over graphs of each one's mean square error."""
        found = self.network(ParticleGraph.join([graph for graph, _ in samples]))
        wanted = found.new_tensor(np.concatenate([velocities for _, velocities in samples]))
        counts = np.array([len(velocities) for _, velocities in samples])
        share = found.new_tensor(np.repeat(1 / (counts * len(counts)), counts))
        loss: torch.Tensor = ((found - wanted).square().mean(dim=1) * share).sum()
        return loss


def _sample(trial: Trial, random: Generator) -> Sample:
    frame, stride = trial.frames[random.integers(len(trial.frames))], round(STEP / FRAME)
    before, now, after = (trial.particles(frame + shift) for shift in (-stride, 0, stride))
    velocities = (now - before) / STEP + random.normal(0, NOISE, 3)
    graph = ParticleGraph.of(before + velocities * STEP, velocities, trial.objects)
    return graph, (after - now) / STEP
