"""Follows every object of a clip through a video."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..common import Array, length
from .expectation import Expectation
from .matching import Sighting
from .registration import Registered
from .search import UNOBSERVED, Observation, observe

UNSEEN, UNSEEN_IF_HIDDEN = 0.58, 0.7
"""A frame in which an object is not seen has this score, which a sighting must beat.

The second holds where the object should not show anyway.
"""
OFFSET_COST, JUMP_COST = 0.03, 0.15
"""A path loses these times log2(1 + sizes), for lying off and for a jump from frame to frame.

A jump is measured in the object's longest simulated step, if that is more than its size.
"""


@dataclass(frozen=True, eq=False)
class Paths:
    """The K objects in the S frames of a video that were compared.

    Attributes:
        frames: [S] those frames' numbers in the video.
        matrices: [S,2,3] from the silhouettes' pixels to shares of the video's picture.
        places, homes: [S,K,3] as in `Silhouettes`, at these frames.
        found: [S,K,2] each centre in the video, or NaN.
        scores: [S,K] how well it matched there, up to 1.
        due, leftovers, arrivals: [S,K] as in `Observation`.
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


def follow_objects(expected: Expectation, views: Iterable[Registered], pace: float) -> Paths:
    """`pace` is the clip's frames for each frame of the video."""
    own = expected.silhouettes
    frames, matrices = [], []
    seen: list[list[Observation]] = []
    for view in views:
        frames.append(view.frame)
        matrices.append(view.matrix)
        last = seen[-1] if seen else [UNOBSERVED] * len(own.numbers)
        seen.append([observe(expected, view, k, each) for k, each in enumerate(last)])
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


def _likeliest_path(way: Sequence[Observation], places: Array) -> list[Sighting]:
    """Chooses one sighting in each frame, or one with a centre of NaN (Viterbi's algorithm).

    An object moves smoothly if it keeps either its place or its offset from the simulated one.
    """
    nowhere = np.full(2, np.nan)
    choices = [
        [*each.sightings, Sighting(nowhere, UNSEEN if each.due else UNSEEN_IF_HIDDEN)]
        for each in way
    ]
    fastest = np.nan_to_num(length(np.diff(places[:, :2], axis=0))).max(initial=0)
    totals, steps = np.zeros(1), list[Array]()
    before = before_offsets = nowhere[None]
    for sightings, place in zip(choices, places, strict=True):
        centres = np.array([each.centre for each in sightings])
        offsets = centres - place[:2]
        jumps = np.fmin(
            length(centres[:, None] - before), length(offsets[:, None] - before_offsets)
        )
        jumps = np.nan_to_num(np.log2(1 + jumps / max(place[2], fastest)))
        off = np.nan_to_num(np.log2(1 + length(offsets) / place[2]))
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
