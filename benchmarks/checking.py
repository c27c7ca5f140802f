"""Check Video on degraded drafts of ordinary photos: python benchmarks/checking.py FOLDER [PART]

FOLDER and PART are as for everyday.py. The baselines are differences from the draft, each with the
threshold that suits those very videos best.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from common import print_table
from degrading import GHOSTED, OTHER, RIGHT, STILL, VANISHED, Case, cases, degraded, seeded

from vimf_core.common import Array
from vimf_core.compare.check import check_video, ranking
from vimf_core.compare.expectation import Expectation, expectation_of
from vimf_core.compare.findings import Fault
from vimf_core.compare.resizing import resized

KINDS = {RIGHT: None, OTHER: Fault.STRAYED, STILL: Fault.STAYED_PUT}
KINDS |= {GHOSTED: Fault.LEFT_A_COPY, VANISHED: Fault.VANISHED}
"""The fault that the pushed object has in each kind of video."""
BASELINES = ("Mean difference", "The same where things move, relative")


class Scored(NamedTuple):
    """One photo's videos, in the order of `KINDS`. `differences` [5,2] are the baselines'."""

    followed: list[bool]
    named: list[bool]
    best: int
    error: float
    differences: Array


def differences(expected: Expectation, video: Array) -> tuple[float, float]:
    """Returns the baselines' scores, after matching each channel's mean and deviation."""
    frames = np.array([resized(video[t], expected.silhouettes.size) for t in expected.frames])
    own, drafts = (
        np.array([cv2.GaussianBlur(frame, (0, 0), 2)[::2, ::2] for frame in each], np.float32)
        for each in (frames, expected.drafts)
    )
    axes = {"axis": (1, 2), "keepdims": True}
    own = (own - own.mean(**axes)) / own.std(**axes) * drafts.std(**axes) + drafts.mean(**axes)
    moving = (expected.moving | expected.moving[0])[:, ::2, ::2]
    apart, change = np.abs(own - drafts), np.abs(drafts - drafts[0])
    return float(apart.mean()), float(apart[moving].mean() / change[moving].mean())


def scored(case: Case) -> Scored:
    expected, checks, plain = expectation_of(case.clip), [], []
    for kind in KINDS:
        video = degraded(case.videos[kind], seeded(case.name, kind)).video
        checks.append(check_video(expected, video))
        plain.append(differences(expected, video))
    faults = [each.findings[case.pushed].fault for each in checks]
    named = [found is true for found, true in zip(faults, KINDS.values(), strict=True)]
    followed = [each.followed for each in checks]
    return Scored(followed, named, ranking(checks)[0], checks[0].error, np.array(plain))


def _best_verdicts(scores: Array) -> Array:
    """Scores [N,5] -> [N,5] bool, by the threshold that errs least on right and wrong videos."""
    tried = [scores <= threshold for threshold in scores[:, 0]]
    return max(tried, key=lambda each: each[:, 0].mean() - each[:, 1:].mean())


def _row(name: str, followed: Array, best: Array) -> list[object]:
    right = followed == (np.arange(len(KINDS)) == 0)
    return [
        name,
        *right.sum(axis=0),
        f"{right.mean():.1%}",
        right.all(axis=1).sum(),
        (best == 0).sum(),
    ]


def print_scores(part: str, results: list[Scored]) -> None:
    followed, named, best, errors, plain = map(np.array, zip(*results, strict=True))
    rows = [
        _row("Check Video", followed, best),
        ["Its fault is named", *named.sum(axis=0), "", "", ""],
    ]
    for name, own in zip(BASELINES, np.moveaxis(plain, -1, 0), strict=True):
        rows.append(_row(name, _best_verdicts(own), own.argmin(axis=1)))
    header = [f"{len(results)} {part} photos", *KINDS, "All", "All five right", "Best picked"]
    print_table(header, rows)
    print(f"\nError of the right take: median {np.median(errors):.2f}, worst {errors.max():.2f}")


def main(folder: Path, parts: list[str]) -> None:
    for part in parts:
        print_scores(part, list(map(scored, cases(folder, part))))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["tuning", "held-out"])
