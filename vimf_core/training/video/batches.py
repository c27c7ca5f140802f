"""Draws each step's batch from the seed and the step alone, so that a run resumes exactly."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from ...common import Array
from ...video.noise_levels import shifted
from .data import Example, Latents


class Draw(NamedTuple):
    """Holds the arguments of `flow_loss`."""

    batch: Example
    noise: torch.Tensor
    levels: torch.Tensor


@lru_cache(2)
def _order(seed: int, epoch: int, clips: int) -> Array:
    return np.random.default_rng([seed, 0, epoch]).permutation(clips)


def training_draw(data: Latents, step: int, slots: range, total: int, device: torch.device) -> Draw:
    """Draws some of a step's `total` examples, with noise levels spread evenly over the step."""
    settings, examples, chances = data.settings, [], []
    clips = len(data.entries) - settings.held_out
    dropout = settings.text_dropout, settings.control_dropout, settings.control_dropout
    for slot in slots:
        epoch, place = divmod(step * total + slot, clips)
        random = np.random.default_rng([settings.seed, 1, step, slot])
        index = _order(settings.seed, epoch, clips)[place]
        examples.append(data.example(index, tuple(random.random(3) < dropout)))
        chances.append(((slot + random.random()) / total, int(random.integers(2**62))))
    return _drawn(examples, chances, settings.shift, device)


def held_out_draw(data: Latents, number: int, quantile: float, device: torch.device) -> Draw:
    """Returns a held-out clip, always with the same noise."""
    return _drawn([data.example(-1 - number)], [(quantile, number)], data.settings.shift, device)


def _drawn(
    examples: list[Example], chances: list[tuple[float, int]], shift: float, device: torch.device
) -> Draw:
    """Stacks examples with their noise.

    `chances` hold each one's quantile among the noise levels, and the seed of its noise.
    """
    quantiles, seeds = zip(*chances, strict=True)
    shape = examples[0].video[:, 1:].shape
    noise = [torch.randn(shape, generator=torch.Generator().manual_seed(seed)) for seed in seeds]
    return Draw(
        Example(*(torch.stack(part).to(device) for part in zip(*examples, strict=True))),
        torch.stack(noise).to(device),
        shifted(torch.tensor(quantiles, dtype=torch.float32), shift).to(device),
    )
