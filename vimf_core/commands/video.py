"""The command that trains the video model."""

from . import NewCommand


def add(new: NewCommand) -> None:
    pass
