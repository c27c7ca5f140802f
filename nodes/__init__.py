"""The ComfyUI nodes: thin wrappers around `vimf_core`, one file per stage."""

from comfy_api.latest import ComfyExtension, io

from .direct import VelocityFromVLM, VIMFPush, VIMFPushList
from .lift import Lift3D, VIMFExample
from .motion import EmergentTracks, VIMFClip, VIMFDraft, VisibleTracks
from .simulate import PGDSRollout
from .video import VIMFConditioning, VIMFWanLoader


class VIMFExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            VIMFExample,
            Lift3D,
            VIMFPush,
            VIMFPushList,
            VelocityFromVLM,
            PGDSRollout,
            VIMFClip,
            VisibleTracks,
            EmergentTracks,
            VIMFDraft,
            VIMFWanLoader,
            VIMFConditioning,
        ]


async def comfy_entrypoint() -> VIMFExtension:
    return VIMFExtension()
