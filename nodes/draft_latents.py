"""Encodes the draft at the size at which a sampler works, which two stages do not share."""

from dataclasses import dataclass, field
from typing import Any

import torch

from ..vimf_core.common import InputError
from ..vimf_core.geometry.aspect import ASPECT_TOLERANCE, aspect_error
from ..vimf_core.video.guidance import HoldMasks
from ..vimf_core.video.latents import at_size
from ..vimf_core.video.layout import LatentLayout
from .photo import Photo


def layout_of(vae: Any) -> LatentLayout:
    encoded, decoded = vae.downscale_ratio[0], vae.upscale_ratio[0]
    span = vae.downscale_index_formula[0] if vae.downscale_index_formula else None
    return LatentLayout.measured(
        lambda frames: decoded(encoded(frames)),
        span or vae.temporal_compression_decode(),
        vae.spacial_compression_encode(),
    )


@dataclass(frozen=True, eq=False)
class EncodedDraft:
    """Holds `latent` [1,C,t,h,w] as the VAE gives it, and its `weights` [1,1,t,h,w] in a hold."""

    latent: torch.Tensor
    weights: torch.Tensor
    photo: Photo


@dataclass(frozen=True, eq=False)
class DraftLatents:
    """Encodes the draft's `frames` [T,H,W,3] once for each size that is asked for."""

    frames: torch.Tensor
    holds: HoldMasks
    vae: Any
    layout: LatentLayout
    _made: dict[tuple[int, int], EncodedDraft] = field(default_factory=dict)

    @property
    def cells(self) -> tuple[int, int, int]:
        """The frames, rows and columns of the latent at the draft's own size."""
        count, height, width, _ = self.frames.shape
        return self.layout.cells(count, height, width)

    def fitting(self, video: torch.Tensor, mask: torch.Tensor | None) -> EncodedDraft:
        """Returns the draft for a sampler's `video` and noise `mask`, which are [B,C,t,h,w].

        LTX's guides are masked frames after the video's end, and are no part of it.
        """
        (count, *own), (_, _, given, rows, columns) = self.cells, video.shape
        guides = given > count and mask is not None and bool((mask[:, :, count:] < 1).all())
        if not (given == count or guides) or aspect_error(own, (rows, columns)) > ASPECT_TOLERANCE:
            raise InputError(
                "The sampler's latent differs from the draft in aspect or length; connect the "
                "guide's latent, or make it with the Clip node's width, height and frames."
            )
        return self.at(rows, columns)

    def at(self, rows: int, columns: int) -> EncodedDraft:
        if (rows, columns) not in self._made:
            cell = self.layout.pixels
            frames = at_size(self.frames, rows * cell, columns * cell)
            self._made[rows, columns] = EncodedDraft(
                self.vae.encode(frames).float(),
                self.holds.weights(rows, columns),
                Photo(frames[:1].to(torch.float32, copy=True), len(frames), self.vae),
            )
        return self._made[rows, columns]
