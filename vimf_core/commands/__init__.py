"""The subcommands of `vimf`. Each imports what it needs when it runs, so that help is quick."""

import argparse
from collections.abc import Callable
from typing import TypeAlias

NewCommand: TypeAlias = Callable[[str, str], argparse.ArgumentParser]
"""A name and a summary -> that subcommand's parser.

Each sets the defaults `action`, which runs it, and `to_save_memory`, the cure if memory runs out.
"""


def say(line: str) -> None:
    """A line of progress, which shows at once also through a pipe."""
    print(line, flush=True)
