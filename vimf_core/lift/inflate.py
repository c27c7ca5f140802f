"""Gives a free form a round depth, and a flat base on which it stands as photographed.

Each vertex stays on its pixel's ray, so whatever depth it gets, the outline stays the mask's.
"""

from __future__ import annotations

import numpy as np

from ..common import UP, Array, dot, length, unit
from ..scene.late import trimesh
from .evidence import Evidence, yawed
from .relief import Sheet

THINNEST = 0.3
"""The least half thickness, in spacings of the sheet."""
GRAZING = 0.05
"""The least cosine between a ray and the normal of a plane that it is to meet."""
BASE_SPAN = 0.25
"""The slope of the base is measured over this share of the width, to each side of the centroid."""
SLOPE_ERROR = 0.15
"""Under a sine of descent near this, a sloping base says little of how the object is turned."""
MOST_YAW = np.radians(55)
LYING_DEG = 30.0
"""Seen from higher up, an object that would need more than `MOST_YAW` to stand is lying."""
FOOT_HEIGHT = 0.1
"""The share of its size, above its base, in which an object is deepened to stand firmly."""
FOOT_DEPTH = 0.6
"""The least half thickness there, over the largest that it has."""
FIRM_DEPTH = 0.17
"""And over its width or height, whichever is less, so that thin legs bear it too."""
LYING_CUT = 0.45
"""The share of its largest half thickness that is cut off the underside of what lies."""
LEVELLED = 0.02
"""Vertices within this share of its size of the base are put on it."""
LEAST_SLIDING_DEG = 12.0
"""Under this descent, vertices are lifted onto the base, since along a ray it is too far."""
MOST_DEEPENING = 3.0
"""The most by which a measured object is thickened to reach its support."""
SEAT_DEPTH = 0.6
"""A bearer reaches this share of the width of what it bears to each side of its middle."""
DEPTH_BLUR = 0.1
"""Measured depths are averaged over this share of its size."""


def inflated(evidence: Evidence, centre: Array) -> tuple[trimesh.Trimesh, Array]:
    """Returns a mesh in the world about `centre` [3], and the rotation [3,3] of its own axes.

    The outline is filled with the largest balls that fit in it. Their centres lie on a plane
    through its base, or just behind the measured points.
    """
    camera, outline, eye = evidence.camera, evidence.outline, evidence.camera.position
    sheet = Sheet.of(outline.completed, outline.corner)
    yaw, above_base = _base(evidence, sheet, centre)
    lying = evidence.unseen_axis == 1 or (abs(yaw) > MOST_YAW and evidence.descent_deg > LYING_DEG)
    rotation = yawed(_bearing(centre - eye) + np.clip(yaw, -MOST_YAW, MOST_YAW))

    half = np.maximum(sheet.bulge, THINNEST * sheet.spacing)
    if not lying:
        foot = above_base < FOOT_HEIGHT * outline.size
        firm = max(FOOT_DEPTH * half.max(), FIRM_DEPTH * outline.sides.min())
        half[foot] = np.maximum(half[foot], min(firm, np.ptp(sheet.pixels[foot, 0])))
    if evidence.thickness:
        half *= evidence.thickness * outline.sides[0] / (2 * half.max())
    pixel = camera.project(centre)[1] / camera.focal[0]
    half, rays = half * pixel, camera.rays(sheet.pixels)
    if len(evidence.points):
        middle = _measured_middle(evidence, sheet, half)
    else:
        middle = _on_plane(eye, rays, centre, -UP if lying else -rotation[:, 2])
    front, back = np.maximum(middle - half, middle / 2), middle + half
    if evidence.borne and not len(evidence.points) and not lying:
        front, back = _with_seats(evidence, sheet, centre, (front, middle, back))

    floor = evidence.floor
    lowest_front, lowest_back = ((eye[1] + rays[:, 1] * each).min() for each in (front, back))
    if floor is None:
        floor = min(lowest_front, lowest_back + LYING_CUT * half.max()) if lying else lowest_front
    elif evidence.descent_deg > LEAST_SLIDING_DEG and not evidence.thickness:
        needed = (_on_plane(eye, rays, UP * floor, -UP) - front) / (back - front)
        back = front + (back - front) * np.clip(np.percentile(needed, 20), 1, MOST_DEEPENING)
    if evidence.descent_deg > LEAST_SLIDING_DEG:
        to_floor = _on_plane(eye, rays, UP * floor, -UP)
        back = np.maximum(np.minimum(back, to_floor), front + THINNEST * sheet.spacing * pixel)
    sides = [eye + rays * each[:, None] for each in (front, back)]
    for side in sides:
        side[side[:, 1] < floor + LEVELLED * outline.size * pixel * (not lying), 1] = floor
    return sheet.closed(*sides), rotation


def appendages(evidence: Evidence, mask: Array, centre: Array) -> trimesh.Trimesh:
    """Inflates the handles and spouts `mask` [h,w] of a round body at `centre` [3], in the world."""
    camera, eye = evidence.camera, evidence.camera.position
    sheet = Sheet.of(mask, evidence.outline.corner)
    rays = camera.rays(sheet.pixels)
    normal = -UP if evidence.unseen_axis == 1 else unit((centre - eye) * (1, 0, 1))
    middle = _on_plane(eye, rays, centre, normal)
    half = np.maximum(sheet.bulge, 2 * THINNEST * sheet.spacing) * middle / camera.focal[0]
    return sheet.closed(*(eye + rays * (middle + side * half)[:, None] for side in (-1, 1)))


def _on_plane(eye: Array, rays: Array, point: Array, normal: Array) -> Array:
    """Returns the lengths [V] at which rays [V,3] meet a plane whose normal points away."""
    return np.asarray((point - eye) @ normal / np.maximum(dot(rays, normal), GRAZING))


def _bearing(way: Array) -> Array:
    """Returns the yaw at which a thing faces an eye that sees it along `way` [3]."""
    return np.arctan2(-way[0], max(-way[2], 0.5 * length(way)))


def _base(evidence: Evidence, sheet: Sheet, centre: Array) -> tuple[float, Array]:
    """Returns the yaw at which its base is level, and each vertex's pixels [V] above that base."""
    camera, outline = evidence.camera, evidence.outline
    x, y = outline.lower_edge.T
    middle = np.nonzero(outline.mask)[1].mean() + outline.corner[0]
    ends = np.clip(middle + BASE_SPAN * outline.sides[0] * np.array([-1, 1]), x[0], x[-1])
    # At each end, the lower hull is as low as the lowest chord that passes there.
    slopes = np.linspace(-4, 4, 161)[:, None]
    rows = ((y - slopes * x).max(axis=1, keepdims=True) + slopes * ends).min(axis=0)
    slope = (rows[1] - rows[0]) / max(ends[1] - ends[0], 1)
    level = camera.project(
        centre + np.outer((0, 1e-3), yawed(_bearing(centre - camera.position))[:, 0])
    )[0]
    level_slope = np.divide(*(level[1] - level[0])[::-1])
    sine = np.sin(np.radians(max(evidence.descent_deg, 0)))
    yaw = -np.arctan((slope - level_slope) * sine / (sine**2 + SLOPE_ERROR**2))
    above = (y - slope * x).max() - sheet.pixels @ (-slope, 1)
    return float(yaw), above - above.min()


def _measured_middle(evidence: Evidence, sheet: Sheet, half: Array) -> Array:
    """Returns [V] the depths that lie a half thickness [V] behind the measured points."""
    pixels, depths = evidence.camera.project(evidence.points)
    apart = length(sheet.pixels[:, None] - pixels)
    middles = depths + half[apart.argmin(axis=0)]
    usual = np.median(middles)
    weights = np.exp(-((apart / (DEPTH_BLUR * evidence.outline.size)) ** 2) / 2)
    offsets = np.clip(middles - usual, -evidence.scale, evidence.scale)
    return np.asarray(usual + weights @ offsets / (weights.sum(axis=1) + 1e-3))


def _with_seats(
    evidence: Evidence, sheet: Sheet, centre: Array, depths: tuple[Array, Array, Array]
) -> tuple[Array, Array]:
    """Returns fronts and backs [V] that are level under what it bears, and rise only behind that."""
    (front, middle, back), camera = depths, evidence.camera
    heights, widths = evidence.seats(centre)
    columns = np.array([each.foot[0] for each in evidence.borne])
    nearest = np.abs(sheet.pixels[:, :1] - columns).argmin(axis=1)
    reach, rises = SEAT_DEPTH * widths.max(), camera.rays(sheet.pixels)[:, 1]
    front, rest = np.minimum(front, middle - reach), middle + reach
    above = camera.position[1] + rises * front - heights[nearest]
    to_seat = front + np.where(rises < 0, above / np.maximum(-rises, 1e-9), np.inf)
    front = np.where(above > 0, np.minimum(to_seat, rest), front)
    return front, np.maximum(back, rest + reach / 4)
