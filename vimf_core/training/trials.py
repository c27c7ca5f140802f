"""Provides particle trajectories for the paper's network, generated or from Physion's folders."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from scipy.spatial.transform import Rotation

from ..common import Array, InputError, matvec
from ..scene.pickles import read_plain_pickle
from ..scene.scene import Scene
from ..scene.spec import PhysicalSpec, SurfaceSpec
from ..simulate.paper.graph import voxel_particles
from ..simulate.paper.layouts import MAX_IN_TRAINING
from ..simulate.teacher import run_teacher
from .scenes import episode

FRAME = 0.01
"""A trial's frames are this many seconds apart."""
ONE_SURFACE = SurfaceSpec(friction=0.4, restitution=0.2, rolling_friction=0.01)
MAX_SUNK = 0.01
"""A body that is more metres than this in the ground is a fixed ramp."""
PHYSION_FIRST_FRAME = 45
PHYSION_SHAPES = (
    "cloth_square buddah bowl cone cube cylinder dumbbell octahedron pentagon pipe platonic "
    "pyramid sphere torus triangular_prism"
)
"""The authors thin these out when they are large. Any other large object is scenery."""


@dataclass(frozen=True, eq=False)
class Trial:
    """N particles on rigid objects.

    Attributes:
        points: [N,3] metres in their object's axes.
        objects: [N] indices into the poses.
        frames: those that a sample may be centred on.
        pose: a frame -> positions [K,3] and rotations [K,3,3].
    """

    points: Array
    objects: Array
    frames: range
    pose: Callable[[int], tuple[Array, Array]]

    def particles(self, frame: int) -> Array:
        """Returns the particles' positions [N,3] in a frame, in metres."""
        positions, rotations = self.pose(frame)
        return matvec(rotations[self.objects], self.points) + positions[self.objects]


def of_one_material(scene: Scene) -> Scene:
    """Gives all bodies one density and one surface, frees them, and drops any in the ground.

    The paper's network is told no masses, materials or fixed bodies, so none of those may differ.
    """
    spec = PhysicalSpec(**ONE_SURFACE.model_dump())
    bodies = tuple(replace(b, spec=spec) for b in scene.bodies if b.clearance > -MAX_SUNK)
    return replace(scene, bodies=bodies, ground=ONE_SURFACE)


def generated_trial(seed: int, number: int) -> Trial:
    """Simulates a random trial."""
    scene = of_one_material(episode(seed, number, scale=0.5)[0])
    positions, rotations = run_teacher(scene, 1.5).rollout(scene).sample(np.arange(150) * FRAME)
    points = [voxel_particles(shape) for shape in scene.shapes]
    return _trial(points, range(3, 147), lambda frame: (positions[frame], rotations[frame]))


def physion_folders(folder: Path, split: str) -> list[Path]:
    """Lists the trials of `split` ("train" or "valid") in one scenario's folder, or in several."""
    lists = [*folder.glob(f"{split}.txt"), *sorted(folder.glob(f"*/{split}.txt"))]
    rigid = [path for path in lists if path.parent.name != "Drape"]
    trials = [path.parent / name for path in rigid for name in path.read_text("utf-8-sig").split()]
    if not trials:
        raise InputError(
            f"{folder} lists no trials in a {split}.txt; give a Physion-particles folder."
        )
    return trials


def physion_trial(folder: Path) -> Trial:
    phases = read_plain_pickle(folder / "phases_dict.pkl")
    random, points = np.random.default_rng(0), []
    for name, own in zip(phases["instance"], phases["obj_points"], strict=True):
        scenery = len(own) > MAX_IN_TRAINING and name.decode() not in PHYSION_SHAPES.split()
        kept = random.permutation(np.reshape(own, (-1, 3)))
        points.append(kept[: 0 if scenery else MAX_IN_TRAINING])
    frames = range(PHYSION_FIRST_FRAME, int(phases["time_step"]) - 3)
    return _trial(points, frames, partial(_physion_pose, folder))


def _physion_pose(folder: Path, frame: int) -> tuple[Array, Array]:
    with h5py.File(folder / f"{frame}.h5") as file:
        return file["obj_positions"][:], Rotation.from_quat(file["obj_rotations"][:]).as_matrix()


def _trial(points: list[Array], frames: range, pose: Callable[[int], tuple[Array, Array]]) -> Trial:
    objects = np.repeat(np.arange(len(points)), [len(part) for part in points])
    return Trial(np.concatenate(points), objects, frames, pose)
