"""The draft video: the photo's own pixels, moving on the bodies."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops

from ..common import Array
from ..scene.camera import Camera
from ..scene.clip import Clip
from .background import at_pixels, hiding_depth, open_ground, seen_in_first
from .frames import each_frame
from .plate import plain_floor
from .raster import Patch, raster
from .shadow import Ground, hull_points
from .skin import skin_of
from .traces import Retouch, Traces, reflection

DARKEST_CONTACT = 0.7


class _Stage(NamedTuple):
    """All that does not move in a frame.

    Attributes:
        picture: [H,W,3] uint8.
        depth: [H,W] float32 metres, beyond which a moving body is hidden.
        ground: [H,W] uint8, 255 where shadows can fall.
    """

    picture: Array
    depth: Array
    ground: Array


def draft_frames(clip: Clip, retouch: Retouch | None = None) -> Iterator[Array]:
    """[H,W,3] uint8 frames. What has not moved keeps the photo's exact pixels."""
    return each_frame(clip, _Painter(clip, retouch).paint)


def first_frame(clip: Clip) -> Array:
    """[H,W,3] uint8: the photo, with any object that starts elsewhere moved there."""
    if clip.photo is not None and not any(body.offset.any() for body in clip.scene.bodies):
        return clip.photo
    return _Painter(clip, None).paint(0)


class _Painter:
    def __init__(self, clip: Clip, retouch: Retouch | None) -> None:
        self.clip, self.bodies = clip, clip.scene.bodies
        self._stage, self._ground, self._resting = (
            lru_cache(2)(self._make_stage),
            lru_cache(2)(Ground),
            cache(self._make_resting),
        )
        if clip.photo is None or clip.labels is None:
            tile = 2 * float(np.median([shape.radius for shape in clip.scene.shapes]))
            self.photo = self.plate = plain_floor(clip.cameras[0], tile)
            self.labels = np.zeros(self.photo.shape[:2], np.uint8)
            self.skins = [skin_of(clip, body) for body in self.bodies]
            self.hulls = [hull_points(body.shape) for body in self.bodies]
            self.lamp, self.gloss, self.traces = None, 0.0, []
            return
        found = Traces(clip, retouch)
        self.photo, self.labels, self.plate = clip.photo, clip.labels, found.plate
        self.skins, self.hulls = found.skins, found.hulls
        self.lamp, self.gloss, self.traces = found.lamp, found.gloss, found.each

    def paint(self, frame: int) -> Array:
        clip, camera = self.clip, self.clip.cameras[frame]
        departure, positions, rotations = (
            clip.departure[frame],
            *(part[frame] for part in clip.poses),
        )
        stage = self._stage(camera, tuple(departure))
        moved = np.flatnonzero(departure)
        if not len(moved):
            return stage.picture
        picture, nearest = stage.picture.copy(), stage.depth.copy()
        if camera.position[1] > 0:
            self._add_shadows(picture, stage.ground, frame, moved)
        moved = moved[np.argsort(-camera.project(positions[moved])[1])]
        for k in moved.tolist() if self.gloss else ():
            patch, colours = reflection(camera, self.skins[k], positions[k], rotations[k])
            share = stage.ground.flat[patch.pixels] * np.float32(self.gloss * departure[k] / 255)
            _blend(picture, patch.pixels, colours, patch.opacity * share)
        for k in moved.tolist():
            _draw(picture, nearest, *self._body(k, frame))
        return picture

    def _body(self, k: int, frame: int) -> tuple[Patch, Array]:
        """Its pixels, and their colours [N,3]."""
        camera, skin = self.clip.cameras[frame], self.skins[k]
        pose = self.clip.poses[0][frame, k], self.clip.poses[1][frame, k]
        patch = raster(
            camera, skin.body.shape, *pose, lambda hits: skin.describe(hits, *pose, camera.position)
        )
        return patch, skin.colours_at(patch.values)

    def _add_shadows(self, picture: Array, open_to_shade: Array, frame: int, moved: Array) -> None:
        clip, ground = self.clip, self._ground(self.clip.cameras[frame])
        departure, positions, rotations = (
            clip.departure[frame],
            *(part[frame] for part in clip.poses),
        )
        light = np.ones(ground.points.shape[:2], np.float32)
        # What the lamp does not give comes from the sky.
        darkest = DARKEST_CONTACT * (1 - self.lamp.strength / 2 if self.lamp else 1)
        for k in moved:
            window, shade = ground.contact_shade(self.bodies[k].shape, positions[k], rotations[k])
            light[window] *= 1 - darkest * departure[k] * shade
        if self.lamp:
            hulls = [self.hulls[k] @ rotations[k].T + positions[k] for k in moved]
            light *= 1 - self.lamp.strength * ground.cast_shade(hulls, departure[moved], self.lamp)
        shade_picture = Image.fromarray((255.5 - 255 * light).astype(np.uint8))
        if box := shade_picture.getbbox():
            zoom = np.divide(clip.size, shade_picture.size)[[0, 1, 0, 1]]
            left, top, right, bottom = (
                (np.clip(np.add(box, (-1, -1, 1, 1)) * zoom, 0, clip.size * 2)).astype(int).tolist()
            )
            source = np.minimum(np.array([left, top, right, bottom]) / zoom, shade_picture.size * 2)
            large = shade_picture.resize(
                (right - left, bottom - top), Image.Resampling.BILINEAR, tuple(source)
            )
            area = np.s_[top:bottom, left:right]
            kept = Image.fromarray(255 - (np.asarray(large) & open_to_shade[area])).convert("RGB")
            picture[area] = np.asarray(ImageChops.multiply(Image.fromarray(picture[area]), kept))

    def _make_stage(self, camera: Camera, departure: tuple[float, ...]) -> _Stage:
        clip = self.clip
        depth, ground = hiding_depth(clip, camera).copy(), open_ground(clip, camera) * np.uint8(255)
        if camera is not clip.cameras[0]:
            return _Stage(at_pixels(self.plate, seen_in_first(clip, camera)), depth, ground)
        picture = self.photo.copy()
        for trace, gone in zip(self.traces, departure, strict=False):
            if gone:
                share, window = (
                    np.maximum(trace.itself, trace.cast * np.float32(gone))[..., None],
                    trace.window,
                )
                picture[window] = picture[window] * (1 - share) + self.plate[window] * share + 0.5
        # A resting body needs painting where the photo shows it, or showed one that has left.
        has_left = np.zeros(256, bool)
        has_left[clip.scene.numbers] = departure
        for k in np.flatnonzero(np.equal(departure, 0)) if any(departure) else ():
            patch, colours = self._resting(k)
            labels = self.labels.flat[patch.pixels]
            own = labels == self.bodies[k].number
            # Its own pixels are in front of the background whatever the depth says.
            depth.flat[patch.pixels[own]] = np.inf
            shown = own | has_left[labels]
            _draw(picture, depth, patch.select(shown), colours[shown])
            ground.flat[patch.pixels[shown]] = 0
        return _Stage(picture, depth, ground)

    def _make_resting(self, k: int) -> tuple[Patch, Array]:
        """The photo's pixels, completed from the skin where another object hid the body."""
        body, (drawn, colours) = self.bodies[k], self._body(k, 0)
        own = np.flatnonzero(self.labels == body.number)
        depth = np.full(
            self.labels.size, self.clip.cameras[0].project(body.position)[1], np.float32
        )
        depth[drawn.pixels] = drawn.depth
        rest = self.labels.flat[drawn.pixels] != body.number
        pixels = np.concatenate([own, drawn.pixels[rest]])
        opacity = np.concatenate([np.ones(len(own), np.float32), drawn.opacity[rest]])
        colours = np.concatenate([self.photo.reshape(-1, 3)[own], colours[rest]])
        return Patch(pixels, depth[pixels], opacity, colours[:, :0]), colours


def _draw(picture: Array, nearest: Array, patch: Patch, colours: Array) -> None:
    """Paints what is nearer than `nearest` [H,W], and updates that."""
    ahead = patch.depth < nearest.ravel()[patch.pixels]
    if not ahead.all():
        patch, colours = patch.select(ahead), colours[ahead]
    nearest.ravel()[patch.pixels] = patch.depth
    _blend(picture, patch.pixels, colours, patch.opacity)


def _blend(picture: Array, pixels: Array, colours: Array, opacity: Array) -> None:
    """`colours` [N,3] are float32, and are changed."""
    flat, partly = picture.reshape(-1, 3), np.flatnonzero(opacity < 0.999)
    behind = flat.take(pixels[partly], 0)
    colours[partly] = behind + (colours[partly] - behind) * opacity[partly, None] + 0.5
    flat.view("V3")[pixels] = colours.astype(np.uint8).view("V3")
