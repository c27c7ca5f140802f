"""What an object leaves behind in the draft: python benchmarks/filling.py FOLDER [PART]

A block is pasted over the ground of each photo in FOLDER, lifted, and moved out of the picture.
The draft's last frame should then be the photo. FOLDER and PART are as in everyday.py.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import print_table
from everyday import photo_folders
from scipy import ndimage

from vimf_core.common import Array
from vimf_core.lift.lift import lift
from vimf_core.lift.masks import read_mask
from vimf_core.motion.draft import draft_frames
from vimf_core.scene.clip import Clip
from vimf_core.scene.files import read_photo
from vimf_core.scene.framing import make_clip
from vimf_core.scene.rollout import Rollout
from vimf_core.scene.scene import Scene
from vimf_core.scene.spec import LiftSpec, VideoSpec

BLOCK = 0.16
"""The block's side, as a share of the root of the photo's area."""
COLOURS = np.array([(200, 60, 50), (50, 90, 190), (230, 200, 70)])
SHADOW_DEPTH = 0.45
"""The share of the light that the drawn shadow takes where it is darkest."""
GRAIN_SIGMA, GRAIN_FLOOR = 2.0, 0.25
"""Grain is what a Gaussian blur of this many pixels takes away. Less than the floor, in levels, is
rounding."""
HARMED = 12
"""A pixel is harmed if a channel is off by more than this many levels."""


@dataclass(frozen=True)
class Score:
    """How a last frame compares with the photo.

    Attributes:
        grain: stops between the strength of the fill's grain and the true one.
        error: the fill's mean difference from the truth, in levels.
        harm: the harmed area outside the block, over the block's own.
        shadow_left: the difference from the truth in the shadow, over what the shadow made.
    """

    grain: float
    error: float
    harm: float
    shadow_left: float


def block_place(folder: Path) -> tuple[int, int, int]:
    """Returns left, top and side of a square that is clear of the objects and level with them."""
    objects = np.asarray(np.atleast_3d(read_mask(folder / "masks.png")).any(axis=2))
    (height, width), side = objects.shape, round(BLOCK * np.sqrt(objects.size))
    random = np.random.default_rng(list(folder.name.encode()))
    corners = random.integers(side // 2, (width - 3 * side // 2, height - 3 * side // 2), (200, 2))
    base, gap = np.flatnonzero(objects.any(axis=1))[-1], side // 4

    def cost(left: int, top: int) -> float:
        taken = objects[top - gap : top + side + gap, left - gap : left + side + gap].mean()
        return float(20 * taken + abs(top + side - base) / height)

    left, top = min(corners.tolist(), key=lambda corner: cost(*corner))
    return left, top, side


def pasted(photo: Array, place: tuple[int, int, int], shadow: bool = False) -> Scene:
    """Lifts the photo with a block at `place`, which may cast a soft shadow to one side."""
    left, top, side = place
    y, x = np.mgrid[: len(photo), : photo.shape[1]]
    across, down = (x - left) / side - 0.5, (y - top) / side - 1
    picture = photo.astype(float)
    if shadow:
        oval = np.hypot((across - (0.25 if left % 2 else -0.25)) / 0.85, (down + 0.08) / 0.24) < 1
        picture *= 1 - SHADOW_DEPTH * ndimage.gaussian_filter(oval * 1.0, side / 14)[..., None]
    block = (x >= left) & (x < left + side) & (y >= top) & (y < top + side)
    picture[block] = np.outer(np.where(down[block] < -0.8, 1.1, 0.9), COLOURS[top % len(COLOURS)])
    return lift(picture.round().astype(np.uint8), block.astype(np.uint8), None, LiftSpec())


def leaving(scene: Scene, megapixels: float = 0.9) -> Clip:
    """Returns a clip in whose last frame the bodies are far out of the picture."""
    away = scene.positions + (1e3 * scene.shapes[0].radius, 0, 0)
    poses = np.stack([scene.positions, away]), np.stack([scene.rotations] * 2)
    rollout = Rollout.from_poses(scene, np.array([0, 1.0]), *poses)
    return make_clip(rollout, VideoSpec(megapixels=megapixels, frames=5, fps=4, time_scale=1))


def score(clip: Clip, photo: Array) -> Score:
    assert clip.photo is not None and clip.labels is not None
    *_, last = draft_frames(clip.every(clip.frames - 1))
    truth, block = clip.framed(photo).astype(np.float32), clip.labels > 0
    inner, outer = ndimage.minimum_filter(block, 9), ~ndimage.maximum_filter(block, 9)
    grains = [
        (grey - ndimage.gaussian_filter(grey, GRAIN_SIGMA))[inner].std() + GRAIN_FLOOR
        for grey in (last.mean(axis=2), truth.mean(axis=2))
    ]
    off, shade = (np.abs(each - truth).max(axis=2) for each in (last, clip.photo))
    shadow = outer & (shade > 3)
    return Score(
        abs(float(np.log2(grains[0] / grains[1]))),
        float(off[block].mean()),
        float((off[~block] > HARMED).sum() / block.sum()),
        float(off[shadow].sum() / max(shade[shadow].sum(), 1)),
    )


def trial(folder: Path, shadow: bool = False) -> Score:
    photo = read_photo(folder / "photo.jpg")
    return score(leaving(pasted(photo, block_place(folder), shadow)), photo)


def rows(plain: list[Score], shadowed: list[Score]) -> dict[str, str]:
    def both(values: list[float], form: str) -> str:
        return f"{np.mean(values):{form}} / {np.median(values):{form}}"

    return {
        "Grain, stops from the truth": both([each.grain for each in plain], ".2f"),
        "Error of the fill, levels": both([each.error for each in plain], ".1f"),
        "Area harmed around the block": both([each.harm for each in plain], ".1%"),
        "A drawn shadow: error that is left": both([each.shadow_left for each in shadowed], ".0%"),
    }


def main(folder: Path, parts: list[str]) -> None:
    folders = {part: photo_folders(folder, part) for part in parts}
    columns = [
        rows(*([trial(each, shadow) for each in own] for shadow in (False, True)))
        for own in folders.values()
    ]
    header = ["Mean / median", *(f"{len(own)} {part}" for part, own in folders.items())]
    print_table(header, ([name, *(each[name] for each in columns)] for name in columns[0]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["tuning", "held-out"])
