"""Masks as people have them -> one label picture."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common import Array, InputError
from ..scene.files import open_picture
from ..scene.spec import MAX_OBJECTS

SPECK = 0.02
"""A piece is a speck if it has under this share of the largest piece, and under `SPECK_AREA`."""
SPECK_AREA = 1e-4
"""As a share of the picture."""


def read_mask(path: Path) -> Array:
    """[H,W] integers: a grey picture's levels, a cut-out's alpha, or a number for each colour."""
    picture = open_picture(path)
    if picture.mode.startswith("I"):
        levels = np.asarray(picture).astype(int)
        return levels if levels.max() <= 255 else levels // 257
    rgba = np.asarray(picture.convert("RGBA")).astype(int)
    colour, alpha = rgba[..., :3], rgba[..., 3]
    if picture.mode == "P" and picture.getpixel((0, 0)) == 0 and np.ptp(colour, axis=2).any():
        return np.asarray(picture).astype(int)
    if alpha.min() < 128:
        return alpha
    if np.ptp(colour, axis=2).max() <= 8:
        return colour[..., 1]
    packed = colour @ [1 << 16, 1 << 8, 1]
    colours = _flat_levels(packed)
    if len(colours) > MAX_OBJECTS or np.isin(packed, [0, *colours]).mean() < 0.9:
        raise InputError(f"{path} looks like a photo; a mask shows flat colours on black.")
    return _left_to_right(_ranked(packed, colours))


def label_masks(masks: Array | list[Array], height: int, width: int) -> tuple[Array, list[str]]:
    """[H,W] uint8 object numbers, and notes on what was left out.

    Args:
        masks: [h,w] integers from 0 to 255. A list holds one for each object, numbered in order.
            A lone one is a label picture, or is split into its pieces from left to right.
    """
    notes = []
    if isinstance(masks, list):
        labels = _from_list(masks, height, width)
        missing = np.setdiff1d(np.arange(1, len(masks) + 1), labels)
        notes = [f"Mask {n} is empty or repeats another, so it was left out." for n in missing]
    elif masks.shape == (64, 64) and not masks.any():
        raise InputError(
            "The mask is the empty one that Load Image gives when nothing is painted; paint the "
            "objects in the mask editor, or connect a segmenter such as SAM3."
        )
    else:
        labels = _resized(_split(masks), height, width)
    if not labels.any():
        raise InputError("The masks hold no object; mark each thing that can move in white.")
    border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    if np.bincount(border, minlength=2)[1:].max() > 0.7 * len(border):
        raise InputError("A mask selects the background; invert it, so that objects are white.")
    return labels, notes


def _from_list(masks: list[Array], height: int, width: int) -> Array:
    """Where masks overlap, the smaller object is the one in front."""
    if len(masks) > MAX_OBJECTS:
        raise InputError(f"There are {len(masks)} masks, and the limit is {MAX_OBJECTS}.")
    labels = np.zeros((height, width), np.uint8)
    areas = [_inside(mask).mean() for mask in masks]
    for index in np.argsort(areas, kind="stable")[::-1]:
        labels[_resized(_inside(masks[index]), height, width) > 0] = index + 1
    return labels


def without_specks(mask: Array) -> Array:
    """[H,W] bool -> [H,W] numbers for its pieces, with specks left at 0."""
    pieces = ndimage.label(mask, np.ones((3, 3)))[0]
    areas = np.bincount(pieces.ravel())
    least = min(SPECK * areas[1:].max(initial=0), SPECK_AREA * mask.size)
    return np.where(areas[pieces] >= least, pieces, 0)


def _inside(mask: Array) -> Array:
    return mask > mask.max() / 2


def _split(mask: Array) -> Array:
    levels = np.flatnonzero(np.bincount(mask.ravel())[1:]) + 1
    flat = _flat_levels(mask)
    crisp = np.isin(mask, flat).sum() >= 0.95 * np.count_nonzero(mask)
    if len(levels) > 1 and (crisp or levels[-1] < 32):
        if levels[-1] < 128 or levels[-1] <= 2 * len(levels):
            return mask
        if len(flat) > 1 and np.diff(flat, prepend=0).min() > 4:
            return _ranked(mask, flat)
    return _left_to_right(without_specks(_inside(mask)))


def _flat_levels(picture: Array) -> Array:
    """The values above 0 that fill a 3x3 patch somewhere, unlike those of a soft edge."""
    flat = ndimage.minimum_filter(picture, 3) == ndimage.maximum_filter(picture, 3)
    return np.unique(picture[flat & (picture > 0)])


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
    labels = np.zeros_like(pieces)
    labels[rows, columns] = middle.argsort(kind="stable").argsort()[piece] + 1
    return labels


def _resized(labels: Array, height: int, width: int) -> Array:
    check_aspect("mask", labels.shape, height, width)
    picture = Image.fromarray(labels.astype(np.uint8))
    return np.asarray(picture.resize((width, height), Image.Resampling.NEAREST))


def check_aspect(what: str, shape: tuple[int, ...], height: int, width: int) -> None:
    if abs(shape[1] * height / (shape[0] * width) - 1) > 0.03:
        raise InputError(
            f"The {what} is {shape[1]}x{shape[0]} and the photo is {width}x{height}, so they "
            f"cannot show the same view; make the {what} from this photo."
        )
