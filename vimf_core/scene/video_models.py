"""Lists the sizes, lengths and rates that the video models take."""

import math
from typing import NamedTuple


class Lengths(NamedTuple):
    """A video VAE takes `step`·n + `first` frames."""

    step: int
    first: int

    def __str__(self) -> str:
        return f"{self.step}n+{self.first}"

    def within(self, frames: int) -> int:
        """Returns the longest of these that is no more than `frames`."""
        return (frames - self.first) // self.step * self.step + self.first

    def nearest(self, frames: int) -> int:
        return max(self.within(frames + self.step // 2), self.first)

    def spanning(self, intervals: float) -> int:
        """Returns the shortest that spans at least this many intervals between frames."""
        return max(math.ceil((intervals + 1 - self.first) / self.step), 0) * self.step + self.first


class VideoModel(NamedTuple):
    """What a model takes, and what it is usually given.

    Attributes:
        side_step: the width and the height are multiples of this many pixels.
        cell: a cell of its latent is this many pixels across.
    """

    name: str
    lengths: Lengths
    side_step: int
    cell: int
    megapixels: float
    frames: int
    fps: float


WAN_LENGTHS = Lengths(4, 1)
WAN_5B = VideoModel("Wan2.2 5B", WAN_LENGTHS, 32, 16, 0.9, 121, 24)
WAN_14B = VideoModel("Wan 14B", WAN_LENGTHS, 16, 8, 0.4, 81, 16)
LTX_2 = VideoModel("LTX-2", Lengths(8, 1), 64, 32, 0.9, 121, 25)
"""Its sides are multiples of two cells, as its first stage and its controls are half as large."""
MINIMAX_H3 = VideoModel("MiniMax H3", Lengths(17, 5), 32, 16, 0.9, 124, 24)
HUNYUAN_VIDEO = VideoModel("HunyuanVideo 1.5", WAN_LENGTHS, 16, 16, 0.9, 121, 24)
VIDEO_MODELS = {each.name: each for each in (WAN_5B, WAN_14B, LTX_2, MINIMAX_H3, HUNYUAN_VIDEO)}
