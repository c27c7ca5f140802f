"""Follows every object of a clip through a video."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..common import Array, length
from ..render.inpainting import smooth_fill
from ..render.windows import grown
from .expectation import RIM, Expectation
from .matching import SURE, Look, Sighting, sightings_anywhere, sightings_near
from .opacity import VISIBLE, opacity
from .registration import Registered
from .silhouettes import disc_diameter

WELL_SHOWN = 0.55
"""An object shows well if what is seen of it is this share of its size across."""
LEAST_PIXELS = 3.0
"""It must also be this many pixels across."""
LEAST_CONTRAST = 8.0
"""And it must differ from what is behind it by this many levels, in the root mean square."""
UNSEEN = 0.55
"""A frame in which an object is not seen has this score, which a sighting must beat."""
OFFSET_COST, JUMP_COST = 0.03, 0.15
"""A path loses these for each size that it lies off, and that it jumps from frame to frame."""
MAX_COSTED = 2.0
"""Neither counts more than this many sizes."""


@dataclass(frozen=True, eq=False)
class Paths:
    """The K objects in the S frames of a video that were compared.

    Attributes:
        frames: [S] those frames' numbers in the video.
        matrices: [S,2,3] from the silhouettes' pixels to shares of the video's picture.
        places, homes: [S,K,3] as in `Silhouettes`, at these frames.
        due: [S,K] bool, where the object should be plain to see.
        found: [S,K,2] its centre in the video, or NaN.
        scores: [S,K] how well it matched there, up to 1.
        leftovers: [S,K] its opacity where it started, or NaN while that cannot be told.
        arrivals: [S,K] the same where it should be, measured only if something is left over.
    """

    frames: Array
    matrices: Array
    places: Array
    homes: Array
    due: Array
    found: Array
    scores: Array
    leftovers: Array
    arrivals: Array


class _Observation(NamedTuple):
    """One object in one frame, with the meanings that `Paths` gives."""

    due: bool
    sightings: list[Sighting]
    leftover: float = np.nan
    arrival: float = np.nan


def follow_objects(expected: Expectation, views: Iterable[Registered], pace: float) -> Paths:
    """`pace` is the clip's frames for each frame of the video."""
    own = expected.silhouettes
    shown = _shown_shares(expected)
    frames, matrices, seen = [], [], []
    for view in views:
        frames.append(view.frame)
        matrices.append(view.matrix)
        seen.append([_observe(expected, view, k, shown[:, k]) for k in range(len(own.numbers))])
    places, homes = (at_frames(each, pace * np.array(frames)) for each in (own.places, own.homes))
    due, leftovers, arrivals = (
        np.array([[getattr(each, name) for each in row] for row in seen])
        for name in ("due", "leftover", "arrival")
    )
    ways = [_likeliest_path(way, places[:, k]) for k, way in enumerate(zip(*seen, strict=True))]
    found = np.array([[each.centre for each in way] for way in ways]).swapaxes(0, 1)
    scores = np.array([[each.score for each in way] for way in ways]).T
    return Paths(
        np.array(frames), np.array(matrices), places, homes, due, found, scores, leftovers, arrivals
    )


def at_frames(values: Array, frames: Array) -> Array:
    """Returns values [T,...] at frames [S] that need not be whole, held after the last."""
    frames = np.minimum(frames, len(values) - 1)
    before, after = np.floor(frames).astype(int), np.ceil(frames).astype(int)
    share = (frames - before).reshape(-1, *[1] * (values.ndim - 1))
    return np.asarray(values[before] + share * (values[after] - values[before]))


def _shown_shares(expected: Expectation) -> Array:
    """Returns [S,K] how far across each object's pixels are in each draft, over its size."""
    own, frames = expected.silhouettes, expected.frames
    areas = np.array([np.bincount(own.labels[t].ravel(), minlength=256) for t in frames])
    across = disc_diameter(areas[:, own.numbers])
    return np.nan_to_num(across / own.places[frames, :, 2]) * (across >= LEAST_PIXELS)


def _look(expected: Expectation, index: int, k: int) -> Look:
    own, frame = expected.silhouettes, expected.frames[index]
    return Look(expected.drafts[index], own.labels[frame] == own.numbers[k], own.places[frame, k])


def _observe(expected: Expectation, view: Registered, k: int, shown: Array) -> _Observation:
    """`shown` [S] is how much of the object each draft shows."""
    own, now = expected.silhouettes, _look(expected, view.index, k)
    well = np.flatnonzero(shown >= WELL_SHOWN)
    if not len(well):
        return _Observation(False, [])
    empty = _without(expected, now, k)
    due = view.index in well and _stands_out(now, empty, view.shown)
    found = sightings_near(view.picture, empty, now, now.place[:2]) if shown[view.index] else []
    leftover = arrival = np.nan
    frame, start = expected.frames[view.index], _look(expected, 0, k)
    if own.moves[k] and shown[0] and np.isfinite(home := own.homes[frame, k]).all():
        ignored = (expected.moving[view.index] & ~now.mask) | ~view.shown
        leftover = opacity(view.picture, now.colours, start, home, ignored)
        if leftover > VISIBLE and shown[view.index]:
            arrival = opacity(view.picture, empty, now, now.place, start.mask | ~view.shown)
    if (due or own.moves[k]) and not any(each.score >= SURE for each in found):
        look = _look(expected, int(well[np.abs(well - view.index).argmin()]), k)
        for rough in sightings_anywhere(view.picture, empty, look):
            found += sightings_near(view.picture, empty, look, rough.centre)[:1]
    return _Observation(due, found, leftover, arrival)


def _without(expected: Expectation, look: Look, k: int) -> Array:
    """Returns [h,w,3] uint8 a draft without one object."""
    hole = grown(look.mask, RIM)
    if expected.plate is None or not expected.silhouettes.moves[k]:
        return smooth_fill(look.colours, hole)
    empty = look.colours.copy()
    empty[hole] = expected.plate[hole]
    return empty


def _stands_out(look: Look, empty: Array, shown: Array) -> bool:
    change = (look.colours[look.mask] - empty[look.mask].astype(np.float32))[shown[look.mask]]
    return bool(np.square(change).sum() > LEAST_CONTRAST**2 * 3 * np.count_nonzero(look.mask))


def _likeliest_path(way: Sequence[_Observation], places: Array) -> list[Sighting]:
    """Chooses one sighting in each frame, or one with a centre of NaN (Viterbi's algorithm).

    An object moves smoothly if it keeps either its place or its offset from the simulated one.
    """
    nowhere = np.full(2, np.nan)
    choices = [[*each.sightings, Sighting(nowhere, UNSEEN if each.due else SURE)] for each in way]
    totals, steps = np.zeros(1), []
    before = before_offsets = nowhere[None]
    for sightings, place in zip(choices, places, strict=True):
        centres = np.array([each.centre for each in sightings])
        offsets = centres - place[:2]
        jumps = np.fmin(
            length(centres[:, None] - before), length(offsets[:, None] - before_offsets)
        )
        jumps, off = (
            np.nan_to_num(np.minimum(each / place[2], MAX_COSTED))
            for each in (jumps, length(offsets))
        )
        # Coming into sight or going out of it counts as a jump of one size.
        jumps[-1, :-1] = jumps[:-1, -1] = bool(steps)
        ways = totals - JUMP_COST * jumps
        steps.append(ways.argmax(axis=1))
        totals = ways.max(axis=1) + [each.score for each in sightings] - OFFSET_COST * off
        before, before_offsets = centres, offsets
    choice, path = int(totals.argmax()), []
    for sightings, step in zip(choices[::-1], steps[::-1], strict=True):
        path.append(sightings[choice])
        choice = step[choice]
    return path[::-1]
