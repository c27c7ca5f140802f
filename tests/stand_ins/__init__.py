"""Test-only nodes: tiny random stand-ins for the large models, and probes into the sampler."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import comfy.ldm.wan.vae2_2 as vae2_2
import comfy.model_management
import comfy.ops
import comfy.sd
import folder_paths
import numpy as np
import torch
import trimesh
from comfy.ldm.wan.model import VaceWanModel, WanModel
from comfy.ldm.wan.vae import WanVAE
from comfy_api.latest import Types
from PIL import Image
from safetensors.torch import save_file

from . import convolution, with_sound  # noqa: F401
from .making import NODE_CLASS_MAPPINGS, node, randomised  # noqa: F401

DISTILLED_LORA = "lightx2v_I2V_14B_480p_cfg_step_distill_rank64_bf16.safetensors"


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
    write_shards(state, folder / "checkpoint-10500" / "transformer")
    write_adapter(state, folder)
    write_other_wans(sizes, folder)
    with_sound.write_files(folder.parent)
    return ()


def write_shards(state, folder):
    folder.mkdir(parents=True)
    for part in (1, 2):
        name = f"diffusion_pytorch_model-{part:05}-of-00002.safetensors"
        save_file(dict(list(state.items())[part - 1 :: 2]), folder / name)


def write_adapter(state, folder):
    """A LoRA, an adapter with that LoRA, and the checkpoint that the adapter should equal."""
    random, layer = torch.Generator().manual_seed(1), "blocks.0.ffn.0"
    down, up = (0.2 * torch.randn(shape, generator=random) for shape in ((4, 128), (256, 4)))
    lora = {
        f"diffusion_model.{layer}.lora_A.weight": down,
        f"diffusion_model.{layer}.lora_B.weight": up,
    }
    first = {key: value for key, value in state.items() if key.startswith("patch_embedding")}
    loras = folder.with_name("loras")
    loras.mkdir(exist_ok=True)
    save_file(lora, loras / "style.safetensors")
    save_file(lora, loras / DISTILLED_LORA)
    save_file(lora | first, loras / "adapter.safetensors")
    save_file(
        {key.replace("s.0", "s.7"): value for key, value in lora.items()} | first,
        loras / "deeper.safetensors",
    )
    merged = {f"{layer}.weight": state[f"{layer}.weight"] + up @ down}
    save_file(state | merged, folder / "merged.safetensors")


def write_other_wans(sizes, folder):
    """Text-to-video, image-to-video and VACE on Wan2.1's latents, their VAE, and Fun Control 5B."""
    sizes = sizes | {"operations": comfy.ops.disable_weight_init}
    models = {
        "wan_t2v": WanModel(**sizes | {"in_dim": 16, "out_dim": 16}),
        "wan_i2v": WanModel(**sizes | {"in_dim": 36, "out_dim": 16}),
        "wan_vace": VaceWanModel(
            **sizes | {"in_dim": 16, "out_dim": 16}, vace_layers=1, vace_in_dim=96
        ),
        "wan_fun_14b": WanModel(**sizes | {"in_dim": 52, "out_dim": 16}, in_dim_ref_conv=16),
        "wan_fun": WanModel(**sizes, in_dim=148, in_dim_ref_conv=48),
    }
    for name, model in models.items():
        save_file(randomised(model), folder / f"{name}.safetensors")
    folder.with_name("vae").mkdir(exist_ok=True)
    vae = WanVAE(
        dim=8,
        z_dim=16,
        dim_mult=[1, 2, 4, 4],
        num_res_blocks=2,
        temperal_downsample=[False, True, True],
    )
    save_file(randomised(vae), folder.with_name("vae") / "wan_2.1_vae.safetensors")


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
        level = timestep.reshape(len(x), -1)[:, -1] / 1000
        calls.append((x.clone(), context[:, 0, 0].clone(), result.clone(), level))
        return result

    watched = model.clone()
    watched.add_wrapper("diffusion_model", noting)
    return watched, calls


@node((), calls="CALLS", latent="LATENT", run="STRING")
def SaveCalls(calls, latent, run):
    given, text, result, level = (
        torch.cat(part).float().numpy() for part in zip(*calls, strict=True)
    )
    path = Path(folder_paths.get_output_directory()) / f"{run}.npz"
    np.savez(
        path, given=given, text=text, result=result, level=level, sampled=latent["samples"].numpy()
    )
    return ()


@node((), vae="VAE", image="IMAGE", run="STRING")
def SaveEncoded(vae, image, run):
    """A video's latent in the model's own scale."""
    latent = comfy.latent_formats.Wan22().process_in(vae.encode(image))
    np.save(Path(folder_paths.get_output_directory()) / f"{run}.npy", latent.float().numpy())
    return ()


@node((), value="*", run="STRING")
def SaveValue(value, run):
    """A tensor, or the tensors of a dict."""
    tensors = value if isinstance(value, dict) else {"value": value}
    np.savez(
        Path(folder_paths.get_output_directory()) / f"{run}.npz",
        **{k: np.asarray(v) for k, v in tensors.items()},
    )
    return ()


@node(("IMAGE",), image="IMAGE")
def AsIntermediate(image):
    """In the precision in which core's nodes hand images on."""
    return (image.to(comfy.model_management.intermediate_dtype()),)


@node(("CONDITIONING",), conditioning="CONDITIONING")
def WithoutCheck(conditioning):
    return (
        [[text, {k: v for k, v in rest.items() if k != "control"}] for text, rest in conditioning],
    )


@node(("DA3_GEOMETRY", "IMAGE"), name="STRING")
def DA3FromFile(name):
    """Depth in no unit with a sky, as core's mono mode gives it, and as a picture."""
    depth = torch.from_numpy(np.load(input_file(name))["depth"]).float()
    sky = depth.isinf()
    depth = torch.where(sky, 0.1, 3.7 * depth)
    return {"depth": depth, "sky": sky.float(), "mode": "mono"}, (~sky / depth)[..., None].repeat(
        1, 1, 1, 3
    )


@node(("MESH",))
def PaddedBlockMesh():
    box = trimesh.creation.box((1.8, 5, 11))
    vertices, faces = (
        torch.from_numpy(np.pad(part, ((0, 3), (0, 0))))[None] for part in (box.vertices, box.faces)
    )
    return (
        Types.MESH(
            vertices.float(), faces, vertex_counts=torch.tensor([8]), face_counts=torch.tensor([12])
        ),
    )


@node(("VAE",), video="IMAGE")
def DecodesAs(video):
    """Decodes any latent as this video, as if the model had made it."""
    return (SimpleNamespace(decode=lambda latent: video),)
