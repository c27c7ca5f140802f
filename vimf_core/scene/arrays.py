"""Reads NumPy files of numbers, within a size limit and without ever unpickling."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..common import Array, InputError

ARRAY_FILES = (".npy", ".npz")
DEPTH_NAMES = ("depth", "depths", "arr_0")
"""An archive holds depth under one of these names. NumPy gives the last to an unnamed array."""


def read_arrays(path: Path, names: tuple[str, ...], most_bytes: int) -> dict[str, Array]:
    """Returns those of the named arrays that an .npz has, or an .npy's own under the first name.

    An .npy is only mapped. An archive's arrays are read whole, so each may have `most_bytes`.
    """
    with _reading(path):
        stored = np.load(path, "r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            arrays = {names[0]: stored}
        else:
            with stored:
                found = [name for name in names if name in stored]
                if any(stored.zip.getinfo(f"{name}.npy").file_size > most_bytes for name in found):
                    raise ValueError(f"an array is over {most_bytes >> 30} GB")
                arrays = {name: np.asarray(stored[name]) for name in found}
        if any(array.dtype.kind not in "buif" for array in arrays.values()):
            raise ValueError("it does not hold numbers")
    return arrays


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        ValueError,
        EOFError,
        KeyError,
        MemoryError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        # NumPy's own message goes on to advise unpickling.
        cause = str(error).split(". ")[0]
        raise InputError(f"Cannot read {path} ({cause}); give a NumPy file of numbers.") from None
