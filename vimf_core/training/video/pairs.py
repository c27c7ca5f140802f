"""Writes simulated clips with their exact motion videos, for `vimf train-video`."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from ...common import InputError
from ...export.folder_lock import locked_folder
from ...export.mp4 import write_mp4
from ...export.streams import list_entry, write_stream
from ...motion.tracks import emergent_tracks, visible_tracks
from ...scene.files import replacing
from ...scene.spec import parse_json
from .filming import Films
from .settings import PairSettings, check_same_run

METADATA = "metadata.json"
_SETTINGS = "pairs.json"
_CAPTION = "caption.txt"
"""This file is written last, so it marks a clip as complete."""
_films = cache(Films)


def write_pairs(settings: PairSettings, folder: Path, report: Callable[[str], None]) -> Path:
    """Returns the metadata file. Clips that an earlier run finished are kept."""
    entries = []
    with locked_folder(folder):
        _claim(folder, settings)
        try:
            for entry in _entries(settings, folder):
                entries.append(entry)
                if len(entries) % max(settings.count // 100, 1) == 0:
                    report(f"{len(entries)} of {settings.count} clips")
        finally:
            if entries:
                _write_json(folder / METADATA, entries)
    return folder / METADATA


def _claim(folder: Path, settings: PairSettings) -> None:
    own = settings.model_dump(mode="json", exclude={"count", "workers"})
    path = folder / _SETTINGS
    if path.exists():
        check_same_run(parse_json(path.read_bytes(), str(path)), own, folder)
    elif any(not each.name.startswith(".") for each in folder.iterdir()):
        raise InputError(f"{folder} holds other files; choose a new or empty folder with -o.")
    _write_json(path, own)


def _write_json(path: Path, value: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(value, indent=1) + "\n", "utf-8")


def _entries(settings: PairSettings, folder: Path) -> Iterator[dict[str, str]]:
    write, numbers = partial(_write_pair, settings, folder), range(settings.count)
    if settings.workers == 1:
        yield from map(write, numbers)
        return
    with ProcessPoolExecutor(settings.workers, get_context("spawn")) as pool:
        yield from pool.map(write, numbers, chunksize=settings.views)


def _write_pair(settings: PairSettings, root: Path, number: int) -> dict[str, str]:
    folder = root / f"{number:06}"
    if not (folder / _CAPTION).exists():
        folder.mkdir(exist_ok=True)
        film = _films(settings)[number]
        clip = film.clip
        write_mp4(folder / "target.mp4", film.frames(settings.samples), clip.size, clip.fps)
        arrays: dict[str, Any] = {}
        for stream, choose in (("visible", visible_tracks), ("emergent", emergent_tracks)):
            path = folder / f"{stream}.mp4"
            arrays |= write_stream(path, stream, choose(clip), clip.size, clip.fps)
        np.savez_compressed(folder / "tracks.npz", **arrays)
        with replacing(folder / _CAPTION) as temporary:
            temporary.write_text(film.caption, "utf-8")
    return list_entry(folder.name, "target.mp4", (folder / _CAPTION).read_text("utf-8"))
