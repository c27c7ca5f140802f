"""Teaches the contact network to finish the simulator's own solves in few rounds."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ..common import Array, InputError
from ..simulate.network import MAX_RESIDUAL, ROUNDS, WIDTHS, ContactNetwork, untrained_weights
from ..simulate.simulators import is_contact_network
from ..simulate.weights_file import read_weights, write_weights
from .contact_graph import join
from .particles.soap import Soap
from .rounds import Rounds
from .rule import rule
from .samples import Sample, episode_samples
from .scenes import episode
from .settings import TrainSettings
from .stacks import stack_episode
from .task import TrainingTask

RESIDUAL_WEIGHT = 0.1
"""The log residuals have this weight in the loss, against the count of rounds."""
RESIDUAL_FLOOR = 1e-11
"""A residual earns less loss down to about this, far below the tolerance, or stacks would sway."""
DONE = 0.3
"""In training, a solve gets no more rounds once it is within this share of the tolerance."""
COLD_SHARE = 0.2
"""This share of the solves starts from no impulses, as a stack does that has just woken."""
STACK_EVERY = 5
"""One episode in this many is from stacks.py."""
PHASES = (0.0, 0.1, 0.3, 0.6)
"""After each of these shares of the run, new episodes are simulated with the present weights."""


class ContactTask(TrainingTask):
    """Trains the perceptron's layers as one stack of square matrices. The law stays as it is.

    `weights["sampler"]` holds the layers that simulate the present phase's episodes, so that a
    resumed run gets the same. In the first phase they are the rule's, or those of `--start`.
    """

    def __init__(self, settings: TrainSettings, share: slice, step: int) -> None:
        self._settings, self._share, self._step = settings, share, step
        self._start, self._samples = untrained_weights(settings.seed), list[Sample]()
        unseen = range(settings.held_out)
        self._held_out = [] if share.start else _samples(settings.seed + 1, unseen, rule())
        layers = _stacked(ContactNetwork(self._start)).requires_grad_()
        self.weights = {"layers": layers, "sampler": _stacked(rule())}
        if settings.start:
            self._start = read_weights(settings.start)

    def backward(self, random: Generator, batch: int) -> None:
        self._renew_samples()
        samples = [self._samples[k] for k in random.integers(len(self._samples), size=batch)]
        samples = [_cold(each) if random.random() < COLD_SHARE else each for each in samples]
        # A soft count of the rounds, in which hard solves weigh more than their chance says.
        going_on, loss = torch.tensor([each.chance**-0.5 for each in samples]), torch.zeros(())
        for excess, solving in self._rounds(samples, DONE):
            loss = loss + RESIDUAL_WEIGHT * (going_on.detach() * excess * solving).sum()
            going_on = going_on * torch.sigmoid(excess) * solving
            loss = loss + going_on.sum()
        (loss / batch).backward()
        self.weights["sampler"].grad = torch.zeros_like(self.weights["sampler"])
        self._step += 1

    def evaluate(self) -> str:
        rounds = np.sum([solving for _, solving in self._rounds(self._held_out, 1)], axis=0)
        mean = np.average(rounds, weights=[1 / sample.chance for sample in self._held_out])
        return f"{mean:.2f} rounds for each held-out solve"

    def optimiser(self, rate: float) -> torch.optim.Optimizer:
        return Soap(self.weights["layers"], rate, self._settings.steps)

    def start_from(self, stored: dict[str, Array]) -> None:
        if not is_contact_network(stored):
            raise InputError("--start holds another network; give the matching --network.")
        self.restore(dict.fromkeys(self.weights, _stacked(ContactNetwork(stored))))

    def write(self, path: Path, command: str) -> None:
        write_weights(path, self._network("layers").weights, command)

    def _network(self, name: str) -> ContactNetwork:
        weights = dict(self._start)
        for k, layer in enumerate(_layers(self.weights[name].detach())):
            weights[f"round.{k}.weight"] = layer[:-1].numpy()
            weights[f"round.{k}.bias"] = layer[-1].numpy()
        return ContactNetwork(weights)

    def _renew_samples(self) -> None:
        settings = self._settings
        starts = sorted({round(share * settings.steps) for share in PHASES})
        if self._step in starts[1:]:
            self.weights["sampler"].copy_(self.weights["layers"].detach())
        elif self._samples:
            return
        first = (bisect(starts, self._step) - 1) * settings.episodes
        numbers = range(first, first + settings.episodes)[self._share]
        self._samples = _samples(settings.seed, numbers, self._network("sampler"))

    def _rounds(self, samples: list[Sample], done: float) -> Iterator[tuple[Tensor, Tensor]]:
        """Yields each solve's log residual over its tolerance [W], and whether it took the round.

        A solve ends once it is within the share `done` of the tolerance.
        """
        rounds = Rounds(_layers(self.weights["layers"]), join([s.contacts for s in samples]))
        tolerance = torch.tensor([sample.tolerance for sample in samples])
        solving = torch.ones(len(samples), dtype=torch.bool)
        for _ in range(2 * ROUNDS):
            residual = rounds.run(len(samples))
            yield torch.log((residual + RESIDUAL_FLOOR) / tolerance), solving
            solving = solving & (residual > done * tolerance)
            if not solving.any():
                return
            rounds.keep(solving.numpy())
            tolerance = (2 * tolerance).clip(max=MAX_RESIDUAL)


def _layers(stack: Tensor) -> list[Tensor]:
    """Returns views [inputs+1,outputs] of a stack, as in `ContactNetwork`."""
    return [stack[k, : a + 1, :b] for k, (a, b) in enumerate(pairwise(WIDTHS))]


def _stacked(network: ContactNetwork) -> Tensor:
    stack = torch.zeros(len(network.layers), max(WIDTHS) + 1, max(WIDTHS) + 1)
    for layer, values in zip(_layers(stack), network.layers, strict=True):
        layer.copy_(torch.from_numpy(values))
    return stack


def _cold(sample: Sample) -> Sample:
    contacts = sample.contacts
    return sample._replace(contacts=replace(contacts, first_guess=0 * contacts.first_guess))


def _samples(seed: int, numbers: range, network: ContactNetwork) -> list[Sample]:
    """Simulates these episodes, and further ones for as long as none has given a sample."""
    samples, number = list[Sample](), numbers.start
    while number < numbers.stop or not samples:
        turn, place = divmod(number + 1, STACK_EVERY)
        scene, random = episode(seed, number) if place else stack_episode(seed, turn)
        samples += episode_samples(scene, random, network)
        number += numbers.step
    return samples
