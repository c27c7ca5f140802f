"""Runs NVIDIA Warp kernels on the CPU. Nothing is imported or compiled before the first call.

A file of kernels starts with `kernel = wp.kernel(module="vimf_NAME", enable_backward=False)`. The
fixed name lets ComfyUI and the command line share one compiled copy. Each kernel runs once for a
call and loops by itself, without the GIL, so Python's threads can run several at a time.
"""

import atexit
import logging
import shutil
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from .console import stderr_muted
from .lazy_imports import warp

LOG = logging.getLogger("vimf.kernels")
"""Says at the level INFO that a compile is under way."""
LOADS_WITHIN_S = 0.7
"""Kernels that take longer than this to load are being compiled."""

_LOADING = threading.Lock()


class Kernels:
    """The kernels of one module, as functions of NumPy arrays, numbers and Warp's small types."""

    def __init__(self, module: str, package: str | None) -> None:
        self._names = module, package

    def __getattr__(self, name: str) -> Callable[..., None]:
        with _LOADING:
            _start_warp()
            kernel = getattr(import_module(*self._names), name)
            _load(kernel.module)

        def run(*arguments: Any) -> None:
            warp.launch(kernel, 1, list(map(_in_rows, arguments)), device="cpu")

        setattr(self, name, run)
        return run


def _in_rows(argument: Any) -> Any:
    """Warp needs an array's last axes to be the innermost. A window of an output already is."""
    if (
        isinstance(argument, np.ndarray)
        and list(argument.strides) != sorted(argument.strides)[::-1]
    ):
        return np.ascontiguousarray(argument)
    return argument


@cache
def _start_warp() -> None:
    warp.config.log_level = max(warp.config.log_level, warp.LOG_WARNING)
    # Warp warns of a missing CUDA driver, which we never use.
    with stderr_muted():
        try:
            warp.init()
        except OSError:
            _use_temporary_cache()
            warp.init()


@cache
def _load(module: Any) -> None:
    notice = "Compiling code for this computer. This takes some seconds, once."
    timer = threading.Timer(LOADS_WITHIN_S, LOG.info, [notice])
    timer.start()
    try:
        warp.load_module(module, "cpu", block_dim=1)
    except OSError:
        _use_temporary_cache()
        module.mark_modified()
        warp.load_module(module, "cpu", block_dim=1)
    finally:
        timer.cancel()


def _use_temporary_cache() -> None:
    """Takes the place of a cache folder that cannot be written, until the process ends."""
    warp.config.kernel_cache_dir = folder = tempfile.mkdtemp(prefix="vimf-kernels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
