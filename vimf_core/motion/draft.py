"""The draft video: the photo's own pixels, moving on the bodies."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from PIL import Image, ImageChops

from ..common import Array, Progress, no_progress
from ..render.canvas import Stages
from ..render.front import front_cover
from ..render.parallel import each_frame
from ..render.raster import Patch, blend, draw, raster
from ..render.removal import Removal, reflection
from ..render.shadows import Ground, hull_points
from ..render.texture import skin_of
from ..scene.clip import Clip

DARKEST_CONTACT = 0.7


def draft_frames(clip: Clip, progress: Progress = no_progress) -> Iterator[Array]:
    """[H,W,3] uint8 frames. What has not moved keeps the photo's exact pixels.

    `progress` is only called, with 0, while the photo is prepared.
    """
    return each_frame(clip, _Painter(clip, progress).paint)


def first_frame(clip: Clip, progress: Progress = no_progress) -> Array:
    """[H,W,3] uint8: the photo, with any object that starts elsewhere moved there."""
    if clip.photo is not None and not any(body.offset.any() for body in clip.scene.bodies):
        return clip.photo
    return _Painter(clip, progress).paint(0)


class _Painter:
    def __init__(self, clip: Clip, progress: Progress) -> None:
        self.clip, self.bodies = clip, clip.scene.bodies
        self._ground = lru_cache(2)(Ground)
        found = None if clip.photo is None or clip.labels is None else Removal(clip, progress)
        self.skins = found.skins if found else [skin_of(clip, body) for body in self.bodies]
        self.hulls = found.hulls if found else [hull_points(body.shape) for body in self.bodies]
        self.lamp, self.gloss = (found.lamp, found.gloss) if found else (None, 0.0)
        self.stages = Stages(clip, found, lambda k: self._body(k, 0))

    def paint(self, frame: int) -> Array:
        clip, camera = self.clip, self.clip.cameras[frame]
        positions, rotations = (part[frame] for part in clip.poses)
        departure, casting = clip.departure[frame], clip.departure[frame] * clip.arrival[frame]
        stage = self.stages.at(camera, tuple(departure))
        drawn = np.flatnonzero((departure > 0) | (camera is not clip.cameras[0]))
        if not len(drawn):
            return stage.picture
        picture, nearest = stage.picture.copy(), stage.depth.copy()
        if camera.position[1] > 0 and casting.any():
            self._add_shadows(picture, stage.ground, frame, casting)
        drawn = drawn[np.argsort(-camera.project(positions[drawn])[1])]
        for k in drawn[casting[drawn] > 0].tolist() if self.gloss else ():
            patch, colours = reflection(camera, self.skins[k], positions[k], rotations[k])
            share = stage.ground.flat[patch.pixels] * np.float32(self.gloss * casting[k] / 255)
            blend(picture, patch.pixels, colours, patch.opacity * share)
        for k in drawn.tolist():
            draw(picture, nearest, *self._body(k, frame))
        if clip.front is not None:
            covered, sources = front_cover(clip, camera)
            colours = self.stages.photo.reshape(-1, 3)[sources].astype(np.float32)
            blend(picture, covered, colours, clip.front.flat[sources] / np.float32(255))
        return picture

    def _body(self, k: int, frame: int) -> tuple[Patch, Array]:
        """Its pixels, and their colours [N,3]."""
        camera, skin = self.clip.cameras[frame], self.skins[k]
        pose = self.clip.poses[0][frame, k], self.clip.poses[1][frame, k]
        patch = raster(
            camera, skin.body.shape, *pose, lambda hits: skin.describe(hits, *pose, camera.position)
        )
        return patch, skin.colours_at(patch.values)

    def _add_shadows(
        self, picture: Array, open_to_shade: Array, frame: int, casting: Array
    ) -> None:
        """Of each body, by its share in `casting` [K]."""
        clip, ground = self.clip, self._ground(self.clip.cameras[frame])
        (positions, rotations), moved = (
            (part[frame] for part in clip.poses),
            np.flatnonzero(casting),
        )
        light = np.ones(ground.points.shape[:2], np.float32)
        # What the lamp does not give comes from the sky.
        darkest = DARKEST_CONTACT * (1 - self.lamp.strength / 2 if self.lamp else 1)
        for k in moved:
            window, shade = ground.contact_shade(self.bodies[k].shape, positions[k], rotations[k])
            light[window] *= 1 - darkest * casting[k] * shade
        if self.lamp:
            hulls = [self.hulls[k] @ rotations[k].T + positions[k] for k in moved]
            light *= 1 - self.lamp.strength * ground.cast_shade(hulls, casting[moved], self.lamp)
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
