"""Makes a stock video model follow the draft."""

from typing import Any

import comfy.model_sampling
import torch
from comfy.patcher_extension import WrappersMP
from comfy_api.latest import io

from ..vimf_core.common import InputError
from ..vimf_core.render.passes import Passes
from ..vimf_core.scene.clip import Clip
from ..vimf_core.video.guidance import HoldMasks, Levels
from ..vimf_core.video.latents import pinned
from ..vimf_core.video.layout import LatentLayout
from .draft_latents import DraftLatents, layout_of
from .families import Family, family_of
from .sampling import LATENT_OUTPUT, WRAPPER_KEY, Guide, unguided_samplers
from .sockets import Category, ClipType, counted, progress_bar
from .wiring import running_graph


def _level(name: str, default: float, tooltip: str) -> io.Input:
    return io.Float.Input(name, default=default, min=0, max=1, step=0.005, tooltip=tooltip)


class VIMFGuide(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFGuide",
            display_name="Guide with Draft (VIMF)",
            category=Category.GUIDANCE,
            search_aliases=["time to move", "ttm", "motion control"],
            description="Makes a video model follow the draft's motion, with no extra weights.",
            inputs=[
                io.Model.Input("model", tooltip="Wan, LTX-2, MiniMax H3 or a model like them."),
                io.Vae.Input("vae", tooltip="That model's video VAE."),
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
                    "latent",
                    tooltip="The video's latent, without sound. For 5B and LTX it holds the photo.",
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
                "For an unguided video, take the latent from the model's own node, such as "
                "Wan22ImageToVideoLatent."
            )
        for each in models:
            _check_model(each, vae)
        if draft.shape[:3] != (clip.frames, *clip.size[::-1]):
            raise InputError(
                "The draft differs from the clip in size or length; draw it from this clip."
            )
        layout, family = layout_of(vae), family_of(model)
        _check_grid(clip, layout, family)
        locked, draft = clip.cameras[-1] is clip.cameras[0], draft[..., :3]
        holds = counted(Passes(clip).holds(), clip.frames, progress_bar())
        masks = HoldMasks.of(holds, draft if locked else None, layout, background)
        latents = DraftLatents(draft, masks, vae, layout)
        # This refuses levels in the wrong order, before any model is loaded for sampling.
        Levels.for_latent(1, start_level, hold_level)
        guide = Guide(
            latents, start_level, hold_level, clip.ends_as_photographed, cls.hidden.unique_id
        )
        guided = [each.clone() for each in models]
        for each in guided:
            each.remove_wrappers_with_key(WrappersMP.OUTER_SAMPLE, WRAPPER_KEY)
            each.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, WRAPPER_KEY, guide)
        latent = {"samples": torch.zeros(1, vae.latent_channels, *latents.cells)}
        if family.pins_first:
            empty = model.get_model_object("latent_format").process_out(latent["samples"])
            latent["samples"], latent["noise_mask"] = pinned(vae.encode(draft[:1]).to(empty), empty)
        return io.NodeOutput(guided[0], latent, guided[1])


def _unguided_samplers() -> str:
    graph, guide = running_graph()
    return unguided_samplers(graph, (guide, LATENT_OUTPUT))


def _check_model(model: Any, vae: Any) -> None:
    latents = model.get_model_object("latent_format")
    flows = isinstance(model.get_model_object("model_sampling"), comfy.model_sampling.CONST)
    if not flows or latents.latent_dimensions != 3:
        raise InputError(
            "Guide with Draft needs a flow-matching video model; load Wan, LTX-2 or MiniMax H3."
        )
    family = family_of(model)
    if vae.latent_dim != 3 or vae.latent_channels != (family.channels or latents.latent_channels):
        raise InputError(f"This VAE does not fit the model; load {family.vae}.")


def _check_grid(clip: Clip, layout: LatentLayout, family: Family) -> None:
    width, height = clip.size
    if layout.lengths.within(clip.frames) == clip.frames and not any(
        side % layout.pixels for side in clip.size
    ):
        return
    cure = f"'model' to {family.clip.name}" if family.clip else "size and length to suit"
    raise InputError(
        f"The clip is {width}x{height} with {clip.frames} frames, and this model needs sides that "
        f"are multiples of {layout.pixels} and {layout.lengths} frames; set the Clip node's {cure}."
    )


NODES: list[type[io.ComfyNode]] = [VIMFGuide]
