"""The `vimf` command."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from .commands import extract, pairs, shots, simulator, video
from .common import InputError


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
    for group in (shots, extract, simulator, pairs, video):
        group.add(lambda name, text: commands.add_parser(name, help=text, description=text))
    return parser
