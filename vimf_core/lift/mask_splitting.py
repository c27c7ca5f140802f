"""Splits a mask at the necks where objects touch, and closes the seams that are no borders."""

import numpy as np
from scipy import ndimage

from ..common import Array, Progress, cancellable
from .insets import inset_of

NECK = 0.62
"""Two parts are objects of their own if the neck is under this share of the thinner one's width."""
NECK_OF_BALLS = 0.93
"""Two discs, which may hide each other a little, are apart if their neck is under this share."""
SMALLEST = 0.2
"""A part that is thinner than this share of the thickest stays with its neighbour."""
WORKING_SIDE = 400
WIDEST_SEAM = 0.005
"""Half of a seam's width is at most this share of the picture's long side, or `HAIRLINE`."""
HAIRLINE = 1.5
"""An enclosed gap with a half width of at most this many pixels is a seam, whatever its length."""
SEAM_ELONGATION = 14.0
"""A wider gap is a seam if its area is this many times its half width squared. The gap among three
balls has 7."""
DISC_MARGIN = 0.5
"""A disc extends this many pixels past the largest circle that fits in its part."""
MIN_DISC_IOU, MAX_DISC_OVERLAP = 0.94, 0.2
"""A piece is a group of discs if they match it this well, and overlap in under this share of it."""
MAX_BAR = 0.25
"""Touching parts meet once each grows by this share of the thinner one's half width."""
RAGGED_EDGE = 1.5
"""A narrowing by fewer pixels than this is a ragged edge, and no neck."""


def without_seams(mask: Array) -> Array:
    """Fills the thin, enclosed gaps that a paint bucket or a brush leaves in a mask [H,W] bool."""
    closed = mask.copy()
    for window in ndimage.find_objects(mask.view(np.uint8)):
        gaps = ndimage.label(np.pad(~mask[window], 1, constant_values=True))[0]
        # The first gap is the background around everything.
        if (enclosed := gaps > 1).any():
            half_widths = np.zeros(gaps.max() + 1)
            np.maximum.at(half_widths, gaps[enclosed], inset_of(enclosed)[enclosed])
            long = np.bincount(gaps.ravel()) > SEAM_ELONGATION * half_widths**2
            thin = (half_widths <= HAIRLINE) | long & (half_widths <= WIDEST_SEAM * max(mask.shape))
            closed[window] |= (enclosed & thin[gaps])[1:-1, 1:-1]
    return closed


def split_touching(pieces: Array, progress: Progress) -> Array:
    """Splits numbered connected pieces [H,W] into numbered objects [H,W], in no order."""
    objects, count = pieces.astype(np.int32), int(pieces.max())
    for number, window in enumerate(cancellable(ndimage.find_objects(pieces), progress), 1):
        piece = pieces[window] == number
        step = -(-max(piece.shape) // WORKING_SIDE)
        parts = _parts(np.pad(piece[::step, ::step], 1))
        if parts is not None:
            rows, columns = np.nonzero(piece)
            objects[window][piece] = count + 1 + parts[rows // step + 1, columns // step + 1]
            count += int(parts.max()) + 1
    return objects


def _parts(piece: Array) -> Array | None:
    """Returns each pixel's nearest part [h,w], or None if the piece is one object."""
    inset = inset_of(piece)
    rows, columns = np.indices(piece.shape)
    cores = _cores(inset, NECK_OF_BALLS)
    if len(cores) < 2:
        return None
    beyond = []
    for core, _ in cores:
        row, column = np.average(np.nonzero(core), axis=1, weights=inset[core] ** 8)
        beyond.append(np.hypot(rows - row, columns - column) - inset[core].max())
    discs = np.min(beyond, axis=0) < DISC_MARGIN
    # Along a bar or a bottle, discs would lie close together.
    if (discs & piece).sum() > MIN_DISC_IOU * (discs | piece).sum() and (
        np.less(beyond, 0).sum(axis=0) > 1
    ).sum() < MAX_DISC_OVERLAP * piece.sum():
        return np.asarray(np.argmin(beyond, axis=0))

    cores = _cores(inset, NECK)
    if len(cores) < 2:
        return None
    beyond = [inset_of(~core) - level for core, level in cores]
    # A dumbbell's ends are joined by a bar, where touching objects meet directly.
    grown = np.min(beyond, axis=0) < MAX_BAR * min(level for _, level in cores) + 1
    return np.asarray(np.argmin(beyond, axis=0)) if ndimage.label(grown)[1] == 1 else None


def _cores(inset: Array, neck: float) -> list[tuple[Array, float]]:
    """Returns the core [h,w] of each part that such a `neck` sets apart, and the core's inset."""
    least = max(SMALLEST * inset.max(), 3)
    peaks = np.flatnonzero((inset >= least) & (inset == ndimage.maximum_filter(inset, 5)))
    peaks = peaks[np.argsort(-inset.flat[peaks], kind="stable")]
    cores, passed = [], np.zeros(inset.shape, bool)
    for place, peak in enumerate(peaks):
        if not passed.flat[peak]:
            # One pixel less, so that a ragged edge makes no neck.
            level = min(neck * inset.flat[peak], inset.flat[peak] - RAGGED_EDGE)
            regions = ndimage.label(inset > level, np.ones((3, 3)))[0]
            region = regions == regions.flat[peak]
            if not region.flat[peaks[:place]].any():
                cores.append((region, level))
            passed |= region
    return cores
