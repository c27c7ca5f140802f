"""What each object leaves in the photo when it goes: itself, its shadow and its reflection."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common import Array, InputError, Progress, cancellable, no_progress
from ..geometry.aspect import ASPECT_TOLERANCE, aspect_error
from ..geometry.rays import Window
from ..lazy_imports import cv2
from ..scene.clip import Clip
from .background import Background
from .fringe import with_fringe
from .gloss import Mirrored, fit_gloss, mirrored
from .inpainting import smooth_fill, textured_fill
from .lamp import Lamp, find_lamp
from .shadow_zones import Shadow, photographed_shadows
from .strings import Strings
from .windows import bounds, distance_to, grown, nearest_values

UNCHANGED = 10
"""The levels by which a user's plate may differ from the photo where it was not inpainted."""
NEARLY_WHOLE = 0.9
"""What the plate replaces by more than this share is worth inpainting."""
MAX_MIRRORED = 4
"""The ground's gloss is fitted on this many of the bodies that leave, the largest ones."""


class Footprint(NamedTuple):
    """In a window, how far [h,w] uint8 the plate replaces a body itself, and also what it casts."""

    window: Window
    itself: Array
    cast: Array


class Removal:
    """Takes the bodies out of a clip's photo. Each part is worked out when it is first needed.

    Only the bodies that leave their places lose their shadows and reflections, and get a fill with
    grain. `leaving` names them by index; by default they are those that move in the clip.
    """

    def __init__(
        self, clip: Clip, progress: Progress = no_progress, leaving: Iterable[int] | None = None
    ) -> None:
        self.clip, self.progress, self.camera = clip, progress, clip.cameras[0]
        self.strings = Strings(clip)
        assert self.strings.photo is not None and clip.labels is not None
        self.photo, self.labels = self.strings.photo, clip.labels
        self.given_plate = _framed(clip, clip.retouch.plate, "clean plate")
        self.given_shadows = _framed(clip, clip.retouch.shadows, "shadow mask")
        self.bodies = [replace(b, position=b.photographed) for b in clip.scene.bodies]
        moving = np.flatnonzero(clip.departure.any(axis=0)).tolist()
        self.leaving = sorted(set(moving if leaving is None else leaving))
        self.front = np.zeros(self.labels.shape, bool)
        if clip.front is not None:
            self.front = grown(clip.front > 0, 2)
        self.ground = Background(clip, self.camera).ground & (self.labels == 0) & ~self.front
        # One pixel of the photo is this many of the clip, and a mask is no more exact than that.
        self.rim = max(round(clip.size[0] / (clip.crop[2] - clip.crop[0])), 1)

    def finished(self) -> Removal:
        """Works out now all that a draft needs, so that `progress` is not called later."""
        _ = self.lamp, self.gloss, self.each, self.bare
        return self

    @property
    def lamp(self) -> Lamp | None:
        """None also if the bodies that leave turn out to cast no shadow."""
        casts = self.given_shadows is not None or any(s.shares for s in self._shadows)
        return self._likely_lamp if casts else None

    @property
    def gloss(self) -> float:
        """The share of a body's colour that the ground mirrors just under it."""
        return self._gloss[0]

    @property
    def gloss_blur(self) -> float:
        """The sigma of a reflection's blur, per unit of its distance below the line of contact."""
        return self._gloss[1]

    @cached_property
    def each(self) -> list[Footprint]:
        """One for each body."""
        footprints = []
        for k, body in enumerate(cancellable(self.bodies, self.progress)):
            itself = self._outline(k)
            cast = np.where(itself | self._marked(k), np.uint8(255), np.uint8(0))
            for shadow in self._shadows if self.given_shadows is None else ():
                if k in shadow.shares:
                    np.maximum(cast[shadow.window], shadow.share(k), out=cast[shadow.window])
            window = bounds(cast > 0, 2)
            mine = np.isin(self.labels[window], (0, body.number))
            parts = itself[window] * np.uint8(255), cast[window]
            footprints.append(Footprint(window, *(part * mine for part in parts)))
        return footprints

    def inpainting_mask(self, margin: int = 0) -> Array:
        """Returns [H,W] bool: what leaves, what it casts, and strings, `margin` pixels wider."""
        mask = self.strings.mask.copy()
        for k in self.leaving:
            mask[self.each[k].window] |= self.each[k].cast > 255 * NEARLY_WHOLE
        return np.asarray((distance_to(mask) <= margin) & ~self._staying)

    @cached_property
    def plate(self) -> Array:
        """[H,W,3] uint8: the photo without its objects, and without what those that leave cast."""
        if self.given_plate is not None:
            return smooth_fill(self.given_plate, self._left_in(self.given_plate))
        hole = np.zeros(self.labels.shape, bool)
        for k in self.leaving:
            hole |= self._outline(k) | self._marked(k)
        for shadow in self._estimated:
            hole[shadow.window] |= shadow.repainted()
        picture, staying = self._relit, self._covered & ~hole
        # Holes that lie far apart are filled one by one, each in its own small window.
        count, groups = cv2.connectedComponents(grown(hole, 4 * self.rim).view(np.uint8))
        unfilled = hole | staying
        for number in range(1, count):
            own = hole & (groups == number)
            unfilled &= ~own
            # What is left of an outline must not be continued into the hole.
            edge = grown(own, self.rim + 1) & ~own
            picture = textured_fill(picture, own, unfilled | edge, self.progress)
        return smooth_fill(picture, staying)

    @cached_property
    def bare(self) -> Array:
        """[H,W,3] uint8: the photo without its objects, but with their shadows."""
        bare = self.photo.copy()
        np.copyto(bare, self.plate, where=self._covered[..., None])
        for shadow in self._estimated:
            under = self._covered[shadow.window][..., None]
            np.copyto(bare[shadow.window], shadow.relit(bare, -1), where=under)
        return bare

    @cached_property
    def _placed_hulls(self) -> list[Array]:
        return [posed.probes for posed in self.clip.photographed]

    @cached_property
    def _likely_lamp(self) -> Lamp | None:
        return find_lamp(self.camera, self.photo, self.ground, self._placed_hulls)

    @cached_property
    def _mirrored(self) -> dict[int, Mirrored]:
        found = {
            k: mirrored(self.camera, self.photo, self._own(k), self.ground, self.bodies[k])
            for k in cancellable(self.leaving, self.progress)
        }
        return {k: each for k, each in found.items() if each}

    @cached_property
    def _gloss(self) -> tuple[float, float]:
        largest = sorted(self._mirrored, key=lambda k: -self.bodies[k].shape.radius)
        return fit_gloss([self._mirrored[k] for k in largest[:MAX_MIRRORED]])

    @cached_property
    def _shadows(self) -> list[Shadow]:
        if not self.leaving:
            return []
        hidden = grown(self.labels > 0, self.rim) | self.front
        hulls = {
            body.number: hull for body, hull in zip(self.bodies, self._placed_hulls, strict=True)
        }
        mirrors = np.zeros_like(hidden)
        for k in self.leaving:
            mirrors |= self._reflection(k)
        return photographed_shadows(
            self.clip,
            hidden | mirrors,
            hulls,
            self.leaving,
            self._likely_lamp,
            self.rim,
            self.progress,
        )

    @property
    def _estimated(self) -> list[Shadow]:
        """The shadows that are relit: none if the user marked them."""
        return self._shadows if self.given_shadows is None else []

    @cached_property
    def _relit(self) -> Array:
        picture = self.photo.copy()
        for shadow in self._estimated:
            picture[shadow.window] = shadow.relit(picture)
        return picture

    @cached_property
    def _outlines(self) -> dict[int, tuple[Window, Array]]:
        """For each body that leaves, its pixels with those that its mask missed."""
        return {
            k: with_fringe(self._relit, self._own(k), (self.labels > 0) | self.front, self.rim)
            for k in cancellable(self.leaving, self.progress)
        }

    @cached_property
    def _staying(self) -> Array:
        """[H,W] bool: the masks of the bodies that do not leave."""
        stays = np.ones(256, np.uint8)
        stays[[0, *self.clip.scene.numbers[self.leaving]]] = 0
        return cv2.LUT(self.labels, stays).view(bool)

    @cached_property
    def _covered(self) -> Array:
        """[H,W] bool: the objects, and what stays in front of them."""
        covered = self.front | grown(self._staying, 2 * self.rim + 1)
        for window, outline in self._outlines.values():
            covered[window] |= outline
        return covered

    def _left_in(self, plate: Array) -> Array:
        """Returns [H,W] bool: the bodies that stay and that the user's plate still shows."""
        same = cv2.absdiff(plate, self.photo).max(axis=2) <= UNCHANGED
        counts, kept = (
            np.bincount(each.ravel(), minlength=256) for each in (self.labels, self.labels[same])
        )
        shown = (2 * kept > counts)[self.labels] & self._staying
        return grown(shown, 2 * self.rim + 1) & ~self.inpainting_mask()

    def _own(self, k: int) -> Array:
        return np.asarray(self.labels == self.bodies[k].number)

    def _outline(self, k: int) -> Array:
        """Returns [H,W] bool: the pixels that show a body."""
        outline = self._own(k)
        if k in self._outlines:
            window, found = self._outlines[k]
            outline[window] = found
        return outline

    def _reflection(self, k: int) -> Array:
        zone = np.zeros(self.labels.shape, bool)
        if self.gloss and k in self._mirrored:
            zone[self._mirrored[k].window] = self._mirrored[k].zone(*self._gloss)
            zone &= self.labels == 0
        return zone

    def _marked(self, k: int) -> Array:
        """Returns [H,W] bool: what is repainted whole when a body leaves, besides the body."""
        zone = self._reflection(k) if self.given_shadows is None else np.zeros_like(self.ground)
        if self._given_zones is not None and k in self.leaving:
            zone |= grown(self._given_zones == self.bodies[k].number, 2 * self.rim + 1)
        return zone

    @cached_property
    def _given_zones(self) -> Array | None:
        """[H,W]: where the user's mask is, or their plate differs, the nearest object's number."""
        if self.given_shadows is not None:
            zone = self.given_shadows > self.given_shadows.max() // 2
        elif self.given_plate is not None:
            change = np.abs(self.given_plate.astype(np.int16) - self.photo).max(axis=2)
            pieces = ndimage.label(
                (ndimage.uniform_filter(change, 7) > UNCHANGED) | (self.labels > 0)
            )[0]
            zone = np.isin(pieces, np.unique(pieces[self.labels > 0]))
        else:
            return None
        return np.asarray(nearest_values(self.labels, self.labels > 0) * zone)


def _framed(clip: Clip, picture: Array | None, what: str) -> Array | None:
    if picture is None:
        return None
    camera, (height, width) = clip.scene.camera, picture.shape[:2]
    sizes = (camera.width, camera.height), clip.size
    as_photo, as_clip = (aspect_error((width, height), size) for size in sizes)
    if min(as_photo, as_clip) > ASPECT_TOLERANCE:
        raise InputError(
            f"The {what} is {width}x{height}, which is framed like neither the photo nor the clip; "
            "make it from one of them."
        )
    if as_photo <= as_clip and (width, height) != clip.size:
        return clip.framed(picture)
    return np.asarray(Image.fromarray(picture).resize(clip.size, Image.Resampling.BICUBIC))
