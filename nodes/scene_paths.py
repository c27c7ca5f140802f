"""Lists the scenes in ComfyUI's own folders, and resolves the names that workflows give them."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import folder_paths

from ..vimf_core.common import InputError
from ..vimf_core.lift.shot import shot_path
from ..vimf_core.scene.authors import ROLLOUT_FILE
from ..vimf_core.scene.saved import SUFFIX
from .sockets import lies_within

OUTPUT = " [output]"
_listings: dict[Path, tuple[int, list[Path], list[Path]]] = {}
"""This caches each folder's time of change, its subfolders, and its scene and rollout files."""


def _scene_files(folder: Path) -> Iterator[Path]:
    """Yields the scene files under a folder.

    ComfyUI asks for a schema several times a run, so only a changed folder is read again.
    """
    try:
        changed = folder.stat().st_mtime_ns
        if _listings.get(folder, (None,))[0] != changed:
            entries = [each for each in os.scandir(folder) if not each.name.startswith(".")]
            _listings[folder] = (
                changed,
                [Path(e) for e in entries if e.is_dir(follow_symlinks=False)],
                [Path(e) for e in entries if e.name.endswith((SUFFIX, Path(ROLLOUT_FILE).suffix))],
            )
    except OSError:
        return
    _, folders, files = _listings[folder]
    yield from files
    for each in folders:
        yield from _scene_files(each)


def offered_names(ending: str) -> list[str]:
    """Lists the input and output files with this ending, as a workflow names them."""
    names = []
    for kind, mark in (("input", ""), ("output", OUTPUT)):
        root = Path(folder_paths.get_directory_by_type(kind))
        found = sorted(path.relative_to(root).as_posix() for path in _scene_files(root))
        names += [name + mark for name in found if name.endswith(ending)]
    return names


def chosen_path(name: str | None, unchosen: str, *patterns: str) -> Path:
    """Resolves a name to a path within ComfyUI's folders.

    What `patterns` match in it must lie within them too. `unchosen` is the message for no name.
    """
    if not (name and name.strip()):
        raise InputError(unchosen)
    root = Path(folder_paths.get_directory_by_type("output" if name.endswith(OUTPUT) else "input"))
    path = shot_path(root, name.removesuffix(OUTPUT))
    held = (each for pattern in patterns for each in path.glob(pattern))
    if not all(lies_within(each, root) for each in chain([path], held)):
        raise InputError(f"{name!r} leads outside ComfyUI's folders; copy it to the input folder.")
    if not path.exists():
        raise InputError(f"There is no scene {name!r}; put it in ComfyUI's input folder.")
    return path


def problem_with(name: str | None, unchosen: str) -> bool | str:
    """Returns True if a name can be opened, or else the reason why not.

    This replaces core's check against the list, which may lag behind a file just written. A name
    that comes by a link is None until the node runs.
    """
    try:
        return name is None or bool(chosen_path(str(name), unchosen))
    except InputError as error:
        return str(error)
