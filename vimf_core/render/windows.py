"""Small operations on masks and on the windows around them."""

import numpy as np

from ..common import Array
from ..geometry.rays import Window
from ..lazy_imports import cv2


def bounds(mask: Array, margin: int, side_margin: int | None = None) -> Window:
    """Returns the window around a mask [H,W] bool, with margins in pixels, cut to the picture."""
    rows, columns = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0))
    if not rows:
        return np.s_[0:0, 0:0]
    side = margin if side_margin is None else side_margin
    return np.s_[
        max(rows[0] - margin, 0) : min(rows[-1] + 1 + margin, mask.shape[0]),
        max(columns[0] - side, 0) : min(columns[-1] + 1 + side, mask.shape[1]),
    ]


def grown(mask: Array, pixels: int) -> Array:
    """Returns a mask [H,W] bool with a square of this radius around each of its pixels."""
    square = np.ones((2 * pixels + 1,) * 2, np.uint8)
    return cv2.dilate(mask.view(np.uint8), square).view(bool)


def closed(mask: Array, pixels: int) -> Array:
    """Returns a mask [H,W] bool without the gaps that are at most twice this wide."""
    return ~grown(~grown(np.pad(mask, pixels), pixels), pixels)[pixels:-pixels, pixels:-pixels]


def distance_to(mask: Array) -> Array:
    """Returns [H,W] float32: the pixels to the nearest one of a mask [H,W] bool."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)


def nearest_values(picture: Array, known: Array) -> Array:
    """Gives each pixel of `picture` [H,W,...] the value of the nearest `known` [H,W] one."""
    if not known.any():
        return picture
    numbers = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    return np.asarray(picture[known][numbers - 1])


def local_mean(values: Array, weights: Array, sigma: float) -> Array:
    """Returns the Gaussian mean of `values` [H,W,C] float32 under `weights` [H,W], or 0."""
    weights = weights.astype(np.float32)
    total = cv2.GaussianBlur(weights, (0, 0), sigma)[..., None]
    sums = cv2.GaussianBlur(values * weights[..., None], (0, 0), sigma).reshape(values.shape)
    return sums / np.maximum(total, 1e-12)
