"""Which pixels show a body, with few rays: smooth parts of it are filled in between them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..common import Array, dot, side_by_side
from ..geometry.camera import Camera, pixel_centres
from ..geometry.rays import Hits, cast, window_around
from ..geometry.shapes import Shape

WIDEST_STRIDE = 4
"""Pixels between rays on a large body."""

Describe = Callable[[Hits], Array]
"""The hits -> values [H,C] that vary smoothly over a smooth surface."""


class Patch(NamedTuple):
    """N pixels that show a body.

    Attributes:
        pixels: [N] flat indices into the picture.
        depth: [N] float32 metres.
        opacity: [N] float32, under 1 along the outline.
        values: [N,C] float32.
    """

    pixels: Array
    depth: Array
    opacity: Array
    values: Array

    def select(self, which: Array) -> "Patch":
        return Patch(*(part[which] for part in self))


def _nothing(hits: Hits) -> Array:
    return np.zeros((len(hits.rays), 0))


def raster(
    camera: Camera, shape: Shape, position: Array, rotation: Array, describe: Describe = _nothing
) -> Patch:
    tall, wide = window_around(camera, shape.bounds @ rotation.T + position)
    far = max(float(camera.project(position)[1]), shape.radius)
    stride = int(np.clip(shape.size.min() * camera.focal[0] / far / 8, 1, WIDEST_STRIDE))

    def traced(rows: Array, columns: Array) -> tuple[Hits, Array]:
        hits = cast(
            shape, position, rotation, camera.position, camera.rays(pixel_centres(rows, columns))
        )
        return hits, side_by_side(hits.distance, describe(hits)).astype(np.float32)

    rows, columns = np.mgrid[
        tall.start : tall.stop + stride : stride, wide.start : wide.stop + stride : stride
    ]
    hits, found = traced(rows.ravel(), columns.ravel())
    grid, normals = (
        np.zeros((rows.size, found.shape[1]), np.float32),
        np.zeros((rows.size, 3), np.float32),
    )
    grid[hits.rays], normals[hits.rays] = found, hits.normals(shape)
    smooth, rough = _cells(
        grid[:, 0].reshape(rows.shape), normals.reshape(*rows.shape, 3), stride / camera.focal[0]
    )

    down, right = np.divmod(np.arange(stride * stride), stride)
    y, x = down[:, None] / stride, right[:, None] / stride
    weights = np.hstack([(1 - y) * (1 - x), (1 - y) * x, y * (1 - x), y * x]).astype(np.float32)
    filled = weights @ grid[smooth[:, None] + (0, 1, rows.shape[1], rows.shape[1] + 1)]
    inner, edge = (
        [(at.flat[cells][:, None] + step).ravel() for at, step in ((rows, down), (columns, right))]
        for cells in (smooth, rough)
    )
    hits, found = traced(*edge)
    rows, columns = (
        np.concatenate([first, second[hits.rays]])
        for first, second in zip(inner, edge, strict=True)
    )
    values = np.concatenate([filled.reshape(-1, found.shape[1]), found])

    opacity = np.ones(len(rows), np.float32)
    opacity[len(inner[0]) :] = _coverage(rows - tall.start, columns - wide.start, len(inner[0]))
    patch = Patch(rows * camera.width + columns, values[:, 0], opacity, values[:, 1:])
    inside = (rows < camera.height) & (columns < camera.width)
    return patch if inside.all() else patch.select(inside)


def _cells(depth: Array, normals: Array, angle: float) -> tuple[Array, Array]:
    """Flat indices of the first corners of the smooth cells, and of those that need every ray.

    Args:
        depth: [h,w] at the corners, 0 where the body is not.
        angle: radians between corners.
    """
    hit = depth > 0
    smooth, touched = hit[:-1, :-1].copy(), hit[:-1, :-1].copy()
    for corner in (np.s_[1:, :-1], np.s_[:-1, 1:], np.s_[1:, 1:]):
        smooth &= dot(normals[:-1, :-1], normals[corner]) > 0.985
        smooth &= np.abs(depth[corner] - depth[:-1, :-1]) < 8 * angle * depth[corner]
        touched |= hit[corner]
    # A corner of the body can poke into a cell between its rays.
    near = touched.copy()
    near[1:] |= touched[:-1]
    near[:-1] |= touched[1:]
    near[:, 1:] |= touched[:, :-1]
    near[:, :-1] |= touched[:, 1:]
    first, second = (
        np.ravel_multi_index(np.nonzero(cells), depth.shape) for cells in (smooth, near & ~smooth)
    )
    return first, second


def _coverage(rows: Array, columns: Array, start: int) -> Array:
    """For the pixels from `start` on, the squared share of their 3x3 patch that is covered."""
    width = columns.max(initial=0) + 3
    places = (rows + 1) * width + columns + 1
    there = np.zeros((rows.max(initial=0) + 3) * width, np.float32)
    there[places] = 1 / 9
    around = (np.arange(-1, 2)[:, None] * width + np.arange(-1, 2)).ravel()
    return np.asarray(there[places[start:, None] + around].sum(axis=1) ** 2)


def draw(picture: Array, nearest: Array, patch: Patch, colours: Array) -> None:
    """Paints what is nearer than `nearest` [H,W], and updates that."""
    ahead = patch.depth < nearest.ravel()[patch.pixels]
    if not ahead.all():
        patch, colours = patch.select(ahead), colours[ahead]
    nearest.ravel()[patch.pixels] = patch.depth
    blend(picture, patch.pixels, colours, patch.opacity)


def blend(picture: Array, pixels: Array, colours: Array, opacity: Array) -> None:
    """`colours` [N,3] are float32, and are changed."""
    flat, partly = picture.reshape(-1, 3), np.flatnonzero(opacity < 0.999)
    behind = flat.take(pixels[partly], 0)
    colours[partly] = behind + (colours[partly] - behind) * opacity[partly, None] + 0.5
    flat.view("V3")[pixels] = colours.astype(np.uint8, "C").view("V3")
