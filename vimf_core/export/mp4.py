"""Writes frames as H.264, with the settings of the authors' motion videos."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from ..common import Array
from ..console import stderr_muted
from ..lazy_imports import cv2
from ..render.parallel import frames_at_once

SMALL, QUICK = "veryfast", "ultrafast"
"""x264's presets. The second is as exact, takes a third of the time, and makes larger files."""
CHROMA = np.array([(-37.797, -74.203, 112), (112, -93.786, -18.214)]) / 255
"""BT.601's Cb and Cr from red, green and blue, about their middle of 128."""


def write_mp4(
    path: Path, frames: Iterable[Array], size: tuple[int, int], fps: float, preset: str = SMALL
) -> None:
    """`frames` are [H,W,3] uint8, and `size` is their width and height, which are even."""
    with av.open(str(path), "w", "mp4") as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"crf": "18", "preset": preset})
        codec = stream.codec_context
        codec.width, codec.height = size
        codec.pix_fmt = "yuv420p"
        codec.thread_type = "FRAME"
        # Each thread holds frames of its own, and what makes the frames needs cores too.
        codec.thread_count = frames_at_once(size) // 2 or 1
        # The conversion from RGB is BT.601. Untagged, players would take a large video for BT.709.
        codec.colorspace = 6
        for frame in frames:
            container.mux(_encoded(stream, _in_yuv(frame)))
        container.mux(_encoded(stream, None))


def _in_yuv(frame: Array) -> av.VideoFrame:
    """OpenCV converts three times as fast as FFmpeg, but takes one pixel's colour for four."""
    planes, (height, width) = cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420), frame.shape[:2]
    half = cv2.resize(frame, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    means = cv2.transform(half, np.column_stack([np.vstack([CHROMA, CHROMA[0]]), [128] * 3]))
    planes[height:].reshape(2, -1)[:] = means.reshape(-1, 3).T[:2]
    return av.VideoFrame.from_numpy_buffer(planes, "yuv420p")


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
