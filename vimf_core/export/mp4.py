"""Writes frames as H.264, with the settings of the authors' motion videos."""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from ..common import Array
from ..console import stderr_muted
from ..geometry.rays import Window
from ..lazy_imports import cv2
from ..render.parallel import frames_at_once

SMALL = {"preset": "veryfast", "crf": "18"}
QUICK = {"preset": "ultrafast", "qp": "16"}
"""x264's options. The second are as exact, take a sixth of the time, and make larger files."""
CHROMA = np.array([(-37.797, -74.203, 112), (112, -93.786, -18.214)]) / 255
"""BT.601's Cb and Cr from red, green and blue, about their middle of 128."""


def write_mp4(
    path: Path,
    frames: Iterable[Array],
    size: tuple[int, int],
    fps: float,
    options: Mapping[str, str] = SMALL,
) -> None:
    """`frames` are [H,W,3] uint8, and `size` is their width and height, which are even."""
    write_updates(path, _with_changes(frames, size), size, fps, options)


def write_updates(
    path: Path,
    updates: Iterable[tuple[Array, Window]],
    size: tuple[int, int],
    fps: float,
    options: Mapping[str, str],
) -> None:
    """The same for frames that each come with the window in which they differ from the last."""
    with av.open(str(path), "w", "mp4") as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, dict(options))
        codec = stream.codec_context
        codec.width, codec.height = size
        codec.pix_fmt = "yuv420p"
        codec.thread_type = "FRAME"
        # Each thread holds frames of its own, and what makes the frames needs cores too.
        codec.thread_count = frames_at_once(size) // 2 or 1
        # The conversion from RGB is BT.601. Untagged, players would take a large video for BT.709.
        codec.colorspace = 6
        for planes in _in_yuv(updates, size):
            container.mux(_encoded(stream, av.VideoFrame.from_numpy_buffer(planes, "yuv420p")))
        container.mux(_encoded(stream, None))


def _with_changes(frames: Iterable[Array], size: tuple[int, int]) -> Iterator[tuple[Array, Window]]:
    """Adds to each frame the window in which it differs from the one before, or from black."""
    before = np.zeros((*size[::-1], 3), np.uint8)
    for frame in map(np.ascontiguousarray, frames):
        differences = cv2.absdiff(frame, before).reshape(len(frame), -1)
        left, top, width, height = cv2.boundingRect(differences)
        window = np.s_[top : top + height, left // 3 : -(-(left + width) // 3)]
        before[window] = frame[window]
        yield frame, window


def _in_yuv(updates: Iterable[tuple[Array, Window]], size: tuple[int, int]) -> Iterator[Array]:
    """Yields one array [3H/2,W] again and again, in which it converts what has changed.

    OpenCV converts three times as fast as FFmpeg, but takes one pixel's colour for four.
    """
    width, height = size
    planes = cv2.cvtColor(np.zeros((height, width, 3), np.uint8), cv2.COLOR_RGB2YUV_I420)
    chroma = planes[height:].reshape(2, height // 2, width // 2)
    to_chroma = np.column_stack([np.vstack([CHROMA, CHROMA[0]]), [128] * 3])
    for frame, window in updates:
        halved = [slice(side.start // 2, (side.stop + 1) // 2) for side in window]
        even = tuple(slice(2 * side.start, 2 * side.stop) for side in halved)
        if (part := frame[even]).size:
            planes[even] = cv2.cvtColor(part, cv2.COLOR_RGB2YUV_I420)[: len(part)]
            half = cv2.resize(part, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            chroma[:, *halved] = cv2.split(cv2.transform(half, to_chroma))[:2]
        yield planes


def _encoded(stream: av.VideoStream, frame: av.VideoFrame | None) -> list[av.Packet]:
    """Returns the packets that are ready; None asks for all that are left."""
    try:
        # x264 prints each allocation that fails.
        with stderr_muted():
            return stream.encode(frame)
    except (av.error.ExternalError, av.error.BlockingIOError) as error:
        # x264 gives no reason. Our settings are valid, so it got no buffer or no thread.
        raise MemoryError(
            f"There is not enough memory to encode {stream.width}x{stream.height} pixels."
        ) from error
