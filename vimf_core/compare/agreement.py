"""Lays a draft exactly on a video's frame, and measures where the two show the same thing."""

from typing import NamedTuple

import numpy as np

from ..common import Array
from ..lazy_imports import cv2
from .sources import ramp

FINE, MIDDLE, BROAD = 0.8, 1.5, 4.0
"""Bands of detail lie between Gaussians with these sigmas in pixels."""
FLOW_WINDOW, FLOW_ROUNDS, FLOW_PRIOR = 21, 3, 3.0
"""The flow is refined in windows of this side. A slope of under the root of the last is no clue."""
POOLING = 11
"""Agreement is measured in windows of this side."""
DARK = 12.0
"""Gains are ratios of levels plus this, so that black has none."""
TINT = (0.7, 0.35)
"""Agreement rises between these logs of the ratio of two channels' gains."""
MISFIT = (0.8, 0.4)
"""And between these shares of a band's energy that the draft does not explain."""
KEPT = (0.45, 0.75)
"""And between these shares of the draft's middle band that the video has. Less is its blur."""
NOISE_FACTOR, LEAST_NOISE = 4.0, 0.5
"""What is unexplained counts above this many times its median, and above this many levels."""
MOST_NOISE = (14.0, 5.0)
"""Above these levels in the fine and the middle band it always counts."""


class Agreement(NamedTuple):
    """`gain` [h,w,3] is the video's light over the draft's, and `weight` [h,w] is from 0 to 1."""

    gain: Array
    weight: Array


def blurred(picture: Array, sigma: float) -> Array:
    if sigma < 0.2:
        return picture
    side = 2 * int(np.ceil(2.5 * sigma)) + 1
    return np.asarray(cv2.GaussianBlur(picture, (side, side), sigma))


def laid(picture: Array, places: Array) -> Array:
    """Returns a picture at places [H,W,2], and keeps it sharp."""
    return np.asarray(cv2.remap(picture, places, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE))


def flow_to(frame: Array, draft: Array, grid: Array, guess: Array) -> Array:
    """Returns [h,w,2] from each pixel of a frame to its place in a draft that is as soft.

    Both are [h,w,3] float32. Dense inverse search finds it roughly from a `guess`, and Lucas and
    Kanade's method refines it. `grid` [h,w,2] holds each pixel's own x and y.
    """
    own, other = (_flattened(grey(each)) for each in (frame, draft))
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(1)
    rough = search.calc(*(cv2.convertScaleAbs(each + 128) for each in (own, other)), guess.copy())
    flow = _pooled(rough, FLOW_WINDOW // 2)
    own, other = blurred(own, FINE), blurred(other, FINE)
    for _ in range(FLOW_ROUNDS):
        moved = cv2.remap(other, grid + flow, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        x, y = (cv2.Sobel(own + moved, -1, *order, scale=1 / 16) for order in ((1, 0), (0, 1)))
        miss = own - moved
        xx, xy, yy, across, down = (
            _pooled(each, FLOW_WINDOW) for each in (x * x, x * y, y * y, x * miss, y * miss)
        )
        xx, yy = xx + FLOW_PRIOR, yy + FLOW_PRIOR
        steps = cv2.merge([yy * across - xy * down, xx * down - xy * across])
        flow += np.clip(steps / (xx * yy - xy * xy)[..., None], -1, 1)
    return flow


def agreement(frame: Array, draft: Array) -> Agreement:
    """Compares a frame [h,w,3] float32 with a draft that lies on it and is as soft."""
    gain = (blurred(frame, BROAD) + DARK) / (blurred(draft, BROAD) + DARK)
    usual = np.median(gain[::8, ::8], axis=(0, 1))
    red, green, blue = (each / by for each, by in zip(cv2.split(gain), usual, strict=True))
    tint = np.maximum(np.maximum(red, green), blue) / np.minimum(np.minimum(red, green), blue)
    weight = ramp(np.log(tint), *TINT)
    light = grey(gain)
    own, other = grey(frame), grey(draft)
    for sigmas, most in zip(((0, MIDDLE), (MIDDLE, BROAD)), MOST_NOISE, strict=True):
        has, due = band(own, *sigmas), light * band(other, *sigmas)
        energy, miss = _pooled(due * due, POOLING), _pooled(np.square(has - due), POOLING)
        noise = float(np.clip(NOISE_FACTOR * np.median(miss[::4, ::4]), LEAST_NOISE**2, most**2))
        if sigmas[0]:
            kept = (_pooled(has * due, POOLING) + noise / 2) / (energy + noise / 2)
            weight = np.minimum(weight, ramp(kept, *KEPT))
        else:
            # Garbled lettering is what is to be mended, so here only added detail counts.
            miss = _pooled(has * has, POOLING) - 2 * energy
        weight = np.minimum(weight, ramp(miss / (energy + 2 * noise), *MISFIT))
    return Agreement(gain, weight)


def grey(picture: Array) -> Array:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))


def band(picture: Array, finer: float, broader: float) -> Array:
    return np.asarray(blurred(picture, finer) - blurred(picture, broader))


def _flattened(levels: Array) -> Array:
    """Returns the ratio to the local mean, in levels about 0, which light does not change."""
    mean = _pooled(levels, 2 * FLOW_WINDOW + 1)
    return np.asarray(np.clip(128 * (levels - mean) / (mean + 2 * DARK), -128, 127))


def _pooled(values: Array, side: int) -> Array:
    """Returns the local mean. Two boxes are nearly a Gaussian, and much quicker."""
    return np.asarray(cv2.blur(cv2.blur(values, (side, side)), (side // 2 | 1,) * 2))
