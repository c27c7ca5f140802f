"""Defines the pack's socket types, and converts between ComfyUI's values and the library's."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.utils
import folder_paths
import numpy as np
import torch
from comfy_api.latest import io

from ..vimf_core.common import Array, InputError, Progress
from ..vimf_core.render.parallel import as_floats
from ..vimf_core.scene.spec import MAX_FRAMES, MAX_SIDE, MAX_VIDEO_PIXELS


class Category:
    """The submenus of the node library, in the order in which a workflow uses them."""

    SCENE = "VIMF/1 scene"
    DIRECTION = "VIMF/2 direct and simulate"
    DRAWING = "VIMF/3 draft and tracks"
    GUIDANCE = "VIMF/4 video models"
    FINISHING = "VIMF/5 check and finish"


SceneType = io.Custom("VIMF_SCENE")
"""A `Scene`: camera, bodies and photo, in the whole photo's pixels."""
PushesType = io.Custom("VIMF_PUSHES")
"""A tuple of `Push`: intents, which the rollout resolves."""
RolloutType = io.Custom("VIMF_ROLLOUT")
"""A `Rollout`: poses over simulated seconds, with its scene and contacts."""
ClipType = io.Custom("VIMF_CLIP")
"""A `Clip`: a rollout with a video's size, crop, length, pace and cameras."""
ObjectsType = io.Custom("VIMF_OBJECTS")
"""A tuple of `Adjustment`: settings for objects, by number."""
DA3Type = io.Custom("DA3_GEOMETRY")
"""Core's dict. Read here: `depth` [B,H,W] in no known unit, `sky` [B,H,W] and `mode`."""
MoGeType = io.Custom("MOGE_GEOMETRY")
"""Core's dict. Read here: `depth` [B,H,W], `mask` [B,H,W] and normalised `intrinsics` [B,3,3]."""


def size_inputs(tooltip: str) -> list[io.Input]:
    """Returns inputs for a video's width, height and length, each 0 unless the user sets it."""
    limits = {"width": (MAX_SIDE, 16), "height": (MAX_SIDE, 16), "length": (MAX_FRAMES, 1)}
    return [
        io.Int.Input(name, default=0, min=0, max=most, step=step, advanced=True, tooltip=tooltip)
        for name, (most, step) in limits.items()
    ]


def size_outputs(tooltip: str) -> list[io.Output]:
    """Returns outputs for the width, height and length that were used, and the frame rate."""
    names = ("width", "height", "length")
    sizes = [io.Int.Output(display_name=name, tooltip=tooltip) for name in names]
    return [*sizes, io.Float.Output("fps", tooltip="For Create Video.")]


def progress_bar() -> Progress:
    """Shows progress on the running node, and raises when the user cancels."""
    bar = comfy.utils.ProgressBar(1000)

    def update(share: float) -> None:
        comfy.model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(round(1000 * share))

    return update


def lies_within(path: Path, folder: Path) -> bool:
    """Tells whether a path lies within a folder, also once links are followed.

    The spelling is checked first, so that no network share is ever contacted.
    """
    spelt = Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))
    return spelt and bool(folder_paths.is_within_directory(str(folder), str(path)))


def counted[T](items: Iterable[T], count: int, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        progress(done / count)


def latent_ratios(vae: Any) -> tuple[int, int]:
    """Returns the frames, and the pixels across, in one cell of a video VAE's latent."""
    return vae.temporal_compression_decode(), vae.spacial_compression_encode()


def part_of(progress: Progress, start: float, end: float) -> Progress:
    return lambda share: progress(start + share * (end - start))


def to_bytes(values: torch.Tensor) -> Array:
    """Floats from 0 to 1 -> uint8 of the same shape."""
    result = torch.empty(values.shape, dtype=torch.uint8)
    # A few rows at a time stay in the cache, which makes a large photo several times quicker.
    for rows, out in zip(values.split(64), result.split(64), strict=True):
        out.copy_((rows.float() * 255).clamp_(0, 255).add_(0.5))
    return result.numpy()


def from_image(image: torch.Tensor, taker: str) -> Array:
    """Converts an IMAGE of one picture, which may be grey or have alpha, to [H,W,3] uint8."""
    if len(image) != 1:
        raise InputError(
            f"{taker} got a batch of {len(image)} pictures; pick one with Image From Batch, or "
            "make them a list (Rebatch Images with size 1) before any segmenter."
        )
    picture = np.atleast_3d(to_bytes(image[0]))
    return np.ascontiguousarray(
        picture[..., :3] if picture.shape[2] > 2 else picture[..., [0, 0, 0]]
    )


def from_mask(mask: torch.Tensor) -> Array:
    """Converts a MASK to [H,W] uint8, the union of its batch."""
    batch = mask.reshape(-1, *mask.shape[-2:])
    return to_bytes(batch.amax(0) if len(batch) else batch.sum(0))


def check_batch(frames: int, size: tuple[int, int]) -> None:
    """Refuses a video that is too large to hold as an IMAGE, which takes 12 bytes a pixel."""
    pixels = frames * size[0] * size[1]
    if pixels > MAX_VIDEO_PIXELS:
        raise InputError(
            f"{frames} frames of {size[0]}x{size[1]} take {12e-9 * pixels:.0f} GB as images, and "
            f"the limit is {12e-9 * MAX_VIDEO_PIXELS:.0f} GB; choose a smaller size or fewer "
            "frames."
        )


def to_image(picture: Array) -> torch.Tensor:
    """Converts [H,W,3] uint8 to an IMAGE."""
    return torch.from_numpy(picture[None] / np.float32(255))


def to_tracks(xy: Array, shown: Array) -> dict[str, torch.Tensor]:
    """Converts pixels [T,N,2] and their visibility [T,N] to core's TRACKS."""
    return {"track_path": torch.from_numpy(xy), "track_visibility": torch.from_numpy(shown)}


def to_batch(frames: Iterable[Array], shape: tuple[int, ...], white: float) -> torch.Tensor:
    """Collects frames with values up to `white` in an IMAGE or MASK, and shows progress."""
    return torch.from_numpy(as_floats(frames, shape, white, progress_bar()))
