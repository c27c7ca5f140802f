"""Defines the wrapper through which a guided model steers any of core's samplers."""

import logging
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass
from typing import Any

import torch
from comfy.patcher_extension import WrappersMP, add_wrapper_with_key
from server import PromptServer

from ..vimf_core.common import InputError
from ..vimf_core.video.guidance import Levels, Phase, summary
from .photo import Photo, is_pinned, pins_first_frame
from .wiring import Graph, Link, running_graph

WRAPPER_KEY = "vimf_guide"
MODEL_OUTPUTS, LATENT_OUTPUT = (0, 2), 1
"""These are the places of the guide node's outputs."""
PURE_NOISE = 0.9999
"""From this noise level up, core takes a schedule to start from noise alone."""
SAME_LATENT = 0.02
"""Latents that differ by less than this on average, in the model's scale, hold the same video."""

_HANDED_ON: deque[tuple[torch.Tensor, Phase]] = deque(maxlen=4096)
"""This keeps a few values of each latent that a guided sampler left unfinished, and its phase.

They outlive a run, since ComfyUI may take the first of two samplers from its cache.
"""


def _some_values(latent: torch.Tensor) -> torch.Tensor:
    return latent[0, :8, -1, 0, 0].float().cpu().clone()


def _phase_before(latent: torch.Tensor) -> Phase:
    """Returns the phase in which an earlier sampler left this latent unfinished."""
    own = _some_values(latent)
    for values, phase in reversed(_HANDED_ON):
        if torch.allclose(values, own, 1e-3, 1e-2):
            return phase
    raise InputError(
        "This sampler goes on from one that was not guided, and guidance is needed in the first "
        "steps; give the guided model to the first sampler too."
    )


def _is_guided(graph: Graph, node: str) -> bool:
    """Tells whether a node is a sampler whose model comes from a guide."""
    model = graph.sampled_model(node)
    sources = graph.upstream([model] if model else [], graph.is_sampler)
    return any(graph.kind(each) == "VIMFGuide" and slot in MODEL_OUTPUTS for each, slot in sources)


def unguided_samplers(graph: Graph, latent: Link) -> str:
    """Names the samplers that take a latent but no guided model. Without any, it is empty."""
    found = (node for node in graph.samplers_after(latent) if not _is_guided(graph, node))
    return " and ".join(f"{graph.kind(node)} #{node}" for node in found)


@dataclass(frozen=True, eq=False)
class Guide:
    """Wraps a sampler. It touches no weights, so LoRAs and quantised models are unaffected.

    Attributes:
        draft: [1,C,t,h,w] as the VAE gives it.
        weights: [1,1,t,h,w].
        node: the id of the node that shows the summary.
    """

    draft: torch.Tensor
    weights: torch.Tensor
    levels: Levels
    photo: Photo
    node: str

    def __call__(
        self,
        sample: Any,
        noise: torch.Tensor,
        latent: torch.Tensor,
        sampler: Any,
        sigmas: torch.Tensor,
        mask: torch.Tensor | None,
        *rest: Any,
        **options: Any,
    ) -> Any:
        """Runs the sampler under guidance.

        `latent` is [B,C,t,h,w] as the VAE gives it, and `mask` is 0 where that is pinned.
        """
        guider, schedule = sample.class_obj, sigmas.tolist()
        if noise.shape[1:] != self.draft.shape[1:]:
            raise InputError(
                "The sampler's latent differs from the draft in size or length; connect the "
                "guide's latent, or make it with the Clip node's width, height and frames."
            )
        if len(schedule) < 2:
            return sample(noise, latent, sampler, sigmas, mask, *rest, **options)
        partial = schedule[0] < PURE_NOISE
        before = _phase_before(latent) if partial and not noise.any() else None
        phases = self.levels.phases(schedule, before)
        if self.levels.outlast(schedule, phases):
            _check_next_sampler()

        model = guider.model_patcher
        scale = model.get_model_object("latent_format")
        draft = self.draft.to(model.load_device)
        # Core takes a latent of zeros to be empty in the model's scale too.
        latent = (
            latent.to(draft, copy=True) if latent.any() else scale.process_out(latent.to(draft))
        )
        if pins_first_frame(model) and not is_pinned(mask):
            mask = torch.ones_like(latent) if mask is None else mask.clone()
            mask[:, :, 0], latent[:, :, 0] = 0, draft[:, :, 0]
        if before and mask is not None:
            # The first sampler hands the pinned frame on divided by what is left of the signal.
            latent[:, :, 0] = torch.where(mask[:, :, 0] > 0, latent[:, :, 0], draft[:, :, 0])
        if partial and not before and not _refines_guided_video():
            # Below noise level 1 a sampler keeps a share of its latent, so that must be the draft.
            start = torch.where(mask < 1, latent, draft) if mask is not None else draft
            if schedule[0] < self.levels.start:
                _check_holds_no_other_video(scale.process_in(latent), scale.process_in(start))
            latent = start.expand_as(latent)
        self.photo.add_to_prompts(guider, mask)
        self._steer(guider, scale.process_in(draft), schedule, phases)

        result = sample(noise, latent, sampler, sigmas, mask, *rest, **options)
        if schedule[-1] > 0:
            _HANDED_ON.append((_some_values(result), phases[-1]))
        return result

    def _steer(
        self, guider: Any, draft: torch.Tensor, schedule: list[float], phases: list[Phase]
    ) -> None:
        """Makes each of the guider's predictions of the clean video partly the draft."""
        if phases[0] is not Phase.FREE:
            logging.info("VIMF: %s", text := summary(schedule, phases))
            PromptServer.instance.send_progress_text(text, self.node)
        rising = schedule[::-1]
        shares = {Phase.START: 1.0, Phase.HOLD: self.weights.to(draft), Phase.FREE: 0.0}

        def toward_draft(predict: Any, x: Any, sigma: Any, *rest: Any, **options: Any) -> Any:
            step = len(phases) - bisect_left(rising, float(sigma[0]) - 1e-6)
            guess = predict(x, sigma, *rest, **options)
            return guess + (draft - guess) * shares[phases[min(max(step, 0), len(phases) - 1)]]

        # Some guiders skip post-CFG functions, or add to their result. These options last one run.
        add_wrapper_with_key(
            WrappersMP.PREDICT_NOISE,
            WRAPPER_KEY,
            toward_draft,
            guider.model_options,
            is_model_options=True,
        )


def _check_holds_no_other_video(latent: torch.Tensor, draft: torch.Tensor) -> None:
    """Accepts a latent that is empty or the draft. Both are in the model's scale."""
    if torch.minimum(latent.abs(), (latent - draft).abs()).mean() > SAME_LATENT:
        raise InputError(
            "The sampler's latent holds another video, whose motion a denoise this low would "
            "keep; connect the guide's latent, or set denoise to 1. To refine a finished video, "
            "give this sampler the model without the guide."
        )


def _check_next_sampler() -> None:
    graph, sampler = running_graph()
    if unguided := unguided_samplers(graph, (sampler, 0)):
        raise InputError(
            f"Guidance lasts beyond this sampler's steps, and {unguided} goes on without it; give "
            "it the guide's model too, or for Wan2.2 14B the guide's low_noise_model."
        )


def _refines_guided_video() -> bool:
    """Tells whether the running sampler starts from what a guided sampler made."""
    graph, sampler = running_graph()
    latents = (link for name, link in graph.links(sampler).items() if name.startswith("latent"))
    return any(_is_guided(graph, node) for node, _ in graph.upstream(latents))
