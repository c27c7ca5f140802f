"""Defines the node that lifts a photo to a scene."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from comfy_api.latest import io, ui

from ..vimf_core.common import InputError
from ..vimf_core.lift.check_picture import check_picture
from ..vimf_core.lift.depth import Geometry, Unit
from ..vimf_core.lift.depth_files import image_depth
from ..vimf_core.lift.lift import Extras, lift, object_number
from ..vimf_core.scene.missing_objects import MissingObject
from ..vimf_core.scene.spec import (
    CameraSpec,
    GroundSpec,
    LiftSpec,
    ObjectSpec,
    checked,
    parse_json,
    parse_numbers,
    parse_spots,
)
from .notes import notes_ui
from .objects import Adjustment
from .sockets import (
    Category,
    DA3Type,
    MoGeType,
    ObjectsType,
    SceneType,
    from_image,
    from_mask,
    progress_bar,
    to_bytes,
    to_image,
)
from .wording import reworded, reworded_errors, widget_label

SKY = 0.3
"""A pixel is sky if Depth Anything 3 gives it at least this probability."""


class Lift3D(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        pitch = io.String.Input("pitch_deg", default="auto")
        return io.Schema(
            node_id="Lift3D",
            display_name="Lift 3D",
            category=Category.SCENE,
            search_aliases=["photo to 3d", "physics scene", "seeing the unseen"],
            description="Turns each masked object into a solid body on the ground, and numbers it.",
            is_output_node=True,
            inputs=[
                io.Image.Input("image", tooltip="One photo."),
                io.Mask.Input(
                    "masks",
                    tooltip="What can move: a batch with one mask for each object, or a single "
                    "mask, which is split into objects and numbered from left to right.",
                ),
                io.MultiType.Input(
                    "geometry",
                    [MoGeType, DA3Type, io.Image, io.Mask],
                    optional=True,
                    tooltip="From MoGe, from Depth Anything 3, or a grey depth picture. It gives "
                    "the ground, the table's edges and the things around. MoGe also gives the "
                    "lens. MoGe-2 and 16-bit millimetres give the size.",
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
                    "above. 'auto' reads it from the photo. Used when no ground comes from "
                    "the geometry.",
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
                    tooltip='The ground\'s surface, as JSON: {"friction": 0.5}. "endless": true '
                    'leaves out the surroundings, and "ignore_depth": true takes the ground from '
                    "pitch_deg and roll_deg.",
                ),
                io.String.Input(
                    "pick", default="", optional=True, tooltip="Lifts only these objects: 1, 3-5"
                ),
                io.String.Input(
                    "drop",
                    default="",
                    optional=True,
                    tooltip="Leaves these objects in the background. The rest keep their numbers.",
                ),
                io.Float.Input(
                    "roll_deg",
                    default=0,
                    min=-180,
                    max=180,
                    optional=True,
                    advanced=True,
                    tooltip="Degrees that the camera's right side is lowered, like pitch_deg.",
                ),
                ObjectsType.Input("adjustments", optional=True, tooltip="From Adjust Object."),
                io.Mask.Input(
                    "ground_mask",
                    optional=True,
                    tooltip="The surface that the objects stand on, if the geometry shows several.",
                ),
                io.Mask.Input(
                    "front",
                    optional=True,
                    tooltip="What stays in front of the objects and never touches them, such as a "
                    "hand that holds one.",
                ),
                io.String.Input(
                    "ground_at",
                    default="",
                    optional=True,
                    tooltip="The spot on the ground right below what is in the air, in shares of "
                    "the photo's width and height: 0.4, 0.85",
                ),
                io.String.Input(
                    "ground_outline",
                    default="",
                    optional=True,
                    tooltip="Spots around the surface that things stand on. Past it they fall: "
                    "[0.1, 0.9], [0.9, 0.9], [0.8, 0.5], [0.2, 0.5]",
                ),
                io.Boolean.Input(
                    "ground_none",
                    default=False,
                    optional=True,
                    tooltip="There is no floor. Each thing stays until it is pushed or hit.",
                ),
            ],
            outputs=[
                SceneType.Output("scene", tooltip="The camera and the bodies."),
                io.Image.Output(
                    "preview",
                    tooltip="How the photo was understood: the ground's grid, the horizon and the "
                    "numbered bodies, and the same from the side.",
                ),
                io.String.Output(
                    "doubts", tooltip="The guesses that may well be wrong, one in each line."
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
        geometry: dict[str, Any] | torch.Tensor | None = None,
        objects: str = "",
        ground: str = "",
        pick: str = "",
        drop: str = "",
        roll_deg: float = 0,
        adjustments: tuple[Adjustment, ...] = (),
        ground_mask: torch.Tensor | None = None,
        front: torch.Tensor | None = None,
        ground_at: str = "",
        ground_outline: str = "",
        ground_none: bool = False,
    ) -> io.NodeOutput:
        photo = from_image(image, "Lift 3D")
        pitch = None if str(pitch_deg).strip().lower() in ("", "auto") else pitch_deg
        camera = {"fov_deg": fov_deg or None, "pitch_deg": pitch, "roll_deg": roll_deg or None}
        settings = {
            "camera": checked(CameraSpec, camera, "Lift 3D"),
            "size_m": size_m or None,
            "objects": parse_json(objects.strip() or "{}", "objects"),
            "ground": _ground(ground, ground_at, ground_outline, ground_none),
            "pick": parse_numbers(pick, "pick"),
            "drop": parse_numbers(drop, "drop"),
        }
        spec = adjusted(checked(LiftSpec, settings, "Lift 3D"), adjustments)
        meshes = {each.number: each.mesh for each in adjustments if each.mesh is not None}
        floor, in_front = (
            None if mask is None else from_mask(mask) for mask in (ground_mask, front)
        )
        masks = masks.reshape(-1, *masks.shape[-2:])
        with reworded_errors("Lift 3D"), _naming_the_asker(adjustments):
            scene = lift(
                photo,
                to_bytes(masks[0]) if len(masks) == 1 else map(to_bytes, masks),
                None if geometry is None else geometry_of(geometry),
                spec,
                progress_bar(),
                Extras(meshes, floor, in_front),
            )
        doubts = [reworded(doubt, "Lift 3D") for doubt in scene.doubts]
        preview = to_image(check_picture(replace(scene, doubts=tuple(doubts)), progress_bar()))
        shown = ui.PreviewImage(preview, cls=cls).as_dict() | {"doubts": doubts} | notes_ui(doubts)
        return io.NodeOutput(scene, preview, "\n".join(doubts), ui=shown)


@contextmanager
def _naming_the_asker(adjustments: tuple[Adjustment, ...]) -> Iterator[None]:
    """Adds the node and the widget to an error about an object that is missing."""
    try:
        yield
    except MissingObject as error:
        if error.asker in ("'pick'", "'drop'"):
            raise error.asked_by(f"{error.asker} in Lift 3D") from None
        widget = "object" if error.asker == "'objects'" else "stands_on"
        for each in reversed(adjustments):
            if str({"object": each.number, "stands_on": each.spec.stands_on}[widget]) == str(
                error.reference
            ):
                own = each.node and widget_label(widget, each.node, "Adjust Object")
                raise error.asked_by(own or "'adjustments' in Lift 3D") from None
        raise error.asked_by("'objects' in Lift 3D") from None


def _ground(text: str, at: str, outline: str, none: bool) -> GroundSpec:
    """Returns the ground's settings. What a widget of its own sets outranks the JSON."""
    given = checked(GroundSpec, parse_json(text.strip() or "{}", "ground"), "Lift 3D: ground")
    spots = parse_spots(at, "ground_at")
    if len(spots) > 1:
        raise InputError("ground_at: give one spot, such as 0.4, 0.85.")
    widgets = {
        "at": next(iter(spots), None),
        "outline": parse_spots(outline, "ground_outline"),
        "none": none,
    }
    merged = given.model_dump() | {key: value for key, value in widgets.items() if value}
    with reworded_errors("Lift 3D"):
        return checked(LiftSpec, {"ground": merged}, "Lift 3D").ground


def adjusted(spec: LiftSpec, adjustments: tuple[Adjustment, ...]) -> LiftSpec:
    """Merges the adjustments into the spec.

    What a later node sets outranks what an earlier one does, and both outrank the JSON.
    """
    if spec.ground.mask or any(each.mesh_file for each in spec.objects.values()):
        raise InputError(
            "Lift 3D reads no files; connect a mesh to Adjust Object, or a mask to 'ground_mask'."
        )
    objects = {str(object_number(key) or key): each for key, each in spec.objects.items()}
    for each in adjustments:
        before = objects.get(str(each.number), ObjectSpec())
        objects[str(each.number)] = before.model_copy(
            update=each.spec.model_dump(exclude_defaults=True)
        )
    return spec.model_copy(update={"objects": objects})


def geometry_of(given: dict[str, Any] | torch.Tensor) -> Geometry:
    """Reads depth from MoGe's dict, Depth Anything 3's (which has a `mode`), an IMAGE or a MASK."""
    depths = given if isinstance(given, torch.Tensor) else given.get("depth", ())
    if len(depths) != 1:
        raise InputError("The geometry must hold one depth map; run the model on this photo alone.")
    depth = depths[0].float().cpu().numpy()
    if isinstance(given, torch.Tensor):
        return image_depth(depth, "The geometry")
    if "mask" in given:
        depth = np.where(given["mask"][0].cpu().numpy(), depth, np.nan)
    if "sky" in given:
        depth = np.where(given["sky"][0].float().cpu().numpy() < SKY, depth, np.nan)
    if "mode" in given:
        # Only one of its models is metric, and nothing in the dict says which one ran.
        return Geometry(depth, unit="unknown")
    # MoGe-1 and a panorama have no scale, and only the lack of normals marks them.
    unit: Unit = "metres" if "normal" in given else "unknown"
    if "intrinsics" not in given:
        return Geometry(depth, unit=unit)
    (fx, _, cx), (_, fy, cy), _ = given["intrinsics"][0].tolist()
    return Geometry(depth, (fx, fy, cx, cy), unit)


NODES: list[type[io.ComfyNode]] = [Lift3D]
