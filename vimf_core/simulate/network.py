"""Defines the contact network: its weights, and the constants that running and training share."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..common import Array

ROUNDS = 10
TOLERANCE = 1e-5
"""A pair has converged once the energy of its error is under this share of its reference energy."""
MAX_RESIDUAL = 3e-3
"""The tolerance doubles with every round, up to this residual. Beyond it, bodies visibly sink
in."""
MIN_RESIDUAL = 1e-7
"""This is added to the residual that the network sees, so that its logarithm stays finite."""
WITHIN_CONE = 0.999
"""A contact sticks if friction allows at least this share of the impulse that would stop it."""
MAX_FIRMNESS = 5.3
"""A contact's stiffness is sinh(firmness)² times its effective mass, so at most 10,000 times."""
MEMORY = 5
"""A contact passes this many numbers on to its next round, besides its firmness."""
WIDTHS = (47, 32, 32, 19)
"""The perceptron that runs on each contact in every round has layers of these widths."""
RECALLED = 9
"""From this input on, the perceptron reads the last round's three firmnesses and its memory."""
FIRMNESS, BOLDNESS, REMEMBERED, OWN_BOLDNESS, MOMENTUM, ON_ERROR, ON_ECHO = 0, 3, 4, 9, 12, 13, 16
"""The outputs start at these places. Boldness and momentum are one number, the memory is `MEMORY`,
and the others have one for each group."""
TRENDS = (
    "bounce with a hit's speed",
    "bounce with a hit's steepness",
    "friction with sliding speed",
    "friction in a hit",
    "friction with a hit's speed",
    "friction with a hit's steepness",
)
"""The contact law can vary in these ways. law_kernels.py has their form."""

TINY = 1e-60
ENERGY_FLOOR = 0.04
"""This share of the reference energy is added to a pair's, so that its features stay finite."""
START_BIAS = (1.0, 0.5, 0.5, 0.8)
"""Training starts from about these three firmnesses, and this weight behind the relaxation."""
LAST_GAIN, HIDDEN_GAIN = 0.05, 1.4
"""Initial weights have these deviations, over the root of a layer's inputs."""

_EARLIER_SIZES = ((25, 9), (33, 13))
"""Earlier releases had these many inputs and outputs, which are the first of the present ones."""


class ContactNetwork:
    """Gives each contact an equal and opposite impulse. network_kernels.py runs it.

    `law` scales a material's bounce, friction and rolling resistance, and `trends` vary the first
    two with speed and angle. `round` reads a contact's state, pooled over its pair of bodies, and
    sets the impulse that it aims for and how stiffly it holds to it. Its inputs are ratios, so
    size, mass and heading do not matter. With zero weights there are no impulses at all.

    Attributes:
        factors: [3] on restitution, friction and rolling resistance.
        trends: [6] in the order of `TRENDS`. At 0, the factors hold at every speed and angle.
        layers: each [inputs+1,outputs], with the bias as the last row.
    """

    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = weights
        self.factors = gate(weights["law"])
        self.trends = weights["trends"]
        self.layers = [
            np.vstack([weights[f"round.{layer}.weight"], weights[f"round.{layer}.bias"]])
            for layer in range(len(WIDTHS) - 1)
        ]


def gate(values: Any) -> Any:
    """Maps weights smoothly to factors that are 0 at 0, 1 at 1, and always under 2."""
    return 2 * values * values / (1 + values * values)


def untrained_weights(seed: int) -> dict[str, Array]:
    """Returns the random weights from which training starts. A layer's is [inputs,outputs]."""
    random = np.random.default_rng(seed)
    weights = {"law": np.ones(3), "trends": np.zeros(len(TRENDS))}
    for layer, shape in enumerate(pairwise(WIDTHS)):
        last = layer == len(WIDTHS) - 2
        spread = (LAST_GAIN if last else HIDDEN_GAIN) / np.sqrt(shape[0])
        weights[f"round.{layer}.weight"] = random.normal(0, spread, shape)
        weights[f"round.{layer}.bias"] = np.zeros(shape[1])
    weights["round.2.bias"][:4] = START_BIAS
    return weights


def upgraded(weights: dict[str, Array]) -> dict[str, Array]:
    """Widens the tensors of an earlier contact network with zeros, so that it runs as it did.

    The earliest also lack the trends. Any other weights are returned as they are.
    """
    wide = {key: np.zeros_like(value) for key, value in untrained_weights(0).items()}
    shapes = {"trends": wide["trends"].shape} | {key: v.shape for key, v in weights.items()}
    if shapes not in (_shapes((inputs, *WIDTHS[1:-1], last)) for inputs, last in _EARLIER_SIZES):
        return weights
    for key, value in weights.items():
        wide[key][tuple(map(slice, value.shape))] = value
    return wide


def _shapes(widths: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {"law": (3,), "trends": (len(TRENDS),)}
    for layer, shape in enumerate(pairwise(widths)):
        shapes |= {f"round.{layer}.weight": shape, f"round.{layer}.bias": shape[1:]}
    return shapes
