"""How depth files are read: python benchmarks/depth_forms.py FOLDER

Each depth.png under FOLDER holds a sensor's millimetres, and has its masks.png beside it. It is
saved again in many forms, with its holes and with them filled, and each is read with no hint.
"""

import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from common import print_table
from PIL import Image
from scipy import ndimage

from vimf_core.common import Array, InputError, no_progress
from vimf_core.lift.depth import WHITE, DepthMap
from vimf_core.lift.depth_files import read_depth
from vimf_core.lift.depth_units import resolve_unit
from vimf_core.lift.ground import around_feet
from vimf_core.lift.masks import label_masks, read_mask

SCALE_TOLERANCE = 0.01
OUTCOMES = ("Right", "Stopped", "Wrong, with a doubt", "Wrong")

Form = Callable[[Array], Array]
"""Millimetres [h,w], NaN where unknown -> what is saved."""


def levels(values: Array) -> Array:
    return np.rint(np.nan_to_num(values)).clip(0, WHITE).astype(np.uint16)


def floats(values: Array) -> Array:
    return np.nan_to_num(values).astype(np.float32)


def min_max(values: Array, clipped_percent: float = 0) -> Array:
    low, high = np.nanpercentile(values, (clipped_percent, 100 - clipped_percent))
    return ((values - low) / (high - low)).clip(0, 1)


def max_only(values: Array) -> Array:
    return values / np.nanmax(values)


def rgb(values: Array) -> Array:
    return np.dstack([values] * 3)


def resized(values: Array) -> Array:
    return cv2.resize(values, None, fx=1.6, fy=1.6, interpolation=cv2.INTER_LINEAR)


METRIC: dict[str, Form] = {
    "millimetres.png": levels,
    "millimetres.tif": levels,
    "millimetres, RGB.png": lambda d: rgb(levels(d)),
    "millimetres, RGB.tif": lambda d: rgb(levels(d)),
    "millimetres, holes in alpha.png": lambda d: np.dstack(
        [rgb(levels(np.nan_to_num(d, nan=9))), levels(WHITE * np.isfinite(d))]
    ),
    "millimetres, white holes.png": lambda d: levels(np.nan_to_num(d, nan=WHITE)),
    "millimetres, resized.png": lambda d: resized(levels(d)),
    "millimetres.npy": levels,
    "millimetres, floats.npy": floats,
    "metres.tif": lambda d: floats(d / 1000),
    "metres, NaN holes.npy": lambda d: d[None] / 1000,
    "metres, holes at 1e10.npy": lambda d: np.nan_to_num(d / 1000, nan=1e10),
}
SCALED: dict[str, Form] = {
    "max-only.png": lambda d: levels(WHITE * max_only(d)),
    "max-only to 60000.png": lambda d: levels(60_000 * max_only(d)),
    "max-only.npy": lambda d: floats(max_only(d)),
    "centimetres.npy": lambda d: floats(d / 10),
    "fifths of a millimetre.png": lambda d: levels(5 * d),
}
RELATIVE: dict[str, Form] = {
    "min-max.png": lambda d: levels(WHITE * min_max(d)),
    "min-max, RGB.png": lambda d: rgb(levels(WHITE * min_max(d))),
    "min-max, resized.png": lambda d: resized(levels(WHITE * min_max(d))),
    "min-max, 2% clipped.png": lambda d: levels(WHITE * min_max(d, 2)),
    "min-max, 12 bits.png": lambda d: levels(4095 * min_max(d)),
    "min-max, 8 bits widened.png": lambda d: 257 * levels(255 * min_max(d)),
    "min-max, near is bright.png": lambda d: levels(WHITE * (1 - min_max(d))),
    "min-max.tif": lambda d: floats(min_max(d)),
    "min-max from -1.npy": lambda d: 2 * min_max(d) - 1,
    "min-max from 0.2 to 0.9.tif": lambda d: floats(0.2 + 0.7 * min_max(d)),
    "min-max from 0.2 to 0.9.npy": lambda d: floats(0.2 + 0.7 * min_max(d)),
    "inverse, min-max.png": lambda d: levels(WHITE * min_max(1 / d)),
    "inverse, max-only.png": lambda d: levels(WHITE * max_only(1 / d)),
    "inverse.npy": lambda d: floats(1000 / d),
}
FORMS = METRIC | SCALED | RELATIVE


def save(path: Path, values: Array) -> None:
    if path.suffix == ".npy":
        np.save(path, values)
    else:
        cv2.imencode(path.suffix, values)[1].tofile(path)


def outcome(name: str, millimetres: Array, labels: Array, folder: Path) -> str:
    """Metric depth must keep its scale, none may gain one, and an offset must be allowed for."""
    save(folder / name, FORMS[name](millimetres))
    geometry = read_depth(folder / name)
    depth = DepthMap.of(geometry, labels)
    try:
        reading = resolve_unit(geometry, depth, around_feet(depth.labels), False)
    except InputError:
        return "Stopped"
    if name in METRIC:
        scale = np.nanmedian(1000 * reading.depth.depth / millimetres)
        right = reading.unit == "metres" and abs(scale - 1) < SCALE_TOLERANCE
    else:
        right = reading.unit in (("unknown", "relative") if name in SCALED else ("relative",))
    return "Right" if right else "Wrong, with a doubt" if reading.doubts else "Wrong"


def samples(folder: Path) -> list[tuple[Array, Array]]:
    """Returns each photo's millimetres and labels, with the holes and with them filled."""
    found = []
    for path in sorted(folder.rglob("depth.png")):
        depth = np.asarray(Image.open(path), float)
        masks = read_mask(path.with_name("masks.png"))
        labels = label_masks(masks, len(depth), depth.shape[1], no_progress)[0]
        nearest = ndimage.distance_transform_edt(depth == 0, return_indices=True)[1]
        found += [(np.where(depth > 0, depth, np.nan), labels), (depth[tuple(nearest)], labels)]
    return found


def main(folder: Path) -> None:
    photos = samples(folder)
    with TemporaryDirectory() as scratch:
        counts = {n: Counter(outcome(n, *each, Path(scratch)) for each in photos) for n in FORMS}
    rows = ([name, *(str(own[key]) for key in OUTCOMES)] for name, own in counts.items())
    print_table(["Saved as", *OUTCOMES], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
