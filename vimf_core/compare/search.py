"""Searches one frame for one object, and weighs what it finds."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from ..common import Array, length
from ..geometry.frame import at_pixels
from ..lazy_imports import cv2
from ..render.windows import bounds, grown
from .expectation import RIM, Expectation, roughly_filled
from .matching import Look, Sighting, sightings_anywhere, sightings_near
from .opacity import VISIBLE, opacity
from .registration import Registered

WELL_SHOWN = 0.55
"""An object shows well if what is seen of it is this share of its size across."""
LEAST_CONTRAST = 8.0
"""It must also differ from what is behind it by this many levels, in the root mean square."""
SURE = 0.85
"""A sighting with this score ends the search."""
ZOOM_STEP, MAX_ZOOM = 1.25, 2.5
"""An object that strays in depth may change its size by these factors, in a frame and in all."""
TRUSTED = 0.3
"""A sighting within this many sizes of the simulated place needs no further evidence."""
PLAUSIBLE, RIVAL_COST = 0.55, 0.15
"""If such a one has the first score, those elsewhere lose the second."""
ZOOM_COST = 0.08
"""A sighting at twice or half the size loses this."""
CLEAR, DOUBT = 0.5, 0.3
"""A sighting elsewhere loses up to the second, if its opacity is under the first."""
REPAINTED, MOSTLY = 4, 0.6
"""It loses most if this share of it lies where the draft is so many levels off the photo."""


class Observation(NamedTuple):
    """One object in one frame.

    Attributes:
        due: it should be plain to see.
        leftover: its opacity where it started, or NaN if that cannot be told.
        arrival: the same where it should be, measured only if something is left over.
    """

    due: bool
    sightings: list[Sighting]
    leftover: float = np.nan
    arrival: float = np.nan


UNOBSERVED = Observation(False, [])


def observe(expected: Expectation, view: Registered, k: int, last: Observation) -> Observation:
    """Looks for object `k`. `last` is what the frame before showed of it."""
    shown = expected.shown[:, k]
    if not len(well := np.flatnonzero(shown >= WELL_SHOWN)):
        return UNOBSERVED
    search, moves = _Search(expected, view, k), expected.silhouettes.moves[k]
    due = view.sample in well and search.stands_out()
    found = search.at_its_place() if shown[view.sample] else []
    if (due or moves) and not any(each.score >= SURE for each in found):
        # It may have turned as in the simulation, or not at all.
        nearest = well[np.abs(well - view.sample).argmin()]
        looks = list(map(search.look, dict.fromkeys((nearest, well[0] if moves else nearest))))
        rival = any(each.score > PLAUSIBLE and search.trusted(each) for each in found)
        found += search.elsewhere(looks[::-1] if last.leftover > VISIBLE else looks, last, rival)
    return Observation(due, found, *(search.opacities() if moves and shown[0] else ()))


class _Search:
    def __init__(self, expected: Expectation, view: Registered, k: int) -> None:
        self.expected, self.view, self.k = expected, view, k
        self.now = self.look(view.sample)
        hole = grown(self.now.mask, RIM)
        if expected.plate is None or not expected.silhouettes.moves[k]:
            self.empty = roughly_filled(self.now.colours, hole)
        else:
            self.empty = cv2.copyTo(expected.plate, hole.view(np.uint8), self.now.colours.copy())

    def look(self, index: int) -> Look:
        own, frame = self.expected.silhouettes, self.expected.frames[index]
        mask = own.labels[frame] == own.numbers[self.k]
        return Look(self.expected.drafts[index], mask, own.places[frame, self.k])

    def stands_out(self) -> bool:
        """Tells whether the draft shows the object clearly, where the video reaches."""
        inside = (self.now.mask & self.view.shown).view(np.uint8)
        change = cv2.norm(self.now.colours, self.empty, cv2.NORM_L2SQR, inside)
        return bool(change > LEAST_CONTRAST**2 * 3 * np.count_nonzero(self.now.mask))

    def at_its_place(self) -> list[Sighting]:
        found = sightings_near(self.view.picture, self.empty, self.now, self.now.place[:2])
        sure = [each for each in found if each.score >= SURE and self.trusted(each)]
        return sure or [self._weighed(each, self.now) for each in found]

    def elsewhere(self, looks: list[Look], last: Observation, rival: bool) -> list[Sighting]:
        """`rival` tells that the object may well be at its simulated place after all."""
        found: list[Sighting] = []
        for centre, look in self._guesses(looks, last):
            cost = RIVAL_COST * rival + ZOOM_COST * abs(np.log2(look.zoom))
            for seen in sightings_near(self.view.picture, self.empty, look, centre)[:1]:
                found.append(self._weighed(seen._replace(score=seen.score - cost), look))
                if found[-1].score + cost >= SURE:
                    return found
        return found

    def opacities(self) -> tuple[float, float]:
        """Returns its opacity where it started and, if it is there, where it should be."""
        own, view, now, start = self.expected.silhouettes, self.view, self.now, self.look(0)
        home = own.homes[self.expected.frames[view.sample], self.k]
        if np.isnan(home).any():
            return np.nan, np.nan
        # What hardly leaves its place, as in a spin, can only be told by how it looks there.
        leaves = (length((own.places - own.homes)[:, self.k, :2]) > TRUSTED * home[2]).any()
        ignored = (self.expected.moving[view.sample] & (leaves | ~now.mask)) | ~view.shown
        leftover = opacity(view.picture, now.colours, start, home, ignored)
        if not (leftover > VISIBLE and self.expected.shown[view.sample, self.k]):
            return leftover, np.nan
        return leftover, opacity(view.picture, self.empty, now, now.place, start.mask | ~view.shown)

    def _guesses(self, looks: list[Look], last: Observation) -> Iterator[tuple[Array, Look]]:
        """Yields a centre [2] to look near, and a look. The first go on from the last frame."""
        seen = max(last.sightings, key=lambda each: each.score, default=None)
        if seen and seen.score > PLAUSIBLE:
            step = self.now.place - self.look(max(self.view.sample - 1, 0)).place
            if last.leftover > VISIBLE:
                step = np.zeros(2)
            for factor, look in product((1, 1 / ZOOM_STEP, ZOOM_STEP), looks):
                if 1 / MAX_ZOOM < (zoom := factor * seen.size / look.place[2]) < MAX_ZOOM:
                    yield seen.centre + np.nan_to_num(step[:2]), look._replace(zoom=zoom)
        for look in looks:
            for rough in sightings_anywhere(self.view.picture, self.empty, look):
                yield rough.centre, look

    def trusted(self, seen: Sighting) -> bool:
        return bool(length(seen.centre - self.now.place[:2]) < TRUSTED * self.now.place[2])

    def _weighed(self, seen: Sighting, look: Look) -> Sighting:
        """Doubts a sighting that lacks the object's edges, where the background is made up.

        What a model invents there differs from the draft, and may well have the object's colour.
        """
        if (
            seen.score < PLAUSIBLE
            or self.trusted(seen)
            or not (suspect := self._made_up_share(seen, look))
        ):
            return seen
        place = np.append(seen.centre, seen.size)
        there = opacity(self.view.picture, self.empty, look, place, ~self.view.shown)
        lacking = float(np.clip(np.nan_to_num(1 - there / CLEAR, nan=1), 0, 1))
        return seen._replace(score=seen.score - DOUBT * lacking * min(suspect / MOSTLY, 1))

    def _made_up_share(self, seen: Sighting, look: Look) -> float:
        if self.expected.plate is None:
            return 1.0
        window = bounds(look.mask, 0)
        pixels = np.argwhere(look.mask[window])[:, ::-1] + (window[1].start, window[0].start)
        covered = seen.centre + look.zoom * (pixels - look.place[:2])
        return float(at_pixels(self._made_up, covered).mean())

    @cached_property
    def _made_up(self) -> Array:
        change = cv2.cvtColor(cv2.absdiff(self.empty, self.expected.drafts[0]), cv2.COLOR_RGB2GRAY)
        return np.asarray((change > REPAINTED) | self.expected.covered[0])
