"""The sampling schedule of the paper's authors."""

import torch

TRAINING_LEVELS = 1000


def paper_sigmas(steps: int, shift: float) -> torch.Tensor:
    """[steps+1] noise levels from 1 to 0. Their lowest training level is shifted twice."""

    def shifted(levels: torch.Tensor) -> torch.Tensor:
        return shift * levels / (1 + (shift - 1) * levels)

    lowest = float(shifted(torch.tensor(1 / TRAINING_LEVELS)))
    return torch.cat([shifted(torch.linspace(1, lowest, steps)), torch.zeros(1)])
