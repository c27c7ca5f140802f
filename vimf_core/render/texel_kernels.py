"""Samples and mixes the packed texels that `texels` describes."""

import warp as wp
from warp import uint64

from .texels import LARGEST, WHOLE, WHOLE_BITS

EACH_CHANNEL = 0x0001_0001_0001_0001
VALUE_BITS = wp.constant(uint64(LARGEST * EACH_CHANNEL))
ROUNDING = wp.constant(uint64(WHOLE // 2 * EACH_CHANNEL))


@wp.func
def channel(texel: uint64, index: int) -> float:
    return float(int(texel >> uint64(16 * index)) & LARGEST)


@wp.func
def channels(texel: uint64) -> wp.vec3:
    """Returns the first three."""
    return wp.vec3(channel(texel, 0), channel(texel, 1), channel(texel, 2))


@wp.func
def weighed(first: uint64, second: uint64, weight: int) -> uint64:
    """Interpolates all channels. The second has `weight` out of `WHOLE`."""
    total = first * uint64(WHOLE - weight) + second * uint64(weight) + ROUNDING
    return (total >> uint64(WHOLE_BITS)) & VALUE_BITS


@wp.func
def mixed(first: uint64, second: uint64, share: float) -> uint64:
    """The same for a share from 0 to 1."""
    return weighed(first, second, int(share * float(WHOLE) + 0.5))


@wp.func
def sampled(texels: wp.array[uint64], start: int, width: int, x: float, y: float) -> uint64:
    """Interpolates within a picture whose rows follow each other from `start`."""
    across, down = int(x * float(WHOLE)), int(y * float(WHOLE))
    # Knowing that they are not negative, the compiler drops its tests of the indices.
    above = (start + (down >> WHOLE_BITS) * width + (across >> WHOLE_BITS)) & 0x3FFFFFFF
    below = (above + width) & 0x3FFFFFFF
    upper = weighed(texels[above], texels[above + 1], across & (WHOLE - 1))
    lower = weighed(texels[below], texels[below + 1], across & (WHOLE - 1))
    return weighed(upper, lower, down & (WHOLE - 1))
