"""Stores a clip's silhouettes, and reads back from a run's folder what a check compares with."""

import json
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from ..common import Array, InputError, length
from ..compare.expectation import Expectation, compared_frames
from ..compare.reading import read_frames
from ..compare.resizing import resized
from ..compare.silhouettes import Silhouettes
from ..compare.tracked import silhouettes_from_tracks
from ..scene.arrays import read_arrays
from ..scene.scene import label_type
from ..scene.spec import MAX_VIDEO_PIXELS
from .ownership import REPORT, SILHOUETTES

_FIELDS = ("numbers", "moves", "labels", "places", "homes")
_TRACKS = tuple(f"{a}_{b}" for a in ("visible", "emergent") for b in ("xy", "shown", "object"))


def write_silhouettes(silhouettes: Silhouettes, path: Path) -> None:
    """Writes an .npz file. NumPy's own compression takes four times as long as this level."""
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name in _FIELDS:
            with archive.open(f"{name}.npy", "w") as entry:
                np.save(entry, getattr(silhouettes, name))


def read_expectation(folder: Path) -> Expectation:
    """Reads what `vimf run` wrote, also before it stored silhouettes."""
    for name in (REPORT, "draft.mp4", "rollout.npz"):
        if not (folder / name).is_file():
            raise InputError(
                f"There is no {name} in {folder}; give the folder that `vimf run SHOT -o DIR` "
                "wrote. `vimf simulate` draws no draft."
            )
    try:
        return _expectation(folder)
    except InputError:
        raise
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"The files in {folder} are damaged or are not those of one run ({error}); run the "
            "shot again."
        ) from None


def _expectation(folder: Path) -> Expectation:
    report = json.loads((folder / REPORT).read_bytes())
    video, objects = report["video"], report["objects"]
    size, count = (int(video["width"]), int(video["height"])), int(video["frames"])
    numbers = np.array([each["number"] for each in objects], np.uint16)
    if (folder / SILHOUETTES).is_file():
        own = Silhouettes(**read_arrays(folder / SILHOUETTES, _FIELDS, MAX_VIDEO_PIXELS))
    else:
        own = _tracked(folder, numbers, size)
    forms = own.moves.shape, own.labels.shape[:-2], own.places.shape, own.homes.shape
    if forms != (numbers.shape, (count,), *[(count, len(numbers), 3)] * 2):
        raise ValueError("the silhouettes do not fit the report")
    if not np.array_equal(own.numbers, numbers) or own.labels.dtype != label_type(numbers):
        raise ValueError("the silhouettes have other objects than the report")
    frames = compared_frames(count)
    drafts = read_frames(folder / "draft.mp4", max(own.size), count, frames.step).frames
    if len(drafts) != len(frames):
        raise ValueError("the draft has another length than the report")
    pictures = np.array([resized(each, own.size) for each in drafts])
    names = tuple(each["name"] for each in objects)
    return Expectation(own, pictures, names, size, float(video["fps"]))


def _tracked(folder: Path, numbers: Array, size: tuple[int, int]) -> Silhouettes:
    tracks = read_arrays(folder / "tracks.npz", _TRACKS, MAX_VIDEO_PIXELS)
    xy, shown, objects = (
        np.concatenate([tracks[f"visible_{part}"], tracks[f"emergent_{part}"]], axis)
        for part, axis in (("xy", 1), ("shown", 1), ("object", 0))
    )
    rollout = read_arrays(folder / "rollout.npz", ("pixels", "quaternions"), MAX_VIDEO_PIXELS)
    turned = length(rollout["quaternions"] - rollout["quaternions"][0]).max(axis=0)
    return silhouettes_from_tracks(numbers, size, rollout["pixels"], turned, xy, shown, objects)
