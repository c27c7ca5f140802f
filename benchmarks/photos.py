"""Lifts and runs every shot in a folder of shots: python benchmarks/photos.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
from common import print_table

from vimf_core.common import Array, length
from vimf_core.direct.direct import Take, direct
from vimf_core.example.studio import nearest_bodies
from vimf_core.lift.shot import scene_of
from vimf_core.scene.files import read_shot
from vimf_core.scene.rollout import Rollout
from vimf_core.scene.scene import Scene
from vimf_core.scene.spec import TakeSpec


def outline_iou(scene: Scene) -> Array:
    """[K] of each body, as the camera sees it among the others, with its mask."""
    index = nearest_bodies(scene.camera, scene.shapes, scene.positions, scene.rotations)[0]
    pairs = [(index == k, scene.labels == number) for k, number in enumerate(scene.numbers)]
    return np.array([(body & mask).sum() / (body | mask).sum() for body, mask in pairs])


def pixels_moved(rollout: Rollout) -> Array:
    """[K] the farthest that each centre gets in the photo."""
    pixels = rollout.scene.camera.project(rollout.positions)[0]
    return np.nan_to_num(length(pixels - pixels[0]), nan=np.inf).max(axis=0)


def takes(folder: Path) -> tuple[Take, Take]:
    """With the shot's pushes, and without any."""
    shot = read_shot(folder / "shot.json")
    scene = scene_of(shot, folder)
    return direct(scene, shot, 5), direct(scene, TakeSpec(), 5)


def row(folder: Path) -> list[object]:
    pushed, still = takes(folder)
    rollout, numbers = pushed.rollout, pushed.rollout.scene.numbers
    lists = (numbers[pixels_moved(rollout) > 1], numbers[rollout.positions[-1, :, 1] < 0])
    return [
        folder.name,
        f"{outline_iou(rollout.scene).min():.3f}",
        f"{pixels_moved(still.rollout).max():.1f}",
        "yes" if all(push["met"] for push in pushed.pushes) else "no",
        *("all" if len(each) == len(numbers) else ", ".join(map(str, each)) for each in lists),
    ]


if __name__ == "__main__":
    print_table(
        [
            "Shot",
            "Lowest outline IoU",
            "Pixels moved without a push",
            "Push met",
            "Objects that move",
            "that fall off",
        ],
        map(row, sorted(path.parent for path in Path(sys.argv[1]).glob("*/shot.json"))),
    )
