"""Writes the motion videos, and names them as the authors' training lists do."""

from collections.abc import Mapping
from pathlib import Path

from ..common import Array, Progress, cancellable, no_progress
from ..motion.markers import marker_updates
from ..motion.visibility import Tracks
from .mp4 import SMALL, write_updates


def write_stream(
    path: Path,
    name: str,
    tracks: Tracks,
    size: tuple[int, int],
    fps: float,
    options: Mapping[str, str] = SMALL,
    progress: Progress = no_progress,
) -> dict[str, Array]:
    """Writes a motion video, and gives that stream's arrays for tracks.npz."""
    write_updates(path, cancellable(marker_updates(tracks, size), progress), size, fps, options)
    return {
        f"{name}_xy": tracks.xy,
        f"{name}_shown": tracks.shown,
        f"{name}_object": tracks.objects,
    }


def list_entry(folder: str, video: str, caption: str) -> dict[str, str]:
    """A clip and its two streams, as the authors' list of training clips names them."""
    return {
        "file_path": f"{folder}/{video}",
        "text": caption,
        "type": "video",
        "control_file_path": f"{folder}/visible.mp4",
        "control_file_path_2": f"{folder}/emergent.mp4",
    }
