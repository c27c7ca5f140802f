"""The command that renders training clips."""

from . import NewCommand


def add(new: NewCommand) -> None:
    pass
