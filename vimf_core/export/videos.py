"""Writes what `vimf run` draws: the draft and both motion videos, side by side on two threads."""

from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from PIL import Image

from ..common import Progress, no_progress, one_blas_thread
from ..compare.silhouettes import silhouettes_of
from ..lift.check_picture import check_picture
from ..lift.placement.overlap import with_supports
from ..motion.draft import draft_frames
from ..motion.tracks import emergent_tracks, visible_tracks
from ..render.parallel import frames_at_once
from ..render.passes import Passes
from ..scene.clip import Clip
from .mp4 import QUICK, write_mp4
from .ownership import SILHOUETTES
from .stored_run import write_silhouettes
from .streams import write_stream

Timer = Callable[[str], AbstractContextManager[None]]


@one_blas_thread()
def write_videos(
    clip: Clip, paths: Mapping[str, Path], timed: Timer, meanwhile: Callable[[], None]
) -> None:
    """The streams are written during `meanwhile` and the draft's set-up, which take one core."""
    if frames_at_once(clip.size) == 1:
        meanwhile()
        _write_streams_and_pictures(clip, paths, timed, no_progress)
        _write_draft(clip, paths, timed)
        return
    over = Event()

    def unless_over(share: float) -> None:
        if over.is_set():
            raise CancelledError

    with ThreadPoolExecutor(1) as beside:
        streams = beside.submit(_write_streams_and_pictures, clip, paths, timed, unless_over)
        try:
            meanwhile()
            _write_draft(clip, paths, timed)
            streams.result()
        finally:
            over.set()


def _write_draft(clip: Clip, paths: Mapping[str, Path], timed: Timer) -> None:
    with timed("draft"):
        write_mp4(paths["draft.mp4"], draft_frames(clip), clip.size, clip.fps, QUICK)


def _write_streams_and_pictures(
    clip: Clip, paths: Mapping[str, Path], timed: Timer, progress: Progress
) -> None:
    arrays: dict[str, Any] = {}
    for stream, choose in (("visible", visible_tracks), ("emergent", emergent_tracks)):
        with timed(stream):
            path, tracks = paths[f"{stream}.mp4"], choose(clip, progress)
            arrays |= write_stream(path, stream, tracks, clip.size, clip.fps, QUICK, progress)
    np.savez(paths["tracks.npz"], **arrays)
    write_silhouettes(silhouettes_of(clip, progress), paths[SILHOUETTES])
    Image.fromarray(Passes(clip).labels(0)).save(paths["labels.png"], compress_level=1)
    picture = Image.fromarray(check_picture(with_supports(clip.scene)))
    picture.save(paths["check.png"], compress_level=1)
