"""Teaches the contact network single steps of the teacher engine."""

from itertools import islice

import numpy as np
import torch
from numpy.random import Generator

from ..common import Array
from ..simulate.network import MAX_RESIDUAL, ROUNDS, TOLERANCE, untrained_weights
from .contact_graph import Contacts
from .rounds import add_rows, rounds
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


class ContactTask(TrainingTask):
    def __init__(self, settings: TrainSettings, share: slice) -> None:
        numbers = range(settings.episodes)[share]
        self.episodes = [episode_samples(*episode(settings.seed, number)) for number in numbers]
        unseen = range(0 if share.start else settings.held_out)
        self.held_out = [episode_samples(*episode(settings.seed + 1, number)) for number in unseen]
        start = untrained_weights(settings.seed)
        self.weights = {key: torch.from_numpy(v).requires_grad_() for key, v in start.items()}

    def backward(self, random: Generator, batch: int) -> None:
        chosen = random.integers(len(self.episodes), size=batch)
        samples = join([self.episodes[index] for index in chosen])
        impulses, residual = self._run(samples, self._first_guess(samples, random))
        # Logarithms keep the steps at which the teacher itself is rough from taking over.
        errors = _teacher_errors(samples, impulses[ROUNDS // 2 :])
        teacher_loss = torch.log(errors + TEACHER_NOISE).mean()
        # Convergence is judged by the network's own measure, which goes below the teacher's noise.
        convergence_loss = torch.log(residual[1:] + TOLERANCE / 3) + torch.log(
            residual[1:] + MAX_RESIDUAL
        )
        # The law stays as it is, since the teacher's faults would only add error to it.
        self.weights["law"].grad = torch.zeros_like(self.weights["law"])
        layers = [value for key, value in self.weights.items() if key != "law"]
        (teacher_loss + CONVERGENCE_WEIGHT * convergence_loss.mean()).backward(inputs=layers)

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
        return impulses, add_rows(by_pair.T, world, int(samples.world[-1]) + 1).T

    def _pass(
        self, contacts: Contacts, guess: torch.Tensor, repeated: bool
    ) -> tuple[torch.Tensor, ...]:
        impulses, residual = zip(
            *islice(rounds(self.weights, contacts, guess, repeated), ROUNDS), strict=True
        )
        return torch.stack(impulses), torch.stack(residual)[..., 0]

    def _first_guess(self, samples: Samples, random: Generator) -> Array:
        """Returns starting impulses: zero for a new contact, and nearly right for a lasting one."""
        contacts = samples.contacts
        nothing = torch.from_numpy(np.zeros_like(contacts.free_motion))
        with torch.no_grad():
            impulse = next(islice(rounds(self.weights, contacts, nothing), 3, None))[0].numpy()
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
    usable = add_rows(metric[:, 0, :1], world, worlds)[:, 0] > 0
    changes = torch.einsum("eij,rej->eir", response, impulses).reshape(2 * len(rows), -1)
    miss = (
        add_rows(changes, rows.reshape(-1), len(wanted)).view(len(wanted), 6, -1)
        - wanted[..., None]
    )
    energy = (miss * (metric @ miss)).sum(dim=1)
    return (add_rows(energy, world, worlds)[usable].T + 1e-8).sqrt()
