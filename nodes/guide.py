"""Makes a stock Wan follow the draft."""

import logging
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass
from typing import Any

import comfy.model_sampling
import torch
from comfy.patcher_extension import WrappersMP
from comfy_api.latest import io
from server import PromptServer

from ..vimf_core.common import InputError
from ..vimf_core.motion.passes import Passes
from ..vimf_core.scene.clip import Clip
from ..vimf_core.video.channels import LATENT_CHANNELS
from ..vimf_core.video.guidance import Levels, Phase, hold_weights, summary
from ..vimf_core.video.latents import pinned
from .sockets import CATEGORY, ClipType, counted, latent_ratios, progress_bar

_HANDED_ON: deque[tuple[torch.Tensor, Phase]] = deque(maxlen=4096)
"""A few values of each latent that a guided sampler left unfinished, and its last phase.

They outlive a run, since ComfyUI may take the first of two samplers from its cache.
"""


def _some_values(latent: torch.Tensor) -> torch.Tensor:
    return latent[0, :8, -1, 0, 0].float().cpu().clone()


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
        encoded = vae.encode(draft[..., :3])
        levels = Levels.for_latent(encoded.numel(), start_level, hold_level)
        guide = _Guide(encoded, weights, levels, cls.hidden.unique_id)
        guided = [each.clone() for each in models]
        for each in guided:
            each.remove_wrappers_with_key(WrappersMP.SAMPLER_SAMPLE, "vimf")
            each.add_wrapper_with_key(WrappersMP.SAMPLER_SAMPLE, "vimf", guide)
        latent = {"samples": torch.zeros_like(encoded)}
        if vae.latent_channels == LATENT_CHANNELS:
            empty = model.get_model_object("latent_format").process_out(latent["samples"])
            latent["samples"], latent["noise_mask"] = pinned(encoded[:, :, :1], empty)
        return io.NodeOutput(guided[0], latent, guided[1])


def _check_model(model: Any, vae: Any) -> None:
    latents = model.get_model_object("latent_format")
    flows = isinstance(model.get_model_object("model_sampling"), comfy.model_sampling.CONST)
    if not flows or latents.latent_dimensions != 3:
        raise InputError("Guide with Draft needs a Wan video model; load wan2.2_ti2v_5B.")
    if vae.latent_channels != latents.latent_channels or vae.latent_dim != 3:
        name = "wan2.2_vae" if latents.latent_channels == LATENT_CHANNELS else "wan_2.1_vae"
        raise InputError(f"This VAE does not fit the model; load {name}.safetensors.")


@dataclass(frozen=True, eq=False)
class _Guide:
    """Wraps a sampler. It touches no weights, so LoRAs and quantised models are unaffected.

    Attributes:
        draft: [1,C,t,h,w] as the VAE gives it.
        weights: [1,1,t,h,w].
    """

    draft: torch.Tensor
    weights: torch.Tensor
    levels: Levels
    node: str

    def __call__(
        self,
        sample: Any,
        guider: Any,
        sigmas: torch.Tensor,
        extra: dict[str, Any],
        callback: Any,
        noise: torch.Tensor,
        latent: torch.Tensor,
        mask: torch.Tensor | None,
        *rest: Any,
    ) -> Any:
        shape, levels = tuple(self.draft.shape[1:]), sigmas.tolist()
        if noise.shape[1:] != shape:
            raise InputError(
                "The sampler's latent differs from the draft in size or length; connect the "
                "guide's latent, or make it with the Clip node's width, height and frames."
            )
        if len(levels) < 2:
            return sample(guider, sigmas, extra, callback, noise, latent, mask, *rest)
        before = None
        if levels[0] < 0.9999 and not noise.any():
            own = _some_values(latent)
            before = next(
                (p for v, p in reversed(_HANDED_ON) if torch.allclose(v, own, 1e-3, 1e-2)), None
            )
            if before is None:
                raise InputError(
                    "This sampler goes on from one that was not guided, and guidance is needed in "
                    "the first steps; give the guided model to the first sampler too."
                )
        phases = self.levels.phases(levels, before)
        if phases[0] is not Phase.FREE:
            logging.info("VIMF: %s", text := summary(levels, phases))
            PromptServer.instance.send_progress_text(text, self.node)

        draft = guider.inner_model.process_latent_in(self.draft.to(latent))
        shares = {Phase.START: 1.0, Phase.HOLD: self.weights.to(latent), Phase.FREE: 0.0}
        if before and mask is not None:
            # The first sampler hands the pinned frame on divided by what is left of the signal.
            latent = latent.clone()
            latent[:, :, :1] = torch.where(mask[:, :, :1] > 0, latent[:, :, :1], draft[:, :, :1])
        rising = levels[::-1]

        def toward_draft(given: dict[str, Any]) -> torch.Tensor:
            step = len(phases) - bisect_left(rising, float(given["sigma"][0]) - 1e-6)
            guess: torch.Tensor = given["denoised"]
            return guess + (draft - guess) * shares[phases[min(max(step, 0), len(phases) - 1)]]

        options = extra["model_options"]
        after_cfg = [*options.get("sampler_post_cfg_function", ()), toward_draft]
        extra = extra | {"model_options": options | {"sampler_post_cfg_function": after_cfg}}
        result = sample(guider, sigmas, extra, callback, noise, latent, mask, *rest)
        if levels[-1] > 0:
            _HANDED_ON.append((_some_values(result), phases[-1]))
        return result


NODES: list[type[io.ComfyNode]] = [VIMFGuide]
