"""The shipped network against closed forms and hard cases, through `vimf simulate`.

Each check gives an error for one body size. The tests hold each to its limit.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from common import print_table, simulate

from vimf_core.common import GRAVITY, UP, Array, length

SIZES = (0.01, 0.13, 3.0)
FLAGS = sys.argv[1:] if __name__ == "__main__" else []


def body(shape: str, size: Any, position: Any, **more: Any) -> dict[str, Any]:
    return {"shape": shape, "size": np.ones(3) * size, "position": position, **more}


def heading(size: float) -> Array:
    """[3] level, and different for each size."""
    return np.array([np.cos(1000 * size), 0, np.sin(1000 * size)])


def run(size: float, bodies: list[dict[str, Any]], time: float, *flags: str) -> tuple[Array, Array]:
    """Times [T] and positions [T,K,3] over `time` units of sqrt(size / g)."""
    rollout = simulate(bodies, time * np.sqrt(size / GRAVITY), *flags, *FLAGS)
    return rollout["times"], rollout["positions"]


def last_velocities(times: Array, positions: Array) -> Array:
    return (positions[-1] - positions[-2]) / (times[-1] - times[-2])


def free_fall(size: float) -> float:
    velocity = heading(size) * np.sqrt(size)
    times, positions = run(
        size, [body("box", size, UP * 60 * size, velocity=velocity, spin=[1, 2, 3])], 10
    )
    expected = UP * 60 * size + np.outer(times, velocity) - np.outer(GRAVITY / 2 * times**2, UP)
    return float(length(positions[:, 0] - expected).max() / (50 * size))


def sliding_distance(size: float) -> float:
    errors = []
    for friction in (0.05, 0.4, 1.2):
        velocity = heading(size) * np.sqrt(2 * friction * GRAVITY * 4 * size)
        slab = body("box", np.array([1, 0.25, 1]) * size, UP * size / 8, velocity=velocity)
        positions = run(size, [slab | {"friction": friction}], 15)[1]
        errors.append(length(positions[-1, 0] - positions[0, 0] - 4 * size * heading(size)))
    return float(max(errors) / (4 * size))


def settling_to_a_roll(shape: str, kept: float, size: float) -> float:
    velocity = (heading(size) if shape == "sphere" else np.eye(3)[0]) * np.sqrt(GRAVITY * size)
    settings = {"velocity": velocity, "quaternion": [1, 0, 0, 1], "rolling_friction": 0}
    final = last_velocities(*run(size, [body(shape, size, UP * size / 2, **settings)], 4))[0]
    return float(length(final - kept * velocity) / length(kept * velocity))


def rolling_resistance(size: float) -> float:
    speed = np.sqrt(GRAVITY * size)
    settings = {
        "velocity": [speed, 0, 0],
        "spin": [0, 0, -2 * speed / size],
        "rolling_friction": 0.03,
    }
    final = last_velocities(*run(size, [body("sphere", size, UP * size / 2, **settings)], 20))[0, 0]
    return float(abs((1 - final / speed) / (20 * 0.03 / 1.4) - 1))


def rebound_speed(size: float) -> float:
    errors = []
    for shape in ("sphere", "box"):
        for restitution in (0.2, 0.6, 0.95):
            dropped = body(shape, size, UP * 10.5 * size, restitution=restitution)
            heights = run(size, [dropped], 2 * np.sqrt(20))[1][201:, 0, 1]
            errors.append(abs(np.sqrt((heights.max() / size - 0.5) / 10) / restitution - 1))
    return float(max(errors))


def momentum_in_the_air(size: float) -> float:
    errors, way, high = [], heading(size), UP * 90 * size
    velocity = 3 * way * np.sqrt(GRAVITY * size)
    for ratio in (1, 100):
        first = body("box", size, high, velocity=velocity, quaternion=[1, 2, 3, 9], mass=1)
        second = body("cylinder", size, high + (3 * way + 0.2) * size, mass=ratio)
        times, positions = run(size, [first, second], 4)
        after = last_velocities(times, positions) + UP * GRAVITY * times[-2:].mean()
        missed = length(after[1]) * ratio < 0.1 * length(velocity)
        errors.append(missed + length(after[0] + ratio * after[1] - velocity) / length(velocity))
    return float(max(errors))


def stack(size: float) -> list[dict[str, Any]]:
    return [body("box", size, UP * (level + 0.5) * size) for level in range(8)]


def pyramid(size: float) -> list[dict[str, Any]]:
    places = [(1.02 * (i + row / 2), row + 0.5, 0) for row in range(6) for i in range(6 - row)]
    return [body("box", size, np.array(place) * size) for place in places]


def rack(size: float) -> list[dict[str, Any]]:
    places = [(row * 0.75**0.5, 0.5, i - row / 2) for row in range(5) for i in range(row + 1)]
    return [body("sphere", size, np.array(place) * size) for place in places]


def heavy_on_light(size: float) -> list[dict[str, Any]]:
    return [each | {"mass": mass} for each, mass in zip(stack(size), (1, 100), strict=False)]


def drift(arrange: Callable[[float], list[dict[str, Any]]], size: float, *flags: str) -> float:
    """The farthest that any body moves in 5 s, in sizes."""
    positions = simulate(arrange(size), 5, *flags, *FLAGS)["positions"]
    return float(length(positions - positions[0]).max() / size)


def drift_awake(arrange: Callable[[float], list[dict[str, Any]]], size: float) -> float:
    return drift(arrange, size, "--no-sleep")


def left_standing_without_support(size: float) -> float:
    """A ball arrives once the stack has gone to sleep, and knocks its lowest box away."""
    speed = 8 * np.sqrt(GRAVITY * size)
    rolling = {
        "velocity": [speed, 0, 0],
        "spin": [0, 0, -speed / (0.4 * size)],
        "material": "metal",
    }
    ball = body("sphere", 0.8 * size, [-60 * size, 0.4 * size, 0], **rolling)
    heights = run(size, [*stack(size)[:4], ball], 20)[1][:, 1:4, 1]
    return float(np.mean(heights[0] - heights[-1] < 0.9 * size))


def dominoes_left_standing(size: float) -> float:
    sides = np.array([0.16, 1, 0.5]) * size
    row = [body("box", sides, [0.65 * size * i, size / 2, 0]) for i in range(30)]
    spin = np.array([0, 0, -0.7 * np.sqrt(GRAVITY / size)])
    row[0] |= {"spin": spin, "velocity": np.cross(spin, sides * (-0.5, 0.5, 0))}
    return float(np.mean(run(size, row, 50)[1][-1, :, 1] > 0.35 * size))


def passes_through_a_board(size: float) -> float:
    board = body("box", np.array([0.01, 30, 30]) * size, [3 * size, 15 * size, 0], fixed=True)
    ball = body("sphere", size, UP * 9 * size, velocity=[20, 0, 3])
    return float(
        simulate([ball, board], size / 2, *FLAGS)["positions"][:, 0, 0].max() > 2.55 * size
    )


def leaves_a_bowl(size: float) -> float:
    arc = [(np.sin(angle), 1 - np.cos(angle)) for angle in np.linspace(0, np.pi / 2, 12)]
    inner = [(0.94 * x, 0.06 + 0.94 * y) for x, y in arc[::-1]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "bowl.stl"
        trimesh.creation.revolve(np.array(arc + inner), sections=48).export(path)
        bowl = body(
            str(path), np.array([6, 6, 3]) * size, UP * 1.7 * size, quaternion=[-1, 0, 0, 1]
        )
        ball = body("sphere", size, (1.3 * heading(size) + 3.4 * UP) * size)
        ball_at, bowl_at = run(size, [ball, bowl | {"fixed": True}], 80)[1][-1] / size
    return float(length(ball_at - bowl_at) > 1.5 or ball_at[1] < 0.7)


CHECKS: dict[str, tuple[Callable[[float], float], float]] = {
    "Free fall": (free_fall, 0.01),
    "Sliding distance, friction 0.05 to 1.2": (sliding_distance, 0.05),
    "A ball settles to 5/7 of its speed": (partial(settling_to_a_roll, "sphere", 5 / 7), 0.05),
    "A cylinder settles to 2/3": (partial(settling_to_a_roll, "cylinder", 2 / 3), 0.05),
    "Rolling resistance": (rolling_resistance, 0.1),
    "Rebound speed, restitution 0.2 to 0.95": (rebound_speed, 0.05),
    "Momentum in the air, masses 1:1 and 1:100": (momentum_in_the_air, 0.001),
    "Drift of a stack of 8": (partial(drift, stack), 0.01),
    "Drift of a pyramid of 21": (partial(drift, pyramid), 0.01),
    "Drift of 15 racked balls": (partial(drift, rack), 0.01),
    "Drift of the stack, no sleep": (partial(drift_awake, stack), 0.01),
    "Drift of the pyramid, no sleep": (partial(drift_awake, pyramid), 0.01),
    "Drift of the rack, no sleep": (partial(drift_awake, rack), 0.01),
    "Drift of 100 kg on 1 kg, no sleep": (partial(drift_awake, heavy_on_light), 0.01),
    "Boxes that stay up without their support": (left_standing_without_support, 0),
    "Dominoes of 30 left standing": (dominoes_left_standing, 0),
    "A ball at 20 m/s passes a thin board": (passes_through_a_board, 0),
    "A dropped ball leaves a bowl": (leaves_a_bowl, 0),
}

if __name__ == "__main__":
    print_table(
        ["Error", *(f"{size} m" for size in SIZES), "Limit"],
        (
            [name, *(f"{check(size):.2%}" for size in SIZES), f"{100 * limit:g}%"]
            for name, (check, limit) in CHECKS.items()
        ),
    )
