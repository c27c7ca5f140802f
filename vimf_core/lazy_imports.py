"""Libraries that are imported when they are first used, to keep ComfyUI's start quick.

A dataclass evaluates its fields' annotations, so a module in which those name such a library needs
`from __future__ import annotations`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .common import InputError

__all__ = ["cv2", "trimesh", "warp"]


class _LazyModule:
    def __init__(self, module: str, distribution: str) -> None:
        self._module, self._distribution = module, distribution

    def __getattr__(self, name: str) -> Any:
        try:
            return getattr(import_module(self._module), name)
        except ImportError as error:
            raise InputError(
                f"Cannot load {self._module} ({error}); run: pip install {self._distribution}"
            ) from None


if TYPE_CHECKING:
    import cv2
    import trimesh
    import warp
else:
    cv2 = _LazyModule("cv2", "opencv-python-headless")
    trimesh = _LazyModule("trimesh", "trimesh")
    warp = _LazyModule("warp", "warp-lang")
