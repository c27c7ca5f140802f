"""Defines the subcommands of `vimf`.

Each imports what it needs when it runs, so that help is quick.
"""

import argparse
from collections.abc import Callable

type NewCommand = Callable[[str, str], argparse.ArgumentParser]
"""This adds a subcommand with a name and a summary, and returns its parser.

Each sets the defaults `action`, which runs it, and `to_save_memory`, the cure if memory runs out.
"""


def say(line: str) -> None:
    """Prints a line of progress, which shows at once also through a pipe."""
    print(line, flush=True)
