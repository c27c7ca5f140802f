"""Defines the command that scores a video model."""

import argparse
from pathlib import Path

from . import NewCommand, say


def add(new: NewCommand) -> None:
    command = new("score", "score a workflow's video model on the paper's seven scenarios")
    command.add_argument("workflow", type=Path, help="a guided workflow in API format")
    command.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    command.add_argument("--url", default="http://127.0.0.1:8188", help="of a running ComfyUI")
    command.add_argument(
        "--levels",
        type=float,
        nargs="+",
        default=[0, 0.9, 0.8],
        metavar="LEVEL",
        help="the guide's hold levels, where 0 is its default (0 0.9 0.8)",
    )
    command.set_defaults(action=_score, to_save_memory="use a smaller clip")


def _score(options: argparse.Namespace) -> None:
    from ..scoring.scores import score_model

    print(score_model(options.workflow, options.output, options.url, options.levels, say))
    print(f"Wrote {options.output}")
