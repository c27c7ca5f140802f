"""The pack's socket types, and the ways between ComfyUI's values and the library's."""

from collections.abc import Iterable

import comfy.model_management
import comfy.utils
import numpy as np
import torch
from comfy_api.latest import io

from ..vimf_core.common import Array, InputError, Progress

CATEGORY = "VIMF"
MOST_PIXELS = 1_000_000_000
"""In one IMAGE batch, which takes 12 bytes for each."""

SceneType = io.Custom("VIMF_SCENE")
"""A `Scene`: camera, bodies and photo, in the whole photo's pixels."""
PushesType = io.Custom("VIMF_PUSHES")
"""A tuple of `Push`: intents, which the rollout resolves."""
RolloutType = io.Custom("VIMF_ROLLOUT")
"""A `Rollout`: poses over simulated seconds, with its scene and contacts."""
ClipType = io.Custom("VIMF_CLIP")
"""A `Clip`: a rollout with a video's size, crop, length, pace and cameras."""
GeometryType = io.Custom("MOGE_GEOMETRY")
"""Core's dict. Read here: `depth` [B,H,W], `mask` [B,H,W] and normalised `intrinsics` [B,3,3]."""


def progress_bar() -> Progress:
    """Shows progress on the running node, and raises when the user cancels."""
    bar = comfy.utils.ProgressBar(1000)

    def update(share: float) -> None:
        comfy.model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(round(1000 * share))

    return update


def part_of(progress: Progress, start: float, end: float) -> Progress:
    return lambda share: progress(start + share * (end - start))


def to_bytes(values: torch.Tensor) -> Array:
    """Floats from 0 to 1 -> uint8 of the same shape."""
    return (values.float().clamp(0, 1) * 255).round().byte().cpu().numpy()


def check_batch(frames: int, size: tuple[int, int]) -> None:
    pixels = frames * size[0] * size[1]
    if pixels > MOST_PIXELS:
        raise InputError(
            f"{frames} frames of {size[0]}x{size[1]} take {12e-9 * pixels:.0f} GB as images, and "
            f"the limit is {12e-9 * MOST_PIXELS:.0f} GB; choose a smaller size or fewer frames."
        )


def to_image(picture: Array) -> torch.Tensor:
    """[H,W,3] uint8 -> IMAGE."""
    return torch.from_numpy(picture[None] / np.float32(255))


def to_video(
    frames: Iterable[Array], count: int, size: tuple[int, int], progress: Progress
) -> torch.Tensor:
    """`count` uint8 frames [H,W,3] of `size` (width, height) -> IMAGE."""
    batch = np.empty((count, size[1], size[0], 3), np.float32)
    for index, frame in enumerate(frames):
        np.divide(frame, np.float32(255), out=batch[index])
        progress((index + 1) / count)
    return torch.from_numpy(batch)
