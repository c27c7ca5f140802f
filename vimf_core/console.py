"""Hides what native libraries print straight to the console, past Python and their own logging."""

import os
from contextlib import ExitStack, suppress

from .common import SharedSetting

_STDERR = 2


def _muted() -> ExitStack:
    restore = ExitStack()
    # A program without a console has nothing to mute.
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        console = os.dup(_STDERR)
        restore.callback(os.close, console)
        restore.callback(os.dup2, console, _STDERR)
        os.dup2(nowhere.fileno(), _STDERR)
    return restore


stderr_muted = SharedSetting(_muted)
