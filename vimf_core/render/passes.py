"""What else each frame of the draft shows: which body, how far, and what to hold."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial

import numpy as np

from ..common import Array
from ..geometry.camera import Camera
from ..scene.clip import Clip
from ..scene.scene import Body
from .background import background_depth, hiding_depth, looked_up, seen_in_first
from .front import solid_front
from .parallel import each_frame
from .raster import Patch, raster


class Passes:
    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self._background = lru_cache(2)(partial(background_depth, clip))
        self._still, self._at_first = lru_cache(2)(self._make_still), cache(partial(self._patch, 0))

    def bodies(self, frame: int) -> tuple[Array, Array]:
        """For each pixel [H,W]: the object's number or 0, and its depth in metres."""
        still, moved = self._layers(frame)
        labels, depth = still[0].copy(), still[1].copy()
        for k in moved:
            self._add(labels, depth, k, self._patch(frame, k))
        return labels, depth

    def _layers(self, frame: int) -> tuple[tuple[Array, Array], list[int]]:
        """The same for the bodies that look as they do in frame 0, and the others' indices."""
        camera = self.clip.cameras[frame]
        moved = self.clip.moved(frame, 0) | (camera is not self.clip.cameras[0])
        return self._still(camera, tuple(np.flatnonzero(~moved))), np.flatnonzero(moved).tolist()

    def _make_still(self, camera: Camera, still: tuple[int, ...]) -> tuple[Array, Array]:
        depth = hiding_depth(self.clip, camera).copy()
        depth.flat[solid_front(self.clip, camera)] = 0
        labels = np.zeros(depth.shape, np.uint8)
        for k in still:
            self._add(labels, depth, k, self._at_first(k))
        return labels, depth

    def _patch(self, frame: int, k: int) -> Patch:
        clip = self.clip
        return raster(
            clip.cameras[frame], clip.scene.shapes[k], *(part[frame, k] for part in clip.poses)
        )

    def _add(self, labels: Array, depth: Array, k: int, patch: Patch) -> None:
        ahead = patch.depth < depth.ravel()[patch.pixels]
        pixels = patch.pixels[ahead]
        labels.ravel()[pixels], depth.ravel()[pixels] = (
            self.clip.scene.bodies[k].number,
            patch.depth[ahead],
        )

    def _invented(self, frame: int, labels: Array) -> Array:
        """Flat indices of the pixels that show a part of a body which lay outside the photo."""
        clip, first, found = self.clip, self.clip.cameras[0], [np.zeros(0, int)]
        for k, body in enumerate(clip.scene.bodies if clip.photo is not None else ()):

            def in_photo(points: Array, body: Body = body) -> Array:
                return np.nan_to_num(first.project(body.placed(points) - body.offset)[0], nan=-1e3)

            if not first.contains(in_photo(body.shape.bounds)).all():
                pose = clip.poses[0][frame, k], clip.poses[1][frame, k]
                patch = raster(
                    clip.cameras[frame], body.shape, *pose, lambda hits: in_photo(hits.points)
                )
                own = labels.flat[patch.pixels] == body.number
                found.append(patch.pixels[own & ~first.contains(patch.values)])
        return np.concatenate(found)

    def masks(self, numbers: Sequence[int]) -> Iterator[Array]:
        """[H,W] bool for each frame, on these objects."""
        wanted = np.isin(np.arange(256), numbers)
        return each_frame(self.clip, lambda frame: wanted.take(self.bodies(frame)[0]))

    def nearness(self) -> Iterator[Array]:
        """[H,W] float32 from 0 to 1 for each frame: inverse depth, on one scale throughout."""
        clip = self.clip
        behind = 1 / self._background(clip.cameras[0])
        radii = np.array([shape.radius for shape in clip.scene.shapes])
        ahead = []
        for camera, positions in zip(clip.cameras, clip.poses[0], strict=True):
            pixels, depth = camera.project(positions)
            ahead += (1 / np.maximum(depth - radii, radii))[camera.contains(pixels)].tolist()
        low, high = np.percentile(behind[::8, ::8], [0.5, 99.5])
        high = max(high, np.percentile(ahead, 98) if ahead else 0, 1.05 * low)

        def scaled(depth: Array) -> Array:
            return np.clip((1 / depth - np.float32(low)) / np.float32(high - low), 0, 1)

        @lru_cache(2)
        def empty(camera: Camera) -> Array:
            nearness = scaled(self._background(camera))
            nearness.flat[solid_front(clip, camera)] = 1
            return nearness

        def picture(frame: int) -> Array:
            (labels, depth), nearness = self.bodies(frame), empty(clip.cameras[frame]).copy()
            shown = labels > 0
            nearness[shown] = scaled(depth[shown])
            return nearness

        return each_frame(clip, picture)

    def holds(self) -> Iterator[Array]:
        """[H,W] int8 a frame: 1 where the motion shows, -1 where it is invented, else 0.

        The motion shows on what has moved, and in the places that it has left.
        """
        clip, first = self.clip, self.clip.cameras[0]
        before = np.zeros(clip.size[::-1], np.uint8) if clip.labels is None else clip.labels

        def hold(frame: int) -> Array:
            camera, moved = clip.cameras[frame], np.zeros(256, bool)
            moved[clip.scene.numbers] = (clip.departure[frame] > 0) | (camera is not first)
            labels, left, outside = self.bodies(frame)[0], before, None
            if camera is not first:
                x, y = source = seen_in_first(clip, camera)
                outside = (x < 0) | (x >= first.width) | (y < 0) | (y >= first.height)
                left = looked_up(before, source)
            held = (moved.take(labels) | moved.take(left)).view(np.int8)
            if outside is not None:
                held[outside & (labels == 0)] = -1
            held.ravel()[self._invented(frame, labels)] = -1
            return held

        return each_frame(clip, hold)
