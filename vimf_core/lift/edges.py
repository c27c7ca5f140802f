"""Describes a picture's edges as complex numbers of twice their angle, so that opposites add."""

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common import Array

BLUR = 1.2
"""Pictures are smoothed over this many pixels, so that an edge may be a little off."""


def doubled_gradients(channels: Array) -> Array:
    """Returns [h,w] the squares of the complex gradients of [C,h,w], summed over the channels."""
    down, across = np.gradient(ndimage.gaussian_filter(channels, (0, BLUR, BLUR)), axis=(1, 2))
    return np.asarray(((across + 1j * down) ** 2).sum(axis=0))


def edge_field(picture: Image.Image, faint: float) -> Array:
    """Returns [h,w] each pixel's doubled edge direction, of a length that grows from 0 to 1.

    Args:
        faint: the levels per pixel at which that length is a half.
    """
    edges = doubled_gradients(np.moveaxis(np.asarray(picture, np.float32), 2, 0))
    return np.asarray(edges / (np.abs(edges) + 3 * faint**2))
