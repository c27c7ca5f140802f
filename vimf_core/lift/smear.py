"""Recognises depth that a sensor or a depth model has smeared past an object's mask."""

import numpy as np

from ..common import Array
from ..scene.spec import MAX_OBJECTS

SMEAR = 0.5
"""An object's depth may be smeared this far past its mask, as a share of the root of its area."""


def smear_widths(labels: Array) -> Array:
    """Returns, by object number, how many pixels past its mask in `labels` [h,w] a smear may go."""
    return SMEAR * np.sqrt(np.bincount(labels.ravel(), minlength=MAX_OBJECTS + 1))


def are_smears(pieces: Array, beyond: Array, max_share: float) -> Array:
    """Tells, by piece number, which connected pieces [h,w] hardly leave the side of an object.

    Args:
        beyond: [h,w] bool, the pixels that are too far from every object to be smeared.
        max_share: a smear has less than this share of its pixels there.
    """
    return np.bincount(pieces.ravel(), beyond.ravel()) < max_share * np.bincount(pieces.ravel())
