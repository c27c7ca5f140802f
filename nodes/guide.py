"""Makes a stock Wan follow the draft."""

from typing import Any

import comfy.model_sampling
import torch
from comfy.patcher_extension import WrappersMP
from comfy_api.latest import io

from ..vimf_core.common import InputError
from ..vimf_core.render.passes import Passes
from ..vimf_core.scene.clip import Clip
from ..vimf_core.video.channels import LATENT_CHANNELS
from ..vimf_core.video.guidance import Levels, hold_weights
from ..vimf_core.video.latents import pinned
from .photo import Photo, pins_first_frame
from .sampling import LATENT_OUTPUT, WRAPPER_KEY, Guide, unguided_samplers
from .sockets import CATEGORY, ClipType, counted, latent_ratios, progress_bar
from .wiring import running_graph


def _level(name: str, default: float, tooltip: str) -> io.Input:
    return io.Float.Input(name, default=default, min=0, max=1, step=0.005, tooltip=tooltip)


class VIMFGuide(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFGuide",
            display_name="Guide with Draft (VIMF)",
            category=CATEGORY,
            search_aliases=["time to move", "ttm", "motion control"],
            description="Makes a stock Wan follow the draft's motion. It needs no extra weights.",
            inputs=[
                io.Model.Input("model", tooltip="Wan2.2 5B, or a 14B image-to-video model."),
                io.Vae.Input("vae", tooltip="That model's VAE."),
                ClipType.Input("clip", tooltip="From the Clip node."),
                io.Image.Input("draft", tooltip="From Draft Video, for the same clip."),
                _level(
                    "start_level",
                    0,
                    "Sampling starts from the draft with this much noise. Lower keeps more of "
                    "its look; higher can leave a copy of an object behind. 0 takes 0.98, or "
                    "less for a small clip.",
                ),
                _level(
                    "hold_level",
                    0,
                    "What moves is held to the draft down to this noise level. Lower follows "
                    "more exactly and looks stiffer; higher can drift. 0 takes 0.95, or less for "
                    "a small clip.",
                ),
                _level(
                    "background",
                    0.3,
                    "How firmly the rest is held meanwhile, so that the table does not slide.",
                ),
                io.Model.Input(
                    "low_noise_model", optional=True, tooltip="The second model of Wan2.2 14B."
                ),
            ],
            outputs=[
                io.Model.Output("model", tooltip="For every sampler, if there are two."),
                io.Latent.Output(
                    "latent", tooltip="For the sampler. With Wan2.2 5B it holds the first frame."
                ),
                io.Model.Output("low_noise_model", tooltip="For the second sampler."),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> str:
        """Makes the node run again, and stop, when a sampler after it loses the guided model."""
        return _unguided_samplers()

    @classmethod
    def execute(
        cls,
        model: Any,
        vae: Any,
        clip: Clip,
        draft: torch.Tensor,
        start_level: float,
        hold_level: float,
        background: float,
        low_noise_model: Any = None,
    ) -> io.NodeOutput:
        models = model, low_noise_model or model
        clip.check_met()
        if unguided := _unguided_samplers():
            raise InputError(
                f"{unguided} takes this node's latent but not its model, so it would ignore the "
                "draft; connect the guided model (with two samplers, to the first sampler too). "
                "For an unguided video, take the latent from Wan22ImageToVideoLatent or "
                "WanImageToVideo."
            )
        for each in models:
            _check_model(each, vae)
        if draft.shape[:3] != (clip.frames, *clip.size[::-1]):
            raise InputError(
                "The draft differs from the clip in size or length; draw it from this clip."
            )
        locked = clip.cameras[-1] is clip.cameras[0]
        holds = counted(Passes(clip).holds(), clip.frames, progress_bar())
        weights = hold_weights(
            holds, draft[..., :3] if locked else None, latent_ratios(vae), background
        )
        encoded = vae.encode(draft[..., :3]).float()
        levels = Levels.for_latent(encoded.numel(), start_level, hold_level)
        photo = Photo(draft[:1, ..., :3].to(torch.float32, copy=True), clip.frames, vae)
        guide = Guide(encoded, weights, levels, photo, cls.hidden.unique_id)
        guided = [each.clone() for each in models]
        for each in guided:
            each.remove_wrappers_with_key(WrappersMP.OUTER_SAMPLE, WRAPPER_KEY)
            each.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, WRAPPER_KEY, guide)
        latent = {"samples": torch.zeros_like(encoded)}
        if pins_first_frame(model):
            empty = model.get_model_object("latent_format").process_out(latent["samples"])
            latent["samples"], latent["noise_mask"] = pinned(encoded[:, :, :1], empty)
        return io.NodeOutput(guided[0], latent, guided[1])


def _unguided_samplers() -> str:
    graph, guide = running_graph()
    return unguided_samplers(graph, (guide, LATENT_OUTPUT))


def _check_model(model: Any, vae: Any) -> None:
    latents = model.get_model_object("latent_format")
    flows = isinstance(model.get_model_object("model_sampling"), comfy.model_sampling.CONST)
    if not flows or latents.latent_dimensions != 3:
        raise InputError("Guide with Draft needs a Wan video model; load wan2.2_ti2v_5B.")
    if vae.latent_channels != latents.latent_channels or vae.latent_dim != 3:
        name = "wan2.2_vae" if latents.latent_channels == LATENT_CHANNELS else "wan_2.1_vae"
        raise InputError(f"This VAE does not fit the model; load {name}.safetensors.")


NODES: list[type[io.ComfyNode]] = [VIMFGuide]
