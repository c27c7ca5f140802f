"""Gives each selected object its mask."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...common import Array, InputError, Progress, no_progress
from ...geometry.camera import fitted_size
from ...lazy_imports import cv2
from ...scene.selection import Selection
from ..masks import is_background
from .sam import EncodedPhoto, encoded
from .whole_object import whole_object

LONG_SIDE = 1280
"""Masks have at most this many pixels on their long side; the model's own have 256."""
CRUMB = 0.03
"""A piece or a hole goes if it has under this share of the mask's area, unless it was clicked."""


def selected_masks(
    photo: Array,
    selections: Sequence[Selection],
    models: Path | None = None,
    progress: Progress = no_progress,
) -> list[Array]:
    """Returns a mask [h,w] bool for each selection on a photo [H,W,3] uint8.

    `progress` follows the download of the weights into `models`, and is 1 from then on.
    """
    seen, masks = encoded(photo, models, progress), []
    size = fitted_size(photo.shape[1], photo.shape[0], LONG_SIDE)
    for number, selection in enumerate(selections, 1):
        progress(1)
        mask = cv2.resize(_logits(seen, selection), size, interpolation=cv2.INTER_CUBIC) > 0
        if is_background(mask):
            raise InputError(
                f"Object {number} of 'select' is the background; remove it, and click on a thing "
                "or drag a box around it."
            )
        masks.append(~_without_crumbs(~_without_crumbs(mask, selection.on), selection.off, mask))
    return masks


def _logits(seen: EncodedPhoto, selection: Selection) -> Array:
    """Further clicks correct the mask of the first click or the box, and do not start anew."""
    first = Selection(box=selection.box) if selection.box else Selection(on=selection.on[:1])
    if first.box:
        prompt, choice = first, int(seen.candidates(first).scores.argmax())
    else:
        prompt, choice = whole_object(seen, first.on[0])
    if selection == first:
        return np.asarray(seen.candidates(prompt).logits[choice])
    logits, scores = seen.candidates(selection, (prompt, choice))
    kept = sum(_at(logits, spot) > 0 for spot in selection.on)
    kept += sum(_at(logits, spot) < 0 for spot in selection.off)
    return np.asarray(logits[(kept + scores).argmax()])


def _at(pictures: Array, spot: tuple[float, float]) -> Array:
    """Returns the values [...] of pictures [...,h,w] at a spot."""
    height, width = pictures.shape[-2:]
    x, y = min(int(spot[0] * width), width - 1), min(int(spot[1] * height), height - 1)
    return pictures[..., y, x]


def _without_crumbs(
    region: Array, clicks: Sequence[tuple[float, float]], whole: Array | None = None
) -> Array:
    """Removes the pieces of `region` [h,w] bool that are small beside it, or beside `whole`."""
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(region.view(np.uint8))
    area = np.count_nonzero(region if whole is None else whole)
    kept = statistics[:, cv2.CC_STAT_AREA] >= CRUMB * area
    kept[[int(_at(pieces, spot)) for spot in clicks]] = True
    return region if kept.all() else np.asarray(region & kept[pieces])
