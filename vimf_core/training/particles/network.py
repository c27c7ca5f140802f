"""Holds the paper's network in a form that trains well, and folds that into the paper's tensors.

The form has inputs of about unit size, and gives only the change of velocity. In the paper's
tensors, six of the 200 channels carry the velocity itself from the input to the output.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from ...common import InputError
from ...simulate.paper.graph import EDGE_FEATURES, NODE_FEATURES
from ...simulate.paper.network import RELATION_WIDTH, ROUNDS, WIDTH, PaperNetwork
from .messages import TorchMessages, WarpMessages

NODE, EDGE = 192, 296
"""At most this many channels of a particle and of an edge are trained, in multiples of eight."""
CARRIERS = slice(NODE, NODE + 6)
"""These channels hold the positive and the negative part of the velocity."""
USUAL_OFFSET, USUAL_SPIN, USUAL_SPEED, USUAL_EDGE = 0.12, 0.4, 0.7, 0.03
"""Inputs are divided by these: m and m/s from the body's mean, m/s, and m along an edge."""
_END = (1.0,) * 3 + (1 / USUAL_OFFSET,) * 3 + (1 / USUAL_SPIN,) * 3
_NODE_GAINS = _END + (1.0,) * 3 + (1 / USUAL_SPEED,) * 3
_EDGE_GAINS = _END + _END + (1 / USUAL_EDGE,) * 4 + (1.0,)
RELU_GAIN = 2**0.5
OWN_GAIN, MESSAGES_GAIN, STATE_GAIN, OUTPUT_GAIN = 0.2, 0.04, 0.7, 0.3
"""These keep the state near unit size, though ten rounds each add about ten messages to it."""


class Block(NamedTuple):
    """Is the part of a layer's weight that starts at `column`, and maybe the layer's bias.

    The layer holds the trained values times `gain`, which is one number or one for each input.
    """

    layer: str
    outputs: int
    inputs: int
    gain: float | tuple[float, ...]
    column: int = 0
    bias: bool = True


def _layout(node: int, edge: int) -> dict[str, Block]:
    """Lists the blocks, for these many trained channels of a particle and of an edge."""
    return {
        "node_0": Block("particle_encoder.model.0", node, NODE_FEATURES, _NODE_GAINS),
        "node_1": Block("particle_encoder.model.2", node, node, RELU_GAIN),
        "edge_0": Block("relation_encoder.model.0", edge, EDGE_FEATURES, _EDGE_GAINS),
        "edge_1": Block("relation_encoder.model.2", edge, edge, RELU_GAIN),
        "edge_2": Block("relation_encoder.model.4", edge, edge, RELU_GAIN),
        "edge": Block("relation_propagator.mlp", node, edge, 1.0),
        "receiver": Block("relation_propagator.mlp", node, node, STATE_GAIN, RELATION_WIDTH, False),
        "sender": Block(
            "relation_propagator.mlp", node, node, STATE_GAIN, RELATION_WIDTH + WIDTH, False
        ),
        "own": Block("particle_propagator.mlp", node, node, OWN_GAIN),
        "messages": Block("particle_propagator.mlp", node, node, MESSAGES_GAIN, WIDTH, False),
        "out_0": Block("particle_predictor.linear_0", node, node, STATE_GAIN),
        "out_1": Block("particle_predictor.linear_1", node, node, RELU_GAIN),
        "out_2": Block("particle_predictor.linear_2", 3, node, OUTPUT_GAIN),
    }


class TrainedNetwork:
    """Keeps all blocks in one tensor `stack` [13,C+1,C+1], each with its bias after its weight.

    Only the first C = `channels` channels of each layer are trained, and the others stay zero.
    """

    def __init__(self, device: torch.device, channels: int = EDGE) -> None:
        edge = min(channels, EDGE)
        self.layout = _layout(min(channels, NODE), edge)
        stack = torch.zeros(len(self.layout), edge + 1, edge + 1)
        # The last block starts at zero, so the network starts as constant velocity.
        for matrix, block in zip(stack[:-1], self.layout.values(), strict=False):
            matrix[: block.outputs, : block.inputs].normal_(std=block.inputs**-0.5)
        gains = torch.zeros(len(self.layout), 1, edge + 1)
        for row, block in zip(gains[:, 0], self.layout.values(), strict=True):
            row[: block.inputs] = torch.tensor(block.gain)
            row[block.inputs] = row[0]
        self.stack, self.gains = stack.to(device).requires_grad_(), gains.to(device)

    def __call__(self, nodes: Tensor, positions: Tensor, edges: Tensor) -> Tensor:
        """Returns the next velocities [N,3] in m/s, from the parts of a `Batch`.

        This is `PaperNetwork` over one flat list of edges, which suits a GPU and `torch.compile`.
        """
        blocks = self._blocks(self.stack * self.gains)

        def layer(name: str, values: Tensor) -> Tensor:
            return linear(values, *blocks[name])

        receivers, senders = edges.long()
        features = _edge_features(nodes, positions, receivers, senders)
        for name in ("edge_0", "edge_1", "edge_2"):
            features = layer(name, features).relu()
        messages = TorchMessages if nodes.is_cuda else WarpMessages
        summed = messages(edges, layer("edge", features).float())
        own = layer("own", layer("node_1", layer("node_0", nodes).relu()).relu()).float()
        state = torch.zeros_like(own)
        for _ in range(ROUNDS):
            sent = pad(layer("sender", state).float(), (0, 0, 0, 1))
            total = summed(sent, layer("receiver", state).float())
            state = (layer("messages", total) + own + state).relu()
        change = layer("out_2", layer("out_1", layer("out_0", state).relu()).relu())
        return nodes[:, 12:] + change.float()

    @torch.no_grad()
    def folded(self) -> dict[str, Tensor]:
        """Returns the state dict of the `PaperNetwork` that gives the same velocities."""
        weights = {k: torch.zeros_like(v) for k, v in PaperNetwork().state_dict().items()}
        for stored, trained in self._pairs(weights, (self.stack * self.gains).cpu()):
            stored.copy_(trained)
        signs, same = torch.cat([torch.eye(3), -torch.eye(3)]), torch.eye(6)
        weights["particle_encoder.model.0.weight"][CARRIERS, 12:] = signs
        weights["particle_encoder.model.2.weight"][CARRIERS, CARRIERS] = same
        weights["particle_propagator.mlp.weight"][CARRIERS, CARRIERS] = same / ROUNDS
        weights["particle_predictor.linear_0.weight"][CARRIERS, CARRIERS] = same
        weights["particle_predictor.linear_1.weight"][CARRIERS, CARRIERS] = same
        weights["particle_predictor.linear_2.weight"][:, CARRIERS] = signs.T
        return weights

    @torch.no_grad()
    def unfold(self, weights: dict[str, Tensor]) -> None:
        """Takes over a state dict that `folded` made, with as many trained channels or fewer.

        A further channel keeps its random inputs. Nothing reads it yet, so the motion is the same.
        """
        scaled = torch.zeros(self.stack.shape)
        for stored, trained in self._pairs(weights, scaled):
            trained.copy_(stored)
        known = scaled.to(self.gains) / self.gains.where(self.gains > 0, 1)
        self.stack.copy_(known.where(known.any(dim=2, keepdim=True), self.stack))
        if any(((kept == 0) & (weights[key] != 0)).any() for key, kept in self.folded().items()):
            raise InputError("--start has more trained channels than this run; raise --channels.")

    def _blocks(self, stack: Tensor) -> dict[str, list[Tensor]]:
        """Returns views of each block's weight and, if it has one, its bias."""
        return {
            name: [matrix[: b.outputs, : b.inputs], matrix[: b.outputs, b.inputs]][: 1 + b.bias]
            for matrix, (name, b) in zip(stack.unbind(), self.layout.items(), strict=True)
        }

    def _pairs(self, weights: dict[str, Tensor], stack: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Pairs views of a state dict with the views of `stack` that hold the same values."""
        pairs: list[tuple[Tensor, Tensor]] = []
        for b, trained in zip(self.layout.values(), self._blocks(stack).values(), strict=True):
            weight = weights[f"{b.layer}.weight"][: b.outputs, b.column : b.column + b.inputs]
            pairs += zip([weight, weights[f"{b.layer}.bias"][: b.outputs]], trained, strict=False)
        return pairs


def _edge_features(nodes: Tensor, positions: Tensor, receivers: Tensor, senders: Tensor) -> Tensor:
    """Returns what `ParticleGraph.edge_features` does [E,23], with the floor beneath."""
    floor = (senders == nodes.shape[0])[:, None]
    senders = torch.where(floor[:, 0], receivers, senders)
    columns = torch.arange(9, device=nodes.device)
    sending = torch.where(floor, (columns == 2).float(), nodes[senders, :9])
    offset = positions[receivers] - positions[senders] * ~(floor & (columns[:3] == 1))
    distance = offset.square().sum(dim=1, keepdim=True).sqrt()
    return torch.cat([nodes[receivers, :9], sending, offset, distance, 0 * distance], dim=1)
