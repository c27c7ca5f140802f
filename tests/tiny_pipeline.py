"""Wan2.2-TI2V's diffusers folder, with tiny random parts."""

import pytest
import torch
from accelerate.state import AcceleratorState
from diffusers import AutoencoderKLWan
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast, UMT5Config, UMT5EncoderModel

from vimf_core.training.video.model import sized_wan


@pytest.fixture(autouse=True)
def own_accelerator():
    """Accelerate keeps one precision for a whole process."""
    AcceleratorState._reset_state(True)
    yield
    AcceleratorState._reset_state(True)


def write_pipeline(folder):
    torch.manual_seed(0)
    sized_wan(128, 64, 2).save_pretrained(folder / "transformer")
    AutoencoderKLWan(
        base_dim=8,
        decoder_base_dim=8,
        z_dim=48,
        num_res_blocks=1,
        latents_mean=torch.linspace(-0.1, 0.1, 48).tolist(),
        latents_std=torch.linspace(0.1, 0.3, 48).tolist(),
        is_residual=True,
        in_channels=12,
        out_channels=12,
        patch_size=2,
        scale_factor_spatial=16,
    ).save_pretrained(folder / "vae")
    words = ["<pad>", "</s>", "<unk>", "a", "ball", "block", "falls"]
    config = UMT5Config(
        vocab_size=len(words), d_model=4096, d_kv=4, d_ff=4, num_layers=1, num_heads=1
    )
    UMT5EncoderModel(config).save_pretrained(folder / "text_encoder")
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A </s>", special_tokens=[("</s>", 1)]
    )
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder / "tokenizer")
    return folder
