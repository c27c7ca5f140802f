"""Writes frames as H.264, with the settings of the authors' motion videos."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from ..common import Array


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
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
