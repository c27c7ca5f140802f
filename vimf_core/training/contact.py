"""Teaches the contact network single steps of the teacher engine."""

from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from ..common import Array
from ..simulate.coupling import Coupling
from ..simulate.graph import Graph
from ..simulate.network import ROUGH, ROUNDS, SETTLED, Backend, ContactNetwork, untrained_weights
from .samples import Samples, episode_samples, join
from .scenes import episode
from .settings import TrainSettings

HASTE = 0.3
"""The weight of settling in few rounds, beside that of agreeing with the teacher."""


class _Respond(torch.autograd.Function):
    """The coupling's solve, differentiable in the stiffness and the impulses."""

    @staticmethod
    def forward(
        context: Any, coupling: Coupling, stiffness: torch.Tensor, impulse: torch.Tensor
    ) -> torch.Tensor:
        context.coupling, context.factor = coupling, coupling.factor(stiffness.detach().numpy())
        context.change = coupling.solve(context.factor, impulse.detach().numpy())
        return torch.from_numpy(context.change)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[None, torch.Tensor, torch.Tensor]:
        adjoint = context.coupling.solve(context.factor, gradients[0].numpy())
        return None, torch.from_numpy(-adjoint * context.change), torch.from_numpy(adjoint)


def _add_rows(values: torch.Tensor, rows: torch.Tensor, count: int) -> torch.Tensor:
    return values.new_zeros(count, values.shape[1]).index_add_(0, rows, values)


TORCH = Backend(torch, torch.from_numpy, _add_rows, _Respond.apply)


class ContactLesson:
    def __init__(self, settings: TrainSettings, share: slice) -> None:
        numbers = range(settings.episodes)[share]
        self.episodes = [episode_samples(*episode(settings.seed, number)) for number in numbers]
        unseen = range(0 if share.start else settings.held_out)
        self.held_out = [episode_samples(*episode(settings.seed + 1, number)) for number in unseen]
        start = untrained_weights(settings.seed)
        self.weights = {key: torch.from_numpy(v).requires_grad_() for key, v in start.items()}
        self.network = ContactNetwork(self.weights, TORCH)

    def backward(self, random: Generator, batch: int) -> None:
        chosen = random.integers(len(self.episodes), size=batch)
        samples = join([self.episodes[index] for index in chosen])
        impulses, unsettled = self._run(samples, self._first_guess(samples, random))
        # Logarithms keep the steps at which the teacher itself is rough from taking over.
        errors = _teacher_errors(samples, impulses[ROUNDS // 2 :])
        torch.log(errors + 0.02).mean().backward(retain_graph=True)
        # Settling is judged by the network's own measure, which goes below the teacher's noise.
        slowness = torch.log(unsettled[1:] + SETTLED / 3) + torch.log(unsettled[1:] + ROUGH)
        # Only the teacher may shape the law; less friction would be easier to settle.
        rounds = [value for key, value in self.weights.items() if key != "law"]
        (HASTE * slowness.mean()).backward(inputs=rounds)

    def evaluate(self) -> str:
        samples = join(self.held_out)
        impulses, unsettled = self._run(samples, np.zeros_like(samples.graph.motion))
        error = _teacher_errors(samples, impulses[-1:]).median()
        early, usual, late = (unsettled[[3, ROUNDS - 1, -1]] < SETTLED).double().mean(dim=1)
        return (
            f"median held-out error {error:.2%}; {early:.0%} of steps settle in 4 rounds, "
            f"{usual:.0%} in {ROUNDS} and {late:.0%} in {2 * ROUNDS}"
        )

    def _run(self, samples: Samples, guess: Array) -> tuple[torch.Tensor, torch.Tensor]:
        """Impulses [R,E,6] in the first pass, and each step's unsettled share [2R,W] in two."""
        graph = samples.graph
        impulses, first = self._pass(graph, torch.from_numpy(guess), repeated=False)
        second = first[-1].detach().repeat(ROUNDS, 1)
        again = graph.connected_to(second[0].numpy() > SETTLED)
        if again.any():
            second[:, again] = self._pass(graph.select(again), impulses[-1, again].detach(), True)[
                1
            ]
        by_pair = torch.cat([first, second]) / torch.from_numpy(np.bincount(graph.pair)[graph.pair])
        world = torch.from_numpy(samples.world[graph.rows[:, 0]])
        return impulses, _add_rows(by_pair.T, world, int(samples.world[-1]) + 1).T

    def _pass(self, graph: Graph, guess: torch.Tensor, repeated: bool) -> tuple[torch.Tensor, ...]:
        impulses, unsettled = zip(
            *islice(self.network.rounds(graph, guess, repeated), ROUNDS), strict=True
        )
        return torch.stack(impulses), torch.stack(unsettled)[..., 0]

    def _first_guess(self, samples: Samples, random: Generator) -> Array:
        """None, as for a new contact, or a nearly right one, as a lasting contact has."""
        graph = samples.graph
        weights = {key: value.detach().numpy() for key, value in self.weights.items()}
        rounds = ContactNetwork(weights).rounds(graph, np.zeros_like(graph.motion))
        impulse = next(islice(rounds, 3, None))[0]
        worlds, world = samples.world[-1] + 1, samples.world[graph.rows[:, 0]]
        lasting = random.random(worlds) < 0.6
        lasting[world[graph.impact_speed > 0]] = False
        spread = 10 ** random.uniform(-2.5, -0.5, worlds)
        drift = random.normal(1, spread[world, None], impulse.shape)
        return np.asarray(impulse * drift * lasting[world, None])


def _teacher_errors(samples: Samples, impulses: torch.Tensor) -> torch.Tensor:
    """[R,W'] for impulses [R,E,6]: each usable step's error, over what its contacts did."""
    graph = samples.graph
    arrays = (
        graph.rows,
        graph.response,
        samples.metric,
        samples.world,
        samples.twist - graph.twist,
    )
    rows, response, metric, world, wanted = map(torch.from_numpy, arrays)
    worlds = int(samples.world[-1]) + 1
    usable = _add_rows(metric[:, 0, :1], world, worlds)[:, 0] > 0
    changes = torch.einsum("eij,rej->eir", response, impulses).reshape(2 * len(rows), -1)
    miss = (
        _add_rows(changes, rows.reshape(-1), len(wanted)).view(len(wanted), 6, -1)
        - wanted[..., None]
    )
    energy = (miss * (metric @ miss)).sum(dim=1)
    return (_add_rows(energy, world, worlds)[usable].T + 1e-8).sqrt()
