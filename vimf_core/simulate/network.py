"""Solves for the contacts' impulses, in rounds whose relaxation a small network has learned.

It is written once for NumPy, which runs it, and torch, which trains it.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..common import Array, matvec
from .contacts import Contacts
from .solver import BandedSolver

type Tensor = Any

ROUNDS = 10
PASSES = 3
"""An island that has not converged after `ROUNDS` gets as many again, in up to this many passes."""
TOLERANCE = 1e-5
"""A pair has converged once the energy of its error is under this share of its reference energy."""
MAX_RESIDUAL = 3e-3
"""The tolerance doubles with every round, up to this residual. Beyond it, bodies visibly sink
in."""
MIN_DROPPED_CONTACTS = 80
"""Once the converged islands have this many contacts, the rounds go on without them."""
JAM_FRICTION = 0.3
"""The last pass has this share of the friction, which frees a jam."""
WITHIN_CONE = 0.999
"""A contact sticks if friction allows at least this share of the impulse that would stop it."""
MAX_FIRMNESS = 5.3
"""A contact's stiffness is sinh(firmness)² times its effective mass, so at most 10,000 times."""
MEMORY = 5
"""A contact passes this many numbers on to its next round, besides its firmness."""
WIDTHS = (20 + MEMORY, 32, 32, 4 + MEMORY)
"""The perceptron that runs on each contact in every round has layers of these widths."""

GROUPS = np.repeat(np.eye(3), [1, 2, 3], axis=0)
"""This matrix [6,3] tells whether each channel is normal, sliding or turning."""

TINY = 1e-60
ENERGY_FLOOR = 0.04
"""This share of the reference energy is added to a pair's, so that its features stay finite."""
START_LAW, START_BIAS = 0.3, 0.3
"""Training starts from these values of the law's weights, and of the last layer's bias."""
LAST_GAIN, HIDDEN_GAIN = 0.05, 1.4
"""Initial weights have these deviations, over the root of a layer's inputs."""


@dataclass(frozen=True)
class Backend:
    """The few operations that NumPy and torch spell differently.

    Attributes:
        add_rows: values [M,C], row numbers [M] and a count -> their sums [count,C].
        respond: a solver, stiffness [E,6] and impulses [E,6] -> the change of motion [E,6].
    """

    xp: Any
    constant: Callable[[Array], Tensor]
    add_rows: Callable[[Tensor, Tensor, int], Tensor]
    respond: Callable[[BandedSolver, Tensor, Tensor], Tensor]


def _add_rows(values: Array, rows: Array, count: int) -> Array:
    width = values.shape[1]
    cells = (rows[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, values.ravel(), count * width).reshape(count, width)


def _respond(solver: BandedSolver, stiffness: Array, impulse: Array) -> Array:
    return solver.solve(solver.factor(stiffness), impulse)


NUMPY = Backend(np, np.asarray, _add_rows, _respond)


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


class ContactNetwork:
    """Gives each contact an equal and opposite impulse. docs/simulator.md has the derivation.

    `law` scales a material's bounce, friction and rolling resistance. `round` reads a contact's
    state, pooled over its pair of bodies, and sets its impulse and how stiffly it holds to it.
    Every input is a ratio, so size, mass and heading do not matter. With zero weights there are
    no impulses at all.
    """

    def __init__(self, weights: dict[str, Tensor], backend: Backend = NUMPY) -> None:
        self.weights = weights
        self.backend = backend
        self.groups = backend.constant(GROUPS)
        self.channels = backend.constant(GROUPS.T.copy())

    def __call__(self, contacts: Contacts, start: Array) -> Array:
        """Solves for the impulses [E,6], from a first guess of them."""
        impulses, selected = start.copy(), np.arange(len(start))
        for repeat in range(PASSES):
            if repeat == PASSES - 1:
                # What has not converged is jammed by friction, and would be squeezed into things.
                contacts = replace(contacts, material=contacts.material * (1, JAM_FRICTION, 1))
            rounds = self.rounds(contacts, impulses[selected], repeat > 0)
            best_residual, kept = np.inf, None
            for number in range(ROUNDS * repeat, ROUNDS * (repeat + 1)):
                impulse, residual = rounds.send(kept)
                # If even the last pass does not converge, its best round stands.
                if repeat < PASSES - 1 or residual.max() <= max(best_residual, MAX_RESIDUAL):
                    impulses[selected], best_residual = impulse, residual.max()
                unconverged, kept = residual[:, 0] > min(TOLERANCE * 2**number, MAX_RESIDUAL), None
                if not unconverged.any():
                    return impulses
                if (number + 1) % ROUNDS == 0 or len(selected) > MIN_DROPPED_CONTACTS:
                    again = contacts.island_of(unconverged)
                    if (number + 1) % ROUNDS == 0 or (~again).sum() > MIN_DROPPED_CONTACTS:
                        contacts, selected, kept = contacts.select(again), selected[again], again
        return impulses

    def locked_channels(self, contacts: Contacts, impulse: Array, twist: Array) -> Array:
        """Returns the channels [E,6] that press or stick, under impulses [E,6] and twists [N,6]."""
        target, cone = self._law(contacts)
        motion = matvec(contacts.jacobian, twist[contacts.rows].reshape(-1, 12)) - target
        allowed_share = self._project(
            impulse, motion, _shared_inverse_mass(contacts), cone, contacts.pair
        ).allowed_share
        return (allowed_share @ self.channels) > WITHIN_CONE

    def rounds(
        self, contacts: Contacts, impulse: Tensor, repeated: bool = False
    ) -> Generator[tuple[Tensor, Tensor], Array | None]:
        """Yields the impulses [E,6] and each pair's residual [E,1] after every round.

        Sent [E] bool, it goes on with only those contacts.
        """
        backend, xp, constant = self.backend, self.backend.xp, self.backend.constant
        solver, pair, reference = (
            BandedSolver(contacts),
            constant(contacts.pair),
            constant(contacts.reference_energy),
        )
        pair_size = np.bincount(contacts.pair)[contacts.pair, None]
        inverse_mass = constant(_shared_inverse_mass(contacts))
        context = constant(
            np.column_stack([1 / pair_size, contacts.inverse_mass[:, :, 0].min(axis=1) > 0])
        )
        target, cone = self._law(contacts)
        free = constant(contacts.free_motion) - target
        motion = free + backend.respond(solver, xp.zeros_like(free), impulse)
        memory = constant(np.zeros((len(free), 3 + MEMORY)))
        for number in count():
            now = self._project(impulse, motion, inverse_mass, cone, pair)
            residual = now.pooled[:, :3].sum(1)[:, None] / reference
            if number and (kept := (yield impulse, residual)) is not None:
                solver, now = (
                    BandedSolver(solver.contacts.select(kept)),
                    _Projection(*(x[kept] for x in now)),
                )
                pair, reference, inverse_mass, context, cone, free, impulse, memory, residual = (
                    x[kept]
                    for x in (
                        pair,
                        reference,
                        inverse_mass,
                        context,
                        cone,
                        free,
                        impulse,
                        memory,
                        residual,
                    )
                )
            features = self._features(
                now, residual, reference, inverse_mass, context[:, :1], memory
            )
            clock = xp.full_like(reference, 1 / (1 + number / 2) - repeated)
            outputs = self._perceptron(xp.concatenate([*features, context, clock], axis=1))
            firmness = xp.clip(outputs[:, :3], -MAX_FIRMNESS, MAX_FIRMNESS)
            memory = xp.concatenate([xp.abs(firmness) / 3, xp.tanh(outputs[:, 4:])], axis=1)
            stiffness = (xp.sinh(firmness) ** 2 / inverse_mass) @ self.channels
            slip = (now.projected - now.trial) * (inverse_mass @ self.channels)
            relaxation = _gate(outputs[:, 3:4])
            pull = impulse + relaxation * (now.projected - impulse) + stiffness * (slip - free)
            change = backend.respond(solver, stiffness, pull)
            impulse, motion = pull - stiffness * change, free + change

    def _project(
        self, impulse: Tensor, motion: Tensor, inverse_mass: Tensor, cone: Tensor, pair: Tensor
    ) -> _Projection:
        xp = self.backend.xp
        trial = impulse - motion / (inverse_mass @ self.channels)
        size = xp.sqrt((trial * trial) @ self.groups + TINY)
        limit = trial[:, :1] * (trial[:, :1] > 0) * cone
        allowed_share = limit / xp.maximum(size, limit)
        projected = trial * (allowed_share @ self.channels)
        error = projected - impulse
        own = [
            (error * error @ self.groups) * inverse_mass,
            (allowed_share * size) ** 2 * inverse_mass,
            allowed_share[:, :1],
        ]
        pooled = self.backend.add_rows(xp.concatenate(own, axis=1), pair, int(pair.max()) + 1)
        return _Projection(trial, size, allowed_share, projected, pooled[pair])

    def _features(
        self,
        now: _Projection,
        residual: Tensor,
        reference: Tensor,
        inverse_mass: Tensor,
        part_of_pair: Tensor,
        memory: Tensor,
    ) -> list[Tensor]:
        """Ratios of order 1, each [E,C]."""
        xp, residual = self.backend.xp, residual + 1e-7
        total = now.pooled[:, :6].sum(1)[:, None] + ENERGY_FLOOR * reference
        share = now.size * xp.sqrt(inverse_mass / (total * part_of_pair))
        return [
            now.allowed_share,
            now.allowed_share > WITHIN_CONE,
            share / (1 + share),
            memory,
            xp.log(xp.concatenate([residual, total / reference], axis=1)) / 8,
            now.pooled[:, :2] / (residual * reference),
            now.pooled[:, 6:] * part_of_pair,
        ]

    def _law(self, contacts: Contacts) -> tuple[Tensor, Tensor]:
        """Returns the target motion [E,6], and each group's limit per normal impulse [E,3]."""
        xp, constant = self.backend.xp, self.backend.constant
        law = _gate(self.weights["law"]) * constant(contacts.material)
        bounce = law[:, 0] * constant(contacts.impact_speed)
        parting = bounce + constant(contacts.min_separating_speed * (contacts.impact_speed == 0))
        cone = xp.concatenate([xp.ones_like(law[:, :1]), law[:, 1:]], axis=1)
        return parting[:, None] * self.channels[0], cone

    def _perceptron(self, values: Tensor) -> Tensor:
        for layer in range(len(WIDTHS) - 1):
            if layer:
                values = values * (values > 0)
            key = f"round.{layer}"
            values = values @ self.weights[f"{key}.weight"] + self.weights[f"{key}.bias"]
        return values


def _shared_inverse_mass(contacts: Contacts) -> Array:
    """Returns each contact's inverse mass [E,3], when a pair's contacts share its mass."""
    return contacts.inverse_mass.sum(axis=1) * np.bincount(contacts.pair)[contacts.pair, None]


def _gate(values: Tensor) -> Tensor:
    """Maps weights smoothly to factors that are 0 at 0, 1 at 1, and always under 2."""
    return 2 * values * values / (1 + values * values)


def untrained_weights(seed: int) -> dict[str, Array]:
    """Returns the random weights from which training starts. A layer's is [inputs,outputs]."""
    random = np.random.default_rng(seed)
    weights = {"law": np.full(3, START_LAW)}
    for layer, shape in enumerate(pairwise(WIDTHS)):
        last = layer == len(WIDTHS) - 2
        spread = (LAST_GAIN if last else HIDDEN_GAIN) / np.sqrt(shape[0])
        weights[f"round.{layer}.weight"] = random.normal(0, spread, shape)
        weights[f"round.{layer}.bias"] = np.full(shape[1], START_BIAS if last else 0.0)
    return weights
