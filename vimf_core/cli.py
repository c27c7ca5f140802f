"""The `vimf` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .common import InputError
from .example import EXAMPLE_SHOT


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = _parser().parse_args(arguments)
        options.action(options)
    except (InputError, OSError) as error:
        print("vimf:", " ".join(str(error).split()), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="vimf", description="Physically right motion from one photo.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in (
        ("run", "write a shot's motion videos, draft, tracks, rollout, 3D scene and report"),
        ("simulate", "write only a shot's rollout, 3D scene and report"),
        ("example", "run the shot that comes with the package"),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        if name != "example":
            command.add_argument("shot", type=Path, help="a shot file or an authors' scene folder")
        command.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
        command.set_defaults(action=_run, videos=name != "simulate")

    summary = "train the contact network on runs of a physics engine (needs the 'train' extra)"
    command = commands.add_parser("train-pgds", help=summary, description=summary)
    command.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    command.add_argument("--episodes", type=int, default=1500, help="scenes for the engine")
    command.add_argument("--steps", type=int, default=2500, help="optimiser steps")
    command.add_argument("--batch", type=int, default=16, help="episodes in a step")
    command.add_argument("--seed", type=int, default=0)
    command.set_defaults(action=_train)
    return parser


def _run(options: argparse.Namespace) -> None:
    from .pipeline import run_shot

    for note in run_shot(getattr(options, "shot", EXAMPLE_SHOT), options.output, options.videos):
        print(note)
    print(f"Wrote {options.output}")


def _train(options: argparse.Namespace) -> None:
    if min(options.episodes, options.steps, options.batch) < 1 or options.seed < 0:
        raise InputError("--episodes, --steps and --batch start at 1, and --seed at 0.")
    try:
        from .training.contact import train
    except ModuleNotFoundError as error:
        raise InputError(f'Training needs {error.name}; run: pip install ".[train]"') from None
    options.output.parent.mkdir(parents=True, exist_ok=True)
    train(options.output, options.episodes, options.steps, options.batch, options.seed)
