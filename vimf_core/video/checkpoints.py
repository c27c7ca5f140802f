"""Finds the files of a checkpoint that is split into shards, as the paper's authors publish it."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from ..common import InputError

_SHARD = re.compile(r"(.+)-(\d{5})-of-(\d{5})(\.safetensors)")


def without_later_shards(names: Iterable[str]) -> list[str]:
    """Leaves out all but the first shard of each checkpoint, which then stands for the whole."""
    matches = ((name, _SHARD.fullmatch(PurePath(name).name)) for name in names)
    return [name for name, shard in matches if not shard or int(shard[2]) == 1]


def checkpoint_files(path: Path) -> list[Path]:
    """Returns the file itself, or all the shards that it is one of."""
    shard = _SHARD.fullmatch(path.name)
    if not shard:
        return [path]
    stem, _, count, suffix = shard.groups()
    paths = [path.with_name(f"{stem}-{n:05}-of-{count}{suffix}") for n in range(1, int(count) + 1)]
    for each in paths:
        if not each.is_file():
            raise InputError(f"The shard {each.name} is missing; download it into the same folder.")
    return paths
