"""Diffusers' Wan transformer, to and from the files that ComfyUI loads."""

import re
from functools import reduce
from pathlib import Path

import torch
from accelerate import init_empty_weights
from diffusers import WanTransformer3DModel
from diffusers.training_utils import cast_training_params
from peft import LoraConfig
from safetensors import SafetensorError
from safetensors.torch import load_file

from ...common import InputError
from ...video.channels import LATENT_CHANNELS, PATCH_WEIGHT, widened
from ...video.checkpoints import checkpoint_files
from .encoders import pretrained
from .settings import VideoSettings

State = dict[str, torch.Tensor]

HEAD_SIZE = 128
"""An attention head has this size. ComfyUI assumes it, since no weight's shape tells it."""
_LORA_LAYERS = r"blocks\.\d+\.(attn[12]\.to_(q|k|v|out\.0)|ffn\.net\.(0\.proj|2))"
_RENAMED = {
    r"^condition_embedder\.(time|text)_embedder\.linear_1": r"\1_embedding.0",
    r"^condition_embedder\.(time|text)_embedder\.linear_2": r"\1_embedding.2",
    r"^condition_embedder\.time_proj": "time_projection.1",
    r"^proj_out": "head.head",
    r"^scale_shift_table": "head.modulation",
    r"scale_shift_table": "modulation",
    r"attn1": "self_attn",
    r"attn2": "cross_attn",
    r"to_(q|k|v|o)(ut\.0)?": r"\1",
    r"net\.(\d)(\.proj)?": r"\1",
    r"norm2": "norm3",
    r"(lora_[AB])\.default": r"\1",
}


def wan_name(name: str) -> str:
    """Returns Wan's own name, which ComfyUI uses, for a weight of diffusers' model."""
    return reduce(lambda text, rule: re.sub(rule[0], rule[1], text), _RENAMED.items(), name)


def wan_state(model: torch.nn.Module) -> State:
    return {wan_name(name): value for name, value in model.state_dict().items()}


def _matrix_dtype(settings: VideoSettings) -> torch.dtype:
    """Returns the type for the matrices.

    What is trained stays float32, or small updates would be lost.
    """
    return torch.bfloat16 if settings.precision == "bf16" and not settings.full else torch.float32


def trainable_model(settings: VideoSettings) -> WanTransformer3DModel:
    """Loads the model, widened for the streams.

    The weights of a stream that it does not get are zero.
    """
    if settings.start:
        state = _read_checkpoint(settings.start)
    else:
        options = {"torch_dtype": _matrix_dtype(settings)}
        state = wan_state(
            pretrained(WanTransformer3DModel, settings.base, "transformer", **options)
        )
    state = widened(state)
    first, used = state[PATCH_WEIGHT].clone(), LATENT_CHANNELS * (1 + settings.stream_count)
    first[:, used:] = 0
    state[PATCH_WEIGHT] = first if settings.stream_count else first[:, :used].contiguous()
    return prepared(from_state(state, settings), settings)


def prepared(model: WanTransformer3DModel, settings: VideoSettings) -> WanTransformer3DModel:
    """Adds the LoRA, if there is one, and leaves gradients only where they are wanted."""
    if not settings.full:
        torch.manual_seed(settings.seed)
        # With alpha equal to the rank, the file needs no scale.
        model.add_adapter(
            LoraConfig(r=settings.rank, lora_alpha=settings.rank, target_modules=_LORA_LAYERS)
        )
        model.patch_embedding.requires_grad_(True)
        cast_training_params(model)
    if not settings.keep_activations:
        model.enable_gradient_checkpointing()
    return model.train()


def sized_wan(
    width: int, ffn: int, layers: int, channels: int = LATENT_CHANNELS
) -> WanTransformer3DModel:
    """Makes a Wan2.2-TI2V with random weights. The 5B one is 3072, 14336, 30."""
    return WanTransformer3DModel(
        num_attention_heads=width // HEAD_SIZE,
        attention_head_dim=HEAD_SIZE,
        in_channels=channels,
        out_channels=LATENT_CHANNELS,
        ffn_dim=ffn,
        num_layers=layers,
    )


def from_state(state: State, settings: VideoSettings) -> WanTransformer3DModel:
    """Builds the model from weights under Wan's names, which it takes out of `state`."""
    ffns = [value for name, value in state.items() if name.endswith(".ffn.0.weight")]
    width, channels = state[PATCH_WEIGHT].shape[:2]
    with init_empty_weights():
        model = sized_wan(max(width, HEAD_SIZE), len(ffns[0]) if ffns else 1, len(ffns), channels)
    shapes = {name: value.shape for name, value in wan_state(model).items()}
    if shapes != {name: value.shape for name, value in state.items()}:
        raise InputError("The weights are not those of a whole Wan2.2-TI2V; choose the stock one.")
    dtype = _matrix_dtype(settings)
    weights = {
        name: state.pop(wan_name(name)).to(dtype if re.match(_LORA_LAYERS, name) else torch.float32)
        for name in model.state_dict()
    }
    model.load_state_dict(weights, assign=True)
    return model


def for_comfyui(trained: State, settings: VideoSettings) -> State:
    """Returns the trained weights as a whole checkpoint, or as an adapter."""
    dtype = torch.bfloat16 if settings.precision == "bf16" and settings.full else torch.float32
    return {
        "diffusion_model." * ("lora" in name) + wan_name(name): value.to(dtype).contiguous()
        for name, value in trained.items()
    }


def _read_checkpoint(path: Path) -> State:
    state: State = {}
    for file in checkpoint_files(path):
        try:
            state |= load_file(file)
        except (SafetensorError, OSError) as error:
            raise InputError(f"Cannot read {file} ({error}); give a .safetensors file.") from None
    if any(value.element_size() < 2 for value in state.values()):
        raise InputError(f"{path} is quantised; train from the fp16 or bf16 file.")
    return {re.sub(r"^(model\.)?diffusion_model\.", "", k): value for k, value in state.items()}
