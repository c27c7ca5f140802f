"""Prepares the mask of what stays in front of all objects, such as a hand."""

import numpy as np
from PIL import Image

from ..common import Array, InputError
from ..geometry.aspect import check_aspect
from ..geometry.camera import resampled


def soft_front(mask: Array, width: int, height: int) -> Array:
    """Resizes a mask [h,w] to [height,width] uint8, and makes its brightest level 255."""
    if not mask.any():
        raise InputError("The front mask is empty; paint what stays in front white, or remove it.")
    check_aspect("front mask", mask.shape, height, width)
    levels = (mask * np.float32(255 / mask.max()) + 0.5).astype(np.uint8)
    # What is left of black after lossy compression would let the photo show through the objects.
    levels[levels < 16] = 0
    return np.asarray(Image.fromarray(levels).resize((width, height), Image.Resampling.BILINEAR))


def behind_front(labels: Array, front: Array | None) -> tuple[Array, Array | None]:
    """Returns the labels [H,W] without what is in front, and that as [H,W] bool."""
    if front is None:
        return labels, None
    solid = resampled(front, *labels.shape[::-1]) > 127
    if len(gone := np.setdiff1d(labels[solid], labels[~solid])) and gone[-1]:
        raise InputError(
            f"The front mask covers all of object {gone[-1]}; take the object out of that mask, "
            "or leave it out with 'drop'."
        )
    return np.where(solid, 0, labels).astype(labels.dtype), solid
