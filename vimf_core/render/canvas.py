"""All of a draft's frame but the bodies that are drawn anew: the photo, as its camera sees it."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..common import Array, Latest
from ..geometry.frame import Frame
from ..lazy_imports import cv2
from ..scene.clip import Clip
from .background import Background, looked_up
from .floor import plain_floor
from .layer import KERNELS, Layer, Shader
from .removal import Removal


class Canvas(NamedTuple):
    """What the moving bodies are drawn on. Only `picture` belongs to one frame alone.

    Attributes:
        picture: [H,W,3] uint8.
        occluder: [H,W] float32 metres beyond which a moving body is hidden, if anything hides.
        ground: [H,W] bool, where the ground shows.
        resting: [H,W] bool, where the bodies show that are still the photo's own pixels.
    """

    picture: Array
    occluder: Array | None
    ground: Array
    resting: Array | None


class Canvases:
    def __init__(self, clip: Clip, removal: Removal | None, shader: Shader) -> None:
        self.clip, self.shader = clip, shader
        self._vacated, self._still = _latest(self._vacate), _latest(self._with_resting)
        self._emptied = _latest(self._empty)
        self._first = Background(clip, clip.cameras[0])
        if removal is None:
            tile = 2 * float(np.median([shape.radius for shape in clip.scene.shapes]))
            self.photo = self.plate = self.bare = plain_floor(clip.cameras[0], tile)
            self.footprints = []
        else:
            self.photo, self.plate, self.bare = removal.photo, removal.plate, removal.bare
            self.footprints = removal.each

    def at(self, frame: int) -> Canvas:
        clip, camera = self.clip, self.clip.cameras[frame]
        departure = clip.departure[frame]
        if camera is not clip.cameras[0]:
            background = Background(clip, camera)
            padded = looked_up(self._emptied(tuple(departure)), background.places, True)
            picture = cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB)
            return Canvas(picture, background.hiding_depth, background.ground, None)
        picture = self._vacated(tuple(departure)).copy()
        still, uncovered = self._still(tuple(departure == 0))
        if uncovered:
            uncovered.lay_over(picture)
        return still._replace(picture=picture)

    def _vacate(self, departure: tuple[float, ...], empty: bool = False) -> Array:
        """Returns the photo without the bodies that have left, or all, and those ones' shadows."""
        picture = (self.bare if empty else self.photo).copy()
        left = [pair for pair in zip(self.footprints, departure, strict=False) if pair[1]]
        for (window, itself, _), _ in () if empty else left:
            KERNELS.mix(self.bare[window], itself, 1.0, picture[window])
        for (window, _, cast), gone in left:
            KERNELS.mix(self.plate[window], cast, gone, picture[window])
        return picture

    def _empty(self, departure: tuple[float, ...]) -> Array:
        """Returns it without any body as [H,W,4], which OpenCV resamples three times as fast."""
        return cv2.cvtColor(self._vacate(departure, True), cv2.COLOR_RGB2RGBA)

    def _with_resting(self, rests: tuple[bool, ...]) -> tuple[Canvas, Layer | None]:
        """Returns all but the picture, and the parts of resting bodies that those which left hid.

        A resting body hides by its mask, which is truer than its mesh.
        """
        clip, first, resting = self.clip, self._first, np.array(rests)
        if clip.labels is None or not resting.any():
            return Canvas(self.photo, first.hiding_depth, first.ground, None), None
        rests_by_number = np.isin(np.arange(256), clip.scene.numbers[resting])
        shown = cv2.LUT(clip.labels, rests_by_number.view(np.uint8)).view(bool)
        occluder, behind = (
            np.where(shown, self._body_depth, self._hiding),
            np.zeros(shown.shape, np.float32),
        )
        for window, itself, _ in (self.footprints[k] for k in np.flatnonzero(~resting)):
            np.copyto(behind[window], self._hiding[window], where=itself > 0)
        hidden = np.flatnonzero(resting & overlaps(clip)[:, ~resting].any(axis=1))
        view = Frame(clip.cameras[0], clip.photographed, behind, hidden)
        parts = view.nearest.body >= 0
        occluder[view.window][parts] = view.nearest.depth[parts]
        shown[view.window] |= parts
        canvas = Canvas(self.photo, occluder, first.ground & ~shown, shown)
        return canvas, self.shader.layer(view) if parts.any() else None

    @cached_property
    def _hiding(self) -> Array:
        depth = self._first.hiding_depth
        return np.broadcast_to(np.float32(np.inf), self.photo.shape[:2]) if depth is None else depth

    @cached_property
    def _body_depth(self) -> Array:
        """[H,W] float32 metres on the masks: of the mesh, or of its centre where that is missed."""
        clip, camera = self.clip, self.clip.cameras[0]
        assert clip.labels is not None
        centres = np.zeros(256, np.float32)
        centres[clip.scene.numbers] = camera.project(clip.scene.photographed)[1]
        depth = cv2.LUT(clip.labels, centres)
        for k, number in enumerate(clip.scene.numbers):
            view = Frame(camera, clip.photographed, only=[k])
            own = (view.nearest.body == k) & (clip.labels[view.window] == number)
            np.copyto(depth[view.window], view.nearest.depth, where=own)
        return np.asarray(depth)


def _latest[K, V](make: Callable[[K], V]) -> Callable[[K], V]:
    kept: Latest[V] = Latest()
    return lambda key: kept(key, lambda: make(key))


def overlaps(clip: Clip) -> Array:
    """Returns [K,K] bool: whether the boxes around two photographed bodies overlap on screen."""
    boxes = Frame(clip.cameras[0], clip.photographed).boxes
    before = (boxes[:, None, :2] < boxes[:, 2:]).all(axis=2)
    return np.asarray(before & before.T)
