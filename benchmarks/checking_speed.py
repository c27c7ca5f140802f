"""Times the check and Restore Detail on the example: python benchmarks/checking_speed.py

The clip has the default size and length. A wrong video is the slow case, since each object that is
not in its place is sought everywhere. Each figure is the best of a few runs on one thread.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from common import print_table
from degrading import degraded, seeded

import vimf_core as vimf
from vimf_core.common import Array
from vimf_core.direct.shot import filmed
from vimf_core.lift.shot import scene_of
from vimf_core.scene.files import read_shot


def seconds(work: Callable[[], object], runs: int = 2) -> str:
    """Returns the wall time and the processor time, with that of child processes."""
    times = []
    for _ in range(runs):
        start = time.perf_counter(), sum(os.times()[:4])
        work()
        times.append(np.subtract((time.perf_counter(), sum(os.times()[:4])), start))
    return "{:.1f} / {:.1f}".format(*np.min(times, axis=0))


def main() -> None:
    cv2.setNumThreads(1)
    shot, folder = read_shot(vimf.EXAMPLE_SHOT), vimf.EXAMPLE_SHOT.parent
    clip = filmed(shot, scene_of(shot, folder), folder)[1]
    draft = np.array(list(vimf.draft_frames(clip)))
    videos = {"Right": draft, "Still": draft[[0] * clip.frames], "Backwards": draft[::-1]}

    def with_overlay(video: np.ndarray) -> None:
        deque(vimf.overlay_frames(vimf.check_video(replace(clip), video), video), 0)

    def finished(video: Array) -> None:
        deque(vimf.restore_detail(clip, video), 0)

    rows = []
    with tempfile.TemporaryDirectory() as name:
        run, path = Path(name), Path(name, "video.mp4")
        vimf.run_shot(vimf.EXAMPLE_SHOT, run)
        command = [sys.executable, "-m", "vimf_core", "check", str(path), name]
        for kind, clean in videos.items():
            video = degraded(clean, seeded(kind), grain=0.3).video
            vimf.write_mp4(path, video, clip.size, clip.fps)
            checking = partial(subprocess.run, command, check=True, capture_output=True)
            rows.append([kind, seconds(partial(with_overlay, video)), seconds(checking)])
            if kind == "Right":
                finishing = seconds(partial(finished, video), 1)
    title = f"{clip.size[0]}x{clip.size[1]}, {clip.frames / clip.fps:.1f} s; wall / processor"
    print_table([title, "Check with overlay", "vimf check"], rows)
    print(f"\nRestore Detail: {finishing} s")


if __name__ == "__main__":
    main()
