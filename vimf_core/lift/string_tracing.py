"""Finds the string by which an object hangs in a photo, from a spot near its upper end."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common import Array, length, unit
from ..lazy_imports import cv2

WIDTHS = np.array([1, 3, 5, 7, 11, 15, 21, 31])
"""Strings of these widths in pixels are looked for."""
WIDEST = 0.25
"""A string is at most this share of its object's width."""
SIDEWAYS = 0.15
"""It strays from the line to the object's middle by at most this share of that line's length."""
SPOT_ERROR = 0.01
"""A user's spot, and a mask's edge, are usually off by this share of the photo's long side."""
ALONG = 7
"""The photo is averaged over this many pixels along the string."""
BEND_COST = 2.0
"""A step of one pixel to the side costs this much, where a pixel is worth its contrast's root."""
LEAST_CONTRAST, ABOVE_CLUTTER = 4.0, 2.0
"""Half of a string stands out by these levels, and this many times more than the clutter by it."""
CLUTTER, KNOTS = 85, 85
"""These percentiles give the contrast of that clutter, and a width that takes in small knots."""
COURSE_POINTS = 33


class Traced(NamedTuple):
    """A string's pixels [M,2] from its top to the object, and its width, or 0 if it is unseen."""

    course: Array
    width: float


def traced_string(photo: Image.Image, labels: Array, number: int, spot: Array) -> Traced | None:
    """Returns the string from the pixel `spot` [2] of `labels`, or None if it is on the object."""
    mask, error = labels == number, SPOT_ERROR * max(labels.shape)
    way = np.mean(np.nonzero(mask), axis=1)[::-1] + 0.5 - spot
    along, half = unit(way), int(SIDEWAYS * length(way) + 2 * error)
    across = along[::-1] * (1, -1)
    # The strip runs down from the spot to the object's middle.
    to_photo = np.column_stack([across, along, spot - 0.5 - across * half])
    size, flags = (2 * half + 1, int(length(way)) + 1), cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    inside = cv2.warpAffine(mask.astype(np.float32), to_photo, size, flags=flags) > 0.5
    if inside[:2, half].any() or len(inside) < 3:
        return None
    inside[-1] = True
    picture = np.asarray(photo.resize(labels.shape[::-1], Image.Resampling.BILINEAR))
    strip = cv2.warpAffine(picture, to_photo, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    widths = WIDTHS[: max(np.searchsorted(WIDTHS, WIDEST * mask.sum(axis=1).max()), 1)]
    columns, width = _followed(strip, inside, widths, error)
    smooth = ndimage.gaussian_filter1d(
        columns - float(half), len(columns) / COURSE_POINTS, mode="nearest"
    )
    rows = np.linspace(0, len(columns) - 1, COURSE_POINTS)
    offsets = np.interp(rows, np.arange(len(columns)), smooth)
    return Traced(spot + np.outer(rows, along) + np.outer(offsets, across), width)


def _followed(strip: Array, inside: Array, widths: Array, error: float) -> tuple[Array, float]:
    """Returns a string's column in each row [n] of a strip down to the object, and its width.

    If none shows, it runs down the strip's middle, and its width is 0.
    """
    half = strip.shape[1] // 2
    unseen = np.full(inside[:, half].argmax() + 1, half), 0.0
    # A rim that the mask has missed would pass for a string.
    near = ndimage.distance_transform_edt(~inside) <= error
    if near[:ALONG, half].any():
        return unseen
    near[int(near[:, half].argmax() + 2 * error) :] = True
    contrasts = np.array([_contrast(strip, width) for width in widths])
    start = -BEND_COST * np.arange(-half, half + 1) ** 2 / error
    columns = _best_path(contrasts.max(axis=0), start, near)
    usual = np.median(contrasts[:, np.arange(len(columns)), columns], axis=1).argmax()
    columns = _best_path(contrasts[usual], start, near)
    on_it = contrasts[:, np.arange(len(columns)), columns]
    clutter = np.percentile(contrasts[usual, : len(columns)], CLUTTER)
    if np.median(on_it[usual]) < max(LEAST_CONTRAST, ABOVE_CLUTTER * clutter):
        return unseen
    rest = inside[len(columns) - 1 :, columns[-1]].argmax()
    width = min(np.percentile(widths[on_it.argmax(axis=0)], KNOTS), widths[usual] + error / 2)
    return np.pad(columns, (0, min(rest, int(2 * error))), "edge"), float(width)


def _contrast(strip: Array, width: int) -> Array:
    """Returns [h,w] the levels by which a line of this width differs from both its sides alike."""
    middle = cv2.blur(strip.astype(np.float32), (int(width), ALONG))
    sides = np.pad(middle, ((0, 0), (width + 1,) * 2, (0, 0)), "edge")
    left, right = middle - sides[:, : middle.shape[1]], middle - sides[:, -middle.shape[1] :]
    alike = (left * right).sum(axis=2) > 0
    return np.asarray(np.minimum(length(left), length(right)) * alike / np.sqrt(3))


def _best_path(contrast: Array, start: Array, goal: Array) -> Array:
    """Returns the columns [n] of the best way down through `contrast` [h,w] to a `goal` [h,w].

    `start` [w] is the worth of starting in each column.
    """
    worth = np.sqrt(contrast) - np.sqrt(LEAST_CONTRAST)
    totals, steps = np.empty(worth.shape), np.zeros(worth.shape, int)
    totals[0], above = start, np.full(len(start) + 2, -np.inf)
    for row in range(1, len(worth)):
        above[1:-1] = np.where(goal[row - 1], -np.inf, totals[row - 1])
        options = np.stack([above[:-2] - BEND_COST, above[1:-1], above[2:] - BEND_COST])
        steps[row], totals[row] = options.argmax(axis=0) - 1, options.max(axis=0) + worth[row]
    totals[0] = -np.inf
    end, column = np.unravel_index(np.where(goal, totals, -np.inf).argmax(), goal.shape)
    columns = [column]
    for row in range(end, 0, -1):
        columns.append(columns[-1] + steps[row, columns[-1]])
    return np.array(columns[::-1])
