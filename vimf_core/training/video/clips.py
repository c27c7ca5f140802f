"""Reads the clips that the authors' metadata file lists, at the size of the training."""

from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel, ValidationError

from ...common import Array, InputError
from ...motion.extract.footage import MIN_FRAMES, decoded, opened, upright
from ...scene.spec import parse_json
from ...scene.video_models import WAN_LENGTHS
from .settings import VideoSettings


class Entry(BaseModel):
    """Holds one clip under the authors' keys. Paths are relative to the data's root."""

    file_path: str
    text: str = ""
    control_file_path: str | None = None
    control_file_path_2: str | None = None

    def files(self, root: Path) -> list[Path | None]:
        """Returns the clip, its visible stream and its emergent one."""
        names = self.file_path, self.control_file_path, self.control_file_path_2
        return [root / name.replace("\\", "/") if name else None for name in names]


def read_entries(path: Path, root: Path, streams: int) -> list[Entry]:
    """Checks that all which the training will read is there."""
    if not path.is_file():
        raise InputError(f"There is no file {path}; vimf extract and vimf pairs write one.")
    listed = parse_json(path.read_bytes(), str(path))
    if not isinstance(listed, list) or not listed:
        raise InputError(f"{path} must be a list of clips, as vimf extract and vimf pairs write.")
    entries = []
    for number, each in enumerate(listed, 1):
        try:
            entries.append(Entry.model_validate(each))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"{path}, clip {number}: {' '.join([*map(str, first['loc']), first['msg']])}; "
                "give file_path, text, control_file_path and control_file_path_2 as text."
            ) from None
        files = entries[-1].files(root)[: 1 + streams]
        if None in files[:2]:
            raise InputError(
                f"{path}, clip {number}: it needs file_path and control_file_path; vimf extract "
                "makes a clip's motion videos."
            )
        for file in files:
            if file and not file.is_file():
                raise InputError(
                    f"{path}, clip {number}: there is no file {file}; remove the clip, or give "
                    "the folder that the paths start from with --root."
                )
    return entries


def read_frames(path: Path, settings: VideoSettings) -> tuple[Array, float]:
    """Returns a clip's first 4n+1 frames [T,H,W,3] uint8, scaled and cropped, and its aspect.

    An upright clip gets the longer side as its height.
    """
    sides = sorted((settings.width, settings.height))
    frames = []
    with opened(path) as stream:
        for frame in islice(decoded(stream), settings.frames):
            picture = Image.fromarray(upright(frame))
            aspect = picture.width / picture.height
            width, height = sides if aspect < 1 else sides[::-1]
            frames.append(ImageOps.fit(picture, (width, height), Image.Resampling.BILINEAR))
    if len(frames) < MIN_FRAMES:
        raise InputError(f"{path} has fewer than {MIN_FRAMES} frames; remove it from the list.")
    return np.array(frames[: WAN_LENGTHS.within(len(frames))]), aspect
