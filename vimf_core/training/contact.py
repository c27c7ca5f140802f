"""Teaches the contact network to finish the simulator's own solves in few rounds."""

from bisect import bisect
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import torch
from numpy.random import Generator
from torch import Tensor

from ..common import Array, InputError
from ..simulate.network import WIDTHS, ContactNetwork, untrained_weights
from ..simulate.simulators import is_contact_network
from ..simulate.weights_file import read_weights, write_weights
from .replay import Replay
from .rule import rule
from .samples import Sample, episode_samples
from .scenes import episode
from .settings import TrainSettings
from .soap import Soap
from .stacks import stack_episode
from .task import TrainingTask

COLD_SHARE = 0.05
"""This share of the solves starts from no impulses, as a stack does that has just woken."""
STACK_EVERY = 5
"""One episode in this many is from stacks.py."""
PHASES = (0.0, 0.05, 0.2, 0.4, 0.6, 0.8)
"""After each of these shares of the run, new episodes are simulated with the present weights."""


class ContactTask(TrainingTask):
    """Trains the perceptron's layers as one stack of square matrices. The law stays as it is.

    Its state also holds the layers that simulate the present phase's episodes, so that a resumed
    run gets the same. In the first phase they are the rule's, or those of `--start`.
    """

    def __init__(self, settings: TrainSettings, share: slice, step: int) -> None:
        self._settings, self._share, self._step = settings, share, step
        self._start, self._sampler = untrained_weights(settings.seed), _stacked(rule())
        self._solves: Replay | None = None
        self.weights = {"layers": _stacked(ContactNetwork(self._start))}
        if settings.start:
            self._start = read_weights(settings.start)

    @property
    def state(self) -> dict[str, Tensor]:
        return self.weights | {"sampler": self._sampler}

    def backward(self, random: Generator, batch: int) -> None:
        solves, stack = self._present_solves(), self.weights["layers"]
        chosen = random.integers(len(solves.chances), size=batch)
        warm = random.random(batch) >= COLD_SHARE
        # Hard solves weigh more than their chance says.
        weights = solves.chances[chosen] ** -0.5
        _, gradients = solves.gradients(_layers(stack), chosen, warm, weights)
        stack.grad = torch.zeros_like(stack)
        for layer, gradient in zip(_layers(stack.grad), gradients, strict=True):
            layer[:] = gradient / batch
        self._step += 1

    def evaluate(self) -> str:
        mean = self._held_out.mean_rounds(_layers(self.weights["layers"]))
        return f"{mean:.2f} rounds for each held-out solve"

    def optimiser(self, rate: float) -> torch.optim.Optimizer:
        return Soap(self.weights["layers"], rate, self._settings.steps)

    def start_from(self, stored: dict[str, Array]) -> None:
        if not is_contact_network(stored):
            raise InputError("--start holds another network; give the matching --network.")
        self.restore(dict.fromkeys(self.state, _stacked(ContactNetwork(stored))))

    def write(self, path: Path, command: str) -> None:
        write_weights(path, self._network(self.weights["layers"]).weights, command)

    @cached_property
    def _held_out(self) -> Replay:
        return Replay(_samples(self._settings.seed + 1, range(self._settings.held_out), rule()))

    def _network(self, stack: Tensor) -> ContactNetwork:
        weights = dict(self._start)
        for k, layer in enumerate(_layers(stack)):
            weights[f"round.{k}.weight"], weights[f"round.{k}.bias"] = layer[:-1], layer[-1]
        return ContactNetwork(weights)

    def _present_solves(self) -> Replay:
        settings = self._settings
        starts = sorted({round(share * settings.steps) for share in PHASES})
        if self._step in starts[1:]:
            self._sampler.copy_(self.weights["layers"])
            self._solves = None
        if self._solves is None:
            first = (bisect(starts, self._step) - 1) * settings.episodes
            numbers = range(first, first + settings.episodes)[self._share]
            self._solves = Replay(_samples(settings.seed, numbers, self._network(self._sampler)))
        return self._solves


def _layers(stack: Tensor) -> list[Array]:
    """Returns views [inputs+1,outputs] of a stack, as in `ContactNetwork`."""
    return [stack.numpy()[k, : a + 1, :b] for k, (a, b) in enumerate(pairwise(WIDTHS))]


def _stacked(network: ContactNetwork) -> Tensor:
    stack = torch.zeros(len(network.layers), max(WIDTHS) + 1, max(WIDTHS) + 1)
    for layer, values in zip(_layers(stack), network.layers, strict=True):
        layer[:] = values
    return stack


def _samples(seed: int, numbers: range, network: ContactNetwork) -> list[Sample]:
    """Simulates these episodes, and further ones for as long as none has given a sample."""
    samples, number = list[Sample](), numbers.start
    while number < numbers.stop or not samples:
        turn, place = divmod(number + 1, STACK_EVERY)
        scene, random = episode(seed, number) if place else stack_episode(seed, turn)
        samples += episode_samples(scene, random, network)
        number += numbers.step
    return samples
