"""Physically right motion from one photo. Imports nothing from ComfyUI.

The names below are the public API. Each is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .common import InputError as InputError
    from .compare.check import check_video as check_video
    from .compare.check import ranking as ranking
    from .compare.expectation import expectation_of as expectation_of
    from .compare.overlay import overlay_frames as overlay_frames
    from .compare.restoration import restore_detail as restore_detail
    from .direct.direct import Take as Take
    from .direct.direct import direct as direct_take  # noqa: F401
    from .direct.story import what_happens as what_happens
    from .example import EXAMPLE_SHOT as EXAMPLE_SHOT
    from .export.gltf import glb_bytes as glb_bytes
    from .export.mp4 import write_mp4 as write_mp4
    from .lift.depth_files import read_depth as read_depth
    from .lift.lift import lift as lift_photo  # noqa: F401
    from .lift.masks import read_mask as read_mask
    from .motion.draft import draft_frames as draft_frames
    from .motion.draft import moving_objects as moving_objects
    from .motion.markers import marker_frames as marker_frames
    from .motion.tracks import emergent_tracks as emergent_tracks
    from .motion.tracks import visible_tracks as visible_tracks
    from .pipeline import run_shot as run_shot
    from .scene.clip import Clip as Clip
    from .scene.files import read_photo as read_photo
    from .scene.framing import make_clip as make_clip
    from .scene.rollout import Rollout as Rollout
    from .scene.saved import read_scene as read_scene
    from .scene.saved import write_scene as write_scene
    from .scene.scene import Scene as Scene
    from .scene.spec import LiftSpec as LiftSpec
    from .scene.spec import MoveSpec as MoveSpec
    from .scene.spec import Push as Push
    from .scene.spec import TakeSpec as TakeSpec
    from .scene.spec import VideoSpec as VideoSpec

_HOMES = {
    "common": ("InputError",),
    "compare.check": ("check_video", "ranking"),
    "compare.expectation": ("expectation_of",),
    "compare.overlay": ("overlay_frames",),
    "compare.restoration": ("restore_detail",),
    "direct.direct": ("Take", "direct_take"),
    "direct.story": ("what_happens",),
    "example": ("EXAMPLE_SHOT",),
    "export.gltf": ("glb_bytes",),
    "export.mp4": ("write_mp4",),
    "lift.depth_files": ("read_depth",),
    "lift.lift": ("lift_photo",),
    "lift.masks": ("read_mask",),
    "motion.draft": ("draft_frames", "moving_objects"),
    "motion.markers": ("marker_frames",),
    "motion.tracks": ("emergent_tracks", "visible_tracks"),
    "pipeline": ("run_shot",),
    "scene.clip": ("Clip",),
    "scene.files": ("read_photo",),
    "scene.framing": ("make_clip",),
    "scene.rollout": ("Rollout",),
    "scene.saved": ("read_scene", "write_scene"),
    "scene.scene": ("Scene",),
    "scene.spec": ("LiftSpec", "MoveSpec", "Push", "TakeSpec", "VideoSpec"),
}
_AT_HOME = {"direct_take": "direct", "lift_photo": "lift"}
"""These two have the names of subpackages in their own modules."""

__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), _AT_HOME.get(name, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
