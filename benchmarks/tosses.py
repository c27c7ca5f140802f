"""Real tosses of a cube, against MuJoCo: python benchmarks/tosses.py TOSSES.npz

The data is ContactNets' (Pfrommer, Halm and Posa; DAIRLab/dair_pll): arrays toss_000 to toss_399,
each [T,13] at 148 Hz with Z up, holding quaternion wxyz, position, body spin and velocity.
Everything is tuned on the first 300 and reported on the last 100. It needs the `benchmark` extra.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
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


def with_vimf(toss: Toss, flags: tuple[str, ...] = ()) -> Toss:
    keys = {
        "position": "positions",
        "quaternion": "quaternions",
        "velocity": "velocities",
        "spin": "spins",
    }
    cube = CUBE | {key: toss[name][0, 0] for key, name in keys.items()}
    return simulate([cube], toss["times"][-1], *flags, frames=len(toss["times"]))


def with_mujoco(toss: Toss, setting: tuple[float, float, float]) -> Toss:
    """Elliptic cones at 1,480 Hz. `setting` is the time constant, damping ratio and impedance."""
    import mujoco

    time, damping, impedance = setting
    model: Any = mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option timestep="{0.1 / RATE}" cone="elliptic" gravity="0 -9.81 0"/>
          <default>
            <geom friction="0.18" solref="{time} {damping}" solimp="{impedance} 0.99 0.001"/>
          </default>
          <worldbody>
            <geom type="plane" size="9 9 1" zaxis="0 1 0"/>
            <body>
              <freejoint/><inertial pos="0 0 0" mass="0.37" diaginertia="0.00081 0.00081 0.00081"/>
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


def write_measurements(tosses: list[Toss], folder: Path) -> None:
    """The folder that `vimf train-pgds --data` takes."""
    (folder / "shot.json").write_text(json.dumps({"bodies": [CUBE]}))
    for number, toss in enumerate(tosses):
        np.savez(folder / f"{number}.npz", allow_pickle=False, **toss)


def report(tosses: list[Toss], folder: Path) -> None:
    tuning, held_out = tosses[:300], tosses[300:]
    settings = product(
        (0.002, 0.005, 0.01, 0.02, 0.03), (0.4, 0.6, 0.8, 1.0), (0.5, 0.8, 0.9, 0.95)
    )
    best = min(settings, key=lambda s: score(tuning[::3], partial(with_mujoco, setting=s)).sum())
    write_measurements(tuning, folder)
    tuned = str(folder / "tuned.safetensors")
    main(["train-pgds", "--data", str(folder), "-o", tuned])
    methods: dict[str, Callable[[Toss], Toss]] = {
        "Shipped network": with_vimf,
        "Fine-tuned on the other 300": partial(with_vimf, flags=("--simulator", tuned)),
        f"MuJoCo, best of 80 settings {best}": partial(with_mujoco, setting=best),
        "Teacher engine": partial(with_vimf, flags=("--simulator", "teacher")),
    }
    print_table(
        ["Last 100 tosses", "Position, % of the side", "Rotation, degrees"],
        ([name, *score(held_out, method).round(1)] for name, method in methods.items()),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        report(read_tosses(Path(sys.argv[1])), Path(name))
