"""Tiny random models of the architectures of LTX-2 and MiniMax H3, and probes for any model."""

import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import comfy.ldm.minimax.vae as minimax_vae
import comfy.ops
import comfy.sd
import folder_paths
import numpy as np
import torch
from comfy.ldm.lightricks.av_model import LTXAVModel
from comfy.ldm.lightricks.latent_upsampler import LatentUpsampler
from comfy.ldm.lightricks.vae.causal_video_autoencoder import VideoVAE
from comfy.ldm.minimax.model import MiniMaxH3Model
from safetensors.torch import save_file

from .making import node, randomised

PLAIN = {"operations": comfy.ops.disable_weight_init, "dtype": torch.float32}
LTX = {
    "num_layers": 1,
    "num_attention_heads": 2,
    "attention_head_dim": 32,
    "cross_attention_dim": 64,
    "audio_num_attention_heads": 2,
    "audio_attention_head_dim": 16,
    "audio_cross_attention_dim": 32,
    "caption_channels": 32,
    "connector_num_attention_heads": 2,
    "connector_attention_head_dim": 16,
    "connector_num_layers": 1,
}
HALVING = [["res_x", 1], ["compress_all", 1]]
LTX_VAE = {
    "dims": 3,
    "latent_channels": 128,
    "blocks": HALVING * 3 + HALVING[:1],
    "patch_size": 4,
    "norm_layer": "pixel_norm",
    "latent_log_var": "uniform",
    "encoder_base_channels": 8,
    "decoder_base_channels": 8,
}
MINIMAX = {"hidden_size": 128, "num_layers": 1, "token_refiner_num_layers": 1, "text_dim": 64}
MINIMAX |= {"num_attention_heads": 1, "ffn_hidden_size": 64}
MINIMAX |= {"time_embed_hidden_size": 32, "time_embed_dim": 32}


def write_files(models):
    """Each file is read by core's own loader."""

    def write(folder, name, state, **metadata):
        (models / folder).mkdir(exist_ok=True)
        texts = {key: json.dumps(value) for key, value in metadata.items()}
        save_file(state, models / folder / f"{name}.safetensors", texts)

    vae = randomised(VideoVAE(config=LTX_VAE))
    vae["per_channel_statistics.std-of-means"] += 1
    state = {
        f"model.diffusion_model.{k}": v for k, v in randomised(LTXAVModel(**LTX, **PLAIN)).items()
    }
    state |= {f"vae.{key}": value for key, value in vae.items()}
    write("checkpoints", "ltx", state, config={"transformer": LTX, "vae": LTX_VAE})
    sizes = {"mid_channels": 32, "num_blocks_per_stage": 1, "dims": 3, "in_channels": 128}
    upsampler = randomised(LatentUpsampler(PLAIN["operations"], **sizes))
    write("latent_upscale_models", "ltx", upsampler, config=sizes)
    layer = "diffusion_model.transformer_blocks.0.attn1.to_q"
    lora = {f"{layer}.lora_A.weight": torch.eye(4, 64), f"{layer}.lora_B.weight": torch.eye(64, 4)}
    write("loras", "ltx", lora, reference_downscale_factor=2)
    write("diffusion_models", "minimax", randomised(MiniMaxH3Model(**MINIMAX, **PLAIN)))


@node(("VAE",))
def TinyMiniMaxVAE():
    whole = partial(minimax_vae.MiniMaxH3VideoVAE, ch=32, ch_mult=(1,) * 6, num_res_blocks=1)
    decoder = partial(minimax_vae.ViT3DDecoder, num_layers=1, heads=1)
    with patch.multiple(minimax_vae, MiniMaxH3VideoVAE=whole, ViT3DDecoder=decoder):
        model = whole()
        return (comfy.sd.VAE(randomised(model) | {"latents_std": model.latents_std}),)


class Silence:
    """Has the latents of LTX's audio VAE, and decodes any latent as a second of a quiet tone."""

    latent_channels = 8
    first_stage_model = SimpleNamespace(
        latent_frequency_bins=16,
        output_sample_rate=44100,
        num_of_latents_from_frames=lambda frames, rate: round(25 * frames / rate),
    )

    def decode(self, latent):
        return 0.01 * torch.arange(44100.0).sin()[None, :, None].repeat(1, 1, 2)


@node(("VAE",))
def NoAudioVAE():
    return (Silence(),)


class NarrowTextEncoder:
    def tokenize(self, text, images=()):
        return text

    def encode_from_tokens_scheduled(self, text):
        return [[torch.randn(1, 8, 64, generator=torch.Generator().manual_seed(len(text))), {}]]


@node(("CLIP",))
def TinyNarrowTextEncoder():
    return (NarrowTextEncoder(),)


@node(("MODEL",), model="MODEL")
def ExactDenoiser(model):
    """Gives the exact mean of the clean latent, if each of its values is normal about 0.3."""

    def denoised(network, given):
        x = given["input"]
        level = given["timestep"].view(-1, *[1] * (x.ndim - 1))
        signal = 1 - level
        return 0.3 + signal / (signal**2 + level**2) * (x - 0.3 * signal)

    exact = model.clone()
    exact.set_model_unet_function_wrapper(denoised)
    return (exact,)


@node(("LATENT",), latent="LATENT", video="LATENT")
def WithVideo(latent, video):
    """The latent with other frames in place of its first ones, and with its own sound."""
    samples = latent["samples"]
    first, *sound = samples.unbind() if samples.is_nested else [samples]
    first = torch.cat([video["samples"], first[:, :, video["samples"].shape[2] :]], dim=2)
    return (latent | {"samples": type(samples)([first, *sound]) if sound else first},)


@node((), latent="LATENT", run="STRING")
def SaveParts(latent, run):
    """The video's latent, and any that is nested with it."""
    samples = latent["samples"]
    parts = samples.unbind() if samples.is_nested else [samples]
    np.savez(Path(folder_paths.get_output_directory()) / f"{run}.npz", *parts)
    return ()
