"""Lifts a solid ramp that is seen from its side as a prism, whose top keeps its slope."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...common import Array, length
from ...lazy_imports import trimesh
from ...scene.scene import Body
from ...scene.spec import ObjectSpec
from ..placement.ramps import GENTLEST_DEG, STEEPEST_DEG, ramp_width
from .evidence import Evidence
from .form_bodies import mesh_body

HIGHEST_VIEW_DEG = 25.0
TOP_SPAN = 0.7
"""A ramp's straight top spans at least this share of its width."""
STRAIGHT = 0.012
"""The mask may leave that top by this share of its size, on average."""
LOW_END = 0.35
"""Its low end is at most this share as high as the whole outline."""
SOLIDITY = 0.95


class Wedge(NamedTuple):
    """Holds a ramp, and the rotation [3,3] from level to its top."""

    body: Body
    tilt: Array


def wedge_of(evidence: Evidence, spec: ObjectSpec) -> Wedge | None:
    """Returns the prism of an outline whose top is one long slope down to its base, or None."""
    camera, outline = evidence.camera, evidence.outline
    if abs(evidence.descent_deg) > HIGHEST_VIEW_DEG or outline.solidity < SOLIDITY:
        return None
    columns = np.flatnonzero(outline.completed.any(axis=0))
    top = np.column_stack([columns + 0.5, outline.completed[:, columns].argmax(axis=0)])
    top += outline.corner
    margin = int(len(top) * (1 - TOP_SPAN) / 2)
    x, y = top[margin : len(top) - margin].T
    if len(x) < 3:
        return None
    line = np.polyfit(x, y, 1)
    ends = np.column_stack([top[[0, -1], 0], np.polyval(line, top[[0, -1], 0])])
    heights = outline.lower_edge[:, 1].max() - ends[:, 1]
    straight = np.abs(np.polyval(line, x) - y).mean() < STRAIGHT * outline.size
    based = outline.base_width > TOP_SPAN * outline.sides[0]
    if not (straight and based and heights.min() < LOW_END * outline.sides[1]):
        return None

    def on_middle_plane(pixels: Array) -> Array:
        rays = camera.rays(pixels)
        return np.asarray(
            camera.position + rays * (evidence.middle - camera.position)[2] / rays[:, 2:]
        )

    run = np.diff(on_middle_plane(ends), axis=0)[0]
    slope = np.arctan2(run[1], run[0])
    if not GENTLEST_DEG < abs(np.degrees(slope)) < STEEPEST_DEG:
        return None
    section, half = on_middle_plane(outline.hull), ramp_width(evidence) * length(run) / 2
    # The outline's lowest row is the near edge of its base, and its top is the far edge.
    overlap = half * np.tan(np.radians(evidence.descent_deg))
    base = section[:, 1].min() + abs(overlap)
    section[:, 1] = np.maximum(section[:, 1] - abs(overlap), base)
    if np.ptp(section[:, 1]) < STRAIGHT * length(run):
        return None
    corners = np.vstack([section + (0, 0, side * half) for side in (-1, 1)])
    body = mesh_body(outline.number, trimesh.PointCloud(corners).convex_hull, spec)
    return Wedge(body, Rotation.from_euler("z", slope).as_matrix())
