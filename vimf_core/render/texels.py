"""Packs a texel's four channels into one integer, so that one multiplication scales them all.

A channel has 16 bits, of which a value takes 9. The rest leaves room for weights up to `WHOLE`.
"""

import numpy as np

from ..common import Array

WHOLE_BITS = 7
WHOLE = 1 << WHOLE_BITS
"""This weight stands for 1."""
LARGEST = (1 << (16 - WHOLE_BITS)) - 1
PER_LEVEL, PER_VALIDITY, PER_GAIN, PER_SHINE = 1.5, 255.0, 400.0, 511.0
"""A channel's steps for each unit of colour, of validity above -1, of light, and of highlight."""


def packed_paint(paint: Array) -> Array:
    """Colours and their validity [...,4] -> [...] uint64."""
    steps = paint * np.array([*[PER_LEVEL] * 3, PER_VALIDITY], np.float32)
    steps[..., 3] += PER_VALIDITY
    return _packed(steps)


def packed_light(light: Array) -> Array:
    """Three gains and a highlight [...,4] -> [...] uint64."""
    return _packed(light * np.array([*[PER_GAIN] * 3, PER_SHINE], np.float32))


def _packed(steps: Array) -> Array:
    return np.rint(steps).clip(0, LARGEST).astype("<u2", order="C").view("<u8")[..., 0]
