"""Shares work among a few threads. That pays where kernels or libraries let go of the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from .common import Progress, cancellable, no_progress

MAX_THREADS = 4
"""More than this many would mostly wait for the GIL."""


def thread_count() -> int:
    return min(os.process_cpu_count() or 1, MAX_THREADS)


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Yields a pool that drops the work which has not started when it is left."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side[T, R](
    work: Callable[[T], R], items: Iterable[T], progress: Progress = no_progress
) -> list[R]:
    """Returns `work` of each item, in order. Only the caller's own thread calls `progress`."""
    with thread_pool(thread_count()) as pool:
        return list(cancellable(pool.map(work, items), progress))
