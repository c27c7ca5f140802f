"""Follows points on the bodies and the background through a clip, with exact visibility."""

from dataclasses import dataclass

import numpy as np

from ..common import Array, Progress, apply, length, one_blas_thread
from ..scene.clip import Clip
from ..scene.rays import cast
from .background import behind_background
from .front import on_front, under_front

SURFACE_TOLERANCE = 0.002
"""A point is hidden by what lies this share of that body's radius in front of it, or more."""
FAR_OFF = 30_000.0
"""Pixels. A point that passes beside the camera gets no further off screen than this."""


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

    def select(self, points: Array) -> "Tracks":
        xy, depth, shown = (part[:, points] for part in (self.xy, self.depth, self.shown))
        return Tracks(xy, depth, shown, self.objects[points], self.births[points])


@one_blas_thread()
def follow(clip: Clip, bodies: Array, points: Array, progress: Progress) -> Tracks:
    """Tracks for points [N,3] in the axes of `bodies` [N]; body -1 is the world itself."""
    positions, rotations = clip.poses
    xy = np.empty((clip.frames, len(points), 2), np.float32)
    depth = np.empty(xy.shape[:2], np.float32)
    shown = np.empty(xy.shape[:2], bool)
    attached = np.flatnonzero(bodies >= 0)
    guessed, ahead = (bodies < 0) & (clip.backdrop is None), (bodies < 0) & on_front(clip, points)
    owners, world = bodies[attached], points.copy()
    for frame, camera in enumerate(clip.cameras):
        progress(frame / clip.frames)
        if clip.repeats(frame):
            xy[frame], depth[frame], shown[frame] = (
                xy[frame - 1],
                depth[frame - 1],
                shown[frame - 1],
            )
            continue
        world[attached] = (
            apply(rotations[frame, owners], points[attached]) + positions[frame, owners]
        )
        xy[frame], depth[frame] = camera.project(world)
        np.clip(xy[frame], -FAR_OFF, FAR_OFF, out=xy[frame])
        shown[frame] = camera.contains(xy[frame])
        in_view = np.flatnonzero(shown[frame] & ~ahead)
        shown[frame] &= ahead
        pixels, own = xy[frame, in_view], bodies[in_view] < 0
        covered = behind_background(clip, camera, pixels, depth[frame, in_view], own)
        in_view = in_view[~covered & ~under_front(clip, camera, pixels)]
        shown[frame, in_view] = ~_hidden(clip, frame, world[in_view], guessed[in_view])
    return Tracks(xy, depth, shown, clip.scene.numbers_then_zero[bodies], shown.argmax(axis=0))


def _hidden(clip: Clip, frame: int, points: Array, guessed: Array) -> Array:
    """[N] bool: a body, maybe its own, lies between the camera and the world point [N,3].

    Background whose depth is only `guessed` [N] is behind every body, as it is in the draft.
    """
    eye = clip.cameras[frame].position
    rays = points - eye
    hidden = np.zeros(len(points), bool)
    for k, shape in enumerate(clip.scene.shapes):
        hits = cast(shape, clip.poses[0][frame, k], clip.poses[1][frame, k], eye, rays)
        ahead = (1 - hits.distance) * length(rays[hits.rays])
        hidden[hits.rays[(ahead > SURFACE_TOLERANCE * shape.radius) | guessed[hits.rays]]] = True
    return hidden
