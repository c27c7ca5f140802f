"""Turns masks, in the forms that people have them in, into one label picture."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common import Array, InputError, Progress, cancellable, no_progress
from ..geometry.aspect import check_aspect
from ..geometry.camera import fitted_size, resampled
from ..scene.files import open_picture
from ..scene.missing_objects import empty_mask_note, missing_object
from ..scene.spec import MAX_OBJECTS
from .mask_layers import layer_colours
from .mask_palette import APART, flat_pixels, is_exact, packed, palette, palette_labels
from .mask_splitting import split_touching, without_seams

LONG_SIDE = 2048
"""Larger masks are reduced to this."""
SPECK = 0.02
"""A piece is a speck if it has under this share of the largest piece, and under `SPECK_AREA`."""
SPECK_AREA = 1e-4
"""A speck covers less than this share of the picture."""
REPEAT = 0.8
"""A mask is a repeat if other masks, none much larger, cover this share of it."""
HIGHEST_LABEL = 31
"""A picture with no level above this holds object numbers, even if it has only one."""
MAX_LIT_BORDER, MAX_UNMATCHED = 0.5, 0.3
"""A picture is a photo if this share of its border is lit, or this share matches no flat colour."""
BACKGROUND_BORDER = 0.7
"""A mask selects the background if it covers more than this share of the picture's border."""
LONG_PIECE = 1e-3
"""A piece is no speck if the square of its length is over this share of the picture."""
DARKEST_GREY = 0.55
"""Greys are labels only if the darkest has at most this share of the brightest's level."""


def read_mask(path: Path) -> Array:
    """Reads a mask as [H,W] uint8.

    That is a grey picture's levels, a cut-out's alpha, or a number for each colour.
    """
    picture = open_picture(path)
    if picture.mode.startswith(("I", "F")):
        levels = np.nan_to_num(np.asarray(picture)).clip(0)
        # Among floats, 1 is white.
        return _eight_bits(levels * 255 if picture.mode == "F" and levels.max() == 1 else levels)
    if picture.mode in ("1", "L") and "transparency" not in picture.info:
        return np.asarray(picture.convert("L"))
    red, green, blue, alpha = map(np.asarray, picture.convert("RGBA").split())
    tint = (
        np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    ).max()
    indexed = picture.mode == "P" and picture.getpixel((0, 0)) == 0 and tint
    if indexed and is_exact(np.asarray(picture)):
        return np.asarray(picture)
    size = fitted_size(*picture.size, LONG_SIDE)
    channels = np.dstack([resampled(part, *size) for part in (red, green, blue)])
    # White shapes on black may have a transparent margin, which marks nothing.
    if alpha.min() < 128 and (tint or not _shapes_on_black(green[alpha > 127])):
        layer = layer_colours(channels, resampled(alpha, *size) > 127)
        return alpha if layer is None else _left_to_right(layer)
    if tint <= 8:
        # Only the lossless kind of WebP starts with this chunk.
        if (
            path.suffix.lower() == ".webp"
            and 0 < green.max() < APART
            and b"VP8L" not in path.read_bytes()[:4096]
        ):
            raise InputError(f"Lossy compression has changed the labels in {path}; save it as PNG.")
        return green * (alpha > 127)
    numbers = _colour_numbers(_on_black(channels), path)
    # A single colour marks objects as white does, and numbers none.
    return numbers * np.uint8(255) if numbers.max() == 1 else numbers


def _colour_numbers(channels: Array, path: Path) -> Array:
    """Numbers [h,w] the flat colours of a picture [h,w,3] on black, from left to right."""
    if is_exact(values := packed(channels)):
        return _left_to_right(_ranked(values, np.unique(flat_pixels(values))))
    lit = channels.max(axis=2) > 4 * APART
    colours = palette(channels) if _border(lit).mean() < MAX_LIT_BORDER else channels[0, :0]
    numbers = palette_labels(channels, colours) if 0 < len(colours) <= MAX_OBJECTS else 0 * values
    if (lit & (numbers == 0)).sum() >= MAX_UNMATCHED * np.count_nonzero(numbers):
        raise InputError(f"{path} looks like a photo; a mask is a PNG of flat colours on black.")
    return _left_to_right(numbers)


def _shapes_on_black(levels: Array) -> bool:
    return bool(levels.max(initial=0) > 127 and 2 * np.count_nonzero(levels) < len(levels))


def _eight_bits(levels: Array) -> Array:
    """Reduces 16 or 32 bits to 8.

    Numbers up to 255 stay, and a few larger ones keep their order.
    """
    if levels.max() <= 255 and not (levels % 1).any():
        return levels.astype(np.uint8)
    some = np.unique(levels)
    if len(some := some[some > 0]) < 32:
        return (_ranked(levels, some) * (255 // len(some))).astype(np.uint8)
    return (levels / some[-1] * 255 + 0.5).astype(np.uint8)


def _on_black(picture: Array) -> Array:
    """Shifts a picture so that its background is 0, since video tools write black as 16."""
    darkest = picture.min()
    return picture - darkest if 0 < darkest <= APART and picture.max() > 127 else picture


def label_masks(
    masks: Array | Iterable[Array], height: int, width: int, progress: Progress = no_progress
) -> tuple[Array, list[str]]:
    """Returns object numbers for a photo of this size, and notes on what was left out or split.

    The numbers are uint8, in the photo's pixels or, past `LONG_SIDE`, in fewer.

    Args:
        masks: [h,w] uint8. Several are one for each object, numbered in order. A lone one is a
            label picture or, if black and white, is split into its objects from left to right.
    """
    size = fitted_size(width, height, LONG_SIDE)
    if isinstance(masks, np.ndarray):
        labels, notes = _from_picture(_on_black(_fitting(masks, height, width)), size, progress)
    else:
        each = (without_seams(inside(_fitting(mask, height, width), size)) for mask in masks)
        labels, count = _from_list(cancellable(each, progress), size)
        missing = np.setdiff1d(np.arange(count) + 1, _levels(labels))
        notes = [empty_mask_note(n) for n in missing]
    if not labels.any():
        raise InputError("The masks hold no object; mark each thing that can move in white.")
    return labels, notes


def _fitting(mask: Array, height: int, width: int) -> Array:
    if mask.shape == (64, 64) and not mask.any() and (height, width) != (64, 64):
        raise InputError(
            "The mask is the empty one that Load Image gives when nothing is painted; paint "
            "the objects in the mask editor, or connect a segmenter such as SAM3."
        )
    check_aspect("mask", mask.shape, height, width)
    return mask * np.uint8(255) if mask.dtype == bool else mask.astype(np.uint8, copy=False)


def chosen(
    labels: Array, pick: Sequence[int], drop: Sequence[int], notes: Sequence[str] = ()
) -> Array:
    """Keeps only the objects of `pick`, if there are any, and removes those of `drop`."""
    if not (pick or drop):
        return labels
    known = _levels(labels).tolist()
    for number in (*pick, *drop):
        if number not in known:
            asker = "'pick'" if number in pick else "'drop'"
            raise missing_object(number, [(n, None) for n in known], notes, asker)
    kept = [number for number in pick or known if number not in drop]
    if not kept:
        raise InputError("Every object is dropped; keep at least one.")
    return labels * np.isin(np.arange(256), kept)[labels]


def inside(mask: Array, size: tuple[int, int]) -> Array:
    """Resizes a soft mask [h,w] to `size` (width, height), and cuts it at half its maximum."""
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


def _border(picture: Array) -> Array:
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def is_background(mask: Array) -> bool:
    return bool(_border(mask).mean() > BACKGROUND_BORDER)


def _check_not_background(mask: Array) -> None:
    if is_background(mask):
        raise InputError("A mask selects the background; invert it, so that objects are white.")


def _from_list(masks: Iterable[Array], size: tuple[int, int]) -> tuple[Array, int]:
    """Merges masks [H,W] bool into labels, and counts them.

    Where they overlap, the smaller is in front.
    """
    labels, areas = np.zeros(size[::-1], np.uint8), np.zeros(MAX_OBJECTS + 1, int)
    kept, count = {}, 0
    for count, mask in enumerate(masks, 1):
        if count > MAX_OBJECTS:
            raise InputError(f"There are more masks than the limit of {MAX_OBJECTS}; give fewer.")
        _check_not_background(mask)
        own = np.flatnonzero(mask).astype(np.int32)
        shared, areas[count] = np.bincount(labels.ravel()[own], minlength=len(areas)), len(own)
        if not (shared > REPEAT * np.maximum(areas, len(own)))[1:].any():
            labels.ravel()[own], kept[count] = count, own
    labels[:] = 0
    # From the smallest on, so that one mask around a whole group is seen to add nothing.
    for number, own in sorted(kept.items(), key=lambda each: len(each[1])):
        free = own[labels.ravel()[own] == 0]
        if len(free) > (1 - REPEAT) * len(own):
            labels.ravel()[free] = number
    return labels, count


def without_specks(mask: Array) -> Array:
    """Numbers the pieces of a mask [H,W] bool, and leaves specks at 0. A long line is no speck."""
    pieces = ndimage.label(mask, np.ones((3, 3)))[0]
    areas = np.bincount(pieces.ravel())
    kept = areas >= min(SPECK * areas[1:].max(initial=0), SPECK_AREA * mask.size)
    for piece, (rows, columns) in enumerate(ndimage.find_objects(pieces), 1):
        kept[piece] |= (
            max(rows.stop - rows.start, columns.stop - columns.start) ** 2 > LONG_PIECE * mask.size
        )
    return pieces * kept[pieces]


def _from_picture(
    mask: Array, size: tuple[int, int], progress: Progress
) -> tuple[Array, list[str]]:
    """Returns the labels of a lone mask, and notes on how it was split."""
    if (labels := _numbered(mask, size)) is not None:
        return labels, []
    whole = without_seams(inside(mask, size))
    _check_not_background(whole)
    pieces = _left_to_right(without_specks(whole))
    labels = _left_to_right(split_touching(pieces, progress))
    if labels.max() < 2:
        return labels, []
    piece_of = np.zeros(int(labels.max()) + 1, int)
    piece_of[labels] = pieces
    touching = np.flatnonzero(np.bincount(piece_of)[piece_of] > 1)
    necks = f", cutting {', '.join(map(str, touching))} apart at their necks" * bool(len(touching))
    return labels, [
        f"Split the mask into {labels.max()} objects{necks}. To keep parts together, give one mask "
        "for each object, or a label picture."
    ]


def _numbered(mask: Array, size: tuple[int, int]) -> Array | None:
    """Returns the labels of a picture whose levels tell objects apart, or else None."""
    levels = _levels(mask)
    small = resampled(mask, *size) if mask.shape[1] > size[0] else mask
    if 0 < levels.max(initial=0) <= HIGHEST_LABEL or (len(levels) > 1 and is_exact(small)):
        flat = np.unique(flat_pixels(small))
        if levels[-1] < 128 or levels[-1] <= 2 * len(levels):
            _check_not_speckled(mask, np.setdiff1d(levels, flat))
            return _resized(mask, size)
        if len(flat) > 1 and np.diff(flat, prepend=0).min() > 4:
            return _resized(_ranked(small, flat).astype(np.uint8), size)
    elif len(levels) > 1:
        greys = palette(small[..., None])
        # Overlapping strokes of a brush leave several greys too, but none that is as dark.
        if len(greys) > 1 and greys[0] <= DARKEST_GREY * greys[-1]:
            return _resized(palette_labels(small[..., None], greys).astype(np.uint8), size)
    return None


def _check_not_speckled(labels: Array, thin: Array) -> None:
    """Refuses labels that lossy compression has scattered new numbers around."""
    if len(thin) and ndimage.label(np.isin(labels, thin), np.ones((3, 3)))[1] > 8 + 2 * len(thin):
        raise InputError(
            "The mask's numbers are speckled, as JPEG leaves them; save the original as PNG."
        )


def _levels(picture: Array) -> Array:
    """Returns the values above 0 in a uint8 picture."""
    return np.flatnonzero(Image.fromarray(picture).histogram()[1:]) + 1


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
    """Resizes labels.

    An object that is too thin for the new size keeps every pixel that it touches.
    """
    resized = resampled(labels, *size)
    for number in np.setdiff1d(_levels(labels), _levels(resized)):
        rows, columns = np.nonzero(labels == number)
        resized[rows * size[1] // len(labels), columns * size[0] // labels.shape[1]] = number
    _check_not_background(resized == np.bincount(_border(resized), minlength=2)[1:].argmax() + 1)
    return resized
