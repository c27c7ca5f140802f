"""Samples pictures between their pixels, with OpenCV."""

import numpy as np

from ...common import Array
from ...lazy_imports import cv2

_MAX_ROWS = 32_000
"""`remap` counts rows in 16 bits."""


def sample(picture: Array, xy: Array) -> Array:
    """Interpolates a picture [H,W,C] at xy [N,...,2], giving [N,...,C].

    Pixel i spans i to i + 1.
    """
    shape = (*xy.shape[:-1], *picture.shape[2:])
    if not len(xy):
        return np.zeros(shape, picture.dtype)
    places = np.subtract(xy, 0.5, dtype=np.float32).reshape(len(xy), -1, 2)
    parts = (
        cv2.remap(picture, part, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for part in np.array_split(places, len(xy) // _MAX_ROWS + 1)
    )
    return np.concatenate(list(parts)).reshape(shape)
