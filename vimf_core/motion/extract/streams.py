"""Finds the paper's two streams: a grid followed from frame 0, and points that it cannot see."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ...common import Array, Progress, length, one_blas_thread
from ...geometry.camera import inside
from ...geometry.frame import at_pixels
from ...lazy_imports import cv2
from ..tracks import BACKGROUND_DEPTH, EMERGENT_SPACING, MAX_EMERGENT, pixel_grid, visible_grid
from ..visibility import Tracks
from .viewpoint import Viewpoint

TRACKED_AREA = 960 * 544
"""Larger frames are tracked at about this many pixels."""
DENSE_SPACING = 4.5
"""Further points of frame 0, this many pixels apart, only tell where its surfaces have gone."""
BEHIND = 1.04
"""A candidate is hidden in frame 0 when it lies this many times as far as what shows there."""
SHORTEST = 3
"""An emergent point must show in this many frames, unless the clip ends first."""
MOVING = 0.012
"""A point strays when it is this share of the frame's long side from where it would have stayed."""
CLEAR, WIDE_OPEN = 6.0, 16.0
"""A still and a moving candidate must keep these many pixels from frame 0's points, on average."""
CUT_SHARE = 0.4
"""If under this share of the points survives a frame, the clip may have a cut there."""
MIN_SPACING = 0.8
"""A new candidate keeps this share of the grid's spacing from the other candidates."""
VACATED_SHARE = 0.5
"""A place has been vacated if over this share of the nearest points of frame 0 moves."""
REFERENCE_SIDE = 640
"""`WIDE_OPEN` grows in proportion for frames that are longer than this many pixels."""


class Tracker(Protocol):
    """Follows points through the frames in order, from frame 0."""

    def add(self, xy: Array) -> None:
        """Starts points at pixels [n,2] float32 of the current frame."""

    def advance(self) -> tuple[Array, Array]:
        """Goes on a frame. For all points so far: their pixels [N,2], and whether they show [N]."""


class Streams(NamedTuple):
    """Holds both streams.

    In `Tracks.objects`, 1 is whatever moves against the background. Depth has no unit.
    """

    visible: Tracks
    emergent: Tracks

    @property
    def notes(self) -> list[str]:
        """A warning, if most points vanish at once."""
        counts = self.visible.shown.sum(axis=1) + self.emergent.shown.sum(axis=1)
        stay = sum((each.shown[1:] & each.shown[:-1]).sum(axis=1) for each in self)
        breaks = np.flatnonzero(stay < CUT_SHARE * counts[:-1]) + 1
        return [
            f"Most points are lost at frame {frame}; if that is a cut, end the clip before it."
            for frame in breaks[:1]
        ]


@one_blas_thread()
def find_streams(
    frames: Array, depth: Array | None, new_tracker: Callable[[Array], Tracker], progress: Progress
) -> Streams:
    """Tracks both streams through frames [T,H,W,3] uint8.

    Their depth [T,h,w] is optional, and NaN where it has holes.
    """
    size = frames.shape[2], frames.shape[1]
    full, grid = np.array(size), visible_grid(size)
    width, height = np.rint(full * min(np.sqrt(TRACKED_AREA / full.prod()), 1)).astype(int).tolist()
    scale = (full / (width, height)).astype(np.float32)
    if (scale > 1).any():
        small = np.empty((len(frames), height, width, 3), np.uint8)
        for frame, out in zip(frames, small, strict=True):
            progress(0)
            cv2.resize(frame, (width, height), out, interpolation=cv2.INTER_AREA)
        frames = small
    search = _Search(frames, depth, new_tracker(frames), max(EMERGENT_SPACING / scale[0], 4))
    search.start(np.vstack([grid / scale, pixel_grid((width, height), DENSE_SPACING)]))
    for frame in range(1, len(frames)):
        progress(frame / len(frames))
        search.advance()
    emergent = np.sort(np.random.default_rng(0).permutation(search.emergent())[:MAX_EMERGENT])
    streams = (search.tracks(points) for points in (np.arange(len(grid)), emergent))
    return Streams(*(replace(each, xy=each.xy * scale) for each in streams))


class _Search:
    """Follows all points, and starts a candidate wherever a frame shows none.

    A place is x, y and inverse depth, of which frame 0's median is 1.
    """

    def __init__(
        self, frames: Array, depth: Array | None, tracker: Tracker, spacing: float
    ) -> None:
        self._frames, self._tracker, self._spacing = len(frames), tracker, spacing
        self._size = frames.shape[2], frames.shape[1]
        self._depth, self._unit = depth, 1 if depth is None else np.nanmedian(depth[0])
        self._viewpoint = Viewpoint(self._size)
        self._grid = pixel_grid(self._size, spacing)
        self._history: list[tuple[Array, Array]] = []
        self._in_first = np.zeros((0, 3))
        self._births = np.zeros(0, int)
        # Sums over the frames in which each point shows.
        self._showings, self._strays, self._gaps = np.zeros((3, 0))

    def start(self, xy: Array) -> None:
        self._history.append((np.zeros((0, 3), np.float32), np.zeros(0, bool)))
        self._add(xy, np.zeros(len(xy)))

    def advance(self) -> None:
        frame, first = len(self._history), self._births == 0
        xy, shown = self._tracker.advance()
        places = self._places(frame, xy)
        self._history.append((places, shown))
        still = shown & ~self._moves
        self._viewpoint.fit(places[still], self._in_first[still])
        away = length((self._viewpoint.to_first(places) - self._in_first)[:, :2])
        away[np.isnan(self._in_first[:, 2])] = 0
        gaps = self._distances(xy[shown & first])
        self._showings += shown
        self._strays += shown & (away > MOVING * max(self._size))
        self._gaps += shown * at_pixels(gaps, xy)

        free = at_pixels(gaps, self._grid) > DENSE_SPACING
        free &= (
            at_pixels(self._distances(xy[shown & ~first]), self._grid) > MIN_SPACING * self._spacing
        )
        # Water or smoke is new in every frame, and would add points without end.
        room = round(MAX_EMERGENT * (1 + 3 * frame / self._frames)) - (~first).sum()
        new = np.random.default_rng(frame).permutation(self._grid[free])[:room]
        self._add(new, at_pixels(gaps, new))

    def emergent(self) -> Array:
        """Returns the candidates [N] that frame 0 does not see, by where they would be in it."""
        xy, nearness, first = self._in_first[:, :2], self._in_first[:, 2], self._births == 0
        unseen = ~inside(xy, self._size)
        if self._depth is not None:
            # Depth's edges are never exact, so a candidate has to be behind all that is close by.
            front = self._places(0, pixel_grid(self._size, 1))[:, 2].reshape(self._size[::-1])
            unseen |= nearness * BEHIND < at_pixels(
                ndimage.minimum_filter(np.nan_to_num(front), 3), xy
            )
        gaps, moves = self._gaps / self._showings, self._moves
        # Without depth, what stays is behind whatever was there and has moved off.
        neighbours = KDTree(self._history[0][0][:, :2]).query(np.nan_to_num(xy), 5)[1]
        unseen |= ~moves & (moves[neighbours].mean(axis=1) > VACATED_SHARE) & (gaps > CLEAR)
        # A side that turns into view is behind nothing of frame 0, but none of its points go there.
        unseen |= moves & (gaps > WIDE_OPEN * max(*self._size, REFERENCE_SIDE) / REFERENCE_SIDE)
        lasts = self._showings >= np.minimum(SHORTEST, self._frames - self._births)
        return np.flatnonzero(unseen & lasts & ~first)

    def tracks(self, points: Array) -> Tracks:
        """Returns the tracks of the sorted points [N].

        Before its birth a point waits where it is born.
        """
        births, moves = self._births[points], self._moves[points]
        places = np.zeros((self._frames, len(points), 3), np.float32)
        shown = np.zeros(places.shape[:2], bool)
        for frame, (known, showing) in enumerate(self._history):
            born = points[: np.searchsorted(points, len(known))]
            places[frame, : len(born)], shown[frame, : len(born)] = known[born], showing[born]
        early = np.arange(self._frames)[:, None] < births
        places = np.where(early[..., None], places[births, np.arange(len(points))], places)
        nearness: Array = places[..., 2]
        if self._depth is None:
            nearness = nearness / np.where(moves, 1, np.float32(BACKGROUND_DEPTH))
        depth = 1 / np.nan_to_num(nearness, nan=float(np.nanmin(nearness, initial=1)))
        return Tracks(places[..., :2], depth.astype(np.float32), shown, moves.astype(int), births)

    @property
    def _moves(self) -> Array:
        return 4 * self._strays >= self._showings

    def _add(self, xy: Array, gaps: Array) -> None:
        frame, ones = len(self._history) - 1, np.ones(len(xy), int)
        places, (known, shown) = self._places(frame, xy), self._history[-1]
        self._tracker.add(places[:, :2])
        self._history[-1] = np.vstack([known, places]), np.append(shown, ones > 0)
        # Where depth has a hole, the usual depth is a better guess at the place than none.
        in_first = self._viewpoint.to_first(np.nan_to_num(places, nan=1))
        self._in_first = np.vstack([self._in_first, in_first + 0 * places])
        self._births = np.append(self._births, frame * ones)
        self._showings, self._strays, self._gaps = np.hstack(
            [(self._showings, self._strays, self._gaps), (ones, 0 * ones, gaps)]
        )

    def _places(self, frame: int, xy: Array) -> Array:
        """Adds the inverse depth to pixels [N,2], giving places [N,3] float32."""
        nearness = np.ones(len(xy))
        if self._depth is not None:
            scale = np.divide(self._depth.shape[:0:-1], self._size)
            nearness = self._unit / at_pixels(self._depth[frame], xy * scale)
        return np.column_stack([xy, nearness]).astype(np.float32)

    def _distances(self, xy: Array) -> Array:
        """Returns each pixel's distance [H,W] to the nearest of the pixels [N,2]."""
        free = np.ones(self._size[::-1], np.uint8)
        free[xy[:, 1].astype(int), xy[:, 0].astype(int)] = 0
        return cv2.distanceTransform(free, cv2.DIST_L2, 3).clip(0, max(self._size))
