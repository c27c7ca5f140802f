"""Tells whether a clip's frames show what a push did."""

from collections.abc import Sequence

import numpy as np

from ..common import Array
from ..geometry.camera import Camera
from .rollout import Rollout
from .verdict import Verdict
from .video_models import Lengths

IN_VIEW = 0.3
"""A body is in view while its centre is less than this many of its radii outside the frame."""


def in_view(camera: Camera, positions: Array, radii: Array | float, by: float = IN_VIEW) -> Array:
    """Returns [...] bool: whether bodies at `positions` [...,3] are under `by` radii off screen."""
    pixels, depth = camera.project(positions)
    margin = by * radii * camera.focal[0] / np.maximum(depth, radii + 1e-30)
    half = np.divide((camera.width, camera.height), 2)
    return np.asarray((np.abs(pixels - half) < half + margin[..., None]).all(axis=-1))


def unshown(
    verdict: Verdict, rollout: Rollout, times: Array, cameras: Sequence[Camera], lengths: Lengths
) -> str | None:
    """Returns why frames at `times` [T] do not show a push that was met, with the cure."""
    end, start = float(times[-1]), verdict.push.at_s
    if verdict.done_time > end + 1e-9:
        cure = "set 'time_scale' to auto (0 on a node), or raise 'frames'"
        if end:
            needed = lengths.spanning((len(times) - 1) * verdict.end_time / end)
            cure = f"raise 'time_scale', or 'frames' to {needed}"
        if start >= end:
            return (
                f"it starts at {start:.3g} s, and the clip ends at {end:.3g} s; "
                f"start it sooner, or {cure}"
            )
        return f"it takes until {verdict.done_time:.3g} s, and the clip ends at {end:.3g} s; {cure}"
    scene, frame = rollout.scene, int(np.abs(times - verdict.key_time).argmin())
    place = rollout.sample(np.array([verdict.key_time]))[0][0, scene.index(verdict.body.number)]
    photo, first, then = (
        in_view(camera, place, verdict.body.shape.radius)
        for camera in (scene.camera, cameras[0], cameras[frame])
    )
    if then:
        return None
    if first:
        return "the moving camera has lost it by then; lower 'dolly' or 'pan_deg'"
    if photo:
        return "the clip's crop leaves it out; give the video the photo's aspect"
    return "it happens outside the picture; start it sooner, or choose a goal that is in view"
