"""Writes frames as H.264, with the settings of the authors' motion videos."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from threading import Lock

import av

from ..common import Array

_STDERR = 2
_STDERR_LOCK = Lock()


def write_mp4(path: Path, frames: Iterable[Array], size: tuple[int, int], fps: float) -> None:
    """`frames` are [H,W,3] uint8, and `size` is their width and height."""
    with av.open(str(path), "w", "mp4") as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height = size
        codec.pix_fmt = "yuv420p"
        codec.thread_type = "FRAME"
        # The conversion from RGB is BT.601. Untagged, players would take a large video for BT.709.
        codec.colorspace = 6
        for frame in frames:
            container.mux(_encoded(stream, av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(_encoded(stream, None))


def _encoded(stream: av.VideoStream, frame: av.VideoFrame | None) -> list[av.Packet]:
    """Returns the packets that are ready; None asks for all that are left."""
    try:
        with _stderr_muted():
            return stream.encode(frame)
    except (av.error.ExternalError, av.error.BlockingIOError) as error:
        # x264 gives no reason. Our settings are valid, so it got no buffer or no thread.
        raise MemoryError(
            f"There is not enough memory to encode {stream.width}x{stream.height} pixels."
        ) from error


@contextmanager
def _stderr_muted() -> Iterator[None]:
    """x264 prints each allocation that fails straight to the console, past FFmpeg's logging."""
    with _STDERR_LOCK, open(os.devnull, "wb") as nowhere, ExitStack() as restore:
        with suppress(OSError):  # A program without a console has nothing to mute.
            console = os.dup(_STDERR)
            restore.callback(os.close, console)
            restore.callback(os.dup2, console, _STDERR)
            os.dup2(nowhere.fileno(), _STDERR)
        yield
