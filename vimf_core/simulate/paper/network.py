"""Defines the paper's network.

Its state dict has the keys and shapes of the authors' checkpoint.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from ...common import Array
from .graph import EDGE_FEATURES, NODE_FEATURES, ParticleGraph

ROUNDS = 10
WIDTH = 200
CHUNK = 1024
"""A CPU works on this many edges at a time, so that they stay in its cache."""
RELATION_WIDTH = 300
"""The encoder of the edges has layers of this width."""


def _encoder(*widths: int) -> nn.ModuleDict:
    layers = [m for pair in pairwise(widths) for m in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.ModuleDict({"model": nn.Sequential(*layers)})


class PaperNetwork(nn.Module):
    """Gives every particle's next velocity.

    A message is ReLU(W [edge, receiver, sender] + b). W is split into its three parts, so the
    edge's term is computed once, and the other two for each particle instead of each edge.
    """

    def __init__(self) -> None:
        super().__init__()
        self.particle_encoder = _encoder(NODE_FEATURES, WIDTH, WIDTH)
        self.relation_encoder = _encoder(
            EDGE_FEATURES, RELATION_WIDTH, RELATION_WIDTH, RELATION_WIDTH
        )
        self.relation_propagator = nn.ModuleDict(
            {"mlp": nn.Linear(RELATION_WIDTH + 2 * WIDTH, WIDTH)}
        )
        self.particle_propagator = nn.ModuleDict({"mlp": nn.Linear(2 * WIDTH, WIDTH)})
        outputs = enumerate((WIDTH, WIDTH, 3))
        self.particle_predictor = nn.ModuleDict(
            {f"linear_{i}": nn.Linear(WIDTH, n) for i, n in outputs}
        )

    def forward(self, graph: ParticleGraph) -> Tensor:
        """Returns every particle's next velocity [N,3], in m/s."""
        relation_weight, relation_bias = self.relation_propagator.parameters()
        particle_weight, particle_bias = self.particle_propagator.parameters()
        of_edge, of_receiver, of_sender = relation_weight.split(
            [RELATION_WIDTH, WIDTH, WIDTH], dim=1
        )
        of_own, of_messages = particle_weight.chunk(2, dim=1)
        device = relation_weight.device

        def tensor(array: Array) -> Tensor:
            return torch.as_tensor(array, device=device)

        # In the order of their number of edges, runs of particles sum their messages as a block.
        degree = np.bincount(graph.receivers)
        order = np.argsort(degree, kind="stable")
        rank = np.append(np.argsort(order), len(order))
        edges = np.argsort(rank[graph.receivers], kind="stable")
        cached = device.type == "cpu" and not torch.is_grad_enabled()
        counts, sizes = _blocks(degree[order], CHUNK if cached else len(edges))
        senders = tensor(rank[graph.senders[edges]]).split(sizes)
        first, _, second, _, third, _ = self.relation_encoder["model"].children()
        layers = [tuple(layer.parameters()) for layer in (first, second, third)]
        encode = _perceptron([*layers, (of_edge, relation_bias)], cached)
        features = tensor(graph.edge_features(edges)).split(sizes)
        edge_terms = [encode(x).view(n, -1, WIDTH) for n, x in zip(counts, features, strict=True)]
        to_send, to_receive, to_gather = (
            _perceptron([(weight,)], cached) for weight in (of_sender, of_receiver, of_messages)
        )
        encoded = self.particle_encoder["model"](tensor(graph.nodes[order]))
        own = linear(encoded, of_own, particle_bias)

        messages = torch.cat([term.relu().sum(dim=1) for term in edge_terms])
        state = (to_gather(messages) + own).relu_()
        for _ in range(ROUNDS - 1):
            # The floor's state stays zero.
            sent = nn.functional.pad(to_send(state), (0, 0, 0, 1))
            received = to_receive(state)[:, None].split(counts)
            sums = [
                sent.index_select(0, rows).view_as(term).add_(term).add_(part).relu_().sum(dim=1)
                for rows, term, part in zip(senders, edge_terms, received, strict=True)
            ]
            state = to_gather(torch.cat(sums)).add_(own).add_(state).relu_()
        first, second, last = self.particle_predictor.values()
        velocities: Tensor = last(second(first(state).relu_()).relu_())
        return velocities[tensor(rank[:-1])]


def _perceptron(
    layers: Sequence[tuple[Tensor, ...]], inference: bool
) -> Callable[[Tensor], Tensor]:
    """Chains linear layers, each a weight and maybe a bias, with ReLU between them.

    On a CPU, oneDNN's products take half the time of torch's default, but have no gradients.
    """
    onednn = inference and torch.backends.mkldnn.is_available()
    if onednn:
        layers = [tuple(part.contiguous().to_mkldnn() for part in layer) for layer in layers]

    def run(values: Tensor) -> Tensor:
        values = values.to_mkldnn() if onednn else values
        for number, layer in enumerate(layers):
            values = linear(values.relu_() if number else values, *layer)
        return values.to_dense()

    return run


def _blocks(degrees: Array, most_edges: int) -> tuple[list[int], list[int]]:
    """Counts the particles and the edges in each run of one degree, for sorted degrees [N]."""
    counts, sizes = [], []
    for degree, total in np.column_stack(np.unique(degrees, return_counts=True)).tolist():
        most = max(most_edges // degree, 1)
        for start in range(0, total, most):
            counts.append(min(most, total - start))
            sizes.append(counts[-1] * degree)
    return counts, sizes
