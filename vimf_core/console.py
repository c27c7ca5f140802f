"""Hides what native libraries print straight to the console, past Python and their own logging."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock

_STDERR = 2


class _Muting:
    """The first thread that asks mutes the process's error stream, and the last one restores it."""

    def __init__(self) -> None:
        self._lock, self._users, self._restore = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._mute()
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore.close()

    def _mute(self) -> None:
        # A program without a console has nothing to mute.
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            console = os.dup(_STDERR)
            self._restore.callback(os.close, console)
            self._restore.callback(os.dup2, console, _STDERR)
            os.dup2(nowhere.fileno(), _STDERR)


stderr_muted = _Muting()
