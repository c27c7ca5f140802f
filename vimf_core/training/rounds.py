"""Runs the contact network's rounds in torch, so that they have gradients.

The simulator runs them in simulate/network_kernels.py, and a test holds the two to each other.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..simulate.network import (
    ENERGY_FLOOR,
    MAX_FIRMNESS,
    MEMORY,
    MIN_RESIDUAL,
    TINY,
    WIDTHS,
    WITHIN_CONE,
    gate,
)
from .banded_solver import BandedSolver
from .contact_graph import Contacts

GROUPS = torch.from_numpy(np.repeat(np.eye(3), [1, 2, 3], axis=0))
"""This matrix [6,3] tells whether each channel is normal, sliding or turning."""
CHANNELS = GROUPS.T.contiguous()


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
        projected: [E,6] `trial`, cut down to that.
        pooled: [E,7] sums over the contact's pair: the energy of `projected` less the present
            impulse in each group, that of `projected` itself, and the number that press.
    """

    trial: Tensor
    size: Tensor
    allowed_share: Tensor
    projected: Tensor
    pooled: Tensor


def rounds(
    weights: dict[str, Tensor], contacts: Contacts, impulse: Tensor, repeated: bool = False
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields the impulses [E,6] and each pair's residual [E,1] after every round."""
    solver, pair = BandedSolver(contacts), torch.from_numpy(contacts.pair)
    reference = torch.from_numpy(contacts.reference_energy)
    pair_size = np.bincount(contacts.pair)[contacts.pair, None]
    inverse_mass = torch.from_numpy(contacts.inverse_mass.sum(axis=1) * pair_size)
    both_free = contacts.inverse_mass[:, :, 0].min(axis=1) > 0
    context = torch.from_numpy(np.column_stack([1 / pair_size, both_free]))
    target, cone = _law(weights, contacts)
    free = torch.from_numpy(contacts.free_motion) - target
    motion = free + _Solve.apply(solver, torch.zeros_like(free), impulse)
    memory = free.new_zeros(len(free), 3 + MEMORY)
    for number in count():
        now = _project(impulse, motion, inverse_mass, cone, pair)
        residual = now.pooled[:, :3].sum(1)[:, None] / reference
        if number:
            yield impulse, residual
        features = _features(now, residual, reference, inverse_mass, context[:, :1], memory)
        clock = torch.full_like(reference, 1 / (1 + number / 2) - repeated)
        outputs = _perceptron(weights, torch.cat([*features, context, clock], dim=1))
        firmness = outputs[:, :3].clip(-MAX_FIRMNESS, MAX_FIRMNESS)
        memory = torch.cat([firmness.abs() / 3, outputs[:, 4:].tanh()], dim=1)
        stiffness = (firmness.sinh() ** 2 / inverse_mass) @ CHANNELS
        slip = (now.projected - now.trial) * (inverse_mass @ CHANNELS)
        relaxation = gate(outputs[:, 3:4])
        pull = impulse + relaxation * (now.projected - impulse) + stiffness * (slip - free)
        change = _Solve.apply(solver, stiffness, pull)
        impulse, motion = pull - stiffness * change, free + change


def add_rows(values: Tensor, rows: Tensor, count: int) -> Tensor:
    """Returns the sums [count,C] of values [M,C] by their row numbers [M]."""
    return values.new_zeros(count, values.shape[1]).index_add_(0, rows, values)


def _project(
    impulse: Tensor, motion: Tensor, inverse_mass: Tensor, cone: Tensor, pair: Tensor
) -> _Projection:
    trial = impulse - motion / (inverse_mass @ CHANNELS)
    size = torch.sqrt((trial * trial) @ GROUPS + TINY)
    limit = trial[:, :1].relu() * cone
    allowed_share = limit / torch.maximum(size, limit)
    projected = trial * (allowed_share @ CHANNELS)
    error = projected - impulse
    own = [
        (error * error @ GROUPS) * inverse_mass,
        (allowed_share * size) ** 2 * inverse_mass,
        allowed_share[:, :1],
    ]
    pooled = add_rows(torch.cat(own, dim=1), pair, int(pair.max()) + 1)
    return _Projection(trial, size, allowed_share, projected, pooled[pair])


def _features(
    now: _Projection,
    residual: Tensor,
    reference: Tensor,
    inverse_mass: Tensor,
    part_of_pair: Tensor,
    memory: Tensor,
) -> list[Tensor]:
    """Returns ratios of order 1, each [E,C]."""
    residual = residual + MIN_RESIDUAL
    total = now.pooled[:, :6].sum(1)[:, None] + ENERGY_FLOOR * reference
    share = now.size * torch.sqrt(inverse_mass / (total * part_of_pair))
    return [
        now.allowed_share,
        now.allowed_share > WITHIN_CONE,
        share / (1 + share),
        memory,
        torch.cat([residual, total / reference], dim=1).log() / 8,
        now.pooled[:, :2] / (residual * reference),
        now.pooled[:, 6:] * part_of_pair,
    ]


def _law(weights: dict[str, Tensor], contacts: Contacts) -> tuple[Tensor, Tensor]:
    """Returns the target motion [E,6], and each group's limit per normal impulse [E,3]."""
    law = gate(weights["law"]) * torch.from_numpy(contacts.material)
    bounce = law[:, 0] * torch.from_numpy(contacts.impact_speed)
    parting = torch.from_numpy(contacts.min_separating_speed * (contacts.impact_speed == 0))
    cone = torch.cat([torch.ones_like(law[:, :1]), law[:, 1:]], dim=1)
    return (bounce + parting)[:, None] * CHANNELS[0], cone


def _perceptron(weights: dict[str, Tensor], values: Tensor) -> Tensor:
    for layer in range(len(WIDTHS) - 1):
        inputs = values.relu() if layer else values
        values = inputs @ weights[f"round.{layer}.weight"] + weights[f"round.{layer}.bias"]
    return values
