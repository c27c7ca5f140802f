"""Improves many fits of one form at a time.

All evidence takes one form: a plane that the solid should just touch. An outline gives a plane
through the eye for each direction, a measured point gives one along the face that it lies on, and
a floor is one. Gauss-Newton steps then move, size and turn the solid until it does.
"""

from collections.abc import Sequence

import numpy as np

from ...common import Array, circle, dot, subsample, unit
from ...geometry.camera import Camera
from ..outline import DIRECTIONS
from .evidence import Evidence, yawed
from .forms import Form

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

        self.form, self.enclose = form, enclose
        self.ties = np.eye(4)[list(form.ties)]
        self.eye = each([(e.camera.position - e.middle) / e.scale for e in evidence])
        self.normals, self.cut = map(each, zip(*map(_outline_planes, evidence), strict=True))
        self.noise = each([FORM_NOISE + PIXEL_NOISE / e.outline.size for e in evidence])
        self.measured = each([len(e.points) > 0 for e in evidence])
        self.floor = each(
            [np.nan if e.floor is None else (e.floor - e.middle[1]) / e.scale for e in evidence]
        )
        self.thickness = each([np.log(e.thickness or np.nan) for e in evidence])
        self.unseen = self.ties[each([e.unseen_axis for e in evidence])]
        self.tallest = each(
            [np.inf if form.may_be_open and e.unseen_axis == 2 else e.tallest for e in evidence]
        )
        if self.measured.any():
            own = [(e.points - e.middle) / e.scale for e in evidence]
            self.points = each([np.resize(points, (POINTS, 3)) for points in own])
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
        self.polishing = evidence[0].start is not None
        # A plane along a straight edge touches both its ends, so it cannot say which way to turn.
        self.turns = len(form.yaws) > 1 and not self.polishing

    @property
    def half(self) -> Array:
        return np.exp(self.values[:, 3:7] @ self.ties.T)

    def gauss_newton_step(self, robust_scale: float) -> None:
        residual, jacobian, weights, square = self._residuals(robust_scale)
        prior, prior_jacobian = self._priors()
        weighted = (
            jacobian.swapaxes(1, 2)
            * (weights * (INDEPENDENT_MEASUREMENTS / square)[:, None])[:, None]
        )
        matrix = (
            weighted @ jacobian
            + prior_jacobian.swapaxes(1, 2) @ prior_jacobian
            + DAMPING * np.eye(8)
        )
        gradient = weighted @ residual[..., None] + prior_jacobian.swapaxes(1, 2) @ prior[..., None]
        step = np.linalg.solve(matrix, gradient)[..., 0]
        self.values -= step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / MAX_STEP, 1)
        self.values[:, 3:7] = np.clip(self.values[:, 3:7], -6, 2)
        if self.form.fourth < 1:
            self.values[:, 6] = np.minimum(
                self.values[:, 6], self.values[:, 3:6].min(axis=1) - MIN_ROUNDING_LOG
            )

    def errors_and_costs(self) -> tuple[Array, Array]:
        """Returns the errors [B] and the costs [B]."""
        square, prior = self._residuals(FINAL_ROBUST_SCALE)[3], self._priors()[0]
        cost = misfit_cost(square) + dot(prior, prior) / 2 + self.form.prior_cost
        return np.sqrt(square - self.noise**2), cost

    def _residuals(self, robust_scale: float) -> tuple[Array, Array, Array, Array]:
        """Returns N planes' residuals [B,N], Jacobian [B,N,8], weights, and mean square [B]."""
        centre, half, turn = self.values[:, None, :3], self.half, yawed(self.values[:, 7])
        normals, through = self.normals, self.eye[:, None]
        outline = normals.shape[1]
        if self.measured.any():
            local = (self.points - centre) @ turn
            faces = self.form.beyond(local, half, (through - centre) @ turn)[1]
            normals = np.concatenate([normals, faces @ turn.swapaxes(1, 2)], axis=1)
            through = np.concatenate([through.repeat(outline, axis=1), self.points], axis=1)
        directions = normals @ turn
        farthest, growth = self.form.support_points(directions, half)
        residual = dot(directions, farthest) + dot(normals, centre - through)
        turning = directions[..., 0] * farthest[..., 2] - directions[..., 2] * farthest[..., 0]
        turning = turning[..., None] * self.turns
        jacobian = np.concatenate([normals, growth @ self.ties, turning], axis=2)

        # Where the outline is cut the solid may go on, and a measured point may be far off.
        weights, loose = np.ones(residual.shape), np.ones(residual.shape, bool)
        over = residual[:, :outline] > 0
        loose[:, :outline] = (self.cut | self.polishing) & over
        weights[:, :outline] = (
            np.where(
                over,
                np.where(self.cut, CUT_WEIGHT * (not self.polishing), 1),
                ENCLOSE_WEIGHT if self.enclose else 1,
            )
            / outline
        )
        weights[:, outline:] = DEPTH_WEIGHT / POINTS * self.measured[:, None]
        robust_weight = 1 / (1 + loose * (residual / robust_scale) ** 2)
        square = dot(weights * robust_weight, residual**2) + self.noise**2
        return residual, jacobian, weights * robust_weight**1.5, square

    def _priors(self) -> tuple[Array, Array]:
        """Returns the priors' residuals [B,R] in standard deviations, and their Jacobian."""
        values = self.values
        rows = np.zeros((len(values), len(self.form.usual) + 5, 9))
        for place, (*weights, value) in enumerate(self.form.usual, 5):
            rows[:, place, 3:7], rows[:, place, 8] = np.array(weights) @ self.ties, value
        rows[:, 0, :3] = FIXED_WEIGHT * unit(self.eye) * ~self.measured[:, None]
        standing, height = np.isfinite(self.floor), self.half[:, 1]
        rows[:, 1, 1], rows[:, 1, 3:7] = 1, -height[:, None] * self.ties[1]
        rows[:, 1, 8] = np.nan_to_num(self.floor) + height + dot(rows[:, 1, 3:7], values[:, 3:7])
        rows[:, 1] *= FLOOR_WEIGHT * standing[:, None]
        rows[:, 2, 3:7], rows[:, 2, 8] = self.unseen - self.ties[0], np.nan_to_num(self.thickness)
        rows[:, 2] *= (
            FIXED_WEIGHT * (np.isfinite(self.thickness) & rows[:, 2, 3:7].any(axis=1))[:, None]
        )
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
    normals = _planes(camera, _FINE, (subsample(outline.edge, POLISH_PIXELS) @ _FINE.T).max(axis=0))
    rim = (
        start.form.support_points(normals @ start.rotation, start.half)[0] @ start.rotation.T
        + start.centre
    )
    some = np.linspace(0, len(outline.edge) - 1, EDGE_PIXELS).astype(int)
    along = outline.edge[some] @ _FINE.T
    nearest = (along - (np.nan_to_num(camera.project(rim)[0]) @ _FINE.T).max(axis=0)).argmax(axis=1)
    offsets = along[np.arange(len(some)), nearest] + 0.5 * np.abs(_FINE[nearest]).max(axis=1)
    return _planes(camera, _FINE[nearest], offsets), outline.blocked[some]


def _planes(camera: Camera, directions: Array, offsets: Array) -> Array:
    """Returns world normals [D,3] of the planes through the eye and lines of the picture.

    The lines have the normals `directions` [D,2], and `offsets` [D] in pixels.
    """
    normals = np.column_stack(
        [directions * camera.focal * (1, -1), offsets - directions @ camera.centre]
    )
    return unit(normals) @ camera.rotation.T
