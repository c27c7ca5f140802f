"""trimesh, imported when it is first used: it would double what the pack adds to ComfyUI's start.

A module whose annotations name it needs `from __future__ import annotations`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["trimesh"]


class _Trimesh:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("trimesh"), name)


if TYPE_CHECKING:
    import trimesh
else:
    trimesh = _Trimesh()
