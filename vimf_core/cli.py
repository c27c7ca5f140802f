"""The `vimf` command."""

import argparse
import atexit
import gc
import io
import logging
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from .commands import check, extract, pairs, score, shots, simulator, video
from .commands.deferral import defer_imports
from .commands.memory import out_of_memory
from .common import InputError

ALLOCATIONS_PER_COLLECTION = 100_000


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        _own_the_process()
    try:
        _run(_parser().parse_args(arguments))
    except (InputError, OSError) as error:
        print("vimf:", " ".join(str(error).split()), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _run(options: argparse.Namespace) -> None:
    cure = vars(options).pop("to_save_memory")
    try:
        options.action(options)
    except Exception as error:
        if not out_of_memory(error):
            raise
        # A reader blames its file, and a damaged one may well ask for too much.
        other = f" If there is plenty: {error}" if isinstance(error, InputError) else ""
        raise InputError(f"Out of memory; {cure}, or close other programs.{other}") from None


def _own_the_process() -> None:
    """Settings that only a program may make, and no library."""
    from PIL import Image

    defer_imports()
    # Its own limit lies below what phones take. `open_picture` has ours.
    Image.MAX_IMAGE_PIXELS = None
    warnings.filterwarnings("ignore", module="PIL")
    # Like Ctrl+C, this removes the files that are being written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Collecting among the libraries' many objects, at the start and the end, took a tenth of a run.
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    waits = logging.getLogger("vimf")
    waits.setLevel(logging.INFO)
    waits.addHandler(logging.StreamHandler(sys.stdout))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="vimf", description="Physically right motion from one photo.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (shots, check, score, extract, simulator, pairs, video):
        group.add(lambda name, text: commands.add_parser(name, help=text, description=text))
    return parser
