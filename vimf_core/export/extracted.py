"""The files of `vimf extract`, for one clip and for a folder."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..common import InputError, no_progress
from ..motion.extract.depth import read_clip_depth
from ..motion.extract.flow import FlowTracker
from ..motion.extract.footage import SUFFIXES, Framing, read_footage
from ..motion.extract.spatial import SavedTracker, read_saved
from ..motion.extract.streams import find_streams
from ..scene.files import replacing
from .mp4 import write_mp4
from .output_folder import output_folder
from .ownership import EXTRACTION_FILES, REPORT
from .streams import list_entry, write_stream

FILES = (REPORT, *EXTRACTION_FILES)


class Job(NamedTuple):
    """One clip. `tracks` is what SpatialTrackerV2 saved, which brings its own depth."""

    video: Path
    framing: Framing
    depth: Path | None = None
    tracks: Path | None = None

    @property
    def inputs(self) -> list[Path]:
        return [path for path in (self.video, self.depth, self.tracks) if path]

    @property
    def stamp(self) -> list[Any]:
        """Changes when the inputs or the settings do."""
        files = [
            (path.name, path.stat().st_size, int(path.stat().st_mtime)) for path in self.inputs
        ]
        return json.loads(json.dumps([*files, asdict(self.framing)]))

    def is_done(self, folder: Path) -> bool:
        try:
            same = json.loads((folder / REPORT).read_bytes())["made_from"] == self.stamp
        except OSError, ValueError, KeyError, TypeError:
            return False
        return same and all((folder / name).is_file() for name in FILES)


def extract_clip(job: Job, folder: Path) -> list[str]:
    """Writes `FILES` into `folder`, all of them or none, and returns the report's notes."""
    for path in job.inputs:
        if not path.exists():
            raise InputError(f"There is no file {path}; check the path.")
    with output_folder(folder, EXTRACTION_FILES, job.inputs) as outputs:
        outputs.report = _write_files(job, outputs.paths)
    return [*outputs.report["notes"], *outputs.notes]


def _write_files(job: Job, paths: dict[str, Path]) -> dict[str, Any]:
    """Writes a clip's videos and tracks, and returns their report."""
    stamp, footage = job.stamp, read_footage(job.video, job.framing, no_progress)
    if job.tracks:
        saved = read_saved(job.tracks, footage)
        streams = find_streams(
            footage.frames, saved.depth, partial(SavedTracker, saved), no_progress
        )
    else:
        depth = read_clip_depth(job.depth, footage) if job.depth else None
        streams = find_streams(footage.frames, depth, FlowTracker, no_progress)
    notes = [*footage.notes, *streams.notes]
    report = {
        "width": footage.size[0],
        "height": footage.size[1],
        "frames": len(footage.frames),
        "fps": footage.fps,
        "crop": footage.crop,
        "source_frames": footage.sources.tolist(),
        "emergent_points": len(streams.emergent.births),
        "notes": notes,
        "made_from": stamp,
    }
    write_mp4(paths["target.mp4"], footage.frames, footage.size, footage.fps)
    arrays: dict[str, Any] = {}
    for name, tracks in streams._asdict().items():
        arrays |= write_stream(paths[f"{name}.mp4"], name, tracks, footage.size, footage.fps)
    np.savez_compressed(paths["tracks.npz"], **arrays)
    return report


def extract_folder(every: Job, output: Path, say: Callable[[str], None]) -> None:
    """Each clip under the folder `every.video`; its depth or tracks are in those folders.

    It also writes the trainer's `metadata.json`, and the clips that failed in `skipped.json`.
    """
    jobs = _jobs(every, output)
    if (output / "metadata.json").exists() and not (output / "skipped.json").exists():
        raise InputError(f"{output / 'metadata.json'} is not from vimf extract; choose another -o.")
    captions = {name: _caption(job.video) for name, job in jobs.items()}
    done = {name for name, job in jobs.items() if job.is_done(output / name)}
    skipped: dict[str, str] = {}
    say(f"{len(jobs)} clips, of which {len(done)} are done.")
    output.mkdir(parents=True, exist_ok=True)
    try:
        for number, (name, job) in enumerate(jobs.items(), 1):
            if name in done:
                continue
            try:
                notes = extract_clip(job, output / name)
                done.add(name)
            except InputError as error:
                skipped[job.video.relative_to(every.video).as_posix()] = str(error)
                notes = [f"Skipped. {error}"]
            say(" ".join([f"{number}/{len(jobs)} {name}:", *(notes or ["Done."])]))
    finally:
        entries = [list_entry(name, "target.mp4", captions[name]) for name in jobs if name in done]
        for file, content in (("skipped.json", skipped), ("metadata.json", entries)):
            with replacing(output / file) as path:
                path.write_text(json.dumps(content, indent=2) + "\n", "utf-8")
    if not done:
        raise InputError(f"No clip could be used; {output / 'skipped.json'} says why.")
    if skipped:
        say(f"Skipped {len(skipped)}, listed in {output / 'skipped.json'}: {', '.join(skipped)}")


def _jobs(every: Job, output: Path) -> dict[str, Job]:
    """By the name of each one's output folder."""
    source = every.video
    if source.resolve().is_relative_to(output.resolve()):
        raise InputError(f"The output {output} would hold the clips too; give a folder of its own.")
    for path in every.inputs:
        if not path.is_dir():
            raise InputError(
                f"There is no folder {path}; a folder of clips takes one file for each."
            )
    others = [
        path.resolve() for path in (output, *every.inputs[1:]) if path.resolve() != source.resolve()
    ]
    clips = [
        path.relative_to(source)
        for path in sorted(source.rglob("*"))
        if path.suffix.lower() in SUFFIXES
        and not path.is_dir()
        and not any(path.resolve().is_relative_to(other) for other in others)
        and not (path.name in FILES and path.with_name(REPORT).exists())
    ]
    clips = [clip for clip in clips if not any(part.startswith(".") for part in clip.parts)]
    if not clips:
        raise InputError(
            f"There are no clips in {source}; give a folder with {', '.join(SUFFIXES)}."
        )
    stems = [clip.with_suffix("").as_posix() for clip in clips]
    counts = Counter(stem.casefold() for stem in stems)
    return {
        clip.as_posix() if counts[stem.casefold()] > 1 else stem: Job(
            source / clip,
            every.framing,
            _companion(every.depth, stem, (".npy", ".npz", "", ".mp4"), source / clip),
            _companion(every.tracks, stem, ("_result.npz", ".npz"), source / clip),
        )
        for clip, stem in zip(clips, stems, strict=True)
    }


def _companion(folder: Path | None, stem: str, endings: tuple[str, ...], clip: Path) -> Path | None:
    """The first that exists, or else the first."""
    paths = [folder / (stem + ending) for ending in endings] if folder else []
    return min(
        (path for path in paths if path != clip), key=lambda path: not path.exists(), default=None
    )


def _caption(video: Path) -> str:
    path = video.with_suffix(".txt")
    try:
        return " ".join(path.read_text("utf-8-sig").split()) if path.is_file() else ""
    except UnicodeDecodeError:
        raise InputError(f"The caption {path} is not UTF-8 text; save it as UTF-8.") from None
