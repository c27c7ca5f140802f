"""Makes a clip's frames on a few threads, and only those that differ from the one before."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future

import numpy as np

from ..common import Array, Progress, one_blas_thread
from ..scene.clip import Clip
from ..threads import thread_count, thread_pool

PIXELS_AT_ONCE = 8e6
"""Frames are worked on side by side only while they have this many pixels together."""
FRAMES_AHEAD = 4
"""Each thread may make this many frames before they are asked for, so that it seldom waits."""


def frames_at_once(size: tuple[int, int]) -> int:
    """Returns how many frames of this width and height the cores and the memory allow at a time."""
    return int(np.clip(PIXELS_AT_ONCE / (size[0] * size[1]), 1, os.process_cpu_count() or 1))


def each_frame[T](
    clip: Clip, make: Callable[[int], T], repeats: Callable[[int], bool] | None = None
) -> Iterator[T]:
    """Yields `make` of each frame in order, but the last one again where the clip `repeats`."""
    threads, repeats = min(frames_at_once(clip.size), thread_count()), repeats or clip.repeats
    with one_blas_thread():
        if threads > 1:
            yield from _made_ahead(clip, make, repeats, threads)
            return
        # Another thread would hold a second frame, and keep memory of its own.
        for frame in range(clip.frames):
            if not repeats(frame):
                picture = make(frame)
            yield picture


def _made_ahead[T](
    clip: Clip, make: Callable[[int], T], repeats: Callable[[int], bool], threads: int
) -> Iterator[T]:
    ahead = min(PIXELS_AT_ONCE // (clip.size[0] * clip.size[1]), FRAMES_AHEAD * threads)
    coming: deque[Future[T]] = deque()
    with thread_pool(threads) as pool:
        for frame in range(clip.frames):
            coming.append(coming[-1] if repeats(frame) else pool.submit(make, frame))
            if len(coming) > ahead:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


def as_floats(
    frames: Iterable[Array], shape: tuple[int, ...], white: float, progress: Progress
) -> Array:
    """Frames whose values go up to `white` -> float32 of `shape` [T,...], from 0 to 1."""
    batch = np.empty(shape, np.float32)
    for index, frame in enumerate(frames):
        np.divide(frame, np.float32(white), out=batch[index])
        progress((index + 1) / len(batch))
    return batch
