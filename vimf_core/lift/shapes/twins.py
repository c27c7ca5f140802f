"""Gives objects that look alike one shape, and so one size and one mass."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...common import UP, Array
from ...geometry.shapes import PRIMITIVES, Shape, primitive
from ...scene.scene import Body
from ..outline import same_outline
from .evidence import Evidence
from .fit_scores import depth_error, outline_error

MAX_UNLIKE = 0.15
"""The logarithms of the sizes of twins differ by less than this."""
MASK_NOISE = 0.035
"""A twin's shape may have this much more outline error than the object's own."""
DEPTH_NOISE = 0.01
"""It may have this much more depth error."""
MIN_DESCENT = 0.1
"""Along a line of sight that slopes less than this, a small rise would be a long way."""


def twin_groups(bodies: Sequence[Body], evidence: Mapping[int, Evidence]) -> list[list[int]]:
    """Returns the numbers of each set of placed bodies that are of one kind, outline and size."""
    if not bodies:
        return []
    own = [evidence[body.number] for body in bodies]
    depths = [abs(e.camera.project(body.position)[1]) for e, body in zip(own, bodies, strict=True)]
    sizes = np.log(np.multiply(depths, [each.outline.size for each in own]))
    kinds = np.array([body.shape.kind for body in bodies])
    # Balls are all of one shape, whatever bites their outlines have.
    alike = same_outline([each.outline for each in own]) | (kinds == "sphere")
    alike &= kinds[:, None] == kinds
    alike &= np.abs(sizes[:, None] - sizes) < MAX_UNLIKE
    groups = []
    while (counts := alike.sum(axis=1)).max() > 1:
        members = np.flatnonzero(alike[counts.argmax()])
        groups.append([bodies[k].number for k in members.tolist()])
        alike[members] = alike[:, members] = False
    return groups


def as_twins(group: list[Body], evidence: Mapping[int, Evidence], eye: Array) -> list[Body]:
    """Returns as many of a group as one shape fits, each with that shape and at its own height."""
    allowed = {}
    for body in group:
        own = evidence[body.number]
        allowed[body.number] = _misses(own, body) + (MASK_NOISE + 1 / own.outline.size, DEPTH_NOISE)
    best: list[Body] = []
    for shape in _common_shapes([body.shape for body in group]):
        twins = (_with_shape(body, shape, eye) for body in group)
        fitting = [t for t in twins if (_misses(evidence[t.number], t) < allowed[t.number]).all()]
        best = max(best, fitting, key=len)
        if len(best) == len(group):
            break
    return best if len(best) > 1 else []


def _misses(evidence: Evidence, body: Body) -> Array:
    return np.array([outline_error(evidence, body), depth_error(evidence, body)])


def _with_shape(body: Body, shape: Shape, eye: Array) -> Body:
    """Gives a body another shape, and keeps its bottom at the same height.

    It slides along the line of sight where that is steep enough, and otherwise it rises.
    """
    twin = replace(body, shape=shape)
    way, rise = body.position - eye, body.clearance - twin.clearance
    along = way * way[1] / (way[1] ** 2 + MIN_DESCENT**2 * way @ way)
    return replace(twin, position=twin.position + rise * (along * (1, 0, 1) + UP))


def _common_shapes(shapes: list[Shape]) -> list[Shape]:
    """Returns the shapes to try: the middle one, and the smallest, which hides the least."""
    ordered = sorted(shapes, key=lambda shape: shape.volume)
    if shapes[0].kind not in PRIMITIVES:
        return [ordered[len(shapes) // 2], ordered[0]]
    size = np.median([shape.size for shape in shapes], axis=0)
    return [primitive(shapes[0].kind, size), ordered[0]]
