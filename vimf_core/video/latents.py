"""Builds the latents that condition the video model."""

from collections.abc import Callable

import torch
from torch.nn.functional import interpolate

from ..common import InputError
from ..geometry.aspect import aspect_error

START_ASPECT_TOLERANCE = 0.005
"""The aspect of the start image may differ from that of the motion videos by this share."""
Encode = Callable[[torch.Tensor], torch.Tensor]
"""This encodes frames [T,H,W,3] from 0 to 1 as the VAE's raw latent [1,48,(T+3)/4,H/16,W/16]."""


def check_videos(
    start: torch.Tensor,
    visible: torch.Tensor,
    emergent: torch.Tensor | None,
    ratios: tuple[int, int],
) -> None:
    """Refuses videos [T,H,W,C] that do not fit Wan2.2 or each other.

    `ratios` are the frames and pixels in one latent cell.
    """
    frames, height, width = visible.shape[:3]
    step, side = ratios[0], 2 * ratios[1]
    if (frames - 1) % step or height % side or width % side:
        raise InputError(
            f"The visible video is {width}x{height} with {frames} frames, and Wan2.2 needs sides "
            f"that are multiples of {side} and {step}n+1 frames; set both in the Clip node."
        )
    if emergent is not None and emergent.shape[:3] != visible.shape[:3]:
        raise InputError("The two motion videos differ in size or length; draw both from one clip.")
    if (
        len(start) != 1
        or aspect_error(start.shape[2:0:-1], (width, height)) > START_ASPECT_TOLERANCE
    ):
        raise InputError(
            f"The start image must be one picture framed like the {width}x{height} motion videos; "
            "connect the Clip node's first_frame."
        )


def stream_latents(
    encode: Encode, visible: torch.Tensor, emergent: torch.Tensor | None
) -> torch.Tensor:
    """Encodes both streams as [1,96,t,h,w].

    A missing emergent stream is black video, which is not a zero latent.
    """
    if emergent is None:
        emergent = visible.new_zeros(()).expand_as(visible)
    return torch.cat([encode(video[..., :3]) for video in (visible, emergent)], dim=1)


def resized(picture: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Resizes a picture [1,h,w,C] to [1,H,W,3], the size of the video `like` [T,H,W,C]."""
    return at_size(picture[..., :3].float(), like.shape[1], like.shape[2])


def at_size(video: torch.Tensor, height: int, width: int) -> torch.Tensor:
    """Resizes a video [T,h,w,C] from 0 to 1, unless it has this size already."""
    if video.shape[1:3] == (height, width):
        return video
    # The CPU cannot antialias in half precision, which --fp16-intermediates gives.
    frames = (frame.float().movedim(-1, 1) for frame in video.split(1))
    sized = [interpolate(each, (height, width), mode="bicubic", antialias=True) for each in frames]
    return torch.cat(sized).movedim(1, -1).clamp_(0, 1)


def pinned(first: torch.Tensor, empty: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns `empty` [1,C,t,h,w] with `first` in frame 0, and the noise mask [1,1,t,h,w]."""
    latent, noise_mask = empty.clone(), torch.ones_like(empty[:, :1])
    latent[:, :, :1], noise_mask[:, :, :1] = first, 0
    return latent, noise_mask
