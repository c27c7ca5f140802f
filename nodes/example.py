"""Defines the node that gives the example pictures, to try the pack on."""

import numpy as np
import torch
from comfy_api.latest import io

from ..vimf_core.example.scenarios import EXAMPLES
from ..vimf_core.lift.masks import read_mask
from ..vimf_core.scene.files import read_photo, read_shot
from .objects import Adjustment
from .sockets import Category, ObjectsType, PushesType, to_image


class VIMFExample(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFExample",
            display_name="Example Photo (VIMF)",
            category=Category.SCENE,
            description="A rendered picture for each of the paper's seven scenarios, and others.",
            inputs=[
                io.Combo.Input(
                    "scenario",
                    options=list(EXAMPLES),
                    optional=True,
                    tooltip="What happens in it.",
                )
            ],
            outputs=[
                io.Image.Output(tooltip="The picture: 36° wide, looking down by 14°."),
                io.Mask.Output("masks", tooltip="One mask for each object, from left to right."),
                io.String.Output("prompt", tooltip="What happens, in words."),
                io.String.Output("nouns", tooltip="Its objects, as a prompt for SAM3."),
                PushesType.Output(display_name="pushes", tooltip="What makes it happen."),
                ObjectsType.Output(
                    display_name="adjustments", tooltip="Tells Lift 3D what is in the air."
                ),
            ],
        )

    @classmethod
    def execute(cls, scenario: str = next(iter(EXAMPLES))) -> io.NodeOutput:
        example = EXAMPLES[scenario]
        shot, labels = read_shot(example.shot), read_mask(example.shot.with_name("masks.png"))
        return io.NodeOutput(
            to_image(read_photo(example.shot.with_name("photo.jpg"))),
            torch.from_numpy(labels == np.unique(labels)[1:, None, None]).float(),
            example.prompt,
            example.nouns,
            shot.pushes,
            tuple(Adjustment(int(number), spec, None) for number, spec in shot.objects.items()),
        )


NODES: list[type[io.ComfyNode]] = [VIMFExample]
