"""Puts the photo's fine detail back on a generated video.

The draft is the photo, carried along the exact surface tracks. Each of its frames is laid on the
video's by optical flow. Its finest bands then replace the video's, in the video's light, wherever
the photo shows that surface and the coarser bands agree.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..common import Array, InputError, Progress, no_progress
from ..geometry.camera import fitted_size
from ..lazy_imports import cv2
from ..motion.draft import draft_frames
from ..render.background import looked_up
from ..scene.clip import Clip
from .agreement import agreement, blurred, flow_to, laid
from .blur import shutter_deg, softnesses
from .expectation import expectation_of
from .pairing import Video, looked_through, onto_clip, paired
from .resizing import resized, resized_clip
from .sources import Sources, Tracer, own_places

ANALYSIS_SIDE = 640
"""Flow and agreement are worked out on pictures with at most this long side."""
SMALLEST_SIDE = 32
CROSSOVER = 1.8
"""Detail is what a Gaussian of this sigma removes, in the pixels of those pictures."""
FEATHER = 2
"""It fades out over so many of them toward what is left alone."""
RESPONSE, MAX_LAG = 0.25, 3.0
"""A surface's weight goes this share of the way to its new value in a frame, but it is never more
than the second times that, so that nothing shows through what suddenly covers it."""


def restore_detail(
    clip: Clip, video: Video, strength: float = 1, progress: Progress = no_progress
) -> Iterator[Array]:
    """Yields a frame [H,W,3] uint8 for each of the video's, at its size.

    `strength` is from 0 to 1. `progress` is only called, with 0, while the photo is prepared.
    """
    if clip.photo is None:
        raise InputError("This clip has no photo to take detail from; make its scene with Lift3D.")
    if not 0 <= strength <= 1:
        raise InputError(f"The strength is {strength}; give 0 to 1.")
    pairing = paired(expectation_of(clip, progress), video)
    size = video[0].shape[1], video[0].shape[0]
    if min(fitted_size(*size, ANALYSIS_SIDE)) < SMALLEST_SIDE:
        raise InputError(
            f"At {size[0]}x{size[1]} the video is too small or too narrow to take detail; give one "
            f"with at least {SMALLEST_SIDE} pixels on each side."
        )
    frames = np.rint(np.arange(len(video)) * pairing.pace).astype(int).clip(0, clip.frames - 1)
    timed = replace(
        clip, fps=clip.fps / pairing.pace, cameras=tuple(clip.cameras[t] for t in frames)
    )
    restorer = _Restorer(timed, video, pairing.box, strength, progress)
    drafts = draft_frames(restorer.clip, progress)
    return (restorer.restored(t, video[t], draft) for t, draft in enumerate(drafts))


class _Restorer:
    """Takes a video's frames in order, and carries the flow and the weights through them."""

    def __init__(
        self, clip: Clip, video: Video, box: Array, strength: float, progress: Progress
    ) -> None:
        size = video[0].shape[1], video[0].shape[0]
        self.size, self.small, self.strength = size, fitted_size(*size, ANALYSIS_SIDE), strength
        self.box, self.scale = box, size[0] / self.small[0]
        small = resized_clip(clip, self._whole(self.small))

        def frame_at(frame: int) -> Array:
            return looked_through(*onto_clip(video[frame], box, small.size), small.size)

        self.tracer = Tracer(small)
        self.softnesses = softnesses(small, frame_at, progress)
        shutter = shutter_deg(small, frame_at, self.softnesses[1])
        self.clip = replace(resized_clip(clip, self._whole(size)), shutter_deg=shutter)
        self.grid, self.small_grid = own_places(size), own_places(self.small)
        self.flow = np.zeros_like(self.small_grid)
        self.weight: Array | None = None
        # Where the video has more pixels than the photo, its finest detail has no rival.
        magnified = self.clip.size[0] / (clip.crop[2] - clip.crop[0])
        self.finest = min(np.sqrt(max(magnified**2 - 1, 0)) / 3, CROSSOVER * self.scale)

    def restored(self, frame: int, picture: Array, whole_draft: Array) -> Array:
        own, draft = picture.astype(np.float32), self._framed(whole_draft, self.size)
        small = resized(own, self.small), resized(draft, self.small).astype(np.float32)
        softness = self.softnesses[frame > 0]
        gain, weight = self._compared(small[0], blurred(small[1], softness), self.tracer.at(frame))
        places = self.grid + resized(self.flow * np.float32(self.scale), self.size)
        sharp = laid(draft, places).astype(np.float32)
        crossover = CROSSOVER * self.scale
        detail = sharp - blurred(sharp, float(np.hypot(crossover, softness * self.scale)))
        replaced = blurred(own, self.finest) - blurred(own, crossover)
        change = detail * resized(gain, self.size) - replaced
        own += change * resized(cv2.merge([weight * self.strength] * 3), self.size)
        return np.asarray(cv2.add(own, 0, dtype=cv2.CV_8U))

    def _compared(self, own: Array, soft: Array, sources: Sources) -> tuple[Array, Array]:
        """Updates the flow, and returns the gain [h,w,3] and the weight [h,w] of the detail.

        `soft` is the draft, as soft as the video's `own` frame.
        """
        photographed = self._framed(sources.photographed, self.small, cv2.BORDER_CONSTANT)
        before = self.small_grid + self._framed(sources.before - self.tracer.grid, self.small)
        self.flow = flow_to(own, soft, self.small_grid, looked_up(self.flow, before, True))
        places = self.small_grid + self.flow
        gain, weight = agreement(own, np.maximum(laid(soft, places), 0))
        if self.weight is not None:
            earlier = looked_up(self.weight, before, True)
            weight = np.minimum(earlier + RESPONSE * (weight - earlier), MAX_LAG * weight)
        self.weight = weight
        weight = weight * cv2.remap(photographed, places, None, cv2.INTER_LINEAR)
        square = (FEATHER + 1,) * 2
        return gain, cv2.blur(cv2.erode(weight, np.ones(square, np.uint8)), square)

    def _whole(self, size: tuple[int, int]) -> tuple[int, int]:
        """Returns the clip's width and height at the scale of a video of this size."""
        width, height = np.rint(size / (self.box[2:] - self.box[:2])).astype(int).tolist()
        return width, height

    def _framed(self, picture: Array, size: tuple[int, int], border: int | None = None) -> Array:
        """Cuts or extends a picture of the whole clip to what a video of this size shows."""
        if picture.shape[1::-1] == size:
            return picture
        shift = np.column_stack([np.eye(2), -np.rint(self.box[:2] * picture.shape[1::-1])])
        border = cv2.BORDER_REPLICATE if border is None else border
        return np.asarray(cv2.warpAffine(picture, shift, size, None, cv2.INTER_NEAREST, border))
