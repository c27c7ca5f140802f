"""Checks a video file against a run's folder, and writes the overlay."""

from pathlib import Path
from typing import Any

from ..common import InputError
from ..compare.check import check_video
from ..compare.overlay import LONG_SIDE, overlay_frames, overlay_size
from ..compare.pairing import most_frames
from ..compare.reading import read_frames
from ..scene.files import replacing
from .mp4 import write_mp4
from .ownership import OUTPUTS, SILHOUETTES
from .stored_run import read_expectation


def check_file(video: Path, folder: Path, overlay: Path | None = None) -> dict[str, Any]:
    """Returns the report of `vimf check`. `folder` is what `run_shot` wrote."""
    kept = {path.resolve() for path in (video, *(folder / name for name in OUTPUTS))}
    if overlay and (overlay.resolve() in kept or overlay.is_dir() or overlay.suffix != ".mp4"):
        raise InputError(
            f"The overlay cannot be {overlay}; name an .mp4 file that is neither the video nor one "
            "of the run's."
        )
    expected = read_expectation(folder)
    long_side = max(*expected.silhouettes.size, LONG_SIDE if overlay else 0)
    frames, fps = read_frames(video, long_side, most_frames(expected.length))
    check = check_video(expected, frames, fps)
    if overlay:
        overlay.parent.mkdir(parents=True, exist_ok=True)
        with replacing(overlay) as temporary:
            rate = fps or expected.fps
            write_mp4(temporary, overlay_frames(check, frames), overlay_size(frames), rate)
    report = check.report()
    if not (folder / SILHOUETTES).is_file():
        report["notes"].append(
            f"The run has no {SILHOUETTES}, so rough outlines were taken from its tracks; run the "
            "shot again for exact ones."
        )
    return report
