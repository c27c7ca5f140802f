"""Defines the 144 input channels: 48 of noisy video, then 48 for each motion stream."""

import torch

from ..common import InputError

LATENT_CHANNELS = 48
INPUT_CHANNELS = 3 * LATENT_CHANNELS
PATCH_WEIGHT = "patch_embedding.weight"


def widened(state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Returns Wan2.2-TI2V-5B weights with 144 input channels; those that are new are zero."""
    key = next((name for name in state if name.split(".")[-2:] == PATCH_WEIGHT.split(".")), "")
    head = state.get(key.replace(PATCH_WEIGHT, "head.head.weight"))
    if head is None or len(head) != 4 * LATENT_CHANNELS:
        raise InputError("This file is not a Wan2.2-TI2V-5B; the 14B and Wan2.1 models do not fit.")
    weight = state[key]
    if weight.shape[1] == INPUT_CHANNELS:
        return state
    if weight.shape[1] != LATENT_CHANNELS:
        raise InputError(
            f"This Wan model has {weight.shape[1]} input channels; choose one with 48 or 144."
        )
    wide = weight.new_zeros(len(weight), INPUT_CHANNELS, *weight.shape[2:])
    wide[:, :LATENT_CHANNELS] = weight
    return state | {key: wide}


def split_adapter(
    state: dict[str, torch.Tensor], width: int
) -> tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]:
    """Splits an adapter into its first layer and its LoRA.

    That layer has `weight` [D,144,1,2,2] and `bias` [D], where D is `width`.
    """
    state = {key.removeprefix("diffusion_model."): value for key, value in state.items()}
    layer = {
        name: state.pop(key)
        for name in ("weight", "bias")
        if (key := f"patch_embedding.{name}") in state
    }
    if {key: value.shape for key, value in layer.items()} != {
        "weight": (width, INPUT_CHANNELS, 1, 2, 2),
        "bias": (width,),
    }:
        raise InputError(
            "This file has no first layer with 144 channels that fits the model; choose a motion "
            "adapter for it. An ordinary LoRA goes through Load LoRA."
        )
    return layer, {f"diffusion_model.{key}": value for key, value in state.items()}


def check_follows_motion(weight: torch.Tensor, emergent: bool) -> None:
    """Refuses a patch embedding [D,C,1,2,2] that would ignore a stream which it is given."""
    if weight.shape[1] != INPUT_CHANNELS:
        raise InputError(
            f"The model has {weight.shape[1]} input channels, so it cannot see the motion videos; "
            "load a checkpoint trained with 144 through Load Wan (144 channels)."
        )
    _, sees_visible, sees_emergent = (part.any() for part in weight.float().chunk(3, dim=1))
    if not sees_visible:
        raise InputError(
            "The model's tracking weights are all zero, as in a stock Wan2.2 that was only "
            "widened, so its video would ignore the motion; load a checkpoint that was trained on "
            "motion videos. The draft video shows the motion without one."
        )
    if emergent and not sees_emergent:
        raise InputError(
            "The model's weights for the emergent stream are all zero, so it would ignore that "
            "stream; disconnect 'emergent', or load a checkpoint trained on both."
        )
