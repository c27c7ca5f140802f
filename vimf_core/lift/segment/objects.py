"""Gives each selected object its mask."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...common import Array, InputError, Progress, no_progress
from ...geometry.camera import fitted_size
from ...lazy_imports import cv2
from ...scene.selection import Selection
from ..masks import is_background
from .sam import Candidates, EncodedPhoto, encoded

LONG_SIDE = 1280
"""Masks have at most this many pixels on their long side; the model's own have 256."""
CRUMB = 0.03
"""A piece or a hole goes if it has under this share of the mask's area, unless it was clicked."""
STABILITY_WEIGHT, AREA_WEIGHT = 0.8, 0.5
"""A mask's merit is the model's score, plus these times its stability and its area's logarithm."""
STABLE_LOGIT = 1.0
"""A mask's stability is the share of it that stays if it is cut this much higher than lower."""
RULED_OUT = 100.0

type Spot = tuple[float, float]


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
        others = [spot for each in selections if each != selection for spot in each.spots]
        logits = _logits(seen, selection, others)
        mask = cv2.resize(logits, size, interpolation=cv2.INTER_CUBIC) > 0
        if is_background(mask):
            raise InputError(
                f"Object {number} of 'select' is the background; remove it, and click on a thing "
                "or drag a box around it."
            )
        masks.append(~_without_crumbs(~_without_crumbs(mask, selection.on), selection.off, mask))
    return masks


def _logits(seen: EncodedPhoto, selection: Selection, others: Sequence[Spot]) -> Array:
    """Further clicks correct the mask of the box or the first click, and do not start anew."""
    first = Selection(box=selection.box) if selection.box else Selection(on=selection.on[:1])
    found = seen.candidates(first)
    choice = int(found.scores.argmax()) if first.box else _whole_object(found, others)
    if selection == first:
        return np.asarray(found.logits[choice])
    logits, scores = seen.candidates(selection, (first, choice))
    obeyed = sum(_at(logits, spot) > 0 for spot in selection.on)
    obeyed += sum(_at(logits, spot) < 0 for spot in selection.off)
    return np.asarray(logits[(obeyed + scores).argmax()])


def _whole_object(found: Candidates, others: Sequence[Spot]) -> int:
    """Chooses among the masks of one click, which are often a detail, a part and the whole.

    The model's own score favours details. A large mask is right unless its edge is vague, or it is
    the background, or it holds a spot of one of the `others`.
    """
    strict, area, loose = (
        np.count_nonzero(found.logits > cut, axis=(1, 2)) + 1
        for cut in (STABLE_LOGIT, 0, -STABLE_LOGIT)
    )
    too_much = [
        is_background(mask) or any(_at(mask, spot) for spot in others) for mask in found.logits > 0
    ]
    merit = found.scores + STABILITY_WEIGHT * strict / loose + AREA_WEIGHT * np.log(area)
    return int((merit - RULED_OUT * np.array(too_much)).argmax())


def _at(pictures: Array, spot: Spot) -> Array:
    """Returns the values [...] of pictures [...,h,w] at a spot."""
    height, width = pictures.shape[-2:]
    x, y = min(int(spot[0] * width), width - 1), min(int(spot[1] * height), height - 1)
    return pictures[..., y, x]


def _without_crumbs(region: Array, clicks: Sequence[Spot], whole: Array | None = None) -> Array:
    """Removes the pieces of `region` [h,w] bool that are small beside it, or beside `whole`."""
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(region.view(np.uint8))
    area = np.count_nonzero(region if whole is None else whole)
    kept = statistics[:, cv2.CC_STAT_AREA] >= CRUMB * area
    kept[[int(_at(pieces, spot)) for spot in clicks]] = True
    return region if kept.all() else np.asarray(region & kept[pieces])
