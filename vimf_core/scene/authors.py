"""Reads a scene folder of the paper's authors, with the rollout that is stored in it."""

import zipfile
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from ..common import Array, InputError
from .camera import Camera
from .files import open_picture, read_mesh, read_photo, read_plain_pickle
from .rays import nearest_bodies
from .rollout import Rollout, rigid_turn
from .scene import Body, Scene
from .shape import from_mesh
from .spec import parse_json

STEP_SECONDS = 0.03
ROLLOUT_FILE = "rollout/rollout_positions.npz"
PHOTOS = ("1280_704_image.png", "first_frame_1280x704.png", "first_frame.png")

_TO_OUR_AXES = np.array([-1.0, 1.0, -1.0])
"""Their X points left and their Z away from the camera."""


def read_authors_folder(folder: Path) -> Rollout:
    if not (folder / ROLLOUT_FILE).is_file():
        raise InputError(
            f"{folder} is a folder without {ROLLOUT_FILE}; give a shot file, or a "
            "scene folder in the authors' format."
        )
    try:
        return _read(folder)
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
    ) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(
            f"The scene folder {folder} is damaged ({cause}); export it again."
        ) from None


def _read(folder: Path) -> Rollout:
    lens, transform = (
        parse_json((folder / name).read_bytes(), name)
        for name in ("rollout/camera_physion.json", "trial/coord_transform.json")
    )
    phases = read_plain_pickle(folder / "trial" / "phases_dict.pkl")
    with np.load(folder / ROLLOUT_FILE) as steps:
        particles = np.array([steps[f"step_{step}"] for step in range(len(steps.files))], float)

    eye = np.array(lens["position"], float)
    origin = eye * (1, 0, 1)
    yaw = np.array(transform.get("domino_rotation_matrix", np.eye(3)))
    particles = particles @ yaw - (0, transform.get("ground_clearance", 0), 0) - origin
    particles *= _TO_OUR_AXES
    middle = np.array([transform[key] for key in ("center_x", "ground_y", "center_z")])

    paths = (folder / "scene_3dgs" / f"object_{index}_mesh_posed.ply" for index in count())
    bodies, poses = [], []
    for index, path in zip(
        range(phases["n_objects"]), takewhile(Path.is_file, paths), strict=False
    ):
        mesh = read_mesh(path)
        simulated = mesh.vertices * transform.get("scene_scale_factor", 1) - middle
        mesh.vertices = (simulated * transform["scale"] - origin) * _TO_OUR_AXES
        shape, centre = from_mesh(mesh)
        bodies.append(Body(index + 1, shape, centre, resting=True))
        first, last = phases["instance_idx"][index : index + 2]
        poses.append(_rigid_motion(particles[:, first:last], centre))
    if not bodies:
        raise FileNotFoundError("scene_3dgs/object_0_mesh_posed.ply")

    width, height = lens["image_width"], lens["image_height"]
    (fx, _, cx), (_, fy, cy), _ = np.array(lens["intrinsics_norm"]) * [[width], [height], [1]]
    camera = replace(Camera.from_lens(width, height, None, (fx, fy, cx, cy)), position=eye - origin)
    photo = read_photo(folder / next((n for n in PHOTOS if (folder / n).is_file()), PHOTOS[0]))
    if photo.shape[:2] != (height, width):
        raise ValueError(f"its picture is not {width}x{height}, as its camera is")
    scene = Scene(camera, tuple(bodies), photo=photo)
    scene = replace(scene, labels=_labels(folder, scene))
    positions, rotations = (np.stack(part, axis=1) for part in zip(*poses, strict=True))
    return Rollout.from_poses(scene, np.arange(len(particles)) * STEP_SECONDS, positions, rotations)


def _rigid_motion(particles: Array, centre: Array) -> tuple[Array, Array]:
    """Positions [S,3] of `centre` and rotations [S,3,3] that best follow particles [S,P,3]."""
    means = particles.mean(axis=1)
    turns = np.array([rigid_turn(particles[0], now) for now in particles])
    return means + turns @ (centre - means[0]), turns


def _labels(folder: Path, scene: Scene) -> Array:
    """Their masks are in detection order, so each goes to the body that covers most of it."""
    index = nearest_bodies(scene.camera, scene.shapes, scene.positions, scene.rotations)[0]
    labels = np.zeros(index.shape, np.uint8)
    for path in sorted((folder / "scene_3dgs").glob("mask_*.png")):
        mask = np.asarray(open_picture(path).convert("L")) > 0
        covering = np.bincount(index[mask] + 1, minlength=2)[1:]
        if covering.max() > 0.2 * mask.sum():
            labels[mask] = covering.argmax() + 1
    return labels
