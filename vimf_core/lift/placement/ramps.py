"""Finds planks that slope, so that they and what stands on them keep their photographed tilt."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ...common import UP, Array, dot, fit_plane, length, unit
from ...scene.scene import Body
from ..shapes.evidence import Evidence
from ..slabs import convex_polygon, fixed_slab

STRAIGHTNESS = 0.72
"""A plank that is seen from its side fills at least this share of its bounding rectangle."""
GENTLEST_DEG, STEEPEST_DEG = 2.0, 55.0
TURN_OF_A_SUPPORTER_DEG, TURN_OF_A_STICK_DEG = 20.0, 60.0
"""A level thing that is turned slopes in the picture too. Past this turn, a ramp is likelier."""
HIGHEST_VIEW_DEG = 35.0
"""Seen from higher up, a slanted outline is that of something that lies on the ground."""
FLATNESS, FLAT_SHARE = 0.015, 0.85
"""This share of a ramp's measured points lies within this share of its size of one plane."""
GENTLEST_MEASURED_DEG = 8.0
"""Measured depth tilts a level top by a few degrees."""
PLANK_WIDTH, WIDTH_FOR_LOAD = 0.15, 2.0
"""A ramp's unseen width is this share of its length, and at least this many sizes of its load."""
PROP_SIZE = 0.03
"""The prop under a ramp has a half side of this share of the ramp's length."""
MIN_AHEAD = 0.05
"""A ray is taken to run ahead by at least this share of its length."""


def ramp_tilt(evidence: Evidence, fixed: bool) -> Array | None:
    """Returns the rotation [3,3] from level to the object's slope, or None if it is no ramp."""
    normal = _measured_normal(evidence) if len(evidence.points) else None
    if normal is None:
        normal = _seen_normal(evidence, fixed)
    return None if normal is None else Rotation.align_vectors([normal], [UP])[0].as_matrix()


def _seen_normal(evidence: Evidence, fixed: bool) -> Array | None:
    camera, outline = evidence.camera, evidence.outline
    along, thickness = outline.calipers
    if not outline.is_slender or evidence.descent_deg > HIGHEST_VIEW_DEG:
        return None
    if outline.completed.sum() < STRAIGHTNESS * length(along) * thickness:
        return None
    ends = outline.middle + np.outer((-0.5, 0.5), along)
    if len(evidence.points):
        run = np.linalg.svd(evidence.points - evidence.points.mean(axis=0), False)[2][0]
    else:
        rays = camera.rays(ends)
        run = np.diff(rays / np.maximum(-rays[:, 2:], MIN_AHEAD), axis=0)[0]
    slope = np.arctan2(abs(run[1]), length(run[::2]))
    turn = np.degrees(np.arctan2(np.tan(slope), np.sin(np.radians(evidence.descent_deg))))
    least = 0 if fixed else TURN_OF_A_SUPPORTER_DEG if evidence.supported else TURN_OF_A_STICK_DEG
    if not GENTLEST_DEG < np.degrees(slope) < STEEPEST_DEG:
        return None
    return unit(UP - unit(run) * unit(run)[1]) if len(evidence.points) or turn > least else None


def _measured_normal(evidence: Evidence) -> Array | None:
    points, flat = evidence.points, np.ones(len(evidence.points), bool)
    for _ in range(3):
        middle, normal = fit_plane(points[flat])
        off = np.abs(dot(points - middle, normal))
        flat = off <= np.quantile(off, FLAT_SHARE)
    slope = np.degrees(np.arccos(min(abs(normal[1]), 1)))
    sloping = GENTLEST_MEASURED_DEG < slope < STEEPEST_DEG
    is_ramp = sloping and off[flat].max() < FLATNESS * evidence.scale and bool(evidence.supported)
    return normal * np.sign(normal[1]) if is_ramp else None


def as_if_level(evidence: Evidence, tilt: Array, is_ramp: bool) -> Evidence:
    """Turns the world about the eye, until a slope of `tilt` [3,3] is level."""
    camera, eye = evidence.camera, evidence.camera.position
    level = replace(camera, rotation=tilt.T @ camera.rotation)
    points = eye + (evidence.points - eye) @ tilt
    evidence = replace(evidence, camera=level, points=points, floor=None)
    if not is_ramp or (len(points) and evidence.descent_deg > GENTLEST_MEASURED_DEG):
        return evidence
    return replace(evidence, thickness=ramp_width(evidence))


def ramp_width(evidence: Evidence) -> float:
    """Returns a ramp's unseen width over its length: enough for what it supports."""
    supported = max((each.size for each in evidence.supported), default=0) / evidence.outline.size
    return max(PLANK_WIDTH, WIDTH_FOR_LOAD * supported)


def tilted_back(body: Body, tilt: Array, eye: Array) -> Body:
    """Undoes `as_if_level` for the body that was fitted there."""
    return replace(body, position=eye + tilt @ (body.position - eye), rotation=tilt @ body.rotation)


def prop_under(ramp: Body) -> Body:
    """Returns a fixed slab under a ramp's high end, for the unmasked thing that holds it up."""
    corners = ramp.placed(ramp.shape.bounds)
    underside = corners[np.argsort(corners @ ramp.rotation[:, 1])[:4]]
    uphill = unit(-ramp.rotation[:, 1] * (1, 0, 1))
    edge, half = underside[np.argsort(underside[:, 1])[2:]], PROP_SIZE * ramp.shape.size.max()
    # It begins at the edge, since further downhill it would reach into the ramp.
    ends = edge - uphill * half / 20
    polygon = np.vstack([ends, ends + uphill * 2 * half])[:, ::2]
    return fixed_slab(convex_polygon(polygon), UP * edge[:, 1].min(), np.eye(3), half)
