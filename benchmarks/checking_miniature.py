"""Check Video on the miniature Wan's samples: python benchmarks/checking_miniature.py

They are cut from docs/miniature.webp, which has frames 2 and 4 of five scenes for each method. The
check is compared with the position error of miniature.py, which knows each object's paint.
"""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from common import print_table
from miniature_scores import cases, errors
from PIL import Image
from scipy.stats import spearmanr

from vimf_core.common import Array
from vimf_core.compare.check import check_video
from vimf_core.compare.expectation import expectation_of

PICTURE = Path(__file__).parents[1] / "docs" / "miniature.webp"
METHODS = (
    *("Truth", "Frame 0, repeated", "Draft, lifted", "No control", "Guided, lifted"),
    *("The same at 0.98 and 0.95", "Guided", "Visible stream", "Both streams"),
    "Both streams, lifted",
)
SEED, SCENES = 2, 5
MARGIN, WIDTH, HEIGHT = 130, 64, 40
"""The picture has a margin for the names, and shows frames of this size with doubled pixels."""


def samples() -> Array:
    """Returns [methods,scenes,3,h,w,3] uint8 frames 0, 2 and 4. All methods share the first."""
    pixels = np.asarray(Image.open(PICTURE).convert("RGB"))[::2, MARGIN::2]
    cells = pixels.reshape(len(METHODS), HEIGHT + 1, SCENES, -1, 3)[:, :HEIGHT, :, : 2 * WIDTH]
    later = cells.reshape(len(METHODS), HEIGHT, SCENES, 2, WIDTH, 3).transpose(0, 2, 3, 1, 4, 5)
    return np.concatenate([later[[1] * len(METHODS), :, :1], later], axis=2)


def main() -> None:
    videos, found = samples(), np.zeros((len(METHODS), SCENES, 3))
    for n, case in enumerate(islice(filter(None, cases(SEED)), SCENES)):
        clip = replace(case.film.clip, rollout=replace(case.film.clip.rollout, scene=case.known))
        expected = expectation_of(clip.every(2))
        shown = replace(case, truth=case.truth[::2], hidden=case.hidden[::2])
        for m, video in enumerate(videos[:, n]):
            check = check_video(expected, video)
            found[m, n] = check.followed, check.error, errors(shown, video / 255)[0]
    rows = (
        [name, int(own[:, 0].sum()), f"{own[:, 1].mean():.2f}", f"{own[:, 2].mean():.1f}"]
        for name, own in zip(METHODS, found, strict=True)
    )
    print_table(["Method", f"Followed, of {SCENES}", "Error in sizes", "By paint, in pixels"], rows)
    sampled = found[METHODS.index("No control") :].reshape(-1, 3)
    print(f"\nRank correlation over {len(sampled)} samples: {spearmanr(*sampled.T[1:])[0]:.2f}")


if __name__ == "__main__":
    main()
