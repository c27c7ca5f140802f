"""The contact network: rounds of message passing that turn a graph into impulses.

It is written once for NumPy, which runs it, and torch, which trains it.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..common import Array, apply
from .coupling import Coupling
from .graph import Graph

Tensor: TypeAlias = Any

ROUNDS = 10
PASSES = 3
"""Groups of touching bodies that are unsettled after `ROUNDS` get them again, this often in all."""
SETTLED = 1e-5
"""Rounds stop once every pair's impulses are wrong by less than this share of its usual energy."""
ROUGH = 3e-3
"""That share doubles with every round, up to this. Beyond it, bodies visibly sink in."""
WORTH_LEAVING = 80
"""Once this many edges have settled in groups of their own, the rounds go on without them."""
JAM_FRICTION = 0.3
WITHIN_CONE = 0.999
"""An edge sticks if friction allows at least this share of the impulse that would stop it."""
FIRMEST = 5.3
"""Its sinh, squared, makes an edge 10,000 times as stiff as its own mass would."""
MEMORY = 5
"""Numbers that an edge passes on to its next round, besides how firm it was."""
WIDTHS = (20 + MEMORY, 32, 32, 4 + MEMORY)
"""Of the perceptron that runs on each edge in every round."""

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
    add_rows: Callable[[Tensor, Tensor, int], Tensor]
    respond: Callable[[Coupling, Tensor, Tensor], Tensor]


def _add_rows(values: Array, rows: Array, count: int) -> Array:
    width = values.shape[1]
    cells = (rows[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, values.ravel(), count * width).reshape(count, width)


def _respond(coupling: Coupling, stiffness: Array, impulse: Array) -> Array:
    return coupling.solve(coupling.factor(stiffness), impulse)


NUMPY = Backend(np, np.asarray, _add_rows, _respond)


class _Reading(NamedTuple):
    """How E edges stand before a round.

    Attributes:
        trial: [E,6] the impulse that each would take if it were alone.
        size: [E,3] its length in each group.
        room: [E,3] the share of that which contact and friction allow.
        allowed: [E,6] `trial`, cut down to that.
        pooled: [E,7] sums over the edge's pair: the energy of `allowed` less the present impulse
            in each group, that of `allowed` itself, and the number of edges that press.
    """

    trial: Tensor
    size: Tensor
    room: Tensor
    allowed: Tensor
    pooled: Tensor


class ContactNetwork:
    """Gives each edge an equal and opposite impulse. docs/simulator.md has the derivation.

    `law` scales a material's bounce, friction and rolling resistance. `round` reads the edge's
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
        impulses, edges = start.copy(), np.arange(len(start))
        for repeat in range(PASSES):
            if repeat == PASSES - 1:
                # What is still unsettled is jammed by friction, and would be squeezed into things.
                graph = replace(graph, material=graph.material * (1, JAM_FRICTION, 1))
            rounds = self.rounds(graph, impulses[edges], repeat > 0)
            least, kept = np.inf, None
            for number in range(ROUNDS * repeat, ROUNDS * (repeat + 1)):
                impulse, unsettled = rounds.send(kept)
                # If even the last pass does not settle, its best round stands.
                if repeat < PASSES - 1 or unsettled.max() <= max(least, ROUGH):
                    impulses[edges], least = impulse, unsettled.max()
                wrong, kept = unsettled[:, 0] > min(SETTLED * 2**number, ROUGH), None
                if not wrong.any():
                    return impulses
                if (number + 1) % ROUNDS == 0 or len(edges) > WORTH_LEAVING:
                    again = graph.connected_to(wrong)
                    if (number + 1) % ROUNDS == 0 or (~again).sum() > WORTH_LEAVING:
                        graph, edges, kept = graph.select(again), edges[again], again
        return impulses

    def holding(self, graph: Graph, impulse: Array, twist: Array) -> Array:
        """Returns the channels [E,6] that press or stick, under impulses [E,6] and twists [N,6]."""
        target, cone = self._law(graph)
        motion = apply(graph.jacobian, twist[graph.rows].reshape(-1, 12)) - target
        room = self._read(impulse, motion, _shared_softness(graph), cone, graph.pair).room
        return (room @ self.channels) > WITHIN_CONE

    def rounds(
        self, graph: Graph, impulse: Tensor, repeated: bool = False
    ) -> Generator[tuple[Tensor, Tensor], Array | None, None]:
        """After each round: the impulses [E,6], and the share [E,1] by which each pair is wrong.

        Sent [E] bool, it goes on with only those edges.
        """
        backend, xp, constant = self.backend, self.backend.xp, self.backend.constant
        coupling, pair, usual = Coupling(graph), constant(graph.pair), constant(graph.usual_energy)
        crowd = np.bincount(graph.pair)[graph.pair, None]
        softness = constant(_shared_softness(graph))
        context = constant(np.column_stack([1 / crowd, graph.softness[:, :, 0].min(axis=1) > 0]))
        target, cone = self._law(graph)
        free = constant(graph.motion) - target
        motion = free + backend.respond(coupling, xp.zeros_like(free), impulse)
        memory = constant(np.zeros((len(free), 3 + MEMORY)))
        for number in count():
            now = self._read(impulse, motion, softness, cone, pair)
            unsettled = now.pooled[:, :3].sum(1)[:, None] / usual
            if number and (kept := (yield impulse, unsettled)) is not None:
                coupling, now = (
                    Coupling(coupling.graph.select(kept)),
                    _Reading(*(x[kept] for x in now)),
                )
                pair, usual, softness, context, cone, free, impulse, memory, unsettled = (
                    x[kept]
                    for x in (
                        pair,
                        usual,
                        softness,
                        context,
                        cone,
                        free,
                        impulse,
                        memory,
                        unsettled,
                    )
                )
            features = self._features(now, unsettled, usual, softness, context[:, :1], memory)
            clock = xp.full_like(usual, 1 / (1 + number / 2) - repeated)
            outputs = self._perceptron(xp.concatenate([*features, context, clock], axis=1))
            firmness = xp.clip(outputs[:, :3], -FIRMEST, FIRMEST)
            memory = xp.concatenate([xp.abs(firmness) / 3, xp.tanh(outputs[:, 4:])], axis=1)
            stiffness = (xp.sinh(firmness) ** 2 / softness) @ self.channels
            slip = (now.allowed - now.trial) * (softness @ self.channels)
            trust = _gate(outputs[:, 3:4])
            pull = impulse + trust * (now.allowed - impulse) + stiffness * (slip - free)
            change = backend.respond(coupling, stiffness, pull)
            impulse, motion = pull - stiffness * change, free + change

    def _read(
        self, impulse: Tensor, motion: Tensor, softness: Tensor, cone: Tensor, pair: Tensor
    ) -> _Reading:
        xp = self.backend.xp
        trial = impulse - motion / (softness @ self.channels)
        size = xp.sqrt((trial * trial) @ self.groups + TINY)
        limit = trial[:, :1] * (trial[:, :1] > 0) * cone
        room = limit / xp.maximum(size, limit)
        allowed = trial * (room @ self.channels)
        wrong = allowed - impulse
        own = [(wrong * wrong @ self.groups) * softness, (room * size) ** 2 * softness, room[:, :1]]
        pooled = self.backend.add_rows(xp.concatenate(own, axis=1), pair, int(pair.max()) + 1)
        return _Reading(trial, size, room, allowed, pooled[pair])

    def _features(
        self,
        now: _Reading,
        unsettled: Tensor,
        usual: Tensor,
        softness: Tensor,
        part_of_pair: Tensor,
        memory: Tensor,
    ) -> list[Tensor]:
        """Ratios of order 1, each [E,C]."""
        xp, unsettled = self.backend.xp, unsettled + 1e-7
        total = now.pooled[:, :6].sum(1)[:, None] + 0.04 * usual
        share = now.size * xp.sqrt(softness / (total * part_of_pair))
        return [
            now.room,
            now.room > WITHIN_CONE,
            share / (1 + share),
            memory,
            xp.log(xp.concatenate([unsettled, total / usual], axis=1)) / 8,
            now.pooled[:, :2] / (unsettled * usual),
            now.pooled[:, 6:] * part_of_pair,
        ]

    def _law(self, graph: Graph) -> tuple[Tensor, Tensor]:
        """The relative motion to reach [E,6], and each group's limit per normal impulse [E,3]."""
        xp, constant = self.backend.xp, self.backend.constant
        law = _gate(self.weights["law"]) * constant(graph.material)
        bounce = law[:, 0] * constant(graph.impact_speed)
        parting = bounce + constant(graph.least * (graph.impact_speed == 0))
        cone = xp.concatenate([xp.ones_like(law[:, :1]), law[:, 1:]], axis=1)
        return parting[:, None] * self.channels[0], cone

    def _perceptron(self, values: Tensor) -> Tensor:
        for layer in range(len(WIDTHS) - 1):
            if layer:
                values = values * (values > 0)
            key = f"round.{layer}"
            values = values @ self.weights[f"{key}.weight"] + self.weights[f"{key}.bias"]
        return values


def _shared_softness(graph: Graph) -> Array:
    """Returns each edge's inverse mass [E,3], when a pair's edges share its mass between them."""
    return graph.softness.sum(axis=1) * np.bincount(graph.pair)[graph.pair, None]


def _gate(values: Tensor) -> Tensor:
    """0 at 0, 1 at 1, and always under 2."""
    return 2 * values * values / (1 + values * values)


def untrained_weights(seed: int) -> dict[str, Array]:
    """Where training starts. A weight is [inputs,outputs]."""
    random = np.random.default_rng(seed)
    weights = {"law": np.full(3, 0.3)}
    for layer, shape in enumerate(pairwise(WIDTHS)):
        last = layer == len(WIDTHS) - 2
        spread = (0.05 if last else 1.4) / np.sqrt(shape[0])
        weights[f"round.{layer}.weight"] = random.normal(0, spread, shape)
        weights[f"round.{layer}.bias"] = np.full(shape[1], 0.3 if last else 0.0)
    return weights
