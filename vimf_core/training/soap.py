"""Defines the SOAP optimiser (Vyas et al., 2024) for a stack of square matrices."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM_DECAY, SQUARE_DECAY = 0.95, 0.99
REFRESH_STEPS = 80
"""The axes follow the gradients' covariances once in this many steps, and more often at first."""
WARM_UP_STEPS = 200
"""The rate rises over this many steps, or over a tenth of a shorter run."""
EPSILON = 1e-9
RIDGE = 1e-7
"""This share of a covariance's size is added to its diagonal, so that it has full rank."""


class Soap(torch.optim.Optimizer):
    """Runs Adam along the principal axes of the rows and the columns of each matrix's gradients.

    It takes one tensor [L,S,S], so that a step is a few batched products.
    """

    weight_decay = 0.01

    def __init__(self, stack: Tensor, rate: float, steps: int) -> None:
        super().__init__([stack], {"lr": rate})
        self.stack, self.warm_up = stack, min(WARM_UP_STEPS, steps / 10)
        both = stack.new_zeros(2, *stack.shape)
        self.state[stack] = {
            "count": 0,
            "momentum": torch.zeros_like(stack),
            "squares": torch.zeros_like(stack),
            "covariances": both,
            "axes": both + torch.eye(stack.shape[1], device=stack.device),
        }

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        state, gradient = self.state[self.stack], self.stack.grad
        assert gradient is not None and closure is None
        count = state["count"] = state["count"] + 1
        both = torch.stack([gradient, gradient.mT])
        state["covariances"].lerp_(both @ both.mT, 1 - SQUARE_DECAY)
        if count % REFRESH_STEPS == 0 or count.bit_count() == 1:
            self._refresh(state)
        left, right = state["axes"]
        state["momentum"].lerp_(gradient, 1 - MOMENTUM_DECAY)
        turned, momentum = left.mT @ torch.stack([gradient, state["momentum"]]) @ right
        state["squares"].lerp_(turned.square(), 1 - SQUARE_DECAY)
        # Newly turned axes can carry a momentum that their squares have not seen yet.
        unbiased = (1 - SQUARE_DECAY**count) ** 0.5 / (1 - MOMENTUM_DECAY**count)
        change = (momentum * unbiased / (state["squares"].sqrt() + EPSILON)).clamp_(-1, 1)
        rate = self.param_groups[0]["lr"] * min(count / self.warm_up, 1)
        self.stack.baddbmm_(left @ change, right.mT, beta=1 - rate * self.weight_decay, alpha=-rate)

    @staticmethod
    def _refresh(state: dict[str, Any]) -> None:
        """Takes one step of subspace iteration, with the axes sorted by their variance."""
        sizes = state["covariances"].amax(dim=(2, 3), keepdim=True) + EPSILON**2
        images = state["covariances"] / sizes @ state["axes"] + RIDGE * state["axes"]
        order = (images * state["axes"]).sum(dim=2).argsort(dim=2, descending=True, stable=True)
        squares = state["squares"].take_along_dim(order[0, :, :, None], dim=1)
        state["squares"] = squares.take_along_dim(order[1, :, None, :], dim=2)
        state["axes"] = torch.linalg.qr(images.take_along_dim(order[:, :, None, :], dim=3)).Q
