"""Turns a field on a grid into a closed mesh."""

import numpy as np

from ..common import Array


def surface_net(field: Array) -> tuple[Array, Array]:
    """Vertices [V,3] in grid units and triangles [F,3] around where `field` [X,Y,Z] is negative.

    Each grid edge that crosses the surface gives a quad over the four cells around it, and each
    cell's vertex is the mean of its crossings.
    """
    field = np.pad(field, 1, constant_values=np.abs(field).max())
    cells, crossings = [], []
    for axis, step in enumerate(np.eye(3, dtype=int)):
        start = np.argwhere(np.diff(field < 0, axis=axis))
        before, after = field[tuple(start.T)], field[tuple((start + step).T)]
        first, second = np.roll(step, 1), np.roll(step, 2)
        around = start[:, None] - np.array([first + second, second, 0 * step, first])
        quads = np.ravel_multi_index(tuple(np.moveaxis(around, -1, 0)), field.shape)
        cells.append(np.where((before < 0)[:, None], quads, quads[:, ::-1]))
        crossings.append(start + np.outer(before / (before - after), step))
    corners = np.unique(np.concatenate(cells).ravel(), return_inverse=True)[1]
    points = np.repeat(np.concatenate(crossings), 4, axis=0)
    sums = np.stack([np.bincount(corners, column) for column in points.T], axis=1)
    quads = corners.reshape(-1, 4)
    return sums / np.bincount(corners)[:, None] - 1, quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
