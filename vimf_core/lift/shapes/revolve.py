"""Traces bodies of revolution about an upright axis: bottles, candles, cups and bowls.

A profile is [n,2] radius and height, from the bottom up.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...common import UP, Array, circle, cross, dot, length, unit
from ...geometry.shapes import Shape, from_mesh, lathe
from ..outline import DIRECTIONS, LEFT, RIGHT
from .evidence import Evidence, Solid

LEVELS = 176
SIDES = 48
WALL = 0.09
"""A hollow body's wall and base are this share of its largest radius thick."""
ASYMMETRY = 0.012
"""A body of revolution may overstep one side of its outline by this share of its size."""
FLANGE_HEIGHT, FLANGE_WIDTH = 0.25, 0.15
"""A ring is no part of the body if it is under this share of its height, and sticks out so far."""
CONVEX = 0.95
"""An outline that fills this share of its hull has no handle or spout."""
AXIS_BANDS = 9
MIN_LEAN, MAX_LEAN = 0.025, 0.2
"""An axis may lean by a slope between these two."""
MIN_LEANING_HEIGHT = 0.8
"""An outline that is lower than this share of its width does not show how it leans."""
END_TOLERANCE = 0.006
"""A flat end may stop short of the outline by this share of its size."""
NARROWEST_BASE = 0.5
"""A base has at least this share of the largest radius."""
DEEPEST_CUT = 0.04
"""At most this share of its size is cut off a body's bottom to get such a base."""
HEIGHT_MARGIN = 0.6
"""A profile is traced this share of the cone's largest half size past each of its ends."""
BISECTIONS = 10
"""Each radius is found in this many steps of bisection."""
MAX_RADIUS, MIN_RADIUS = 1.1, 0.01
"""A radius is under the first share of the cone's, and over the second of the object's size."""
END_PIXELS = 0.4
"""A flat end may stop short of the outline by this many more pixels."""
FOOT_TAPER = 0.95
"""A profile that is extended to its floor ends with this share of its lowest radius."""
PROFILE_TOLERANCE = 0.006
"""The simplified profile stays within this share of the object's size of the traced one."""
FLARED_TOP, FLARED_BASE = 0.93, 0.88
"""A flared top has this share of the largest radius, and its base at most this share of the top."""
MIN_NECK = 0.02
"""No radius of the mesh is under this share of the largest."""
MAX_WALL_HEIGHT, MIN_OPENING = 0.4, 0.3
"""A wall is at most the first share of the height, and leaves the second of each radius open."""
FLOOR_MARGIN, MAX_SLANT = 0.2, 1.5
"""The inner wall begins this many walls above its floor, and is widened for slopes up to this."""

_CIRCLE = np.insert(circle(24), 1, 0, axis=1)


class Axis(NamedTuple):
    """The axis of a body whose sections are level circles.

    Attributes:
        foot: [3] its point at y = 0.
        lean: [3] its level offset for each unit of height. A camera that is a little wrong makes
            upright things lean.
    """

    foot: Array
    lean: Array = np.zeros(3)

    def at(self, heights: Array) -> Array:
        """Returns its points [...,3] at these heights [...]."""
        return self.foot + heights[..., None] * (UP + self.lean)


def straight_profile(cone: Solid) -> Array:
    return np.array([(cone.half[0], cone.bottom), (cone.half[3], cone.top)])


def traced_profile(evidence: Evidence, cone: Solid, core: Array) -> tuple[Axis, Array] | None:
    """Returns the axis, and the fullest profile that stays within the outline.

    Args:
        core: [N,2] pixels of the outline's thick part, without handles or spouts.
    """
    camera, outline, axis = evidence.camera, evidence.outline, _axis(evidence, cone, core)
    spare = HEIGHT_MARGIN * cone.half.max()
    lowest = cone.bottom - spare if evidence.floor is None else evidence.floor
    heights = np.linspace(lowest, cone.top + spare, LEVELS)
    centres = axis.at(heights)
    radii, step = np.zeros(LEVELS), cone.half[[0, 3]].max()
    leftward, slack = _CIRCLE @ camera.rotation[:, 0] < 0, ASYMMETRY * evidence.scale
    for _ in range(BISECTIONS):
        circles = centres[:, None] + (radii + step)[:, None, None] * _CIRCLE
        outside = outline.outside(camera, circles)
        # A mask is never quite symmetric, so what one side leaves free the other may overstep.
        left, right = (outside[:, side].max(axis=1) for side in (leftward, ~leftward))
        radii += step * (
            np.maximum(left, right) < np.minimum(-np.minimum(left, right), slack).clip(0)
        )
        step /= 2
    radii = np.minimum(radii, MAX_RADIUS * cone.half[[0, 3]].max())
    levels = np.flatnonzero(radii > MIN_RADIUS * evidence.scale)
    if len(levels) < 4:
        return None
    # Past a flat end, smaller circles still fit. It ends where they no longer add to the outline.
    pixels = camera.project(centres[levels, None] + radii[levels, None, None] * _CIRCLE)[0]
    extents = (np.nan_to_num(pixels) @ DIRECTIONS.T).max(axis=1)
    enough = (
        extents
        > np.minimum(extents.max(axis=0), outline.extents)
        - END_TOLERANCE * outline.size
        - END_PIXELS
    )
    first, last = (len(levels) - 1 - enough[::-1].argmax(axis=0)).min(), enough.argmax(axis=0).max()
    if last - first < 2:
        return None
    profile = np.column_stack([radii, heights])[levels[first : last + 1]]
    profile = _without_flanges(profile) if outline.solidity < CONVEX else profile
    profile = _on_a_base(profile, evidence.scale)
    if evidence.floor is not None and profile[0, 1] > lowest:
        profile = np.vstack([(FOOT_TAPER * profile[0, 0], lowest), profile])
    return axis, _simplified(profile, PROFILE_TOLERANCE * evidence.scale)


def _without_flanges(profile: Array) -> Array:
    """Takes off the thin rings that a handle and a spout at one height would leave."""
    radii = profile[:, 0]
    smooth = ndimage.grey_opening(
        radii, 1 + 2 * round(FLANGE_HEIGHT * len(radii) / 2), mode="nearest"
    )
    pieces = ndimage.label(radii > smooth)[0]
    # A ring at either end is a lip or a foot.
    inner = np.abs(np.linspace(-1, 1, len(radii))) < 1 - FLANGE_HEIGHT
    flanges = np.isin(pieces, pieces[inner & (radii > smooth + FLANGE_WIDTH * smooth.max())])
    return np.column_stack([np.where(flanges, smooth, radii), profile[:, 1]])


def _on_a_base(profile: Array, size: float) -> Array:
    """Cuts a little off a round bottom, so that it does not rock."""
    wide = profile[:, 0] >= NARROWEST_BASE * profile[:, 0].max()
    cut = np.searchsorted(profile[:, 1], profile[0, 1] + DEEPEST_CUT * size)
    return profile[min(wide.argmax(), cut, len(profile) - 3) :]


def _axis(evidence: Evidence, cone: Solid, core: Array) -> Axis:
    """Returns the cone's axis, moved to the middle of the pixels `core` [N,2] in each row."""
    eye, outline = evidence.camera.position, evidence.outline
    way = (cone.centre - eye) * (1, 0, 1)
    if length(way) <= 2 * cone.half[[0, 3]].max() or outline.cut[[LEFT, RIGHT]].any():
        return Axis(cone.centre * (1, 0, 1))
    rays, side = evidence.camera.rays(core), cross(unit(way), UP)
    points = rays * (length(way) / np.maximum(dot(rays, unit(way)), 1e-3))[:, None]
    across, heights = points @ side, eye[1] + points[:, 1]
    bands = np.array_split(heights.argsort(), min(AXIS_BANDS, len(core)))
    middles = [((across[k].min() + across[k].max()) / 2, heights[k].mean()) for k in bands]
    (offsets, levels), lean = np.transpose(middles), 0.0
    if np.ptp(heights) > MIN_LEANING_HEIGHT * np.ptp(across) and len(np.unique(levels)) > 2:
        lean = float(np.median(np.diff(offsets) / np.maximum(np.diff(levels), 1e-9)))
        # It must still stand, and measured depth leaves the camera no excuse.
        most = min(MAX_LEAN, outline.base_width / outline.sides[1] / 2) * (not len(evidence.points))
        lean = np.clip(lean, -most, most) * (abs(lean) > MIN_LEAN)
    offset = np.median(offsets - lean * levels) if lean else (across.min() + across.max()) / 2
    return Axis(eye * (1, 0, 1) + way + side * offset, side * lean)


def _simplified(line: Array, tolerance: float) -> Array:
    """Simplifies a line [n,2] within `tolerance`, by the method of Douglas and Peucker."""
    off = np.abs((line - line[0]) @ (unit(line[-1] - line[0])[::-1] * (1, -1)))
    if off.max() <= tolerance:
        return line[[0, -1]]
    bend = int(off.argmax())
    return np.vstack(
        [_simplified(line[: bend + 1], tolerance)[:-1], _simplified(line[bend:], tolerance)]
    )


def flares(profile: Array) -> bool:
    """Tells whether it is widest at the top and clearly narrower below, as open things are."""
    top = profile[-1, 0]
    return bool(top > FLARED_TOP * profile[:, 0].max() and profile[0, 0] < FLARED_BASE * top)


def revolved(
    axis: Axis, profile: Array, hollow: bool, filled_to: float = -np.inf
) -> tuple[Shape, Array]:
    """Returns the shape of a profile about an axis, and its centre of mass [3] in the world.

    Args:
        filled_to: the height up to which a hollow body is solid, to support what shows in it.
    """
    profile = np.maximum(profile, (MIN_NECK * profile[:, 0].max(), -np.inf))
    (_, bottom), (_, top) = profile[0], profile[-1]
    inner = np.array([(0, top)])
    if hollow:
        wall = min(WALL * profile[:, 0].max(), MAX_WALL_HEIGHT * (top - bottom))
        level = np.clip(filled_to, bottom + wall, top - wall / 2)
        heights = np.append(profile[profile[:, 1] > level + FLOOR_MARGIN * wall, 1][::-1], level)
        outer = np.interp(heights, *profile.T[::-1])
        # A slanted wall needs more width for the same thickness.
        slant = np.hypot(1, min(abs(profile[-1, 0] - profile[0, 0]) / (top - bottom), MAX_SLANT))
        radii = np.maximum(outer - wall * slant, MIN_OPENING * outer)
        inner = np.vstack([np.column_stack([radii, heights]), (0, level)])
    mesh = lathe(np.vstack([(0, bottom), profile, inner]), SIDES)
    mesh.vertices = mesh.vertices + np.outer(mesh.vertices[:, 1], axis.lean)
    shape, centre = from_mesh(mesh)
    return shape, axis.foot + centre
