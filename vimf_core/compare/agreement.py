"""Lays a draft exactly on a video's frame, and measures where the two show the same thing."""

from typing import NamedTuple

import numpy as np

from ..common import Array
from ..lazy_imports import cv2
from .sources import ramp

SOFTNESSES = np.arange(0, 3.01, 0.25)
"""The blurs that are tried for a video's own softness, as sigmas in pixels."""
FINE, MIDDLE, BROAD = 0.8, 1.5, 4.0
"""Bands of detail lie between Gaussians with these sigmas in pixels."""
FLOW_WINDOW, FLOW_ROUNDS, FLOW_PRIOR = 15, 3, 0.3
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


class Agreement(NamedTuple):
    """`gain` [h,w,3] is the video's light over the draft's, and `weight` [h,w] is from 0 to 1."""

    gain: Array
    weight: Array


def blurred(picture: Array, sigma: float) -> Array:
    if sigma < 0.2:
        return picture
    side = 2 * int(np.ceil(2.5 * sigma)) + 1
    return np.asarray(cv2.GaussianBlur(picture, (side, side), sigma))


def softness(frame: Array, draft: Array) -> float:
    """Returns the sigma in pixels that makes a draft [h,w,3] as soft as a frame that lies on it."""
    own, sharp = (_band(_grey(each), FINE, BROAD) for each in (frame, draft))
    tried = [blurred(sharp, sigma) for sigma in SOFTNESSES]
    fits = [np.vdot(own, each) / (np.linalg.norm(each) + 1) for each in tried]
    return float(SOFTNESSES[np.argmax(fits)])


def flow_to(frame: Array, draft: Array, grid: Array, guess: Array) -> Array:
    """Returns [h,w,2] from each pixel of a frame to its place in a draft that is as soft.

    Both are [h,w,3] float32. Dense inverse search finds it roughly from a `guess`, and Lucas and
    Kanade's method refines it. `grid` [h,w,2] holds each pixel's own x and y.
    """
    own, other = (_flattened(_grey(each)) for each in (frame, draft))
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
    light = _grey(gain)
    own, other = _grey(frame), _grey(draft)
    for sigmas in ((0, MIDDLE), (MIDDLE, BROAD)):
        has, due = _band(own, *sigmas), light * _band(other, *sigmas)
        energy, miss = _pooled(due * due, POOLING), _pooled(np.square(has - due), POOLING)
        noise = max(NOISE_FACTOR * float(np.median(miss[::4, ::4])), LEAST_NOISE**2)
        if sigmas[0]:
            kept = (_pooled(has * due, POOLING) + noise / 2) / (energy + noise / 2)
            weight = np.minimum(weight, ramp(kept, *KEPT))
        else:
            # Garbled lettering is what is to be mended, so here only added detail counts.
            miss = _pooled(has * has, POOLING) - 2 * energy
        weight = np.minimum(weight, ramp(miss / (energy + 2 * noise), *MISFIT))
    return Agreement(gain, weight)


def _grey(picture: Array) -> Array:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))


def _band(picture: Array, finer: float, broader: float) -> Array:
    return np.asarray(blurred(picture, finer) - blurred(picture, broader))


def _flattened(grey: Array) -> Array:
    """Returns the ratio to the local mean, in levels about 0, which light does not change."""
    mean = _pooled(grey, 2 * FLOW_WINDOW + 1)
    return np.asarray(np.clip(128 * (grey - mean) / (mean + 2 * DARK), -128, 127))


def _pooled(values: Array, side: int) -> Array:
    """Returns the local mean. Two boxes are nearly a Gaussian, and much quicker."""
    return np.asarray(cv2.blur(cv2.blur(values, (side, side)), (side // 2 | 1,) * 2))
