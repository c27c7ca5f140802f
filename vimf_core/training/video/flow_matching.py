"""Implements flow matching with a clean first frame, as Wan2.2-TI2V does it."""

from itertools import pairwise

import torch
from torch.nn.functional import mse_loss

from ...video.noise_levels import TRAINING_LEVELS
from .data import Example


def velocity(
    model: torch.nn.Module, batch: Example, noisy: torch.Tensor, levels: torch.Tensor
) -> torch.Tensor:
    """Returns the model's guess of noise minus video, [B,48,t-1,h,w].

    Args:
        noisy: [B,48,t-1,h,w], all but the first frame, which the model gets clean and at level 0.
        levels: [B] from 0 to 1.
    """
    frames, height, width = batch.video.shape[2:]
    given = torch.cat([torch.cat([batch.video[:, :, :1], noisy], dim=2), batch.streams], dim=1)
    times = TRAINING_LEVELS * levels[:, None] * (torch.arange(frames, device=levels.device) > 0)
    each_token = times.repeat_interleave(height * width // 4, dim=1)
    return torch.as_tensor(
        model(given, each_token, batch.text, return_dict=False)[0][:, :, 1:]
    ).float()


def flow_loss(
    model: torch.nn.Module, batch: Example, noise: torch.Tensor, levels: torch.Tensor
) -> torch.Tensor:
    """Returns the flow matching loss.

    The first frame is left out: it shows no noise, so its target could not be known.
    """
    clean = batch.video[:, :, 1:]
    noisy = torch.lerp(clean, noise, levels.view(-1, 1, 1, 1, 1))
    return mse_loss(velocity(model, batch, noisy, levels), noise - clean)


@torch.no_grad()
def sample(
    model: torch.nn.Module, batch: Example, noise: torch.Tensor, sigmas: torch.Tensor
) -> torch.Tensor:
    """Samples a latent [B,48,t,h,w] from the first frames, by Euler's method without CFG."""
    for high, low in pairwise(sigmas.to(noise)):
        noise = noise + (low - high) * velocity(model, batch, noise, high.expand(len(noise)))
    return torch.cat([batch.video[:, :, :1], noise], dim=2)
