"""Defines the error, the types and the array helpers that every stage shares."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

type Array = NDArray[Any]

type Progress = Callable[[float], None]
"""Long work calls this often with the share done, from 0 to 1. It cancels the work by raising."""

GRAVITY = 9.81
"""Gravity acts along -Y with this many m/s²."""

UP = np.array([0.0, 1.0, 0.0])


class InputError(ValueError):
    """Reports bad input, in one line that names the cause and the cure."""


def no_progress(share: float) -> None:
    """Does nothing; it is the `Progress` of a caller that shows none."""


def cancellable[T](items: Iterable[T], progress: Progress, share: float = 0) -> Iterator[T]:
    """Lets the user cancel between the items of a loop."""
    for item in items:
        progress(share)
        yield item


class Latest[V]:
    """Keeps the latest result, and lets go of it before it makes the next.

    A thread that asks for a result that is being made waits for it.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._kept: dict[object, V] = {}

    def __call__(self, key: object, make: Callable[[], V]) -> V:
        with self._lock:
            if key not in self._kept:
                self._kept.clear()
                self._kept[key] = make()
            return self._kept[key]


class SharedSetting:
    """A setting of the whole process. The first thread that asks makes it; the last undoes it."""

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting, self._lock, self._users, self._undo = setting, Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._setting())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


one_blas_thread = SharedSetting(lambda: _thread_pools().limit(limits=1, user_api="blas"))
"""Our matrices are small, so threads gain nothing, and on a busy machine they cost five times
over."""


def length(vectors: Array) -> Array:
    """Returns the Euclidean lengths [...] of vectors [...,D]."""
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Array) -> Array:
    """Scales vectors [...,D] to length 1. Zero vectors stay zero."""
    return vectors / np.maximum(length(vectors), 1e-30)[..., None]


def dot(first: Array, second: Array) -> Array:
    """Returns the dot products [...] of two arrays of vectors [...,D]."""
    return np.einsum("...i,...i->...", first, second)


def matvec(matrices: Array, vectors: Array) -> Array:
    """Returns the products [...,I] of matrices [...,I,J] and vectors [...,J]."""
    return np.einsum("...ij,...j->...i", matrices, vectors)


def matmul_rows(vectors: Array, matrix: Array) -> Array:
    """Returns vectors [...,I] @ matrix [I,J], with each of the J components contiguous in memory.

    Arithmetic on many short vectors is several times as fast in that layout, and keeps it.
    `take_rows` and `stack_columns` give it too.
    """
    flat = matrix.T @ vectors.reshape(-1, len(matrix)).T
    return flat.T.reshape(*vectors.shape[:-1], len(flat))


def take_rows(vectors: Array, rows: Array) -> Array:
    """Returns the rows [M,D] of vectors [N,D] at indices [M], in the layout of `matmul_rows`."""
    return vectors.T.take(rows, 1).T


def stack_columns(*parts: Array) -> Array:
    """Parts [N] or [N,C] -> [N,sum of C]."""
    return np.vstack([part.T for part in parts]).T


def circle(count: int) -> Array:
    """Returns [count,2] unit vectors, evenly from +X toward +Y."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def spread_directions(count: int) -> Array:
    """Returns [count,3] unit vectors that cover the sphere evenly (a Fibonacci lattice)."""
    index = np.arange(count) + 0.5
    y = 1 - 2 * index / count
    angle = index * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - y * y)
    return np.stack([ring * np.cos(angle), y, ring * np.sin(angle)], axis=1)


def cross(first: Array, second: Array) -> Array:
    """Returns the cross products [...,3].

    On a few vectors it is five times as fast as `np.cross`.
    """
    following, previous = [1, 2, 0], [2, 0, 1]
    return first[..., following] * second[..., previous] - (
        first[..., previous] * second[..., following]
    )


def ranges(starts: Array, counts: Array) -> Array:
    """Joins the integer ranges with these starts [R] and lengths [R] into one array."""
    ends = np.cumsum(counts)
    return np.arange(counts.sum()) + np.repeat(starts - ends + counts, counts)


def subsample(items: Array, count: int) -> Array:
    """Returns at most `count` evenly spaced items along the first axis."""
    return items[:: 1 + len(items) // count]


def fit_plane(points: Array) -> tuple[Array, Array]:
    """Returns the centroid [3] and a unit normal [3] of the least-squares plane of points [N,3]."""
    centroid = points.mean(axis=0)
    return centroid, np.linalg.svd(points - centroid, full_matrices=False)[2][2]
