"""Draws tracks as the authors' motion videos, coloured squares on black, and as previews."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from ..common import Array, Progress
from ..geometry.rays import Window
from ..kernels import Kernels
from ..render.parallel import each_frame
from ..scene.clip import Clip
from .visibility import Tracks

MARKER_REACH = 2
"""A marker covers this many pixels on each side of its centre."""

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


def draw_markers(
    picture: Array, tracks: Tracks, colours: Array, frame: int, window: Window | None = None
) -> Array:
    """Onto `picture` [H,W,3], in `colours` [N,3] of its type. Nearer markers cover farther ones."""
    drawn = np.flatnonzero(tracks.shown[frame])
    order = drawn[np.argsort(-tracks.depth[frame, drawn], kind="stable")]
    draw = _KERNELS.draw_bytes if picture.dtype == np.uint8 else _KERNELS.draw_floats
    rows, columns = window or np.s_[0 : picture.shape[0], 0 : picture.shape[1]]
    box = columns.start, rows.start, columns.stop, rows.stop
    draw(order, np.asarray(tracks.xy[frame], np.float32), colours, box, picture)
    return picture


def marker_frames(tracks: Tracks, size: tuple[int, int]) -> Iterator[Array]:
    """[H,W,3] uint8 frames of `size` (width, height)."""
    return (picture.copy() for picture, _ in marker_updates(tracks, size))


def marker_updates(tracks: Tracks, size: tuple[int, int]) -> Iterator[tuple[Array, Window]]:
    """Yields one picture [H,W,3] uint8 for every frame, with the window that it has redrawn."""
    picture, colours = np.zeros((*size[::-1], 3), np.uint8), marker_colours(tracks)
    for frame in range(len(tracks.xy)):
        window = _changed_window(tracks, frame, size)
        if picture[window].size:
            picture[window] = 0
            draw_markers(picture, tracks, colours, frame, window)
        yield picture, window


def _changed_window(tracks: Tracks, frame: int, size: tuple[int, int]) -> Window:
    """Returns the window around the markers that differ from the frame before."""
    if not frame:
        return np.s_[0 : size[1], 0 : size[0]]
    pair = slice(frame - 1, frame + 1)
    xy, depth, shown = tracks.xy[pair], tracks.depth[pair], tracks.shown[pair]
    moved = xy[0] != xy[1]
    differs = moved[:, 0] | moved[:, 1] | (depth[0] != depth[1]) | (shown[0] != shown[1])
    changed = np.flatnonzero(shown & differs)
    if not len(changed):
        return np.s_[0:0, 0:0]
    columns, rows = (
        slice(max(round(at.min()) - MARKER_REACH, 0), min(round(at.max()) + MARKER_REACH + 1, side))
        for at, side in zip(xy.reshape(-1, 2).take(changed, 0).T, size, strict=True)
    )
    return rows, columns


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
