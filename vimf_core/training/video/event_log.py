"""Writes TensorBoard's event files, in the order in which they must be read."""

import re
import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from ...common import Array

_PREFIX = "events.out.tfevents."


class EventLog:
    """Writes one run's file.

    Each event is written at once, so a kill loses none before a checkpoint.

    TensorBoard reads a folder's files in the order of their names, and each takes back what was
    logged from its first step on. `SummaryWriter` names them by clock, host and process, so a
    resumed run may come before the one that it continues, and lose its points.
    """

    def __init__(self, folder: Path, first_step: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        found = (re.match(rf"{re.escape(_PREFIX)}(\d+)", path.name) for path in folder.iterdir())
        stamp = max([int(time.time()), *(int(match[1]) + 1 for match in found if match)])
        self._records = RecordWriter((folder / f"{_PREFIX}{stamp:010}.vimf").open("xb"))
        self._write(first_step, file_version="brain.Event:2")
        # What a killed run logged after its last checkpoint is taken back.
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def add_scalar(self, name: str, value: float, step: int) -> None:
        self._write(step, summary=summary.scalar(name, value))

    def add_image(self, name: str, picture: Array, step: int) -> None:
        """Logs a picture [H,W,3] uint8."""
        self._write(step, summary=summary.image(name, picture, dataformats="HWC"))

    def close(self) -> None:
        self._records.close()

    def _write(self, step: int, **content: Any) -> None:
        self._records.write(Event(wall_time=time.time(), step=step, **content).SerializeToString())
        self._records.flush()
