"""Real tosses of a cube, against MuJoCo: python benchmarks/tosses.py TOSSES.npz

The data is ContactNets' (Pfrommer, Halm and Posa; DAIRLab/dair_pll): arrays toss_000 to toss_399,
each [T,13] at 148 Hz with Z up, holding quaternion wxyz, position, body spin and velocity.
Everything is tuned on the first 300 and reported on the last 100. It needs the `benchmark` extra.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from common import print_table, simulate
from scipy.spatial.transform import Rotation

from vimf_core.cli import main
from vimf_core.common import Array, length

RATE = 148
SIDE, TABLE = 0.1048, -0.0012
CUBE = {"shape": "box", "size": [SIDE] * 3, "position": [0, SIDE / 2, 0], "mass": 0.37}
CUBE |= {"inertia": [0.00081] * 3, "friction": 0.18, "restitution": 0.125}
FITTED_INERTIA = 0.0012
"""The spin that first hits give the cube, in the first 300 tosses, fits this many kg m² better."""
MUJOCO_CHOICES = (
    (0.002, 0.005, 0.01, 0.02, 0.03),
    (0.4, 0.7, 1.0, 1.3),
    (0.3, 0.8, 0.5, 0.95),
    (0.17, 0.19, 0.18, 0.2),
)
"""These are for its time constant, damping ratio, impedance and friction. The third comes first."""
TO_Y_UP = Rotation.from_euler("x", -90, degrees=True)

Toss = dict[str, Array]
"""The arrays of rollout.npz, and `velocities` and `spins`."""


def read_tosses(path: Path) -> list[Toss]:
    tosses = []
    for _, rows in sorted(np.load(path).items()):
        turn = TO_Y_UP * Rotation.from_quat(rows[:, [1, 2, 3, 0]])
        toss = {
            "positions": TO_Y_UP.apply(rows[:, 4:7] - (0, 0, TABLE)),
            "quaternions": turn.as_quat(),
            "velocities": TO_Y_UP.apply(rows[:, 10:]),
            "spins": turn.apply(rows[:, 7:10]),
        }
        tosses.append(
            {k: v[:, None] for k, v in toss.items()} | {"times": np.arange(len(rows)) / RATE}
        )
    return tosses


def score(tosses: list[Toss], predict: Callable[[Toss], Toss]) -> Array:
    """[2]: mean position error in percent of the side, and mean rotation error in degrees."""
    errors = []
    for toss in tosses:
        found = predict(toss)
        alike = np.abs(np.sum(found["quaternions"] * toss["quaternions"], axis=2))
        distance = length(found["positions"] - toss["positions"]).mean()
        errors.append((100 * distance / SIDE, np.degrees(2 * np.arccos(alike.clip(0, 1))).mean()))
    return np.mean(errors, axis=0)


def with_vimf(toss: Toss, flags: tuple[str, ...] = (), cube: dict = CUBE) -> Toss:
    keys = {
        "position": "positions",
        "quaternion": "quaternions",
        "velocity": "velocities",
        "spin": "spins",
    }
    cube = cube | {key: toss[name][0, 0] for key, name in keys.items()}
    return simulate([cube], toss["times"][-1], *flags, frames=len(toss["times"]))


def with_mujoco(toss: Toss, setting: tuple[float, ...], cube: dict = CUBE) -> Toss:
    """Elliptic cones at 1,480 Hz. `setting` is the time constant, damping ratio and impedance."""
    import mujoco

    time, damping, impedance = setting
    inertia = " ".join(map(str, cube["inertia"]))
    model: Any = mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option timestep="{0.1 / RATE}" cone="elliptic" gravity="0 -9.81 0"/>
          <default>
            <geom friction="{cube["friction"]}" solref="{time} {damping}"
                  solimp="{impedance} 0.99 0.001"/>
          </default>
          <worldbody>
            <geom type="plane" size="9 9 1" zaxis="0 1 0"/>
            <body>
              <freejoint/><inertial pos="0 0 0" mass="0.37" diaginertia="{inertia}"/>
              <geom type="box" size="{SIDE / 2} {SIDE / 2} {SIDE / 2}"/>
            </body>
          </worldbody>
        </mujoco>""")
    data, quaternion = mujoco.MjData(model), toss["quaternions"][0, 0]
    data.qpos[:] = [*toss["positions"][0, 0], *np.roll(quaternion, 1)]
    spin = Rotation.from_quat(quaternion).inv().apply(toss["spins"][0, 0])
    data.qvel[:] = [*toss["velocities"][0, 0], *spin]
    rows = np.empty((len(toss["times"]), 1, 7))
    for row in rows:
        row[:] = data.qpos
        mujoco.mj_step(model, data, 10)
    return {"positions": rows[..., :3], "quaternions": rows[..., [4, 5, 6, 3]]}


def write_measurements(tosses: list[Toss], folder: Path, cube: dict = CUBE) -> None:
    """The folder that `vimf train-pgds --data` takes."""
    (folder / "shot.json").write_text(json.dumps({"bodies": [cube]}))
    for number, toss in enumerate(tosses):
        np.savez(folder / f"{number}.npz", allow_pickle=False, **toss)


def with_fitted_law(tosses: list[Toss], folder: Path, cube: dict) -> Callable[[Toss], Toss]:
    folder.mkdir()
    write_measurements(tosses, folder, cube)
    tuned = str(folder / "tuned.safetensors")
    main(["train-pgds", "--data", str(folder), "-o", tuned])
    return partial(with_vimf, flags=("--simulator", tuned), cube=cube)


def best_mujoco(tosses: list[Toss], cube: dict) -> Callable[[Toss], Toss]:
    """Chooses its time constant, damping ratio, impedance and friction in turn, twice over."""

    def method(values: list[float]) -> Callable[[Toss], Toss]:
        return partial(with_mujoco, setting=tuple(values[:3]), cube=cube | {"friction": values[3]})

    loss = cache(lambda *values: score(tosses, method(list(values))).sum())
    best = [choices[2] for choices in MUJOCO_CHOICES]
    for place, choices in [*enumerate(MUJOCO_CHOICES)] * 2:
        tried = ([*best[:place], value, *best[place + 1 :]] for value in choices)
        best = min(tried, key=lambda values: loss(*values))
    print("MuJoCo's setting:", best)
    return method(best)


def report(tosses: list[Toss], folder: Path) -> None:
    tuning, held_out = tosses[:300], tosses[300:]
    cubes = {"published": CUBE, "fitted": CUBE | {"inertia": [FITTED_INERTIA] * 3}}
    columns: list[dict[str, Callable[[Toss], Toss]]] = [
        {
            "Shipped law": partial(with_vimf, cube=cube),
            "Law fitted on the other 300": with_fitted_law(tuning, folder / name, cube),
            "MuJoCo, tuned on the other 300": best_mujoco(tuning[::2], cube),
            "Teacher engine": partial(with_vimf, flags=("--simulator", "teacher"), cube=cube),
        }
        for name, cube in cubes.items()
    ]
    print_table(
        ["Last 100 tosses", *(f"With the {name} inertia" for name in cubes)],
        (
            [name, *("{:.1f}%, {:.1f}°".format(*score(held_out, each[name])) for each in columns)]
            for name in columns[0]
        ),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        report(read_tosses(Path(sys.argv[1])), Path(name))
