"""All of a draft's frame but the bodies that are drawn anew: the photo, as its camera sees it."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..common import Array
from ..geometry.camera import Camera
from ..scene.clip import Clip
from .background import hiding_depth, looked_up, open_ground, seen_in_first
from .plate import plain_floor
from .raster import Patch, draw
from .removal import Removal

FINE_PIXELS = 9e6
"""A moved camera takes the nearest pixel of a picture that is enlarged to at most this many."""


class Stage(NamedTuple):
    """What the bodies are drawn on.

    Attributes:
        picture: [H,W,3] uint8.
        depth: [H,W] float32 metres, beyond which a moving body is hidden.
        ground: [H,W] uint8, 255 where shadows can fall.
    """

    picture: Array
    depth: Array
    ground: Array


class Stages:
    def __init__(
        self, clip: Clip, traces: Removal | None, first_look: Callable[[int], tuple[Patch, Array]]
    ) -> None:
        """`first_look` gives a body's pixels in frame 0 and their colours [N,3], from its skin."""
        self.clip, self.first_look = clip, first_look
        self.at, self._fine = lru_cache(2)(self._make), lru_cache(2)(self._make_fine)
        self._resting = cache(self._make_resting)
        self.zoom = int(np.clip(np.sqrt(FINE_PIXELS / np.prod(clip.size)), 1, 3))
        self._whole = cache(
            lambda: _enlarged(Image.fromarray(self.bare), self.zoom, (0, 0, *clip.size))
        )
        if traces is None:
            tile = 2 * float(np.median([shape.radius for shape in clip.scene.shapes]))
            self.photo = self.plate = self.bare = plain_floor(clip.cameras[0], tile)
            self.labels, self.traces = np.zeros(self.photo.shape[:2], np.uint8), []
        else:
            self.photo, self.labels = traces.photo, traces.labels
            self.plate, self.traces = traces.plate, traces.each
            self.bare = traces.bare

    def _make(self, camera: Camera, departure: tuple[float, ...]) -> Stage:
        clip = self.clip
        depth = hiding_depth(clip, camera)
        ground = open_ground(clip, camera, depth) * np.uint8(255)
        if camera is not clip.cameras[0]:
            packed = looked_up(self._fine(departure), seen_in_first(clip, camera), self.zoom)
            size = camera.width, camera.height
            warped = Image.frombuffer("RGBX", size, packed, "raw", "RGBX", 0, 1)
            return Stage(np.asarray(warped.convert("RGB")), depth, ground)
        picture, depth = self._vacated(self.photo, departure), depth.copy()
        # A resting body needs painting where the photo shows it, or showed one that has left.
        has_left = np.zeros(256, bool)
        has_left[clip.scene.numbers] = departure
        for k in np.flatnonzero(np.equal(departure, 0)) if any(departure) else ():
            patch, colours = self._resting(k)
            labels = self.labels.flat[patch.pixels]
            own = labels == clip.scene.bodies[k].number
            # Its own pixels are in front of the background whatever the depth says.
            depth.flat[patch.pixels[own]] = np.inf
            shown = own | has_left[labels]
            draw(picture, depth, patch.select(shown), colours[shown])
            ground.flat[patch.pixels[shown]] = 0
        return Stage(picture, depth, ground)

    def _vacated(self, photo: Array, departure: tuple[float, ...]) -> Array:
        """Without the bodies that have left, and their shadows."""
        picture = photo.copy()
        for trace, gone in zip(self.traces, departure, strict=False):
            if gone:
                part = picture[trace.window].astype(np.float32)
                for fill, share in (
                    (self.bare, trace.itself),
                    (self.plate, trace.cast * np.float32(gone)),
                ):
                    part += (fill[trace.window] - part) * share[..., None]
                picture[trace.window] = part + 0.5
        return picture

    def _make_fine(self, departure: tuple[float, ...]) -> Array:
        """[zH,zW] uint32: the background of frame 0, enlarged, with its colours packed."""
        if not any(departure) or not self.traces:
            return self._whole()
        picture, fine = Image.fromarray(self._vacated(self.bare, departure)), self._whole().copy()
        for tall, wide in (
            t.window for t, gone in zip(self.traces, departure, strict=True) if gone
        ):
            box = (
                wide.start,
                tall.start,
                min(wide.stop, picture.width),
                min(tall.stop, picture.height),
            )
            left, top, right, bottom = (self.zoom * int(side) for side in box)
            if right > left:
                fine[top:bottom, left:right] = _enlarged(picture, self.zoom, box)
        return fine

    def _make_resting(self, k: int) -> tuple[Patch, Array]:
        """The photo's pixels, completed from the skin where another object hid the body."""
        body, (drawn, colours) = self.clip.scene.bodies[k], self.first_look(k)
        own = np.flatnonzero(self.labels == body.number)
        middle = self.clip.cameras[0].project(body.position)[1]
        depth = np.full(self.labels.size, middle, np.float32)
        depth[drawn.pixels] = drawn.depth
        rest = self.labels.flat[drawn.pixels] != body.number
        pixels = np.concatenate([own, drawn.pixels[rest]])
        opacity = np.concatenate([np.ones(len(own), np.float32), drawn.opacity[rest]])
        colours = np.concatenate([self.photo.reshape(-1, 3)[own], colours[rest]])
        return Patch(pixels, depth[pixels], opacity, colours[:, :0]), colours


def _enlarged(picture: Image.Image, zoom: int, box: tuple[int, int, int, int]) -> Array:
    """[zh,zw] uint32: a box of an RGB picture, with each pixel's colour packed."""
    size = zoom * int(box[2] - box[0]), zoom * int(box[3] - box[1])
    packed = picture.resize(size, Image.Resampling.BILINEAR, box).tobytes("raw", "RGBX")
    return np.frombuffer(packed, np.uint32).reshape(size[::-1])
