"""Encodes clips and captions as latents, which are computed once and kept on disk."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from ...common import InputError
from ...geometry.aspect import aspect_error
from ...scene.files import replacing
from .clips import Entry, read_entries, read_frames
from .encoders import Encoders
from .settings import VideoSettings

STREAM_ASPECT_TOLERANCE = 0.02
"""The aspect of a motion video may differ from that of its clip by this share."""


class Example(NamedTuple):
    """Holds the latents of one clip or, with one more axis in front, of a batch.

    Attributes:
        video: [48,t,h,w].
        streams: [96,t,h,w], with zeros for a stream that the model does not get; or [0,t,h,w].
        text: [L,4096].
    """

    video: torch.Tensor
    streams: torch.Tensor
    text: torch.Tensor


class Latents:
    """Caches latents. Each video has a file of its own, so runs with other streams share them."""

    def __init__(
        self, lists: Sequence[Path], cache: Path, settings: VideoSettings, encoders: Encoders
    ) -> None:
        self.cache, self.settings, self.encoders = cache, settings, encoders
        self.entries: list[Entry] = []
        self._files: list[list[Path | None]] = []
        for path in lists:
            root = settings.root or path.parent
            entries = read_entries(path, root, settings.stream_count)
            self.entries += entries
            self._files += [entry.files(root)[: 1 + settings.stream_count] for entry in entries]
        if len(self.entries) <= settings.held_out:
            raise InputError(
                f"--held-out {settings.held_out} leaves none of the {len(self.entries)} clips to "
                "train on; lower it."
            )
        self._stored = {file: self._video_path(file) for f in self._files for file in f if file}

    @property
    def fingerprint(self) -> str:
        return _digest([entry.model_dump() for entry in self.entries])

    def _path(self, *key: object) -> Path:
        return self.cache / f"{_digest([self.encoders.name, *key])}.safetensors"

    def _video_path(self, file: Path) -> Path:
        stat, size = file.stat(), (self.settings.width, self.settings.height, self.settings.frames)
        return self._path(str(file.resolve()), stat.st_size, stat.st_mtime_ns, *size)

    def fill(self, accelerator: Accelerator, report: Callable[[str], None]) -> None:
        """Encodes what the cache lacks. The processes share the work."""
        self.cache.mkdir(parents=True, exist_ok=True)
        mine = slice(accelerator.process_index, None, accelerator.num_processes)
        device = accelerator.device
        captions = sorted({"", *(entry.text for entry in self.entries)})[mine]
        if captions := [text for text in captions if not self._path(text).exists()]:
            report(f"Encoding {len(captions)} captions")
            for text, latent in zip(captions, self.encoders.texts(captions, device), strict=True):
                _store(self._path(text), latent)
        videos = {path: file for file, path in self._stored.items()}
        missing = [path for path in list(videos)[mine] if not path.exists()]
        for done, path in enumerate(missing):
            if done % max(len(missing) // 20, 1) == 0:
                report(f"Encoding video {done + 1} of {len(missing)}")
            frames, aspect = read_frames(videos[path], self.settings)
            _store(path, self.encoders.encode(frames, device), [*frames.shape, aspect])
        accelerator.wait_for_everyone()
        self._shapes = [self._shape(files) for files in self._files]
        if self.settings.batch > 1 and len(set(self._shapes)) > 1:
            raise InputError(
                "The clips differ in length or orientation, so they cannot share a batch; use "
                "--accumulate in place of --batch, or lower --frames."
            )
        for shape in sorted(set(self._shapes))[mine] if self.settings.stream_count else ():
            if not self._path(shape).exists():
                _store(self._path(shape), self.encoders.encode(np.zeros(shape, np.uint8), device))
        self.encoders.rest()
        accelerator.wait_for_everyone()

    def _shape(self, files: list[Path | None]) -> tuple[int, ...]:
        """Returns the shape of a clip's frames, and refuses streams that do not match it."""
        found = {}
        for file in filter(None, files):
            with safe_open(self._stored[file], "pt") as stored:
                found[file] = json.loads(stored.metadata()["about"])
        (clip, own), *streams = found.items()
        for stream, other in streams:
            if (
                other[:-1] != own[:-1]
                or aspect_error((other[-1], 1), (own[-1], 1)) > STREAM_ASPECT_TOLERANCE
            ):
                raise InputError(
                    f"{stream} differs from {clip} in length or aspect; make it again from that "
                    "clip with vimf extract."
                )
        return tuple(own[:-1])

    def example(self, index: int, dropped: tuple[bool, ...] = (False,) * 3) -> Example:
        """Loads one example. `dropped` tells whether to leave out the caption, and each stream.

        A missing or dropped stream is black video, just as VIMF Conditioning gives it.
        """
        paths = [
            self._stored[file] if file and not gone else self._path(self._shapes[index])
            for file, gone in zip(self._files[index], (False, *dropped[1:]), strict=False)
        ]
        video, *streams = map(_load, paths)
        unused = [torch.zeros_like(video)] * (len(streams) == 1)
        text = _load(self._path("" if dropped[0] else self.entries[index].text))
        padded = torch.nn.functional.pad(text, (0, 0, 0, self.encoders.text_length - len(text)))
        return Example(video, torch.cat([video[:0], *streams, *unused]), padded)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


def _store(path: Path, latent: torch.Tensor, about: object = None) -> None:
    with replacing(path) as temporary:
        values = latent.to("cpu", torch.float16).contiguous()
        save_file({"latent": values}, temporary, {"about": json.dumps(about)})


def _load(path: Path) -> torch.Tensor:
    return load_file(path)["latent"].float()
