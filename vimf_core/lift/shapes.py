"""Gives each fitted solid a whole body: a primitive, a body of revolution, or a free form."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..common import Array
from ..scene.late import trimesh
from ..scene.scene import Body
from ..scene.shape import from_mesh, primitive, rounded_box
from ..scene.spec import ObjectSpec
from .agreement import depth_gaps, depth_miss, outline_miss, point_hits
from .carve import carved, inflated
from .evidence import Evidence, Solid
from .fit import fit
from .forms import FORMS, Form
from .revolve import flares, revolved, straight_profile, traced_profile

GOOD_MATCH = 0.06
"""The `outline_miss` under which a simple form will do."""
NEARLY_A_BOX = 0.2
"""Under this, a box is cut to the outline. Anything less regular is inflated."""

_PRIMITIVES = {
    "sphere": "sphere",
    "egg": "sphere",
    "box": "box",
    "can": "cylinder",
    "log": "cylinder",
}
_FORMS_OF = {
    "box": ("box",),
    "sphere": ("sphere",),
    "egg": ("egg",),
    "cylinder": ("can", "log"),
    **dict.fromkeys(("bottle", "cup", "bowl"), ("can", "cone")),
}
_LYING = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])


def forms_for(spec: ObjectSpec, evidence: Evidence) -> list[Form]:
    shape = spec.shape or ("bowl" if evidence.concave else "")
    return [FORMS[name] for name in _FORMS_OF.get(shape, FORMS)]


def whole_body(evidence: Evidence, solid: Solid, spec: ObjectSpec) -> Body:
    """The simplest body that matches, or the one that `spec` asks for."""
    simple = _simple(evidence, solid, spec)
    if spec.shape in ("box", "sphere", "cylinder", "egg"):
        return simple
    if spec.shape == "blob":
        return _from_world_mesh(simple, inflated(evidence, solid)) or simple
    miss, off = outline_miss(evidence, simple), depth_miss(evidence, simple)
    if miss < GOOD_MATCH / 3 or (
        miss < GOOD_MATCH and solid.form not in (FORMS["can"], FORMS["cone"])
    ):
        return simple
    cone = fit([evidence], FORMS["cone"])[0]
    if traced := traced_profile(evidence, cone):
        turned = _turned(evidence, simple, *traced)
        matches = outline_miss(evidence, turned) < min(GOOD_MATCH, 0.5 * miss)
        if spec.shape or (matches and depth_miss(evidence, turned) < 1.2 * off + 0.005):
            return turned
    if spec.shape or miss < GOOD_MATCH:
        return simple

    meshes = []
    if miss < NEARLY_A_BOX or len(evidence.points):
        form = solid.form if solid.form is not FORMS["cone"] else FORMS["box"]
        meshes.append(carved(evidence, fit([evidence], form, enclose=True)[0]))
    if len(evidence.points) or not meshes or solid.form in (FORMS["sphere"], FORMS["egg"]):
        meshes.insert(0, inflated(evidence, solid))
    bodies = [body for mesh in meshes if (body := _from_world_mesh(simple, mesh))]
    return min(
        [*bodies, simple],
        key=lambda b: max(outline_miss(evidence, b), 0.04) + 2 * depth_miss(evidence, b),
    )


def _simple(evidence: Evidence, solid: Solid, spec: ObjectSpec) -> Body:
    name = next(name for name, form in FORMS.items() if form is solid.form)
    size, rotation = 2 * solid.half[:3], solid.rotation
    if name == "log":
        size, rotation = size[[1, 0, 2]], rotation @ _LYING
    elif name in ("sphere", "can"):
        size = size * (1, 1, spec.thickness or 1)
    if name == "tub":
        shape = rounded_box(size, float(solid.half[3]))
    else:
        shape = primitive(_PRIMITIVES.get(name, "cylinder"), size)
    body = Body(
        evidence.outline.number, shape, solid.centre, rotation, spec, resting=not spec.airborne
    )
    if name == "cone" or (
        name == "can" and (spec.shape in ("cup", "bowl") or _open(evidence, body))
    ):
        return _turned(evidence, body, solid.centre * (1, 0, 1), straight_profile(solid))
    return body


def _turned(evidence: Evidence, body: Body, axis: Array, profile: Array) -> Body:
    def made(hollow: bool) -> Body:
        shape, centre = revolved(profile, hollow)
        return replace(body, shape=shape, position=axis + centre, rotation=np.eye(3))

    asked = getattr(body.spec, "shape", None)
    if asked in ("cup", "bowl"):
        return made(True)
    solid = made(False)
    shown = _open(evidence, solid)
    return made(True) if not asked and (flares(profile) if shown is None else shown) else solid


def _open(evidence: Evidence, body: Body) -> bool | None:
    """Whether the measured points lie well under an upright body's top; None if none are on it."""
    if not len(evidence.points) or getattr(body.spec, "shape", None):
        return None
    hits = point_hits(evidence, body)
    on_top = hits.normals(body.shape)[:, 1] > 0.95
    if on_top.sum() < 10:
        return None
    return bool(np.median(depth_gaps(evidence, hits)[on_top]) > 0.12)


def _from_world_mesh(body: Body, mesh: trimesh.Trimesh | None) -> Body | None:
    if mesh is None:
        return None
    # It keeps the solid's axes, in which its size is measured.
    rotation = body.rotation if body.rotation[1, 1] > 0.5 else np.eye(3)
    shape, centre = from_mesh(trimesh.Trimesh(mesh.vertices @ rotation, mesh.faces, process=False))
    return replace(body, shape=shape, position=rotation @ centre, rotation=rotation)
