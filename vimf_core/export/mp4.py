"""Writes frames as H.264, with the settings of the authors' motion videos."""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from ..common import Array
from ..console import stderr_muted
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
        for planes in _in_yuv(frames, size):
            container.mux(_encoded(stream, av.VideoFrame.from_numpy_buffer(planes, "yuv420p")))
        container.mux(_encoded(stream, None))


def _in_yuv(frames: Iterable[Array], size: tuple[int, int]) -> Iterator[Array]:
    """Yields one array [3H/2,W] again and again, in which it converts the rows that changed.

    OpenCV converts three times as fast as FFmpeg, but takes one pixel's colour for four.
    """
    width, height = size
    before = np.zeros((height, width, 3), np.uint8)
    planes = cv2.cvtColor(before, cv2.COLOR_RGB2YUV_I420)
    chroma = planes[height:].reshape(2, height // 2, width // 2)
    to_chroma = np.column_stack([np.vstack([CHROMA, CHROMA[0]]), [128] * 3])
    for frame in map(np.ascontiguousarray, frames):
        new, old = (each.reshape(height // 2, -1).view(np.uint32) for each in (frame, before))
        if len(pairs := np.flatnonzero((new != old).any(axis=1))):
            first, end = pairs[0], pairs[-1] + 1
            before[2 * first : 2 * end] = band = frame[2 * first : 2 * end]
            planes[2 * first : 2 * end] = cv2.cvtColor(band, cv2.COLOR_RGB2YUV_I420)[: len(band)]
            half = cv2.resize(band, (width // 2, len(band) // 2), interpolation=cv2.INTER_AREA)
            chroma[:, first:end] = cv2.split(cv2.transform(half, to_chroma))[:2]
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
