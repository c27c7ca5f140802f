"""What the benchmarks share: shots through the command line, and Markdown tables."""

import contextlib
import io
import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from vimf_core.cli import main
from vimf_core.common import Array


def simulate(
    bodies: list[dict[str, Any]], seconds: float, *flags: str, frames: int = 401
) -> dict[str, Array]:
    """The arrays of rollout.npz from `vimf simulate`, at even times from 0 to `seconds`."""
    video = {"frames": frames, "fps": max(frames - 1, 1), "time_scale": seconds}
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stdout(io.StringIO()):
        shot = Path(name) / "shot.json"
        shot.write_text(json.dumps({"bodies": bodies, "video": video}, default=np.ndarray.tolist))
        if main(["simulate", str(shot), "-o", name, *flags]):
            raise RuntimeError("vimf simulate failed")
        with np.load(shot.with_name("rollout.npz")) as file:
            return dict(file)


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    names = list(header)
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
