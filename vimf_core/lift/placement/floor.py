"""Places the ground where one view cannot show it: under things in the air, and past its edge."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from ...common import Array, InputError, length
from ...geometry.camera import Camera, fitted_size
from ...geometry.rays import ground_distance, window_rays
from ...geometry.shapes import past_sides
from ...scene.scene import NO_FLOOR, Body, Surroundings
from ...scene.spec import GroundSpec
from ..appearance import Appearance
from ..outline import Outline
from ..slabs import convex_polygon, fixed_slab

FLOOR_FILLS_DEG = 25.0
"""From this pitch on, the lower part of a photo is taken to show the floor."""
USUAL_LANDING = 0.9
"""Things then land at this share of the photo's height."""
FLOOR_EDGE_LENGTH, FLOOR_EDGE_SLOPE = 0.2, 0.3
"""A line where a floor meets a wall is this share of the long side, and this level in the photo."""
LOWEST_EDGE_DEG = 4.0
"""A line that is nearer to the horizon than this is too far off to tell the floor."""
PAST_THE_EDGE = 0.4
"""Things land this share of the way from such a line to the photo's lower side."""
MIN_DESCENT = 0.1
"""If the whole photo is above the horizon, the floor is put out of sight at this slope."""
OUT_OF_SIGHT = 1.2
"""On a floor that the photo hides, a thing lands this many of its sizes under the frame."""
LOWEST_SPOT_DEG = 0.2
OUTLINE_ERROR = 0.02
"""A drawn outline may be off by this share of the photo's long side."""
DEPTH_SIDE = 768
JUST_BEHIND = 1.002
"""A surface hides only what is this much further away, and so nothing that stands on it."""
CONVEX_ENOUGH = 0.99
"""An outline that fills this share of its hull is one slab."""

VOID = Surroundings(NO_FLOOR, (), np.full((1, 1), np.inf, np.float32))
"""This has no floor, and a background so far away that it hides nothing and takes no shadow."""


def ground_points(camera: Camera, spots: Sequence[Sequence[float]], key: str) -> Array:
    """Returns the world points [N,3] of the ground that the photo shows at these spots."""
    pixels = np.multiply(spots, (camera.width, camera.height))
    if camera.descent_deg(pixels).min() < LOWEST_SPOT_DEG:
        raise InputError(
            f"'ground.{key}' reaches above the horizon of a camera that looks down by "
            f"{camera.pitch_deg:.0f} degrees; choose lower spots, or a larger 'pitch_deg'."
        )
    rays = camera.rays(pixels)
    return np.asarray((camera.position + rays * ground_distance(camera, rays)[:, None]) * (1, 0, 1))


def landing_place(
    camera: Camera, flying: Sequence[Outline], ground: GroundSpec, picture: Appearance
) -> tuple[Array, bool]:
    """Returns the point [3] of the ground under things in the air, and whether a floor shows there.

    If none shows, the point is so near that they leave the frame before they land.
    """
    if ground.at:
        return ground_points(camera, [ground.at], "at")[0], True
    if ground.outline:
        middle = np.mean(ground.outline, axis=0).tolist()
        return ground_points(camera, [middle], "outline")[0], True
    row = _floor_row(camera, flying, picture) if flying else None
    if row is not None and camera.descent_deg(np.array([camera.width / 2, row])) > LOWEST_EDGE_DEG:
        return ground_points(camera, [(0.5, row / camera.height)], "at")[0], True
    _, y, z = camera.rays(np.array([camera.width / 2, camera.height]))
    size = max((each.size for each in flying), default=0) / camera.focal[0]
    descent = max(-y / max(-z, 1e-3), MIN_DESCENT)
    return np.array([0, 0, -camera.position[1] / (descent + OUT_OF_SIGHT * size)]), False


def _floor_row(camera: Camera, flying: Sequence[Outline], picture: Appearance) -> float | None:
    """Returns a row of pixels in which the photo shows the floor under the objects, if any."""
    if camera.pitch_deg > FLOOR_FILLS_DEG:
        return USUAL_LANDING * camera.height
    long_side = max(camera.width, camera.height)
    segments, lowest = picture.segments * long_side, max(each.foot[1] for each in flying)
    across, down = np.abs(segments[:, 1] - segments[:, 0]).T
    middles = segments.mean(axis=1)
    edges = (
        (across > FLOOR_EDGE_LENGTH * long_side)
        & (down < FLOOR_EDGE_SLOPE * across)
        & (camera.descent_deg(middles) > LOWEST_EDGE_DEG)
    )
    if not edges.any():
        return None
    edge = middles[edges, 1][across[edges].argmax()]
    row = edge + PAST_THE_EDGE * (camera.height - edge)
    # An edge above the objects leaves all that is under them to the floor.
    return float(row if edge > lowest else max(row, USUAL_LANDING * camera.height, lowest))


def bounded(
    around: Surroundings, ground: GroundSpec, camera: Camera, bodies: Sequence[Body]
) -> Surroundings:
    """Returns the surroundings as the ground's `outline` or `none` changes them."""
    if ground.none:
        return VOID
    if not ground.outline:
        return around
    in_world = len(ground.outline[0]) == 3
    corners = (
        np.array(ground.outline) if in_world else ground_points(camera, ground.outline, "outline")
    )
    pieces = _convex_pieces(corners[:, ::2])
    if not in_world:
        pieces = _reaching_under(pieces, [body for body in bodies if body.stands_on == 0], camera)
    thickness = max(body.shape.size.max() for body in bodies) / 3
    table = [fixed_slab(piece, np.zeros(3), np.eye(3), thickness) for piece in pieces]
    # If the depth showed a lower floor, its first slab is the table that this one replaces.
    floor, others = (around.floor, around.slabs[1:]) if around.floor else (NO_FLOOR, around.slabs)
    depth = _hiding_depth(camera, pieces) if around.depth is None else around.depth
    return replace(around, floor=floor, slabs=(*table, *others), depth=depth)


def _reaching_under(pieces: list[Array], standing: list[Body], camera: Camera) -> list[Array]:
    """Widens polygons [n,2] to the bases that the photo shows on them, but that they miss.

    From the side, a few pixels of an outline are a long way along the ground.
    """
    seen = [convex_polygon(camera.project(np.insert(piece, 1, 0, axis=1))[0]) for piece in pieces]
    pieces = pieces.copy()
    for body in standing:
        if any(past_sides(piece, body.position[::2]) <= 0 for piece in pieces):
            continue
        corners = body.placed(body.shape.mesh.vertices)
        base = corners[corners[:, 1] <= corners[:, 1].min() + OUTLINE_ERROR * body.shape.size.max()]
        misses = [past_sides(polygon, camera.project(base)[0]).min() for polygon in seen]
        if np.min(misses) <= OUTLINE_ERROR * max(camera.width, camera.height):
            nearest = int(np.argmin(misses))
            pieces[nearest] = convex_polygon(np.vstack([pieces[nearest], base[:, ::2]]))
    return pieces


def _convex_pieces(corners: Array) -> list[Array]:
    """Cuts the polygon with these corners [N,2] into convex ones, along lines of constant z."""
    try:
        hull = ConvexHull(corners)
    except QhullError:
        raise InputError("'ground.outline' has no area; give spots around the surface.") from None
    if len(hull.vertices) == len(np.unique(corners, axis=0)):
        return [corners[hull.vertices]]
    start, end = corners, np.roll(corners, -1, axis=0)
    levels, pieces, area = np.unique(corners[:, 1]), [], 0.0
    for near, far in zip(levels[:-1], levels[1:], strict=True):
        if far - near < 1e-6 * length(np.ptp(corners, axis=0)):
            continue
        crossing = (start[:, 1] < (near + far) / 2) != (end[:, 1] < (near + far) / 2)
        (x, z), (run, rise) = start[crossing].T, (end - start)[crossing].T
        sides = (x + run / rise * (np.array([[near], [far]]) - z)).T
        for pair in sides[sides.sum(axis=1).argsort()].reshape(-1, 4):
            width = (pair[2:] - pair[:2]).mean()
            if width > 1e-6 * (far - near):
                pieces.append(convex_polygon(np.column_stack([pair, (near, far) * 2])))
                area += width * (far - near)
    return [corners[hull.vertices]] if area > CONVEX_ENOUGH * hull.volume or not pieces else pieces


def _hiding_depth(camera: Camera, pieces: Sequence[Array]) -> Array:
    """Returns [h,w] float32 the depth of a surface of polygons [n,2] at y = 0, and inf past it."""
    grid = camera.resized(*fitted_size(camera.width, camera.height, DEPTH_SIDE))
    rays = window_rays(grid, np.s_[0 : grid.height, 0 : grid.width])
    distance = ground_distance(grid, rays)
    shown = np.isfinite(distance) & (distance > 0)
    points = grid.position[::2] + rays[shown][:, ::2] * distance[shown, None]
    shown[shown] = np.any([past_sides(piece, points) <= 0 for piece in pieces], axis=0)
    return np.where(shown, distance * JUST_BEHIND, np.inf).astype(np.float32)
