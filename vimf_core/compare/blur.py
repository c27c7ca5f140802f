"""Measures a video's blur: the softness of all its frames, and the shutter angle of its motion."""

from collections.abc import Callable

import numpy as np

from ..common import Array, Progress, length, no_progress
from ..geometry.frame import Frame
from ..motion.draft import draft_frames
from ..render.layer import Shader
from ..render.windows import grown
from ..scene.clip import Clip
from .agreement import BROAD, FINE, band, blurred, flow_to, grey, laid
from .resizing import thinned_clip
from .sources import own_places

SOFTNESSES = np.arange(0, 3.01, 0.25)
"""The sigmas that are tried, in pixels."""
SHUTTERS_DEG = range(0, 361, 40)
TRIED_FRAMES = 4
TELLING_SPEED = 10.0
"""The shutter is fitted on the frames in which things move closest to this many pixels a frame."""
LEAST_FIT = 0.7
"""A lower correlation tells nothing of the shutter, since the object is not there."""


def softnesses(
    clip: Clip, frame_at: Callable[[int], Array], progress: Progress
) -> tuple[float, float]:
    """Returns the sigmas in pixels by which a video is softer than the draft: at first, and later.

    A model is given the first frame, and so keeps that sharper. Of the others the sharpest counts,
    since a change of focus is the model's own. `frame_at` gives a frame in the clip's pixels.
    """
    step = max((clip.frames - 1) // TRIED_FRAMES, 1)
    first, *later = (
        _softness(frame_at(n * step).astype(np.float32), draft.astype(np.float32))
        for n, draft in enumerate(draft_frames(thinned_clip(clip, step), progress))
    )
    return first, min(later)


def _softness(frame: Array, draft: Array) -> float:
    """Returns the sigma in pixels that makes a draft [h,w,3] float32 as soft as a video's frame."""
    grid = own_places(frame.shape[1::-1])
    flow = flow_to(frame, blurred(draft, 1), grid, np.zeros_like(grid))
    own, sharp = _detail(frame), _detail(laid(draft, grid + flow))
    return float(SOFTNESSES[np.argmax([_fit(own, blurred(sharp, each)) for each in SOFTNESSES])])


def shutter_deg(clip: Clip, frame_at: Callable[[int], Array], sigma: float) -> float:
    """Returns the shutter angle that best explains a video, or the clip's own if none does.

    `frame_at` gives a frame [h,w,3] uint8 in the clip's pixels, and `sigma` is its softness.
    """
    shader, grid = Shader(clip, clip.moves, no_progress), own_places(clip.size)
    fits = []
    for t in _telling_frames(clip):
        picture, view = frame_at(t), Frame(clip.cameras[t], clip.posed[t])
        inside = ~grown(~np.append(clip.moves, False)[view.index()], 2)
        view = Frame(view.camera, view.bodies, only=np.flatnonzero(clip.moves))
        drafts = []
        for angle in SHUTTERS_DEG:
            half = angle / 720 * clip.time_scale / clip.fps
            opens, closes = clip.posed_at(clip.times[t] + np.array([-half, half]))
            shader.layer(view, (opens, closes)).lay_over(drawn := picture.copy())
            drafts.append(blurred(drawn.astype(np.float32), sigma))
        own = picture.astype(np.float32)
        places = grid + flow_to(own, drafts[len(drafts) // 2], grid, np.zeros_like(grid))
        detail = _detail(own)[inside]
        fits.append([_fit(detail, _detail(laid(each, places))[inside]) for each in drafts])
    good = [each for each in fits if max(each) > LEAST_FIT]
    return SHUTTERS_DEG[np.sum(good, axis=0).argmax()] if good else clip.shutter_deg


def _telling_frames(clip: Clip) -> list[int]:
    speeds = {}
    for t, camera in list(enumerate(clip.cameras))[1:]:
        before, now = (
            camera.project(np.vstack([p.probes for p in clip.posed[at]]))[0] for at in (t - 1, t)
        )
        steps = length(now - before)[camera.contains(now)]
        if len(steps := steps[steps > 1]):
            speeds[t] = abs(np.log(np.median(steps) / TELLING_SPEED))
    return sorted(speeds, key=speeds.__getitem__)[:TRIED_FRAMES]


def _detail(picture: Array) -> Array:
    return band(grey(picture), FINE, BROAD)


def _fit(first: Array, second: Array) -> float:
    """Returns the correlation of two bands."""
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1))
