"""The draft video: the photo's own pixels, moving on the bodies."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..common import Array, length, one_blas_thread
from ..scene.camera import Camera, pixel_centres
from ..scene.clip import Clip
from ..scene.rays import Window, view
from .background import background_points
from .plate import clean_plate, plain_floor
from .shadow import ground_shade
from .skin import skin_of
from .visibility import unchanged

DARKEST_SHADOW = 0.7
SHADOW_FADE = 0.3
"""Radii that a body travels while its photographed shadow gives way to a drawn one."""
OLD_SHADOW = 0.04
"""Ground that a body shades by more than this in the photo is repainted when the body leaves."""


@dataclass(frozen=True, eq=False)
class _Layer:
    """One body in a window: colours [h,w,3], opacity [h,w] and depth [h,w] in metres."""

    window: Window
    colours: Array
    opacity: Array
    depth: Array


def draft_frames(clip: Clip) -> Iterator[Array]:
    """[H,W,3] uint8 frames. What has not moved keeps the photo's exact pixels."""
    painter, threads = _Painter(clip), min(os.cpu_count() or 1, 4)
    coming: deque[Future[Array]] = deque()
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        for frame in range(clip.frames):
            repeat = frame and unchanged(clip, frame)
            coming.append(coming[-1] if repeat else pool.submit(painter.paint, frame))
            if len(coming) > threads:
                yield coming.popleft().result()
        yield from (picture.result() for picture in coming)


def first_frame(clip: Clip) -> Array:
    """[H,W,3] uint8: the photo, with any object that starts elsewhere moved there."""
    if clip.photo is not None and not any(body.offset.any() for body in clip.scene.bodies):
        return clip.photo
    return _Painter(clip).paint(0)


class _Painter:
    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self.skins = [skin_of(clip, body) for body in clip.scene.bodies]
        self.departure = _departure(clip)
        self.resting_layers: dict[int, _Layer] = {}
        if clip.photo is None or clip.labels is None:
            tile = 2 * float(np.median([shape.radius for shape in clip.scene.shapes]))
            self.photo = self.plate = plain_floor(clip.cameras[0], tile)
            self.labels = np.zeros(self.photo.shape[:2], np.uint8)
            self.vacated: list[tuple[Window, Array, Array]] = []
            return
        self.photo, self.labels = clip.photo, clip.labels
        self.vacated = [self._vacated(k) for k in range(len(self.skins))]
        objects, nearby = np.zeros((2, *self.labels.shape), bool)
        for window, itself, shadow in self.vacated:
            objects[window] |= itself > 0
            nearby[window] |= shadow > 0
        self.plate = clean_plate(self.photo, objects, nearby)

    def paint(self, frame: int) -> Array:
        clip, departure = self.clip, self.departure[frame]
        camera, moved = clip.cameras[frame], departure > 0
        picture = self._background(camera, departure)
        if not moved.any():
            return picture
        for k in np.flatnonzero(moved):
            pose = (part[frame, k] for part in clip.poses)
            window, shade = ground_shade(camera, clip.scene.shapes[k], *pose)
            light = 1 - np.float32(DARKEST_SHADOW * departure[k]) * shade[..., None]
            picture[window] = picture[window] * light

        nearest = np.full(picture.shape[:2], np.inf, np.float32)
        # A resting body needs painting where the photo shows it, or showed one that has left.
        has_left = np.zeros(256, bool)
        has_left[clip.scene.numbers] = moved
        for k in np.argsort(-camera.project(clip.poses[0][frame])[1]):
            layer = self._moving_layer(k, frame) if moved[k] else self._resting_layer(k)
            window, opacity = layer.window, layer.opacity
            if not moved[k]:
                labels = self.labels[window]
                opacity = opacity * ((labels == clip.scene.numbers[k]) | has_left[labels])
            opacity = opacity * (layer.depth < nearest[window])
            behind = picture[window].astype(np.float32)
            picture[window] = behind + (layer.colours - behind) * opacity[..., None] + 0.5
            np.copyto(nearest[window], layer.depth, where=opacity > 0)
        return picture

    def _vacated(self, k: int) -> tuple[Window, Array, Array]:
        """A window, and how far [h,w] the plate replaces the body itself and its shadow."""
        body, camera = self.clip.scene.bodies[k], self.clip.cameras[0]
        marks = (self.labels == body.number).astype(np.uint8) * 2
        window, shade = ground_shade(camera, body.shape, body.position - body.offset, body.rotation)
        marks[window] |= shade > OLD_SHADOW
        rim = 2 + round(2 * self.clip.size[0] / (self.clip.crop[2] - self.clip.crop[0]))
        bounds = (ndimage.find_objects(np.minimum(marks, 1)) or [np.s_[0:1, 0:1]])[0]
        rows, columns = (slice(max(b.start - 2 * rim, 0), b.stop + 2 * rim) for b in bounds)
        marks = marks[rows, columns]

        def feathered(inside: Array) -> Array:
            distance = ndimage.distance_transform_edt(~inside) if inside.any() else 1e9 + inside
            return np.clip((rim + 2 - distance) / 3, 0, 1).astype(np.float32)

        return (rows, columns), feathered(marks > 1), feathered(marks > 0)

    def _background(self, camera: Camera, departure: Array) -> Array:
        first = self.clip.cameras[0]
        if camera is not first:
            pixels = pixel_centres(*np.indices(self.labels.shape))
            source = first.project(background_points(self.clip, camera, pixels))[0]
            x, y = np.moveaxis(
                np.clip(np.nan_to_num(source), 0, np.subtract(self.clip.size, 1)), 2, 0
            )
            return self.plate[y.astype(int), x.astype(int)]
        picture = self.photo.copy()
        for (window, itself, shadow), gone in zip(self.vacated, departure, strict=False):
            if gone:
                share = np.maximum(itself, shadow * np.float32(gone))[..., None]
                picture[window] = picture[window] * (1 - share) + self.plate[window] * share + 0.5
        return picture

    def _moving_layer(self, k: int, frame: int) -> _Layer:
        shape, (positions, rotations) = self.clip.scene.shapes[k], self.clip.poses
        camera, position, rotation = (
            self.clip.cameras[frame],
            positions[frame, k],
            rotations[frame, k],
        )
        window, hits = view(camera, shape, position, rotation)
        size = self.labels[window].shape
        colours, depth = np.zeros((*size, 3), np.float32), np.full(size, np.inf, np.float32)
        shaded = self.skins[k].shade(hits, rotation, (camera.position - position) @ rotation)
        colours.reshape(-1, 3)[hits.rays] = np.minimum(shaded, 255)
        depth.flat[hits.rays] = hits.distance
        inside = np.isfinite(depth).astype(np.float32)
        return _Layer(window, colours, inside * ndimage.uniform_filter(inside, 3) ** 2, depth)

    def _resting_layer(self, k: int) -> _Layer:
        """The photo's pixels, completed from the skin where another object hid the body."""
        if k not in self.resting_layers:
            body, drawn = self.clip.scene.bodies[k], self._moving_layer(k, 0)
            own = self.labels[drawn.window] == body.number
            middle = self.clip.cameras[0].project(body.position)[1]
            self.resting_layers[k] = _Layer(
                drawn.window,
                np.where(own[..., None], self.photo[drawn.window], drawn.colours),
                np.maximum(own, drawn.opacity),
                np.where(own & np.isinf(drawn.depth), np.float32(middle), drawn.depth),
            )
        return self.resting_layers[k]


def _departure(clip: Clip) -> Array:
    """[T,K]: 0 while a body is still as photographed, rising to 1 as it leaves its shadow."""
    scene, (positions, rotations) = clip.scene, clip.poses
    if clip.photo is None:
        return np.ones(positions.shape[:2])
    radii = np.array([shape.radius for shape in scene.shapes])
    photographed = scene.positions - [body.offset for body in scene.bodies]
    turn = np.abs(rotations - scene.rotations).max(axis=(2, 3))
    travel = length(positions - photographed) + radii * turn
    pixels = travel * clip.cameras[0].focal[0] / length(photographed - clip.cameras[0].position)
    departure = np.where(pixels > 0.5, np.minimum(travel / (SHADOW_FADE * radii), 1), 0)
    departure[[camera is not clip.cameras[0] for camera in clip.cameras]] = 1
    return np.maximum.accumulate(departure)
