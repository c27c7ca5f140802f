"""What else each frame of the draft shows: which body, how far, and what to hold."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from ..common import Array
from ..scene.clip import Clip
from ..scene.rays import Hits
from ..scene.scene import Body
from .background import background_depth, hiding_depth, looked_up, seen_in_first
from .frames import each_frame
from .front import solid_front
from .raster import raster


class Passes:
    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self._hiding = lru_cache(2)(partial(hiding_depth, clip))
        self._background = lru_cache(2)(partial(background_depth, clip))

    def bodies(self, frame: int) -> tuple[Array, Array, Array]:
        """For each pixel [H,W]: the object's number or 0, its depth (m), and if it is invented.

        Invented is a part that lay outside the photo's frame.
        """
        clip, camera = self.clip, self.clip.cameras[frame]
        depth = self._hiding(camera).copy()
        depth.flat[solid_front(clip, camera)] = 0
        labels, invented = np.zeros(depth.shape, np.uint8), np.zeros(depth.shape, bool)
        for body, position, rotation in zip(
            clip.scene.bodies, *(part[frame] for part in clip.poses), strict=True
        ):

            def in_photo(hits: Hits, body: Body = body) -> Array:
                return np.nan_to_num(
                    clip.cameras[0].project(body.placed(hits.points) - body.offset)[0], nan=-1e3
                )

            patch = raster(camera, body.shape, position, rotation, in_photo)
            patch = patch.select(patch.depth < depth.flat[patch.pixels])
            labels.flat[patch.pixels], depth.flat[patch.pixels] = body.number, patch.depth
            invented.flat[patch.pixels] = ~clip.cameras[0].contains(patch.values) & (
                clip.photo is not None
            )
        return labels, depth, invented

    def masks(self, numbers: Sequence[int]) -> Iterator[Array]:
        """[H,W] bool for each frame, on these objects."""
        wanted = np.isin(np.arange(256), numbers)
        return each_frame(self.clip, lambda frame: wanted[self.bodies(frame)[0]])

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

        def picture(frame: int) -> Array:
            labels, depth, _ = self.bodies(frame)
            depth = np.where(labels > 0, depth, self._background(clip.cameras[frame]))
            depth.flat[solid_front(clip, clip.cameras[frame])] = 1 / high
            return np.clip((1 / depth - np.float32(low)) / np.float32(high - low), 0, 1)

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
            labels, _, invented = self.bodies(frame)
            left = before
            if camera is not first:
                x, y = source = seen_in_first(clip, camera)
                outside = (x < 0) | (x >= first.width) | (y < 0) | (y >= first.height)
                left, invented = looked_up(before, source), invented | (outside & (labels == 0))
            return np.where(invented, np.int8(-1), moved[labels] | moved[left])

        return each_frame(clip, hold)
