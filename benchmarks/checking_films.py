"""`vimf check` on filmed clips, against their labels: python benchmarks/checking_films.py FOLDER

FOLDER is as for films.py. Each film is compared with the run of its own shot, which is often wrong.
The check should then find the filmed object all the same, and report how wrong the run is.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import print_table

from vimf_core.common import length
from vimf_core.compare.check import Check, check_video
from vimf_core.compare.reading import read_frames
from vimf_core.export.stored_run import read_expectation
from vimf_core.pipeline import run_shot
from vimf_core.scene.spec import MAX_FRAMES, MAX_SIDE

CLOSE = 0.5
"""An object was found if it was seen within this many sizes of its label."""


def row(check: Check, truth: dict) -> list[str]:
    """Compares in the film's pixels, over the checked frames that have a label."""
    paths, numbers = check.paths, check.expected.silhouettes.numbers.tolist()
    matrices = paths.matrices * np.array([[truth["width"]], [truth["height"]]])
    misses, labelled, measured = [], [], []
    for each in truth["objects"]:
        k = numbers.index(each["label"])
        filmed = np.array([each["centres"][t] or (np.nan, np.nan) for t in paths.frames])
        known = np.isfinite(filmed[:, 0]) & (paths.frames > 0)
        seen, simulated = (
            length(np.einsum("sij,sj->si", matrices[..., :2], at) + matrices[..., 2] - filmed)[
                known
            ]
            for at in (check.findings[k].centres, paths.places[:, k, :2])
        )
        misses += (seen / each["size_px"]).tolist()
        labelled.append(np.nanmean(simulated / paths.places[known, k, 2] / matrices[known, 0, 0]))
        measured.append(check.findings[k].error)
    faults = ", ".join(each.fault for each in check.findings if each.fault) or "followed"
    found = f"{np.mean(np.less(misses, CLOSE)):.0%}"
    return [
        found,
        f"{np.nanmedian(misses):.2f}",
        f"{np.mean(measured):.2f}",
        f"{np.mean(labelled):.2f}",
        faults,
    ]


def checked(film: Path, run: Path) -> Check:
    frames, fps = read_frames(film / "clip.mp4", MAX_SIDE, MAX_FRAMES)
    return check_video(read_expectation(run), frames, fps)


def main(folder: Path) -> None:
    rows = []
    for film in sorted(path.parent for path in folder.glob("*/truth.json")):
        with tempfile.TemporaryDirectory() as run:
            run_shot(film / "shot.json", Path(run))
            truth = json.loads((film / "truth.json").read_text("utf-8"))
            rows.append([film.name, *row(checked(film, Path(run)), truth)])
    header = ["Film", "Found", "Median miss", "Error by the check", "By the labels", "Verdict"]
    print_table(header, rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
