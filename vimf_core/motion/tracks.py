"""Chooses the points of the two streams: those seen in frame 0, and those that appear later."""

from dataclasses import replace

import numpy as np

from ..common import Array, Progress, no_progress
from ..scene.clip import Clip
from ..scene.rays import cast
from .background import background_points
from .visibility import Tracks, follow

GRID = 70
BACKGROUND_DEPTH = 1.2
"""The authors' depth for all background points, over the largest depth on an object."""
EMERGENT_SPACING = 6.0
"""Pixels between emergent points on a surface that faces the camera. A marker is 5 wide."""
MOST_EMERGENT = 8100
"""As in the authors' training data."""
MOST_CANDIDATES = 30_000


def visible_tracks(clip: Clip, progress: Progress = no_progress) -> Tracks:
    """A 70x70 grid over frame 0, x fastest. Points that meet no body stay on the background."""
    width, height = clip.size
    margin = width // 64
    columns, rows = (np.linspace(margin, side - margin, GRID) for side in (width, height))
    pixels = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)
    bodies, points = _on_bodies(clip, pixels)
    behind = bodies < 0
    points[behind] = background_points(clip, clip.cameras[0], pixels[behind])
    tracks = follow(clip, bodies, points, progress)
    depth = tracks.depth.copy()
    depth[:, behind] = BACKGROUND_DEPTH * (depth[0, ~behind].max() if (~behind).any() else 1)
    return replace(tracks, depth=depth)


def emergent_tracks(clip: Clip, progress: Progress = no_progress) -> Tracks:
    """Points spread over the bodies that frame 0 does not show and a later frame does."""
    tracks = follow(clip, *_spread_over_bodies(clip), progress)
    emergent = np.flatnonzero(~tracks.shown[0] & tracks.shown.any(axis=0))
    return tracks.select(np.sort(np.random.default_rng(0).permutation(emergent)[:MOST_EMERGENT]))


def _on_bodies(clip: Clip, pixels: Array) -> tuple[Array, Array]:
    """The nearest body [N] (or -1) under each pixel [N,2], and the point [N,3] in its axes."""
    camera, scene = clip.cameras[0], clip.scene
    bodies, points = np.full(len(pixels), -1), np.zeros((len(pixels), 3))
    nearest = np.full(len(pixels), np.inf)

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
        columns, rows = np.minimum(pixels.astype(int), np.array(clip.size) - 1).T
        for k, body in enumerate(scene.bodies):
            masked = (clip.labels[rows, columns] == body.number) & ~body.offset.any()
            centre = np.nan_to_num(camera.project(body.position)[0])
            for share in (0.03, 0.08, 0.2, 0.4):
                missed = np.flatnonzero(masked & (bodies < 0))
                attach(k, missed, pixels[missed] + share * (centre - pixels[missed]))
    return bodies, points


def _spread_over_bodies(clip: Clip) -> tuple[Array, Array]:
    """Bodies [N] and points [N,3] in their axes, one in each cell of a grid over each surface."""
    camera, scene = clip.cameras[0], clip.scene
    radii = np.array([shape.radius for shape in scene.shapes])
    depths = np.maximum(np.abs(camera.project(scene.positions)[1]), 2 * radii)
    cells = EMERGENT_SPACING * depths / camera.focal[0]
    counts = np.array([shape.mesh.area for shape in scene.shapes]) / cells**2
    thinning = min(MOST_CANDIDATES / counts.sum(), 1)
    points = []
    for shape, cell, count in zip(scene.shapes, cells, counts * thinning, strict=True):
        dense = shape.sample_surface(int(6 * count) + 20)[0]
        place = dense / cell * np.sqrt(thinning)
        central = np.argsort(np.square(place - np.rint(place)).sum(axis=1))
        first = np.unique(np.rint(place[central]) @ [1, 1e5, 1e10], return_index=True)[1]
        points.append(dense[central[first]])
    return np.repeat(np.arange(len(points)), [len(p) for p in points]), np.concatenate(points)
