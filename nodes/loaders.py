"""Defines the loaders of Wan2.2 with 144 input channels, from a checkpoint or an adapter."""

from pathlib import Path
from typing import Any

import comfy.latent_formats
import comfy.lora
import comfy.lora_convert
import comfy.ops
import comfy.sd
import comfy.utils
import folder_paths
import torch
from comfy.patcher_extension import WrappersMP
from comfy_api.latest import io

from ..vimf_core.common import InputError
from ..vimf_core.video.channels import (
    INPUT_CHANNELS,
    LATENT_CHANNELS,
    PATCH_WEIGHT,
    split_adapter,
    widened,
)
from ..vimf_core.video.checkpoints import checkpoint_files, without_later_shards
from .sockets import Category

_DTYPES = {"default": None, "fp8_e4m3fn": torch.float8_e4m3fn, "fp8_e5m2": torch.float8_e5m2}
_PATCH_LAYER = "diffusion_model.patch_embedding"


class VIMFWanLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFWanLoader",
            display_name="Load Wan (144 channels)",
            category=Category.GUIDANCE,
            description="Loads a Wan2.2-TI2V-5B with 144 input channels. A stock one with 48 is "
            "widened with zeros, and must be trained before it follows any motion.",
            inputs=[
                io.Combo.Input(
                    "model_name",
                    options=without_later_shards(
                        folder_paths.get_filename_list("diffusion_models")
                    ),
                    tooltip="A file in models/diffusion_models, or the first of its shards.",
                ),
                io.Combo.Input(
                    "weight_dtype",
                    options=list(_DTYPES),
                    advanced=True,
                    tooltip="fp8 halves the weights' memory. Apple silicon has no fp8.",
                ),
            ],
            outputs=[io.Model.Output(tooltip="For VIMF Conditioning and the sampler.")],
        )

    @classmethod
    def execute(cls, model_name: str, weight_dtype: str) -> io.NodeOutput:
        path = folder_paths.get_full_path_or_raise("diffusion_models", model_name)
        return io.NodeOutput(_demanding_streams(_load_wide(path, {"dtype": _DTYPES[weight_dtype]})))


def _load_wide(path: str, options: dict[str, Any], disable_dynamic: bool = False) -> Any:
    """Loads a checkpoint with 144 input channels.

    Core calls this again, with this signature, when it needs a second copy of the model.
    """
    state: dict[str, torch.Tensor] = {}
    for file in checkpoint_files(Path(path)):
        part, metadata = comfy.utils.load_torch_file(str(file), return_metadata=True)
        state |= part
    model = comfy.sd.load_diffusion_model_state_dict(
        widened(state), options, metadata, disable_dynamic=disable_dynamic
    )
    if model is None:
        raise InputError("ComfyUI does not recognise this Wan model; choose a complete checkpoint.")
    model.cached_patcher_init = (_load_wide, (path, options))
    return model


class VIMFWanAdapter(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFWanAdapter",
            display_name="Widen Wan with Adapter (144 channels)",
            category=Category.GUIDANCE,
            description="Gives a Wan2.2-TI2V-5B from any loader the 144 input channels and the "
            "LoRA of an adapter that was trained on motion videos.",
            inputs=[
                io.Model.Input("model", tooltip="A stock Wan2.2-TI2V-5B. It stays as it is."),
                io.Combo.Input(
                    "adapter_name",
                    options=folder_paths.get_filename_list("loras"),
                    tooltip="A file in models/loras.",
                ),
            ],
            outputs=[io.Model.Output(tooltip="For VIMF Conditioning and the sampler.")],
        )

    @classmethod
    def execute(cls, model: Any, adapter_name: str) -> io.NodeOutput:
        check_is_5b(model)
        state = comfy.utils.load_torch_file(
            folder_paths.get_full_path_or_raise("loras", adapter_name)
        )
        old = model.get_model_object(_PATCH_LAYER)
        first_layer, lora = split_adapter(state, old.out_channels)
        patches = comfy.lora.load_lora(
            comfy.lora_convert.convert_lora(lora), comfy.lora.model_lora_keys_unet(model.model, {})
        )
        # A new layer takes the old one's place, so no stored weight is changed, quantised or not.
        layer = comfy.ops.manual_cast.Conv3d(
            INPUT_CHANNELS, old.out_channels, old.kernel_size, old.stride
        )
        for name, value in first_layer.items():
            setattr(layer, name, torch.nn.Parameter(value.float(), requires_grad=False))
        wide = model.clone()
        wide.add_object_patch(_PATCH_LAYER, layer)
        if len(wide.add_patches(patches)) < len(
            {key.split(".lora")[0] for key in lora if ".lora" in key}
        ):
            raise InputError(
                "The adapter's LoRA does not fit this model; load the Wan that it was trained on."
            )
        return io.NodeOutput(_demanding_streams(wide))


def check_is_5b(model: Any) -> None:
    if not isinstance(model.get_model_object("latent_format"), comfy.latent_formats.Wan22):
        raise InputError("The model is not a Wan2.2-TI2V-5B; use Load Wan (144 channels).")


def patch_weight(model: Any) -> torch.Tensor:
    """Returns the first layer's weight as the sampler sees it, with any adapter or LoRA applied."""
    check_is_5b(model)
    layer, key = model.get_model_object(_PATCH_LAYER), f"diffusion_model.{PATCH_WEIGHT}"
    if _PATCH_LAYER in model.object_patches or _PATCH_LAYER in model.object_patches_backup:
        return torch.as_tensor(layer.weight)
    (weight, convert), *patches = model.get_key_patches(key)[key]
    return torch.as_tensor(
        comfy.lora.calculate_weight(patches, convert(weight.to(torch.float32, copy=True)), key)
    )


def _demanding_streams(model: Any) -> Any:
    """Makes a model refuse to sample without its motion videos and its photo.

    Core would otherwise give it zeros for them, and say nothing.
    """

    def checked(sample: Any, noise: Any, latent: Any, *rest: Any, **options: Any) -> Any:
        guider = sample.class_obj
        given = (
            each.get("concat_latent_image") for group in guider.conds.values() for each in group
        )
        missing = any(each is None or each.shape[1] != 2 * LATENT_CHANNELS for each in given)
        if missing and patch_weight(guider.model_patcher)[:, LATENT_CHANNELS:].any():
            raise InputError(
                "This model was trained on motion videos, and a prompt came without them; pass "
                "both prompts through VIMF Conditioning."
            )
        if not missing and not latent.any():
            raise InputError(
                "The sampler's latent is empty, so the video would not start from the photo; "
                "connect the latent from VIMF Conditioning."
            )
        return sample(noise, latent, *rest, **options)

    model.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, "vimf", checked)
    return model


NODES: list[type[io.ComfyNode]] = [VIMFWanLoader, VIMFWanAdapter]
