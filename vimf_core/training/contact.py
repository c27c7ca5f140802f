"""Teaches the contact network single steps of the teacher engine."""

from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from ..common import Array
from ..simulate.contacts import Contacts
from ..simulate.network import (
    MAX_RESIDUAL,
    ROUNDS,
    TOLERANCE,
    Backend,
    ContactNetwork,
    untrained_weights,
)
from ..simulate.solver import BandedSolver
from .samples import Samples, episode_samples, join
from .scenes import episode
from .settings import TrainSettings
from .task import TrainingTask

CONVERGENCE_WEIGHT = 0.3
"""Converging in few rounds has this weight in the loss, against agreeing with the teacher."""
TEACHER_NOISE = 0.02
"""Errors under about this share are the teacher's own noise."""
LASTING_SHARE = 0.6
"""This share of the steps starts from a nearly right guess, as a lasting contact does."""
MIN_DRIFT_DECADES, MAX_DRIFT_DECADES = 2.5, 0.5
"""That guess is off by a share between ten to the minus these powers."""


class _Solve(torch.autograd.Function):
    """Runs the banded solve so that it is differentiable in the stiffness and the impulses."""

    @staticmethod
    def forward(
        context: Any, solver: BandedSolver, stiffness: torch.Tensor, impulse: torch.Tensor
    ) -> torch.Tensor:
        context.solver, context.factor = solver, solver.factor(stiffness.detach().numpy())
        context.change = solver.solve(context.factor, impulse.detach().numpy())
        return torch.from_numpy(context.change)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[None, torch.Tensor, torch.Tensor]:
        adjoint = context.solver.solve(context.factor, gradients[0].numpy())
        return None, torch.from_numpy(-adjoint * context.change), torch.from_numpy(adjoint)


def _add_rows(values: torch.Tensor, rows: torch.Tensor, count: int) -> torch.Tensor:
    return values.new_zeros(count, values.shape[1]).index_add_(0, rows, values)


TORCH = Backend(torch, torch.from_numpy, _add_rows, _Solve.apply)


class ContactTask(TrainingTask):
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
        impulses, residual = self._run(samples, self._first_guess(samples, random))
        # Logarithms keep the steps at which the teacher itself is rough from taking over.
        errors = _teacher_errors(samples, impulses[ROUNDS // 2 :])
        torch.log(errors + TEACHER_NOISE).mean().backward(retain_graph=True)
        # Convergence is judged by the network's own measure, which goes below the teacher's noise.
        convergence_loss = torch.log(residual[1:] + TOLERANCE / 3) + torch.log(
            residual[1:] + MAX_RESIDUAL
        )
        # Only the teacher may shape the law; less friction would converge more easily.
        rounds = [value for key, value in self.weights.items() if key != "law"]
        (CONVERGENCE_WEIGHT * convergence_loss.mean()).backward(inputs=rounds)

    def evaluate(self) -> str:
        samples = join(self.held_out)
        impulses, residual = self._run(samples, np.zeros_like(samples.contacts.free_motion))
        error = _teacher_errors(samples, impulses[-1:]).median()
        early, usual, late = (residual[[3, ROUNDS - 1, -1]] < TOLERANCE).double().mean(dim=1)
        return (
            f"median held-out error {error:.2%}; {early:.0%} of steps settle in 4 rounds, "
            f"{usual:.0%} in {ROUNDS} and {late:.0%} in {2 * ROUNDS}"
        )

    def _run(self, samples: Samples, guess: Array) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns the impulses [R,E,6] of one pass, and each step's residuals [2R,W] over two."""
        contacts = samples.contacts
        impulses, first = self._pass(contacts, torch.from_numpy(guess), repeated=False)
        second = first[-1].detach().repeat(ROUNDS, 1)
        again = contacts.island_of(second[0].numpy() > TOLERANCE)
        if again.any():
            second[:, again] = self._pass(
                contacts.select(again), impulses[-1, again].detach(), True
            )[1]
        by_pair = torch.cat([first, second]) / torch.from_numpy(
            np.bincount(contacts.pair)[contacts.pair]
        )
        world = torch.from_numpy(samples.world[contacts.rows[:, 0]])
        return impulses, _add_rows(by_pair.T, world, int(samples.world[-1]) + 1).T

    def _pass(
        self, contacts: Contacts, guess: torch.Tensor, repeated: bool
    ) -> tuple[torch.Tensor, ...]:
        impulses, residual = zip(
            *islice(self.network.rounds(contacts, guess, repeated), ROUNDS), strict=True
        )
        return torch.stack(impulses), torch.stack(residual)[..., 0]

    def _first_guess(self, samples: Samples, random: Generator) -> Array:
        """Returns starting impulses: zero for a new contact, and nearly right for a lasting one."""
        contacts = samples.contacts
        weights = {key: value.detach().numpy() for key, value in self.weights.items()}
        rounds = ContactNetwork(weights).rounds(contacts, np.zeros_like(contacts.free_motion))
        impulse = next(islice(rounds, 3, None))[0]
        worlds, world = samples.world[-1] + 1, samples.world[contacts.rows[:, 0]]
        lasting = random.random(worlds) < LASTING_SHARE
        lasting[world[contacts.impact_speed > 0]] = False
        spread = 10 ** random.uniform(-MIN_DRIFT_DECADES, -MAX_DRIFT_DECADES, worlds)
        drift = random.normal(1, spread[world, None], impulse.shape)
        return np.asarray(impulse * drift * lasting[world, None])


def _teacher_errors(samples: Samples, impulses: torch.Tensor) -> torch.Tensor:
    """Returns each usable step's error [R,W'] under impulses [R,E,6], over its contacts' effect."""
    contacts = samples.contacts
    arrays = (
        contacts.rows,
        contacts.response,
        samples.metric,
        samples.world,
        samples.twist - contacts.twist,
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
