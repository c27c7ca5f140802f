"""Measures how much of an object a video shows at one given place, such as where it started."""

import numpy as np

from ..common import Array
from ..lazy_imports import cv2
from ..render.windows import bounds, grown
from .matching import Look
from .resizing import resized

VISIBLE = 0.3
"""An object is there if it has this opacity."""
PIXELS = 28.0
"""The object is shrunk to this size, at which its outline shows and a slight warp does not."""
SLACK = 2
"""It may then be off by this many pixels."""
FINE, BROAD = 0.8, 2.5
"""Its edges are the difference of two Gaussians with these sigmas."""
LEAST_CHANGE, LEAST_AREA = 10.0, 0.1
"""It can be told from its absence if this share of it differs by this many levels."""
COUPLING = 0.1
"""This weight favours opacities of the object and of its absence that add up to 1."""


def opacity(picture: Array, absent: Array, look: Look, place: Array, ignored: Array) -> float:
    """Returns about 1 if the video shows the object at a place, and 0 if it does not.

    It is NaN if the two would look alike. A model invents another background than the draft does,
    so the object's colour and its edges must both be there.

    Args:
        picture: [h,w,3] float32, the video's frame.
        absent: [h,w,3] uint8, what that frame would show without the object at this place.
        place: [3] the centre and the size in pixels.
        ignored: [h,w] bool, the pixels to leave out.
    """
    scale = min(PIXELS / look.place[2], 1)
    window = bounds(look.mask, int((SLACK + BROAD) / scale))
    corner = np.array([window[1].start, window[0].start])
    sides, zoom = look.mask[window].shape[::-1], place[2] / look.place[2]
    matrix = np.column_stack([zoom * np.eye(2), place[:2] + zoom * (corner - look.place[:2])])
    size = max(round(sides[0] * scale), 1), max(round(sides[1] * scale), 1)

    def small(whole: Array, border: int = cv2.BORDER_REPLICATE) -> Array:
        part = cv2.warpAffine(whole, matrix, sides, None, cv2.WARP_INVERSE_MAP, border)
        return resized(part, size).astype(np.float32)

    there, gone = resized(look.colours[window], size).astype(np.float32), small(absent)
    cover = resized(look.mask[window].astype(np.float32), size)
    free = small((~ignored).view(np.uint8) * np.uint8(255), cv2.BORDER_CONSTANT) == 255
    changed = (cover > cover.max() / 2) & free & (np.abs(there - gone).max(axis=2) > LEAST_CHANGE)
    if changed.sum() <= LEAST_AREA * cover.sum():
        return np.nan
    own, around = small(picture), grown(changed, 1) & free
    edges, (down, across) = _fitted_edges(_edges(own), _edges(there), _edges(gone), around)
    own = _padded(own)[down : down + size[1], across : across + size[0]]
    change = (there - gone)[changed]
    return min(edges, float(np.vdot((own - gone)[changed], change) / np.vdot(change, change)))


def _edges(picture: Array) -> Array:
    fine, broad = (cv2.GaussianBlur(picture, (0, 0), sigma) for sigma in (FINE, BROAD))
    return np.asarray(fine - broad)


def _padded(picture: Array) -> Array:
    return np.asarray(cv2.copyMakeBorder(picture, *[SLACK] * 4, cv2.BORDER_REPLICATE))


def _fitted_edges(
    own: Array, there: Array, gone: Array, where: Array
) -> tuple[float, tuple[int, int]]:
    """Fits `own` as a mix of the other two, and returns the share of `there` and the best shift."""
    padded, terms = _padded(own), np.array([there, gone]) * where[..., None]
    products = np.array([cv2.matchTemplate(padded, each, cv2.TM_CCORR).ravel() for each in terms])
    rows = terms.reshape(2, -1).astype(float)
    normal = rows @ rows.T
    coupling = COUPLING * np.linalg.eigvalsh(normal)[0] + 1
    shares = np.linalg.solve(normal + coupling + np.eye(2), products + coupling)
    best = int((shares * products).sum(axis=0).argmax())
    return float(shares[0, best]), divmod(best, 2 * SLACK + 1)
