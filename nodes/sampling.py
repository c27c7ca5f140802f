"""Defines the wrapper through which a guided model steers any of core's samplers."""

import logging
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from comfy.patcher_extension import WrappersMP, add_wrapper_with_key

from ..vimf_core.common import InputError
from ..vimf_core.video.guidance import Levels, Phase, summary
from ..vimf_core.video.layout import video_part
from .draft_latents import DraftLatents
from .families import family_of
from .notes import show_notes
from .photo import is_pinned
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
        start_level: as the user gave it, or 0. So is `hold_level`.
        ends_on_photo: the draft's last frames are the photo.
        node: the id of the node that shows the summary.
    """

    latents: DraftLatents
    start_level: float
    hold_level: float
    ends_on_photo: bool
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

        `latent` is as the VAE gives it, and `mask` is 0 where that is pinned. Both may hold sound
        beside the video, and that is handed on as it is.
        """
        guider, schedule = sample.class_obj, sigmas.tolist()
        model, shapes = guider.model_patcher, options["latent_shapes"]
        family, scale = family_of(model), model.get_model_object("latent_format")
        if family.needs_audio and len(shapes) < 2:
            raise InputError(
                f"This model also makes sound; take the latent from {family.image_node}."
            )
        masked = None if mask is None else video_part(mask, shapes)
        encoded = self.latents.fitting(video_part(latent, shapes), masked)
        if len(schedule) < 2:
            return sample(noise, latent, sampler, sigmas, mask, *rest, **options)
        draft = encoded.latent.to(model.load_device)

        def video_of(packed: torch.Tensor) -> torch.Tensor:
            return video_part(packed, shapes)[:, :, : draft.shape[2]]

        levels = Levels.for_latent(draft.numel(), self.start_level, self.hold_level)
        levels = replace(levels, always_holds=family.guides_every_pass)
        partial = schedule[0] < PURE_NOISE
        before = _phase_before(video_of(latent)) if partial and not noise.any() else None
        refines = partial and not before and _refines_guided_video()
        # A second pass has the motion already, and the draft would only take away its look.
        held = refines and not (family.guides_every_pass and _follows_a_sampler())
        phases = levels.phases(schedule, Phase.HOLD if held else before)
        if goes_on := levels.outlast(schedule, phases):
            _check_next_sampler()

        latent = latent.to(draft, copy=True)
        video = video_of(latent)
        if not latent.any():
            # Core takes a latent of zeros to be empty in the model's scale too.
            video.copy_(scale.process_out(video))
        if family.pins_first:
            mask = torch.ones_like(latent) if mask is None else mask.clone()
            ends = [0] * (not is_pinned(masked)) + [-1] * (family.pins_last and self.ends_on_photo)
            video_of(mask)[:, :, ends], video[:, :, ends] = 0, draft[:, :, ends]
        masked = None if mask is None else video_of(mask)
        if before and masked is not None:
            # The first sampler hands the pinned frame on divided by what is left of the signal.
            video[:, :, 0] = torch.where(masked[:, :, 0] > 0, video[:, :, 0], draft[:, :, 0])
        if partial and not before and not refines:
            # Below noise level 1 a sampler keeps a share of its latent, so that must be the draft.
            start = draft if masked is None else torch.where(masked < 1, video, draft)
            if schedule[0] < levels.start:
                _check_holds_no_other_video(scale.process_in(video), scale.process_in(start))
            video.copy_(start)
        encoded.photo.add_to_prompts(guider, masked)
        if phases[0] is not Phase.FREE:
            logging.info("VIMF: %s", text := summary(schedule, phases, goes_on))
            show_notes([text], self.node)
        _steer(guider, scale.process_in(draft), encoded.weights, video_of, schedule, phases)

        result = sample(noise, latent, sampler, sigmas, mask, *rest, **options)
        if schedule[-1] > 0:
            _HANDED_ON.append((_some_values(video_of(result)), phases[-1]))
        return result


def _steer(
    guider: Any,
    draft: torch.Tensor,
    weights: torch.Tensor,
    video_of: Callable[[torch.Tensor], torch.Tensor],
    schedule: list[float],
    phases: list[Phase],
) -> None:
    """Makes each of the guider's predictions of the clean video partly the draft."""
    rising = schedule[::-1]
    shares: dict[Phase, torch.Tensor | float]
    shares = {Phase.START: 1.0, Phase.HOLD: weights.to(draft), Phase.FREE: 0.0}

    def toward_draft(predict: Any, x: Any, sigma: Any, *rest: Any, **options: Any) -> Any:
        step = len(phases) - bisect_left(rising, float(sigma[0]) - 1e-6)
        guess = predict(x, sigma, *rest, **options).clone()
        video = video_of(guess)
        video += (draft - video) * shares[phases[min(max(step, 0), len(phases) - 1)]]
        return guess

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
    return any(_is_guided(graph, node) for node, _ in graph.upstream(graph.latents(sampler)))


def _follows_a_sampler() -> bool:
    """Tells whether the running sampler takes another one's latent, with no node between them."""
    graph, sampler = running_graph()
    return any(graph.is_sampler(node) for node, _ in graph.latents(sampler))
