"""The ComfyUI nodes: thin wrappers around `vimf_core`, one file per stage."""

from comfy_api.latest import ComfyExtension, io

from .controls import VIMFATI, VIMFControlVideo, VIMFWanMove
from .direct import VelocityFromVLM, VIMFPush, VIMFPushList
from .example import VIMFExample
from .files import VIMFExport3D, VIMFLoadAuthorsScene, VIMFLoadScene, VIMFSaveScene
from .guide import VIMFGuide
from .lift import Lift3D
from .loaders import VIMFWanAdapter, VIMFWanLoader
from .motion import (
    EmergentTracks,
    VIMFClip,
    VIMFDepth,
    VIMFDraft,
    VIMFMasks,
    VIMFTrackPreview,
    VisibleTracks,
)
from .objects import VIMFObject
from .simulate import PGDSRollout
from .video import VIMFConditioning, VIMFPaperSigmas


class VIMFExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            VIMFExample,
            VIMFObject,
            Lift3D,
            VIMFSaveScene,
            VIMFLoadScene,
            VIMFLoadAuthorsScene,
            VIMFPush,
            VIMFPushList,
            VelocityFromVLM,
            PGDSRollout,
            VIMFClip,
            VisibleTracks,
            EmergentTracks,
            VIMFDraft,
            VIMFMasks,
            VIMFDepth,
            VIMFTrackPreview,
            VIMFExport3D,
            VIMFGuide,
            VIMFWanMove,
            VIMFATI,
            VIMFControlVideo,
            VIMFWanLoader,
            VIMFWanAdapter,
            VIMFConditioning,
            VIMFPaperSigmas,
        ]


async def comfy_entrypoint() -> VIMFExtension:
    return VIMFExtension()
