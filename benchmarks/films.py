"""Lifts the first frame of filmed clips, and compares the rest: python benchmarks/films.py FOLDER

FOLDER holds a folder for each film, with shot.json and truth.json. Friction and restitution are
fitted to each film; masses are not given.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import print_table

from vimf_core.common import Array, length
from vimf_core.direct.course import TIPPED, tilts
from vimf_core.direct.direct import direct
from vimf_core.lift.shot import scene_of
from vimf_core.scene.files import read_shot
from vimf_core.scene.rollout import Rollout
from vimf_core.scene.scene import Scene
from vimf_core.scene.spec import Shot

FRICTIONS = (0.03, 0.06, 0.1, 0.15, 0.25, 0.35, 0.42, 0.5, 0.7)
RESTITUTIONS = (0.1, 0.3, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)
ROLLING_FRICTIONS = (0.0, 0.01, 0.03)
FITTED = {"friction": FRICTIONS, "restitution": RESTITUTIONS, "rolling_friction": ROLLING_FRICTIONS}
FITTING_ROUNDS = 2


class Result(NamedTuple):
    """A rollout, its centres [T,K,2] in the photo, and their mean error in object sizes."""

    rollout: Rollout
    pixels: Array
    error: float


def _bounces(result: Result) -> int:
    falling = np.diff(result.pixels[:, 0, 1]) > 0
    return int((falling[:-1] & ~falling[1:]).sum())


def _speeds(result: Result, index: int = 0) -> Array:
    return length(np.diff(result.pixels[:, index], axis=0))


def _leftward(result: Result) -> float:
    """Returns how far the first object goes to the left, as a share of the photo's width."""
    return (
        float(result.pixels[0, 0, 0] - result.pixels[-1, 0, 0]) / result.rollout.scene.camera.width
    )


EVENTS: dict[str, Callable[[Result], object]] = {
    "carrom_headon": lambda r: _speeds(r)[-1] < 0.1 * _speeds(r)[0] < _speeds(r, 1)[-1],
    "cone_ramp": lambda r: _leftward(r) > 0.4 and tilts(r.rollout)[-1, 0] > TIPPED,
    "cylinder_slope": lambda r: _leftward(r) > 0.5 and _speeds(r)[-1] > 2 * _speeds(r)[0],
    "floor_roll": lambda r: _speeds(r)[-1] > 0.8 * _speeds(r)[0] and _leftward(r) < -0.2,
    "pendulum": lambda r: (np.diff(np.sign(np.diff(r.pixels[:, 0, 0]))) != 0).sum() == 4,
    "pingpong_fall": lambda r: not _bounces(r) and (np.diff(_speeds(r)) > 0).all(),
    "red_throw": lambda r: _bounces(r) >= 1,
    "tennis_bounce": lambda r: _bounces(r) >= 4,
    "toss": lambda r: not _bounces(r) and 0 < r.pixels[:, 0, 1].argmin() < len(r.pixels) - 1,
}
"""What each rigid film shows. The rope and the cloth bend."""
HOOKS = {"pendulum": (0.527, 0.085)}
"""The spots at which the first frames show a string tied."""
BLURRED_BALL_M = 0.078
"""The pendulum's ball of 67 mm is 38 pixels across where it is sharp, and its mask is 44."""


def _compared(scene: Scene, shot: Shot, truth: dict) -> Result:
    times = np.arange(len(truth["objects"][0]["centres"])) * truth["seconds_per_frame"]
    rollout = direct(scene, shot, float(times[-1])).rollout
    pixels, errors = scene.camera.project(rollout.sample(times)[0])[0], []
    for each in truth["objects"]:
        filmed = np.array([centre or (np.nan, np.nan) for centre in each["centres"]])
        apart = length(pixels[1:, scene.index(each["label"])] - filmed[1:])
        errors.append(
            np.nan_to_num(apart, nan=np.inf)[np.isfinite(filmed[1:, 0])].mean() / each["size_px"]
        )
    return Result(rollout, pixels, float(np.mean(errors)))


def _with_surface(scene: Scene, values: dict[str, float]) -> Scene:
    bodies = (replace(body, spec=body.spec.model_copy(update=values)) for body in scene.bodies)
    return replace(scene, bodies=tuple(bodies))


def _landing(truth: dict) -> tuple[float, float]:
    """Returns the spot under the first object at the height where the film shows it bounce."""
    own = truth["objects"][0]
    lowest = max(centre[1] for centre in own["centres"] if centre) + own["size_px"] / 2
    return own["centres"][0][0] / truth["width"], lowest / truth["height"]


def results(folder: Path, ground_at: bool = False, size_m: float = 0) -> tuple[Result, Result]:
    """Returns a film's result with the shot's own materials, and with fitted surfaces."""
    shot = read_shot(folder / "shot.json")
    truth = json.loads((folder / "truth.json").read_text("utf-8"))
    if ground_at:
        shot = shot.model_copy(
            update={"ground": shot.ground.model_copy(update={"at": _landing(truth)})}
        )
    shot = shot.model_copy(update={"size_m": size_m or shot.size_m})
    if spot := HOOKS.get(folder.name):
        hung = shot.objects["1"].model_copy(update={"hangs_from": spot})
        shot = shot.model_copy(update={"objects": {"1": hung}})
    scene = scene_of(shot, folder)
    values: dict[str, float] = {}
    best = plain = _compared(scene, shot, truth)
    for _, (key, choices) in product(range(FITTING_ROUNDS), FITTED.items()):
        for tried in [values | {key: choice} for choice in choices]:
            result = _compared(_with_surface(scene, tried), shot, truth)
            best, values = (result, tried) if result.error < best.error else (best, values)
    return plain, best


def main(folder: Path) -> None:
    found = {name: results(folder / name) for name in EVENTS}
    median = np.median([[each.error for each in pair] for pair in found.values()], axis=0)
    rows = [(name, name, pair) for name, pair in found.items()]
    for name in ("red_throw", "tennis_bounce"):
        rows.append((f"{name}, with `ground.at`", name, results(folder / name, ground_at=True)))
    blurred = results(folder / "pendulum", size_m=BLURRED_BALL_M)
    rows.append(("pendulum, with the blur in `size_m`", "pendulum", blurred))
    table = [
        [
            title,
            f"{plain.error:.2f}",
            f"{fitted.error:.2f}",
            "yes" if EVENTS[name](fitted) else "no",
        ]
        for title, name, (plain, fitted) in rows
    ]
    table.insert(len(found), ["Median", *(f"{each:.2f}" for each in median), ""])
    print_table(["Film", "Error with its materials", "With fitted surfaces", "Event shown"], table)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
