"""Follows every object of a clip through a video."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..common import Array, length
from ..render.inpainting import smooth_fill
from ..render.windows import grown
from .expectation import RIM, Expectation
from .matching import Look, Sighting, sightings_anywhere, sightings_near
from .opacity import VISIBLE, opacity
from .registration import Registered
from .silhouettes import disc_diameter

WELL_SHOWN = 0.55
"""An object shows well if what is seen of it is this share of its size across."""
LEAST_PIXELS = 3.0
"""It must also be this many pixels across."""
LEAST_CONTRAST = 8.0
"""And it must differ from what is behind it by this many levels, in the root mean square."""
SURE, CERTAIN = 0.85, 0.9
"""After a sighting with the first score no other look is tried, and after the second no place."""
TRUSTED = 0.3
"""A sighting within this many sizes of the simulated place needs no further evidence."""
CLEAR, DOUBT = 0.5, 0.3
"""Any other loses up to the second of its score, if its opacity is under the first."""
UNSEEN, UNSEEN_IF_HIDDEN = 0.58, 0.7
"""A frame in which an object is not seen has this score, which a sighting must beat.

The second holds where the object should not show anyway.
"""
OFFSET_COST, JUMP_COST = 0.03, 0.15
"""A path loses these times log2(1 + sizes), for lying off and for a jump from frame to frame."""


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
    frames, matrices = [], []
    seen: list[list[_Observation]] = []
    for view in views:
        frames.append(view.frame)
        matrices.append(view.matrix)
        last = seen[-1] if seen else [_Observation(False, [])] * len(own.numbers)
        seen.append([_observe(expected, view, k, shown[:, k], each) for k, each in enumerate(last)])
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


def _observe(expected: Expectation, view: Registered, k: int, shown: Array, last: _Observation) -> _Observation:
    """`shown` [S] is how much of the object each draft shows, and `last` the frame before."""
    moves, now = expected.silhouettes.moves[k], _look(expected, view.index, k)
    well = np.flatnonzero(shown >= WELL_SHOWN)
    if not len(well):
        return _Observation(False, [])
    empty = _without(expected, now, k)
    due = view.index in well and _stands_out(now, empty, view.shown)
    found = []
    if shown[view.index]:
        near = sightings_near(view.picture, empty, now, now.place[:2])
        found = [_confirmed(each, view, empty, now, now.place) for each in near]
    # It may have turned as in the simulation, or not at all.
    step = now.place[:2] - _look(expected, max(view.index - 1, 0), k).place[:2]
    nearest = well[np.abs(well - view.index).argmin()]
    for index in dict.fromkeys((nearest, well[0]) if moves else (nearest,) * due):
        if any(each.score >= SURE for each in found):
            break
        look = _look(expected, index, k)
        for centre in _guesses(view, empty, look, last, step):
            near = sightings_near(view.picture, empty, look, centre)[:1]
            found += [_confirmed(each, view, empty, look, now.place) for each in near]
            if near and found[-1].score >= CERTAIN:
                break
    if not (moves and shown[0]):
        return _Observation(due, found)
    return _Observation(due, found, *_opacities(expected, view, k, now, empty))


def _guesses(
    view: Registered, empty: Array, look: Look, last: _Observation, step: Array
) -> Iterator[Array]:
    """Yields centres [2] to look near: first the last one after the simulated `step` [2]."""
    if last.sightings:
        yield max(last.sightings, key=lambda each: each.score).centre + np.nan_to_num(step)
    for rough in sightings_anywhere(view.picture, empty, look):
        yield rough.centre


def _confirmed(
    seen: Sighting, view: Registered, empty: Array, look: Look, place: Array
) -> Sighting:
    """Doubts a sighting away from the object's `place` [3] that lacks the object's edges.

    A shadow, or the background that a model invents, may well have its colour.
    """
    if length(seen.centre - place[:2]) < TRUSTED * look.place[2]:
        return seen
    there = opacity(view.picture, empty, look, np.append(seen.centre, look.place[2]), ~view.shown)
    lacking = float(np.clip(np.nan_to_num(1 - there / CLEAR, nan=1), 0, 1))
    return seen._replace(score=seen.score - DOUBT * lacking)


def _opacities(
    expected: Expectation, view: Registered, k: int, now: Look, empty: Array
) -> tuple[float, float]:
    """Returns the object's opacity where it started and, if it is there, where it should be."""
    own, start = expected.silhouettes, _look(expected, 0, k)
    home = own.homes[expected.frames[view.index], k]
    if np.isnan(home).any():
        return np.nan, np.nan
    # What hardly leaves its place, as in a spin, can only be told by how it looks there.
    leaves = (length(own.places[:, k, :2] - own.homes[:, k, :2]) > TRUSTED * home[2]).any()
    ignored = (expected.moving[view.index] & (leaves | ~now.mask)) | ~view.shown
    leftover = opacity(view.picture, now.colours, start, home, ignored)
    if not (leftover > VISIBLE and now.mask.any() and np.isfinite(now.place).all()):
        return leftover, np.nan
    return leftover, opacity(view.picture, empty, now, now.place, start.mask | ~view.shown)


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
    choices = [[*each.sightings, Sighting(nowhere, UNSEEN if each.due else UNSEEN_IF_HIDDEN)] for each in way]
    totals, steps = np.zeros(1), []
    before = before_offsets = nowhere[None]
    for sightings, place in zip(choices, places, strict=True):
        centres = np.array([each.centre for each in sightings])
        offsets = centres - place[:2]
        jumps = np.fmin(
            length(centres[:, None] - before), length(offsets[:, None] - before_offsets)
        )
        jumps, off = (
            np.nan_to_num(np.log2(1 + each / place[2]))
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
