"""Fills holes in a picture with the lines and the grain of what is around them.

Lines are first bridged across the hole in a small copy. PatchMatch (Barnes and others, 2009) then
replaces that guess with patches of the picture, from coarse to fine.
"""

from typing import NamedTuple

import numpy as np

from ..common import Array, Progress, dot, no_progress
from ..geometry.rays import Window
from ..kernels import Kernels
from ..lazy_imports import cv2
from .repeats import repeated
from .windows import bounds, grown, local_mean, nearest_values

KERNELS = Kernels(".inpainting_kernels", __package__)

PATCH = 8
"""Pixels across a patch, as in the kernels."""
COARSEST_HOLE, FINEST_HOLE = 3_000, 100_000
"""The most pixels in the hole at the first and at the last scale on which patches are matched."""
BRIDGED_HOLE = 12_000
"""The same for the scale on which lines are bridged."""
DIRECTIONS = 32
NO_LINE = 1e-25
"""The weight of the nearest known colour, which is far under that of any line."""
TENSOR_SIGMA = 2.5
"""The pixels over which the direction of an edge is measured."""
GRAIN_GAIN = 10.0
"""The strength of the grain counts this many times as much as a colour when patches are matched."""
GUESS_TRUST = 0.15
"""The weight of a filled pixel in a match, against 1 for a known one."""
ROW_COST = 1.0
"""The share by which a patch costs more if it comes from one hole's size above or below.

Along a row the ground is at one distance, so its texture has one scale and one blur.
"""
STRAY, DOUBT = 20.0, 25.0
"""Patches may stray from the bridged colours by the first many levels, and freely where the lines
through a pixel disagree by the second."""
SEAM_POWER = 6
"""The higher this is, the less neighbouring patches are blended, which would dull their grain."""


def smooth_fill(picture: Array, hole: Array) -> Array:
    """Returns `picture` [H,W,3] uint8 with `hole` [H,W] bool filled quickly, without grain."""
    if not hole.any():
        return picture
    scale = 2 ** _halvings(hole, COARSEST_HOLE)
    window = bounds(hole, 4 * scale)
    colours = cv2.cvtColor(_padded(picture[window], scale), cv2.COLOR_RGB2RGBA)
    missing = _any_within(_padded(hole[window], scale), scale)
    small = _bridged(_shrunk(colours, scale), missing, missing).picture
    large = cv2.resize(small, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR)
    return _pasted(picture, window, large, hole)


def textured_fill(
    picture: Array, hole: Array, unusable: Array, progress: Progress = no_progress
) -> Array:
    """Returns `picture` [H,W,3] uint8 with `hole` [H,W] bool filled from around it.

    Pixels in `unusable` [H,W] bool are neither copied nor continued, and stay as they are.
    """
    picture, rest = _with_repeats(picture, hole, unusable)
    if rest is not hole:
        picture, rest = _with_repeats(picture, rest, unusable)
    return _patch_matched(picture, rest, unusable, progress)


def _with_repeats(picture: Array, hole: Array, unusable: Array) -> tuple[Array, Array]:
    """Copies in the pattern around the hole, if it repeats. Also returns what is still to fill."""
    if not hole.any():
        return picture, hole
    window = bounds(hole, *(int(share * np.sqrt(np.count_nonzero(hole))) for share in (1.3, 2)))
    unknown = hole[window] | unusable[window]
    found = repeated(picture[window], hole[window], unknown)
    if found is None:
        return picture, hole
    copy, known = found
    picture, hole = picture.copy(), hole.copy()
    np.copyto(picture[window], copy, where=(hole[window] & known)[..., None])
    hole[window] &= ~known
    return picture, hole


def _patch_matched(picture: Array, hole: Array, unusable: Array, progress: Progress) -> Array:
    if not hole.any():
        return picture
    size = np.sqrt(np.count_nonzero(hole))
    top, bottom = _halvings(hole, COARSEST_HOLE), _halvings(hole, FINEST_HOLE)
    lines = 2 ** _halvings(hole, BRIDGED_HOLE)
    margin = 2 * PATCH * 2**top
    window = bounds(hole, margin + int(size / 4), margin + int(size))
    colours, wanted, unknown = (
        _padded(part, PATCH * 2**top)
        for part in (picture[window], hole[window], hole[window] | unusable[window])
    )
    full = _with_grain_channel(colours, unknown)
    missing = _any_within(unknown, lines)
    near = grown(_any_within(wanted, lines), PATCH * 2**top // lines)
    guess = _bridged(_shrunk(full, lines), near & missing, missing)
    field = None
    for level in range(top, bottom - 1, -1):
        progress(0)
        scale = 2**level
        small, missing = _shrunk(full, scale), _any_within(unknown, scale)
        cv2.copyTo(cv2.resize(guess.picture, small.shape[1::-1]), missing.view(np.uint8), small)
        own = _any_within(wanted, scale)
        if field:
            field.paint(small, own, 2)
            guess.restore(small, own)
        stride, passes = (2, 4) if level == top else (4, 3 if level > bottom else 2)
        finer = _Field(missing, own, stride, field)
        if len(finer.sources):
            finer.improve(small, guess, passes, max(small.shape) if level >= top - 1 else PATCH)
            field = finer
    if field is None:
        return np.where(hole[..., None], smooth_fill(picture, hole | unusable), picture)
    field.paint(full, wanted, 2**bottom, SEAM_POWER)
    guess.restore(full, wanted)
    return _pasted(picture, window, full, hole)


class _Guess(NamedTuple):
    """The bridged fill [h,w,4] uint8, and from 0 to 1 [h,w] how well its lines agree."""

    picture: Array
    sureness: Array

    def restore(self, picture: Array, hole: Array) -> None:
        """Brings back the colours where patches, for want of a fitting one, have strayed far.

        `picture` [H,W,4] uint8 shows the same window at any size.
        """
        size = min(picture.shape[1::-1], self.picture.shape[1::-1])
        now, wanted, sureness = (
            cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (picture, *self)
        )
        change = cv2.blur(cv2.subtract(wanted, now, dtype=cv2.CV_32F), (3, 3))
        far = np.maximum.reduce([np.abs(channel) for channel in cv2.split(change)[:3]])
        share = cv2.blur(sureness * np.clip(far / STRAY - 1, 0, 1), (3, 3))
        steps = cv2.resize((change * share[..., None]).astype(np.int16), hole.shape[::-1])
        cv2.add(picture, steps, picture, hole.view(np.uint8), cv2.CV_8U)


class _Field:
    """For each patch on a grid over the hole, the offset to the known patch that is most alike."""

    def __init__(self, unknown: Array, hole: Array, stride: int, coarser: _Field | None) -> None:
        self.hole, self.stride = hole, stride
        self.trust = np.where(unknown, np.float32(GUESS_TRUST), np.float32(1))
        self.usable = np.uint8(1) - _touched(unknown)
        self.sources = np.ascontiguousarray(np.argwhere(self.usable), np.int32)
        needed = _touched(hole)[::stride, ::stride]
        self.cells = np.ascontiguousarray(np.argwhere(needed), np.int32)
        self.offsets = np.zeros((*needed.shape, 2), np.int32)
        self.biases = np.zeros((*needed.shape, 4), np.float32)
        if coarser:
            middles = (self.cells * stride + PATCH // 2) / 2
            parents = np.rint((middles - PATCH // 2) / coarser.stride).astype(int)
            parents = np.clip(parents, 0, np.subtract(coarser.offsets.shape[:2], 1))
            self.offsets[tuple(self.cells.T)] = 2 * coarser.offsets[tuple(parents.T)]

    def improve(self, picture: Array, guess: _Guess, passes: int, radius: int) -> None:
        """Matches the patches of `picture` [h,w,4] and repaints its hole, in turn."""
        row_cost = float(ROW_COST / np.sqrt(np.count_nonzero(self.hole)))
        orders = self.cells, self.cells[::-1].copy()
        for number in range(passes):
            if number > 1:
                self.paint(picture, self.hole, 1)
                guess.restore(picture, self.hole)
            search = orders[number % 2], self.stride, radius, row_cost, number
            KERNELS.match(
                picture, self.trust, self.usable, self.sources, *search, self.offsets, self.biases
            )

    def paint(self, picture: Array, hole: Array, scale: int, power: int = 2) -> None:
        """Paints the hole of `picture` [scale h,scale w,4] uint8."""
        tent = 1 - np.abs((np.arange(PATCH * scale) + 0.5) * 2 / (PATCH * scale) - 1)
        profile = (tent**power + 1e-9).astype(np.float32)
        KERNELS.vote(
            picture, hole.view(np.uint8), self.offsets, self.biases, self.stride, scale, profile
        )


def _bridged(picture: Array, hole: Array, unknown: Array) -> _Guess:
    """Fills the hole of a small picture [h,w,4] uint8 along the lines whose two ends agree.

    The rest of `unknown` [h,w] bool, which includes the hole, takes the nearest known colour.
    """
    sureness = np.zeros(hole.shape, np.float32)
    if unknown.all():
        return _Guess(picture, sureness)
    result, window = nearest_values(picture, ~unknown), bounds(unknown, 6)
    padded, unknown = result[window].astype(np.float32), np.ascontiguousarray(unknown[window])
    dx, dy = (cv2.Sobel(padded, -1, x, 1 - x, scale=1 / 8)[..., :3] for x in (1, 0))
    products = np.dstack([dot(dx, dx), dot(dx, dy), dot(dy, dy)])
    tensors = local_mean(products, ~grown(unknown, 1), TENSOR_SIGMA)
    angles = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
    ways = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    weights = np.full(unknown.shape, NO_LINE, np.float32)
    sums, squares = padded * NO_LINE, np.square(padded) * NO_LINE
    KERNELS.bridge(padded, tensors, unknown, ways, sums, squares, weights)
    inside = hole[window]
    means = sums[inside] / weights[inside, None]
    variances = squares[inside] / weights[inside, None] - np.square(means)
    result[hole] = means + 0.5
    sureness[hole] = np.exp(-np.square(variances[:, :3].mean(axis=1) / DOUBT**2))
    return _Guess(result, sureness)


def _with_grain_channel(colours: Array, unknown: Array) -> Array:
    """[H,W,3] -> [H,W,4] uint8. Without this channel, a smooth guess would pick smooth patches."""
    grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
    grain = cv2.convertScaleAbs(cv2.absdiff(grey, cv2.blur(grey, (5, 5))), alpha=GRAIN_GAIN)
    known = np.where(grown(unknown, 2), np.uint8(0), np.uint8(255))
    local = cv2.divide(cv2.blur(grain & known, (9, 9)), cv2.blur(known, (9, 9)), scale=255)
    merged = cv2.cvtColor(colours, cv2.COLOR_RGB2RGBA)
    merged[..., 3] = local
    return merged


def _halvings(hole: Array, most: int) -> int:
    """Returns how often a picture must be halved for its hole to have at most `most` pixels."""
    return max(int(np.ceil(np.log2(np.count_nonzero(hole) / most) / 2)), 0)


def _padded(picture: Array, multiple: int) -> Array:
    extra = [(0, -side % multiple) for side in picture.shape[:2]]
    return np.pad(picture, extra + [(0, 0)] * (picture.ndim - 2), "edge")


def _shrunk(picture: Array, scale: int) -> Array:
    return cv2.resize(picture, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)


def _any_within(mask: Array, scale: int) -> Array:
    """[H,W] bool -> [H/scale,W/scale] bool, true for each square that holds a true pixel."""
    spread = cv2.dilate(mask.view(np.uint8), np.ones((scale, scale), np.uint8), anchor=(0, 0))
    return spread[::scale, ::scale] > 0


def _touched(mask: Array) -> Array:
    """Returns uint8: 1 where a patch that starts there fits in the picture and meets the mask."""
    spread = cv2.dilate(mask.view(np.uint8), np.ones((PATCH, PATCH), np.uint8), anchor=(0, 0))
    return spread[: 1 - PATCH, : 1 - PATCH]


def _pasted(picture: Array, window: Window, fill: Array, hole: Array) -> Array:
    result, (height, width) = picture.copy(), hole[window].shape
    np.copyto(result[window], fill[:height, :width, :3], where=hole[window][..., None])
    return result
