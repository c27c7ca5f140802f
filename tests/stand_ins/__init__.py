"""Test-only nodes: tiny random stand-ins for the large models, and probes into the sampler."""

from functools import partial
from pathlib import Path
from unittest.mock import patch

import comfy.ldm.wan.vae2_2 as vae2_2
import comfy.ops
import comfy.sd
import folder_paths
import numpy as np
import torch
from comfy.ldm.wan.model import WanModel
from PIL import Image
from safetensors.torch import save_file

NODE_CLASS_MAPPINGS = {}


def node(returns, **inputs):
    def register(function):
        NODE_CLASS_MAPPINGS[function.__name__] = type(
            function.__name__,
            (),
            {
                "INPUT_TYPES": staticmethod(
                    lambda: {"required": {k: (v,) for k, v in inputs.items()}}
                ),
                "RETURN_TYPES": returns,
                "OUTPUT_NODE": not returns,
                "FUNCTION": "run",
                "run": staticmethod(function),
            },
        )

    return register


def randomised(module):
    random = torch.Generator().manual_seed(0)
    state = {}
    for name, value in module.state_dict().items():
        is_gain = name.endswith("gamma") or ("norm" in name and name.endswith("weight"))
        spread = value[0].numel() ** -0.5 if value.ndim > 1 else 0.02
        state[name] = is_gain + spread * torch.randn(value.shape, generator=random) * (not is_gain)
    return state


def input_file(name):
    return Path(folder_paths.get_input_directory()) / name


@node(())
def WriteTinyWans():
    """The same network with 144 channels, with 48, and with only the visible stream's weights."""
    sizes = {"dim": 128, "ffn_dim": 256, "num_heads": 1, "num_layers": 2, "out_dim": 48}
    state = randomised(WanModel(in_dim=144, operations=comfy.ops.disable_weight_init, **sizes))
    weight = state["patch_embedding.weight"]
    variants = {
        "wan144": weight,
        "wan48": weight[:, :48].contiguous(),
        "wan_visible_only": weight * (torch.arange(144) < 96)[:, None, None, None],
    }
    folder = Path(folder_paths.models_dir) / "diffusion_models"
    for name, first in variants.items():
        save_file(state | {"patch_embedding.weight": first}, folder / f"{name}.safetensors")
    save_file({"other.weight": torch.zeros(4)}, folder / "other.safetensors")
    return ()


@node(("VAE",))
def TinyVAE():
    def tiny(real, **config):
        return real(**config | {"dim": 16, "dec_dim": 16})

    with patch.object(vae2_2, "WanVAE", partial(tiny, vae2_2.WanVAE)):
        shape = {"dim_mult": [1, 2, 4, 4], "temperal_downsample": [False, True, True]}
        return (comfy.sd.VAE(randomised(vae2_2.WanVAE(z_dim=48, num_res_blocks=2, **shape))),)


class TextEncoder:
    def tokenize(self, text):
        return text

    def encode_from_tokens_scheduled(self, text):
        random = torch.Generator().manual_seed(len(text))
        return [[torch.randn(1, 512, 4096, generator=random), {}]]


@node(("CLIP",))
def TinyTextEncoder():
    return (TextEncoder(),)


@node(("MODEL", "CLIP"))
def NoSegmenter():
    return None, TextEncoder()


@node(("MASK",), name="STRING")
def MasksFromLabels(name):
    """What SAM3 gives with individual_masks: [N,H,W]."""
    labels = np.array(Image.open(input_file(name)))
    return (torch.from_numpy(labels == np.unique(labels)[1:, None, None]).float(),)


class StoredDepth:
    def __init__(self, name):
        self.stored = {key: torch.from_numpy(x) for key, x in np.load(input_file(name)).items()}

    def infer(self, images, **settings):
        return self.stored | {"mask": self.stored["depth"].isfinite()}


@node(("MOGE_MODEL",), name="STRING")
def MoGeFromFile(name):
    return (StoredDepth(name),)


@node(("MODEL", "CALLS"), model="MODEL", run="STRING")
def Watch(model, run):
    """Notes what each pass of the network is given and gives."""
    calls = []

    def noting(executor, x, timestep, context, *arguments, **options):
        result = executor(x, timestep, context, *arguments, **options)
        calls.append((x.clone(), context[:, 0, 0].clone(), result.clone()))
        return result

    watched = model.clone()
    watched.add_wrapper("diffusion_model", noting)
    return watched, calls


@node((), calls="CALLS", latent="LATENT", run="STRING")
def SaveCalls(calls, latent, run):
    given, text, result = (torch.cat(part).float().numpy() for part in zip(*calls, strict=True))
    path = Path(folder_paths.get_output_directory()) / f"{run}.npz"
    np.savez(path, given=given, text=text, result=result, sampled=latent["samples"].numpy())
    return ()


@node((), vae="VAE", image="IMAGE", run="STRING")
def SaveEncoded(vae, image, run):
    """A video's latent in the model's own scale."""
    latent = comfy.latent_formats.Wan22().process_in(vae.encode(image))
    np.save(Path(folder_paths.get_output_directory()) / f"{run}.npy", latent.float().numpy())
    return ()
