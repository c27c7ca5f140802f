"""Rates cameras by the rims of plates, cups and lids within the objects' masks.

A level circle shows as an ellipse whose height over its width is the sine of the angle from which
it is seen. A ball's outline is a circle from everywhere, so only edges inside a mask count.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...common import Array, circle
from ...geometry.camera import Camera
from ..edges import edge_field
from ..insets import inset_of
from ..outline import Outline

CROP_WIDTH = 96
"""An object is resized to this many pixels across before its rims are looked for."""
NARROWEST = 40
"""An object that is narrower than this many pixels shows no rim."""
DESCENTS_DEG = np.array([24.0, 30, 36, 43, 51, 60, 70, 85])
"""Rims are tried from these angles. From lower down, a rim cannot be told from a straight edge."""
RADII = np.geomspace(0.55, 1.0, 14)
"""Rims are tried with these radii, as shares of the object's half width."""
SHIFTS = np.linspace(-0.24, 0.24, 7)
"""Their centres are tried at these shifts to the side, in the same unit."""
ROW_STEP = 2.5
"""Their centres are tried at heights that are this many pixels of the crop apart."""
MAX_ROWS = 48
POINTS = 28
FAINT_EDGE = 4.0
"""An edge of fewer levels per pixel than this may be only the shading of a ball."""
CHANCE_STRENGTH, STRENGTH_SPREAD = 0.47, 0.04
"""Edges follow some ellipse about this well by chance; each spread more adds 1 to the score."""
MAX_NATS = 4.0
"""One object adds at most this log likelihood, since a wheel shows a circle from the side too."""
MAX_RATED_OBJECTS = 6
BORDER = 2.5
"""An edge within this many pixels of the outline, in the crop, is the outline itself."""


class Rims(NamedTuple):
    """Holds the best rim at each of `DESCENTS_DEG`: the share that edges follow, and its row."""

    strengths: Array
    rows: Array


def rim_scores(photo: Image.Image, upright: Sequence[Outline], cameras: Sequence[Camera]) -> Array:
    """Returns [C] the log likelihood of the largest objects' rims under each camera."""
    scores = np.zeros(len(cameras))
    rated = sorted(upright, key=lambda each: -each.size)[:MAX_RATED_OBJECTS]
    rims = [_rims_in(photo, outline, photo.width / cameras[0].width) for outline in rated]
    rows = [each.rows[each.strengths.argmax()] for each in rims]
    centres = np.column_stack([[outline.middle[0] for outline in rated], rows])
    seen_from = np.array([camera.descent_deg(centres) for camera in cameras]).T
    for (strengths, _), descents in zip(rims, seen_from, strict=True):
        own = np.interp(descents, DESCENTS_DEG, strengths, left=0)
        scores += np.minimum(np.logaddexp(0, (own - CHANCE_STRENGTH) / STRENGTH_SPREAD), MAX_NATS)
    return scores


def _rims_in(photo: Image.Image, outline: Outline, photo_scale: float) -> Rims:
    """Searches one object, in a photo that has `photo_scale` pixels for each of the outline's."""
    if outline.sides[0] * photo_scale < NARROWEST or outline.is_slender:
        return Rims(0 * DESCENTS_DEG, 0 * DESCENTS_DEG + outline.middle[1])
    scale = CROP_WIDTH / outline.sides[0]
    size = np.maximum(np.round(np.multiply(outline.mask.shape[::-1], scale)), 2).astype(int)
    box = np.append(outline.corner, outline.corner + outline.mask.shape[::-1]) * photo_scale
    crop = photo.resize(
        tuple(size), Image.Resampling.BILINEAR, tuple(np.minimum(box, photo.size * 2))
    )
    mask = np.asarray(Image.fromarray(outline.hull_mask).resize(tuple(size)))
    inset = inset_of(mask) - inset_of(~mask)
    field = np.pad(edge_field(crop, FAINT_EDGE) * (inset > BORDER), CROP_WIDTH).astype(np.complex64)
    # The outline neither supports a rim nor refutes it, but no rim leaves the object.
    outside = np.pad(inset < -BORDER, CROP_WIDTH, constant_values=True)

    middle, half = (outline.middle - outline.corner) * scale + CROP_WIDTH, outline.sides * scale / 2
    rows = middle[1] + np.linspace(-1, 1, min(int(2 * half[1] / ROW_STEP) + 1, MAX_ROWS)) * half[1]
    centres = rows.astype(int)[:, None] * field.shape[1] + (middle[0] + SHIFTS * half[0]).astype(
        int
    )
    around, strengths, best_rows = circle(POINTS), [], []
    for sine in np.sin(np.radians(DESCENTS_DEG)):
        x, y = np.rint(RADII[:, None, None] * half[0] * around * (1, sine)).astype(int).T
        places = centres[..., None, None] + (y * field.shape[1] + x).T
        normals = (around[:, 0] * sine + 1j * around[:, 1]) ** 2
        seen = field.take(places) * (normals / np.abs(normals)).conj().astype(np.complex64)
        # An edge counts fully if it runs along the rim, and not at all from 22 degrees off.
        along = np.maximum(seen.real - np.abs(seen.imag), 0).sum(axis=-1)
        scores = (along / POINTS * (outside.take(places).sum(axis=-1) <= 1)).max(axis=(1, 2))
        strengths.append(scores.max())
        best_rows.append(rows[scores.argmax()])
    return Rims(np.array(strengths), (np.array(best_rows) - CROP_WIDTH) / scale + outline.corner[1])
