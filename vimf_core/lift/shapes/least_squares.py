"""Makes many fits of one form at a time.

All evidence takes one form: a plane that the solid should just touch. An outline gives a plane
through the eye for each direction, a measured point gives one along the face that it lies on, and
a floor is one. Gauss-Newton steps then move, size and turn the solid until it does.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import block_diag

from ...common import Array, circle, subsample, unit
from ...kernels import Kernels
from ..outline import Outline
from .evidence import Evidence, Solid
from .forms import Form

POINTS = 160
EDGE_PIXELS = 150
INDEPENDENT_MEASUREMENTS = 14.0
"""An outline is worth this many independent measurements."""
ROUGHNESS = 0.005
"""Real things differ from any form by this share of their size, so a closer fit means little."""
FORM_NOISE, PIXEL_NOISE = 0.002, 0.25
"""An outline's noise is this share of its size, plus this many pixels."""
START_DIVISOR = 2.3
"""A fit starts with half sizes that are the outline's sides divided by this."""
STEPS, POLISHING_STEPS = 11, 3
ROBUST_SCALES = np.maximum(0.3 * 0.6 ** np.arange(STEPS + 1), 0.025).astype(np.float32)
"""At each step and at the end, residuals beyond this share of the size count as outliers."""
ENCLOSE_WEIGHT = 25
"""This weighs a solid that falls short of an outline which it must enclose."""
FIXED_WEIGHT, FACING_WEIGHT = 300, 1.2
"""These are the inverse deviations of a given value, and of a yaw from zero."""
POLISH_PIXELS = 200
"""The earlier fit is compared with this many pixels of the outline's edge."""

_KERNELS = Kernels(".fit_kernels", __package__)
_FINE = circle(360)
_EDGE_EXTENTS: WeakKeyDictionary[Outline, tuple[Array, Array, Array]] = WeakKeyDictionary()


def misfit_cost(square: Array) -> Array:
    """Returns minus the log likelihood of a mean square misfit, in sizes of the object."""
    return INDEPENDENT_MEASUREMENTS / 2 * np.log(square + ROUGHNESS**2)


def all_fits(evidence: Sequence[Evidence], form: Form, enclose: bool = False) -> list[Solid]:
    """Returns a solid for each object and starting yaw. With `enclose`, it holds the outline.

    Each fit works in sizes of its object, and from that one's middle.
    """
    polishing = evidence[0].start is not None
    starts = 1 if polishing else len(form.yaws)

    def each(values: Sequence[object] | Array, kind: type = np.float32) -> Array:
        return np.repeat(np.array(values, kind), starts, axis=0)

    # A plane along a straight edge touches both its ends, so it cannot say which way to turn.
    turns = len(form.yaws) > 1 and not polishing
    free = block_diag(np.eye(3), np.eye(4)[list(form.ties)], turns)
    middles, scales = np.array([e.middle for e in evidence]), np.array([e.scale for e in evidence])
    eyes = ([e.camera.position for e in evidence] - middles) / scales[:, None]
    measured = np.array([len(e.points) > 0 for e in evidence])
    points = np.zeros((len(evidence), POINTS * measured.any(), 3))
    for k in np.flatnonzero(measured):
        points[k] = np.resize((evidence[k].points - middles[k]) / scales[k], (POINTS, 3))
    normals, cut = zip(*map(_outline_planes, evidence), strict=True)
    floors = (np.array([e.floor for e in evidence], float) - middles[:, 1]) / scales
    noises = each([FORM_NOISE + PIXEL_NOISE / e.outline.size for e in evidence])
    values, squares = each(_starting_values(evidence, form)), np.empty((len(noises), 2))
    if not polishing:
        values[:, 7] = np.resize(form.yaws, len(values))
    _KERNELS.fit(
        *(form.family, form.corners, each(normals), each(cut, bool), each(points)),
        *(each(measured, bool), each(eyes), polishing, ENCLOSE_WEIGHT if enclose else 1),
        *map(each, _linear_priors(evidence, form, unit(eyes) * ~measured[:, None])),
        *(each(floors), each([_tallest(e, form) for e in evidence]), noises),
        *(FACING_WEIGHT * form.faces_camera * turns, free, form.fourth < 1),
        *(ROBUST_SCALES[-POLISHING_STEPS - 1 if polishing else 0 :], values, squares),
    )
    sizes = each(scales, float)[:, None]
    centres = each(middles, float) + values[:, :3] * sizes
    halves = np.exp(values @ free[3:7].T) * sizes
    costs = misfit_cost(squares[:, 0] + noises**2) + squares[:, 1] / 2 + form.prior_cost
    found = zip(centres, halves, values[:, 7].tolist(), np.sqrt(squares[:, 0]), costs, strict=True)
    return [Solid(form, *parts) for parts in found]


def _starting_values(evidence: Sequence[Evidence], form: Form) -> Array:
    """Returns [K,8] the centres, the logarithms of the half sizes, and the yaws."""
    sides = np.array([e.outline.sides for e in evidence])
    logs = np.log(sides / sides.max(axis=1, keepdims=True) / START_DIVISOR)
    values = np.zeros((len(evidence), 8))
    values[:, 3:5], values[:, 5] = logs, logs.min(axis=1)
    values[:, 6] = logs[:, 0] + np.log(form.fourth)
    for row, e in zip(values, evidence, strict=True):
        if start := e.start:
            row[:] = *(start.centre - e.middle) / e.scale, *np.log(start.half / e.scale), start.yaw
    return values


def _linear_priors(evidence: Sequence[Evidence], form: Form, rays: Array) -> tuple[Array, Array]:
    """Returns the factors [K,R,8] of R sums of the values, and what those should be [K,R].

    The centre does not move along `rays` [K,3].
    """
    rows = np.zeros((len(evidence), len(form.usual) + 2, 9))
    rows[:, 0, :3] = FIXED_WEIGHT * rays
    for row, e in zip(rows[:, 1], evidence, strict=True):
        if e.thickness and form.ties[e.unseen_axis] != form.ties[0]:
            row[[3 + e.unseen_axis, 3, 8]] = FIXED_WEIGHT * np.array([1, -1, np.log(e.thickness)])
    rows[:, 2:, [3, 4, 5, 6, 8]] = np.reshape(form.usual, (-1, 5))
    return rows[..., :8], rows[..., 8]


def _tallest(evidence: Evidence, form: Form) -> float:
    """Returns the height that a supporter should not pass, in its own sizes."""
    if not evidence.supported or len(evidence.points):
        return np.inf
    return np.inf if form.may_be_open and evidence.unseen_axis == 2 else evidence.tallest


def _outline_planes(evidence: Evidence) -> tuple[Array, Array]:
    """Returns the outward normals [D,3] of planes along the outline, and which are cut [D]."""
    camera, outline, start = evidence.camera, evidence.outline, evidence.start
    if start is None:
        return evidence.planes, outline.cut
    # Each pixel's plane runs along the earlier fit's outline, where that is nearest.
    extents, some, along = _edge_extents(outline)
    turn = start.rotation
    rim = start.form.support_points(camera.planes(_FINE, extents) @ turn, start.half)
    pixels = np.nan_to_num(camera.project(rim @ turn.T + start.centre)[0]).astype(np.float32)
    nearest = (along - (pixels @ np.float32(_FINE.T)).max(axis=0)).argmax(axis=1)
    offsets = along[np.arange(len(some)), nearest] + 0.5 * np.abs(_FINE[nearest]).max(axis=1)
    return camera.planes(_FINE[nearest], offsets), outline.blocked[some]


def _edge_extents(outline: Outline) -> tuple[Array, Array, Array]:
    """Returns the edge's extents [D] along `_FINE`, and some of its pixels' indices and own."""
    if outline not in _EDGE_EXTENTS:
        some = np.linspace(0, len(outline.edge) - 1, EDGE_PIXELS).astype(int)
        extents = (subsample(outline.edge, POLISH_PIXELS) @ _FINE.T).max(axis=0)
        _EDGE_EXTENTS[outline] = extents, some, (outline.edge[some] @ _FINE.T).astype(np.float32)
    return _EDGE_EXTENTS[outline]
