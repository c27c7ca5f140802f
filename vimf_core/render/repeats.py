"""Continues a repeating pattern, such as tiles or a chessboard, across a hole.

A pattern on a plane maps onto itself by a homography. One that fits all around the hole also tells
what is in it, which small patches cannot.
"""

import numpy as np

from ..common import Array
from ..lazy_imports import cv2
from .windows import bounds, grown, local_mean

HOLE_SIZE = 48
"""The pattern is searched in a copy in which the hole is about this many pixels across."""
RING = 9
"""The width in that copy of the ring around the hole that must fit."""
CANDIDATES = 10
BLURS, STEPS = (2.0, 0.8), 6
"""A fit takes this many Gauss-Newton steps at each of these blurs, in pixels."""
SECTORS, MIN_CONTRAST = 8, 5.0
"""In a pattern, most sectors of the ring have this standard deviation of grey levels."""
BUSIER = 1.5
"""What is copied into the hole may have this many times the ring's mean slope."""
MAX_MISFIT = 0.4
"""The largest difference that is left in the ring, as a share of that standard deviation."""
MIN_KNOWN = 0.6
"""The share of the hole, and of its ring, that must map onto known pixels."""


def repeated(picture: Array, hole: Array, unknown: Array) -> tuple[Array, Array] | None:
    """Returns a shifted `picture` [H,W,3] uint8 that continues it into `hole`, if there is one.

    The second result, [H,W] bool, is where that copy comes from outside `unknown` [H,W] bool.
    """
    scale = min(HOLE_SIZE / np.sqrt(np.count_nonzero(hole)), 1)
    colours, inside, hidden = (
        cv2.resize(part, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for part in (picture, hole * np.uint8(255), unknown * np.uint8(255))
    )
    grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY).astype(np.float32)
    found = _homography(grey, inside > 0, hidden > 0)
    if found is None:
        return None
    shrink = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
    warp, size = np.linalg.solve(shrink, found @ shrink), hole.shape[::-1]
    clear = (~grown(unknown, 2)).view(np.uint8)
    known = cv2.warpPerspective(clear, warp, size, flags=cv2.WARP_INVERSE_MAP).view(bool)
    copy = cv2.warpPerspective(picture, warp, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC)
    # The light differs from place to place, so the copy takes on that of the ring.
    shifted, lost = (
        cv2.resize(part, grey.shape[::-1], interpolation=cv2.INTER_AREA)
        for part in (copy, ~known * np.uint8(255))
    )
    ring = grown(inside > 0, RING) & (hidden == 0) & (lost == 0)
    change = local_mean(colours - shifted.astype(np.float32), ring, HOLE_SIZE / 4)
    return cv2.add(copy, cv2.resize(change.round().astype(np.int16), size), dtype=cv2.CV_8U), known


def _homography(grey: Array, hole: Array, unknown: Array) -> Array | None:
    """Returns [3,3], from x and y around the hole to those of the place that is most alike."""
    ring = grown(hole, RING) & ~grown(unknown, 1)
    if ring.sum() < RING * HOLE_SIZE:
        return None
    layers = []
    for sigma in BLURS:
        soft = local_mean(grey[..., None], ~unknown, sigma)[..., 0]
        layers.append(cv2.merge([soft, *np.gradient(soft)[::-1], (~unknown).astype(np.float32)]))
    points, inner = np.argwhere(ring)[::3, ::-1], np.argwhere(hole)[::7, ::-1]
    # A few edges, such as a horizon, fit in many places and tell nothing of what lies between.
    x, y = (points - inner.mean(axis=0)).T
    sectors = (SECTORS * (np.arctan2(y, x) / (2 * np.pi) + 0.5)).astype(int) % SECTORS
    values, dx, dy, _ = layers[-1][points[:, 1], points[:, 0]].T
    contrast = np.percentile([values[sectors == each].std() for each in np.unique(sectors)], 25)
    if contrast < MIN_CONTRAST:
        return None
    busiest = BUSIER * np.hypot(dx, dy).mean()
    best, least = None, MAX_MISFIT * contrast
    for shift in _shifts(layers[0][..., 0], ring, hole, unknown):
        warp, misfit = _refined(layers, points, shift)
        _, dx, dy, known = _sampled(layers[-1], warp, inner).T
        if misfit < least and known.mean() > MIN_KNOWN and np.hypot(dx, dy).mean() < busiest:
            best, least = warp, misfit
    return best


def _shifts(grey: Array, ring: Array, hole: Array, unknown: Array) -> Array:
    """Returns [N,2] the x and y by which the ring matches best, among those that clear the hole."""
    window = bounds(ring | hole, 0)
    wanted, mask = grey[window], ring[window].astype(np.float32)
    known = (~unknown).astype(np.float32)

    def summed(picture: Array, weights: Array) -> Array:
        return cv2.matchTemplate(picture, weights, cv2.TM_CCORR)

    seen = summed(known, mask)
    cost = summed(known * grey**2, mask) - 2 * summed(known * grey, mask * wanted)
    cost = (cost + summed(known, mask * wanted**2)) / np.maximum(seen, 1)
    clear = summed(known, hole[window].astype(np.float32)) > MIN_KNOWN * hole.sum()
    cost[~clear | (seen < MIN_KNOWN * mask.sum())] = np.inf
    dips = (cost == cv2.erode(cost, np.ones((RING, RING), np.uint8))) & np.isfinite(cost)
    corners = np.argwhere(dips)[np.argsort(cost[dips], kind="stable")[:CANDIDATES], ::-1]
    return corners - (window[1].start, window[0].start)


def _refined(layers: list[Array], points: Array, shift: Array) -> tuple[Array, float]:
    """Aligns the ring's points [N,2] from a shift, and returns the homography and its misfit."""
    middle = points.mean(axis=0)
    frame = np.array([[HOLE_SIZE, 0, middle[0]], [0, HOLE_SIZE, middle[1]], [0, 0, 1]])
    local = np.column_stack([(points - middle) / HOLE_SIZE, np.ones(len(points))])
    warp, inverse = np.eye(3), np.linalg.inv(frame)
    warp[:2, 2] = shift / HOLE_SIZE
    for layer in layers:
        wanted = layer[points[:, 1], points[:, 0], 0]
        for _ in range(STEPS):
            grey, dx, dy, known = _sampled(layer, frame @ warp @ inverse, points).T
            seen = known > 0.99
            if seen.mean() < MIN_KNOWN:
                return warp, np.inf
            x, y, w = (local @ warp.T).T
            pulls = np.column_stack([dx, dy, -(dx * x + dy * y) / w]) * (HOLE_SIZE / w[:, None])
            slopes = (pulls[seen, :, None] * local[seen, None]).reshape(-1, 9)[:, :8]
            misses = (wanted - grey)[seen]
            misses -= misses.mean()
            normal = slopes.T @ slopes
            # Damping keeps what the pattern does not tell, such as a stretch along stripes.
            damping = (1e-3 * normal.trace() + 1) * np.eye(8)
            warp.flat[:8] += np.linalg.solve(normal + damping, slopes.T @ misses)
    return frame @ warp @ inverse, float(misses.std())


def _sampled(layer: Array, warp: Array, points: Array) -> Array:
    """Returns [N,C] the values of a picture [h,w,C] at warped points [N,2]; 0 outside it."""
    places = cv2.perspectiveTransform(points[None].astype(np.float32), warp)
    return cv2.remap(layer, places, None, cv2.INTER_LINEAR)[0]
