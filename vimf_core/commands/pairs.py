"""Defines the command that renders training clips."""

import argparse
from pathlib import Path

from ..training.video.settings import PairSettings, add_options, from_options
from . import NewCommand, say


def add(new: NewCommand) -> None:
    command = new("pairs", "render random physics clips with exact motion videos, for train-video")
    command.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    add_options(command, PairSettings)
    command.set_defaults(action=_write, to_save_memory="lower --workers, --width or --height")


def _write(options: argparse.Namespace) -> None:
    from ..training.video.pairs import write_pairs

    settings = from_options(options, PairSettings)
    print("Wrote", write_pairs(settings, options.output, say))
