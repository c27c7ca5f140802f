"""Slides a body along the line of sight, until it rests on the bodies that support it."""

from collections.abc import Sequence

import numpy as np

from ...common import UP, Array, length, subsample
from ...geometry.rays import cast
from ...scene.scene import Body

FOOT_ERROR, HIDDEN_FOOT_ERROR = 0.02, 0.3
"""A body's bottom is usually off by these shares of its size, if it shows and if it is hidden."""
TOUCHING = 0.05
"""Points of its underside within this share of its size of the nearest one support it too."""
SAFE_MARGIN, OVERHANG_ERROR = 0.1, 0.03
"""A centre should lie this share of the size within the points of support, give or take the
second."""
MAX_UNBALANCE = 4.0
"""An overhang counts as at most this many errors, since leaning or wedged things do overhang."""
GRID = 7
"""Its underside is probed at this many points along each side."""
MAX_FEET = 32
SEARCH_SPREADS = np.linspace(-3.5, 3.5, 43)


def seated(
    body: Body,
    supporters: Sequence[Body],
    eye: Array,
    usual: float,
    spread: float,
    hidden_foot: bool,
) -> tuple[float, float]:
    """Returns the scale about the eye at which it rests best, and how far it must then rise.

    Args:
        usual: the likeliest scale before the supporters' surfaces are looked at.
        spread: the usual error of that, as a distance.
    """
    way, offsets = body.position - eye, _underside(body)
    steps = SEARCH_SPREADS * min(spread / float(length(way)), usual / 5)
    scales = usual + steps
    for _ in range(2):
        points = eye + scales[:, None, None] * (way + offsets)
        gaps = _surface_heights(supporters, points) - points[..., 1]
        rises, sizes = gaps.max(axis=1), scales * body.shape.size.max()
        if not np.isfinite(rises).any():
            top = max(each.position[1] + each.extent_along(UP) for each in supporters)
            return usual, float(top - eye[1] - usual * (body.clearance - eye[1]))
        bearing = (gaps >= (rises - TOUCHING * sizes)[:, None])[..., None]
        low, high = (np.where(bearing, side * offsets[:, ::2], np.inf).min(1) for side in (1, -1))
        overhang = (np.maximum(low, high).max(axis=1) * scales / sizes + SAFE_MARGIN).clip(0)
        errors = np.where(hidden_foot & (rises < 0), HIDDEN_FOOT_ERROR, FOOT_ERROR) * sizes
        costs = (rises / errors) ** 2 + np.minimum(overhang / OVERHANG_ERROR, MAX_UNBALANCE) ** 2
        best = int((costs + ((scales - usual) * length(way) / spread) ** 2).argmin())
        scale, rise = float(scales[best]), float(rises[best])
        scales = scale + steps / (len(steps) // 2)
    return scale, rise


def rise_onto(body: Body, supporters: Sequence[Body]) -> float:
    """Returns how far a body must rise to rest on its supporters; -inf if it is not over them."""
    points = body.position + _underside(body)
    return float((_surface_heights(supporters, points) - points[:, 1]).max())


def _underside(body: Body) -> Array:
    """Returns points [N,3] of a body's underside, from its centre and in world axes."""
    corners = body.placed(body.shape.mesh.vertices)
    low, high = corners.min(axis=0), corners.max(axis=0)
    shares = (np.indices((GRID, 1, GRID)).reshape(3, -1).T + (0.5, -1, 0.5)) / GRID
    starts = low + shares * (high - low)
    hits = cast(body.shape, body.position, body.rotation, starts, np.tile(UP, (len(starts), 1)))
    feet = corners[corners[:, 1] < low[1] + FOOT_ERROR * body.shape.size.max()]
    feet = np.vstack([subsample(feet, MAX_FEET), corners[corners[:, 1].argmin()]])
    return np.vstack([body.placed(hits.points), feet]) - body.position


def _surface_heights(supporters: Sequence[Body], points: Array) -> Array:
    """Returns [...] the height of the supporters' top at the x and z of points [...,3], or -inf."""
    heights = np.full(points.shape[:-1], -np.inf)
    for each in supporters:
        top = each.position[1] + 2 * each.shape.radius
        starts = points.reshape(-1, 3) * (1, 0, 1) + UP * top
        hits = cast(
            each.shape, each.position, each.rotation, starts, np.tile(-UP, (len(starts), 1))
        )
        heights.flat[hits.rays] = np.maximum(heights.flat[hits.rays], top - hits.distance)
    return heights
