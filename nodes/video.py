"""Defines the nodes that condition and sample Wan2.2 with the two motion videos."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import comfy.controlnet
import comfy.latent_formats
import node_helpers
import torch
from comfy_api.latest import io

from ..vimf_core.common import InputError
from ..vimf_core.scene.clip import Clip
from ..vimf_core.video.channels import LATENT_CHANNELS, check_follows_motion
from ..vimf_core.video.latents import check_videos, pinned, resized, stream_latents
from ..vimf_core.video.noise_levels import paper_sigmas
from .loaders import patch_weight
from .sockets import Category, ClipType, latent_ratios, progress_bar


class VIMFConditioning(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFConditioning",
            display_name="VIMF Conditioning",
            category=Category.GUIDANCE,
            search_aliases=["wan motion", "tracks to video"],
            description="Encodes the motion videos and the first frame for the stock KSampler.",
            inputs=[
                io.Model.Input("model", tooltip="Checked to be one that follows motion videos."),
                io.Conditioning.Input("positive", tooltip="The prompt."),
                io.Conditioning.Input("negative", tooltip="The negative prompt."),
                io.Vae.Input("vae", tooltip="wan2.2_vae."),
                io.Image.Input("start_image", tooltip="The Clip node's first_frame."),
                io.Image.Input("visible", tooltip="From Visible Tracks. It sets size and length."),
                io.Image.Input(
                    "emergent",
                    optional=True,
                    tooltip="From Emergent Tracks. Without it, that stream is black.",
                ),
                ClipType.Input(
                    "clip",
                    optional=True,
                    tooltip="From the Clip node, to stop here if a push missed.",
                ),
            ],
            outputs=[
                io.Conditioning.Output(display_name="positive", tooltip="With the motion."),
                io.Conditioning.Output(display_name="negative", tooltip="With the same motion."),
                io.Latent.Output(display_name="latent", tooltip="Holds the first frame."),
            ],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        positive: Any,
        negative: Any,
        vae: Any,
        start_image: torch.Tensor,
        visible: torch.Tensor,
        emergent: torch.Tensor | None = None,
        clip: Clip | None = None,
    ) -> io.NodeOutput:
        if clip:
            clip.check_met()
        check_follows_motion(patch_weight(model), emergent is not None)
        if vae.latent_channels != LATENT_CHANNELS:
            raise InputError("This VAE does not fit Wan2.2-TI2V-5B; load wan2.2_vae.safetensors.")
        check_videos(start_image, visible, emergent, latent_ratios(vae))
        progress, shares = progress_bar(), iter((0.0, 0.5, 1.0))

        def encode(frames: torch.Tensor) -> torch.Tensor:
            progress(next(shares))
            return vae.encode(frames).float()

        # Core normalises each group of 48 channels itself, so these stay as the VAE gives them.
        streams = stream_latents(encode, visible, emergent)
        empty = comfy.latent_formats.Wan22().process_out(0 * streams[:, :LATENT_CHANNELS])
        samples, noise_mask = pinned(encode(resized(start_image, visible)), empty)
        prompts = (
            node_helpers.conditioning_set_values(each, {"concat_latent_image": streams})
            for each in (positive, negative)
        )
        return io.NodeOutput(*_checked(prompts), {"samples": samples, "noise_mask": noise_mask})


def _checked(prompts: Iterable[Any]) -> list[Any]:
    """Core runs two prompts as one batch only if they share their control."""
    before = cache(lambda control: _ModelCheck().set_previous_controlnet(control))
    return [
        [[text, rest | {"control": before(rest.get("control"))}] for text, rest in each]
        for each in prompts
    ]


class _ModelCheck(comfy.controlnet.ControlBase):
    """Travels with the prompts, since the sampler may get another model than this node did.

    It is a control that adds nothing. A hook would make core load the model again, without dynamic
    VRAM.
    """

    def pre_run(self, model: Any, *rest: Any) -> None:
        check_follows_motion(patch_weight(model.current_patcher), emergent=False)
        super().pre_run(model, *rest)

    def get_control(self, *arguments: Any) -> Any:
        return self.previous_controlnet and self.previous_controlnet.get_control(*arguments)

    def deepclone_multigpu(self, *_: Any, **options: Any) -> _ModelCheck:
        return self


class VIMFPaperSigmas(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFPaperSigmas",
            display_name="Paper's Schedule (VIMF)",
            category=Category.GUIDANCE,
            description="The noise levels of the paper's authors. Use Euler and CFG 3.",
            inputs=[
                io.Int.Input("steps", default=30, min=1, max=1000, tooltip="They recommend 30."),
                io.Float.Input(
                    "shift", default=5, min=0.1, max=100, tooltip="Their model was trained at 5."
                ),
            ],
            outputs=[io.Sigmas.Output(tooltip="For SamplerCustom.")],
        )

    @classmethod
    def execute(cls, steps: int, shift: float) -> io.NodeOutput:
        return io.NodeOutput(paper_sigmas(steps, shift))


NODES: list[type[io.ComfyNode]] = [VIMFConditioning, VIMFPaperSigmas]
