"""Draws tracks as the authors' motion videos, coloured squares on black, and as previews."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from ..common import Array, Progress
from ..kernels import Kernels
from ..render.parallel import each_frame
from ..scene.clip import Clip
from .visibility import Tracks

_KERNELS = Kernels(".marker_kernels", __package__)


def marker_colours(tracks: Tracks) -> Array:
    """[N,3] uint8 from each point's place in the frame of its birth.

    Red and green span the stream's x and y, and blue its inverse depth between two percentiles.
    """
    if not len(tracks.births):
        return np.zeros((0, 3), np.uint8)
    at_birth = tracks.births, np.arange(len(tracks.births))
    nearness = 1 / (tracks.depth[at_birth].astype(float) + 1e-10)
    values = np.column_stack([tracks.xy[at_birth], nearness])
    low, high = values.min(axis=0), values.max(axis=0)
    low[2], high[2] = np.percentile(nearness, [2, 98])
    colours = 255 * np.clip((values - low) / np.where(high > low, high - low, 1), 0, 1)
    # Tracks are float32, so what is a whole number in float64 may lie just under it.
    return np.where(high > low, colours + 1e-4, (128, 128, 127)).astype(np.uint8)


def rainbow_colours(tracks: Tracks) -> Array:
    """[N,3] uint8, from red at the top to violet at the bottom, by where each point is born."""
    y = tracks.xy[tracks.births, np.arange(len(tracks.births)), 1]
    hues = 200 * (y - y.min(initial=np.inf)) / max(np.ptp(y) if len(y) else 0, 1)
    colours = np.column_stack([hues, np.full((len(y), 2), 255)]).astype(np.uint8)
    return np.asarray(Image.frombytes("HSV", (len(y), 1), colours.tobytes()).convert("RGB"))[0]


def draw_markers(picture: Array, tracks: Tracks, colours: Array, frame: int) -> Array:
    """Onto `picture` [H,W,3], in `colours` [N,3] of its type. Nearer markers cover farther ones."""
    drawn = np.flatnonzero(tracks.shown[frame])
    order = drawn[np.argsort(-tracks.depth[frame, drawn], kind="stable")]
    draw = _KERNELS.draw_bytes if picture.dtype == np.uint8 else _KERNELS.draw_floats
    draw(order, np.asarray(tracks.xy[frame], np.float32), colours, picture)
    return picture


def marker_frames(tracks: Tracks, size: tuple[int, int]) -> Iterator[Array]:
    """[H,W,3] uint8 frames of `size` (width, height)."""
    colours = marker_colours(tracks)
    for frame in range(len(tracks.xy)):
        yield draw_markers(np.zeros((*size[::-1], 3), np.uint8), tracks, colours, frame)


def marker_video(
    clip: Clip, tracks: Tracks, progress: Progress, over: Array | None = None
) -> Array:
    """[T,H,W,3] float32 from 0 to 1: the motion video, or rainbow dots `over` a picture [H,W,3]."""
    video = np.zeros((clip.frames, *clip.size[::-1], 3), np.float32)
    colours = (marker_colours if over is None else rainbow_colours)(tracks) / np.float32(255)
    grey = (
        None
        if over is None
        else np.asarray(Image.fromarray(over).convert("L").convert("RGB")) / np.float32(255)
    )

    def draw(frame: int) -> int:
        if grey is not None:
            video[frame] = grey
        draw_markers(video[frame], tracks, colours, frame)
        return frame

    for frame in each_frame(clip, draw, lambda _: False):
        progress((frame + 1) / clip.frames)
    return video
