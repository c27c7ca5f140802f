"""`vimf extract` on rendered clips with known tracks, and its speed. It takes a seed."""

import contextlib
import io
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from common import print_table
from footage import MOVES, random_clip, render, scores

from vimf_core.cli import main
from vimf_core.common import Array
from vimf_core.export.mp4 import write_mp4

SMALL, FULL = ((832, 480), 49), ((1280, 704), 121)
SETS = (
    ("Patterned", 0.25, SMALL, 6),
    ("Faintly patterned", 0.08, SMALL, 3),
    ("Plain paint", 0.0, SMALL, 3),
    ("Patterned, full size", 0.25, FULL, 1),
)


def estimated(depth: Array, seed: int) -> Array:
    """True depth [T,H,W] with a model's faults: half the size, soft edges and an unsteady scale."""
    scales = np.random.default_rng(seed).uniform(0.95, 1.05, (len(depth), 1, 1)).astype(np.float32)
    return scales * np.array([cv2.pyrDown(each) for each in depth])


def extracted(folder: Path, *flags: str) -> tuple[dict[str, Array], float]:
    """The arrays of tracks.npz, and the seconds of processor time."""
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        if main(["extract", str(folder / "clip.mp4"), "-o", str(folder), *flags]):
            raise RuntimeError("vimf extract failed")
    seconds = time.process_time() - start
    with np.load(folder / "tracks.npz") as file:
        return dict(file), seconds


def rows(seed: int, folder: Path) -> Iterator[list[str]]:
    for name, contrast, (size, frames), count in SETS:
        ways: dict[str, list[str]] = {name: []}
        if count > 3:
            ways[f"{name}, with depth"] = ["--depth", str(folder / "depth.npy")]
        found: dict[str, list[dict[str, Array]]] = {way: [] for way in ways}
        for number in range(count):
            seed += 1
            clip = random_clip(seed, size, frames, list(MOVES)[number % len(MOVES)])
            pictures, depth = render(clip, contrast, seed)
            write_mp4(folder / "clip.mp4", pictures, size, clip.fps)
            np.save(folder / "depth.npy", estimated(depth, seed))
            for way, flags in ways.items():
                tracks, seconds = extracted(folder, *flags)
                found[way].append(scores(clip, tracks) | {"seconds": np.array([seconds])})
        for way, clips in found.items():
            yield [way, str(count), *_figures(clips)]


def _figures(clips: list[dict[str, Array]]) -> list[str]:
    """Over all clips, with the worst clip in brackets."""
    pooled = {key: np.concatenate([clip[key] for clip in clips]) for key in clips[0]}
    worst = max(np.median(clip["error"]) for clip in clips)
    return [
        f"{np.median(pooled['error']):.2f} ({worst:.2f})",
        f"{np.percentile(pooled['error'], 90):.1f}",
        *(
            f"{pooled[key].mean():.0%} ({min(clip[key].mean() for clip in clips):.0%})"
            for key in ("kept", "hidden", "covered")
        ),
        f"{pooled['seconds'].mean():.0f}",
    ]


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            (
                "Surfaces",
                "Clips",
                "Median error, px",
                "90th percentile",
                "Followed",
                "Truly hidden",
                "Covered",
                "CPU s",
            ),
            rows(int(sys.argv[1]) if sys.argv[1:] else 100, Path(scratch)),
        )
