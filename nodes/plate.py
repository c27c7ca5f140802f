"""From a clip to what an inpainting node needs for a clean plate."""

import numpy as np
import torch
from comfy_api.latest import io

from ..vimf_core.common import InputError
from ..vimf_core.render.removal import Removal
from ..vimf_core.scene.clip import Clip
from .sockets import Category, ClipType, progress_bar, to_image


class VIMFInpaintMask(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFInpaintMask",
            display_name="Inpaint Mask (VIMF)",
            category=Category.DRAWING,
            description="The photo and the mask from which an inpainting node makes a clean plate.",
            search_aliases=["clean plate", "remove object"],
            inputs=[
                ClipType.Input("clip", tooltip="From the Clip node."),
                io.Int.Input(
                    "grow",
                    default=8,
                    min=0,
                    max=256,
                    tooltip="Pixels added around the mask. A model redraws an object whose outline "
                    "it can still see.",
                ),
            ],
            outputs=[
                io.Image.Output("photo", tooltip="The photo, framed like the clip."),
                io.Mask.Output(
                    "mask", tooltip="The objects that move, with their shadows and reflections."
                ),
            ],
        )

    @classmethod
    def execute(cls, clip: Clip, grow: int) -> io.NodeOutput:
        if clip.photo is None or clip.labels is None:
            raise InputError("This clip has no photo to inpaint; make its scene with Lift3D.")
        mask = Removal(clip, progress_bar()).inpainting_mask(grow)
        return io.NodeOutput(to_image(clip.photo), torch.from_numpy(mask[None].astype(np.float32)))


NODES: list[type[io.ComfyNode]] = [VIMFInpaintMask]
