"""Says which frames and pixels of a video each cell of its latent covers."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from ..scene.video_models import Lengths

LONGEST_PERIOD = 200
"""A VAE's lengths are searched up to this many frames."""


class LatentLayout(NamedTuple):
    """A cell is `pixels` across, and spans `frames` frames.

    The VAE is causal, so the first frame has a cell to itself. One whose `lengths` have a longer
    step than that span starts anew at every step.
    """

    lengths: Lengths
    frames: int
    pixels: int

    @classmethod
    def measured(cls, decoded: Callable[[int], int], frames: int, pixels: int) -> LatentLayout:
        """`decoded` tells how many frames come back when so many are encoded and decoded."""
        one, next_one, *_ = (n for n in range(2, LONGEST_PERIOD) if decoded(n) == n)
        return cls(Lengths(next_one - one, one % (next_one - one) or 1), frames, pixels)

    def cell_of(self, frame: int) -> int:
        """Returns the index of the latent frame that holds a frame of the video."""
        steps, rest = divmod(frame, self.lengths.step)
        return steps * math.ceil(self.lengths.step / self.frames) + math.ceil(rest / self.frames)

    def cells(self, frames: int, height: int, width: int) -> tuple[int, int, int]:
        """Returns the frames, rows and columns of a video's latent."""
        return self.cell_of(frames - 1) + 1, height // self.pixels, width // self.pixels


def video_part(packed: torch.Tensor, shapes: Sequence[Sequence[int]]) -> torch.Tensor:
    """Returns a view [B,C,t,h,w] of the video in a sampler's latent.

    A sampler lays the parts of a nested latent, which have these `shapes`, in one row [B,1,N].
    """
    if len(shapes) < 2:
        return packed
    return packed[:, 0, : math.prod(shapes[0][1:])].unflatten(1, tuple(shapes[0][1:]))
