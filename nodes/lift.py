"""From a photo to a scene."""

from typing import Any

import numpy as np
import torch
from comfy_api.latest import io, ui

from ..vimf_core.common import InputError
from ..vimf_core.example import EXAMPLE_SHOT
from ..vimf_core.lift.ground import Geometry
from ..vimf_core.lift.lift import lift
from ..vimf_core.lift.masks import read_mask
from ..vimf_core.lift.preview import numbered_preview
from ..vimf_core.scene.files import read_photo
from ..vimf_core.scene.spec import LiftSpec, checked, parse_json
from .sockets import CATEGORY, GeometryType, SceneType, progress_bar, to_bytes, to_image


class VIMFExample(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFExample",
            display_name="Example Photo (VIMF)",
            category=CATEGORY,
            description="A rendered picture of a ball and four blocks, with a mask for each.",
            outputs=[
                io.Image.Output(tooltip="The picture: 36° wide, looking down by 14°."),
                io.Mask.Output("masks", tooltip="One mask for each object, from left to right."),
            ],
        )

    @classmethod
    def execute(cls) -> io.NodeOutput:
        image = to_image(read_photo(EXAMPLE_SHOT.with_name("photo.jpg")))
        labels = read_mask(EXAMPLE_SHOT.with_name("masks.png"))
        masks = torch.from_numpy(labels == np.unique(labels)[1:, None, None]).float()
        return io.NodeOutput(image, masks)


class Lift3D(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        pitch = io.String.Input("pitch_deg", default="auto")
        return io.Schema(
            node_id="Lift3D",
            display_name="Lift 3D",
            category=CATEGORY,
            search_aliases=["photo to 3d", "physics scene", "seeing the unseen"],
            description="Turns each masked object into a solid body on the ground, and numbers it.",
            is_output_node=True,
            inputs=[
                io.Image.Input("image", tooltip="One photo."),
                io.Mask.Input(
                    "masks",
                    tooltip="What can move: a batch with one mask for each object, or a single "
                    "mask whose separate pieces are numbered from left to right.",
                ),
                GeometryType.Input(
                    "geometry",
                    optional=True,
                    tooltip="From Run MoGe Inference. It gives the lens, the ground and the size.",
                ),
                io.Float.Input(
                    "fov_deg",
                    default=0,
                    min=0,
                    max=160,
                    step=1,
                    tooltip="Horizontal field of view. 0 takes the geometry's, or assumes one.",
                ),
                io.MultiType.Input(
                    pitch,
                    [io.Float, io.Int],
                    tooltip="Degrees by which the camera looks down: 0 is side-on and 90 is from "
                    "above. 'auto' assumes 12. Used when there is no geometry.",
                ),
                io.Float.Input(
                    "size_m",
                    default=0,
                    min=0,
                    max=1000,
                    step=0.001,
                    tooltip="The longest side of the largest object, in metres. 0 takes it from "
                    "the geometry, or assumes 0.1.",
                ),
                io.String.Input(
                    "objects",
                    default="",
                    optional=True,
                    advanced=True,
                    tooltip='Settings by object number, as JSON: {"2": {"material": "rubber"}}.',
                ),
                io.String.Input(
                    "ground",
                    default="",
                    optional=True,
                    advanced=True,
                    tooltip='The ground\'s surface, as JSON: {"friction": 0.5}.',
                ),
            ],
            outputs=[
                SceneType.Output("scene", tooltip="The camera and the bodies."),
                io.Image.Output(
                    "preview", tooltip="The photo with each body's outline and number."
                ),
            ],
        )

    @classmethod
    def execute(
        cls,
        image: torch.Tensor,
        masks: torch.Tensor,
        fov_deg: float,
        pitch_deg: str | float,
        size_m: float,
        geometry: dict[str, Any] | None = None,
        objects: str = "",
        ground: str = "",
    ) -> io.NodeOutput:
        if len(image) != 1:
            raise InputError(f"Lift 3D got {len(image)} photos; pick one with Image From Batch.")
        pitch = None if str(pitch_deg).strip().lower() in ("", "auto") else pitch_deg
        settings = {
            "camera": {"fov_deg": fov_deg or None, "pitch_deg": pitch},
            "size_m": size_m or None,
            "objects": parse_json(objects.strip() or "{}", "objects"),
            "ground": parse_json(ground.strip() or "{}", "ground"),
        }
        photo = to_bytes(image[0])
        levels = [to_bytes(mask) for mask in (masks[None] if masks.ndim == 2 else masks)]
        scene = lift(
            photo[..., :3] if photo.shape[2] > 2 else photo[..., [0, 0, 0]],
            levels[0] if len(levels) == 1 else levels,
            None if geometry is None else _geometry(geometry),
            checked(LiftSpec, settings, "Lift 3D"),
            progress_bar(),
        )
        preview = to_image(numbered_preview(scene))
        return io.NodeOutput(scene, preview, ui=ui.PreviewImage(preview, cls=cls))


def _geometry(moge: dict[str, Any]) -> Geometry:
    if "depth" not in moge or len(moge["depth"]) != 1:
        raise InputError("The geometry must hold one depth map; run MoGe Inference on this photo.")
    depth = moge["depth"][0].float().cpu().numpy()
    if "mask" in moge:
        depth = np.where(moge["mask"][0].cpu().numpy(), depth, np.nan)
    if "intrinsics" not in moge:
        return Geometry(depth)
    (fx, _, cx), (_, fy, cy), _ = moge["intrinsics"][0].tolist()
    return Geometry(depth, (fx, fy, cx, cy))
