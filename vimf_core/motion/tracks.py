"""Chooses the points of the two streams: those seen in frame 0, and those that appear later."""

from dataclasses import replace

import numpy as np

from ..common import Array, Progress, dot, no_progress
from ..geometry.camera import pixel_centres
from ..geometry.rays import cast
from ..geometry.thinning import one_per_cell
from ..render.background import at_pixels, background_points, on_plane
from ..render.front import under_front
from ..scene.clip import Clip
from .visibility import Tracks, follow

GRID = 70
BACKGROUND_DEPTH = 1.2
"""The authors' depth for all background points, over the largest depth on an object."""
EMERGENT_SPACING = 6.0
"""Pixels between emergent points on a surface that faces the camera. A marker is 5 wide."""
MOST_EMERGENT = 8100
"""As in the authors' training data."""
MOST_CANDIDATES = 60_000
PAPER_CELL = 4
"""Pixels. The authors keep one emergent point for each such square, over the whole clip."""


def visible_tracks(clip: Clip, progress: Progress = no_progress) -> Tracks:
    """The grid over frame 0. Points that meet no body stay on the background."""
    bodies, points = under_pixels(clip, visible_grid(clip.size))
    tracks, behind = follow(clip, bodies, points, progress), bodies < 0
    depth = tracks.depth.copy()
    depth[:, behind] = BACKGROUND_DEPTH * (depth[0, ~behind].max() if (~behind).any() else 1)
    return replace(tracks, depth=depth, births=0 * bodies)


def emergent_tracks(clip: Clip, progress: Progress = no_progress) -> Tracks:
    """Points spread over every surface that frame 0 does not show and a later frame does."""
    glances = clip.every(max(clip.frames // 12, 1))
    bodies, points, normals, spacing = _candidates(clip, EMERGENT_SPACING)
    # Too many are thinned by a wider spacing, since leaving some out would leave holes.
    count = len(_emerging(follow(glances, bodies, points, lambda _: progress(0), normals)))
    if count > 0.93 * MOST_EMERGENT:
        bodies, points, normals, _ = _candidates(
            clip, spacing * np.sqrt(count / (0.9 * MOST_EMERGENT))
        )
    unseen = ~follow(clip.every(clip.frames), bodies, points, no_progress, normals).shown[0]
    tracks = follow(clip, bodies[unseen], points[unseen], progress, normals[unseen])
    longest = np.argsort(-tracks.shown.sum(axis=0), kind="stable")[:MOST_EMERGENT]
    return tracks.select(np.intersect1d(_emerging(tracks), longest))


def paper_emergent_tracks(clip: Clip, progress: Progress = no_progress) -> Tracks:
    """The authors' choice: where bodies first turn to face the camera, one point for each cell."""
    bodies, points, normals, _ = _spread_over_bodies(clip, PAPER_CELL / 2)
    births, places = np.full(len(points), -1), np.zeros((len(points), 2))
    for frame, camera in enumerate(clip.cameras):
        progress(frame / clip.frames / 2)
        for k in range(0 if clip.repeats(frame) else len(clip.scene.bodies)):
            position, rotation = (part[frame, k] for part in clip.poses)
            own = np.flatnonzero((bodies == k) & (births < 0))
            own = own[dot(normals[own], (camera.position - position) @ rotation - points[own]) > 0]
            places[own] = camera.project(points[own] @ rotation.T + position)[0]
            births[own[camera.contains(places[own])]] = frame
    born = np.flatnonzero(births > 0)
    kept = born[one_per_cell(places[born] / PAPER_CELL, births[born])]
    tracks = follow(
        clip, bodies[kept], points[kept], lambda share: progress((1 + share) / 2), normals[kept]
    )
    return replace(
        tracks,
        births=births[kept],
        shown=tracks.shown & (np.arange(clip.frames)[:, None] >= births[kept]),
    )


def _emerging(tracks: Tracks) -> Array:
    return np.flatnonzero(~tracks.shown[0] & tracks.shown.any(axis=0))


def under_pixels(clip: Clip, pixels: Array) -> tuple[Array, Array]:
    """For pixels [N,2] of frame 0: the body [N] or -1, and the point [N,3] in its axes."""
    camera, scene = clip.cameras[0], clip.scene
    bodies, points = np.full(len(pixels), -1), background_points(clip, camera, pixels)
    nearest = (
        np.full(len(pixels), np.inf)
        if clip.backdrop is None
        else at_pixels(clip.backdrop, pixels).astype(float)
    )

    def attach(k: int, which: Array, at: Array) -> None:
        body = scene.bodies[k]
        hits = cast(body.shape, body.position, body.rotation, camera.position, camera.rays(at))
        nearer = hits.distance < nearest[which[hits.rays]]
        won = which[hits.rays[nearer]]
        bodies[won], points[won], nearest[won] = k, hits.points[nearer], hits.distance[nearer]

    for k in range(len(scene.bodies)):
        attach(k, np.arange(len(pixels)), pixels)
    if clip.labels is not None:
        # Where a mask sticks out of its body, the point moves in until it meets the body.
        labels = at_pixels(clip.labels, pixels)
        for k, body in enumerate(scene.bodies):
            masked = (labels == body.number) & ~body.offset.any()
            centre = np.nan_to_num(camera.project(body.position)[0])
            for share in (0.03, 0.08, 0.2, 0.4):
                missed = np.flatnonzero(masked & (bodies < 0))
                attach(k, missed, pixels[missed] + share * (centre - pixels[missed]))
    if (ahead := under_front(clip, camera, pixels)).any():
        bodies[ahead], points[ahead] = -1, on_plane(clip, camera, pixels[ahead], clip.front_depth)
    return bodies, points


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


def _candidates(clip: Clip, spacing: float) -> tuple[Array, Array, Array, float]:
    """Bodies [N], points and normals [N,3] for `follow`, and the spacing that was affordable."""
    bodies, points, normals, spacing = _spread_over_bodies(clip, spacing)
    first, pixels = clip.cameras[0], pixel_grid(clip.size, spacing)
    covered = (under_pixels(clip, pixels)[0] >= 0) | under_front(clip, first, pixels)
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
    world = np.concatenate(behind)
    bodies = np.append(bodies, np.full(len(world), -1))
    return bodies, np.vstack([points, world]), np.vstack([normals, 0 * world]), spacing


def _spread_over_bodies(clip: Clip, spacing: float) -> tuple[Array, Array, Array, float]:
    """Bodies [N], points and normals [N,3] in their axes, on a grid; and its spacing."""
    shapes = clip.scene.shapes
    radii = np.array([shape.radius for shape in shapes])
    views = [camera.project(at) for camera, at in zip(clip.cameras, clip.poses[0], strict=True)]
    usual = np.maximum(np.abs(views[0][1]), 2 * radii)
    nearest = np.min(
        [np.where(clip.cameras[0].contains(at), depth, usual) for at, depth in views], axis=0
    )
    cells = spacing * np.maximum(nearest, usual / 2) / clip.cameras[0].focal[0]
    counts = np.array([shape.mesh.area for shape in shapes]) / cells**2
    widening = max(float(np.sqrt(counts.sum() / MOST_CANDIDATES)), 1)
    points, normals = [], []
    for shape, cell, count in zip(shapes, cells * widening, counts / widening**2, strict=True):
        dense, facing = shape.sample_surface(int(6 * count) + 20)
        first = one_per_cell(dense / cell + 0.5)
        points.append(dense[first])
        normals.append(facing[first])
    bodies = np.repeat(np.arange(len(points)), [len(p) for p in points])
    return bodies, np.concatenate(points), np.concatenate(normals), spacing * widening
