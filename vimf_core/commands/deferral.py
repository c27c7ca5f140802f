"""Puts off or leaves out the imports that a command's libraries make, but seldom need."""

import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np

SELDOM_USED = ("f2py", "testing", "ma")
"""These parts of NumPy load with SciPy, and the second also loads pytest if that is installed."""


class _Deferred(ModuleType):
    """Stands for a module until something is asked of it."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def defer_imports() -> None:
    """Only a program may call this, since it changes what `import` gives to every library."""
    for part in SELDOM_USED:
        if (name := f"numpy.{part}") not in sys.modules and (spec := find_spec(name)):
            sys.modules[name] = vars(np)[part] = deferred = _Deferred(name)
            # `import` and `inspect` read these two, without using the module.
            deferred.__spec__, deferred.__file__ = spec, spec.origin


def import_trimesh_alone() -> None:
    """Imports trimesh without NetworkX, which we never use and which takes longer than trimesh."""
    if "networkx" not in sys.modules:
        sys.modules["networkx"] = None  # type: ignore[assignment]
        try:
            with suppress(ImportError):  # Its first use names the cure.
                import_module("trimesh")
        finally:
            del sys.modules["networkx"]
