"""Notices masks that were not made from the photo as it is shown."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from ..common import Array, InputError
from ..geometry.aspect import TURN_CURE
from ..geometry.camera import fitted_size, resampled
from .edges import doubled_gradients, edge_field

LONG_SIDE = 256
FAINT_EDGE = 2.0
"""An edge of this many levels per pixel counts half."""
MATCHING = 0.4
"""Turned masks are taken to belong to the photo only if they agree with it this well."""
CLEARLY_BETTER = 0.3
"""By this much the turned masks must agree better than the given ones."""
UNRELATED = 0.12
"""Under this agreement, the masks' borders lie on the photo's edges no more than by chance."""
MIN_EDGES = 0.005
"""A picture whose mean edge weight is under this is blank, and says nothing about any mask."""

_TURNS: dict[str, Callable[[Array], Array]] = {
    "turned by 180 degrees": lambda labels: labels[::-1, ::-1],
    "turned a quarter to the left": np.rot90,
    "turned a quarter to the right": lambda labels: np.rot90(labels, -1),
    "mirrored left to right": np.fliplr,
    "mirrored top to bottom": np.flipud,
}


def mask_doubts(photo: Image.Image, labels: Array) -> list[str]:
    """Refuses labels [h,w] that fit the photo only once turned, and doubts those that never do.

    A mask that was painted roughly lies on no edges either, so that alone is no error.
    """
    size = fitted_size(*photo.size, LONG_SIDE)
    if min(size) < 2:
        return []
    edges, labels = (
        edge_field(photo.resize(size, Image.Resampling.BOX), FAINT_EDGE),
        resampled(labels, *size),
    )
    given = _agreement(edges, labels)
    if given >= MATCHING or np.abs(edges).mean() < MIN_EDGES:
        return []
    turned = {name: turn(labels) for name, turn in _TURNS.items()}
    best, name = max(
        (_agreement(edges, each), name)
        for name, each in turned.items()
        if each.shape == labels.shape
    )
    if best >= max(MATCHING, given + CLEARLY_BETTER):
        raise InputError(f"The mask fits the photo only when it is {name}; {TURN_CURE}.")
    if given >= UNRELATED:
        return []
    return [
        "The masks' borders follow no edges in the photo, so they may belong to another picture; "
        "make the masks from this photo."
    ]


def _agreement(edges: Array, labels: Array) -> float:
    """Returns 1 if strong edges run along all the labels' borders, and 0 if they lie by chance."""
    bits = labels >> np.arange(int(labels.max()).bit_length(), dtype=np.uint8)[:, None, None] & 1
    borders = doubled_gradients(bits.astype(np.float32))
    return float((edges * borders.conj()).real.sum() / max(np.abs(borders).sum(), 1e-9))
