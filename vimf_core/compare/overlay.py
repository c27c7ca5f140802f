"""Draws on a video where each object should be, and where it was seen."""

from collections.abc import Iterator

import numpy as np

from ..common import Array, circle
from ..geometry.camera import fitted_size
from ..lazy_imports import cv2
from .check import Check
from .findings import Fault
from .following import at_frames
from .pairing import Video
from .resizing import resized

type Colour = tuple[int, int, int]

LONG_SIDE = 640
"""An overlay is no larger than this."""
GREEN, RED, AMBER, WHITE = (70, 230, 110), (255, 70, 60), (255, 190, 40), (255, 255, 255)
FONT_SCALE, LINE_HEIGHT, DOT = 0.45, 18, 3
FRACTION_BITS = 3
"""OpenCV draws between pixels, from whole numbers of which this many bits lie after the point."""
FAR_OFF = 1e4


def overlay_size(video: Video) -> tuple[int, int]:
    """Returns an even width and height, as H.264 needs."""
    width, height = fitted_size(video[0].shape[1], video[0].shape[0], LONG_SIDE)
    return width + width % 2, height + height % 2


def overlay_frames(check: Check, video: Video) -> Iterator[Array]:
    """Yields [h,w,3] uint8 for each frame of the video.

    Each object that should move or has a fault gets its simulated outline, green while it is there
    and red while it is not. A white trail is its simulated way, and an amber one its way in the
    video. An amber ring marks what it left where it started.
    """
    own, paths, size = check.expected.silhouettes, check.paths, overlay_size(video)
    shown = [k for k, each in enumerate(check.findings) if own.moves[k] or each.fault]
    frames = np.arange(len(video))
    steps = np.interp(frames, paths.frames, np.arange(len(paths.frames)))
    matrices = at_frames(paths.matrices, steps) * np.reshape(size, (2, 1))
    places, homes = (
        at_frames(each, frames * check.pairing.pace) for each in (own.places, own.homes)
    )
    seen = {k: _seen_way(check, k, places[:, k, :2], steps) for k in shown}
    lines = _caption(check, shown, size[1] // (3 * LINE_HEIGHT))
    for t, matrix in enumerate(matrices):
        picture = resized(video[t], size).copy()
        labels = own.labels[min(round(t * check.pairing.pace), len(own.labels) - 1)]
        for k in shown:
            finding = check.findings[k]
            colour = RED if finding.wrong[round(steps[t])] else GREEN
            mask = (labels == own.numbers[k]).view(np.uint8)
            for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
                _draw(picture, np.vstack([outline[:, 0], outline[0]]) + 0.5, matrix, colour, 2)
            _draw(picture, places[: t + 1, k, :2], matrix, WHITE)
            _draw(picture, seen[k][: t + 1], matrix, AMBER)
            _draw(picture, seen[k][[t, t]], matrix, AMBER, 2 * DOT)
            if t and finding.fault in (Fault.LEFT_A_COPY, Fault.STAYED_PUT):
                ring = homes[t, k, :2] + homes[t, k, 2] / 2 * circle(48)[np.arange(49) % 48]
                _draw(picture, ring, matrix, AMBER, 2)
        _write(picture, lines)
        yield picture


def _seen_way(check: Check, k: int, places: Array, steps: Array) -> Array:
    """Returns centres [T,2]. Between two compared frames, the offset changes evenly."""
    offsets = check.findings[k].centres - check.paths.places[:, k, :2]
    return np.asarray(places + at_frames(offsets, steps))


def _caption(check: Check, shown: list[int], most: int) -> list[tuple[str, Colour]]:
    """Returns the verdict, and a line for each of the objects with the worst faults."""
    lines = [(check.summary, GREEN if check.followed else RED)]
    faulty = [k for k in shown if check.findings[k].fault]
    for k in sorted(faulty, key=lambda k: -(check.findings[k].error or 0))[: max(most - 1, 0)]:
        lines.append((f"{check.expected.silhouettes.numbers[k]}: {check.findings[k].fault}", WHITE))
    return lines


def _draw(picture: Array, points: Array, matrix: Array, colour: Colour, width: int = 1) -> None:
    """Draws a line through points [N,2], with gaps where they are NaN."""
    pixels = np.clip(points @ matrix[:, :2].T + matrix[:, 2] - 0.5, -FAR_OFF, FAR_OFF)
    pieces = np.stack([pixels[:-1], pixels[1:]], axis=1)
    pieces = np.rint(pieces[np.isfinite(pieces).all(axis=(1, 2))] * 2**FRACTION_BITS)
    cv2.polylines(
        picture, list(pieces.astype(np.int32)), False, colour, width, cv2.LINE_AA, FRACTION_BITS
    )


def _write(picture: Array, lines: list[tuple[str, Colour]]) -> None:
    for row, (text, colour) in enumerate(lines):
        (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, FONT_SCALE, 1)
        picture[row * LINE_HEIGHT : (row + 1) * LINE_HEIGHT, : width + 8] //= 4
        corner = 4, (row + 1) * LINE_HEIGHT - 5
        cv2.putText(
            picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, FONT_SCALE, colour, 1, cv2.LINE_AA
        )
