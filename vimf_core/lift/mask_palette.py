"""Finds the flat colours or greys of a mask whose edges are smoothed or lossily compressed."""

import numpy as np
from scipy import ndimage

from ..common import Array, subsample

NOISE = 7
"""Compression changes the middle of a flat area by up to this many levels."""
APART = 24
"""Palette colours differ by more levels than this, from each other and from black."""
MIN_PIXELS = 20
MIN_FLAT_SHARE = 0.95
"""In an exact picture, at least this share of the pixels has the value of a flat area."""
MIN_PEAK_SHARE = 0.45
"""A palette colour has at least this share of the pixels near it within `NOISE` of it."""


def flat_pixels(picture: Array) -> Array:
    """Returns the values [N] above 0 in the middles of even 3x3 patches, which soft edges lack."""
    middle = picture[:, 1:-1]
    level = (middle == picture[:, :-2]) & (middle == picture[:, 2:]) & (middle > 0)
    flat = level[1:-1] & level[:-2] & level[2:]
    flat &= (middle[1:-1] == middle[:-2]) & (middle[1:-1] == middle[2:])
    return middle[1:-1][flat]


def is_exact(picture: Array) -> bool:
    """Tells whether a picture [h,w] has the values of flat areas, with few blends between."""
    values, counts = np.unique(picture[picture > 0], return_counts=True)
    flat = np.isin(values, flat_pixels(picture))
    return bool(
        2 * flat.sum() >= len(values) and counts[flat].sum() >= MIN_FLAT_SHARE * counts.sum()
    )


def packed(channels: Array) -> Array:
    """Packs colours [h,w,C] uint8 into one number [h,w] each."""
    return channels @ 256 ** np.arange(channels.shape[2], dtype=np.int32)


def palette(channels: Array) -> Array:
    """Returns the colours [P,C] that fill areas of a picture [h,w,C], the darkest first."""
    values, counts = np.unique(flat_pixels(packed(channels // 16 * 16 + 8)), return_counts=True)
    colours = values[:, None] // 256 ** np.arange(channels.shape[2]) % 256
    lit = channels[channels.max(axis=2) > APART]
    lit = subsample(lit, 100_000)
    found, left = [], (colours.max(axis=1) > APART) & (counts >= MIN_PIXELS)
    while left.any():
        colour = colours[(counts * left).argmax()]
        left &= _apart(colours, colour) > APART
        if not len(alike := lit[_apart(lit, colour) <= APART // 2]):
            continue
        colour = np.median(alike, axis=0).astype(int)
        off = _apart(lit, colour)
        # A slow gradient has even patches too, but as many pixels beside each value as on it.
        if (off <= NOISE).sum() > MIN_PEAK_SHARE * (off <= APART).sum():
            found.append(colour)
    return np.array(sorted(found, key=sum), int).reshape(-1, channels.shape[2])


def palette_labels(channels: Array, colours: Array) -> Array:
    """Numbers the pixels [h,w] from 1 by `colours` [P,C], in a picture [h,w,C] of them on black.

    A blend goes to the colour that is nearest in the picture, if it holds more of that than of
    black. The nearest colour would not do, since half of yellow is as near to red.
    """
    cores, lit = np.zeros(channels.shape[:2], np.int32), channels.max(axis=2) > APART // 2
    own, numbers = channels[lit], np.zeros(lit.sum(), np.int32)
    for number, colour in enumerate(colours, 1):
        numbers[_apart(own, colour) <= APART // 2] = number
    cores[lit] = numbers
    cores *= ndimage.minimum_filter(cores, 3) == ndimage.maximum_filter(cores, 3)
    apart, nearest = ndimage.distance_transform_edt(cores == 0, return_indices=True)
    numbers = cores[tuple(nearest[:, lit])]
    palette_colour = colours[numbers - 1]
    near = apart[lit] < 4 + max(lit.shape) / 200
    cores[lit] = numbers * (
        near & (2 * (own * palette_colour).sum(axis=1) > (palette_colour**2).sum(axis=1))
    )
    return cores


def _apart(colours: Array, colour: Array) -> Array:
    return np.abs(colours - colour).max(axis=1)
