"""Fine-tunes the contact network's law on measured trajectories, by whole rollouts.

Single steps of a measurement are mostly noise, and a rollout has no useful gradient through its
impacts. So the law's factors and trends are searched for directly. This needs no torch.
"""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from ..common import Array, InputError, length
from ..lift.shot import scene_of
from ..scene.files import read_shot
from ..scene.rollout import Rollout
from ..scene.scene import Scene
from ..simulate.network import TRENDS, ContactNetwork
from ..simulate.pgds import roll_out
from ..simulate.simulators import is_contact_network
from ..simulate.weights_file import SHIPPED_WEIGHTS, read_weights, write_weights
from .settings import TrainSettings

ANGLE_WEIGHT, START_PULL = 0.5, 2e-4
"""The loss adds these weights of the angle error, and of the law's square distance from its start.
That distance is in `SCALES`."""
SCALES = np.array([1, 0.2, 0.4, 0.7, 0.7, 0.3, 0.25, 0.3, 0.3])
"""The search first changes each weight in `law`, and then each of the trends, by this much."""
PRECISION = 0.01
"""The search ends once its steps are this share of the first."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """Holds times [T] from 0, positions [T,K,3], rotations [T,K,3,3], and the first twist [K,6]."""

    times: Array
    positions: Array
    rotations: Array
    twist: Array

    def errors(self, rollout: Rollout) -> tuple[float, float]:
        """Returns the mean distance, in lengths of each body, and the mean angle in radians."""
        positions, rotations = rollout.sample(self.times)
        sizes = [shape.size.max() for shape in rollout.scene.shapes]
        cosine = (np.sum(rotations * self.rotations, axis=(2, 3)) - 1) / 2
        angle = np.arccos(np.clip(cosine, -1, 1))
        return float(np.mean(length(positions - self.positions) / sizes)), float(angle.mean())


def read_measurement(path: Path, scene: Scene) -> Measurement:
    """Reads a file like rollout.npz.

    Without `velocities` and `spins`, two frames give the start.
    """
    try:
        with np.load(path) as file:
            times, positions = file["times"] - file["times"][0], file["positions"].astype(float)
            turns = Rotation.from_quat(file["quaternions"].reshape(-1, 4)).as_matrix()
            rotations = turns.reshape(len(times), len(scene.bodies), 3, 3)
            usable = np.isfinite(positions).all() and np.diff(times).min() > 0
            if positions.shape != rotations.shape[:3] or not usable:
                raise ValueError("wrong shapes, gaps, or times that do not rise")
            steps = Rollout.from_poses(scene, times, positions, rotations)
            velocity = file.get("velocities", np.diff(positions, axis=0) / times[1])[0]
            twist = np.concatenate([velocity, file.get("spins", steps.spins)[0]], axis=1)
    except (KeyError, ValueError, IndexError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot use {path} ({error}); it needs times [T], positions [T,K,3] and quaternions "
            f"[T,K,4] for the shot's K = {len(scene.bodies)} bodies."
        ) from None
    return Measurement(times, positions, rotations, twist)


def rollout_errors(scene: Scene, measurements: list[Measurement], network: ContactNetwork) -> Array:
    """Returns `Measurement.errors` [M,2] of a rollout from each one's first frame."""
    firsts = [(m.positions[0], m.rotations[0], m.twist) for m in measurements]
    position, rotation, twist = map(np.array, zip(*firsts, strict=True))
    seconds = max(measurement.times[-1] for measurement in measurements)
    rollouts = roll_out(
        scene, [[]] * len(firsts), seconds, network=network, starts=(position, rotation, twist)
    )
    return np.array([m.errors(r) for m, r in zip(measurements, rollouts, strict=True)])


def fine_tune(settings: TrainSettings, report: Callable[[str], None] = print) -> None:
    """Fits the law to measurements, and writes the weights.

    `settings.data` holds shot.json, which describes the bodies, and one .npz for each take.
    """
    assert settings.data
    scene = scene_of(read_shot(settings.data / "shot.json"), settings.data)
    measurements = [read_measurement(path, scene) for path in sorted(settings.data.glob("*.npz"))]
    if not measurements:
        raise InputError(f"{settings.data} holds no .npz file; add one for each measured take.")
    weights = read_weights(settings.start or SHIPPED_WEIGHTS)
    if not is_contact_network(weights):
        raise InputError("Only the contact network can be tuned on measurements; change --start.")
    tuned = fitted_law(scene, measurements, weights, settings.steps)
    for when, each in {"before": weights, "after": tuned}.items():
        position, angle = rollout_errors(scene, measurements, ContactNetwork(each)).mean(axis=0)
        report(f"{when}: position error {position:.1%}, rotation error {np.degrees(angle):.1f} deg")
    report(_described(ContactNetwork(tuned)))
    write_weights(settings.output, tuned, settings.command)


def fitted_law(
    scene: Scene, measurements: list[Measurement], weights: dict[str, Array], trials: int
) -> dict[str, Array]:
    """Returns a contact network's weights, with the law that fits the measurements best."""

    def changed(change: Array) -> dict[str, Array]:
        law, trends = np.split(change * SCALES, [3])
        return weights | {"law": weights["law"] + law, "trends": weights["trends"] + trends}

    def loss(change: Array) -> float:
        errors = rollout_errors(scene, measurements, ContactNetwork(changed(change)))
        # Under the root, the few takes that end on another face by chance do not steer the search.
        typical = np.sqrt(errors @ (1, ANGLE_WEIGHT)).mean() ** 2
        # The pull toward the start keeps values that the measurements say nothing about.
        return float(typical + START_PULL * change @ change)

    options = {"maxfev": trials, "final_tr_radius": PRECISION}
    return changed(minimize(loss, np.zeros(len(SCALES)), method="COBYQA", options=options).x)


def _described(network: ContactNetwork) -> str:
    """Returns a line for each factor and trend of a network's law."""
    names = ("bounce", "friction", "rolling resistance")
    lines = [f"{name}: x{value:.2f}" for name, value in zip(names, network.factors, strict=True)]
    lines += [f"{name}: {value:+.2f}" for name, value in zip(TRENDS, network.trends, strict=True)]
    return "\n".join(lines)
