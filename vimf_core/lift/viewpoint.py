"""Finds the camera: from depth where it shows the ground, and otherwise from the outlines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..common import UP, Array, Progress, cancellable, unit
from ..scene.camera import DEFAULT_FOV_DEG, Camera
from ..scene.spec import CameraSpec, ObjectSpec
from .depth import DepthMap
from .evidence import Evidence, Solid
from .fit import best_solids, polished
from .forms import FORMS
from .ground import stand_on_ground
from .outline import Outline
from .placement import STEEPEST_STACK_DEG
from .shapes import forms_for

DEFAULT_PITCH_DEG = 12.0
PITCHES_DEG = (0, 5, 12, 20, 30, 42, 56, 72, 90)
FINER_PITCHES = (0.08 * np.arange(-2, 3), 0.027 * np.arange(-2, 3), 0.009 * np.arange(-1, 2))
"""What is tried next around the best, as shares of it plus 25 degrees."""
LENSES = {DEFAULT_FOV_DEG: 0.0, 62.0: 1.0, 24.0: 1.0, 12.0: 2.0}
"""Degrees across the long side, and how unusual each is, in nats."""
WITNESSES = 6
"""The largest objects are asked."""


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """What is known of the camera, and the objects that can tell the rest.

    Attributes:
        lenses: level cameras at the origin, and how unusual each is, in nats.
        distances: each object's measured depth, up to one factor, by number.
    """

    lenses: Sequence[tuple[Camera, float]]
    outlines: Sequence[Outline]
    specs: Mapping[int, ObjectSpec]
    distances: Mapping[int, float]
    progress: Progress

    def from_depth(self, depth: DepthMap, where: Array, marked: bool) -> Camera | None:
        """Above the ground that the depth shows among the pixels `where` [h,w], if it shows one."""
        stood = []
        for lens, handicap in cancellable(self.lenses, self.progress):
            camera = stand_on_ground(lens, depth, where, marked)
            if camera is None:
                return None
            stood.append((camera, handicap))
        return self._likeliest(stood)

    def from_outlines(self, spec: CameraSpec, roll_deg: float) -> Camera:
        """One unit above the ground. What `spec` leaves open is read from the outlines."""

        def turned(lens: Camera, pitch: float, handicap: float = 0) -> tuple[Camera, float]:
            camera = replace(lens.pitched(pitch, roll_deg), position=UP.copy())
            return camera, handicap + abs(pitch - DEFAULT_PITCH_DEG) / 25

        pitches = PITCHES_DEG if spec.pitch_deg is None else [spec.pitch_deg]
        best = self._likeliest([turned(lens, p, h) for lens, h in self.lenses for p in pitches])
        if spec.pitch_deg is None:
            for steps in FINER_PITCHES:
                near = np.unique(np.clip(best.pitch_deg + (best.pitch_deg + 25) * steps, -10, 90))
                best = self._likeliest([turned(best, p) for p in near], steps.max() < 0.1)
        return best

    def _likeliest(self, cameras: list[tuple[Camera, float]], fine: bool = False) -> Camera:
        self.progress(0)
        if len(cameras) == 1:
            return cameras[0][0]
        upright = [o for o in self.outlines if not self.specs[o.number].airborne]
        asked = sorted(upright, key=lambda o: -o.size * (1 - o.cut.mean()) ** 2)[:WITNESSES]
        evidence = [
            Evidence(camera, outline, thickness=self.specs[outline.number].thickness)
            for camera, _ in cameras
            for outline in asked
        ]
        solids = best_solids(
            evidence,
            [forms_for(self.specs[e.outline.number], e) for e in evidence],
            None,
            self.progress,
        )
        solids = polished(evidence, solids, 2) if fine else solids
        costs = np.reshape([solid.cost for solid in solids], (len(cameras), -1))
        errors = np.reshape([solid.error for solid in solids], costs.shape)
        # An object that no form matches from anywhere says little.
        totals = costs @ (1 / (1 + (errors.min(axis=0) / 0.01) ** 2))
        for place, (camera, handicap) in enumerate(cameras):
            own = solids[place * len(asked) : (place + 1) * len(asked)]
            totals[place] += handicap + self._standing_cost(camera, upright, asked, own)
        return cameras[int(totals.argmin())][0]

    def _standing_cost(
        self, camera: Camera, upright: list[Outline], asked: list[Outline], solids: list[Solid]
    ) -> float:
        """How odd it is, in nats, that all of them stand on one ground."""
        stacked = {o.number for o in upright if o.below and camera.pitch_deg < STEEPEST_STACK_DEG}
        feet = np.reshape([o.foot for o in upright if o.number not in stacked], (-1, 2))
        descent = np.degrees(np.arcsin(-unit(camera.rays(feet))[:, 1])).min(initial=90)
        cost = 0.3 * max(6 - descent, 0) + 100 * (descent < 1) + 0.7 * len(stacked)
        free = [(o, s) for o, s in zip(asked, solids, strict=True) if o.number not in stacked]
        if len(free) < 2:
            return float(cost)
        far = -np.log([max(camera.position[1] - solid.bottom, 1e-3) for _, solid in free])
        sizes = far + np.log([solid.half.max() for _, solid in free])
        cost += np.var(sizes) * len(free) / (2 * 0.6**2)
        balls = sizes[[solid.form is FORMS["sphere"] for _, solid in free]]
        if len(balls) > 2:
            cost += 2 * (len(balls) - 2) * np.log(min(np.std(balls), 0.1) / 0.11 + 0.1)
        measured = [
            f - np.log(self.distances[o.number])
            for f, (o, _) in zip(far, free, strict=True)
            if o.number in self.distances
        ]
        if len(measured) > 1:
            cost += 2 * (len(measured) - 1) * np.log(np.std(measured) + 0.02)
        return float(cost)


def possible_lenses(
    spec: CameraSpec,
    measured: tuple[float, ...] | None,
    photo: tuple[int, int],
    size: tuple[int, int],
) -> list[tuple[Camera, float]]:
    """For `Viewpoint.lenses`, in pixels of `size`. `photo` is the size that `spec` speaks of."""
    if spec.fov_deg or spec.intrinsics:
        return [(Camera.from_lens(*photo, spec.fov_deg, spec.intrinsics).resized(*size), 0)]
    if measured:
        fx, fy, cx, cy = np.multiply(measured, size * 2)
        return [(Camera.from_lens(*size, intrinsics=(fx, fy, cx, cy)), 0)]
    return [(Camera.from_lens(*size, long_side_deg=side), odd) for side, odd in LENSES.items()]
