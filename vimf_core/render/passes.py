"""What else each frame of the draft shows: which body, how far, and what guidance should hold."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from ..common import Array
from ..geometry.camera import Camera
from ..geometry.frame import Frame
from ..scene.clip import Clip
from ..scene.scene import label_type
from ..scene.spec import MAX_BODIES
from .background import Background, looked_up
from .front import solid_front
from .parallel import each_frame

DEPTH_PERCENTILES = (0.5, 99.5)
"""Of the background's inverse depth: what the depth video shows as black, and at least as white."""
NEAREST_BODIES = 98
"""The percentile of the bodies' inverse depth, over all frames, that is at most white."""


class Passes:
    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self._background = lru_cache(4)(partial(Background, clip))
        self._occluder = lru_cache(2)(self._make_occluder)
        self._numbers = clip.scene.numbers_then_zero.astype(label_type(clip.scene.numbers))

    def view(self, frame: int) -> Frame:
        """Returns the bodies of one frame, behind the background and the front mask."""
        camera = self.clip.cameras[frame]
        return Frame(camera, self.clip.posed[frame], self._occluder(camera))

    def labels(self, frame: int) -> Array:
        """Returns [H,W] the object's number at each pixel, or 0, in their `label_type`."""
        return self._painted(self.view(frame), self._numbers)

    def masks(self, numbers: Sequence[int]) -> Iterator[Array]:
        """Yields [H,W] bool for each frame, on these objects."""
        wanted = np.isin(self._numbers, numbers)
        return each_frame(self.clip, lambda frame: self._painted(self.view(frame), wanted))

    def nearness(self) -> Iterator[Array]:
        """Yields [H,W] float32 from 0 to 1 a frame: inverse depth, on one scale throughout."""
        clip, (low, high) = self.clip, self._nearness_range()

        def scaled(depth: Array) -> Array:
            return np.clip((1 / depth - np.float32(low)) / np.float32(high - low), 0, 1)

        @lru_cache(2)
        def empty(camera: Camera) -> Array:
            nearness = scaled(self._background(camera).depth)
            nearness.flat[solid_front(clip, camera)] = 1
            return nearness

        def picture(frame: int) -> Array:
            view, nearness = self.view(frame), empty(clip.cameras[frame]).copy()
            shown = view.nearest.body >= 0
            nearness[view.window][shown] = scaled(view.nearest.depth[shown])
            return nearness

        return each_frame(clip, picture)

    def holds(self) -> Iterator[Array]:
        """Yields [H,W] int8 a frame: 1 where the motion shows, -1 where it is invented, else 0.

        The motion shows on what has moved, and in the places that it has left.
        """
        clip, first = self.clip, self.clip.cameras[0]
        before = np.zeros(clip.size[::-1], np.uint8) if clip.labels is None else clip.labels
        photo = Frame(first, clip.photographed)
        beyond = (photo.boxes[:, :2] < 0) | (photo.boxes[:, 2:] > clip.size)
        cut_off = np.asarray(beyond.any(axis=1) & (clip.photo is not None))

        def hold(frame: int) -> Array:
            camera, moved = clip.cameras[frame], np.zeros(MAX_BODIES + 1, bool)
            moved[clip.scene.numbers] = (clip.departure[frame] > 0) | (camera is not first)
            view = self.view(frame)
            labels, left, outside = self._painted(view, self._numbers), before, None
            if camera is not first:
                places = self._background(camera).places
                outside, left = ~first.contains(places + 0.5), looked_up(before, places)
            held = (moved.take(labels) | moved.take(left)).view(np.int8)
            if outside is not None:
                held[outside & (labels == 0)] = -1
            if cut_off.any():
                # What lay outside the photo has only made-up colours.
                points, pixels = view.points_shown(among=cut_off)
                held.ravel()[pixels[~first.contains(photo.locate(points)[0])]] = -1
            return held

        return each_frame(clip, hold)

    def _make_occluder(self, camera: Camera) -> Array | None:
        depth = self._background(camera).hiding_depth
        if self.clip.front is not None:
            shape = camera.height, camera.width
            depth = np.full(shape, np.inf, np.float32) if depth is None else depth.copy()
            depth.flat[solid_front(self.clip, camera)] = 0
        return depth

    def _painted(self, view: Frame, values: Array) -> Array:
        """Returns [H,W] each pixel's body's entry of `values` [K+1], whose last is for none."""
        picture = np.full(self.clip.size[::-1], values[-1])
        picture[view.window] = values.take(view.nearest.body)
        return picture

    def _nearness_range(self) -> tuple[float, float]:
        clip, ahead = self.clip, []
        radii = np.array([shape.radius for shape in clip.scene.shapes])
        for camera, posed in zip(clip.cameras, clip.posed, strict=True):
            pixels, depth = camera.project(np.array([each.centre for each in posed]))
            ahead += (1 / np.maximum(depth - radii, radii))[camera.contains(pixels)].tolist()
        behind = 1 / self._background(clip.cameras[0]).depth[::8, ::8]
        low, high = np.percentile(behind, DEPTH_PERCENTILES)
        return low, max(high, np.percentile(ahead, NEAREST_BODIES) if ahead else 0, 1.05 * low)
