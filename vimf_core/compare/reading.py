"""Reads all of a video file, at the small size at which videos are compared."""

from pathlib import Path
from typing import NamedTuple

from ..common import Array, InputError
from ..geometry.camera import fitted_size
from ..motion.extract.footage import decoded, opened, upright
from .resizing import resized


class Frames(NamedTuple):
    """Pictures [h,w,3] uint8, and the file's frames per second if it states them."""

    frames: list[Array]
    fps: float | None


def read_frames(path: Path, long_side: int, most: int, step: int = 1) -> Frames:
    """Takes every `step`th frame, and refuses a file that has more than `most`."""
    frames: list[Array] = []
    with opened(path) as stream:
        stream.codec_context.thread_type = "AUTO"
        for number, stored in enumerate(decoded(stream)):
            if number == most:
                raise InputError(
                    f"{path} has more than {most} frames, so it cannot belong to this clip; give "
                    "the video that was made from it."
                )
            if not number % step:
                picture = upright(stored)
                size = (
                    frames[0].shape[1::-1]
                    if frames
                    else fitted_size(picture.shape[1], len(picture), long_side)
                )
                frames.append(resized(picture, size))
        rate = stream.average_rate or stream.guessed_rate
    if not frames:
        raise InputError(f"There are no pictures to read in {path}; give a whole video.")
    return Frames(frames, float(rate) if rate else None)
