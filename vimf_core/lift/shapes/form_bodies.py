"""Says which forms an object may be fitted with, and makes bodies of the fits."""

from dataclasses import replace

import numpy as np

from ...common import Array
from ...geometry.shapes import from_mesh, primitive, rounded_box
from ...lazy_imports import trimesh
from ...scene.materials import MATERIALS
from ...scene.scene import Body
from ...scene.spec import ObjectSpec
from .evidence import Evidence, Solid
from .fit import fit, polished
from .forms import FORMS, Form
from .revolve import Axis, straight_profile
from .round_bodies import is_open, turned

_PRIMITIVES = {
    FORMS["sphere"]: "sphere",
    FORMS["egg"]: "sphere",
    FORMS["box"]: "box",
}
_FORMS_OF = {
    "box": ("box",),
    "sphere": ("sphere",),
    "egg": ("egg",),
    "cylinder": ("can", "log"),
    **dict.fromkeys(("bottle", "cup", "bowl"), ("can", "cone")),
}
_FLAT_TOPS = ("box", "tub", "can", "cone")
UPRIGHT = FORMS["can"], FORMS["cone"]
BOXES = FORMS["box"], FORMS["tub"]
_LYING = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])


def asked_shape(spec: ObjectSpec) -> str | None:
    """Returns the shape that the user gave, or that their material always has."""
    return spec.shape or (MATERIALS[spec.material].shape if spec.material else None)


def forms_for(spec: ObjectSpec, evidence: Evidence) -> list[Form]:
    shape = asked_shape(spec) or ("bowl" if evidence.concave else "")
    return [
        FORMS[name] for name in _FORMS_OF.get(shape, _FLAT_TOPS if evidence.supported else FORMS)
    ]


def best_fit(evidence: Evidence, form: Form) -> Solid:
    """Returns one form's best solid, polished."""
    return polished([evidence], fit([evidence], form))[0]


def fitted_body(evidence: Evidence, solid: Solid, spec: ObjectSpec) -> Body:
    """Returns the body that is exactly this solid, or hollow if it is a vessel."""
    form, size, rotation = solid.form, 2 * solid.half[:3], solid.rotation
    if form is FORMS["log"]:
        size, rotation = size[[1, 0, 2]], rotation @ _LYING
    if form is FORMS["tub"]:
        shape = rounded_box(size, float(solid.half[3]))
    else:
        shape = primitive(_PRIMITIVES.get(form, "cylinder"), size)
    body = Body(
        evidence.outline.number, shape, solid.centre, rotation, spec, resting=not spec.airborne
    )
    if form is FORMS["cone"] or (
        form is FORMS["can"] and (spec.shape in ("cup", "bowl") or is_open(evidence, body))
    ):
        return turned(evidence, body, Axis(solid.centre * (1, 0, 1)), straight_profile(solid))
    return body


def with_mesh(body: Body, mesh: trimesh.Trimesh, rotation: Array) -> Body:
    """Gives a body a mesh in the world, whose size is measured in the axes of `rotation` [3,3]."""
    shape, centre = from_mesh(trimesh.Trimesh(mesh.vertices @ rotation, mesh.faces, process=False))
    return replace(body, shape=shape, position=rotation @ centre, rotation=rotation)


def mesh_body(number: int, mesh: trimesh.Trimesh, spec: ObjectSpec) -> Body:
    """Returns the body of a mesh in the world."""
    shape, centre = from_mesh(mesh)
    return Body(number, shape, centre, spec=spec, resting=not spec.airborne)
