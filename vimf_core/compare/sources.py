"""Traces each pixel of a frame back along the surface tracks: to the photo, and by one frame."""

from typing import NamedTuple

import numpy as np

from ..common import Array
from ..geometry.frame import Frame, at_pixels
from ..lazy_imports import cv2
from ..render.background import Background, looked_up
from ..render.passes import Passes
from ..render.windows import grown
from ..scene.clip import Clip

HIDDEN_BEHIND = 0.15
"""The photo hides a point that lies this share of its body's radius behind what it shows there."""
STRETCH = (2.5, 4.0)
"""A surface that is magnified between these factors, against the photo, fades out."""


class Sources(NamedTuple):
    """Where the pixels of one frame come from.

    Attributes:
        photographed: [H,W] float32 from 0 to 1, how well the photo shows this surface. It is 0 on
            hidden sides and on the places that objects leave, which the draft makes up.
        before: [H,W,2] float32, where the frame before has it, with centres at whole numbers.
    """

    photographed: Array
    before: Array


class Tracer:
    def __init__(self, clip: Clip) -> None:
        assert clip.labels is not None
        self.clip, self.labels, self.passes = clip, clip.labels, Passes(clip)
        self.photo = Frame(clip.cameras[0], clip.photographed)
        self.photo_depth = self.photo.depth()
        self.grid = own_places(clip.size)
        self.radii = np.array([shape.radius for shape in clip.scene.shapes])

    def at(self, frame: int) -> Sources:
        clip, camera, first = self.clip, self.clip.cameras[frame], self.clip.cameras[0]
        drawn = (clip.departure[frame] > 0) | (camera is not first)
        vacated = grown(np.isin(self.labels, clip.scene.numbers[drawn]), 1)
        places, before = self.grid.copy(), self.grid.copy()
        if camera is first:
            shown = ~vacated
        else:
            places = Background(clip, camera).places.copy()
            before += places - Background(clip, clip.cameras[max(frame - 1, 0)]).places
            shown = first.contains(places + 0.5) & (looked_up(vacated.view(np.uint8), places) == 0)
        view = self.passes.view(frame)
        points, pixels = view.points_shown(drawn)
        sources, depth = self.photo.locate(points)
        front = at_pixels(self.photo_depth, sources) + HIDDEN_BEHIND * self.radii[points.body]
        own = at_pixels(self.labels, sources) == clip.scene.numbers[points.body]
        facing = self.photo.faces_camera(points) == view.faces_camera(points)
        shown.ravel()[pixels] = first.contains(sources) & own & facing & (depth < front)
        places.reshape(-1, 2)[pixels] = np.nan_to_num(sources) - 0.5
        earlier = self.passes.view(max(frame - 1, 0)).locate(points)[0]
        before.reshape(-1, 2)[pixels] = np.nan_to_num(earlier) - 0.5
        return Sources(shown * _unstretched(places), before)


def own_places(size: tuple[int, int]) -> Array:
    """Returns [H,W,2] float32 each pixel's own x and y, in a picture of this width and height."""
    return np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size)))


def _unstretched(places: Array) -> Array:
    """Returns [H,W] float32 from 0 to 1, by the least singular value of a map's Jacobian."""
    (a, c), (b, d) = (
        cv2.split(cv2.Sobel(places, cv2.CV_32F, *order, scale=1 / 8)) for order in ((1, 0), (0, 1))
    )
    least = np.abs(cv2.magnitude(a + d, c - b) - cv2.magnitude(a - d, c + b)) / 2
    # OpenCV mirrors the picture's sides, which flattens the map there.
    least = np.pad(least[1:-1, 1:-1], 1, "edge")
    return ramp(least, 1 / STRETCH[1], 1 / STRETCH[0])


def ramp(values: Array, zero: float, one: float) -> Array:
    """Returns 0 at the first limit and 1 at the second, and holds those beyond."""
    return np.asarray(np.clip((values - zero) / (one - zero), 0, 1))
