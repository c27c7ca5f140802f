"""Gives objects that look alike one shape, and so one size and one mass."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..common import UP, Array
from ..scene.scene import Body
from ..scene.shape import PRIMITIVES, Shape, primitive
from .agreement import depth_miss, outline_miss
from .evidence import Evidence

MOST_UNLIKE = 0.15
"""The logarithms of the longest sides of twins differ by less than this."""
MASK_NOISE = 0.035
"""A twin's shape may miss an outline by this much more than the object's own does."""
DEPTH_NOISE = 0.01
"""The same for measured depth."""


def twin_groups(bodies: Mapping[int, Body], kin: Array) -> list[list[int]]:
    """Returns the numbers of each set of placed bodies that are of one kind and size.

    Args:
        kin: [K,K] bool, the bodies whose outlines look alike, in the order of `bodies`.
    """
    numbers, shapes = np.array(list(bodies)), [body.shape for body in bodies.values()]
    sizes, kinds = np.log([s.size.max() for s in shapes]), np.array([s.kind for s in shapes])
    alike = kin & (kinds[:, None] == kinds) & (np.abs(sizes[:, None] - sizes) < MOST_UNLIKE)
    groups = []
    while (counts := alike.sum(axis=1)).max() > 1:
        members = alike[counts.argmax()].copy()
        groups.append(numbers[members].tolist())
        alike[members] = alike[:, members] = False
    return groups


def as_twins(group: list[Body], evidence: Mapping[int, Evidence], eye: Array) -> list[Body]:
    """Returns those of a group that their common shape fits, each with it and at its height."""
    shape, twins = _common_shape([body.shape for body in group]), []
    for body in group:
        twin, own = replace(body, shape=shape), evidence[body.number]
        # It slides along the line of sight where that is steep enough, and otherwise rises.
        way, rise = body.position - eye, body.clearance - twin.clearance
        along = way * way[1] / (way[1] ** 2 + 0.01 * way @ way)
        twin = replace(twin, position=twin.position + rise * (along * (1, 0, 1) + UP))
        if (
            outline_miss(own, twin) < outline_miss(own, body) + MASK_NOISE + 1 / own.outline.size
            and depth_miss(own, twin) < depth_miss(own, body) + DEPTH_NOISE
        ):
            twins.append(twin)
    return twins if len(twins) > 1 else []


def _common_shape(shapes: list[Shape]) -> Shape:
    if shapes[0].kind in PRIMITIVES:
        return primitive(shapes[0].kind, np.median([shape.size for shape in shapes], axis=0))
    return sorted(shapes, key=lambda shape: shape.volume)[len(shapes) // 2]
