"""Rates cameras by how people take photos, and by what such photos look like.

There are three kinds of view: level, raised as over a table or a floor, and overhead as for a flat
lay. Each measure of the picture shifts the odds between them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...common import Array
from ..appearance import Appearance
from ..outline import Outline

USUAL_PITCHES_DEG = (-39, -20, -8, 0, 10, 20, 40, 55, 70, 90)
PITCH_DENSITIES = (0.03, 0.15, 0.5, 1, 1, 0.55, 0.7, 0.3, 0.1, 0.15)
"""Photos are taken from each of `USUAL_PITCHES_DEG` this often, relative to a level view."""
RAISED_DEG, OVERHEAD_DEG, BLEND_DEG = 20.0, 58.0, 4.5
"""The raised and the overhead views begin at these pitches, blended over this many degrees."""
WIDE_LENSES_DEG, RAISED_WITH_LENS = (24, 40, 53, 66), (-2, -1, 0.1, 0.6)
"""Each lens adds these log odds to a raised view, which is mostly taken from near by with a
phone."""
RAISED_ODDS, OVERHEAD_ODDS = -0.85, -1.1
"""Each view has these log odds when every measure has its usual value."""
MAX_DEVIATIONS = 2.0
MAX_RATED_OBJECTS = 8


class Cue(NamedTuple):
    """Holds a measure's usual value and spread, and the log odds that a spread adds to a view."""

    usual: float
    spread: float
    raised: float = 0.0
    overhead: float = 0.0


CUES = {
    # Ground that is seen from the side is out of focus, and a wall has little grain.
    "ground_sharpness": Cue(-0.65, 0.7, raised=1.2, overhead=0.3),
    "contact_shadow": Cue(0.17, 0.16, raised=1.05, overhead=0.7),
    "upright_edges": Cue(0.015, 0.04, raised=-0.7, overhead=-0.3),
    # A flat lay has one surface all over, and nothing in it stands on a level base.
    "ground_at_top": Cue(0.38, 0.3, overhead=0.55),
    "even_background": Cue(0.46, 0.3, overhead=0.55),
    "foot_roundness": Cue(-0.25, 0.7, overhead=1.1),
    "square_edges": Cue(0.17, 0.16, overhead=-1.1),
}
SHADOW_RANGE = (-0.1, 0.4)
ROUNDNESS_RANGE = (0.08, 2.0)


def measures(picture: Appearance, standing: Sequence[Outline]) -> dict[str, float]:
    """Returns the values of those `CUES` that the picture shows; a cut-out shows none."""
    if picture.is_cut_out():
        return {}
    largest = sorted(standing, key=lambda outline: -outline.size)[:MAX_RATED_OBJECTS]
    values: dict[str, Array | list[float]] = {
        "ground_sharpness": [picture.ground_sharpness(o) for o in largest],
        "contact_shadow": np.clip([picture.contact_shadow(o) for o in largest], *SHADOW_RANGE),
        "upright_edges": [picture.upright_edges()],
        "ground_at_top": [picture.ground_at_top(largest)] if largest else [],
        "even_background": [picture.even_background()],
        "foot_roundness": np.log(np.clip([o.foot_roundness for o in largest], *ROUNDNESS_RANGE)),
        "square_edges": [picture.square_edges()],
    }
    return {name: float(np.nanmean(own)) for name, own in values.items() if np.isfinite(own).any()}


def prior_scores(measured: dict[str, float], lenses_deg: Array, pitches: Array) -> Array:
    """Returns [L,P] log priors for lenses [L] across the long side, and pitches [P]."""
    odds = np.array([RAISED_ODDS, OVERHEAD_ODDS])
    for name, value in measured.items():
        cue = CUES[name]
        deviations = np.clip((value - cue.usual) / cue.spread, -MAX_DEVIATIONS, MAX_DEVIATIONS)
        odds += deviations * np.array([cue.raised, cue.overhead])
    looks_down, overhead = expit((pitches - [[RAISED_DEG], [OVERHEAD_DEG]]) / BLEND_DEG)
    raised = odds[0] + np.interp(lenses_deg, WIDE_LENSES_DEG, RAISED_WITH_LENS)
    usual = np.log(np.interp(pitches, USUAL_PITCHES_DEG, PITCH_DENSITIES))
    return np.asarray(usual + np.outer(raised, looks_down * (1 - overhead)) + odds[1] * overhead)
