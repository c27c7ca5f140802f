"""The miniature Wan's VAE and text encoder, which have no weights. It is also a ComfyUI node.

The miniature sees videos at a quarter of their width and height. Each 4x4 block of those RGB pixels
is one latent cell of 48 channels, so a cell spans 16 pixels of the clip, as Wan2.2's does.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import avg_pool2d, pixel_shuffle, pixel_unshuffle

SHRINK = 4
GAIN = 6.0
"""Gives the clips about unit variance, as Wan's own latents have."""
TEXT = torch.zeros(1, 4096)
"""Every caption, so that none tells the motion."""


def to_latent(frames: torch.Tensor) -> torch.Tensor:
    """[T,H,W,3] from 0 to 1 -> [48,T,H/16,W/16]."""
    small = avg_pool2d(frames.movedim(-1, 1), SHRINK)
    return pixel_unshuffle(GAIN * (small - 0.5), 4).transpose(0, 1)


def to_frames(latent: torch.Tensor) -> torch.Tensor:
    """[48,T,h,w] -> [T,4h,4w,3] from 0 to 1."""
    return (pixel_shuffle(latent.transpose(0, 1), 4) / GAIN + 0.5).clamp(0, 1).movedim(1, -1)


class PixelEncoders:
    """For the trainer."""

    name, text_length = "pixels", len(TEXT)

    def texts(self, captions: Sequence[str], device: torch.device) -> Iterator[torch.Tensor]:
        return (TEXT for _ in captions)

    def encode(self, frames: Any, device: torch.device) -> torch.Tensor:
        return to_latent(torch.from_numpy(frames) / 255)

    def decode(self, latent: torch.Tensor) -> Any:
        return np.ascontiguousarray((255 * to_frames(latent.cpu())).round().byte())

    def rest(self) -> None:
        """They hold no memory."""


class PixelVAE:
    """For ComfyUI, whose VAEs give latents before the model's own scaling."""

    latent_channels, latent_dim = 48, 3
    downscale_ratio = upscale_ratio = (int,)
    """It has a latent frame for each frame."""
    downscale_index_formula = None

    def __init__(self) -> None:
        from comfy.latent_formats import Wan22

        self.format = Wan22()

    def temporal_compression_decode(self) -> int:
        return 1

    def spacial_compression_encode(self) -> int:
        return 4 * SHRINK

    def encode(self, frames: torch.Tensor) -> Any:
        return self.format.process_out(to_latent(frames)[None])

    def decode(self, latent: torch.Tensor) -> torch.Tensor:
        return to_frames(self.format.process_in(latent)[0])


class MiniatureParts:
    RETURN_TYPES, FUNCTION = ("VAE", "CONDITIONING"), "run"

    @staticmethod
    def INPUT_TYPES() -> dict[str, Any]:
        return {"required": {}}

    def run(self) -> tuple[Any, ...]:
        return PixelVAE(), [[TEXT[None], {}]]


NODE_CLASS_MAPPINGS = {"MiniatureParts": MiniatureParts}
