"""One click on each object of ordinary photos: python benchmarks/selecting.py FOLDER

FOLDER is as for everyday.py. Only its photos of up to three objects count, and in them the rigid
and soft objects. Each gets a click at a random spot of its inner half, in each of four draws.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from common import print_table
from everyday import photo_folders
from scipy import ndimage

from vimf_core.common import Array, InputError
from vimf_core.lift.masks import label_masks, read_mask
from vimf_core.lift.segment.objects import selected_masks
from vimf_core.lift.segment.sam import encoded
from vimf_core.scene.files import read_photo
from vimf_core.scene.selection import Selection

MOST_OBJECTS, KINDS, RIGHT_OVERLAP = 3, ("rigid", "soft"), 0.8
DRAWS = 4
WAYS = ("all objects clicked", "this object alone", "top score", "largest", "best of the three")


def click_on(mask: Array, random: np.random.Generator) -> Selection:
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    y, x = (random.choice(np.argwhere(depth >= depth.max() / 2)) + 0.5) / mask.shape
    return Selection(on=((x, y),))


def overlap(mask: Array, truth: Array) -> float:
    found = cv2.resize(mask.astype(np.float32), truth.shape[::-1]) > 0.5
    return float((found & truth).sum() / (found | truth).sum())


def labels_of(photo: Array, clicks: list[Selection]) -> Array:
    try:
        return label_masks(selected_masks(photo, clicks), *photo.shape[:2])[0]
    except InputError:
        return np.zeros(photo.shape[:2], np.uint8)


def overlaps(folder: Path) -> list[tuple[float, ...]]:
    """Returns each object's overlap with its mask, in each of the `WAYS`."""
    objects = json.loads((folder / "truth.json").read_text("utf-8"))["objects"]
    numbers = [int(number) for number, each in objects.items() if each["kind"] in KINDS]
    if len(objects) > MOST_OBJECTS or not numbers:
        return []
    photo, truth = read_photo(next(folder.glob("photo.*"))), read_mask(folder / "masks.png")
    random = np.random.default_rng(1)
    return [row for _ in range(DRAWS) for row in _one_draw(photo, truth, numbers, random)]


def _one_draw(
    photo: Array, truth: Array, numbers: list[int], random: np.random.Generator
) -> list[tuple[float, ...]]:
    clicks = [click_on(truth == number, random) for number in numbers]
    together, rows = labels_of(photo, clicks), list[tuple[float, ...]]()
    for place, (number, click) in enumerate(zip(numbers, clicks, strict=True), 1):
        own, (logits, scores) = truth == number, encoded(photo).candidates(click)
        each = [overlap(cv2.resize(one, own.shape[::-1]) > 0, own) for one in logits]
        ours = overlap(together == place, own), overlap(labels_of(photo, [click]) == 1, own)
        largest = (logits > 0).sum(axis=(1, 2)).argmax()
        rows.append((*ours, each[scores.argmax()], each[largest], max(each)))
    return rows


def main(folder: str) -> None:
    found: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for part in ("tuning", "held-out"):
        for each in photo_folders(Path(folder), part):
            found[part] += overlaps(each)
    found["all"] = found["tuning"] + found["held-out"]
    print_table(
        [f"Overlap of {RIGHT_OVERLAP}", "clicks", *WAYS],
        (
            [part, len(rows), *(f"{x:.0%}" for x in (np.array(rows) >= RIGHT_OVERLAP).mean(axis=0))]
            for part, rows in found.items()
        ),
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
