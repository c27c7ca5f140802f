"""Tracks points by OpenCV's DIS optical flow, checked backward and against each point's patch."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ...common import Array, length
from ...geometry.camera import inside
from ...lazy_imports import cv2
from ..tracks import pixel_grid
from .patches import Patches, appearance
from .sampling import sample

ROUND_TRIP = 0.7
"""The flow there and back may miss its start by this many pixels."""
FOLLOWED, REIDENTIFIED, CERTAIN = 1.3, 0.8, 0.4
"""A patch may have this mismatch if its point passes that check, was hidden, or fails it."""
STALE = 0.6
"""A followed point gets a new patch once its mismatch is over this."""
HUE_DRIFT = 10.0
"""A point's hue may never differ from its first by more than this, even as its patch is renewed."""
SQUEEZED = 0.7
"""A surface that has shrunk by e to this power is turning away, and its points would pile up."""
GRACE = 1
"""A point that fails its checks still follows the flow for this many frames."""
MOVING_DISTANCE = 3.0
"""A point that has gone this many pixels against the camera is on something that moves."""
LOOKS_AHEAD = 8
NEIGHBOURS, NEIGHBOUR_DISTANCE, MAX_LOST_FRAMES = 5, 30.0, 30
"""A lost point goes with so many others, within so many pixels, for at most so many frames."""
PINNED_SHARE = 0.5
"""A point is pinned if it looks the same in its place in this share of the later frames."""
MOTION_DECAY = 0.8
"""The own motion of a point that is not moving shrinks by this factor in each frame."""
HUE_WEIGHT = 1.5
"""In the search for neighbours, a unit of hue counts as this many pixels."""
ROUND_TRIP_SHARE = 0.1
"""The flow there and back may also miss its start by this share of its length."""
MAX_STRETCH = 0.3
"""A surface that has grown counts as grown by at most e to this power."""
RANSAC_PIXELS, CAMERA_BLUR = 0.5, 1.5
"""A camera's homography has inliers within this many pixels, and is checked under this blur."""
CAMERA_GAIN = 0.9
"""The camera has moved only if its homography leaves less than this share of the difference."""


@dataclass
class _Points:
    """Holds the state of N tracked points.

    Attributes:
        xy: [N,2] where each last showed, since carried by the camera.
        predicted: [N,2] the same, since carried by the flow or the neighbours.
        own_motion: [N,2] pixels gone against the camera; small amounts fade.
        hues: [N,2] as at the start.
        squeezed: [N] the logarithm of how much the surface has shrunk.
        missed: [N] frames since it showed.
        pinned: [N] bool, never takes the flow.
    """

    xy: Array
    predicted: Array
    own_motion: Array
    hues: Array
    squeezed: Array
    missed: Array
    pinned: Array


class FlowTracker:
    """Moves each point with the flow or, while it is hidden, with the camera or its neighbours."""

    def __init__(self, frames: Array) -> None:
        """Starts at the first of the frames [T,H,W,3] uint8."""
        self._frames, self._frame, self._size = frames, 0, (frames.shape[2], frames.shape[1])
        self._flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        self._flow.setFinestScale(0)
        self._flow.setPatchStride(5)
        self._flow.setPatchSize(8)
        self._flow.setGradientDescentIterations(10)
        self._flow.setVariationalRefinementIterations(5)
        self._flow.setVariationalRefinementAlpha(80)
        self._picture = appearance(frames[0])
        later = np.linspace(0, len(frames) - 1, LOOKS_AHEAD + 1).round().astype(int)
        self._later = {frame: appearance(frames[frame]) for frame in later[1:]}
        self._points, self._patches = self._new(np.zeros((0, 2), np.float32))

    def add(self, xy: Array) -> None:
        points, patches = self._new(xy)
        both = zip(vars(self._points).values(), vars(points).values(), strict=True)
        self._points = _Points(*map(np.concatenate, both))
        self._patches = Patches(*map(np.concatenate, zip(self._patches, patches, strict=True)))

    def _new(self, xy: Array) -> tuple[_Points, Patches]:
        patches, none = Patches.at(self._picture, xy), np.zeros(len(xy))
        # Flow spills from moving things over a plain background. What looks the same in its place
        # for most of the clip, and at the end, is safe from that.
        same = [
            patches.compare(picture, xy)[0] < FOLLOWED
            for frame, picture in self._later.items()
            if frame > self._frame
        ]
        pinned = same[-1] & (np.mean(same, axis=0) >= PINNED_SHARE) if same else none > 0
        hues = sample(self._picture, xy)[:, 1:]
        return _Points(xy, xy, 0 * xy, hues, none, none, pinned), patches

    def advance(self) -> tuple[Array, Array]:
        self._frame += 1
        points, pair = self._points, self._frames[self._frame - 1 : self._frame + 1]
        before, after = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in pair)
        start = points.predicted.copy()
        forward = self._flow.calc(before, after, None)
        self._picture = appearance(pair[1])
        flowing = self._with_flow(forward, self._flow.calc(after, before, None))
        carried = _with_camera(points.xy, forward, before, after)

        flows, xy = np.isfinite(flowing), carried.copy()
        rest = np.flatnonzero(
            ~flows & inside(xy, self._size) & (length(points.own_motion) < MOVING_DISTANCE)
        )
        settled, mismatch = self._patches.select(rest).settle(self._picture, xy[rest])
        pinned, shown = points.pinned[rest], flows.copy()
        shown[rest] = mismatch < np.where(pinned, FOLLOWED, REIDENTIFIED)
        xy[rest] = np.where((shown[rest] & ~pinned)[:, None], settled, xy[rest])

        xy[flows] = points.predicted[flows]
        points.own_motion[flows] += (xy - carried)[flows]
        points.own_motion[length(points.own_motion) < MOVING_DISTANCE] *= MOTION_DECAY
        stale = np.flatnonzero(flows & (flowing > STALE))
        for part, new in zip(self._patches, Patches.at(self._picture, xy[stale]), strict=True):
            part[stale] = new
        shown &= inside(xy, self._size)
        back = self._with_neighbours(xy, shown, start)
        xy[back], shown[back] = points.predicted[back], True
        points.xy, points.predicted[shown] = xy, xy[shown]
        points.missed = np.where(shown, 0, points.missed + 1)
        return xy, shown

    def _with_neighbours(self, xy: Array, shown: Array, start: Array) -> Array:
        """Moves lost points as those of their hue close by, and gives the ones known again [M].

        All were at `start` [N,2], and those now `shown` [N] are at `xy` [N,2].
        """
        points = self._points
        moving = length(points.own_motion) >= MOVING_DISTANCE
        lost = np.flatnonzero(
            moving & ~shown & (points.squeezed < SQUEEZED) & (points.missed < MAX_LOST_FRAMES)
        )
        guides = np.flatnonzero(moving & shown & (points.missed == 0))
        if len(guides) < NEIGHBOURS:
            return lost[:0]
        kinds = np.hstack([start, HUE_WEIGHT * points.hues])
        apart, nearest = KDTree(kinds[guides]).query(kinds[lost], NEIGHBOURS)
        close = apart[:, -1] < NEIGHBOUR_DISTANCE
        points.missed[lost[~close]] = MAX_LOST_FRAMES
        lost, nearest = lost[close], guides[nearest[close]]
        guess = start[lost] + np.median((xy - start)[nearest], axis=1)
        settled, mismatch = self._patches.select(lost).settle(self._picture, guess)
        known = (mismatch < FOLLOWED) & inside(settled, self._size)
        known &= length(sample(self._picture, settled)[:, 1:] - points.hues[lost]) < HUE_DRIFT
        points.predicted[lost] = np.where(known[:, None], settled, guess)
        return lost[known]

    def _with_flow(self, forward: Array, backward: Array) -> Array:
        """Moves `predicted` by flows [H,W,2], and returns the mismatch [N]; inf if it fails."""
        points, mismatch = self._points, np.full(len(self._points.xy), np.inf)
        free = np.flatnonzero(~points.pinned & (points.missed <= GRACE))
        start = points.predicted[free]
        step = sample(forward, start)
        returns = length(
            step + sample(backward, start + step)
        ) < ROUND_TRIP + ROUND_TRIP_SHARE * length(step)
        end, found = self._patches.select(free).settle(self._picture, start + step)
        squeezed = (points.squeezed[free] - sample(_spreading(forward), start)).clip(-MAX_STRETCH)
        points.predicted[free], points.squeezed[free] = end, squeezed
        passes = (found < np.where(returns, FOLLOWED, CERTAIN)) & (squeezed < SQUEEZED)
        passes &= length(sample(self._picture, end)[:, 1:] - points.hues[free]) < HUE_DRIFT
        mismatch[free[passes]] = found[passes]
        return mismatch


def _spreading(flow: Array) -> Array:
    """Returns the divergence [H,W] of a flow [H,W,2], the share by which an area grows."""
    flow = cv2.blur(flow, (5, 5))
    return (cv2.Sobel(flow[..., 0], -1, 1, 0) + cv2.Sobel(flow[..., 1], -1, 0, 1)) / 8


def _with_camera(xy: Array, flow: Array, before: Array, after: Array) -> Array:
    """Moves pixels [N,2] by the homography that fits most of the flow [H,W,2] of two frames."""
    size = before.shape[::-1]
    grid = pixel_grid(size, min(max(size) / 32, min(size) / 4)).astype(np.float32)
    turn = cv2.findHomography(grid, grid + sample(flow, grid), cv2.RANSAC, RANSAC_PIXELS)[0]
    if turn is None:
        return xy.copy()
    before, after = (
        cv2.GaussianBlur(each.astype(np.float32), (0, 0), CAMERA_BLUR) for each in (before, after)
    )
    grid = pixel_grid(size, max(size) / 128).astype(np.float32)
    still, moved = (
        np.abs(sample(after, places) - sample(before, grid)).clip(0, 2).mean()
        for places in (grid, cv2.perspectiveTransform(grid[None], turn)[0])
    )
    return cv2.perspectiveTransform(xy[None], turn)[0] if moved < CAMERA_GAIN * still else xy.copy()
