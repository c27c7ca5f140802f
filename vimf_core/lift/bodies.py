"""Turns outlines, and depth if there is any, into placed bodies, for a known camera."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ..common import UP, Array, Progress, cancellable
from ..geometry.camera import Camera
from ..geometry.shapes import primitive
from ..lazy_imports import trimesh
from ..scene.scene import Body, Surroundings
from ..scene.spec import ObjectSpec
from .depth import DepthMap
from .outline import Outline, look_alike
from .placement.arrangement import Arrangement, Supporters
from .placement.measured_supports import Support, measured_supports
from .placement.placing import Placement
from .placement.ramps import as_if_level, ramp_tilt, tilted_back
from .shapes.choice import whole_body
from .shapes.evidence import Evidence, Solid
from .shapes.fit import best_solids, polished
from .shapes.form_bodies import forms_for
from .shapes.forms import FORMS
from .shapes.least_squares import POINTS
from .shapes.registration import registered
from .shapes.twins import as_twins, twin_groups
from .shapes.wedges import Wedge, wedge_of
from .surroundings import surroundings

COVERED_TOP = 0.7
"""A box's top is hidden if the things on it span this share of its width."""
SIDE_TOLERANCE, DEPTH_TOLERANCE = 0.25, 0.5
"""Boxes of one set differ by less than this in the logs of their seen sides, and of their depth."""
MIN_DROP = 0.02
"""A foot is taken to lie at least this far below the eye, for each unit of its distance."""


@dataclass(frozen=True, eq=False)
class Placed:
    """Holds the bodies in the order of their outlines, and the numbers of the sloping planks."""

    bodies: tuple[Body, ...]
    surroundings: Surroundings
    planks: frozenset[int]


@dataclass(frozen=True, eq=False)
class _Ramps:
    """Holds, by number, each sloping plank's rotation [3,3] from level, and the solid ramps."""

    planks: Mapping[int, Array]
    wedges: Mapping[int, Wedge]

    @classmethod
    def among(cls, evidence: Sequence[Evidence], specs: Mapping[int, ObjectSpec]) -> _Ramps:
        planks, wedges = {}, {}
        for each in evidence:
            number, spec = each.outline.number, specs[each.outline.number]
            if spec.shape not in (None, "box"):
                continue
            if not spec.thickness and (wedge := wedge_of(each, spec)):
                wedges[number] = wedge
            elif (tilt := ramp_tilt(each, spec.fixed)) is not None:
                planks[number] = tilt
        return cls(planks, wedges)

    @property
    def tilts(self) -> dict[int, Array]:
        return {**self.planks, **{number: wedge.tilt for number, wedge in self.wedges.items()}}

    def slopes(self, supporters: Mapping[int, Supporters]) -> dict[int, Array]:
        """Returns the tilt of each plank, and of each thing that stands on a ramp."""
        tilts = self.tilts
        supported = {n: tilts[on[0]] for n, on in supporters.items() if on and on[0] in tilts}
        return {**{n: supported[n] for n in supported if n not in self.wedges}, **self.planks}


def placed_bodies(
    camera: Camera,
    seen: Sequence[Outline],
    specs: Mapping[int, ObjectSpec],
    arrangement: Arrangement,
    progress: Progress,
    depth: DepthMap | None = None,
    meshes: Mapping[int, trimesh.Trimesh] | None = None,
    endless: bool = True,
) -> Placed:
    """Fits a body to each outline, and puts it on its support.

    With depth, a first fit tells what stands on what, and a second one makes use of that.
    """
    meshes = meshes or {}
    evidence = _with_supported(
        [Evidence(camera, outline) for outline in seen], arrangement.supporters
    )
    if depth is not None:
        points = {n: depth.points(camera, at) for n, at in depth.on_objects(POINTS).items()}
        evidence = [replace(e, points=points.get(e.outline.number, e.points)) for e in evidence]
    ramps = _Ramps.among([each for each in evidence if each.outline.number not in meshes], specs)
    boxes = {number: specs[number].model_copy(update={"shape": "box"}) for number in ramps.planks}
    own = [boxes.get(outline.number, specs[outline.number]) for outline in seen]
    forms, similar = list(map(forms_for, own, evidence, strict=True)), look_alike(seen)
    solids, around = best_solids(evidence, forms, similar, progress), Surroundings()
    if depth is not None and not endless:
        progress(0)
        around = surroundings(camera, depth, *_extent(evidence, solids))

    supports = measured_supports(evidence, solids, around, progress)
    supporters, floors = _merge_supports(arrangement, evidence, supports, set(ramps.tilts))
    evidence = [
        replace(e, floor=floors.get(e.outline.number))
        for e in _with_supported(evidence, supporters)
    ]
    plain = {each.outline.number: each for each in evidence}
    slopes = ramps.slopes(supporters)
    evidence = [
        as_if_level(each, slopes[number], number in ramps.planks) if number in slopes else each
        for number, each in zip(
            plain, _with_shared_thickness(evidence, solids, similar), strict=True
        )
    ]
    solids = polished(evidence, best_solids(evidence, forms, similar, progress), progress=progress)

    bodies: dict[int, Body] = {}
    for number, each, solid, spec in zip(plain, evidence, solids, own, strict=True):
        tick = partial(progress, len(bodies) / len(own))
        tick()
        if number in meshes:
            body = registered(each, meshes[number], spec, tick)
        elif number in ramps.wedges:
            body = ramps.wedges[number].body
        else:
            body = whole_body(each, solid, spec)
        bodies[number] = (
            tilted_back(body, slopes[number], camera.position) if number in slopes else body
        )
    levels = {number: height for number, height in floors.items() if supporters[number] == ()}
    placement = Placement(camera, plain, supporters, levels, arrangement)
    guessed = [number for number in plain if number not in meshes and not specs[number].thickness]
    return Placed(
        _place_bodies(placement, bodies, guessed, progress), around, frozenset(ramps.planks)
    )


def _place_bodies(
    placement: Placement, bodies: Mapping[int, Body], guessed: list[int], progress: Progress
) -> tuple[Body, ...]:
    """Places the bodies. Only those with the numbers `guessed` may change their shape for it."""
    evidence = placement.evidence
    deepened = {n: _deepened_for_load(bodies[n], evidence[n], bodies) for n in guessed}
    placed = placement.place({**bodies, **deepened}, progress)
    for group in cancellable(twin_groups([placed[n] for n in guessed], evidence), progress, 1):
        placement.exchange(as_twins([placed[n] for n in group], evidence, placement.eye))
    placement.part_deep_overlaps(progress)
    return tuple(placed[number] for number in bodies)


def _with_supported(
    evidence: list[Evidence], supporters: Mapping[int, Supporters]
) -> list[Evidence]:
    seen = [each.outline for each in evidence]
    return [
        replace(
            e, supported=tuple(o for o in seen if e.outline.number in (supporters[o.number] or ()))
        )
        for e in evidence
    ]


def _merge_supports(
    arrangement: Arrangement,
    evidence: Sequence[Evidence],
    supports: Sequence[Support | None],
    ramps: set[int],
) -> tuple[dict[int, Supporters], dict[int, float]]:
    """Returns what supports each object, and the measured heights at which objects stand.

    The user outranks the depth, and the depth outranks the masks unless it finds nothing.
    """
    supporters, floors = dict(arrangement.supporters), {}
    for each, support in zip(evidence, supports, strict=True):
        number = each.outline.number
        seen = supporters[number]
        if not len(each.points) or number in arrangement.stated or ramps.intersection(seen or ()):
            continue
        if support is None:
            supporters[number] = seen or None
            continue
        if support.number not in (seen or ()):
            supporters[number] = (support.number,) if support.number else ()
        try:
            TopologicalSorter({n: under or () for n, under in supporters.items()}).prepare()
            floors[number] = support.height
        except CycleError:
            supporters[number] = seen
    return supporters, floors


def _with_shared_thickness(
    evidence: list[Evidence], solids: list[Solid], similar: Array
) -> list[Evidence]:
    """Gives three or more boxes that look alike their median thickness.

    One outline alone says little of a box's depth.
    """
    boxes = np.array(
        [
            s.form in (FORMS["box"], FORMS["tub"]) and not len(e.points)
            for e, s in zip(evidence, solids, strict=True)
        ]
    )
    ratios = np.array(
        [s.half[e.unseen_axis] / s.half[0] for e, s in zip(evidence, solids, strict=True)]
    )
    sides = np.log([s.half[:3] / e.depth for e, s in zip(evidence, solids, strict=True)])
    similar = similar | (
        np.abs(sides[:, None] - sides) < (SIDE_TOLERANCE, SIDE_TOLERANCE, DEPTH_TOLERANCE)
    ).all(axis=2)
    return [
        replace(each, thickness=float(np.median(ratios[alike])))
        if box and alike.sum() > 2
        else each
        for each, box, alike in zip(evidence, boxes, similar & boxes, strict=True)
    ]


def _deepened_for_load(body: Body, evidence: Evidence, bodies: Mapping[int, Body]) -> Body:
    """Makes a box whose top is covered as deep as what covers it, since its own depth is unseen."""
    covered = sum(o.sides[0] for o in evidence.supported) > COVERED_TOP * evidence.outline.sides[0]
    if len(evidence.points) or not covered or body.shape.kind != "box":
        return body
    # All are still fitted one unit from the eye, so their sizes compare.
    more = (
        max(bodies[each.number].shape.size[2] for each in evidence.supported) - body.shape.size[2]
    )
    if more <= 0 or evidence.unseen_axis != 2:
        return body
    shape = primitive("box", body.shape.size + (0, 0, more))
    return replace(body, shape=shape, position=body.position - body.rotation[:, 2] * more / 2)


def _extent(evidence: list[Evidence], solids: list[Solid]) -> tuple[Array, float]:
    """Returns the rough positions [K,3] of the objects' feet, and the size of the largest."""
    feet, sizes = [], []
    for each, solid in zip(evidence, solids, strict=True):
        eye = each.camera.position
        # What has no depth was fitted one unit away, and stands on the ground.
        scale = 1 if len(each.points) else eye[1] / max(eye[1] - solid.bottom, MIN_DROP)
        feet.append(eye + (solid.centre * (1, 0, 1) + UP * solid.bottom - eye) * scale)
        sizes.append(each.scale * scale)
    return np.array(feet), max(sizes)
