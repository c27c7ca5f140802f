"""Exact ray casting against posed bodies."""

from typing import NamedTuple

import numpy as np

from ..common import Array, dot, matmul_rows, take_rows, unit
from .camera import Camera, pixel_centres
from .shapes import Shape

Window = tuple[slice, slice]
"""Rows and columns of a picture."""


class Hits(NamedTuple):
    """The H rays that met a shape.

    Attributes:
        rays: [H] which ones.
        distance: [H] in lengths of their direction.
        points: [H,3] in the shape's axes, metres.
        faces: [H] the mesh's triangles.
    """

    rays: Array
    distance: Array
    points: Array
    faces: Array

    def normals(self, shape: Shape) -> Array:
        """[H,3] in the shape's axes."""
        if shape.kind == "sphere":
            return unit(self.points)
        return np.asfortranarray(shape.surface.normals.take(self.faces, 0))


def cast(shape: Shape, position: Array, rotation: Array, origins: Array, directions: Array) -> Hits:
    """Rays from `origins` [3] or [N,3] along `directions` [N,3] against one posed shape."""
    directions = matmul_rows(directions, rotation)
    origins = matmul_rows(origins - position, rotation)
    square = dot(directions, directions)
    closest = -dot(origins, directions) / square
    inside = 1.01 * shape.radius**2 - dot(origins, origins) + closest**2 * square
    rays = np.flatnonzero(inside > 0)
    # Rays start at the bounding ball, which keeps float32 exact for small, distant bodies.
    skipped = np.maximum(closest[rays] - np.sqrt(inside[rays] / square[rays]), 0)
    along = take_rows(directions, rays)
    start = along * skipped[:, None] + (origins if origins.ndim == 1 else take_rows(origins, rays))
    found = shape.surface.cast(start, along)
    hit = np.flatnonzero(found["primID"] >= 0)
    further = found["tfar"][hit]
    points = take_rows(start, hit) + take_rows(along, hit) * further[:, None]
    return Hits(rays[hit], skipped[hit] + further, points, found["primID"][hit])


def window_around(camera: Camera, points: Array, margin: int = 2) -> Window:
    """The part of the picture that holds the convex hull of the world points [N,3]."""
    pixels = camera.project(points)[0]
    behind = np.isnan(pixels[:, 0])
    if behind.any():
        return np.s_[0:0, 0:0] if behind.all() else np.s_[0 : camera.height, 0 : camera.width]
    corners = np.array([pixels.min(axis=0) - margin, pixels.max(axis=0) + margin + 1])
    (left, top), (right, bottom) = np.clip(corners, 0, (camera.width, camera.height)).astype(int)
    return np.s_[top:bottom, left:right]


def widened(
    window: Window, margin: int, shape: tuple[int, int]
) -> tuple[Window, list[tuple[int, int]]]:
    """Returns the window with a margin, within a picture's `shape`, and what each side gained."""
    pads = [
        (min(margin, side.start), min(margin, limit - side.stop))
        for side, limit in zip(window, shape, strict=True)
    ]
    rows, columns = (slice(s.start - a, s.stop + b) for s, (a, b) in zip(window, pads, strict=True))
    return (rows, columns), pads


def window_rays(camera: Camera, window: Window) -> Array:
    """[h,w,3] directions through a window's pixels, scaled to reach depth 1."""
    return camera.rays(pixel_centres(*np.mgrid[window]))


def ground_distance(camera: Camera, rays: Array, level: float = 0) -> Array:
    """[...] lengths of the camera's rays [...,3] at which they reach y = `level`, or else inf."""
    descent = -rays[..., 1]
    return np.where(
        descent > 1e-9, (camera.position[1] - level) / np.maximum(descent, 1e-9), np.inf
    )
