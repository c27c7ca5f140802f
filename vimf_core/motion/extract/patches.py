"""Matches the image patch around a point, to recognise the point and to correct its place."""

from typing import NamedTuple

import numpy as np

from ...common import Array
from ...lazy_imports import cv2
from .sampling import sample

SPACING = 1.5
"""A patch's samples are this many pixels apart."""
_AROUND = SPACING * (np.mgrid[-2:3, -2:3].reshape(2, -1).T[:, ::-1]).astype(np.float32)
_OPPONENTS = 100 * np.array([[0.3, 0.55, 0.15], [0.5, -0.5, 0], [0, -0.5, 0.5]], np.float32)
_LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + 24)
_LIKENESS, _DIFFERENCE = np.array([(0.1, 1, 1), (1, 0.3, 0.3)], np.float32)
"""These weigh brightness and hues: hue tells surfaces apart, and brightness has the detail."""

SUPPORT = 14.0
"""A patch's pixels count for less once their colour is this far from its centre's."""
SHADOW = 6.0
"""An even change of brightness counts this many times less than any other."""
NOISE = 1.3
DEFORMATION = 0.4
"""A patch still matches when it differs by the noise and this share of its own contrast."""
BLUR = 0.7
"""A frame is smoothed over this many pixels before patches are taken from it."""
DAMPING = 0.3
"""This is added to the diagonal of a patch's normal equations."""
GOOD_MATCH = 0.25
"""A patch whose mismatch is under this is not moved."""
MAX_SHIFT, MIN_GAIN = 1.5, 0.9
"""A patch moves by at most this many pixels, and only if its mismatch falls to this share."""


def appearance(frame: Array) -> Array:
    """Converts [H,W,3] uint8 to float32 log brightness and two hues, in about percent.

    A shadow then only adds a constant.
    """
    return cv2.transform(cv2.LUT(cv2.GaussianBlur(frame, (0, 0), BLUR), _LOGARITHMS), _OPPONENTS)


class Patches(NamedTuple):
    """Holds the patches of N points, with P samples each.

    Attributes:
        values: [N,P,3] of an `appearance`.
        weights: [N,P], which add up to 1 and favour the point's own surface.
        steering: [N,P,2], from differences in brightness to the shift that explains them.
        tolerance: [N] the largest difference that is still a match.
    """

    values: Array
    weights: Array
    steering: Array
    tolerance: Array

    @classmethod
    def at(cls, picture: Array, xy: Array) -> Patches:
        """Takes patches around the pixels [N,2] of an `appearance`."""
        values = sample(picture, xy.astype(np.float32)[:, None] + _AROUND)
        apart = np.square(values - values[:, len(_AROUND) // 2, None]) @ _LIKENESS
        weights = np.exp(-apart / SUPPORT**2)
        weights /= weights.sum(axis=1, keepdims=True)
        light = values[..., 0] - _mean(weights, values[..., 0])[:, None]
        slopes = np.stack(np.gradient(light.reshape(-1, 5, 5), SPACING, axis=(2, 1)), axis=-1)
        slopes = slopes.reshape(-1, len(_AROUND), 2)
        slopes -= weights[:, None] @ slopes
        weighted = slopes * weights[..., None]
        # The added term keeps a point where the flow put it, unless its patch has real contrast.
        normal = weighted.swapaxes(1, 2) @ slopes + DAMPING * np.eye(2, dtype=np.float32)
        contrast = np.sqrt(_mean(weights, light * light))
        return cls(
            values, weights, weighted @ np.linalg.inv(normal), NOISE + DEFORMATION * contrast
        )

    def select(self, points: Array) -> Patches:
        return Patches(*(part[points] for part in self))

    def compare(self, picture: Array, xy: Array) -> tuple[Array, Array]:
        """Returns the mismatch [N] at xy [N,2], under 1 for a match, and a shift to lessen it."""
        change = sample(picture, xy[:, None] + _AROUND) - self.values
        light = change[..., 0]
        shift = -(light[:, None] @ self.steering)[:, 0]
        even = _mean(self.weights, light)
        squares = _mean(self.weights, np.square(change) @ _DIFFERENCE)
        squares -= (1 - SHADOW**-2) * even * even
        return np.sqrt(squares.clip(0)) / self.tolerance, shift

    def settle(self, picture: Array, xy: Array) -> tuple[Array, Array]:
        """Returns the same places [N,2] or better ones close by, and their mismatch [N]."""
        mismatch, shift = self.compare(picture, xy)
        poor = np.flatnonzero((mismatch > GOOD_MATCH) & (mismatch < 3))
        xy, moved = xy.copy(), xy[poor] + shift[poor].clip(-MAX_SHIFT, MAX_SHIFT)
        again = self.select(poor).compare(picture, moved)[0]
        better = again < MIN_GAIN * mismatch[poor]
        xy[poor[better]], mismatch[poor[better]] = moved[better], again[better]
        return xy, mismatch


def _mean(weights: Array, values: Array) -> Array:
    return np.einsum("np,np->n", weights, values)
