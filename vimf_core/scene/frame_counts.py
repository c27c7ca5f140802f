"""Rounds a video's length to the 4n+1 frames that Wan's VAE takes."""

import math


def frames_within(frames: int) -> int:
    """Returns the largest 4n+1 that is no more than `frames`."""
    return (frames - 1) // 4 * 4 + 1


def frames_spanning(intervals: float) -> int:
    """Returns the smallest 4n+1 frames that span at least this many intervals between frames."""
    return math.ceil(intervals / 4) * 4 + 1
