"""Defines the command that trains the video model."""

import argparse
from pathlib import Path

from ..common import InputError
from ..training.video.settings import VideoSettings, add_options, from_options
from . import NewCommand, say


def add(new: NewCommand) -> None:
    command = new("train-video", "teach Wan2.2 to follow motion videos (needs the 'video' extra)")
    command.add_argument(
        "lists", type=Path, nargs="+", metavar="METADATA", help="JSON from extract or pairs"
    )
    command.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    add_options(command, VideoSettings)
    command.set_defaults(action=_train, to_save_memory="lower --frames, --batch or --rank")


def _train(options: argparse.Namespace) -> None:
    settings = from_options(options, VideoSettings)
    try:
        from torch import OutOfMemoryError

        from ..training.video.trainer import train
    except ModuleNotFoundError as error:
        raise InputError(f'Training needs {error.name}; run: pip install ".[video]"') from None
    try:
        train(options.lists, options.output, settings, say)
    except OutOfMemoryError:
        raise InputError(
            "The GPU ran out of memory; lower --frames, --batch or --rank, and leave out --full "
            "and --keep-activations."
        ) from None
