"""Tells which files in an output folder a run wrote, and nobody has changed since.

A report lists the SHA-256 of each file of its run under `files`. Reports up to version 0.4 have no
such list, and there the files' times decide.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

REPORT = "report.json"
SIMULATION_FILES = ("rollout.npz", "scene.glb")
SILHOUETTES = "silhouettes.npz"
VIDEO_FILES = (
    "tracks.npz",
    "visible.mp4",
    "emergent.mp4",
    "draft.mp4",
    "labels.png",
    "check.png",
    SILHOUETTES,
)
EXTRACTION_FILES = ("target.mp4", "visible.mp4", "emergent.mp4", "tracks.npz")
OUTPUTS = tuple(dict.fromkeys((REPORT, *SIMULATION_FILES, *VIDEO_FILES, *EXTRACTION_FILES)))
"""Every name that goes with a report. No other file is ever touched."""
JOURNAL = ".vimf-journal"
"""Lists the digests of both runs while one's files take the place of the other's."""
BLOCK_BYTES = 1 << 20


def own_files(folder: Path) -> dict[str, str]:
    """Returns the name and digest of each output in `folder` that is as a run wrote it."""
    paths = (folder / name for name in OUTPUTS)
    present = {path.name: path for path in paths if path.is_file() and not path.is_symlink()}
    report, journal = _read_object(folder / REPORT), _read_object(folder / JOURNAL)
    lists = [each for each in (report.get("files"), *journal.values()) if isinstance(each, dict)]
    dated = [] if "files" in report else _written_with(report, present)
    listed = {name for each in lists for name in each}.union(dated)
    digests = {
        name: report_digest(report) if name == REPORT else file_digest(path)
        for name, path in present.items()
        if name in listed
    }
    return {
        name: digest
        for name, digest in digests.items()
        if name in dated or any(each.get(name) == digest for each in lists)
    }


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def report_digest(report: dict[str, Any]) -> str:
    """Returns the digest of all but `files`, since that list holds this digest too."""
    content = {key: value for key, value in report.items() if key != "files"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _read_object(path: Path) -> dict[str, Any]:
    """Returns a JSON object, which is empty if the file is missing or holds something else."""
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError, RecursionError:
        return {}
    return content if isinstance(content, dict) else {}


def _written_with(report: dict[str, Any], present: dict[str, Path]) -> Iterable[str]:
    """Returns the files of a report without a list: those from its run's first file to itself."""
    seconds = report.get("seconds")
    if isinstance(seconds, dict) and {"objects", "video"} <= report.keys():
        names = SIMULATION_FILES + (VIDEO_FILES if "draft" in seconds else ())
        drawing = seconds.get("draft", 0)
    elif {"made_from", "source_frames"} <= report.keys():
        names, drawing = EXTRACTION_FILES, 0
    else:
        return []
    times = {name: path.stat().st_mtime for name, path in present.items()}
    if not {names[0], REPORT} <= times.keys() or not isinstance(drawing, int | float):
        return []
    first, last = times[names[0]], times[REPORT]
    if last - first < drawing:
        return []  # The folder is a copy, and its times tell nothing.
    return [name for name in (REPORT, *names) if name in times and first <= times[name] <= last]
