"""Follows points on the bodies and the background through a clip, with exact visibility."""

from dataclasses import dataclass

import numpy as np

from ..common import Array, Progress, one_blas_thread
from ..geometry.frame import Frame
from ..geometry.posed import SurfacePoints
from ..render.background import behind_background
from ..render.front import on_front, under_front
from ..scene.clip import Clip

SURFACE_TOLERANCE = 0.002
"""A point is hidden by what lies this share of that body's radius in front of it, or more."""


@dataclass(frozen=True, eq=False)
class Tracks:
    """N points over T frames.

    Attributes:
        xy: [T,N,2] float32 pixels, NaN behind the camera.
        depth: [T,N] float32 metres.
        shown: [T,N] bool, in view and not hidden.
        objects: [N] object numbers, 0 for the background.
        births: [N] the frame that gives each its colour.
    """

    xy: Array
    depth: Array
    shown: Array
    objects: Array
    births: Array

    def select(self, points: Array) -> Tracks:
        xy, depth, shown = (part[:, points] for part in (self.xy, self.depth, self.shown))
        return Tracks(xy, depth, shown, self.objects[points], self.births[points])


@one_blas_thread()
def follow(clip: Clip, points: SurfacePoints, progress: Progress) -> Tracks:
    xy = np.empty((clip.frames, len(points.body), 2), np.float32)
    depth = np.empty(xy.shape[:2], np.float32)
    shown = np.empty(xy.shape[:2], bool)
    visibility = _Visibility(clip, points)
    for frame in range(clip.frames):
        progress(frame / clip.frames)
        repeat = clip.repeats(frame) and (xy[frame - 1], depth[frame - 1], shown[frame - 1])
        xy[frame], depth[frame], shown[frame] = repeat or visibility.at(frame)
    objects = clip.scene.numbers_then_zero[points.body]
    return Tracks(xy, depth, shown, objects, shown.argmax(axis=0))


class _Visibility:
    """Finds where N points are in a frame, and whether they show."""

    def __init__(self, clip: Clip, points: SurfacePoints) -> None:
        self.clip, self.points, self.fixed = clip, points, points.body < 0
        self.in_front = self.fixed & on_front(clip, points.coordinates)
        # Background whose depth is only guessed is behind every body, as it is in the draft.
        self.behind_all = self.fixed & (clip.backdrop is None)
        self.two_sided = ~np.array([mesh.closed for mesh in clip.meshes])[points.body]
        radii = [shape.radius for shape in clip.scene.shapes]
        self.tolerances = SURFACE_TOLERANCE * np.array(radii, np.float32)

    def at(self, frame: int) -> tuple[Array, Array, Array]:
        """Returns their pixels [N,2], their depths [N] in metres, and [N] bool."""
        clip, camera = self.clip, self.clip.cameras[frame]
        view = Frame(camera, clip.posed[frame])
        xy, depth, facing = view.locate(self.points)
        shown = camera.contains(xy) & (facing | self.two_sided)
        asked = np.flatnonzero(shown & ~self.in_front)
        hits = view.first_hit(xy.take(asked, 0))
        nearer = hits.depth < depth.take(asked) - self.tolerances.take(hits.body)
        shown[asked] = (hits.body < 0) | ~(nearer | self.behind_all.take(asked))
        if clip.backdrop is not None or clip.front is not None:
            asked = np.flatnonzero(shown & ~self.in_front)
            hidden = behind_background(clip, camera, xy[asked], depth[asked], self.fixed[asked])
            shown[asked] = ~hidden & ~under_front(clip, camera, xy[asked])
        return xy, depth, shown
