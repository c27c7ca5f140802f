"""Reads pickles of plain values and NumPy arrays, and runs nothing that they name."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from ..common import Array, InputError


class _Kind:
    """Stands for a dtype, whose own pickled state could make NumPy take bytes for pointers."""

    def __init__(self, code: str, *flags: bool) -> None:
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray[Any, Any]):
    def __setstate__(self, state: Any) -> None:
        version, shape, kind, fortran, data = state
        if kind.dtype.hasobject and len(data) != np.prod(shape):
            raise pickle.UnpicklingError("an array does not fill its shape")
        super().__setstate__((version, shape, kind.dtype, fortran, data))


def _from_buffer(data: bytes, kind: _Kind, shape: tuple[int, ...], order: Any) -> Array:
    return np.frombuffer(data, kind.dtype).reshape(shape, order=order).view(_Array)


_STAND_INS = {
    "_reconstruct": lambda *_: _Array(0),
    "_frombuffer": _from_buffer,
    "ndarray": None,
    "dtype": _Kind,
    "scalar": lambda kind, data: np.frombuffer(data, kind.dtype)[0].item(),
    "encode": lambda text, _: text.encode("latin1"),
}


# The unpickler in C allocates gigabytes for one damaged index.
class _DataOnly(pickle._Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] not in ("numpy", "_codecs") or name not in _STAND_INS:
            raise pickle.UnpicklingError(f"it wants to run {module}.{name}")
        return _STAND_INS[name]


def read_plain_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _DataOnly(file).load()
        except Exception as error:  # A damaged pickle raises anything.
            raise InputError(f"Cannot read {path} ({error}); export it again.") from None
