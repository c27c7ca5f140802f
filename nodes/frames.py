"""Hands an IMAGE to the library as a video, without a second copy of it."""

import torch

from ..vimf_core.common import Array, InputError
from ..vimf_core.scene.clip import Clip
from .sockets import from_image


class Frames:
    """An IMAGE whose frames become [H,W,3] uint8 when they are asked for."""

    def __init__(self, images: torch.Tensor) -> None:
        self.images = images

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, frame: int) -> Array:
        return from_image(self.images[frame][None], "The video")


def samples_in(images: torch.Tensor, clip: Clip) -> tuple[torch.Tensor, ...]:
    """Splits a decoded batch, in which core puts the samples' frames one after another."""
    return (images,) if len(images) % clip.frames else images.split(clip.frames)


def one_video(images: torch.Tensor, clip: Clip) -> Frames:
    if (count := len(samples_in(images, clip))) > 1 and clip.frames > 1:
        raise InputError(
            f"These {len(images)} frames are {count} samples of the clip's {clip.frames}; choose "
            "one with Pick Best Video first. If they were interpolated, do that afterwards."
        )
    return Frames(images)
