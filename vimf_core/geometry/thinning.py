"""Chooses a few evenly spread points out of many."""

import numpy as np

from ..common import Array, dot


def farthest_first(points: Array, first: int, count: int, claims: Array | float = 1.0) -> list[int]:
    """Returns indices of points [N,D] by farthest-point sampling.

    `claims` weigh each point's square distance.
    """
    squares, ones = dot(points, points), np.ones(len(points))
    # With these rows, one product gives every point's claim times its square distance.
    rows = (np.column_stack([points, squares, ones]).T * claims).copy()
    columns = np.column_stack([-2 * points, ones, squares])
    chosen, nearest = [first], np.full(len(points), np.inf)
    while len(chosen) < count:
        np.minimum(nearest, columns[chosen[-1]] @ rows, out=nearest)
        chosen.append(int(nearest.argmax()))
    return chosen


def one_per_cell(places: Array, ranks: Array | None = None) -> Array:
    """Returns the index of one of the places [N,D] in each unit cell.

    That is the one with the lowest of `ranks` [N], and among equals the most central.
    """
    cells, within = np.divmod(places, 1)
    off_centre = np.square(within - 0.5).sum(axis=1)
    order = np.lexsort(np.array([off_centre] if ranks is None else [off_centre, ranks]))
    keys = cells[order] @ 1e5 ** np.arange(places.shape[1])
    return np.asarray(order[np.unique(keys, return_index=True)[1]])
