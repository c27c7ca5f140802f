"""The `vimf` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .common import InputError
from .example import EXAMPLE_SHOT
from .training.settings import TrainSettings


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
        command.add_argument(
            "--simulator",
            default="contact",
            help="'contact' (the shipped network), 'teacher' (the Rapier engine) or a weights file",
        )
        command.add_argument("--no-sleep", action="store_true", help="also step what is at rest")
        command.set_defaults(action=_run, videos=name != "simulate")

    summary = "save a shot's 3D scene, for other shots and for ComfyUI"
    command = commands.add_parser("lift", help=summary, description=summary)
    command.add_argument("shot", type=Path, help="a shot file")
    command.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.vimf")
    command.set_defaults(action=_lift)

    summary = "train a simulator network (needs the 'train' extra), or tune it on measurements"
    command = commands.add_parser("train-pgds", help=summary, description=summary)
    command.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    command.add_argument("--network", choices=("contact", "paper"), default="contact")
    command.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="measured takes, or Physion-particles trials; by default the teacher makes the data",
    )
    command.add_argument("--start", type=Path, metavar="FILE", help="weights to go on from")
    command.add_argument("--episodes", type=int, help="scenes for the teacher")
    command.add_argument("--steps", type=int, help="optimiser steps")
    command.add_argument("--batch", type=int, help="episodes in a step, for each process")
    command.add_argument("--rate", type=float, help="the first learning rate")
    command.add_argument("--seed", type=int, default=0)
    command.set_defaults(action=_train)
    return parser


def _run(options: argparse.Namespace) -> None:
    from .pipeline import run_shot
    from .simulate.simulators import load_simulator

    simulator = load_simulator(options.simulator, sleep=not options.no_sleep)
    shot = getattr(options, "shot", EXAMPLE_SHOT)
    for note in run_shot(shot, options.output, options.videos, simulator):
        print(note)
    print(f"Wrote {options.output}")


def _lift(options: argparse.Namespace) -> None:
    from .pipeline import save_lift

    print(*save_lift(options.shot, options.output), f"Wrote {options.output}", sep="\n")


def _train(options: argparse.Namespace) -> None:
    given = {key: value for key, value in vars(options).items() if value is not None}
    del given["action"]
    settings = TrainSettings.with_defaults(**given)
    try:
        if settings.measured:
            from .training.measured import fine_tune as train
        else:
            from .training.trainer import train
    except ModuleNotFoundError as error:
        raise InputError(f'Training needs {error.name}; run: pip install ".[train]"') from None
    settings.output.parent.mkdir(parents=True, exist_ok=True)
    train(settings, lambda line: print(line, flush=True))
