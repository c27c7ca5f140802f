"""Finds which frames and pixels of a video belong to which of its clip."""

from typing import NamedTuple, Protocol

import numpy as np

from ..common import Array, InputError
from ..geometry.aspect import aspect_error
from ..geometry.camera import fitted_size
from ..lazy_imports import cv2
from .expectation import Expectation
from .resizing import resized

MAX_PADDING = 16
"""Going from one model's grid of lengths to another's adds or cuts at most this many frames."""
MAX_RETIMING = 4
"""A video of the same span has at most this many times as many frames as its clip, or as few."""
DURATION_TOLERANCE = 0.1
"""The duration of a file of the same span differs from the clip's by at most this share."""
MAX_ASPECT_ERROR = 0.2
"""Snapping to another model's grid of sizes changes the aspect by less than this share."""
SAME_ASPECT = SAME_RATE = 0.003
THUMBNAIL = 192
"""Framings and timings are tried on pictures with this long side."""


class Video(Protocol):
    """Frames [H,W,3] uint8, such as a list of them or an array [T,H,W,3]."""

    def __len__(self) -> int: ...

    def __getitem__(self, frame: int, /) -> Array: ...


class Pairing(NamedTuple):
    """How a video lies on its clip.

    Attributes:
        pace: the clip's frames for each frame of the video.
        box: [4] the video's left, top, right and bottom, as shares of the clip's picture.
        likeness: the correlation of the two first frames, from -1 to 1.
        notes: a sentence for each thing that had to be assumed.
    """

    pace: float
    box: Array
    likeness: float
    notes: tuple[str, ...]


def paired(expected: Expectation, video: Video, fps: float | None = None) -> Pairing:
    """Refuses a video that cannot belong to the clip. `fps` is the video's, if that is known."""
    paces = _paces(expected, len(video), fps)
    height, width = video[0].shape[:2]
    if aspect_error((width, height), expected.size) > MAX_ASPECT_ERROR:
        raise InputError(
            f"The video is {width}x{height} and the clip is {expected.size[0]}x{expected.size[1]}, "
            "so they cannot show the same view; give the video that was made from this clip, "
            "without cropping or turning it."
        )
    likeness, box = _framing(expected, video[0])
    pace = paces[0]
    if len(paces) > 1:
        pace = min(paces, key=lambda each: _mismatch(expected, video, each, box))
    notes = []
    if len(video) != expected.length:
        how = "frame for frame" if pace == 1 else "to span the same motion"
        notes.append(
            f"The video has {len(video)} frames and the clip {expected.length}; they were taken "
            f"{how}."
        )
    return Pairing(pace, box, likeness, tuple(notes))


def most_frames(length: int) -> int:
    """Returns the length of the longest video that can belong to a clip of this length."""
    return max(MAX_RETIMING * length, length + MAX_PADDING)


def frame_pairs(expected: Expectation, length: int, pace: float) -> list[tuple[int, int]]:
    """Returns the index of each draft that a video of this length reaches, and its frame there."""
    nearest: dict[int, int] = {}
    for index, frame in enumerate(expected.frames):
        own = round(frame / pace)
        if own < length and abs(own * pace - frame) <= expected.frames.step / 2:
            nearest.setdefault(own, index)
    return [(index, own) for own, index in nearest.items()]


def onto_clip(frame: Array, box: Array, size: tuple[int, int]) -> tuple[Array, Array]:
    """Returns a frame at the scale of a clip of this size, and the matrix [2,3] to its pixels.

    The matrix takes the clip's pixels to the returned frame's, with centres at whole numbers.
    """
    corner, sides = box[:2] * size, (box[2:] - box[:2]) * size
    width, height = np.rint(sides).astype(int).tolist()
    scale = np.divide((width, height), sides)
    return resized(frame, (width, height)), np.column_stack(
        [np.diag(scale), (0.5 - corner) * scale - 0.5]
    )


def looked_through(picture: Array, matrix: Array, size: tuple[int, int]) -> Array:
    """Returns the picture of this size whose pixels lie where a matrix [2,3] takes them."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, matrix, size, None, flags, cv2.BORDER_REPLICATE))


def _paces(expected: Expectation, length: int, fps: float | None) -> list[float]:
    """A video is either the clip with a few frames more or fewer, or its span at another rate."""
    own = expected.length
    if own < 2:
        raise InputError("The clip has one frame, and so no motion to compare; raise 'frames'.")
    if length == own:
        return [1.0]
    paces = [1.0] if abs(length - own) <= MAX_PADDING and 2 * length > own else []
    if paces and fps and abs(fps / expected.fps - 1) < SAME_RATE:
        return paces
    pace = (own - 1) / max(length - 1, 1)
    same_span = fps is None or abs(pace * fps / expected.fps - 1) <= DURATION_TOLERANCE
    if length > 1 and same_span and 1 / MAX_RETIMING <= pace <= MAX_RETIMING:
        paces.append(pace)
    if not paces:
        rate = f" at {fps:.4g} fps" if fps else ""
        raise InputError(
            f"The video has {length} frame{'s' * (length != 1)}{rate} and the clip has {own} at "
            f"{expected.fps:.4g} fps, so they cannot show the same motion; give the whole video "
            "that was made from this clip, or give the clip the video's length."
        )
    return paces


def _framing(expected: Expectation, first: Array) -> tuple[float, Array]:
    """Returns the likeness and the box. Another aspect was stretched, cropped or extended."""
    size = fitted_size(*expected.silhouettes.size, THUMBNAIL)
    draft = _grey(resized(expected.drafts[0], size))
    whole = np.array([0.0, 0.0, 1.0, 1.0])
    found = [(float(_correlations(draft, _grey(resized(first, size)))[0, 0]), whole)]
    if aspect_error(first.shape[1::-1], expected.size) > SAME_ASPECT:
        shape = np.divide(first.shape[1::-1], expected.size)
        for shares in (shape / shape.max(), shape / shape.min()):
            width, height = np.rint(shares * size).astype(int).tolist()
            own, inside = _grey(resized(first, (width, height))), shares.prod() < 1
            scores = _correlations(draft, own) if inside else _correlations(own, draft)
            _, best, _, place = cv2.minMaxLoc(scores)
            corner = np.divide(place, size) * (1 if inside else -1)
            found.append((best, np.concatenate([corner, corner + shares])))
    return max(found, key=lambda each: each[0])


def _mismatch(expected: Expectation, video: Video, pace: float, box: Array) -> float:
    """Returns the mean difference in levels between the two videos' changes since frame 0."""
    size, differences = fitted_size(*expected.silhouettes.size, THUMBNAIL), []
    for index, frame in frame_pairs(expected, len(video), pace):
        own = looked_through(*onto_clip(video[frame], box, size), size)
        differences.append(own.astype(np.float32) - resized(expected.drafts[index], size))
    return float(np.mean([np.square(each - differences[0]).mean() for each in differences]))


def _grey(picture: Array) -> Array:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))


def _correlations(picture: Array, part: Array) -> Array:
    scores = cv2.matchTemplate(picture, part, cv2.TM_CCOEFF_NORMED)
    return np.asarray(scores * (np.ptp(part) > 0))
