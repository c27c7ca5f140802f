"""Defines the node that holds the settings for one object."""

from __future__ import annotations

from typing import Any, NamedTuple

from comfy_api.latest import Types, io

from ..vimf_core.common import InputError
from ..vimf_core.lazy_imports import trimesh
from ..vimf_core.scene.files import checked_mesh, parse_mesh
from ..vimf_core.scene.materials import MATERIALS
from ..vimf_core.scene.spec import (
    MAX_OBJECTS,
    OBJECT_SHAPES,
    ObjectSpec,
    SurfaceSpec,
    checked,
    parse_spots,
)
from .sockets import Category, ObjectsType

AUTO = "auto"


class Adjustment(NamedTuple):
    number: int
    spec: ObjectSpec
    mesh: trimesh.Trimesh | None
    node: str | None = None
    """The id of the Adjust Object node that made it, if one did. Messages name it."""


def _number(
    name: str, tooltip: str, default: float, most: float, least: float | None = None
) -> io.Input:
    least = default if least is None else least
    return io.Float.Input(
        name, default=default, min=least, max=most, step=0.001, advanced=True, tooltip=tooltip
    )


class VIMFObject(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFObject",
            display_name="Adjust Object (VIMF)",
            category=Category.SCENE,
            search_aliases=["material", "mass", "glass", "mesh", "fixed", "string", "hinge"],
            description="Tells Lift 3D about one object. Chain several for more.",
            inputs=[
                io.Int.Input(
                    "object",
                    default=1,
                    min=1,
                    max=MAX_OBJECTS,
                    tooltip="Its number in Lift 3D's preview.",
                ),
                io.String.Input("name", default="", tooltip="What pushes may call it."),
                io.Combo.Input(
                    "material",
                    options=[AUTO, *MATERIALS],
                    tooltip="Sets its weight, grip and bounce. Metal is solid steel. A ball, a "
                    "puck or a can also sets its shape, and the scene's size if nothing else does.",
                ),
                io.Combo.Input(
                    "shape",
                    options=[AUTO, *OBJECT_SHAPES],
                    tooltip="A bottle is any solid that is round about an upright axis; a cup or "
                    "bowl is the same, hollow. A blob is the outline, inflated.",
                ),
                io.Boolean.Input("fixed", default=False, tooltip="It never moves."),
                io.Boolean.Input(
                    "airborne", default=False, tooltip="Nothing holds it, so it falls."
                ),
                io.Boolean.Input(
                    "ignore_depth",
                    default=False,
                    tooltip="For glass and mirrors, whose depth is wrong.",
                ),
                _number("thickness", "Its depth over its width. 0 estimates it.", 0, 100),
                _number("mass", "In kg. 0 follows from the material.", 0, 1e9),
                _number("friction", "Below 0, it is the material's.", -1, 10),
                _number(
                    "restitution",
                    "The share of speed left after a bounce. Below 0, it is the material's.",
                    -1,
                    1,
                ),
                _number("rolling_friction", "Below 0, it is the material's.", -1, 1),
                *(
                    _number(
                        f"offset_{axis}",
                        f"Starts it this many metres {way} the photographed place.",
                        0,
                        1e4,
                        -1e4,
                    )
                    for axis, way in zip("xyz", ("right of", "above", "nearer than"), strict=True)
                ),
                io.String.Input(
                    "inertia",
                    default="",
                    advanced=True,
                    tooltip="Three principal moments in kg m², such as 0.002 0.001 0.002.",
                ),
                io.Boolean.Input(
                    "held",
                    default=False,
                    optional=True,
                    tooltip="It hangs in the air, as in a hand, until its push.",
                ),
                io.String.Input(
                    "stands_on",
                    default="",
                    optional=True,
                    tooltip="The number or name of the object that it stands on or sits in, or "
                    "'ground'. Empty reads it from the photo.",
                ),
                io.String.Input(
                    "hangs_from",
                    default="",
                    optional=True,
                    tooltip="The spot at which its string is tied, in shares of the photo's width "
                    "and height, such as 0.5, -0.1.",
                ),
                io.String.Input(
                    "hinge",
                    default="",
                    optional=True,
                    tooltip="Two spots on its hinge, such as 0.3, 0.2; 0.3, 0.8. The same spot "
                    "twice is an axis that points at the camera.",
                ),
                io.Boolean.Input(
                    "breaks",
                    default=False,
                    optional=True,
                    tooltip="A hit that is hard for its material shatters it.",
                ),
                io.Boolean.Input(
                    "loose",
                    default=False,
                    optional=True,
                    tooltip="It is a heap of berries, sweets or beans in a bowl or a cup, which is "
                    "an object too. It spills when that tips.",
                ),
                io.MultiType.Input(
                    "mesh",
                    [io.Mesh, io.File3DAny, io.File3DGLB, io.File3DOBJ, io.File3DSTL, io.File3DPLY],
                    optional=True,
                    tooltip="Its 3D model, in any pose and scale. It is fitted to the mask.",
                ),
                ObjectsType.Input("adjustments", optional=True, tooltip="Others to add to."),
            ],
            outputs=[ObjectsType.Output(display_name="adjustments", tooltip="For Lift 3D.")],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        object: int,
        mesh: Types.MESH | Types.File3D | None = None,
        adjustments: tuple[Adjustment, ...] = (),
        **widgets: Any,
    ) -> io.NodeOutput:
        unset = {"name": "", "material": AUTO, "shape": AUTO, "thickness": 0, "mass": 0}
        widgets["stands_on"] = widgets.get("stands_on", "").strip() or None
        for key, count in (("hangs_from", 1), ("hinge", 2)):
            spots = parse_spots(widgets.get(key, ""), f"Adjust Object's '{key}'")
            if len(spots) not in (0, count):
                wanted = ("one spot", "two spots")[count - 1]
                raise InputError(f"Adjust Object's '{key}' takes {wanted}, and got {len(spots)}.")
            widgets[key] = (spots[0] if len(spots) == 1 else spots) or None
        offset = [widgets.pop(f"offset_{axis}") for axis in "xyz"]
        inertia = widgets.pop("inertia").replace(",", " ").strip("[] ").split() or None
        given = {key: value for key, value in widgets.items() if value != unset.get(key)}
        given = {
            key: value
            for key, value in given.items()
            if key not in SurfaceSpec.model_fields or value >= 0
        }
        spec = checked(ObjectSpec, given | {"offset": offset, "inertia": inertia}, "Adjust Object")
        if spec.mesh_file:
            raise InputError("Adjust Object reads no files; connect the model to 'mesh'.")
        own = None if mesh is None else _triangles(mesh, f"of object {object}")
        return io.NodeOutput((*adjustments, Adjustment(object, spec, own, cls.hidden.unique_id)))


def _triangles(mesh: Types.MESH | Types.File3D, name: str) -> trimesh.Trimesh:
    if isinstance(mesh, Types.File3D):
        return parse_mesh(mesh.get_bytes(), f".{mesh.format}", name)
    if len(mesh.vertices) != 1:
        raise InputError(f"Adjust Object got a batch of {len(mesh.vertices)} meshes; give it one.")
    vertices, faces = mesh.vertices[0].cpu().double().numpy(), mesh.faces[0].long().cpu().numpy()
    if mesh.face_counts is not None:
        vertices, faces = vertices[: int(mesh.vertex_counts[0])], faces[: int(mesh.face_counts[0])]
    return checked_mesh(vertices, faces, name)


NODES: list[type[io.ComfyNode]] = [VIMFObject]
