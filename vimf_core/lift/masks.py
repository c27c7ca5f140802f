"""Masks as people have them -> one label picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common import Array, InputError
from ..scene.camera import fitted_size, resampled
from ..scene.files import open_picture
from ..scene.spec import MAX_OBJECTS
from .split import split_touching

LONG_SIDE = 2048
"""Larger masks are reduced to this."""
SPECK = 0.02
"""A piece is a speck if it has under this share of the largest piece, and under `SPECK_AREA`."""
SPECK_AREA = 1e-4
"""As a share of the picture."""
REPEAT = 0.8
"""A mask is a repeat if other masks, none much larger, cover this share of it."""


def read_mask(path: Path) -> Array:
    """[H,W] uint8: a grey picture's levels, a cut-out's alpha, or a number for each colour."""
    picture = open_picture(path)
    if picture.mode.startswith("I"):
        levels = np.asarray(picture)
        return (levels if levels.max() <= 255 else levels // 257).astype(np.uint8)
    if picture.mode in ("1", "L") and "transparency" not in picture.info:
        return np.asarray(picture.convert("L"))
    red, green, blue, alpha = map(np.asarray, picture.convert("RGBA").split())
    tint = (
        np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    ).max()
    if picture.mode == "P" and picture.getpixel((0, 0)) == 0 and tint:
        return np.asarray(picture)
    if alpha.min() < 128:
        return alpha
    if tint <= 8:
        return green
    size = fitted_size(*picture.size, LONG_SIDE)
    packed = np.dstack([resampled(part, *size) for part in (red, green, blue)]) @ [
        1 << 16,
        1 << 8,
        1,
    ]
    colours = _flat_levels(packed)
    if len(colours) > MAX_OBJECTS or np.isin(packed, [0, *colours]).mean() < 0.9:
        raise InputError(f"{path} looks like a photo; a mask shows flat colours on black.")
    return _left_to_right(_ranked(packed, colours))


def label_masks(masks: Array | list[Array], height: int, width: int) -> tuple[Array, list[str]]:
    """Object numbers for a photo of this size, and notes on what was left out.

    The numbers are uint8, in the photo's pixels or, past `LONG_SIDE`, in fewer.

    Args:
        masks: [h,w] uint8. A list holds one for each object, numbered in order. A lone one is a
            label picture, or is split into its objects from left to right.
    """
    size, notes = fitted_size(width, height, LONG_SIDE), []
    if isinstance(masks, list) and len(masks) > MAX_OBJECTS:
        raise InputError(f"There are {len(masks)} masks, and the limit is {MAX_OBJECTS}.")
    for mask in masks if isinstance(masks, list) else [masks]:
        if mask.shape == (64, 64) and not mask.any() and (height, width) != (64, 64):
            raise InputError(
                "The mask is the empty one that Load Image gives when nothing is painted; paint "
                "the objects in the mask editor, or connect a segmenter such as SAM3."
            )
        check_aspect("mask", mask.shape, height, width)
    if isinstance(masks, list):
        labels = _from_list(masks, size)
        found = np.bincount(labels.ravel(), minlength=len(masks) + 1)[1:]
        missing = np.flatnonzero(found == 0) + 1
        notes = [f"Mask {n} is empty or repeats others, so it was left out." for n in missing]
    else:
        labels = _from_picture(masks.astype(np.uint8, copy=False), size)
    if not labels.any():
        raise InputError("The masks hold no object; mark each thing that can move in white.")
    return labels, notes


def chosen(labels: Array, pick: Sequence[int], drop: Sequence[int]) -> Array:
    """`labels` with only the objects of `pick`, if there are any, and without those of `drop`."""
    if not (pick or drop):
        return labels
    known = _levels(labels).tolist()
    for number in (*pick, *drop):
        if number not in known:
            raise InputError(
                f"There is no object {number} to pick or drop; the masks hold only "
                f"{', '.join(map(str, known))}."
            )
    kept = [number for number in pick or known if number not in drop]
    if not kept:
        raise InputError("Every object is dropped; keep at least one.")
    return labels * np.isin(np.arange(256), kept)[labels]


def inside(mask: Array, size: tuple[int, int]) -> Array:
    """[H,W] bool of `size` (width, height): where a soft mask [h,w] is over half its most."""
    picture = Image.fromarray(mask.astype(np.uint8, copy=False))
    most = int(mask.max())
    if picture.size != size:
        picture = (
            picture if most > 127 else picture.point(lambda level: level * 255 // max(most, 1))
        )
        shrinking = picture.width > size[0]
        picture = picture.resize(
            size, Image.Resampling.BOX if shrinking else Image.Resampling.BICUBIC
        )
    levels = np.asarray(picture)
    return levels > levels.max() // 2


def _check_not_background(mask: Array) -> None:
    if np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() > 0.7:
        raise InputError("A mask selects the background; invert it, so that objects are white.")


def _from_list(masks: list[Array], size: tuple[int, int]) -> Array:
    """Where masks overlap, the smaller object is the one in front."""
    pixels = []
    for mask in masks:
        own = inside(mask, size)
        _check_not_background(own)
        pixels.append(np.flatnonzero(own))
    areas = np.array([0, *map(len, pixels)])
    labels = np.zeros(size[::-1], np.uint8)
    kept = []
    for number, own in enumerate(pixels, 1):
        shared = np.bincount(labels.ravel()[own], minlength=len(areas))
        if not (shared > REPEAT * np.maximum(areas, len(own)))[1:].any():
            labels.ravel()[own] = number
            kept.append(number)
    labels[:] = 0
    # From the smallest on, so that one mask around a whole group is seen to add nothing.
    for number in sorted(kept, key=lambda n: areas[n]):
        own = pixels[number - 1]
        free = own[labels.ravel()[own] == 0]
        if len(free) > (1 - REPEAT) * len(own):
            labels.ravel()[free] = number
    return labels


def without_specks(mask: Array) -> Array:
    """[H,W] bool -> [H,W] numbers for its pieces, with specks left at 0. A long line is none."""
    pieces = ndimage.label(mask, np.ones((3, 3)))[0]
    areas = np.bincount(pieces.ravel())
    kept = areas >= min(SPECK * areas[1:].max(initial=0), SPECK_AREA * mask.size)
    for piece, (rows, columns) in enumerate(ndimage.find_objects(pieces), 1):
        kept[piece] |= (
            max(rows.stop - rows.start, columns.stop - columns.start) ** 2 > 1e-3 * mask.size
        )
    return pieces * kept[pieces]


def _from_picture(mask: Array, size: tuple[int, int]) -> Array:
    levels = _levels(mask)
    small = resampled(mask, *size) if mask.shape[1] > size[0] else mask
    flat = _flat_levels(small)
    crisp = np.isin(small, flat).sum() >= 0.95 * np.count_nonzero(small)
    if len(levels) > 1 and (crisp or levels[-1] < 32):
        if levels[-1] < 128 or levels[-1] <= 2 * len(levels):
            return _resized(mask, size)
        if len(flat) > 1 and np.diff(flat, prepend=0).min() > 4:
            return _resized(_ranked(small, flat).astype(np.uint8), size)
    whole = inside(mask, size)
    _check_not_background(whole)
    pieces = _left_to_right(without_specks(whole))
    return _left_to_right(split_touching(pieces))


def _levels(picture: Array) -> Array:
    """The values above 0 in a uint8 picture."""
    return np.flatnonzero(Image.fromarray(picture).histogram()[1:]) + 1


def _flat_levels(picture: Array) -> Array:
    """The values above 0 that fill a 3x3 patch somewhere, unlike those of a soft edge."""
    middle = picture[:, 1:-1]
    level = (middle == picture[:, :-2]) & (middle == picture[:, 2:]) & (middle > 0)
    flat = level[1:-1] & level[:-2] & level[2:]
    flat &= (middle[1:-1] == middle[:-2]) & (middle[1:-1] == middle[2:])
    return np.unique(middle[1:-1][flat])


def _ranked(picture: Array, levels: Array) -> Array:
    return np.where(np.isin(picture, levels), np.searchsorted(levels, picture) + 1, 0)


def _left_to_right(pieces: Array) -> Array:
    rows, columns = np.nonzero(pieces)
    piece = np.unique(pieces[rows, columns], return_inverse=True)[1]
    middle = np.bincount(piece, columns) / np.bincount(piece)
    if len(middle) > MAX_OBJECTS:
        raise InputError(
            f"The mask falls into {len(middle)} pieces, and the limit is {MAX_OBJECTS} objects; "
            "clean it up."
        )
    labels = np.zeros(pieces.shape, np.uint8)
    labels[rows, columns] = middle.argsort(kind="stable").argsort()[piece] + 1
    return labels


def _resized(labels: Array, size: tuple[int, int]) -> Array:
    """An object that is too thin for the new size keeps every pixel that it touches."""
    resized = resampled(labels, *size)
    for number in np.setdiff1d(_levels(labels), _levels(resized)):
        rows, columns = np.nonzero(labels == number)
        resized[rows * size[1] // len(labels), columns * size[0] // labels.shape[1]] = number
    border = np.concatenate([resized[0], resized[-1], resized[:, 0], resized[:, -1]])
    _check_not_background(resized == np.bincount(border, minlength=2)[1:].argmax() + 1)
    return resized


def check_aspect(what: str, shape: tuple[int, ...], height: int, width: int) -> None:
    if abs(shape[1] * height / (shape[0] * width) - 1) > 0.03:
        raise InputError(
            f"The {what} is {shape[1]}x{shape[0]} and the photo is {width}x{height}, so they "
            f"cannot show the same view; make the {what} from this photo."
        )
