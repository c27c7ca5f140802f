"""Holds what a video that follows the simulation would show."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np

from ..common import Array, Progress, cancellable, no_progress
from ..motion.draft import draft_frames
from ..render.inpainting import smooth_fill
from ..render.windows import grown
from ..scene.clip import Clip
from .resizing import resized_clip
from .silhouettes import Silhouettes, silhouettes_of

MAX_STEPS = 32
"""Of a longer clip only every second frame is compared, or third, and so on."""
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
    def moving(self) -> Array:
        """[S,h,w] bool, on the objects that move."""
        own = self.silhouettes
        return np.isin(np.arange(256), own.numbers[own.moves])[own.labels[self.frames]]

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
        return smooth_fill(plate, self.covered.all(axis=0))


def compared_frames(length: int) -> range:
    return range(0, length, max(ceil((length - 1) / MAX_STEPS), 1))


def expectation_of(clip: Clip, progress: Progress = no_progress) -> Expectation:
    """`progress` is only called with 0."""
    silhouettes, step = silhouettes_of(clip, progress), compared_frames(clip.frames).step
    few = replace(
        resized_clip(clip, silhouettes.size).every(step), shutter_deg=clip.shutter_deg / step
    )
    drafts = np.array(list(cancellable(draft_frames(few, progress), progress)))
    names = tuple(body.spec.name for body in clip.scene.bodies)
    return Expectation(silhouettes, drafts, names, clip.size, clip.fps)
