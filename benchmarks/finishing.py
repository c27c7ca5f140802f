"""Restore Detail on degraded drafts of real photos: python benchmarks/finishing.py FOLDER [PART]

FOLDER and PART are as for everyday.py. The truth is the video before it lost its detail, with the
warp and the light that it was given. A "label" is the most detailed patch of the pushed object.
"""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import print_table
from degrading import OTHER, RIGHT, Case, Degraded, cases, degraded, seeded

from vimf_core.common import Array, length
from vimf_core.compare.restoration import restore_detail
from vimf_core.compare.sources import Tracer, own_places
from vimf_core.geometry.frame import at_pixels
from vimf_core.motion.draft import draft_frames
from vimf_core.render.background import looked_up
from vimf_core.render.passes import Passes
from vimf_core.render.windows import distance_to, grown
from vimf_core.scene.clip import Clip

FRAMES = 13
"""Only so many frames are taken, since most labels have turned away after them."""
LABEL_RADIUS = 0.6
"""A label's radius is this share of that of the largest disc within its object."""
LEAST_SHOWN = 0.5
"""It counts in the frames that show this share of its photographed area."""
LEAST_DETAIL = 4.0
"""An object has one if a blur of 1.5 pixels changes that patch by this many levels."""
SPOILS: dict[str, dict[str, Any]] = {
    "Degraded": {},
    "Without noise": {"grain": 0},
    "Garbled": {"grain": 0.3, "garble": 0.8},
}
MEASURES = ("Label", "Its flicker", "Background", "Its flicker")
UNTOUCHED = "As it came"


def _each(video: Array, change: Callable[[int, Array], Array]) -> Array:
    frames = (change(t, frame.astype(np.float32)) for t, frame in enumerate(video))
    return np.array([cv2.add(frame, 0, dtype=cv2.CV_8U) for frame in frames])


def _soft(picture: Array, sigma: float) -> Array:
    return np.asarray(cv2.GaussianBlur(picture.astype(np.float32), (0, 0), sigma))


def methods(clip: Clip) -> dict[str, Callable[[Array], Array]]:
    """Both baselines have the settings that did best on labels, on eight tuning photos."""
    drafts = list(draft_frames(clip))
    return {
        UNTOUCHED: lambda video: video,
        "Unsharp mask": lambda video: _each(
            video, lambda _, f: 4 * _soft(f, 1) - 3 * _soft(f, 1.6)
        ),
        "The draft's fine band, pasted": lambda video: _each(
            video, lambda t, f: _soft(f, 0.7) + drafts[t] - _soft(drafts[t], 1)
        ),
        "Restore Detail": lambda video: np.array(list(restore_detail(clip, video))),
    }


def label_masks(clip: Clip, k: int) -> Array | None:
    """Returns [T,H,W] bool, or None if the object is plain or its label turns away at once."""
    assert clip.photo is not None
    inset = distance_to(clip.labels != clip.scene.numbers[k])
    radius = LABEL_RADIUS * float(inset.max())
    detail = np.abs(clip.photo - _soft(clip.photo, 1.5)).mean(axis=2)
    detail = cv2.blur(detail, (int(1.5 * radius) | 1,) * 2) * (inset > radius + 2)
    if detail.max() < LEAST_DETAIL:
        return None
    middle = np.array(np.unravel_index(detail.argmax(), detail.shape))[::-1] + 0.5
    tracer, masks = Tracer(clip), np.zeros((clip.frames, *detail.shape), bool)
    for t in range(1, clip.frames):
        points, pixels = tracer.passes.view(t).points_shown(np.arange(len(clip.moves)) == k)
        sources = tracer.photo.locate(points)[0]
        hits = tracer.photo.first_hit(sources)
        seen = (hits.body == k) & tracer.photo.faces_camera(points)
        masks[t].ravel()[pixels] = seen & (length(sources - middle) < radius)
    masks[masks.sum(axis=(1, 2)) < LEAST_SHOWN * np.pi * radius**2] = False
    return masks if (masks[1:] & masks[:-1].any(axis=(1, 2), keepdims=True)).any() else None


def carried(masks: Array, spoilt: Degraded) -> Array:
    """Returns masks [T,H,W] bool of the clean video in the degraded one."""
    return np.array([at_pixels(m, at + 0.5) for m, at in zip(masks, spoilt.places, strict=True)])


def earlier_places(clip: Clip, spoilt: Degraded) -> list[Array]:
    """Returns for each frame [H,W,2] where the frame before has its pixels."""
    tracer, grid, places = Tracer(clip), own_places(clip.size), []
    for t, own in enumerate(spoilt.places):
        clean = looked_up(tracer.at(t).before - grid, own) + own
        places.append(clean - looked_up(spoilt.places[max(t - 1, 0)] - grid, clean, True))
    return places


def errors(
    video: Array, meant: Array, earlier: list[Array], regions: Iterable[Array]
) -> list[float]:
    """Returns for each region [T,H,W] the mean error in levels, and its change along the tracks."""
    wrong = video - meant.astype(np.float32)
    change = np.array(
        [wrong[t] - looked_up(wrong[t - 1], earlier[t], True) for t in range(1, len(video))]
    )
    found = []
    for masks in regions:
        twice = masks[1:] & masks[:-1].any(axis=(1, 2), keepdims=True)
        found += [float(np.abs(wrong[masks]).mean()), float(np.abs(change[twice]).mean())]
    return found


def scores(case: Case) -> dict[tuple[str, str], list[float]]:
    """Returns `MEASURES` for each spoil and method. It is empty if the object has no label."""
    clip, other = (replace(each, cameras=each.cameras[:FRAMES]) for each in (case.clip, case.other))
    found: dict[tuple[str, str], list[float]] = {}
    if (labels := label_masks(clip, case.pushed)) is None:
        return {}
    numbers, tried = clip.scene.numbers[clip.moves].tolist(), methods(clip)
    covered = np.array(list(Passes(clip).masks(numbers)))
    behind = np.array([~grown(each | covered[0], 4) for each in covered])
    for spoil, options in SPOILS.items():
        spoilt = degraded(case.videos[RIGHT][:FRAMES], seeded(case.name, spoil), **options)
        regions, earlier = (
            [carried(each, spoilt) for each in (labels, behind)],
            earlier_places(clip, spoilt),
        )
        for name, method in tried.items():
            found[spoil, name] = errors(method(spoilt.video), spoilt.meant, earlier, regions)
    # The object is not where the draft has it, so there is nothing to gain, and much to spoil.
    spoilt = degraded(case.videos[OTHER][:FRAMES], seeded(case.name, OTHER), grain=0)
    apart = carried(covered ^ np.array(list(Passes(other).masks(numbers))), spoilt)
    for name, method in tried.items():
        wrong = np.abs(method(spoilt.video)[apart] - spoilt.meant[apart].astype(np.float32))
        found[OTHER, name] = [float(wrong.mean())]
    return found


def print_scores(part: str, results: list[dict[tuple[str, str], list[float]]]) -> None:
    """Each figure is the mean over the photos of a ratio to the video as it came."""
    rows = []
    for spoil, name in (key for key in results[0] if key[1] != UNTOUCHED):
        ratios = np.array(
            [np.divide(each[spoil, name], each[spoil, UNTOUCHED]) for each in results]
        )
        cells = [f"{each:.2f}" for each in ratios.mean(axis=0)]
        if spoil == OTHER:
            cells += [""] * (len(MEASURES) + 1)
        else:
            cells += [str((ratios[:, 0] <= 0.5).sum()), str((ratios[:, 1] > 1).sum())]
        rows.append([spoil, name, *cells])
    counts = "Labels halved", "Labels that flicker more"
    print_table([f"{len(results)} {part} photos", "Method", *MEASURES, *counts], rows)


def main(folder: Path, parts: list[str]) -> None:
    for part in parts:
        print_scores(part, list(filter(None, map(scores, cases(folder, part)))))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["tuning", "held-out"])
