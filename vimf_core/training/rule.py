"""Defines the hand-written rule that the contact network must beat, as weights for it."""

import numpy as np
from numpy.typing import ArrayLike

from ..simulate.network import OWN_BOLDNESS, ContactNetwork, untrained_weights

PLAIN = (2.5, 2.5, 2.5, 0.15, 0.15, 0.15, 0.85, 0.85, 0.85, 0.0, *(0.0,) * 6)
"""Training makes its first samples with these constants. benchmarks/rule.py finds better ones."""
WITHIN_CONE_FEATURES = slice(3, 6)


def rule(constants: ArrayLike = PLAIN) -> ContactNetwork:
    """Makes a contact stiff inside its friction cone, and soft outside.

    Args:
        constants: the firmness of each group inside the cone [3] and outside [3], the weight
            behind each group's relaxation [3] and that behind the momentum, and the shares
            of the error [3] and of the echo [3] by which it shifts the trial impulse.
    """
    inside, outside, rest = np.split(np.array(constants), [3, 6])
    weights = {key: 0 * value for key, value in untrained_weights(0).items()} | {"law": np.ones(3)}
    weights["round.0.weight"][WITHIN_CONE_FEATURES, :3] = np.eye(3)
    weights["round.1.weight"][:3, :3] = np.eye(3)
    weights["round.2.weight"][:3, :3] = np.diag(inside - outside)
    weights["round.2.bias"][:3] = outside
    weights["round.2.bias"][OWN_BOLDNESS:] = rest
    return ContactNetwork(weights)
