"""Builds a closed mesh with exactly a mask's outline, from a front and a back for each pixel."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import Delaunay

from ...common import Array, dot, length, ranges, subsample
from ...lazy_imports import cv2, trimesh
from ..insets import inset_of

CELLS = 256
"""The mask is traced on a grid of this many cells along its longer side."""
MIN_COVER = 0.3
"""A cell that the mask covers by this share is inside, so that a stem thinner than it stays."""
TRACE_TOLERANCE = 0.8
"""The traced border may leave the mask's by this many cells."""
VERTICES_ACROSS = 24
"""A square of the mask's area would have this many vertices along its side."""
FINEST_SPACING = 2.5
"""Vertices are at least this many cells apart."""
SMOOTHING_ROUNDS = 3
MAX_BALLS = 600
MIN_FACE_AREA = 0.05
"""A triangle is a sliver if twice its area is under this many times the spacing."""
BORDER_MARGIN = 0.4
"""Interior vertices keep this share of the spacing away from the border."""
RIDGE_CURVATURE = 0.5
"""The distance to the border has a ridge where its Laplacian is under minus this."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Holds a mask, covered with triangles.

    Attributes:
        pixels: [V,2] the vertices in the picture.
        faces: [F,3], anticlockwise as the camera sees them.
        spacing: the usual length of an edge, in pixels.
        centres: [B,2] pixels of the largest balls that fit in the mask.
        chords: [V,B] half the length in pixels of each vertex's ray in each ball, or 0.
    """

    pixels: Array
    faces: Array
    spacing: float
    centres: Array
    chords: Array

    @property
    def bulge(self) -> Array:
        """[V] half the thickness in pixels of the union of the balls."""
        return self.chords.max(axis=1)

    @classmethod
    def of(cls, mask: Array, corner: Array) -> Sheet:
        """Covers a mask [h,w] bool whose first pixel is at `corner` [2] in the picture."""
        ((rows, columns),) = ndimage.find_objects(mask.view(np.uint8))
        own = Image.fromarray(mask[rows, columns].astype(np.float32))
        counts = np.ceil(np.multiply(own.size, CELLS / max(own.size))).astype(int)
        grid = np.asarray(own.resize(tuple(counts), Image.Resampling.BILINEAR))
        # A border runs through the middles of its cells, so the mask first grows by one.
        grid = ndimage.binary_dilation(np.pad(grid >= MIN_COVER * grid.max(), 2))
        inset = inset_of(grid)
        spacing = max(np.sqrt(grid.sum()) / VERTICES_ACROSS, FINEST_SPACING)
        points = np.unique(np.vstack([_border(grid, spacing), _interior(inset, spacing)]), axis=0)
        faces = Delaunay(points).simplices
        first, second, third = points[faces.T]
        x, y = np.rint((first + second + third) / 3).astype(int).T
        wide = dot(second - first, (third - first)[:, ::-1] * (1, -1)) > MIN_FACE_AREA * spacing
        used, faces = np.unique(faces[grid[y, x] & wide], return_inverse=True)
        cell = own.size / counts
        centres, chords = _balls(points[used], inset)
        origin = corner + (columns.start, rows.start) - 1.5 * cell
        return cls(
            origin + points[used] * cell,
            faces.reshape(-1, 3)[:, ::-1],
            float(spacing * cell.mean()),
            origin + centres * cell,
            chords * np.float32(cell.mean()),
        )

    def smoothed(self, values: Array) -> Array:
        """Returns values [V] that are each averaged with their neighbours', a few times over."""
        corners = self.faces.ravel()
        for _ in range(SMOOTHING_ROUNDS):
            sums = np.bincount(corners, values[self.faces].mean(axis=1).repeat(3))
            values = sums / np.bincount(corners)
        return values

    def closed(self, front: Array, back: Array) -> trimesh.Trimesh:
        """Joins the sheet at the world points `front` [V,3] to its copy at `back` [V,3]."""
        count = len(self.pixels)
        start, end = self.faces.ravel(), np.roll(self.faces, -1, axis=1).ravel()
        rim = ~np.isin(end * count + start, start * count + end)
        wall = np.column_stack([end, start, start + count, end + count])[rim]
        faces = [self.faces, self.faces[:, ::-1] + count, wall[:, :3], wall[:, [0, 2, 3]]]
        return trimesh.Trimesh(np.vstack([front, back]), np.vstack(faces), process=False)


def _border(grid: Array, spacing: float) -> Array:
    """Returns points [N,2] on all borders of a mask: at its corners, and `spacing` apart."""
    points = []
    for loop in cv2.findContours(grid.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        corners = cv2.approxPolyDP(loop, TRACE_TOLERANCE, True)[:, 0].astype(float)
        sides = np.roll(corners, -1, axis=0) - corners
        counts = np.maximum(np.ceil(length(sides) / spacing), 1).astype(int)
        side = np.repeat(np.arange(len(sides)), counts)
        points.append(
            corners[side] + sides[side] * (ranges(0 * counts, counts) / counts[side])[:, None]
        )
    return np.concatenate(points)


def _interior(inset: Array, spacing: float) -> Array:
    """Returns the points [N,2] of a triangular lattice that lie well inside the mask."""
    y, x = np.mgrid[0 : len(inset) - 1 : spacing * np.sqrt(3) / 2, 0 : inset.shape[1] : spacing]
    x[::2] += spacing / 2
    points = np.column_stack([x.ravel(), y.ravel()])
    return points[
        ndimage.map_coordinates(inset, points.T[::-1], order=1) > 1 + BORDER_MARGIN * spacing
    ]


def _balls(points: Array, inset: Array) -> tuple[Array, Array]:
    """Returns the centres [B,2] of the largest balls in a mask, and half chords [N,B] at points."""
    # Only the balls on the ridges of the inset reach the surface of their union.
    ridge = np.argwhere((inset > 0) & (ndimage.laplace(inset) < -RIDGE_CURVATURE))
    ridge = subsample(ridge, MAX_BALLS)
    centres, radii = ridge[:, ::-1], inset[tuple(ridge.T)] - 0.5
    apart = dot(points, points)[:, None] - 2 * points @ centres.T + dot(centres, centres)
    return centres, np.sqrt((radii**2 - apart).clip(0), dtype=np.float32)
