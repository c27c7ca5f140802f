"""Looks for one object in one frame, by what the draft shows with it and without it.

A tracker needs corners, and a plain or blurred object has none. Here the whole silhouette is the
feature. Let u be the video less the empty background, and v what the object would add to that
background at some place. The score there is 2 u·v / (u·u + v·v): 1 where the object is, and 0 where
the background shows, even if that has the object's colour.
"""

from typing import NamedTuple

import numpy as np

from ..common import Array
from ..geometry.rays import Window
from ..lazy_imports import cv2
from ..render.windows import bounds, grown
from .resizing import resized

NEAR_PIXELS, FAR_PIXELS = 14.0, 7.0
"""An object is shrunk to this size for the search near its place, and for that everywhere."""
NEAR = 0.6
"""The first of these searches goes this many sizes each way."""
FOUND = 0.5
"""A lower score is no sighting."""
RING_WEIGHT = 0.5
"""What the video adds right around the silhouette counts against it with this weight."""
PLAIN_WEIGHT = 0.9
"""A match of the object's mean colour alone, as when it has turned otherwise, counts this much."""
NOISE = 3.0
"""Any pixel may be off by this many levels."""
MAX_SIGHTINGS = 3


class Look(NamedTuple):
    """An object as a draft shows it.

    Attributes:
        colours: [h,w,3] uint8, a whole draft.
        mask: [h,w] bool, the object in it.
        place: [3] its centre's x and y, and its size, in pixels.
        zoom: how many times as large it is sought.
    """

    colours: Array
    mask: Array
    place: Array
    zoom: float = 1.0


class Sighting(NamedTuple):
    """Where [2] an object's centre may be, the score there, and its size. Both are in pixels."""

    centre: Array
    score: float
    size: float = np.nan


def sightings_near(picture: Array, empty: Array, look: Look, centre: Array) -> list[Sighting]:
    """Looks around a centre [2] in a picture [h,w,3] float32, whose background is `empty`."""
    room = (NEAR + 2 / NEAR_PIXELS) * look.zoom * look.place[2] + 2
    box = np.array([(side.start, side.stop) for side in bounds(look.mask, 0)[::-1]])
    box = (box - look.place[:2, None]) * look.zoom + centre[:, None] + (-room, room)
    columns, rows = (slice(*side) for side in np.maximum(box, 0).astype(int).tolist())
    return _search(picture, empty, look, NEAR_PIXELS, (rows, columns))


def sightings_anywhere(picture: Array, empty: Array, look: Look) -> list[Sighting]:
    height, width = picture.shape[:2]
    return _search(picture, empty, look, FAR_PIXELS, np.s_[0:height, 0:width])


def _search(
    picture: Array, empty: Array, look: Look, pixels: float, window: Window
) -> list[Sighting]:
    """Shrinks all until the object is `pixels` across. The picture's sides may cut it off."""
    sides = np.array(picture[window].shape[1::-1])
    if sides.min() < 2:
        return []
    size = np.maximum(np.rint(sides * min(pixels / (look.zoom * look.place[2]), 1)), 1).astype(int)
    scale = size / sides
    own, behind = (resized(each[window], tuple(size.tolist())) for each in (picture, empty))
    paint, cover, centre = _template(look, scale * look.zoom)
    # Off the picture's side there is room for half of it, and elsewhere only for its rim.
    edges = [
        (side.start == 0, side.stop >= end)
        for side, end in zip(window, picture.shape, strict=False)
    ]
    pads = 2 + np.array(edges) * np.reshape(cover.shape, (2, 1)) // 2
    pads[:, 1] += np.maximum(cover.shape - pads.sum(axis=1) - own.shape[:2], 0)
    scores = _scores(own, behind.astype(np.float32), paint, cover, pads.ravel().tolist())
    corner = window[1].start, window[0].start
    return [
        Sighting(
            (place - pads[::-1, 0] + centre) / scale + corner, score, look.zoom * look.place[2]
        )
        for place, score in _peaks(scores)
    ]


def _template(look: Look, scale: Array) -> tuple[Array, Array, Array]:
    """Returns colours times cover [n,m,3], the cover [n,m], and the object's centre [2] in them."""
    window = bounds(look.mask, 0)
    mask = look.mask[window]
    layer = np.dstack([look.colours[window] * mask[..., None], mask * np.uint8(255)])
    sides = np.array(mask.shape[::-1])
    size = np.maximum(np.rint(sides * scale), 1).astype(int)
    small = resized(layer.astype(np.float32), tuple(size.tolist()))
    small = np.pad(small, ((1, 1), (1, 1), (0, 0)))
    middle = np.array([window[1].start, window[0].start]) + sides / 2
    centre = 1 + size / 2 + (look.place[:2] - middle) * scale
    return np.ascontiguousarray(small[..., :3]), small[..., 3] / 255, centre


def _scores(own: Array, behind: Array, paint: Array, cover: Array, pads: list[int]) -> Array:
    """Returns the score for each place of the template's corner in the padded picture.

    `pads` are the pixels above, below, to the left and to the right.
    """

    def summed(picture: Array, weights: Array) -> Array:
        padded = cv2.copyMakeBorder(picture, *pads, cv2.BORDER_CONSTANT)
        return np.asarray(cv2.matchTemplate(padded, weights, cv2.TM_CCORR))

    def total(picture: Array) -> Array:
        return np.asarray(cv2.transform(picture, np.ones((1, 3), np.float32)))

    # Levels about the object's own colour keep the sums exact in float32, and make it black.
    mean = paint.sum(axis=(0, 1)) / cover.sum()
    added, behind, pattern = own - behind, behind - mean, paint - cover[..., None] * mean
    inside = np.ones(own.shape[:2], np.float32)
    ring = grown(cover > 0.5 * cover.max(), 1) * np.float32(RING_WEIGHT)
    support = np.maximum(cover / cover.max(), ring)
    floor = NOISE**2 * 3 * cover.sum()
    plain_dot = -summed(total(added * behind), cover)
    plain_energy = summed(total(added * added), support) + summed(total(behind * behind), cover**2)
    dot = plain_dot + summed(added, pattern)
    energy = plain_energy + summed(inside, total(pattern * pattern))
    energy -= 2 * summed(behind, pattern * cover[..., None])
    return np.maximum(
        2 * dot / (np.maximum(energy, 0) + floor),
        2 * PLAIN_WEIGHT * plain_dot / (np.maximum(plain_energy, 0) + floor),
    )


def _peaks(scores: Array) -> list[tuple[Array, float]]:
    """Returns x and y [2] of the best local maxima off the border, between pixels, with scores."""
    highest = cv2.dilate(scores, np.ones((5, 5), np.uint8))
    peaks = np.argwhere(((scores >= highest) & (scores > FOUND))[1:-1, 1:-1]) + 1
    found = []
    for y, x in sorted(peaks.tolist(), key=lambda at: -scores[*at])[:MAX_SIGHTINGS]:
        before, at, after = np.array([scores[y, x - 1 : x + 2], scores[y - 1 : y + 2, x]]).T
        between = (after - before) / np.maximum(2 * (2 * at - before - after), 1e-6)
        found.append((between + (x, y), float(scores[y, x])))
    return found
