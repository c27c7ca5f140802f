"""Gives a free form a round depth, and a flat base on which it stands as photographed.

Each vertex stays on its pixel's ray, so whatever depth it gets, the outline stays the mask's.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ...common import UP, Array, dot, length, unit
from ...lazy_imports import trimesh
from .evidence import Evidence, yawed
from .sheets import Sheet

Depths = tuple[Array, Array, float]
"""These are the depths [V] of a sheet's front and of its back, and the height of its base."""

THINNEST = 0.3
"""A half thickness is at least this many spacings of the sheet."""
GRAZING = 0.05
"""A ray is taken to have at least this cosine with the normal of a plane that it is to meet."""
LONG_BASE = 0.4
"""An edge of the lower hull that spans this share of the width tells how the object is turned."""
SLOPE_ERROR = 0.15
"""Under a sine of descent near this, a sloping base says little of how the object is turned."""
MAX_YAW = np.radians(60)
STEEPEST_BASE = 0.7
"""A base has at most this slope in the picture. A steeper edge is an overhang."""
OVERHANG = 0.06
"""A mask may stay this share of its size above the base that it stands on."""
LYING_DEG = 28.0
"""Seen from higher up, an object that would need more than `MAX_YAW` to stand is lying."""
FOOT_HEIGHT = 0.12
"""An object is deepened, to stand firmly, up to this share of its size above its base."""
BASE_HALF_DEPTH = 0.9
"""Its base extends this share of its largest half thickness to the front and to the back."""
MIN_BASE_HALF_DEPTH = 0.22
"""It extends at least this share of the object's shorter side, so that thin legs support it."""
LEGGED = 0.7
"""An outline that fills less of its hull stands on legs. Any other's base is round behind."""
LYING_CUT = 0.45
"""A ball that lies on the ground has this share of its radius cut off."""
LEVELLED = 0.02
"""Vertices within this share of its size of the base are put on it."""
MIN_SLIDING_DEG = 12.0
"""Under this descent, vertices are lifted onto the base, since along a ray it is too far."""
MAX_DEEPENING = 3.0
"""A measured object is thickened by at most this factor to reach its support."""
SEAT_DEPTH = 0.6
"""A supporter reaches this share of the width of what it supports to each side of its middle."""
DEPTH_BLUR = 0.1
"""Measured depths are averaged over this share of its size."""
DEEPENING_PERCENTILE = 20
"""A measured object is thickened until this percentage of its back touches its support."""
MIN_AHEAD = 0.5
"""For its yaw, an object is taken to lie at least this share of its distance ahead."""


def inflated(evidence: Evidence) -> tuple[trimesh.Trimesh, Array]:
    """Returns a mesh in the world, and the rotation [3,3] of its own axes.

    The outline is filled with the largest balls that fit in it. Their centres lie on a plane
    through its base, or just behind the measured points.
    """
    camera, outline, eye = evidence.camera, evidence.outline, evidence.camera.position
    sheet, centre = Sheet.of(outline.completed, outline.corner), evidence.middle
    yaw, above_base = _base(evidence, sheet, centre)
    lying = evidence.unseen_axis == 1 or (abs(yaw) > MAX_YAW and evidence.descent_deg > LYING_DEG)
    rotation = yawed(_facing_yaw(centre - eye) + np.clip(yaw, -MAX_YAW, MAX_YAW))
    if evidence.thickness:
        deepening = evidence.thickness * outline.sides[0] / (2 * sheet.bulge.max())
        sheet = replace(sheet, chords=sheet.chords * deepening)
    pixel, rays = camera.project(centre)[1] / camera.focal[0], camera.rays(sheet.pixels)
    if len(evidence.points):
        front, back, floor = _measured(evidence, sheet, pixel)
    elif lying:
        front, back, floor = _lying(evidence, sheet, centre, pixel)
    else:
        front, back, floor = _standing(evidence, sheet, centre, -rotation[:, 2], above_base)

    least = THINNEST * sheet.spacing * pixel
    floor = min(floor, float(np.median(eye[1] + rays[:, 1] * front)) - least)
    if evidence.descent_deg > MIN_SLIDING_DEG:
        back = np.minimum(back, _on_plane(eye, rays, UP * floor, -UP))
    if not len(evidence.points):
        front = np.minimum(front, back - least)
    sides = [eye + rays * each[:, None] for each in (front, np.maximum(back, front + least))]
    for side, margin in zip(sides, (0, LEVELLED * outline.size * pixel * (not lying)), strict=True):
        side[side[:, 1] < floor + margin, 1] = floor
    return sheet.closed(*sides), rotation


def _union(sheet: Sheet, depths: Array, pixel: float) -> tuple[Array, Array]:
    """Returns the front [V] and back [V] depths of the balls, whose centres are at `depths` [B]."""
    nearest = depths[KDTree(sheet.centres).query(sheet.pixels)[1]]
    chords, least = sheet.chords * pixel, THINNEST * sheet.spacing * pixel
    front = np.where(chords > 0, depths - chords, np.inf).min(axis=1)
    back = np.where(chords > 0, depths + chords, -np.inf).max(axis=1)
    missed = np.isinf(front)
    front[missed], back[missed] = nearest[missed] - least, nearest[missed] + least
    return np.maximum(front, nearest / 2), back


def _lying(evidence: Evidence, sheet: Sheet, centre: Array, pixel: float) -> Depths:
    """Lays all the balls on the ground."""
    camera, eye = evidence.camera, evidence.camera.position
    heights = (1 - LYING_CUT) * sheet.chords.max(axis=0) * pixel
    floor, rays = centre[1] - heights.max(), camera.rays(sheet.centres)
    depths = (eye[1] - floor - heights) / np.maximum(-rays[:, 1], GRAZING)
    return *_union(sheet, depths, pixel), float(floor)


def _standing(
    evidence: Evidence, sheet: Sheet, centre: Array, away: Array, above_base: Array
) -> Depths:
    """Stands the balls on an upright plane with the normal `away` [3].

    The lowest part of the outline is the front of the base, so the balls there lie on the ground
    in front of that plane, as the legs of a sitting toy do.
    """
    camera, outline, eye = evidence.camera, evidence.outline, evidence.camera.position
    pixel, rays = camera.project(centre)[1] / camera.focal[0], camera.rays(sheet.pixels)
    foot = (1 - above_base / (FOOT_HEIGHT * outline.size)).clip(0, 1)
    firm = 0 if evidence.thickness else MIN_BASE_HALF_DEPTH * outline.sides.min()
    half_depth = (
        min(max(BASE_HALF_DEPTH * sheet.bulge.max(), firm), np.ptp(sheet.pixels[foot > 0, 0]))
        * pixel
    )
    near, middle, far = (
        _on_plane(eye, rays, centre + away * half_depth * k, away) for k in (-1, 0, 1)
    )
    floor = float((eye[1] + rays[:, 1] * near).min())

    to_balls, radii = camera.rays(sheet.centres), sheet.chords.max(axis=0) * pixel
    depths = _on_plane(eye, to_balls, centre, away)
    resting = (eye[1] - floor - (1 - LYING_CUT) * radii) / np.maximum(-to_balls[:, 1], GRAZING)
    if evidence.descent_deg > MIN_SLIDING_DEG:
        depths = np.clip(resting, depths - half_depth, depths)
    front, back = _union(sheet, depths, pixel)
    # Whatever the camera sees in front of the base is deepened to the back of it.
    heights = (eye[1] + rays[:, 1] * far - floor) / pixel
    over_base = (1 - heights / (FOOT_HEIGHT * outline.size)).clip(0, 1)
    if outline.solidity > LEGGED:
        across = 2 * (sheet.pixels[:, 0] - outline.middle[0]) / outline.sides[0]
        over_base *= np.sqrt((1 - across**2).clip(0))
    front = np.where(foot > 0, np.minimum(front, middle + (near - middle) * foot), front)
    back = np.where(over_base > 0, np.maximum(back, middle + (far - middle) * over_base), back)
    front, back = sheet.smoothed(front), sheet.smoothed(back)
    if evidence.supported:
        front, back = _with_seats(evidence, sheet, centre, (front, middle, back))
    return front, back, floor


def _measured(evidence: Evidence, sheet: Sheet, pixel: float) -> Depths:
    """Puts the front on the measured points, and takes the back down to a known support."""
    eye, rays = evidence.camera.position, evidence.camera.rays(sheet.pixels)
    half = np.maximum(sheet.bulge, THINNEST * sheet.spacing) * pixel
    middle = _measured_middle(evidence, sheet, half)
    front, back = np.maximum(middle - half, middle / 2), middle + half
    if evidence.floor is None:
        return front, back, float((eye[1] + rays[:, 1] * middle).min())
    if evidence.descent_deg > MIN_SLIDING_DEG and not evidence.thickness:
        needed = (_on_plane(eye, rays, UP * evidence.floor, -UP) - front) / (back - front)
        back = front + (back - front) * np.clip(
            np.percentile(needed, DEEPENING_PERCENTILE), 1, MAX_DEEPENING
        )
    return front, back, evidence.floor


def appendages(evidence: Evidence, mask: Array, centre: Array) -> trimesh.Trimesh:
    """Inflates the handles and spouts `mask` [h,w] of a round body at `centre` [3]."""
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


def _facing_yaw(way: Array) -> Array:
    """Returns the yaw at which a thing faces an eye that sees it along `way` [3]."""
    return np.arctan2(-way[0], max(-way[2], MIN_AHEAD * length(way)))


def _base(evidence: Evidence, sheet: Sheet, centre: Array) -> tuple[float, Array]:
    """Returns the yaw at which its base is level, and each vertex's pixels [V] above that base."""
    camera, outline = evidence.camera, evidence.outline
    middle = np.nonzero(outline.mask)[1].mean() + outline.corner[0]
    start, end = outline.hull, np.roll(outline.hull, -1, axis=0)
    crossing = (start[:, 0] <= middle) != (end[:, 0] <= middle)
    lowest = np.flatnonzero(crossing)[(start + end)[crossing, 1].argmax()]
    (run, rise), (x, y) = end[lowest] - start[lowest], outline.lower_edge.T
    along = (x - start[lowest, 0]) / run
    gaps = (start[lowest, 1] + along * rise - y)[(along >= 0) & (along <= 1)]
    level = camera.project(
        centre + np.outer((0, 1e-3), yawed(_facing_yaw(centre - camera.position))[:, 0])
    )[0]
    level_slope = np.divide(*(level[1] - level[0])[::-1])
    slope = (rise / run - level_slope) * min(abs(run) / (LONG_BASE * outline.sides[0]), 1)
    sine = np.sin(np.radians(max(evidence.descent_deg, 0)))
    yaw = float(-np.arctan(slope * sine / (sine**2 + SLOPE_ERROR**2)))
    # A steep edge of the hull that the mask does not follow runs up to an overhang.
    if abs(yaw) > MAX_YAW and (gaps > OVERHANG * outline.size).sum() > len(gaps) / 4:
        yaw = slope = 0.0
    rows = sheet.pixels @ (-level_slope - np.clip(slope, -STEEPEST_BASE, STEEPEST_BASE), 1)
    return yaw, rows.max() - rows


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
    """Returns fronts and backs [V] that are level under what it supports, and rise behind that."""
    (front, middle, back), camera = depths, evidence.camera
    heights, widths = evidence.seats(centre)
    columns = np.array([each.foot[0] for each in evidence.supported])
    nearest = np.abs(sheet.pixels[:, :1] - columns).argmin(axis=1)
    half_depth, rises = SEAT_DEPTH * widths.max(), camera.rays(sheet.pixels)[:, 1]
    front, rest = np.minimum(front, middle - half_depth), middle + half_depth
    above = camera.position[1] + rises * front - heights[nearest]
    to_seat = front + np.where(rises < 0, above / np.maximum(-rises, 1e-9), np.inf)
    front = np.where(above > 0, np.minimum(to_seat, rest), front)
    return front, np.maximum(back, rest + half_depth / 4)
