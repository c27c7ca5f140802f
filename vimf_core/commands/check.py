"""Defines the command that compares a video with a run."""

import argparse
import json
from pathlib import Path

from . import NewCommand


def add(new: NewCommand) -> None:
    command = new("check", "tell as JSON whether a video followed the simulation of a run")
    command.add_argument("video", type=Path, help="a generated or filmed video")
    command.add_argument("run", type=Path, metavar="DIR", help="the folder that `vimf run` wrote")
    command.add_argument(
        "--overlay",
        type=Path,
        metavar="FILE.mp4",
        help="also write the video with each object's simulated outline and both of its ways",
    )
    command.set_defaults(action=_check, to_save_memory="give a shorter or smaller video")


def _check(options: argparse.Namespace) -> None:
    from ..export.checked import check_file

    print(json.dumps(check_file(options.video, options.run, options.overlay), indent=2))
