"""Fits a box, sphere or cylinder to an outline, and to depth where there is some."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import least_squares

from ..common import UP, Array, cross, length, unit
from ..scene.camera import Camera
from .outline import DIRECTIONS, Outline

FORMS = {"sphere": "sphere", "box": "box", "can": "cylinder", "log": "cylinder"}
"""What is fitted, and its shape. A can stands on its end and a log lies on its side."""

HANDICAP = {"sphere": 0.0, "box": 0.004, "can": 0.007, "log": 0.011}
"""Added to a fit's error. Seen from the side, a box, a can and a log are all one rectangle."""

CLEARLY_ROUND = 0.012
THINNEST = 0.03
"""No side is shorter than this share of the longest."""

_HALVES = {"sphere": [0, 0, 0], "box": [0, 1, 2], "can": [0, 1, 0], "log": [0, 1, 1]}
_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
_RIMS = np.array([(x, y, z) for x, z in _CIRCLE for y in (-1, 1)])
_KEY_POINTS = {"box": _CORNERS, "can": _RIMS, "log": _RIMS[:, [1, 0, 2]]}


@dataclass(frozen=True, eq=False)
class Solid:
    """A form that is turned by `yaw` (radians) about Y. `half` [3] and `centre` [3] are lengths."""

    form: str
    centre: Array
    half: Array
    yaw: float
    error: float = 0.0

    @property
    def rotation(self) -> Array:
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])

    @property
    def top(self) -> float:
        return float(self.centre[1] + self.half[1])

    def distance(self, points: Array) -> Array:
        """Signed distance [...] from world points [...,3]."""
        local = np.abs((points - self.centre) @ self.rotation)
        if self.form == "sphere":
            return length(local) - self.half[0]
        beyond = local - self.half
        if self.form != "box":
            axis, across = (1, [0, 2]) if self.form == "can" else (0, [1, 2])
            beyond = np.stack([beyond[..., axis], length(local[..., across]) - self.half[2]], -1)
        return length(np.maximum(beyond, 0)) + np.minimum(beyond.max(axis=-1), 0)

    def rim(self, eye: Array) -> Array:
        """World points [N,3] whose convex hull is the outline seen from `eye` [3]."""
        if self.form != "sphere":
            return self.centre + (_KEY_POINTS[self.form] * self.half) @ self.rotation.T
        radius, toward = self.half[0], eye - self.centre
        share = min(radius / float(length(toward)), 0.99)
        side = unit(cross(toward, np.array([1.0, 1e-3, 0])))
        axes = np.stack([side, cross(unit(toward), side)])
        return self.centre + toward * share**2 + _CIRCLE @ axes * (radius * np.sqrt(1 - share**2))


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that is known about one object.

    Attributes:
        floor: the height that it stands at, or None if it is in the air.
        depth: about how far from the camera it is. It binds what is in the air without `points`.
        points: [N,3] measured world points on it; N may be 0.
        thickness: its depth over its width, if the user gave it.
    """

    camera: Camera
    outline: Outline
    floor: float | None
    depth: float
    points: Array
    thickness: float | None = None


def best_solid(evidence: Evidence, shape: str | None = None) -> Solid:
    """The form that explains the evidence best, among those of `shape` if that is given."""
    fits = []
    for form, kind in FORMS.items():
        if shape in (None, kind):
            yaws = (0.0, 0.6, -0.6) if form in ("box", "log") else (0.0,)
            fits += [_fit(evidence, form, yaw) for yaw in yaws]
            if form == "sphere" and fits[0].error < CLEARLY_ROUND:
                break
    return min(fits, key=lambda solid: solid.error + HANDICAP[solid.form])


def enclosing_solid(evidence: Evidence, near: Solid) -> Solid:
    """A solid with room for the whole of an irregular object: a can, if it is symmetric."""
    mask = evidence.outline.mask[:, evidence.outline.mask.any(axis=0)]
    symmetric = (mask & mask[:, ::-1]).sum() > 0.9 * mask.sum() and not evidence.thickness
    if symmetric or len(evidence.points) or evidence.camera.pitch_deg > 50:
        return _fit(evidence, "can" if symmetric else near.form, near.yaw, enclose=True)
    # Any outline could be a flat thing lying on the ground, but from the side it rarely is.
    thickness = evidence.thickness or 0.6 * min(mask.any(axis=1).sum() / mask.shape[1], 1)
    return _fit(replace(evidence, thickness=thickness), "box", 0.0, enclose=True)


def _fit(evidence: Evidence, form: str, yaw: float, enclose: bool = False) -> Solid:
    """Least squares from a start at `yaw`. With `enclose`, sticking out costs far more."""
    camera, outline = evidence.camera, evidence.outline
    scale = outline.size * evidence.depth / camera.focal[0]
    start = camera.position + camera.rays(outline.middle) * evidence.depth
    sides = outline.reach[[0, 8]] + outline.reach[[16, 24]]
    halves = np.log(np.array([*sides, sides.min()]) / outline.size / 2.4)

    def solid(values: Array) -> Solid:
        half = scale * np.exp(np.clip(values[3:6], -6, 2))[_HALVES[form]]
        half = np.maximum(half, THINNEST * half.max())
        centre = start + values[:3] * scale
        if evidence.floor is not None:
            centre[1] = evidence.floor + half[1]
        return Solid(form, centre, half, float(values[6]))

    def residuals(values: Array) -> Array:
        # The last term pins the values that this form does not use.
        return np.concatenate([_misfit(evidence, solid(values), scale, enclose), 1e-5 * values])

    first = np.array([0, 0, 0, *halves, yaw])
    if len(evidence.points) and form == "box":
        turn = Solid(form, start, np.ones(3), yaw).rotation
        low, high = np.percentile(evidence.points @ turn, [3, 97], axis=0)
        first[:3] = (turn @ (low + high) / 2 - start) / scale
        first[3:6] = np.log(np.maximum((high - low) / scale / 2, 0.1))
    found = least_squares(
        residuals, first, method="lm", x_scale=1.0, ftol=1e-3, diff_step=1e-5, max_nfev=60
    )
    return replace(solid(found.x), error=float(length(found.fun)))


def _misfit(evidence: Evidence, solid: Solid, scale: float, enclose: bool) -> Array:
    """Residuals whose length is a root mean square error in sizes of the object."""
    camera, outline = evidence.camera, evidence.outline
    pixels = np.nan_to_num(camera.project(solid.rim(camera.position))[0], nan=1e5)
    over = ((pixels @ DIRECTIONS.T).max(axis=0) - outline.reach) / outline.size
    weight = np.where(over > 0, np.where(outline.cut, 0.25, 1), 5 if enclose else 1)
    parts = [over * weight / np.sqrt(len(over))]
    if len(evidence.points):
        off = solid.distance(evidence.points) / scale
        parts.append(0.5 * off / np.sqrt((1 + (off / 0.04) ** 2) * len(off)))
    elif evidence.floor is None:
        depth = (solid.centre - camera.position) @ camera.forward
        parts.append(np.array([(depth - evidence.depth) / scale]))
    return np.concatenate([*parts, _expectations(evidence, solid)])


def _expectations(evidence: Evidence, solid: Solid) -> Array:
    """Weak pulls that settle what one view cannot show."""
    x, y, z = np.log(solid.half)
    from_above = (evidence.camera.forward @ UP) ** 4
    pulls = [0.008 * from_above * (y - min(x, z))]
    if solid.form in ("box", "log"):
        pulls.append(0.012 * np.sin(solid.yaw))
    if solid.form == "box" and evidence.thickness:
        pulls.append(0.5 * (z - x - np.log(evidence.thickness)))
    elif solid.form == "box":
        # Without depth, a very long box in perspective would pass for anything that tapers.
        odd = z - (x + y) / 2
        pulls.append(0.012 * odd * (1 if len(evidence.points) else 1 + odd**2))
    return np.array(pulls)
