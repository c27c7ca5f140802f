"""Defines the noise levels of the paper's authors."""

import torch

TRAINING_LEVELS = 1000


def shifted(levels: torch.Tensor, shift: float) -> torch.Tensor:
    """Shifts levels from 0 to 1, so that they have `shift` times the noise for the same signal."""
    return shift * levels / (1 + (shift - 1) * levels)


def paper_sigmas(steps: int, shift: float) -> torch.Tensor:
    """Returns the authors' noise levels [steps+1] from 1 to 0.

    Their lowest training level is shifted twice.
    """
    lowest = float(shifted(torch.tensor(1 / TRAINING_LEVELS), shift))
    return torch.cat([shifted(torch.linspace(1, lowest, steps), shift), torch.zeros(1)])
