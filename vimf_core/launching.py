"""Calls a Warp kernel with NumPy arrays, in a third of the time that `warp.launch` takes."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from .common import Array
from .lazy_imports import warp

type _Layout = tuple[np.dtype, tuple[int, ...], tuple[int, ...]]
"""An array's type, shape and strides."""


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
        self._layouts: list[_Layout | None] = [None] * len(self._packed)

    def run(self, arguments: Sequence[Any]) -> None:
        for index, (argument, small) in enumerate(zip(arguments, self._small, strict=True)):
            if small is not None:
                small[:] = np.ravel(argument)
            elif isinstance(argument, np.ndarray):
                layout = argument.dtype, argument.shape, argument.strides
                if layout == self._layouts[index]:
                    self._packed[index].data = argument.ctypes.data
                else:
                    self._describe(index, argument, layout)
            else:
                self._launch.set_param_at_index(index, argument)
                self._layouts[index] = None
        self._launch.launch()

    def _describe(self, index: int, array: Array, layout: _Layout) -> None:
        packed, last = self._packed[index], self._layouts[index]
        if last and _elements(last, axes := packed.ndim) == _elements(layout, axes):
            packed.data = array.ctypes.data
            packed.shape[:axes], packed.strides[:axes] = array.shape[:axes], array.strides[:axes]
        else:
            self._launch.set_param_at_index(index, array)
            # Unlike Warp's own descriptor, this copy does not keep the array alive after the call.
            self._packed[index] = type(packed).from_buffer_copy(self._launch.params[index + 1])
            self._launch.set_param_at_index_from_ctype(index, self._packed[index])
        self._layouts[index] = layout


def _elements(layout: _Layout, axes: int) -> tuple[object, ...]:
    """Describes the elements of an array whose first `axes` are the kernel's."""
    kind, shape, strides = layout
    return kind, len(shape), shape[axes:], strides[axes:]


def _in_rows(argument: Any) -> Any:
    """Warp needs an array's last axes to be the innermost. A window of an output already is."""
    if (
        isinstance(argument, np.ndarray)
        and not argument.flags.c_contiguous
        and list(argument.strides) != sorted(argument.strides, reverse=True)
    ):
        return np.ascontiguousarray(argument)
    return argument
