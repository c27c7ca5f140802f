"""Decides whether depth that names no unit is distance, distance without a scale, or relative."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..common import Array, InputError
from .depth import MILLIMETRE, WHITE, DepthMap, Geometry, Unit

NEAR_M = (0.15, 4.0)
"""The objects of nearly all photos that come with a sensor's depth are within these distances."""
MIN_RANGE_M = 0.1
"""Nothing in a photo is nearer to the lens than this, unless its objects are about as near."""
STRETCHED = 0.2
"""Levels that were stretched down to black reach under this share of those on the objects."""
MUCH_OF_RANGE = 0.45
"""A picture that reaches this share of white may have been scaled to fill its range."""
PILED_UP = 0.25
"""White marks what is out of range if it has this many pixels for each one in the upper half."""
OTHER_WHITES = (1, 255)
"""Besides the 16-bit white, programs scale the highest depth to these values."""
METRES_OR_MILLIMETRES = (20, 200)
"""Floats on the objects are metres up to the first value, and millimetres from the second."""
OFFSETS = (0.5, 1, 2, 4, 16)
"""These offsets may have been subtracted from the depth, in units of what is left on the ground."""
FLATTER, MIN_BEND = 1.8, 0.0025
"""An offset is real if it makes the ground this much flatter, and the ground misses a plane by this
share of its distance without it."""
ON_PLANE = 0.4
"""At least this share of the pixels around the objects' feet is taken to lie on one plane."""
PLANE_DRAWS, PLANE_REFITS, INLIER_SPREAD = 300, 3, 2.5
GROUND_SAMPLES, MIN_GROUND_PIXELS = 1500, 200
"""The ground's bend is judged from this many pixels, and not at all from fewer than the second."""


@dataclass(frozen=True, eq=False)
class ResolvedDepth:
    """Holds the depth in its settled unit, with what was assumed and what may well be wrong."""

    depth: DepthMap
    unit: Unit
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()


def resolve_unit(geometry: Geometry, depth: DepthMap, ground: Array, sized: bool) -> ResolvedDepth:
    """Returns `depth`, which was made from `geometry`, as "metres", "unknown" or "relative".

    Args:
        ground: [h,w] bool, the pixels among which the ground is looked for.
        sized: the user gave the scene's size, so that the depth's scale does not matter.
    """
    if geometry.unit in ("metres", "unknown", "relative"):
        unmarked = geometry.intrinsics is None and depth.near_is_high
        return ResolvedDepth(depth, "relative" if unmarked else geometry.unit)
    known = np.isfinite(depth.depth)
    if not known.any():
        return ResolvedDepth(depth, "unknown")
    on_objects = known & (depth.labels > 0)
    distance = float(np.median(depth.depth[on_objects if on_objects.any() else known]))
    # The highest value may be a single pixel, which the reduced map would miss.
    values = geometry.depth[np.isfinite(geometry.depth)]
    in_millimetres = geometry.unit == "integers" or distance >= METRES_OR_MILLIMETRES[1]
    if in_millimetres and geometry.unit == "floats":
        values, distance = values * MILLIMETRE, distance * MILLIMETRE
        depth = replace(depth, depth=depth.depth * MILLIMETRE)
    stored = values / MILLIMETRE if in_millimetres else values
    filled, nearest = _fills_its_range(stored), _nearest(depth)
    wide = bool(stored.max() > MUCH_OF_RANGE * WHITE)
    stretched = nearest < STRETCHED * distance and (filled or nearest < MIN_RANGE_M)
    if stretched or depth.near_is_high or _bends_the_ground(depth, ground):
        note = "Took the depth for a relative one, since its values cannot be distances."
        return ResolvedDepth(depth, "relative", (note,))
    if filled:
        return ResolvedDepth(
            depth, "unknown", ("The depth was scaled to fill its range, so has no unit.",)
        )
    if in_millimetres:
        out_of_range = _is_white(depth.depth / MILLIMETRE)
        depth = replace(depth, depth=np.where(out_of_range, np.nan, depth.depth))
        unit, ambiguous = "millimetres", wide and distance > NEAR_M[1]
    else:
        unit, ambiguous = "metres", geometry.unit == "shades" or distance > METRES_OR_MILLIMETRES[0]
    return _as_distances(depth, unit, distance, ambiguous, sized)


def _as_distances(
    depth: DepthMap, unit: str, distance: float, ambiguous: bool, sized: bool
) -> ResolvedDepth:
    """Takes the depth for distances, or refuses it if that is ambiguous.

    `distance` is that of the objects, in metres, if the depth's values are in `unit`.
    """
    if sized:
        return ResolvedDepth(depth, "unknown" if ambiguous else "metres")
    result = f"puts the objects {distance:.2g} m from the camera"
    cure = "give 'size_m', the longest side of the largest object"
    if ambiguous:
        raise InputError(
            f"The depth may be in {unit}, which {result}, or may be relative or in another unit; "
            f"{cure}, or set a shot's 'depth_unit' to 'mm', 'm' or 'relative'."
        )
    taken = f"Took the depth for {unit}, which {result}."
    if NEAR_M[0] <= distance <= NEAR_M[1]:
        return ResolvedDepth(depth, "metres", (taken,))
    return ResolvedDepth(depth, "metres", doubts=(f"{taken} If that is wrong, {cure}.",))


def _is_white(levels: Array) -> Array:
    """Tells which 16-bit levels are white.

    ComfyUI's Load Image loses up to three levels of one in colour.
    """
    return np.abs(levels - (WHITE - 1.5)) < 2


def _fills_its_range(stored: Array) -> bool:
    """Tells whether values [N] were scaled so that the highest is white, and not cut off there."""
    highest = stored.max()
    if not _is_white(highest):
        return bool(np.isclose(highest, OTHER_WHITES).any())
    white = np.count_nonzero(stored == highest)
    return bool(white < PILED_UP * (np.count_nonzero(stored > highest / 2) - white))


def _nearest(depth: DepthMap) -> float:
    """Returns the lowest value, past the thin ramps that resizing leaves at the edges of holes."""
    widened = ndimage.maximum_filter(np.nan_to_num(depth.depth), 3 + max(depth.depth.shape) // 100)
    return float(np.percentile(widened[np.isfinite(depth.depth)], 0.1))


def _bends_the_ground(depth: DepthMap, ground: Array) -> bool:
    """Tells whether the ground [h,w] is flat only once an offset is added to the depth.

    Through any lens, the inverse of a plane's depth is linear in the pixels. Inverse depth is
    linear itself, and so passes for depth with a large offset.
    """
    pixels = depth.sample(ground, GROUND_SAMPLES)
    if len(pixels) < MIN_GROUND_PIXELS:
        return False
    terms = np.column_stack([*np.divmod(pixels, ground.shape[1]), np.ones(len(pixels))])
    values = depth.depth.flat[pixels].astype(float)
    values /= np.median(values)
    bend = _plane_error(terms, values)
    return bend > max(MIN_BEND, FLATTER * min(_plane_error(terms, values + k) for k in OFFSETS))


def _plane_error(terms: Array, depths: Array) -> float:
    """Returns how near in depth the best plane comes to `ON_PLANE` of the pixels [N,3]."""
    # A miss in inverse depth, times the squared depth, is one in depth.
    weighted = terms * depths[:, None] ** 2
    triples = np.random.default_rng(0).integers(len(depths), size=(PLANE_DRAWS, 3))
    planes = np.linalg.pinv(weighted[triples]) @ depths[triples][..., None]
    each = np.abs(planes[..., 0] @ weighted.T - depths)
    rank = int(ON_PLANE * len(depths))
    misses = each[np.partition(each, rank)[:, rank].argmin()]
    for _ in range(PLANE_REFITS):
        on = misses <= INLIER_SPREAD * np.quantile(misses, ON_PLANE)
        misses = np.abs(
            weighted @ np.linalg.lstsq(weighted[on], depths[on], rcond=None)[0] - depths
        )
    return float(np.quantile(misses, ON_PLANE))
