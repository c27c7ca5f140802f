"""Follows points on the bodies and the background through a clip, with exact visibility."""

from dataclasses import dataclass

import numpy as np

from ..common import Array, Progress, one_blas_thread
from ..geometry.camera import inside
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
        xy[frame], depth[frame], shown[frame] = visibility.advance(frame)
    objects = clip.scene.numbers_then_zero[points.body]
    return Tracks(xy, depth, shown, objects, shown.argmax(axis=0))


class _Visibility:
    """Finds where N points are in one frame after another, and whether they show."""

    latest: tuple[Array, Array, Array]
    """What `advance` last returned. Frame 0 changes everything, and so never reads it."""

    def __init__(self, clip: Clip, points: SurfacePoints) -> None:
        self.clip, self.points, self.fixed = clip, points, points.body < 0
        self.in_front = self.fixed & on_front(clip, points.coordinates)
        # Background whose depth is only guessed is behind every body, as it is in the draft.
        self.behind_all = self.fixed & (clip.backdrop is None)
        self.two_sided = ~np.array([mesh.closed for mesh in clip.meshes])[points.body]
        radii = [shape.radius for shape in clip.scene.shapes]
        self.tolerances = SURFACE_TOLERANCE * np.array(radii, np.float32)
        self.boxes = np.zeros((len(radii), 4), np.float32)

    def advance(self, frame: int) -> tuple[Array, Array, Array]:
        """Returns their pixels [N,2], their depths [N] in metres, and [N] bool."""
        if not (changed := self.clip.changes(frame)).any():
            return self.latest
        view = Frame(self.clip.cameras[frame], self.clip.posed[frame])
        xy, depth, facing = view.locate(self.points)
        shown = view.camera.contains(xy) & (facing | self.two_sided)
        asked = shown & ~self.in_front
        if not changed.all():
            # Away from where the bodies that moved are and were, all stays as it was.
            boxes = np.concatenate([self.boxes[changed], view.boxes[changed]])
            low, high = boxes[:, :2].min(axis=0) - 1, boxes[:, 2:].max(axis=0) + 1
            near = inside(xy - low, tuple(high - low))
            shown &= near | self.latest[2]
            asked &= near
        asked = np.flatnonzero(asked)
        shown[asked] = self._uncovered(view, asked, xy.take(asked, 0), depth.take(asked))
        self.boxes, self.latest = view.boxes, (xy, depth, shown)
        return self.latest

    def _uncovered(self, view: Frame, which: Array, xy: Array, depth: Array) -> Array:
        """Returns [M] bool for the points `which` [M], at these pixels [M,2] and depths [M]."""
        clip, camera, hits = self.clip, view.camera, view.first_hit(xy)
        nearer = hits.depth < depth - self.tolerances.take(hits.body)
        shown = (hits.body < 0) | ~(nearer | self.behind_all.take(which))
        if clip.backdrop is not None or clip.front is not None:
            left = np.flatnonzero(shown)
            hidden = behind_background(clip, camera, xy[left], depth[left], self.fixed[which[left]])
            shown[left] = ~hidden & ~under_front(clip, camera, xy[left])
        return np.asarray(shown)
