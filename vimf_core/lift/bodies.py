"""From outlines, and depth if there is any, to bodies in their places, for a known camera."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..common import UP, Array, Progress
from ..scene.camera import Camera
from ..scene.late import trimesh
from ..scene.scene import Body, Surroundings
from ..scene.spec import ObjectSpec
from .depth import DepthMap
from .evidence import Evidence, Solid
from .fit import best_solids, polished
from .forms import FORMS
from .outline import Outline, look_alike
from .placement import Placement, Support, measured_supports
from .register import registered
from .shapes import forms_for, whole_body
from .solver import POINTS
from .surroundings import surroundings


def placed_bodies(
    camera: Camera,
    seen: Sequence[Outline],
    specs: Mapping[int, ObjectSpec],
    progress: Progress,
    depth: DepthMap | None = None,
    meshes: Mapping[int, trimesh.Trimesh] | None = None,
    endless: bool = True,
) -> tuple[Placement, Surroundings]:
    """A first fit tells what stands on what, and a second one makes use of that."""
    own = [specs[outline.number] for outline in seen]
    evidence = [
        Evidence(camera, o, thickness=spec.thickness) for o, spec in zip(seen, own, strict=True)
    ]
    if depth is not None:
        points = {n: depth.points(camera, at) for n, at in depth.on_objects(POINTS).items()}
        evidence = [replace(e, points=points.get(e.outline.number, e.points)) for e in evidence]
    forms, kin = list(map(forms_for, own, evidence)), look_alike(list(seen))
    solids, around = best_solids(evidence, forms, kin, progress), Surroundings()
    if depth is not None and not endless:
        progress(0)
        around = surroundings(camera, depth, *_extent(evidence, solids))

    supports: dict[int, Support | None] = {}
    for place, support in enumerate(measured_supports(evidence, solids, around, progress)):
        if len(evidence[place].points):
            support = supports[seen[place].number] = None if own[place].airborne else support
            evidence[place] = replace(evidence[place], floor=support.height if support else None)
    evidence = _as_thick_as_their_kin(evidence, solids, kin)
    solids = polished(evidence, best_solids(evidence, forms, kin, progress), progress=progress)

    bodies: dict[int, Body] = {}
    for each, solid, spec in zip(evidence, solids, own, strict=True):
        tick = partial(progress, len(bodies) / len(own))
        tick()
        mesh = (meshes or {}).get(each.outline.number)
        bodies[each.outline.number] = (
            whole_body(each, solid, spec) if mesh is None else registered(each, mesh, spec, tick)
        )
    placement = Placement({each.outline.number: each for each in evidence}, bodies)
    placement.place(supports, progress)
    return placement, around


def _as_thick_as_their_kin(
    evidence: list[Evidence], solids: list[Solid], kin: Array
) -> list[Evidence]:
    """One outline says little of a box's depth, but three or more that look alike are a set."""
    boxes = np.array(
        [
            s.form in (FORMS["box"], FORMS["tub"]) and not len(e.points)
            for e, s in zip(evidence, solids, strict=True)
        ]
    )
    ratios = np.array([solid.half[2] / solid.half[0] for solid in solids])
    sides = np.log([s.half[:3] / e.depth for e, s in zip(evidence, solids, strict=True)])
    kin = kin | (np.abs(sides[:, None] - sides) < (0.25, 0.25, 0.5)).all(axis=2)
    return [
        replace(each, thickness=each.thickness or float(np.median(ratios[alike])))
        if box and alike.sum() > 2
        else each
        for each, box, alike in zip(evidence, boxes, kin & boxes, strict=True)
    ]


def _extent(evidence: list[Evidence], solids: list[Solid]) -> tuple[Array, float]:
    """About where the objects' feet are [K,3], and the size of the largest."""
    feet, sizes = [], []
    for each, solid in zip(evidence, solids, strict=True):
        eye = each.camera.position
        # What has no depth was fitted one unit away, and stands on the ground.
        zoom = 1 if len(each.points) else eye[1] / max(eye[1] - solid.bottom, 0.02)
        feet.append(eye + (solid.centre * (1, 0, 1) + UP * solid.bottom - eye) * zoom)
        sizes.append(each.scale * zoom)
    return np.array(feet), max(sizes)
