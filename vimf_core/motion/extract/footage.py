"""Reads a video file upright, at an even rate, and in a size and length that Wan takes."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from PIL import Image

from ...common import Array, InputError, Progress
from ...scene.spec import MAX_FRAMES, MAX_SIDE, MAX_VIDEO_PIXELS
from ...scene.video_models import WAN_5B, WAN_LENGTHS, VideoModel
from .hdr import HDR_TRANSFERS, tone_mapped

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".3gp", ".mpg", ".ogv", ".gif")
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,ogg,gif"
"""None of these can name further files or addresses to open, as a playlist can."""
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__[:2]) < 19 else {}
"""Before PyAV 19, which has no such option, a title that is not UTF-8 would stop the reading."""
LARGEST_SOURCE = 8192 * 4352
MIN_FRAMES = 5
SMALLEST_SIDE = 32
FASTEST = 30.5
"""A clip with more frames a second than this keeps every second frame, or third, and so on."""
ROUND_UP = 0.4
"""A side is rounded up to the model's step only if it is within this share of a step."""
RATE_TOLERANCE, NTSC = 0.005, 1.001
"""A usual frame rate is this close to a whole number, as it is or after this factor."""
MAX_RATE_DRIFT = 0.1
"""A clip has no even rate if its average differs from its stated rate by more than this share."""


@dataclass(frozen=True)
class Framing:
    """Says what to take of a clip. A 0 follows the clip, within what `model` was trained on."""

    width: int = 0
    height: int = 0
    frames: int = 0
    fps: float = 0
    start_s: float = 0
    model: VideoModel = WAN_5B
    enlarge: bool = False

    def __post_init__(self) -> None:
        for name, least, most in (
            ("width", SMALLEST_SIDE, MAX_SIDE),
            ("height", SMALLEST_SIDE, MAX_SIDE),
            ("frames", MIN_FRAMES, MAX_FRAMES),
            ("fps", 1, 240),
            ("start_s", 0, 86_400),
        ):
            if (value := getattr(self, name)) and not least <= value <= most:
                raise InputError(f"{name} is {value}; give {least} to {most}, or leave it at 0.")

    def size(self, shown: Array) -> tuple[int, int]:
        """Returns width and height for a clip that a player shows at `shown` [2] pixels."""
        given, step = np.array([self.width, self.height]), self.model.side_step
        scale = (given / shown).max() or np.sqrt(1e6 * self.model.megapixels / shown.prod())
        sides = np.where(
            given, given, shown * (scale if given.any() or self.enlarge else min(scale, 1))
        )
        width, height = (
            (np.floor(sides / step + ROUND_UP) * step)
            .clip(SMALLEST_SIDE, MAX_SIDE)
            .astype(int)
            .tolist()
        )
        return width, height


@dataclass(frozen=True, eq=False)
class Footage:
    """Holds the part of a clip that was taken.

    Attributes:
        frames: [T,H,W,3] uint8.
        sources: [T] the number of each frame in the file, which has `source_frames` of them.
        source_size: width and height, upright and in square pixels.
        crop: left, top, right and bottom, as shares of that size.
    """

    frames: Array
    fps: float
    sources: Array
    source_frames: int
    source_size: tuple[int, int]
    crop: tuple[float, float, float, float]
    notes: tuple[str, ...]

    @property
    def size(self) -> tuple[int, int]:
        return self.frames.shape[2], self.frames.shape[1]


@contextmanager
def opened(source: Path | BytesIO) -> Iterator[av.VideoStream]:
    name = source if isinstance(source, Path) else "the video"
    try:
        with (
            source.open("rb") if isinstance(source, Path) else BytesIO(source.getvalue()) as file,
            av.open(file, "r", options={"format_whitelist": _CONTAINERS}, **_ANY_TAGS) as container,
        ):
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise InputError(f"There are no pictures to read in {name}; give a video.")
            width, height = stream.codec_context.width, stream.codec_context.height
            if width * height > LARGEST_SOURCE:
                raise InputError(f"{name} is {width}x{height}; reduce it to 8K or less.")
            yield stream
    except (av.FFmpegError, OSError) as error:
        raise InputError(
            f"Cannot read {name} ({error.strerror}); give a whole MP4, MOV, MKV, WebM or AVI."
        ) from None


class Decoded(NamedTuple):
    """Holds a frame as it is stored, and "PQ" or "HLG" if it is in HDR."""

    frame: av.VideoFrame
    hdr: str | None = None


def decoded(stream: av.VideoStream) -> Iterator[Decoded]:
    assert isinstance(stream.container, av.container.InputContainer)
    for frame in stream.container.decode(stream):
        yield Decoded(frame, HDR_TRANSFERS.get(stream.codec_context.color_trc))


def upright(stored: Decoded) -> Array:
    """Returns a frame as [H,W,3] uint8 in SDR, turned as a player would."""
    frame, hdr = stored
    if hdr:
        # Older PyAV uses the frame's own YUV matrix only if the result is given another.
        pixels = tone_mapped(frame.to_ndarray(format="rgb48le", dst_colorspace="DEFAULT"), hdr)
    else:
        pixels = frame.to_ndarray(format="rgb24")
    return np.rot90(pixels, round(frame.rotation / 90))


def stored_size(source: Path | BytesIO) -> tuple[int, int]:
    """Returns the width and height of the frames, before any rotation."""
    with opened(source) as stream:
        return stream.codec_context.width, stream.codec_context.height


def read_footage(
    source: Path | BytesIO, framing: Framing, progress: Progress, seconds: float = np.inf
) -> Footage:
    """Reads no more of the file than it takes, and no more than `seconds` of it."""
    most = framing.frames or framing.model.frames
    pictures: list[Array] = []
    sources: list[int] = []
    notes: list[str] = []
    with opened(source) as stream, closing(_timed(stream)) as timed:
        fps = framing.fps or _even_rate(stream)
        for number, stored, until in timed:
            progress(len(pictures) / most)
            if not number:
                frame, hdr = stored
                notes += [f"Converted the clip from HDR ({hdr}) to SDR."] if hdr else []
                shown = np.array(
                    [frame.width * float(stream.sample_aspect_ratio or 1), frame.height]
                )
                shown = shown[:: -1 if round(frame.rotation / 90) % 2 else 1]
                size = framing.size(shown)
                _check_pixels(most, size)
                kept = size / shown / (size / shown).max()
                crop = np.concatenate([1 - kept, 1 + kept]) / 2
            due = min(ceil(min(until - framing.start_s, seconds) * fps - 1e-6), most) - len(
                pictures
            )
            if due > 0:
                picture = Image.fromarray(upright(stored))
                box = tuple(crop * (2 * picture.size))
                pictures += [np.asarray(picture.resize(size, Image.Resampling.BICUBIC, box))] * due
                sources += [number] * due
            if len(pictures) == most or until - framing.start_s >= seconds:
                break
        whole = next(timed, None) is None
        count = sources[-1] + 1 if whole and sources else stream.frames
    if len(pictures) < MIN_FRAMES:
        raise InputError(
            f"The clip has {len(pictures)} frames from {framing.start_s:g} s on, at {fps:g} fps; "
            f"give one with at least {MIN_FRAMES}."
        )
    frames = WAN_LENGTHS.within(len(pictures))
    if not whole or frames < len(pictures):
        notes.append(f"Took {frames} frames (4n+1) at {fps:g} fps; the clip goes on after them.")
    width, height = np.rint(shown).astype(int).tolist()
    if size != (width, height):
        notes.append(f"The {width}x{height} picture was fitted to {size[0]}x{size[1]}.")
    return Footage(
        np.array(pictures[:frames]),
        fps,
        np.array(sources[:frames]),
        count,
        (width, height),
        tuple(crop.tolist()),
        tuple(notes),
    )


def _check_pixels(frames: int, size: tuple[int, int]) -> None:
    most = MAX_VIDEO_PIXELS // (size[0] * size[1])
    if frames > most:
        raise InputError(
            f"At {size[0]}x{size[1]} the limit is {most} frames; "
            "take fewer, or choose a smaller size."
        )


def _even_rate(stream: av.VideoStream) -> float:
    """Returns the clip's own rate if it has one, or nearly so."""
    meant, found = float(stream.guessed_rate or 0), float(stream.average_rate or 0)
    usual = any(abs(rate - round(rate)) < RATE_TOLERANCE for rate in (meant, NTSC * meant))
    if meant < 1 or not usual or abs((found or meant) / meant - 1) > MAX_RATE_DRIFT:
        return WAN_5B.fps
    return meant / ceil(meant / FASTEST)


def _timed(stream: av.VideoStream) -> Generator[tuple[int, Decoded, float]]:
    """Yields each frame's number, the frame, and the second until which it is the nearest one."""
    usual = 1 / float(stream.guessed_rate or WAN_5B.fps)
    held, origin, time, step = None, 0.0, 0.0, usual
    for number, stored in enumerate(decoded(stream)):
        frame = stored.frame
        if held is None:
            origin = frame.time or 0
        else:
            step = usual if frame.time is None else max(frame.time - origin - time, 0)
            yield number - 1, held, time + step / 2
            time += step
        held = stored
    if held is not None:
        yield number, held, time + min(step, usual) / 2
