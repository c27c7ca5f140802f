"""Rates cameras by how well upright boxes, cans and cones match the objects' outlines.

The ellipses of rims and the slant of a box's edges enter through those fits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from ...common import Array, Progress, cancellable
from ...geometry.camera import Camera
from ...scene.spec import ObjectSpec
from ..outline import Outline
from ..placement.stacking import Footings, plainly_on
from ..shapes.evidence import Evidence
from ..shapes.fit import best_solids, fits_by_form, polished
from ..shapes.form_bodies import forms_for
from ..shapes.forms import FORMS, Form
from ..shapes.least_squares import misfit_cost
from .interpolation import monotone_cubic

MAX_OUTLINES = 6
"""At most this many outlines are fitted to find the camera."""
FITTED_PITCHES_DEG = np.array([-25.0, -8, 1, 9, 19, 30, 42, 56, 72, 90])
"""Forms are fitted from these pitches, and the rest is interpolated."""
FITTED_LENSES = 3
SOLIDITIES = (0.9, 0.95)
"""An outline that fills less of its hull than the first fits no form; from the second, it may."""
CLEAR_SIZE = 80.0
"""An outline that is smaller than this many pixels gets less weight."""
FREE_FORM_COST = misfit_cost(np.array(0.018**2)) + 3
"""A form that fits worse than this explains the outline no better than a free form does."""
CROWDING = 0.3
"""Objects share their errors, so N of them count as N to the power of 1 less this."""
EXACT_FIT = 0.006
"""With an error under this share of its size, a fit tells the pitch to about a degree."""
FINE_STEPS_DEG = (4.0 * np.arange(-2, 3), 1.3 * np.arange(-2, 3), 0.45 * np.arange(-1, 2))
OTHER_LENS = 1.0
"""Exact forms must prefer another lens to the one that all cues chose by this log likelihood."""
MIN_GAIN = 3.0
"""The fits say nothing unless their costs differ by this much among the first fine steps."""


@dataclass(frozen=True, eq=False)
class Silhouettes:
    """Holds the outlines that may be simple forms, their weights [K], and what each supports."""

    outlines: Sequence[Outline]
    weights: Array
    supported: Sequence[tuple[Outline, ...]]
    specs: Mapping[int, ObjectSpec]
    progress: Progress

    @classmethod
    def of(
        cls,
        seen: Sequence[Outline],
        footings: Footings,
        specs: Mapping[int, ObjectSpec],
        progress: Progress,
    ) -> Silhouettes:
        weights = np.array([_weight(outline) for outline in cancellable(seen, progress)])
        order = np.argsort(-weights * [o.size for o in seen], kind="stable")[:MAX_OUTLINES]
        order = order[weights[order] > 0]
        shares = weights[order] / max(weights[order].sum(), 1) ** CROWDING
        asked = [seen[k] for k in order]
        supported = [tuple(o for o in seen if plainly_on(o, each, footings)) for each in asked]
        return cls(asked, shares, supported, specs, progress)

    def scores(self, cameras: Sequence[Camera]) -> Array:
        """Returns [C] the log likelihood of the outlines under each camera."""
        if not self.outlines:
            return np.zeros(len(cameras))
        evidence = self._evidence(cameras)
        costs = fits_by_form(evidence, list(map(self._forms, evidence)), self.progress)[0]
        scores = logsumexp(-np.insert(costs, 0, FREE_FORM_COST, axis=1), axis=1)
        return np.asarray(scores.reshape(len(cameras), -1) @ self.weights)

    def grid_scores(self, lenses: Sequence[Camera], pitches: Array, roll_deg: float) -> Array:
        """Returns the same [L,P] for lenses in order of width, each with all pitches [P]."""
        fitted = FITTED_PITCHES_DEG if len(pitches) > 1 else pitches
        some = np.unique(np.linspace(0, len(lenses) - 1, FITTED_LENSES).round()).astype(int)
        cameras = [lenses[k].pitched(pitch, roll_deg) for k in some for pitch in fitted]
        scores = self.scores(cameras).reshape(len(some), -1)
        if len(pitches) > 1:
            scores = monotone_cubic(fitted, scores, pitches.clip(fitted[0]))
        return np.stack([np.interp(range(len(lenses)), some, each) for each in scores.T], axis=1)

    def refined(self, lenses: Sequence[Camera], pitch: float, roll_deg: float) -> Camera:
        """Returns the nearby camera that exact forms fit best, or else the first lens's."""
        best = lenses[0].pitched(pitch, roll_deg)
        for stage, steps in enumerate(FINE_STEPS_DEG if self.outlines else ()):
            pitches = np.unique(np.minimum(best.pitch_deg + steps, 90))
            choices = lenses if stage == 1 else [best]
            tried = [lens.pitched(each, roll_deg) for lens in choices for each in pitches]
            evidence = self._evidence(tried)
            solids = best_solids(evidence, list(map(self._forms, evidence)), None, self.progress)
            solids = polished(evidence, solids, 2) if stage else solids
            costs, errors = np.reshape([(s.cost, s.error) for s in solids], (len(tried), -1, 2)).T
            totals = (errors.min(axis=1) < EXACT_FIT) @ costs
            if np.ptp(totals) <= (0 if stage else MIN_GAIN):
                break
            totals += OTHER_LENS * (np.arange(len(tried)) >= len(pitches))
            best = tried[int(totals.argmin())]
        return best

    def _forms(self, evidence: Evidence) -> list[Form]:
        """Leaves out the box with round edges, which matches too much from any camera."""
        forms = forms_for(self.specs[evidence.outline.number], evidence)
        return [form for form in forms if form is not FORMS["tub"]]

    def _evidence(self, cameras: Sequence[Camera]) -> list[Evidence]:
        return [
            Evidence(camera, outline, supported=supported)
            for camera in cameras
            for outline, supported in zip(self.outlines, self.supported, strict=True)
        ]


def _weight(outline: Outline) -> float:
    """Returns how far an outline can be trusted.

    A slender outline may be a ramp, or may lean, and so says nothing.
    """
    convex = np.interp(outline.solidity, SOLIDITIES, (0, 1)) * (not outline.is_slender)
    return float(convex * (1 - outline.cut.mean()) ** 2 * min(outline.size / CLEAR_SIZE, 1))
