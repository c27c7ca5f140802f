"""Chooses and fits convex forms, to outlines and to depth where there is some."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...common import Array, Progress, cancellable, no_progress
from ...threads import side_by_side
from .evidence import Evidence, Solid
from .forms import Form
from .least_squares import all_fits

MAX_SHARED_PENALTY = 8.0
"""Objects that look alike add at most this cost to a form that fits one of them badly."""
THINNEST = 0.03
"""No side is shorter than this share of the longest."""


def fit(evidence: Sequence[Evidence], form: Form, enclose: bool = False) -> list[Solid]:
    """Returns the best of `all_fits` for each object."""
    solids, starts = all_fits(evidence, form, enclose), len(form.yaws)
    return [
        min(solids[i : i + starts], key=lambda s: s.cost) for i in range(0, len(solids), starts)
    ]


def fits_by_form(
    evidence: Sequence[Evidence], forms: Sequence[Sequence[Form]], progress: Progress
) -> tuple[Array, list[dict[int, Solid]]]:
    """Fits each of K objects with its own choice among F forms.

    Returns the costs [K,F], which are infinite outside that choice, and each form's solids by row.
    """

    def solids_of(form: Form) -> dict[int, Solid]:
        rows = [row for row, choice in enumerate(forms) if form in choice]
        return dict(zip(rows, fit([evidence[row] for row in rows], form), strict=True))

    every = dict.fromkeys(form for choice in forms for form in choice)
    solids = side_by_side(solids_of, every, progress)
    costs = np.full((len(evidence), len(every)), np.inf)
    for column, own in enumerate(solids):
        costs[list(own), column] = [solid.cost for solid in own.values()]
    return costs, solids


def best_solids(
    evidence: Sequence[Evidence],
    forms: Sequence[Sequence[Form]],
    similar: Array | None = None,
    progress: Progress = no_progress,
) -> list[Solid]:
    """Returns the likeliest solid for each object, among its own choice of forms.

    Args:
        similar: [K,K] bool, the objects that look alike, and so tend to share a form.
    """
    costs, solids = fits_by_form(evidence, forms, progress)
    if similar is not None and solids:
        regret = np.minimum(costs - costs.min(axis=1, keepdims=True), MAX_SHARED_PENALTY)
        costs = costs + 2 * (similar @ regret) / similar.sum(axis=1, keepdims=True) * (
            similar.sum(axis=1, keepdims=True) > 1
        )
    return [_not_too_thin(solids[own.argmin()][row]) for row, own in enumerate(costs)]


def polished(
    evidence: Sequence[Evidence],
    solids: Sequence[Solid],
    rounds: int = 3,
    progress: Progress = no_progress,
) -> list[Solid]:
    """Refits solids to pixels all along the edge, since a ragged mask's extents are too large."""
    solids = list(solids)
    for form in dict.fromkeys(solid.form for solid in solids):
        rows = [row for row, solid in enumerate(solids) if solid.form is form]
        for _ in cancellable(range(rounds), progress):
            again = all_fits([replace(evidence[row], start=solids[row]) for row in rows], form)
            for row, solid in zip(rows, again, strict=True):
                solids[row] = _not_too_thin(solid)
    return solids


def _not_too_thin(solid: Solid) -> Solid:
    least = THINNEST * solid.half.max() * np.array([1, 1, 1, solid.form.fourth])
    return replace(solid, half=np.maximum(solid.half, least))
