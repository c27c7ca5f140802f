"""Wan2.2 with the two motion videos."""

from typing import Any

import comfy.latent_formats
import comfy.lora
import comfy.sd
import comfy.utils
import folder_paths
import node_helpers
import torch
from comfy_api.latest import io

from ..vimf_core.common import InputError
from ..vimf_core.video.channels import (
    LATENT_CHANNELS,
    PATCH_WEIGHT,
    check_follows_motion,
    widened,
)
from ..vimf_core.video.latents import check_videos, stream_latents, with_first_frame
from .sockets import CATEGORY, progress_bar

_DTYPES = {"default": None, "fp8_e4m3fn": torch.float8_e4m3fn, "fp8_e5m2": torch.float8_e5m2}


class VIMFWanLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFWanLoader",
            display_name="Load Wan (144 channels)",
            category=CATEGORY,
            description="Loads a Wan2.2-TI2V-5B with 144 input channels. A stock one with 48 is "
            "widened with zeros, and must be trained before it follows any motion.",
            inputs=[
                io.Combo.Input(
                    "model_name",
                    options=folder_paths.get_filename_list("diffusion_models"),
                    tooltip="A file in models/diffusion_models.",
                ),
                io.Combo.Input(
                    "weight_dtype",
                    options=list(_DTYPES),
                    advanced=True,
                    tooltip="fp8 halves the memory that the weights take.",
                ),
            ],
            outputs=[io.Model.Output(tooltip="For VIMF Conditioning and the sampler.")],
        )

    @classmethod
    def execute(cls, model_name: str, weight_dtype: str) -> io.NodeOutput:
        path = folder_paths.get_full_path_or_raise("diffusion_models", model_name)
        return io.NodeOutput(_load_wide(path, {"dtype": _DTYPES[weight_dtype]}))


def _load_wide(path: str, options: dict[str, Any], disable_dynamic: bool = False) -> Any:
    """Core calls this again, with this signature, when it needs a second copy of the model."""
    state, metadata = comfy.utils.load_torch_file(path, return_metadata=True)
    model = comfy.sd.load_diffusion_model_state_dict(
        widened(state), options, metadata, disable_dynamic=disable_dynamic
    )
    if model is None:
        raise InputError("ComfyUI does not recognise this Wan model; choose a complete checkpoint.")
    model.cached_patcher_init = (_load_wide, (path, options))
    return model


class VIMFConditioning(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFConditioning",
            display_name="VIMF Conditioning",
            category=CATEGORY,
            search_aliases=["wan motion", "tracks to video"],
            description="Encodes the motion videos and the first frame for the stock KSampler.",
            inputs=[
                io.Model.Input("model", tooltip="Checked to be one that follows motion videos."),
                io.Conditioning.Input("positive", tooltip="The prompt."),
                io.Conditioning.Input("negative", tooltip="The negative prompt."),
                io.Vae.Input("vae", tooltip="wan2.2_vae."),
                io.Image.Input("start_image", tooltip="The Clip node's first_frame."),
                io.Image.Input("visible", tooltip="From Visible Tracks. It sets size and length."),
                io.Image.Input(
                    "emergent",
                    optional=True,
                    tooltip="From Emergent Tracks. Without it, that stream is black.",
                ),
            ],
            outputs=[
                io.Conditioning.Output(display_name="positive", tooltip="With the motion."),
                io.Conditioning.Output(display_name="negative", tooltip="With the same motion."),
                io.Latent.Output(display_name="latent", tooltip="Holds the first frame."),
            ],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        positive: Any,
        negative: Any,
        vae: Any,
        start_image: torch.Tensor,
        visible: torch.Tensor,
        emergent: torch.Tensor | None = None,
    ) -> io.NodeOutput:
        check_follows_motion(_patch_weight(model), emergent is not None)
        if vae.latent_channels != LATENT_CHANNELS:
            raise InputError("This VAE does not fit Wan2.2-TI2V-5B; load wan2.2_vae.safetensors.")
        check_videos(start_image, visible, emergent)
        progress, shares = progress_bar(), iter((0.0, 0.5, 1.0))

        def encode(frames: torch.Tensor) -> torch.Tensor:
            progress(next(shares))
            return vae.encode(frames)

        # Core normalises each group of 48 channels itself, so these stay as the VAE gives them.
        streams = stream_latents(encode, visible, emergent)
        empty = comfy.latent_formats.Wan22().process_out(0 * streams[:, :LATENT_CHANNELS])
        samples, noise_mask = with_first_frame(encode, start_image, empty)
        values = {"concat_latent_image": streams}
        return io.NodeOutput(
            node_helpers.conditioning_set_values(positive, values),
            node_helpers.conditioning_set_values(negative, values),
            {"samples": samples, "noise_mask": noise_mask},
        )


def _patch_weight(model: Any) -> torch.Tensor:
    """The first layer's weight as the sampler will see it, with any LoRA applied."""
    is_wan22 = isinstance(model.get_model_object("latent_format"), comfy.latent_formats.Wan22)
    if not is_wan22:
        raise InputError("The model is not a Wan2.2-TI2V-5B; use Load Wan (144 channels).")
    key = f"diffusion_model.{PATCH_WEIGHT}"
    (weight, convert), *patches = model.get_key_patches(key)[key]
    return comfy.lora.calculate_weight(patches, convert(weight.to(torch.float32, copy=True)), key)
