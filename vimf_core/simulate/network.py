"""The contact network: rounds of message passing that turn a graph into impulses.

It is written once for NumPy, which runs it, and torch, which trains it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from ..common import Array
from .coupling import Coupling
from .graph import Graph

Tensor: TypeAlias = Any

MOST_ROUNDS = 20
SETTLED = 1e-5
"""Rounds stop once every pair's impulses are wrong by less than this share of their energy."""
LAYERS = {"law": (6, 8, 1), "round": (19, 32, 32, 4)}
"""Widths. `law` runs once a step, and `round` in every round with the same weights."""

GROUPS = np.repeat(np.eye(3), [1, 2, 3], axis=0)
"""[6,3]: which of normal, sliding and turning each channel belongs to."""

TINY = 1e-60


@dataclass(frozen=True)
class Backend:
    """The few operations that NumPy and torch spell differently.

    Attributes:
        add_rows: values [M,C], row numbers [M] and a count -> their sums [count,C].
        respond: a coupling, stiffness [E,6] and impulses [E,6] -> the change of motion [E,6].
    """

    xp: Any
    constant: Callable[[Array], Tensor]
    detach: Callable[[Tensor], Tensor]
    add_rows: Callable[[Tensor, Tensor, int], Tensor]
    respond: Callable[[Coupling, Tensor, Tensor], Tensor]


def _add_rows(values: Array, rows: Array, count: int) -> Array:
    width = values.shape[1]
    cells = (rows[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, values.ravel(), count * width).reshape(count, width)


def _respond(coupling: Coupling, stiffness: Array, impulse: Array) -> Array:
    return coupling.solve(coupling.factor(stiffness), impulse)


NUMPY = Backend(np, np.asarray, np.asarray, _add_rows, _respond)


class ContactNetwork:
    """Gives each edge an equal and opposite impulse. docs/simulator.md has the derivation.

    `law` sets an edge's bounce and friction cone from its material. `round` reads the edge's
    state, pooled over its pair of bodies, and sets its impulse and how stiffly it holds to it.
    Every input is a ratio, so size, mass and heading do not matter. With zero weights there are
    no impulses at all.
    """

    def __init__(self, weights: dict[str, Tensor], backend: Backend = NUMPY) -> None:
        self.weights = weights
        self.backend = backend
        self.groups = backend.constant(GROUPS)
        self.channels = backend.constant(GROUPS.T.copy())

    def __call__(self, graph: Graph, start: Array) -> Array:
        """Impulses [E,6], from a first guess of them."""
        for number, (impulse, unsettled) in enumerate(self.rounds(graph, start), 1):
            if number == MOST_ROUNDS or unsettled.max() < SETTLED:
                return np.asarray(impulse)
        raise AssertionError("the rounds never run out")

    def rounds(self, graph: Graph, impulse: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """After each round: the impulses [E,6], and the share [E,1] by which each pair is wrong."""
        backend, xp, constant = self.backend, self.backend.xp, self.backend.constant
        coupling, pair = Coupling(graph), constant(graph.pair)
        # A pair's edges share its mass between them.
        crowd = np.bincount(graph.pair)[graph.pair, None]
        softness = constant(graph.softness.sum(axis=1) * crowd)
        per_channel = softness @ self.channels
        context = constant(np.column_stack([1 / crowd, graph.softness[:, :, 0].min(axis=1) > 0]))
        target, cone = self._law(graph)
        free = constant(graph.motion) - target
        motion = free + backend.respond(coupling, xp.zeros_like(free), impulse)
        before = xp.zeros_like(softness)
        for number in count():
            # What the edge alone would do, and the part of that which contact and friction allow.
            trial = impulse - motion / per_channel
            size = xp.sqrt((trial * trial) @ self.groups + TINY)
            limit = trial[:, :1] * (trial[:, :1] > 0) * cone
            room = limit / xp.maximum(size, limit)
            allowed = trial * (room @ self.channels)
            wrong = allowed - impulse
            own = xp.concatenate([wrong * wrong @ self.groups, (room * size) ** 2], axis=1)
            own = xp.concatenate(
                [own * xp.concatenate([softness] * 2, axis=1), room[:, :1]], axis=1
            )
            pooled = backend.add_rows(own, pair, len(own))[pair]
            total = pooled[:, :6].sum(1)[:, None] + constant(graph.noise)
            unsettled = pooled[:, :3].sum(1)[:, None] / total
            if number:
                yield impulse, unsettled

            share = size * xp.sqrt(softness / (total * context[:, :1]))
            features = [room, room > 0.999, share / (1 + share), before, unsettled**0.25]
            features += [pooled[:, :2] / (unsettled * total + TINY), pooled[:, 6:] * context[:, :1]]
            features += [context, xp.full_like(total, 1 / (1 + number / 2))]
            outputs = self._perceptron("round", backend.detach(xp.concatenate(features, axis=1)))
            firmness = xp.clip(outputs[:, :3], -5.3, 5.3)
            before = xp.abs(firmness) / 3
            stiffness = (xp.sinh(firmness) ** 2 / softness) @ self.channels
            slip = (allowed - trial) * per_channel
            pull = impulse + _gate(outputs[:, 3:]) * wrong + stiffness * (slip - free)
            change = backend.respond(coupling, stiffness, pull)
            impulse, motion = pull - stiffness * change, free + change

    def _law(self, graph: Graph) -> tuple[Tensor, Tensor]:
        """The relative motion to reach [E,6], and each group's limit per normal impulse [E,3]."""
        xp, constant = self.backend.xp, self.backend.constant
        # Each of the three values is corrected in the light of itself alone.
        values = np.tanh(graph.material * (1, 1, 0))[:, :, None] * np.eye(3)
        features = np.concatenate([values, np.broadcast_to(np.eye(3), values.shape)], axis=2)
        gates = _gate(self._perceptron("law", constant(features.reshape(-1, 6))))
        law = gates.reshape(-1, 3) * constant(graph.material)
        bounce = xp.clip(law[:, 0], 0, 1) * constant(graph.impact_speed)
        parting = bounce + constant(graph.least * (graph.impact_speed == 0))
        cone = xp.concatenate([xp.ones_like(law[:, :1]), law[:, 1:]], axis=1)
        return parting[:, None] * self.channels[0], cone

    def _perceptron(self, name: str, values: Tensor) -> Tensor:
        for layer in range(len(LAYERS[name]) - 1):
            if layer:
                values = values * (values > 0)
            key = f"{name}.{layer}"
            values = values @ self.weights[f"{key}.weight"] + self.weights[f"{key}.bias"]
        return values


def _gate(values: Tensor) -> Tensor:
    """0 at 0, 1 at 1, and always under 2."""
    return 2 * values * values / (1 + values * values)


def untrained_weights(seed: int) -> dict[str, Array]:
    """Where training starts. A weight is [inputs,outputs]."""
    random = np.random.default_rng(seed)
    weights = {}
    for name, widths in LAYERS.items():
        for layer, shape in enumerate(zip(widths, widths[1:], strict=False)):
            last = layer == len(widths) - 2
            spread = (0.05 if last else 1.4) / np.sqrt(shape[0])
            weights[f"{name}.{layer}.weight"] = random.normal(0, spread, shape)
            weights[f"{name}.{layer}.bias"] = np.full(shape[1], 0.3 if last else 0.0)
    return weights
