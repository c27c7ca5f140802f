"""Recognises running out of memory, which each library reports in a way of its own."""

import errno
from concurrent.futures import BrokenExecutor

from ..common import InputError

_MESSAGES = (
    "can't start new thread",  # Python, with no room for the thread's stack
    "failed to map segment",  # the loader of shared libraries
    "cannot allocate memory",
    "can't allocate memory",  # torch
    "insufficient memory",  # OpenCV
    "bad_alloc",  # any C++ library
    "bad allocation",  # the same on Windows
)


def out_of_memory(error: BaseException) -> bool:
    """Returns whether this error, or one that led to it, comes from a lack of memory.

    A worker process that vanishes counts too, since that is how Linux frees memory.
    """
    if isinstance(error, MemoryError | BrokenExecutor):
        return True
    if isinstance(error, OSError) and error.errno == errno.ENOMEM:
        return True
    said = "" if isinstance(error, InputError) else str(error).lower()
    if any(message in said for message in _MESSAGES):
        return True
    earlier = error.__cause__ or error.__context__
    return earlier is not None and out_of_memory(earlier)
