"""`vimf run` against an earlier commit: python benchmarks/releases.py COMMIT SHOT [SHOT ...]

Each shot runs at 1280×704×121, with its camera locked and moving. The two commits take turns, and
the quickest of three runs counts. It needs the git history, and runs on Linux.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from common import print_table

ROOT = Path(__file__).resolve().parents[1]
RUNS = 3
USUAL = {"width": 1280, "height": 704, "frames": 121}
LARGE = {"width": 3840, "height": 2144, "frames": 5}
MOVE = {"dolly": 0.2, "pan_deg": 3}
AS_A_USER = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
"""Python then keeps its compiled files, and takes the code from the folder that it runs in."""


def run(code: Path, shot: dict[str, Any]) -> tuple[float, float]:
    """Returns the seconds and the peak megabytes of one run, with Python's start."""
    with tempfile.TemporaryDirectory() as name:
        (path := Path(name) / "shot.json").write_text(json.dumps(shot))
        command = [sys.executable, "-m", "vimf_core", "run", str(path), "-o", f"{name}/out"]
        start, process = (
            time.perf_counter(),
            subprocess.Popen(command, cwd=code, env=AS_A_USER, stdout=subprocess.DEVNULL),
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"The run in {code} failed.")
        return time.perf_counter() - start, usage.ru_maxrss / 1e3


def variant(path: Path, video: dict[str, int], move: dict[str, float]) -> dict[str, Any]:
    shot = json.loads(path.read_text("utf-8"))
    shot |= {
        k: str(path.parent.resolve() / shot[k]) for k in ("image", "masks", "depth") if k in shot
    }
    return dict(shot, video=video, camera=shot.get("camera", {}) | {"move": move})


def main(commit: str, *shots: str) -> None:
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "archive", commit, "vimf_core"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        rows = []
        for path in map(Path, shots):
            row = [path.parent.name]
            for move in ({}, MOVE):
                shot = variant(path, USUAL, move)
                turns = [[run(code, shot)[0] for code in (Path(old), ROOT)] for _ in range(RUNS)]
                before, now = map(min, zip(*turns, strict=True))
                row += [f"{before:.1f} / {now:.1f}", f"{before / now:.2f}"]
            peaks = (run(code, variant(path, LARGE, {}))[1] for code in (Path(old), ROOT))
            rows.append([*row, " / ".join(f"{peak:.0f}" for peak in peaks)])
    columns = ["Locked, s", "Speed-up", "Moving, s", "Speed-up", "Five 4K frames, MB"]
    print_table([f"{commit} / now", *columns], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
