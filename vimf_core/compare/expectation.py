"""Holds what a video that follows the simulation would show."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from ..common import Array, Progress, cancellable, no_progress
from ..geometry.camera import fitted_size
from ..lazy_imports import cv2
from ..motion.draft import draft_frames
from ..render.windows import bounds, grown, nearest_values
from ..scene.clip import Clip
from .resizing import resized, resized_clip, thinned_clip
from .silhouettes import Silhouettes, disc_diameter, silhouettes_of

MAX_STEPS = 24
"""Of a longer clip only every second frame is compared, or third, and so on."""
LEAST_PIXELS = 3.0
"""What shows of an object counts if it is this many pixels across."""
FILL_SIDE = 24
"""A hole is filled on a picture with this long side."""
RIM = 2
"""An object's colours reach this many pixels past its silhouette."""


@dataclass(frozen=True, eq=False)
class Expectation:
    """One clip, ready to be compared with any number of videos.

    Attributes:
        drafts: [S,h,w,3] uint8, the draft at `frames`, as large as the silhouettes.
        names: what the user calls each object, if anything.
        size: the clip's own width and height.
    """

    silhouettes: Silhouettes
    drafts: Array
    names: tuple[str | None, ...]
    size: tuple[int, int]
    fps: float

    @property
    def length(self) -> int:
        return len(self.silhouettes.labels)

    @property
    def frames(self) -> range:
        """The S frames of the clip that are compared."""
        return compared_frames(self.length)

    @cached_property
    def shown(self) -> Array:
        """[S,K] how far across the pixels of each object are, as a share of its size."""
        own, count = self.silhouettes, self.silhouettes.numbers.max() + 1
        areas = np.array([np.bincount(own.labels[t].ravel(), minlength=count) for t in self.frames])
        across = disc_diameter(areas[:, own.numbers])
        return np.nan_to_num(across / own.places[self.frames, :, 2]) * (across >= LEAST_PIXELS)

    @cached_property
    def moving(self) -> Array:
        """[S,h,w] bool, on the objects that move."""
        own = self.silhouettes
        return np.isin(own.labels[self.frames], own.numbers[own.moves], kind="table")

    @cached_property
    def covered(self) -> Array:
        """[S,h,w] bool, on those and right beside them."""
        return np.array([grown(each, RIM) for each in self.moving])

    @cached_property
    def plate(self) -> Array | None:
        """[h,w,3] uint8, what the draft shows behind what moves; None if the camera moves."""
        if np.ptp(np.nan_to_num(self.silhouettes.homes), axis=0).any():
            return None
        # The last frame that shows a pixel has the least of the object's old shadow in it.
        plate = self.drafts[0].copy()
        for draft, covered in zip(self.drafts, self.covered, strict=True):
            np.copyto(plate, draft, where=~covered[..., None])
        return roughly_filled(plate, self.covered.all(axis=0))


def roughly_filled(picture: Array, hole: Array) -> Array:
    """Returns a picture [h,w,3] uint8 with the colours around a hole [h,w] bool spread into it.

    This is needed for each object in each frame, where the draft's own fills would be too slow.
    """
    filled, window = picture.copy(), bounds(hole, 2 * RIM)
    if hole.any():
        sides, known = hole[window].shape[::-1], ~hole[window]
        layer = np.dstack([picture[window] * known[..., None], known]).astype(np.float32)
        small = resized(layer, fitted_size(sides[0], sides[1], FILL_SIDE))
        colours = small[..., :3] / np.maximum(small[..., 3:], 1e-6)
        spread = cv2.blur(nearest_values(colours, small[..., 3] > 0), (5, 5))
        np.copyto(filled[window], resized(spread, sides), "unsafe", ~known[..., None])
    return filled


def compared_frames(length: int) -> range:
    return range(0, length, max(ceil((length - 1) / MAX_STEPS), 1))


def expectation_of(clip: Clip, progress: Progress = no_progress) -> Expectation:
    """`progress` is only called with 0."""
    silhouettes, step = silhouettes_of(clip, progress), compared_frames(clip.frames).step
    few = thinned_clip(resized_clip(clip, silhouettes.size), step)
    drafts = np.array(list(cancellable(draft_frames(few, progress), progress)))
    names = tuple(body.spec.name for body in clip.scene.bodies)
    return Expectation(silhouettes, drafts, names, clip.size, clip.fps)
