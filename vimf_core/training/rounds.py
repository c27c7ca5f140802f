"""Runs the contact network's rounds in torch, so that they have gradients.

The simulator runs them in simulate/network_kernels.py, and a test holds the two to each other.
"""

from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softsign

from ..common import Array
from ..simulate.network import (
    ENERGY_FLOOR,
    MAX_FIRMNESS,
    MEMORY,
    MIN_RESIDUAL,
    ROUNDS,
    TINY,
    WITHIN_CONE,
    gate,
)
from .banded_solver import BandedSolver
from .contact_graph import Contacts

GROUPS = torch.from_numpy(np.repeat(np.eye(3), [1, 2, 3], axis=0))
"""This matrix [6,3] tells whether each channel is normal, sliding or turning."""
CHANNELS = GROUPS.T.contiguous()
MAX_GRADIENT = 0.02
"""The gradient of each of a contact's outputs is cut to this, since a few solves are chaotic."""


class _Solve(torch.autograd.Function):
    """Runs the banded solve so that it is differentiable in the stiffness and the impulses."""

    @staticmethod
    def forward(context: Any, solver: BandedSolver, stiffness: Tensor, impulse: Tensor) -> Tensor:
        context.solver, context.factor = solver, solver.factor(stiffness.detach().numpy())
        context.change = solver.solve(context.factor, impulse.detach().numpy())
        return torch.from_numpy(context.change)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor]:
        adjoint = context.solver.solve(context.factor, gradients[0].numpy())
        return None, torch.from_numpy(-adjoint * context.change), torch.from_numpy(adjoint)


class _Projection(NamedTuple):
    """Holds the impulses of E contacts before a round, projected onto their friction cones.

    Attributes:
        trial: [E,6] the impulse that each would take if it were alone.
        size: [E,3] its length in each group.
        allowed_share: [E,3] the share of that which contact and friction allow.
        miss: [E,6] `trial` cut down to that, less the present impulse.
        pooled: [E,7] sums over the contact's pair: the energy of `miss` in each group, that of
            the allowed impulse, and the number that press.
    """

    trial: Tensor
    size: Tensor
    allowed_share: Tensor
    miss: Tensor
    pooled: Tensor


class Rounds:
    """Runs rounds on a batch of solves, from their first guesses. `impulse` [E,6] is the result."""

    def __init__(self, layers: list[Tensor], contacts: Contacts) -> None:
        self._layers, self._number = layers, 0
        self._take(contacts)
        self.impulse = self._last_impulse = torch.from_numpy(contacts.first_guess)
        self._memory = torch.zeros(len(self.impulse), 3 + MEMORY)
        self._now = self._project(self._respond(torch.zeros_like(self.impulse), self.impulse))

    def run(self, solves: int) -> Tensor:
        """Runs one round, and returns the largest residual in each solve [solves]."""
        if self._number % ROUNDS == 0:
            self._memory, self._last_impulse = torch.zeros_like(self._memory), self.impulse
        now, moved = self._now, self.impulse - self._last_impulse
        firmness, bold, memory, bolder, momentum = self._perceptron(self._features(moved)).split(
            [3, 1, MEMORY, 3, 1], dim=1
        )
        firmness = firmness.abs().clip(max=MAX_FIRMNESS)
        self._memory = torch.cat([firmness / 3, memory.tanh()], dim=1)
        firm = firmness.double().sinh() ** 2
        stiffness = (firm / self._inverse_mass) @ CHANNELS
        pull = self.impulse + (gate(bold + bolder).double() @ CHANNELS) * now.miss
        pull = pull + softsign(momentum) * moved - stiffness * self._free
        pull = pull + (firm * (now.allowed_share - 1)) @ CHANNELS * now.trial
        change = self._respond(stiffness, pull)
        self._last_impulse, self.impulse = self.impulse, pull - stiffness * change
        self._now, self._number = self._project(change), self._number + 1
        residual = self._now.pooled[:, :3].sum(1) / self._reference[:, 0]
        solve = torch.from_numpy(self._contacts.solve)
        return residual.new_zeros(solves).scatter_reduce(0, solve, residual, "amax")

    def keep(self, solving: Array) -> None:
        """Goes on with only the solves that are marked in `solving` [solves]."""
        kept = np.flatnonzero(solving[self._contacts.solve])
        if len(kept) == len(self.impulse):
            return
        self._take(self._contacts.select(kept))
        state, rows = (
            (self.impulse, self._last_impulse, self._memory, *self._now),
            torch.from_numpy(kept),
        )
        self.impulse, self._last_impulse, self._memory, *now = (
            x.index_select(0, rows) for x in state
        )
        self._now = _Projection(*now)

    def _take(self, contacts: Contacts) -> None:
        self._contacts, self._solver = contacts, BandedSolver(contacts)
        _, pair, sizes = np.unique(contacts.pair, return_inverse=True, return_counts=True)
        self._pair, self._pair_size = torch.from_numpy(pair), torch.from_numpy(sizes[pair, None])
        self._inverse_mass = torch.from_numpy(contacts.inverse_mass)
        self._free = torch.from_numpy(contacts.free_motion)
        self._reference = torch.from_numpy(contacts.reference_energy)
        self._cone = torch.from_numpy(contacts.cone)

    def _respond(self, stiffness: Tensor, impulse: Tensor) -> Tensor:
        return cast(Tensor, _Solve.apply(self._solver, stiffness, impulse))

    def _project(self, change: Tensor) -> _Projection:
        trial = self.impulse - (self._free + change) / (self._inverse_mass @ CHANNELS)
        size = torch.sqrt((trial * trial) @ GROUPS + TINY)
        limit = trial[:, :1].relu() * self._cone
        allowed_share = limit / torch.maximum(size, limit)
        miss = trial * (allowed_share @ CHANNELS) - self.impulse
        own = [
            (miss * miss @ GROUPS) * self._inverse_mass,
            (allowed_share * size) ** 2 * self._inverse_mass,
            allowed_share[:, :1],
        ]
        sums = trial.new_zeros(int(self._pair[-1]) + 1, 7).index_add_(
            0, self._pair, torch.cat(own, dim=1)
        )
        return _Projection(trial, size, allowed_share, miss, sums.index_select(0, self._pair))

    @torch.no_grad()
    def _features(self, moved: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the ratios of order 1 that come before the memory [E,9], and after it [E,19]."""
        now, contacts, reference = self._now, self._contacts, self._reference
        residual = now.pooled[:, :3].sum(1, keepdim=True) + MIN_RESIDUAL * reference
        total = now.pooled[:, :6].sum(1, keepdim=True) + ENERGY_FLOOR * reference
        weights = self._inverse_mass * self._pair_size
        scales, slide = torch.sqrt(weights / residual), now.trial[:, 1:3] / now.size[:, 1:2]
        changes = torch.stack([now.miss, moved], dim=1)
        repeat, number = divmod(self._number, ROUNDS)
        before = [
            now.allowed_share,
            now.allowed_share > WITHIN_CONE,
            softsign(now.size * torch.sqrt(weights / total)),
        ]
        after = [
            (torch.cat([residual, total], dim=1) / reference).log() / 8,
            now.pooled[:, :2] / residual,
            now.pooled[:, 6:] / self._pair_size,
            1 / self._pair_size,
            torch.from_numpy(contacts.rows[:, :1] != contacts.rows[:, 1:]),
            torch.full_like(reference, 1 / (1 + number / 2) - repeat),
            softsign(changes[..., 0] * scales[:, :1]),
            softsign((changes[..., 1:3] * slide[:, None]).sum(2) * scales[:, 1:2]),
            softsign(((now.miss * now.miss @ GROUPS + TINY).sqrt() * scales)[:, 1:]),
            softsign(self._cone[:, 1:2]),
            torch.from_numpy(contacts.is_hit[:, None]),
        ]
        return torch.cat(before, dim=1).float(), torch.cat(after, dim=1).float()

    def _perceptron(self, features: tuple[Tensor, Tensor]) -> Tensor:
        values = torch.cat([features[0], self._memory, features[1]], dim=1)
        for number, layer in enumerate(self._layers):
            values = torch.addmm(layer[-1], values.relu() if number else values, layer[:-1])
        if values.requires_grad:
            values.register_hook(lambda gradient: gradient.clip(-MAX_GRADIENT, MAX_GRADIENT))
        return values
