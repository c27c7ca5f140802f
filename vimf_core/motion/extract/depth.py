"""Reads a clip's depth from a file, and lines it up with the frames that were taken."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from ...common import Array, InputError
from ...geometry.aspect import aspect_error
from ...geometry.camera import fitted_size
from ...lift.depth_files import grey_channel
from ...scene.arrays import DEPTH_NAMES, read_arrays
from ...scene.files import read_levels
from .footage import SUFFIXES, Decoded, Footage, decoded, opened, upright

LONG_SIDE = 960
MAX_BYTES = 8 * 2**30
"""An array in an archive has to be read whole, so it may have at most this many bytes."""
DARKEST = 0.25
"""Black in a depth video stands for this inverse depth, and white for 1 more."""
DEPTH_ASPECT_TOLERANCE = 0.06
"""Depth models stretch a picture by up to this share, to a multiple of their patch size."""
WHOLE = (0.0, 0.0, 1.0, 1.0)


def read_clip_depth(path: Path, footage: Footage) -> Array:
    """Reads depth [T,h,w] float32 from a file or folder with a map for each frame of the source."""
    return lined_up(_maps(path, footage), footage.size, footage.crop, footage.source_size)


def _maps(path: Path, footage: Footage) -> Iterable[Array]:
    """Returns the depth map [h,w] of each frame that the footage took."""
    if path.suffix.lower() in SUFFIXES and not path.is_dir():
        return _from_video(path, footage)
    if path.is_dir():
        files = sorted(path.glob("[!.]*.png"), key=lambda file: (len(file.name), file.name))
        check_count(len(files), footage, path)
        return (_from_picture(files[number]) for number in footage.sources)
    stack = read_arrays(path, DEPTH_NAMES, MAX_BYTES)
    depth = next(iter(stack.values()), np.zeros(0))
    if depth.ndim != 3:
        raise InputError(f"{path} has no depth; save an array [frames, height, width] named depth.")
    check_count(len(depth), footage, path)
    return (depth[number] for number in footage.sources)


def lined_up(
    maps: Iterable[Array],
    size: tuple[int, int],
    crop: tuple[float, ...] = WHOLE,
    source_size: tuple[int, int] | None = None,
) -> Array:
    """Crops and scales the source's depth maps [h,w] to [T,h',w'] float32, NaN where unknown."""
    width, height = source_size or size
    stack = []
    for depth in maps:
        if not depth.size or not same_aspect(depth.shape[::-1], (width, height)):
            raise InputError(
                f"The depth is {depth.shape[1]}x{len(depth)} and the clip is {width}x{height}, so "
                "they cannot show the same view; make the depth from this clip."
            )
        picture = Image.fromarray(np.asarray(depth, np.float32))
        box = tuple(np.clip(crop, 0, 1) * (2 * picture.size))
        small = np.asarray(
            picture.resize(fitted_size(*size, LONG_SIDE), Image.Resampling.NEAREST, box)
        )
        stack.append(np.where(np.isfinite(small) & (small > 0), small, np.nan))
    if np.isnan(stack[0]).all():
        raise InputError("The first frame's depth is empty; give distances above 0, or no depth.")
    return np.array(stack)


def same_aspect(first: tuple[float, ...], second: tuple[float, ...]) -> bool:
    """Tells whether two widths and heights agree as well as a depth model keeps them."""
    return aspect_error(first, second) < DEPTH_ASPECT_TOLERANCE


def check_count(count: int, footage: Footage, path: Path) -> None:
    # A file's own count of its frames may be off by a few.
    wanted = max(footage.source_frames, footage.sources[-1] + 1)
    if count <= footage.sources[-1] or (footage.source_frames and count > wanted + 3):
        raise InputError(
            f"{path} has {count} frames and the clip has {wanted}; make it from every frame of "
            "this clip."
        )


def _from_picture(path: Path) -> Array:
    levels = grey_channel(read_levels(path), str(path))
    return depth_of_brightness(levels / np.float32(255)) if levels.dtype == np.uint8 else levels


def depth_of_brightness(brightness: Array) -> Array:
    """Converts brightness from 0 to 1, where near is bright, to depth in no unit."""
    return 1 / (DARKEST + brightness)


def _from_video(path: Path, footage: Footage) -> Iterator[Array]:
    number = -1
    with opened(path) as stream:
        check_count(stream.frames or footage.sources[-1] + 1, footage, path)
        for number, (frame, _) in zip(
            range(footage.sources[-1] + 1), decoded(stream), strict=False
        ):
            if repeats := int((footage.sources == number).sum()):
                picture = upright(Decoded(frame))  # Levels of depth are never tone-mapped.
                if np.ptp(picture[::8, ::8], axis=2).mean() > 8:
                    raise InputError(f"{path} is in colour; give the depth as a grey video.")
                yield from [depth_of_brightness(picture[..., 1] / np.float32(255))] * repeats
    check_count(number + 1, footage, path)
