"""Sums each particle's messages during training, in torch for a GPU and in Warp for a CPU.

On a CPU, torch's separate gathers, sums and masks take three times as long as all the products.
"""

from typing import Any

import torch
from torch import Tensor

from ...common import Array
from ...kernels import Kernels
from ..settings import CHANNEL_GROUP

_KERNELS = Kernels(".message_kernels", __package__)


class TorchMessages:
    """Sums messages along the edges [2,E] of a `Batch`, whose own terms are `of_edge` [E,C]."""

    def __init__(self, edges: Tensor, of_edge: Tensor) -> None:
        self.edges, self.of_edge = edges, of_edge

    def __call__(self, sent: Tensor, received: Tensor) -> Tensor:
        """Returns one round's sums [N,C], from the senders' [N+1,C] and receivers' [N,C] terms."""
        receivers, senders = self.edges.long()
        ends = sent.index_select(0, senders) + received.index_select(0, receivers)
        return torch.zeros_like(received).index_add(0, receivers, (self.of_edge + ends).relu())


class WarpMessages:
    """Does the same as `TorchMessages`. Each round must depend on the one before."""

    def __init__(self, edges: Tensor, of_edge: Tensor) -> None:
        self.edges, self.of_edge, self.by_edge = edges, of_edge, torch.zeros_like(of_edge)
        self.rounds = 0

    def __call__(self, sent: Tensor, received: Tensor) -> Tensor:
        self.rounds += 1
        shared = (self.edges.numpy(), self.by_edge, self.rounds == 1)
        total: Tensor = _Round.apply(self.of_edge, sent, received, *shared)
        return total


class _Round(torch.autograd.Function):
    """All rounds add into one gradient for the edges. The first, which goes last, hands it on."""

    @staticmethod
    def forward(context: Any, *inputs: Any) -> Tensor:
        *terms, context.edges, context.by_edge, context.first = inputs
        context.save_for_backward(*terms)
        total = torch.zeros_like(terms[2])
        _KERNELS.add_messages(context.edges, *_grouped(*terms, total))
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        terms, by_edge = context.saved_tensors, context.by_edge
        by_ends = [torch.zeros_like(term) for term in terms[1:]]
        by_total = gradients[0].contiguous()
        _KERNELS.add_gradients(context.edges, *_grouped(*terms, by_total, by_edge, *by_ends))
        return by_edge if context.first else None, *by_ends, None, None, None


def _grouped(*tensors: Tensor) -> list[Array]:
    return [each.detach().unflatten(1, (-1, CHANNEL_GROUP)).numpy() for each in tensors]
