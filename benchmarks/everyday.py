"""Lift3D on ordinary photos, with no hints: python benchmarks/everyday.py FOLDER [PART]

FOLDER holds a folder for each photo, with photo.jpg, masks.png, truth.json and perhaps depth.png.
Every third one, in the order of their names, is held out of tuning. PART is `tuning` or `held-out`.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from common import print_table
from PIL import Image
from scipy import ndimage

from vimf_core.direct.direct import direct
from vimf_core.lift.depth import Geometry
from vimf_core.lift.depth_files import read_depth
from vimf_core.lift.lift import Extras, lift
from vimf_core.lift.masks import read_mask
from vimf_core.scene.files import open_picture, photo_lens, photo_pixels
from vimf_core.scene.scene import Body, Scene
from vimf_core.scene.spec import LiftSpec, TakeSpec

CONSTANT_PITCH_DEG = 15.0
"""The baseline: the one pitch that suits most photos."""
CLOSE_DEG, FAR_DEG = 5.0, 25.0
ROUND_FORMS = ("ball", "cylinder", "revolved")
LYING_WORDS = ("lying", "on its side", "torch", "packet", "board")
"""The labels have no key for a pose, but these words in a name tell that it does not stand."""
MAX_OVAL = 1.25
"""A round body's two level widths differ by less than this factor, without its handles."""
BLUR, BEND, BEND_SPAN, LENS_ERROR = 0.006, 0.02, 0.5, 0.04
"""Depth as a monocular model gives it: blurred by a share of the long side, and bent by a share of
itself over a share of that side. Its lens is off by the last share."""


@dataclass(frozen=True, eq=False)
class Result:
    """One photo's truth.json, the scene that was lifted from it, and the seconds that took."""

    name: str
    truth: dict[str, Any]
    scene: Scene
    seconds: float

    def off_deg(self, pitch: float | None = None) -> float:
        """Returns how far the lifted pitch, or the given one, is outside the labelled range."""
        low, high = self.truth["pitch_deg"]
        pitch = self.scene.camera.pitch_deg if pitch is None else pitch
        return float(max(low - pitch, pitch - high, 0))

    @property
    def objects(self) -> list[tuple[dict[str, Any], Body]]:
        return [(self.truth["objects"][str(body.number)], body) for body in self.scene.bodies]


def photo_folders(folder: Path, part: str) -> list[Path]:
    folders = sorted(path.parent for path in folder.glob("*/truth.json"))
    return [each for k, each in enumerate(folders) if (k % 3 == 2) == (part == "held-out")]


def no_depth(folder: Path, truth: dict[str, Any]) -> None:
    return None


def sensor_depth(folder: Path, truth: dict[str, Any]) -> Geometry:
    """Returns the depth alone, so that the lens is guessed."""
    return read_depth(folder / "depth.png")


def calibrated_depth(folder: Path, truth: dict[str, Any], scale: float = 1) -> Geometry:
    depth, lens = read_depth(folder / "depth.png").depth, truth["intrinsics"]
    height, width = depth.shape
    focal = scale * lens["fx"] / width, scale * lens["fy"] / height
    return Geometry(depth, (*focal, (lens["cx"] + 0.5) / width, (lens["cy"] + 0.5) / height))


def monocular_depth(folder: Path, truth: dict[str, Any]) -> Geometry:
    """Returns the sensor's depth without holes, blurred and bent, with a lens that is a bit off."""
    random = np.random.default_rng(list(folder.name.encode()))
    exact = calibrated_depth(folder, truth, 1 + random.normal(0, LENS_ERROR))
    nearest = ndimage.distance_transform_edt(exact.depth == 0, return_indices=True)[1]
    depth = ndimage.gaussian_filter(exact.depth[tuple(nearest)], BLUR * max(exact.depth.shape))
    knots = np.ceil(np.divide(depth.shape, BEND_SPAN * max(depth.shape))).astype(int) + 1
    waves = Image.fromarray(random.normal(0, BEND, knots).astype(np.float32))
    bend = np.asarray(waves.resize(depth.shape[::-1], Image.Resampling.BICUBIC))
    return Geometry(depth * (1 + bend), exact.intrinsics)


DEPTHS = {
    "Sensor depth and its lens": calibrated_depth,
    "Sensor depth, lens guessed": sensor_depth,
    "Blurred and bent depth": monocular_depth,
}


def lifted(
    folder: Path, depth: Callable[[Path, dict[str, Any]], Geometry | None] = no_depth
) -> Result:
    truth = json.loads((folder / "truth.json").read_text("utf-8"))
    picture, masks = open_picture(folder / "photo.jpg"), read_mask(folder / "masks.png")
    photo, geometry, start = photo_pixels(picture), depth(folder, truth), time.perf_counter()
    scene = lift(photo, masks, geometry, LiftSpec(), extras=Extras(lens=photo_lens(picture)))
    return Result(folder.name, truth, scene, time.perf_counter() - start)


def is_round(label: dict[str, Any], body: Body) -> bool:
    """Tells whether a ball is as deep as it is wide, and a thing that stands is round about Y."""
    stands = label["form"] != "ball" and not any(word in label["name"] for word in LYING_WORDS)
    if body.shape.kind != "mesh":
        upright = body.shape.kind == "cylinder" and body.rotation[1, 1] > 0.99
        return upright or body.shape.kind == "sphere" if stands else body.shape.kind != "box"
    # A round section is as wide along its diagonals as along its sides, which a box is not.
    points = body.shape.sample_surface(4000)[0] @ body.rotation.T
    ways = np.array([(1, 0, 0), (0.7071, 0, 0.7071), (0, 0, 1), (-0.7071, 0, 0.7071)])
    widths = np.ptp(np.percentile(points @ ways.T, (12, 88), axis=0), axis=0)
    if stands or label["form"] == "ball":
        return bool(widths.max() < MAX_OVAL * widths.min() and not _is_boxy(body))
    return not _is_boxy(body)


def _is_boxy(body: Body) -> bool:
    return bool(body.shape.volume > 0.85 * body.shape.size.prod())


def moves_unpushed(scene: Scene) -> bool:
    return bool(np.ptp(direct(scene, TakeSpec(), 2).rollout.positions, axis=0).any())


def _share(passed: Iterable[object]) -> str:
    values = list(map(bool, passed))
    return f"{np.mean(values):.0%} ({sum(values)}/{len(values)})" if values else "none"


def support_rows(results: list[Result]) -> dict[str, str]:
    pairs = [(label["stands_on"], body.stands_on) for r in results for label, body in r.objects]
    return {
        "`stands_on` right, on another object": _share(
            true == found for true, found in pairs if true not in (0, "hangs")
        ),
        "`stands_on` right, on the ground": _share(
            found == 0 for true, found in pairs if true == 0
        ),
    }


def plain_rows(results: list[Result]) -> dict[str, str]:
    objects = [pair for result in results for pair in result.objects]
    constant = [result.off_deg(CONSTANT_PITCH_DEG) for result in results]
    seconds = [result.seconds for result in results]
    return {
        "Pitch within 5° of its range": _share(r.off_deg() <= CLOSE_DEG for r in results),
        "A constant 15°, within 5°": _share(off <= CLOSE_DEG for off in constant),
        "Pitch over 25° off": _share(r.off_deg() > FAR_DEG for r in results),
        "A constant 15°, over 25° off": _share(off > FAR_DEG for off in constant),
        "Over 25° off, with a doubt on the pitch": _share(
            any("pitch" in doubt for doubt in r.scene.doubts)
            for r in results
            if r.off_deg() > FAR_DEG
        ),
        "Within 5°, with a doubt of any kind": _share(
            r.scene.doubts for r in results if r.off_deg() <= CLOSE_DEG
        ),
        **support_rows(results),
        "Hanging, and not put on the ground": _share(
            body.stands_on is None for label, body in objects if label["stands_on"] == "hangs"
        ),
        "Round things that stay round and upright": _share(
            is_round(label, body) for label, body in objects if label["form"] in ROUND_FORMS
        ),
        "Photos with an object lost or split": _share(
            set(map(str, r.scene.numbers)) != set(r.truth["objects"]) for r in results
        ),
        "Photos in which something moves unpushed": _share(
            moves_unpushed(r.scene) for r in results
        ),
        "Seconds for a lift: median / worst": f"{np.median(seconds):.2f} / {max(seconds):.2f}",
    }


def depth_rows(results: list[Result]) -> dict[str, str]:
    return {
        "Pitch within the measured range": _share(not r.off_deg() for r in results),
        **support_rows(results),
        "Worst seconds": f"{max(result.seconds for result in results):.2f}",
    }


def main(folder: Path, parts: list[str]) -> None:
    folders = {part: photo_folders(folder, part) for part in parts}
    lifted(folders[parts[0]][0])  # The first lift also imports libraries.
    columns = [plain_rows(list(map(lifted, own))) for own in folders.values()]
    header = ["Without depth", *(f"{len(own)} {part}" for part, own in folders.items())]
    print_table(header, ([name, *(each[name] for each in columns)] for name in columns[0]))
    rows = {
        f"{name}, {part}": depth_rows([lifted(f, depth) for f in own if (f / "depth.png").exists()])
        for name, depth in DEPTHS.items()
        for part, own in folders.items()
    }
    header = ["With depth", *next(iter(rows.values()))]
    print_table(header, ([name, *row.values()] for name, row in rows.items()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["tuning", "held-out"])
