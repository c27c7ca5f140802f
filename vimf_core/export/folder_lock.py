"""Keeps two runs from writing into one folder at the same time."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..common import InputError

LOCK_FILE = ".vimf-lock"


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Holds `folder` for this run alone. A folder that is made here and stays empty is removed.

    The lock is the operating system's, so it ends with the process, also with one that is killed.
    """
    if folder.is_file():
        raise InputError(f"{folder} is a file; give a folder for the output.")
    path = folder / LOCK_FILE
    with ExitStack() as stack:
        for each in reversed(path.parents):
            if not each.exists():
                stack.callback(_remove_if_empty, each)
        stack.callback(_release, _acquire(path), path)
        yield


def _acquire(path: Path) -> BinaryIO:
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
        if _held_by_another(file):
            file.close()
            raise InputError(
                f"Another run is writing into {path.parent}; wait for it, or choose another -o."
            )
        # The last holder may have removed this file since it was opened.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return file
        file.close()


def _held_by_another(file: BinaryIO) -> bool:
    """Tries to lock the file. On a file system without locks, nobody holds it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno in (errno.EACCES, errno.EAGAIN)
    return False


def _release(file: BinaryIO, path: Path) -> None:
    # Windows removes no file that anyone has open. Elsewhere it must go while it is still locked.
    if sys.platform == "win32":
        file.close()
    with file, suppress(OSError):
        path.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
