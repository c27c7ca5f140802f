"""Follows points on the bodies and the background through a clip, with exact visibility."""

from dataclasses import dataclass

import numpy as np

from ..common import Array, Progress, apply, dot, length, one_blas_thread, unit
from ..geometry.rays import cast
from ..render.background import behind_background
from ..render.front import on_front, under_front
from ..scene.clip import Clip

SURFACE_TOLERANCE = 0.002
"""A point is hidden by what lies this share of that body's radius in front of it, or more."""
GRAZING = 0.1
"""The cosine under which a normal does not tell whether a convex body hides its own point."""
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
def follow(
    clip: Clip, bodies: Array, points: Array, progress: Progress, normals: Array | None = None
) -> Tracks:
    """Tracks for points [N,3] in the axes of `bodies` [N]; body -1 is the world itself.

    Their `normals` [N,3], or 0, save most rays on convex bodies.
    """
    xy = np.empty((clip.frames, len(points), 2), np.float32)
    depth = np.empty(xy.shape[:2], np.float32)
    shown = np.empty(xy.shape[:2], bool)
    sight = _Sight(clip, bodies, points, 0 * points if normals is None else normals)
    for frame in range(clip.frames):
        progress(frame / clip.frames)
        if not clip.repeats(frame):
            sight.advance(frame)
        xy[frame], depth[frame] = sight.xy, sight.depth
        shown[frame] = sight.open & (sight.hiders == 0)
    return Tracks(xy, depth, shown, clip.scene.numbers_then_zero[bodies], shown.argmax(axis=0))


class _Sight:
    """What one frame shows of N points. The next only looks again at what has moved.

    Attributes:
        open: [N] bool, in the picture, and not behind the background, the front or its own body.
        hidden: [K,N] bool, that body, maybe its own, lies between the point and the camera.
        hiders: [N] how many do.
        facing: [N] the point's own body if that cannot hide it, or else -1.
    """

    def __init__(self, clip: Clip, bodies: Array, points: Array, normals: Array) -> None:
        self.clip, self.bodies, self.points, self.world = clip, bodies, points, points.copy()
        # Background whose depth is only guessed is behind every body, as it is in the draft.
        self.guessed = (bodies < 0) & (clip.backdrop is None)
        self.ahead = (bodies < 0) & on_front(clip, points)
        count, convex = len(points), np.zeros(len(clip.scene.bodies) + 1, bool)
        for k in np.unique(bodies[normals.any(axis=1)]):
            shape = clip.scene.shapes[k]
            convex[k] = shape.kind != "mesh" or (shape.mesh.is_watertight and not shape.hollow)
        self.normals, self.facing = normals * convex[bodies, None], np.full(count, -1)
        self.xy, self.depth = np.zeros((count, 2), np.float32), np.zeros(count, np.float32)
        self.open, self.hiders = np.zeros(count, bool), np.zeros(count, np.int16)
        self.hidden = np.zeros((len(clip.scene.bodies), count), bool)
        self.corners = np.array([shape.bounds for shape in clip.scene.shapes])

    def advance(self, frame: int) -> None:
        clip, camera = self.clip, self.clip.cameras[frame]
        positions, rotations = (part[frame] for part in clip.poses)
        anew = not frame or camera is not clip.cameras[frame - 1]
        changed = np.append(clip.moved(frame, frame - 1) | anew, anew)
        moved = np.flatnonzero(changed[self.bodies])
        self._place(frame, moved)
        self.hidden[:, moved], self.hiders[moved] = False, 0

        outlines = camera.project(self.corners @ rotations.swapaxes(1, 2) + positions[:, None])[0]
        lows = np.nan_to_num(outlines.min(axis=1) - 1, nan=-np.inf).astype(np.float32)
        highs = np.nan_to_num(outlines.max(axis=1) + 1, nan=np.inf).astype(np.float32)
        exposed = self.open & ~self.ahead
        groups = [
            (each, *self.xy[each].T.copy())
            for each in (moved[exposed[moved]], np.flatnonzero(exposed))
        ]
        for k, shape in enumerate(clip.scene.shapes):
            if changed[k] and not anew:
                self.hiders -= self.hidden[k]
                self.hidden[k] = False
            (asked, x, y), (left, top), (right, bottom) = groups[int(changed[k])], lows[k], highs[k]
            asked = asked[(x > left) & (x < right) & (y > top) & (y < bottom)]
            if len(asked := asked[self.facing[asked] != k]):
                rays = self.world[asked] - camera.position
                hits = cast(shape, positions[k], rotations[k], camera.position, rays)
                before, asked = (1 - hits.distance) * length(rays[hits.rays]), asked[hits.rays]
                asked = asked[(before > SURFACE_TOLERANCE * shape.radius) | self.guessed[asked]]
                self.hidden[k, asked] = True
                self.hiders[asked] += 1

    def _place(self, frame: int, moved: Array) -> None:
        clip, camera = self.clip, self.clip.cameras[frame]
        positions, rotations = (part[frame] for part in clip.poses)
        attached = moved[self.bodies[moved] >= 0]
        owners = self.bodies[attached]
        self.world[attached] = apply(rotations[owners], self.points[attached]) + positions[owners]
        pixels, self.depth[moved] = camera.project(self.world[moved])
        self.xy[moved] = np.clip(pixels, -FAR_OFF, FAR_OFF)
        self.open[moved] = camera.contains(self.xy[moved])
        eyes = apply(rotations.swapaxes(1, 2), camera.position - positions)
        cosine = dot(self.normals[attached], unit(eyes[owners] - self.points[attached]))
        self.facing[attached] = np.where(cosine > GRAZING, owners, -1)
        self.open[attached[cosine < -GRAZING]] = False
        asked = moved[self.open[moved] & ~self.ahead[moved]]
        pixels, own = self.xy[asked], self.bodies[asked] < 0
        covered = behind_background(clip, camera, pixels, self.depth[asked], own)
        self.open[asked] = ~covered & ~under_front(clip, camera, pixels)
