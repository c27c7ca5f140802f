"""Takes strings out of the photo, and draws them where they are in each frame.

A string is kept as what it adds to the picture behind it. That needs no mask of something a pixel
or two wide, and adds nothing where the photo shows no string.
"""

from copy import copy
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..common import Array, length, unit
from ..geometry.camera import Camera, inside, pixel_centres
from ..geometry.rays import Window
from ..lazy_imports import cv2
from ..scene.clip import Clip
from ..scene.joints import String
from ..scene.string_courses import string_courses
from .windows import bounds

BAND, SOFT_EDGE = 0.9, 2.5
"""A string may show up to this many of its widths from its course, and so many pixels further."""
ALONG = 9
"""A median over this many pixels along a string leaves out the background's own detail."""
GRAIN, EDGE = 1.2, 4
"""Grain is what a blur of the first in pixels removes, up to the second times its median."""
PLAIN_LEVELS = -90
"""Without a photo, a string darkens the picture by this much."""
MAX_ROWS = 4096
"""A string's picture has at most about this many rows."""


class _Strip(NamedTuple):
    """One string's levels [rows,columns,3] float32, straightened, and its metres to a column."""

    levels: Array
    metres: float


class Strings:
    """Holds a clip's strings, by the index of what hangs from each.

    Attributes:
        photo: [H,W,3] uint8 the clip's photo without them, if it has one.
        mask: [H,W] bool, where they were.
    """

    def __init__(self, clip: Clip) -> None:
        self._clip, self.photo = clip, clip.photo
        self.mask = np.zeros(clip.size[::-1], bool)
        self._courses, self._strips = string_courses(clip), dict[int, _Strip]()
        self._photographed: dict[int, tuple[Window, Array]] = {}
        for k in self._courses:
            string = clip.scene.bodies[k].joint
            assert isinstance(string, String)
            self._take(k, string, clip.cameras[0])

    def moving_in(self, clip: Clip) -> Strings:
        """Returns the same strings in another take of the scene, which is framed alike."""
        other = copy(self)
        other._clip, other._courses = clip, string_courses(clip)
        return other

    def draw(self, picture: Array, frame: int) -> None:
        """Adds the strings to a frame's picture [H,W,3] uint8."""
        clip, camera = self._clip, self._clip.cameras[frame]
        for k, strip in self._strips.items():
            if camera is clip.cameras[0] and not clip.departure[frame, k]:
                _add(picture, *self._photographed[k])
            else:
                _draw_along(
                    picture, strip, *camera.project(self._courses[k][frame]), camera.focal[0]
                )

    def _take(self, k: int, string: String, camera: Camera) -> None:
        pixels, depths = camera.project(string.course)
        metres = float(np.abs(depths).mean() / camera.focal[0])
        width = string.width / metres
        half = int(np.ceil(min(BAND * width + SOFT_EDGE, min(self._clip.size))))
        if self.photo is None or self._clip.labels is None:
            cover = np.clip(max(width, 1) / 2 + 0.5 - np.abs(np.arange(-half, half + 1)), 0, 1)
            levels = np.tile(PLAIN_LEVELS * cover[:, None], (ALONG * (len(pixels) - 1), 1, 3))
            self._strips[k] = _Strip(levels.astype(np.float32), metres)
        elif np.isfinite(pixels).all():
            self._lift_out(k, _places(pixels, half + 1), self._clip.labels > 0, metres)

    def _lift_out(self, k: int, places: Array, objects: Array, metres: float) -> None:
        """Fills a band of `places` [rows,columns,2] from its sides, and keeps what it held."""
        assert self.photo is not None
        covered = _sampled(objects.view(np.uint8), places) > 0
        seen = _sampled(self.photo, places)
        behind = _between_sides(seen, covered)
        # Rows that the photo does not show repeat the nearest that it does.
        hidden = covered.any(axis=1) | ~inside(places[:, places.shape[1] // 2], self._clip.size)
        nearest = ndimage.distance_transform_edt(hidden, return_indices=True)[1][0]
        levels = ndimage.median_filter((seen - behind)[nearest], (ALONG, 1, 1)) * (not hidden.all())
        self._strips[k] = _Strip(levels.astype(np.float32), metres)

        outline = np.vstack([places[:, 1], places[::-1, -2]]) - 0.5
        band = cv2.fillPoly(
            np.zeros(objects.shape, np.uint8), [np.rint(outline).astype(np.int32)], 1
        )
        band = band.view(bool) & ~objects
        sources = KDTree(places.reshape(-1, 2)).query(pixel_centres(*np.nonzero(band)))[1]
        window, before, self.photo = bounds(band, 0), self.photo, self.photo.copy()
        behind += _grain_beside(before, objects, places)
        self.photo[band] = np.rint(behind.reshape(-1, 3)[sources]).clip(0, 255)
        self.mask |= band
        self._photographed[k] = window, before[window].astype(np.float32) - self.photo[window]


def _places(pixels: Array, half: int) -> Array:
    """Returns the pixels [rows,2 half+1,2] of a band along a course [M,2], in M-1 equal parts."""
    steps = np.diff(pixels, axis=0)
    each = int(np.clip(length(steps).mean() + 1, 1, MAX_ROWS / len(steps)))
    along = (np.arange(each) + 0.5)[:, None] / each
    middles = (pixels[:-1, None] + along * steps[:, None]).reshape(-1, 1, 2)
    across = _across(steps).repeat(each, axis=0)[:, None]
    return np.asarray(middles + np.arange(-half, half + 1)[:, None] * across)


def _between_sides(seen: Array, covered: Array) -> Array:
    """Returns a band [rows,columns,3] as a blend of its sides, or of the one that is uncovered."""
    sides = np.where(covered[:, [0, -1], None], seen[:, [-1, 0]], seen[:, [0, -1]])
    sides = ndimage.gaussian_filter1d(sides, GRAIN, axis=0)
    shares = np.linspace(0, 1, seen.shape[1])[:, None]
    return np.asarray(sides[:, :1] + shares * (sides[:, 1:] - sides[:, :1]))


def _grain_beside(photo: Array, objects: Array, places: Array) -> Array:
    """Returns the finest detail [rows,columns,3] of the band next to one of `places`."""
    beside = places + (places[:, -1:] - places[:, :1])
    seen = _sampled(photo, np.floor(beside) + 0.5)
    grain = (seen - cv2.GaussianBlur(seen, (0, 0), GRAIN)) * ~(
        _sampled(objects.view(np.uint8), beside) > 0
    )[..., None]
    # What stands far out of the grain is an edge, which does not belong in the band.
    most = EDGE * np.median(np.abs(grain))
    return np.asarray(grain.clip(-most, most))


def _sampled(picture: Array, places: Array) -> Array:
    columns, rows = np.moveaxis(places - 0.5, 2, 0).astype(np.float32)
    found = cv2.remap(picture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return found.astype(np.float32)


def _across(steps: Array) -> Array:
    return unit(steps)[:, ::-1] * (1, -1)


def _draw_along(picture: Array, strip: _Strip, pixels: Array, depths: Array, focal: float) -> None:
    """Lays each part of a strip between two of the pixels [M,2]. Their soft ends add up."""
    steps, parts = np.diff(pixels, axis=0), np.split(strip.levels, len(pixels) - 1)
    columns = _across(steps) * (strip.metres * focal / depths[1:, None])
    for part, start, step, column in zip(parts, pixels, steps, columns, strict=False):
        reach = np.abs(column) * part.shape[1] / 2 + 2
        low = np.maximum(np.minimum(start, start + step) - reach, 0)
        high = np.minimum(np.maximum(start, start + step) + reach, picture.shape[1::-1])
        if not ((high - low >= 1).all() and step.any()):
            continue
        (left, top), (right, bottom), row = low.astype(int), high.astype(int), step / len(part)
        origin = start - 0.5 - (left, top) + row / 2 - column * (part.shape[1] // 2)
        laid = cv2.warpAffine(
            part, np.column_stack([column, row, origin]), (right - left, bottom - top)
        )
        _add(picture, np.s_[top:bottom, left:right], laid)


def _add(picture: Array, window: Window, levels: Array) -> None:
    picture[window] = np.clip(picture[window] + levels + 0.5, 0, 255)
