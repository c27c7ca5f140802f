"""Gives a guided model the photo, in the way that its architecture takes one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import comfy.model_base
import torch
from comfy_extras.nodes_wan import WanImageToVideo

from ..vimf_core.common import InputError
from .families import family_of

IMAGE_KEY = "concat_latent_image"
PICTURE_KEYS = {IMAGE_KEY, "vace_frames", "reference_latents", "minimax_keyframes", "minimax_refs"}
"""These are the keys under which core's conditioning nodes put pictures into a prompt."""
MASK_CHANNELS = 4
"""An image-to-video Wan takes the noisy latent, a mask of this many channels, and the image."""


def is_pinned(mask: torch.Tensor | None) -> bool:
    """Tells whether a sampler's noise mask [B,C,t,h,w] keeps the latent's whole first frame.

    It may do so only in part, as LTX's image node does at a strength under 1.
    """
    if mask is None:
        return False
    return not mask[:, :, 0].any() or bool((mask[:, :, 0] < mask.amax(dim=2)).all())


def _has_image_channels(model: Any) -> bool:
    if not isinstance(model.model, comfy.model_base.WAN21):
        return False
    inputs = model.get_model_object("diffusion_model.patch_embedding").weight.shape[1]
    latents = model.get_model_object("latent_format").latent_channels
    return bool(inputs == 2 * latents + MASK_CHANNELS)


@dataclass(frozen=True, eq=False)
class Photo:
    """Holds a video's first frame [1,H,W,3], its length, and the VAE that encodes it."""

    image: torch.Tensor
    frames: int
    vae: Any

    @cached_property
    def _image_channels(self) -> dict[str, torch.Tensor]:
        """The conditioning that WanImageToVideo adds.

        It costs as much as encoding the whole video.
        """
        _, height, width, _ = self.image.shape
        ((_, added),) = WanImageToVideo.execute(
            [[None, {}]], [], self.vae, width, height, self.frames, 1, self.image
        )[0]
        return dict(added)

    def add_to_prompts(self, guider: Any, mask: torch.Tensor | None) -> None:
        """Adds the photo to each prompt that lacks one. Core would put zeros in its place."""
        if _has_image_channels(guider.model_patcher):
            for prompts in guider.conds.values():
                for prompt in prompts:
                    prompt |= {} if IMAGE_KEY in prompt else self._image_channels
        elif not is_pinned(mask) and all(
            PICTURE_KEYS.isdisjoint(prompt) for group in guider.conds.values() for prompt in group
        ):
            raise InputError(
                "This model would sample without the photo; load an image-to-video model, or take "
                f"the prompts from {family_of(guider.model_patcher).image_node} with the Clip "
                "node's first_frame."
            )
