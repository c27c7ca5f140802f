"""The ComfyUI nodes: thin wrappers around `vimf_core`, one file per stage."""

from comfy_api.latest import ComfyExtension, io

from .direct import VelocityFromVLM, VIMFPush, VIMFPushList
from .files import VIMFExport3D, VIMFLoadAuthorsScene, VIMFLoadScene, VIMFSaveScene
from .lift import Lift3D, VIMFExample
from .motion import EmergentTracks, VIMFClip, VIMFDraft, VisibleTracks
from .objects import VIMFObject
from .simulate import PGDSRollout
from .video import VIMFConditioning, VIMFWanLoader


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
            VIMFExport3D,
            VIMFWanLoader,
            VIMFConditioning,
        ]


async def comfy_entrypoint() -> VIMFExtension:
    return VIMFExtension()
