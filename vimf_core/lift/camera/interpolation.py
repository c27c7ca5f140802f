"""Interpolates scores without overshoot.

This equals SciPy's `PchipInterpolator`, whose import takes longer than the fits that it serves.
"""

import numpy as np

from ...common import Array


def monotone_cubic(knots: Array, values: Array, at: Array) -> Array:
    """Returns [R,M] rows of `values` [R,N] `at` [M]. There are three or more rising `knots` [N]."""
    widths = np.diff(knots)
    rises = np.diff(values) / widths
    slopes = _slopes(widths, rises)
    piece = np.searchsorted(knots, at).clip(1, len(widths)) - 1
    share, rise = (at - knots[piece]) / widths[piece], rises[:, piece]
    bend = (1 - share) * (slopes[:, piece] - rise) - share * (slopes[:, piece + 1] - rise)
    return np.asarray(values[:, piece] + widths[piece] * share * (rise + (1 - share) * bend))


def _slopes(widths: Array, rises: Array) -> Array:
    """Returns [R,N]: harmonic means of the rises on both sides, and 0 at a peak or a dip."""
    before, after = rises[:, :-1], rises[:, 1:]
    share = (widths[:-1] + 2 * widths[1:]) / (3 * (widths[:-1] + widths[1:]))
    steady = before * after > 0
    inner = steady * before * after / np.where(steady, share * after + (1 - share) * before, 1)
    ends, next_in = [0, -1], [1, -2]
    outer = rises[:, ends]
    parabola = outer + (outer - rises[:, next_in]) * widths[ends] / (widths[ends] + widths[next_in])
    first, last = parabola.clip(np.minimum(3 * outer, 0), np.maximum(3 * outer, 0)).T
    return np.column_stack([first, inner, last])
