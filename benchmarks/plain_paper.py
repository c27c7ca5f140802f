"""The paper's network in its plain form: the baseline for speed, and the reference in tests.

It shares no code with the pack's version.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from vimf_core.common import Array

Scatter = Callable[[Tensor, Tensor, int], Tensor]


def index_add(values: Tensor, rows: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, values.shape[1]).index_add_(0, rows, values)


def plain_velocities(
    weights: dict[str, Tensor],
    positions: Array,
    velocities: Array,
    objects: Array,
    scatter: Scatter = index_add,
) -> Tensor:
    """The next velocities [N,3] of particles [N,3] on rigid objects [N]."""

    def layer(name: str, *parts: Tensor) -> Tensor:
        values = torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]
        return torch.nn.functional.linear(
            values, weights[f"{name}.weight"], weights[f"{name}.bias"]
        )

    floor = len(positions)
    x, v = (torch.tensor(np.vstack([values, np.zeros(3)])) for values in (positions, velocities))
    kind, offset = torch.zeros(floor + 1, 3), torch.zeros(floor + 1, 6)
    kind[floor, 2] = 1
    for number in np.unique(objects):
        rows = torch.tensor(np.flatnonzero(objects == number))
        state = torch.cat([x[rows], v[rows]], dim=1)
        offset[rows] = (state - state.mean(dim=0)).float()
    neighbours = KDTree(positions).query_ball_point(positions, 0.08)
    edges = [(i, j) for i, around in enumerate(neighbours) for j in around]
    edges += [(i, floor) for i in range(floor) if positions[i, 1] < 0.1]
    receiver, sender = torch.from_numpy(np.array(edges).T.copy())

    apart = (x[receiver] - x[sender]).float()
    ends = [part[rows] for rows in (receiver, sender) for part in (kind, offset)]
    distance = apart.norm(dim=1, keepdim=True)
    edge = layer("relation_encoder.model.0", *ends, apart, distance, 0 * distance).relu()
    edge = layer("relation_encoder.model.4", layer("relation_encoder.model.2", edge).relu()).relu()
    particle = layer("particle_encoder.model.0", kind, offset, 0 * kind, v.float()).relu()
    particle = layer("particle_encoder.model.2", particle).relu()
    state = torch.zeros(floor + 1, 200)
    for _ in range(10):
        messages = layer("relation_propagator.mlp", edge, state[receiver], state[sender]).relu()
        total = scatter(messages, receiver, floor + 1)
        state = (layer("particle_propagator.mlp", particle, total) + state).relu()
        state[floor] = 0
    for name in ("linear_0", "linear_1"):
        state = layer(f"particle_predictor.{name}", state).relu()
    return layer("particle_predictor.linear_2", state)[:floor]
