"""Calls a Warp kernel with NumPy arrays, in a third of the time that `warp.launch` takes."""

import ctypes
from typing import Any

import numpy as np

from .common import Array
from .lazy_imports import warp


class Launcher:
    """Runs one kernel once for each call. Threads may call it at the same time."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._idle: list[_Launch] = []

    def __call__(self, *arguments: Any) -> None:
        try:
            launch = self._idle.pop()
        except IndexError:
            launch = _Launch(self._kernel)
        launch.run(list(map(_in_rows, arguments)))
        self._idle.append(launch)


class _Launch:
    """Keeps a kernel's packed arguments, and writes each call's values into them.

    Warp checks an array only if its elements differ in type or layout from the last one's.
    """

    def __init__(self, kernel: Any) -> None:
        self._launch = warp.Launch(kernel, warp.get_device("cpu"), block_dim=1)
        self._launch.set_dim(1)
        self._packed = self._launch.params[1:]
        self._small = [
            np.ctypeslib.as_array(each) if isinstance(each, ctypes.Array) else None
            for each in self._packed
        ]
        self._checked: list[object] = [None] * len(self._packed)

    def run(self, arguments: list[Any]) -> None:
        for index, (argument, small) in enumerate(zip(arguments, self._small, strict=True)):
            if small is not None:
                small[:] = np.ravel(argument)
            elif isinstance(argument, np.ndarray):
                self._set_array(index, argument)
            else:
                self._launch.set_param_at_index(index, argument)
                self._checked[index] = None
        self._launch.launch()

    def _set_array(self, index: int, array: Array) -> None:
        packed = self._packed[index]
        if self._checked[index] == _elements(array, axes := packed.ndim):
            packed.data = array.ctypes.data
            packed.shape[:axes], packed.strides[:axes] = array.shape[:axes], array.strides[:axes]
            return
        self._launch.set_param_at_index(index, array)
        # Unlike Warp's own descriptor, this copy does not keep the array alive after the call.
        packed = self._packed[index] = type(packed).from_buffer_copy(self._launch.params[index + 1])
        self._launch.set_param_at_index_from_ctype(index, packed)
        self._checked[index] = _elements(array, packed.ndim)


def _elements(array: Array, axes: int) -> tuple[object, ...]:
    """Describes the elements of an array whose first `axes` are the kernel's."""
    return array.dtype, array.ndim, array.shape[axes:], array.strides[axes:]


def _in_rows(argument: Any) -> Any:
    """Warp needs an array's last axes to be the innermost. A window of an output already is."""
    if (
        isinstance(argument, np.ndarray)
        and not argument.flags.c_contiguous
        and list(argument.strides) != sorted(argument.strides, reverse=True)
    ):
        return np.ascontiguousarray(argument)
    return argument
