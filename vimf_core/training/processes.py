"""Joins the processes of a training run, in a way that lets them end cleanly."""

from importlib import import_module
from typing import Any

from accelerate import Accelerator


def joined_processes(**options: Any) -> Accelerator:
    """Returns an `Accelerator` with these options, whose `end_training` stops its threads.

    Every optimiser imports `torch.distributed.nn`, which keeps the process group of that moment in
    its default arguments. The group's threads could then abort the process as Python ends.
    """
    import_module("torch.distributed.nn")
    return Accelerator(**options)
