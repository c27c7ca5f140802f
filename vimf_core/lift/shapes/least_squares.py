"""Improves many fits of one form at a time.

All evidence takes one form: a plane that the solid should just touch. An outline gives a plane
through the eye for each direction, a measured point gives one along the face that it lies on, and
a floor is one. Gauss-Newton steps then move, size and turn the solid until it does.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import block_diag

from ...common import Array, circle, dot, subsample, unit
from ...geometry.camera import Camera
from ..outline import DIRECTIONS, Outline
from .evidence import Evidence
from .forms import KERNELS, Form

POINTS = 160
EDGE_PIXELS = 150
INDEPENDENT_MEASUREMENTS = 14.0
"""An outline is worth this many independent measurements."""
ROUGHNESS = 0.005
"""Real things differ from any form by this share of their size, so a closer fit means little."""
TOO_TALL = 4.0
"""A supporter that would hide the feet on its top costs this many deviations per unit log
height."""
FORM_NOISE, PIXEL_NOISE = 0.002, 0.25
"""An outline's noise is this share of its size, plus this many pixels."""
START_DIVISOR = 2.3
"""A fit starts with half sizes that are the outline's sides divided by this."""
DAMPING, MAX_STEP = 0.3, 0.6
"""A Gauss-Newton step is damped by the first, and changes no value by more than the second."""
MIN_ROUNDING_LOG = 0.6
"""The log of a tub's edge radius stays this far under that of its least half size."""
FINAL_ROBUST_SCALE = 0.025
"""In the end, residuals beyond this share of the object's size count as outliers."""
CUT_WEIGHT, ENCLOSE_WEIGHT = 0.04, 25
"""These weigh a solid that passes a cut outline, and one that falls short when it must enclose."""
DEPTH_WEIGHT = 0.3
"""All measured points together weigh this much against the outline."""
FIXED_WEIGHT, FLOOR_WEIGHT, FACING_WEIGHT = 300, 100, 1.2
"""These are the inverse deviations of a given value, of a known floor and of a yaw from zero."""
POLISH_PIXELS = 200
"""The earlier fit is compared with this many pixels of the outline's edge."""

_FINE = circle(360)
_EDGE_EXTENTS: WeakKeyDictionary[Outline, tuple[Array, Array, Array]] = WeakKeyDictionary()


def misfit_cost(square: Array) -> Array:
    """Returns minus the log likelihood of a mean square misfit, in sizes of the object."""
    return INDEPENDENT_MEASUREMENTS / 2 * np.log(square + ROUGHNESS**2)


class FitBatch:
    """Holds B fits, each in sizes of its object and from its middle.

    `values` [B,8] holds the centre, the logarithms of the free half sizes, and the yaw.
    """

    def __init__(
        self, evidence: Sequence[Evidence], starts: int, form: Form, enclose: bool
    ) -> None:
        def each(values: Sequence[object]) -> Array:
            return np.repeat(np.array(values), starts, axis=0)

        self.form = form
        self.ties = np.eye(4)[list(form.ties)]
        self.eye = each([(e.camera.position - e.middle) / e.scale for e in evidence])
        self.noise = each([FORM_NOISE + PIXEL_NOISE / e.outline.size for e in evidence])
        self.measured = each([len(e.points) > 0 for e in evidence])
        self.floor = each(
            [np.nan if e.floor is None else (e.floor - e.middle[1]) / e.scale for e in evidence]
        )
        self._fixed_priors = self._prior_rows(
            each([np.log(e.thickness or np.nan) for e in evidence]),
            self.ties[each([e.unseen_axis for e in evidence])],
        )
        self.tallest = each(
            [np.inf if form.may_be_open and e.unseen_axis == 2 else e.tallest for e in evidence]
        )
        sides = each([e.outline.sides / e.outline.size / START_DIVISOR for e in evidence])
        self.values = np.zeros((len(self.eye), 8))
        self.values[:, 3:7] = np.log(sides[:, [0, 1, 0, 0]])
        self.values[:, 5] = np.log(sides.min(axis=1))
        self.values[:, 6] += np.log(form.fourth)
        self.values[:, 7] = np.resize(form.yaws, len(sides))
        for values, e in zip(self.values, evidence, strict=False):
            if e.start:
                values[:] = (
                    *(e.start.centre - e.middle) / e.scale,
                    *np.log(e.start.half / e.scale),
                    e.start.yaw,
                )
        polishing = evidence[0].start is not None
        # A plane along a straight edge touches both its ends, so it cannot say which way to turn.
        self.turns = len(form.yaws) > 1 and not polishing
        self._free = block_diag(np.eye(3), self.ties, self.turns)
        normals, cut = map(each, zip(*map(_outline_planes, evidence), strict=True))
        points = np.zeros((len(normals), 0, 3))
        if self.measured.any():
            own = [(e.points - e.middle) / e.scale for e in evidence]
            points = each([np.resize(part, (POINTS, 3)) for part in own])
        self._planes = (
            *(form.family, form.corners, np.float32(normals), cut, np.float32(points)),
            *(self.measured, np.float32(self.eye), polishing, ENCLOSE_WEIGHT if enclose else 1),
        )

    @property
    def half(self) -> Array:
        return np.exp(self.values[:, 3:7] @ self.ties.T)

    def gauss_newton_step(self, robust_scale: float) -> None:
        matrix, gradient, square = self._normal_equations(robust_scale)
        prior, jacobian = self._priors()
        certainty = (INDEPENDENT_MEASUREMENTS / square)[:, None, None]
        matrix = certainty * matrix + jacobian.mT @ jacobian + DAMPING * np.eye(8)
        gradient = certainty * gradient[..., None] + jacobian.mT @ prior[..., None]
        step = np.linalg.solve(matrix, gradient)[..., 0]
        self.values -= step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / MAX_STEP, 1)
        self.values[:, 3:7] = np.clip(self.values[:, 3:7], -6, 2)
        if self.form.fourth < 1:
            self.values[:, 6] = np.minimum(
                self.values[:, 6], self.values[:, 3:6].min(axis=1) - MIN_ROUNDING_LOG
            )

    def errors_and_costs(self) -> tuple[Array, Array]:
        """Returns the errors [B] and the costs [B]."""
        square, prior = self._normal_equations(FINAL_ROBUST_SCALE)[2], self._priors()[0]
        cost = misfit_cost(square) + dot(prior, prior) / 2 + self.form.prior_cost
        return np.sqrt(np.maximum(square - self.noise**2, 0)), cost

    def _normal_equations(self, robust_scale: float) -> tuple[Array, Array, Array]:
        """Returns the planes' matrices [B,8,8], gradients [B,8] and mean square residuals [B]."""
        count, free = len(self.values), self._free
        matrix, gradient, square = np.empty((count, 8, 8)), np.empty((count, 8)), np.empty(count)
        state = np.float32(self.values), np.float32(self.half), robust_scale
        KERNELS.sum_over_planes(*self._planes, *state, matrix, gradient, square)
        return free.T @ matrix @ free, gradient @ free, square + self.noise**2

    def _prior_rows(self, thickness: Array, unseen: Array) -> Array:
        """Returns [B,R,9] the factors and the value of each prior, but those that a step changes.

        `thickness` [B] is a logarithm or NaN, and `unseen` [B,4] picks the half size it is of.
        """
        rows = np.zeros((len(thickness), len(self.form.usual) + 5, 9))
        for place, (*weights, value) in enumerate(self.form.usual, 5):
            rows[:, place, 3:7], rows[:, place, 8] = np.array(weights) @ self.ties, value
        rows[:, 0, :3] = FIXED_WEIGHT * unit(self.eye) * ~self.measured[:, None]
        rows[:, 2, 3:7], rows[:, 2, 8] = unseen - self.ties[0], np.nan_to_num(thickness)
        rows[:, 2] *= FIXED_WEIGHT * (np.isfinite(thickness) & rows[:, 2, 3:7].any(axis=1))[:, None]
        return rows

    def _priors(self) -> tuple[Array, Array]:
        """Returns the priors' residuals [B,R] in standard deviations, and their Jacobian."""
        values, rows, height = self.values, self._fixed_priors.copy(), self.half[:, 1]
        rows[:, 1, 1], rows[:, 1, 3:7] = 1, -height[:, None] * self.ties[1]
        rows[:, 1, 8] = self.floor + height + dot(rows[:, 1, 3:7], values[:, 3:7])
        rows[:, 1] = np.where(np.isfinite(self.floor)[:, None], FLOOR_WEIGHT * rows[:, 1], 0)
        too_tall = (2 * height > self.tallest) & ~self.measured
        rows[too_tall, 4, 3:7] = TOO_TALL * self.ties[1]
        rows[too_tall, 4, 8] = TOO_TALL * np.log(self.tallest[too_tall] / 2)
        prior = dot(rows[..., :8], values[:, None]) - rows[..., 8]
        bias = FACING_WEIGHT * self.form.faces_camera * self.turns
        prior[:, 3], rows[:, 3, 7] = bias * np.sin(values[:, 7]), bias * np.cos(values[:, 7])
        return prior, rows[..., :8]


def _outline_planes(evidence: Evidence) -> tuple[Array, Array]:
    """Returns the outward normals [D,3] of planes along the outline, and which are cut [D]."""
    camera, outline, start = evidence.camera, evidence.outline, evidence.start
    if start is None:
        return _planes(camera, DIRECTIONS, outline.extents), outline.cut
    # Each pixel's plane runs along the earlier fit's outline, where that is nearest.
    extents, some, along = _edge_extents(outline)
    turn = start.rotation
    rim = start.form.support_points(_planes(camera, _FINE, extents) @ turn, start.half)
    pixels = np.nan_to_num(camera.project(rim @ turn.T + start.centre)[0]).astype(np.float32)
    nearest = (along - (pixels @ np.float32(_FINE.T)).max(axis=0)).argmax(axis=1)
    offsets = along[np.arange(len(some)), nearest] + 0.5 * np.abs(_FINE[nearest]).max(axis=1)
    return _planes(camera, _FINE[nearest], offsets), outline.blocked[some]


def _edge_extents(outline: Outline) -> tuple[Array, Array, Array]:
    """Returns the edge's extents [D] along `_FINE`, and some of its pixels' indices and own."""
    if outline not in _EDGE_EXTENTS:
        some = np.linspace(0, len(outline.edge) - 1, EDGE_PIXELS).astype(int)
        extents = (subsample(outline.edge, POLISH_PIXELS) @ _FINE.T).max(axis=0)
        _EDGE_EXTENTS[outline] = extents, some, (outline.edge[some] @ _FINE.T).astype(np.float32)
    return _EDGE_EXTENTS[outline]


def _planes(camera: Camera, directions: Array, offsets: Array) -> Array:
    """Returns world normals [D,3] of the planes through the eye and lines of the picture.

    The lines have the normals `directions` [D,2], and `offsets` [D] in pixels.
    """
    (fx, fy), (cx, cy) = camera.focal, camera.centre
    normals = directions @ ((fx, 0, -cx), (0, -fy, -cy))
    normals[:, 2] += offsets
    return unit(normals) @ camera.rotation.T
