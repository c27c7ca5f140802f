"""Defines the command that trains the simulator."""

import argparse
from pathlib import Path

from ..common import InputError
from ..training.settings import TrainSettings
from . import NewCommand, say


def add(new: NewCommand) -> None:
    summary = "train a simulator network (needs the 'train' extra), or tune it on measurements"
    command = new("train-pgds", summary)
    command.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    command.add_argument("--network", choices=("contact", "paper"), default="contact")
    command.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="measured takes, or Physion-particles trials; by default the data is generated",
    )
    command.add_argument("--start", type=Path, metavar="FILE", help="weights to go on from")
    command.add_argument("--episodes", type=int, help="scenes to generate")
    command.add_argument("--steps", type=int, help="optimiser steps")
    command.add_argument("--batch", type=int, help="samples in a step, for each process")
    command.add_argument("--rate", type=float, help="the first learning rate")
    command.add_argument(
        "--channels", type=int, help="train only this many in each layer of the paper's network"
    )
    command.add_argument("--seed", type=int, default=0)
    command.set_defaults(action=_train, to_save_memory="lower --episodes or --batch")


def _train(options: argparse.Namespace) -> None:
    given = {key: value for key, value in vars(options).items() if value is not None}
    del given["action"]
    settings = TrainSettings.with_defaults(**given)
    try:
        if settings.measured:
            from ..training.measured import fine_tune as train
        else:
            from ..training.trainer import train
    except ModuleNotFoundError as error:
        raise InputError(f'Training needs {error.name}; run: pip install ".[train]"') from None
    settings.output.parent.mkdir(parents=True, exist_ok=True)
    train(settings, say)
