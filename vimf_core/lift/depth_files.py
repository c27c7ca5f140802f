"""Reads one depth map from a picture, a NumPy file or an array, with all its precision."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common import Array, InputError
from ..geometry.camera import fitted_size, resampled
from ..scene.arrays import ARRAY_FILES, DEPTH_NAMES, read_arrays
from ..scene.files import read_levels
from ..scene.spec import MAX_PIXELS, DepthUnit
from .depth import MILLIMETRE, WHITE, Geometry

MAX_BYTES = 2 * 2**30
"""An array in an archive has at most this many bytes, just over `MAX_PIXELS` doubles."""
SAMPLE_SIDE = 256
"""Tests on a whole picture look at a copy with this many pixels a side."""
MAX_TINT = 0.02
"""The channels of a grey picture differ on average by less than this share of its highest level."""
WIDENINGS = (256, 257)
"""These are the factors by which programs turn 8-bit levels into 16-bit ones."""
LEVEL_ROUNDING = 0.02
"""Single precision keeps a 16-bit level this well."""
DARK = 0.15
"""Millimetres up to 10 m stay under this share of white, which a relative picture never does."""


def read_depth(path: Path, unit: DepthUnit | None = None) -> Geometry:
    """Reads a depth map. Without a `unit`, the lift decides what the values mean."""
    is_array = path.suffix.lower() in ARRAY_FILES
    grey = grey_channel(_read_array(path) if is_array else read_levels(path), str(path))
    if unit is None:
        found = _unlabelled(grey)
        shades = found.unit == "floats" and not (is_array or (grey[np.isfinite(grey)] > 1).any())
        return replace(found, unit="shades") if shades else found
    if unit == "relative":
        return _relative(grey)
    depth = _floats(grey)
    return Geometry(np.where(depth == WHITE, 0, depth * MILLIMETRE) if unit == "mm" else depth)


def image_depth(image: Array, name: str) -> Geometry:
    """Takes floats [h,w] or [h,w,C] in which a picture's white is 1, as ComfyUI has them."""
    grey = np.ascontiguousarray(grey_channel(image, name))
    if not (grey.min() >= 0 and grey.max() <= 1):
        return _unlabelled(grey)
    some = WHITE * resampled(grey, *fitted_size(grey.shape[1], len(grey), SAMPLE_SIDE))
    # Resizing or half precision leaves fractions, and then only darkness tells millimetres.
    whole = np.abs(some - np.rint(some)).max() < LEVEL_ROUNDING
    if whole or np.percentile(some, 99) < DARK * WHITE:
        return _unlabelled(np.rint(WHITE * grey).astype(np.uint16))
    return _relative(grey)


def grey_channel(values: Array, name: str) -> Array:
    """Reduces [h,w] or [h,w,C] to grey [h,w], which is 0 where alpha is under half its maximum."""
    values = np.atleast_3d(values)
    colours = _floats(
        resampled(values, *fitted_size(values.shape[1], len(values), SAMPLE_SIDE))[..., :3]
    )
    colours = np.nan_to_num(colours, posinf=0, neginf=0)
    if values.shape[2] > 2 and np.ptp(colours, axis=2).mean() > MAX_TINT * np.abs(colours).max():
        raise InputError(f"{name} is in colour; give the depth as a grey picture.")
    if values.shape[2] in (2, 4):
        return np.where(values[..., -1] < values[..., -1].max() / 2, 0, values[..., 0])
    return values[..., 0]


def _read_array(path: Path) -> Array:
    """Returns [h,w] or [h,w,C]."""
    stored = next(iter(read_arrays(path, DEPTH_NAMES, MAX_BYTES).values()), None)
    if stored is None:
        raise InputError(f"{path} has no array named depth; save it under that name, or as .npy.")
    values = stored.squeeze()
    if not values.size or not (values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)):
        raise InputError(
            f"{path} holds an array of shape {list(stored.shape)}; save this photo's depth alone, "
            "as [height, width]."
        )
    if len(values) * values.shape[1] > MAX_PIXELS:
        raise InputError(f"{path} is over {MAX_PIXELS // 10**6} megapixels; make it smaller.")
    return values


def _unlabelled(grey: Array) -> Geometry:
    """Classifies depth without a unit.

    Eight bits cannot hold distances, nor can numbers that go through zero.
    """
    if grey.dtype.itemsize == 1 or len(np.unique(grey[grey < 0])) > 1:
        return _relative(grey)
    if grey.dtype.kind == "f":
        return Geometry(_floats(grey), unit="floats")
    if any(not np.remainder(grey, factor).any() for factor in WIDENINGS):
        return _relative(grey)
    return Geometry(_floats(grey) * MILLIMETRE, unit="integers")


def _relative(grey: Array) -> Geometry:
    """Values are moved above 0, which stays the mark of what is unknown."""
    values = _floats(grey)
    known = np.isfinite(values) & (values != 0)
    lowest = values.min(initial=0, where=known)
    return Geometry(np.where(known, values - 2 * lowest, 0), unit="relative")


def _floats(values: Array) -> Array:
    """Returns a copy in single precision, in which what is too large is infinite."""
    with np.errstate(over="ignore"):
        return np.array(values, np.float32)
