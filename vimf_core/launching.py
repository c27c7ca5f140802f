"""Calls a Warp kernel with NumPy arrays, in a third of the time that `warp.launch` takes."""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from operator import call, setitem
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
        launch.run(arguments)
        self._idle.append(launch)


class _Launch:
    """Keeps a kernel's packed arguments, and writes each call's values into them.

    Warp checks an array only if its elements differ in type or layout from the last one's.
    """

    def __init__(self, kernel: Any) -> None:
        self._launch = warp.Launch(kernel, warp.get_device("cpu"), block_dim=1)
        self._launch.set_dim(1)
        self._packed = self._launch.params[1:]
        self._writers = [self._writer(index) for index in range(len(self._packed))]
        self._layouts: list[_Layout | None] = [None] * len(self._packed)
        self._arrays: list[Callable[[], Array | None]] = [lambda: None] * len(self._packed)

    def run(self, arguments: Sequence[Any]) -> None:
        # A writer returns any copy that it made, which must last until the kernel is done.
        copies = list(map(call, self._writers, arguments, strict=True))
        self._launch.launch()
        del copies

    def _writer(self, index: int) -> Callable[[Any], object]:
        packed = self._packed[index]
        if isinstance(packed, ctypes.Array):
            numbers = np.ctypeslib.as_array(packed)
            return lambda values: setitem(numbers, slice(None), np.ravel(values))
        if isinstance(packed, ctypes._SimpleCData):
            return partial(setattr, packed, "value")
        return partial(self._write, index)

    def _write(self, index: int, argument: Any) -> Array | None:
        if not isinstance(argument, np.ndarray):
            self._launch.set_param_at_index(index, argument)
            self._layouts[index], self._arrays[index] = None, lambda: None
        elif argument is not self._arrays[index]():
            array = argument if argument.flags.c_contiguous else _in_rows(argument)
            layout = array.dtype, array.shape, array.strides
            if layout == self._layouts[index]:
                self._packed[index].data = array.ctypes.data
            else:
                self._describe(index, array, layout)
            self._arrays[index] = weakref.ref(array)
            return array
        return None

    def _describe(self, index: int, array: Array, layout: _Layout) -> None:
        packed, last = self._packed[index], self._layouts[index]
        if last and _elements(last, axes := packed.ndim) == _elements(layout, axes):
            point_to(packed, array, axes)
        else:
            self._launch.set_param_at_index(index, array)
            # Unlike Warp's own descriptor, this copy does not keep the array alive after the call.
            self._packed[index] = type(packed).from_buffer_copy(self._launch.params[index + 1])
            self._launch.set_param_at_index_from_ctype(index, self._packed[index])
        self._layouts[index] = layout


def point_to(descriptor: Any, array: Array, axes: int) -> None:
    """Has Warp's descriptor show an array, in a fifth of the time that making a Warp array takes.

    The first `axes` are the kernel's, and any others lie within an element.
    """
    descriptor.data, descriptor.ndim = array.ctypes.data, axes
    descriptor.shape[:axes], descriptor.strides[:axes] = array.shape[:axes], array.strides[:axes]


def _elements(layout: _Layout, axes: int) -> tuple[object, ...]:
    """Describes the elements of an array whose first `axes` are the kernel's."""
    kind, shape, strides = layout
    return kind, len(shape), shape[axes:], strides[axes:]


def _in_rows(array: Array) -> Array:
    """Warp needs an array's last axes to be the innermost. A window of an output already is."""
    in_rows = list(array.strides) == sorted(array.strides, reverse=True)
    return array if in_rows else np.ascontiguousarray(array)
