"""Scores a step after the rigid fit, and carries the step's error into the next one."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...simulate.paper.graph import STEP
from .batches import Batch
from .network import TrainedNetwork

SMALL_ERROR, LARGE_ERROR = 0.003, 0.08
"""The loss grows as the square of an error under the first speed in m/s, in proportion up to the
second, and as its logarithm above that, where most hits were too far away to be seen."""
SQUARE_WEIGHT = 0.05
"""The square error has this weight too, in s/m, so that the rare hard hits count."""
UNFITTED_WEIGHT = 0.02
"""The error before the rigid fit has this weight, which keeps the fit nearly linear."""


def step_loss(network: TrainedNetwork, batch: Batch) -> tuple[Tensor, Tensor]:
    """Returns the loss of one step, and the velocities [N,3] that it scores, without gradients."""
    nodes, positions, _, _ = batch.columns
    velocities = network(nodes, positions, batch.edges)
    fitted, unfitted = square_errors(velocities, batch)
    loss = LARGE_ERROR * ((fitted + SMALL_ERROR**2).sqrt() / LARGE_ERROR).log1p()
    loss = loss + SQUARE_WEIGHT * fitted + UNFITTED_WEIGHT * (unfitted + SMALL_ERROR**2).sqrt()
    return loss.mean(), velocities.detach()


def square_errors(velocities: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """Returns each body's mean square error [B] in m²/s², after the rigid fit and before it."""
    shift, turn, unfitted = _mean_errors(velocities, batch)
    turning = (turn[:, :, None] * batch.inverse_inertia * turn[:, None]).sum(dim=(1, 2))
    return shift.square().sum(dim=1) + turning, unfitted[:, 0]


def after_step(velocities: Tensor, batch: Batch, following: Batch) -> Batch:
    """Moves the bodies of the following batch to where velocities [N,3] for `batch` put them.

    The target is still the true next pose, and the edges stay those of the true pose.
    """
    shift, turn, _ = _mean_errors(velocities, batch)
    spin = (batch.inverse_inertia * turn[:, None]).sum(dim=2)
    about_middle = torch.linalg.cross(spin[batch.bodies], batch.columns[3])
    error = shift[batch.bodies] + about_middle
    nodes, positions, wanted, levers = following.columns
    nodes, fitted = nodes.clone(), batch.columns[2] + error
    nodes[:, 3:6] += STEP * about_middle
    nodes[:, 6:9] = fitted - _means(fitted, batch)[batch.bodies]
    nodes[:, 12:] = fitted
    columns = [nodes, positions + STEP * error, wanted - error, levers]
    return following._replace(particles=torch.cat(columns, dim=1))


def _mean_errors(velocities: Tensor, batch: Batch) -> tuple[Tensor, ...]:
    """Returns each body's mean error [B,3], its mean moment [B,3], and its mean square [B,1].

    To first order, the rigid fit keeps only the first two.
    """
    _, _, wanted, levers = batch.columns
    error = velocities - wanted
    square = error.square().sum(dim=1, keepdim=True)
    parts = torch.cat([error, torch.linalg.cross(levers, error), square], dim=1)
    return tuple(_means(parts, batch).split(3, dim=1))


def _means(values: Tensor, batch: Batch) -> Tensor:
    """Returns the means [B,C] of values [N,C] over each body's particles."""
    counted = pad(values, (0, 1), value=1)
    sums = counted.new_zeros(batch.inverse_inertia.shape[0], counted.shape[1])
    sums = sums.index_add(0, batch.bodies, counted)
    return sums[:, :-1] / sums[:, -1:]
