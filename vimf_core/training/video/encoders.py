"""Wraps Wan's frozen VAE and text encoder."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from diffusers import AutoencoderKLWan
from transformers import AutoTokenizer, UMT5EncoderModel

from ...common import Array, InputError
from ...video.channels import LATENT_CHANNELS
from .settings import STOCK_WAN


class Encoders(Protocol):
    """Converts between pixels or words and the transformer's latents.

    Attributes:
        name: tells their latents from those of others in a cache.
        text_length: the tokens to which a caption's embedding is padded with zeros.
    """

    name: str
    text_length: int

    def texts(self, captions: Sequence[str], device: torch.device) -> Iterator[torch.Tensor]:
        """Yields an embedding [L,4096] for each caption, without padding."""

    def encode(self, frames: Array, device: torch.device) -> torch.Tensor:
        """Encodes frames [T,H,W,3] uint8 as a latent [48,t,h,w] in the model's own scale."""

    def decode(self, latent: torch.Tensor) -> Array:
        """Decodes a latent [48,t,h,w] to frames [T,H,W,3] uint8, on the latent's device."""

    def rest(self) -> None:
        """Leaves the device's memory to the transformer."""


def pretrained(kind: Any, base: str, part: str, **options: Any) -> Any:
    """Loads one part of a diffusers pipeline. Weights are never read from a pickle."""
    try:
        return kind.from_pretrained(base, subfolder=part, use_safetensors=True, **options)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the {part} of {base} ({str(error).splitlines()[0][:200]}); download "
            f"{STOCK_WAN} and give its folder with --base."
        ) from None


class WanEncoders:
    """Loads each encoder only if it is needed, and drops the text encoder after use."""

    text_length = 512

    def __init__(self, base: str) -> None:
        self.base = base
        self.name = str(Path(base).resolve()) if Path(base).is_dir() else base

    @torch.no_grad()
    def texts(self, captions: Sequence[str], device: torch.device) -> Iterator[torch.Tensor]:
        tokenizer = pretrained(AutoTokenizer, self.base, "tokenizer")
        model = pretrained(UMT5EncoderModel, self.base, "text_encoder").to(device, torch.bfloat16)
        for caption in captions:
            tokens = tokenizer(caption, truncation=True, max_length=self.text_length).input_ids
            yield model(torch.tensor([tokens], device=device)).last_hidden_state[0]

    @cached_property
    def _vae(self) -> Any:
        vae = pretrained(AutoencoderKLWan, self.base, "vae")
        if vae.config.z_dim != LATENT_CHANNELS:
            raise InputError(f"{self.base} has another VAE than Wan2.2-TI2V-5B; use {STOCK_WAN}.")
        return vae

    def _scale(self, like: torch.Tensor) -> torch.Tensor:
        """Returns the mean and the standard deviation [2,48,1,1,1] of raw latents."""
        config = self._vae.config
        return like.new_tensor([config.latents_mean, config.latents_std])[..., None, None, None]

    @torch.no_grad()
    def encode(self, frames: Array, device: torch.device) -> torch.Tensor:
        self._vae.to(device).disable_tiling()
        pixels = torch.from_numpy(frames).to(device).permute(3, 0, 1, 2)[None] / 127.5 - 1
        # The mean, and not a draw around it, since that is what ComfyUI gives the model.
        raw = self._vae.encode(pixels).latent_dist.mode()[0]
        mean, deviation = self._scale(raw)
        return torch.as_tensor((raw - mean) / deviation)

    @torch.no_grad()
    def decode(self, latent: torch.Tensor) -> Array:
        self._vae.to(latent.device).enable_tiling()
        mean, deviation = self._scale(latent)
        pixels = self._vae.decode((latent * deviation + mean)[None]).sample[0].permute(1, 2, 3, 0)
        return np.ascontiguousarray((pixels * 127.5 + 128).clamp(0, 255).byte().cpu())

    def rest(self) -> None:
        if "_vae" in vars(self):
            self._vae.cpu()
