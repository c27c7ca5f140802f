"""The loss curve of a run that was resumed is that of a run that was not."""

import time
from itertools import count

import pytest
from tensorboard.summary.writer import event_file_writer
from test_train_video import command, curve, home, trained  # noqa: F401
from tiny_pipeline import own_accelerator  # noqa: F401

from vimf_core.cli import main
from vimf_core.training.video.checkpoint import Checkpoint

CLOCKS = {"stands": lambda: count(2e9, 0), "is set back": lambda: count(2e9, -1)}


@pytest.mark.parametrize("clock", CLOCKS)
def test_no_point_is_lost_whatever_the_clock_does(home, tmp_path, monkeypatch, clock):  # noqa: F811
    """TensorBoard's own names end in a count, and as text its 10 and 11 come before its 9."""
    trained(home, tmp_path / "whole", steps=3)
    monkeypatch.setattr(event_file_writer, "_global_uid", event_file_writer.AtomicCounter(9))
    monkeypatch.setattr(time, "time", CLOCKS[clock]().__next__)
    for steps in (1, 2, 3):
        trained(home, tmp_path / "parts", steps=steps)
    whole, parts = (curve(tmp_path / name, "training/loss") for name in ("whole", "parts"))
    assert len(whole) == 3 and parts == whole


def test_every_point_is_in_the_file_before_its_checkpoint(home, tmp_path, monkeypatch):  # noqa: F811
    """A kill right after the checkpoint would leave a gap that no later run fills."""
    save, logged = Checkpoint.save, []

    def counting(*arguments):
        logged.append(len(curve(tmp_path, "training/loss")))
        save(*arguments)

    monkeypatch.setattr(Checkpoint, "save", counting)
    assert main(command(home, tmp_path, save_every=2, held_out=0)) == 0
    assert logged == [2, 4]
