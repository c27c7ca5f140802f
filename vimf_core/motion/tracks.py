"""Chooses the points of the two streams: those seen in frame 0, and those that appear later."""

from dataclasses import replace

import numpy as np

from ..common import Array, Progress, no_progress
from ..geometry.camera import pixel_centres
from ..geometry.frame import Frame, at_pixels
from ..geometry.posed import SurfacePoints
from ..geometry.thinning import one_per_cell
from ..lazy_imports import trimesh
from ..render.background import background_points, on_plane
from ..render.front import under_front
from ..scene.clip import Clip
from .visibility import Tracks, follow

GRID = 70
BACKGROUND_DEPTH = 1.2
"""The authors' depth for all background points, over the largest depth on an object."""
EMERGENT_SPACING = 6.0
"""Pixels between emergent points on a surface that faces the camera. A marker is 5 wide."""
MAX_EMERGENT = 8100
"""As in the authors' training data."""
MAX_CANDIDATES = 60_000
PAPER_CELL = 4
"""Pixels. The authors keep one emergent point for each such square, over the whole clip."""
GLANCES = 12
"""The frames from which the number of emergent points is estimated."""
TOO_MANY, ENOUGH = 0.93, 0.9
"""Shares of `MAX_EMERGENT`: an estimate over the first is thinned to the second."""
STEPS_INWARD = (0.03, 0.08, 0.2, 0.4)
"""Shares of the way to its body's centre, at which a point on a mask looks for that body."""
SAMPLES_PER_CELL = 6
"""Random points are this dense, so that nearly every cell of a surface gets one."""


def visible_tracks(clip: Clip, progress: Progress = no_progress) -> Tracks:
    """The grid over frame 0. Points that meet no body stay on the background."""
    points = under_pixels(clip, visible_grid(clip.size))
    tracks, behind = follow(clip, points, progress), points.body < 0
    depth = tracks.depth.copy()
    depth[:, behind] = BACKGROUND_DEPTH * (depth[0, ~behind].max() if (~behind).any() else 1)
    return replace(tracks, depth=depth, births=np.zeros(len(behind), int))


def emergent_tracks(clip: Clip, progress: Progress = no_progress) -> Tracks:
    """Points spread over every surface that frame 0 does not show and a later frame does."""
    glances = clip.every(max(clip.frames // GLANCES, 1))
    points, spacing = _hidden_at_first(clip, EMERGENT_SPACING)
    # Too many are thinned by a wider spacing, since leaving some out would leave holes.
    count = len(_emerging(follow(glances, points, lambda _: progress(0))))
    if count > TOO_MANY * MAX_EMERGENT:
        points, _ = _hidden_at_first(clip, spacing * np.sqrt(count / (ENOUGH * MAX_EMERGENT)))
    tracks = follow(clip, points, progress)
    longest = np.argsort(-tracks.shown.sum(axis=0), kind="stable")[:MAX_EMERGENT]
    return tracks.select(np.intersect1d(_emerging(tracks), longest))


def paper_emergent_tracks(clip: Clip, progress: Progress = no_progress) -> Tracks:
    """The authors' choice: where bodies first turn to face the camera, one point for each cell."""
    points, _ = _spread_over_bodies(clip, PAPER_CELL / 2)
    births, places = np.full(len(points.body), -1), np.zeros((len(points.body), 2))
    for frame, camera in enumerate(clip.cameras):
        progress(frame / clip.frames / 2)
        if not clip.repeats(frame):
            view, unborn = Frame(camera, clip.posed[frame]), np.flatnonzero(births < 0)
            places[unborn], _, facing = view.locate(points.select(unborn))
            births[unborn[facing & camera.contains(places[unborn])]] = frame
    born = np.flatnonzero(births > 0)
    kept = born[one_per_cell(places[born] / PAPER_CELL, births[born])]
    tracks = follow(clip, points.select(kept), lambda share: progress((1 + share) / 2))
    return replace(
        tracks,
        births=births[kept],
        shown=tracks.shown & (np.arange(clip.frames)[:, None] >= births[kept]),
    )


def _emerging(tracks: Tracks) -> Array:
    return np.flatnonzero(~tracks.shown[0] & tracks.shown.any(axis=0))


def under_pixels(clip: Clip, pixels: Array) -> SurfacePoints:
    """Returns the points of the bodies or the background that pixels [N,2] of frame 0 show."""
    camera, posed = clip.cameras[0], clip.posed[0]
    points = SurfacePoints.fixed(background_points(clip, camera, pixels))
    on_bodies, which = Frame(camera, posed, clip.backdrop).points_under(pixels)
    points.put(which, on_bodies)
    labels = np.zeros(len(pixels)) if clip.labels is None else at_pixels(clip.labels, pixels)
    for k, body in enumerate(clip.scene.bodies):
        # Where a mask sticks out of its body, the point moves in until it meets the body.
        masked = (labels == body.number) & ~body.offset.any()
        centre = np.nan_to_num(camera.project(body.position)[0])
        for share in STEPS_INWARD:
            if len(missed := np.flatnonzero(masked & (points.body < 0))):
                inward = pixels[missed] + share * (centre - pixels[missed])
                on_body, which = Frame(camera, posed, clip.backdrop, [k]).points_under(inward)
                points.put(missed[which], on_body)
    if (ahead := under_front(clip, camera, pixels)).any():
        on_front = on_plane(clip, camera, pixels[ahead], clip.front_depth)
        points.put(ahead, SurfacePoints.fixed(on_front))
    return points


def visible_grid(size: tuple[int, int]) -> Array:
    """[4900,2] the authors' 70x70 pixels in a picture of this width and height, x fastest."""
    margin = max(size[0] // 64, 1)
    columns, rows = (np.linspace(margin, side - margin, GRID) for side in size)
    return np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)


def pixel_grid(size: tuple[int, int], spacing: float) -> Array:
    """[N,2] pixels, evenly over a picture of this width and height."""
    rows, columns = np.meshgrid(
        *(np.arange(spacing / 2, side, spacing) - 0.5 for side in size[::-1]), indexing="ij"
    )
    return pixel_centres(rows, columns).reshape(-1, 2)


def _hidden_at_first(clip: Clip, spacing: float) -> tuple[SurfacePoints, float]:
    """Returns points about `spacing` pixels apart that may emerge, and the spacing it could use."""
    points, spacing = _spread_over_bodies(clip, spacing)
    first, pixels = clip.cameras[0], pixel_grid(clip.size, spacing)
    if clip.cameras[-1] is first:
        # The back of a solid that never moves stays hidden.
        may_show = clip.moves | [not mesh.closed for mesh in clip.meshes]
        facing = Frame(first, clip.posed[0]).locate(points).facing
        points = points.select(may_show[points.body] | facing)
    covered = (under_pixels(clip, pixels).body >= 0) | under_front(clip, first, pixels)
    behind, seen = [background_points(clip, first, pixels[covered])], [first]
    # What enters the frame is as sparse as the visible stream's background.
    pixels = pixel_grid(clip.size, max(np.sqrt(np.prod(clip.size)) / GRID, spacing))
    for camera in clip.cameras[: 0 : -max(clip.frames // 8, 1)]:
        if camera is not first:
            new = background_points(clip, camera, pixels)
            behind.append(
                new[~np.any([each.contains(each.project(new)[0]) for each in seen], axis=0)]
            )
            seen.append(camera)
    points = SurfacePoints.joined(points, SurfacePoints.fixed(np.concatenate(behind)))
    return points.select(~follow(clip.every(clip.frames), points, no_progress).shown[0]), spacing


def _spread_over_bodies(clip: Clip, spacing: float) -> tuple[SurfacePoints, float]:
    """Returns points on a grid over every body's shape, and that grid's spacing in pixels."""
    shapes = clip.scene.shapes
    radii = np.array([shape.radius for shape in shapes])
    views = [
        camera.project(np.array([each.centre for each in posed]))
        for camera, posed in zip(clip.cameras, clip.posed, strict=True)
    ]
    usual = np.maximum(np.abs(views[0][1]), 2 * radii)
    nearest = np.min(
        [np.where(clip.cameras[0].contains(at), depth, usual) for at, depth in views], axis=0
    )
    cells = spacing * np.maximum(nearest, usual / 2) / clip.cameras[0].focal[0]
    counts = np.array([shape.mesh.area for shape in shapes]) / cells**2
    widening = max(float(np.sqrt(counts.sum() / MAX_CANDIDATES)), 1)
    parts = []
    for k, mesh in enumerate(clip.meshes):
        count = int(SAMPLES_PER_CELL * counts[k] / widening**2) + 20
        surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
        dense, faces = trimesh.sample.sample_surface(surface, count, seed=0)[:2]
        kept = one_per_cell(dense / (cells[k] * widening) + 0.5)
        parts.append(SurfacePoints.on_mesh(k, mesh, faces[kept], dense[kept]))
    return SurfacePoints.joined(*parts), spacing * widening
