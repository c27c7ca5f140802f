"""The command that reads motion from real clips."""

from . import NewCommand


def add(new: NewCommand) -> None:
    pass
