"""Tells the colours of a transparent paint layer from a photo's cut-out."""

import numpy as np
from scipy import ndimage

from ..common import Array
from ..scene.spec import MAX_OBJECTS
from .mask_palette import APART, flat_pixels, packed

MIN_FLAT_SHARE = 0.9
"""Flat colours cover this share of what is painted on a layer; the rest are blends at edges."""


def layer_colours(channels: Array, opaque: Array) -> Array | None:
    """Returns [h,w] a number for each flat colour on a layer, or None unless it has several.

    Args:
        channels: [h,w,3] uint8.
        opaque: [h,w] bool, where the layer is painted.
    """
    black = opaque & (channels.max(axis=2) <= APART)
    if 2 * black.sum() > opaque.sum():
        opaque = opaque & ~black  # That much black is the background, with a transparent margin.
    values = (packed(channels) + 1) * opaque
    flat = np.unique(flat_pixels(values))
    known = np.isin(values, flat)
    if not 2 <= len(flat) <= MAX_OBJECTS or known.sum() < MIN_FLAT_SHARE * opaque.sum():
        return None
    colours = (flat[:, None] - 1) // 256 ** np.arange(3) % 256
    # Smooth shading has flat patches too, but their colours lie close together.
    if (np.abs(colours[:, None] - colours).max(axis=2) <= APART).sum() > len(flat):
        return None
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    return np.asarray((np.searchsorted(flat, values[tuple(np.asarray(nearest))]) + 1) * opaque)
