"""Reads a scene folder of the paper's authors, with the rollout that is stored in it."""

import zipfile
import zlib
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ..common import Array, InputError
from ..geometry.camera import Camera
from ..geometry.frame import Frame
from ..geometry.shapes import from_mesh
from .checking import checked, parse_json
from .files import open_picture, read_mesh, read_photo
from .pickles import read_plain_pickle
from .rollout import Rollout, rigid_turn
from .scene import Body, Scene
from .spec import MAX_OBJECTS, MAX_SECONDS, MAX_SIDE, Metres, Point

STEP_SECONDS = 0.03
ROLLOUT_FILE = "rollout/rollout_positions.npz"
PHOTOS = ("1280_704_image.png", "first_frame_1280x704.png", "first_frame.png")
MAX_ROLLOUT_BYTES = 10**9
"""A rollout may have at most this many bytes once it is unpacked."""

_TO_OUR_AXES = np.array([-1.0, 1.0, -1.0])
"""The authors' X points left, and their Z away from the camera."""
MIN_COVER = 0.2
"""A mask goes to a body only if that covers more than this share of it."""


_Scale = Annotated[float, Field(ge=1e-4, le=1e4)]


class _Theirs(BaseModel):
    """Reads one of the authors' files, and ignores the keys that are not needed."""

    model_config = ConfigDict(allow_inf_nan=False)


class _Lens(_Theirs):
    position: Point
    intrinsics_norm: tuple[tuple[_Scale, Metres, Metres], tuple[Metres, _Scale, Metres], Point]
    image_width: int = Field(ge=1, le=MAX_SIDE)
    image_height: int = Field(ge=1, le=MAX_SIDE)


class _Transform(_Theirs):
    center_x: Metres
    ground_y: Metres
    center_z: Metres
    scale: _Scale
    scene_scale_factor: _Scale = 1
    ground_clearance: Metres = 0
    domino_rotation_matrix: tuple[Point, Point, Point] = ((1, 0, 0), (0, 1, 0), (0, 0, 1))


class _Phases(_Theirs):
    n_objects: int = Field(ge=1, le=MAX_OBJECTS)
    instance_idx: tuple[int, ...]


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
        MemoryError,
        RuntimeError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(
            f"The scene folder {folder} is damaged ({cause}); export it again."
        ) from None


def _read(folder: Path) -> Rollout:
    lens = _json(_Lens, folder / "rollout" / "camera_physion.json")
    transform = _json(_Transform, folder / "trial" / "coord_transform.json")
    pickled = folder / "trial" / "phases_dict.pkl"
    phases = checked(_Phases, read_plain_pickle(pickled), str(pickled))

    eye = np.array(lens.position, float)
    origin = eye * (1, 0, 1)
    particles = _particles(folder / ROLLOUT_FILE) @ np.array(transform.domino_rotation_matrix)
    particles = (particles - (0, transform.ground_clearance, 0) - origin) * _TO_OUR_AXES
    middle = np.array([transform.center_x, transform.ground_y, transform.center_z])

    paths = (folder / "scene_3dgs" / f"object_{index}_mesh_posed.ply" for index in count())
    bodies, poses = [], []
    for index, path in zip(range(phases.n_objects), takewhile(Path.is_file, paths), strict=False):
        mesh = read_mesh(path)
        simulated = mesh.vertices * transform.scene_scale_factor - middle
        mesh.vertices = (simulated * transform.scale - origin) * _TO_OUR_AXES
        shape, centre = from_mesh(mesh)
        bodies.append(Body(index + 1, shape, centre, resting=True))
        first, last = phases.instance_idx[index : index + 2]
        if not 0 <= first < last <= particles.shape[1]:
            raise ValueError(f"object {index} has no particles")
        poses.append(_rigid_motion(particles[:, first:last], centre))
    if not bodies:
        raise FileNotFoundError("scene_3dgs/object_0_mesh_posed.ply")

    width, height = lens.image_width, lens.image_height
    (fx, _, cx), (_, fy, cy), _ = np.array(lens.intrinsics_norm) * [[width], [height], [1]]
    camera = replace(Camera.from_lens(width, height, None, (fx, fy, cx, cy)), position=eye - origin)
    photo = read_photo(folder / next((n for n in PHOTOS if (folder / n).is_file()), PHOTOS[0]))
    if photo.shape[:2] != (height, width):
        raise ValueError(f"its picture is not {width}x{height}, as its camera is")
    scene = Scene(camera, tuple(bodies), photo=photo)
    scene = replace(scene, labels=_labels(folder, scene))
    positions, rotations = (np.stack(part, axis=1) for part in zip(*poses, strict=True))
    return Rollout.from_poses(scene, np.arange(len(particles)) * STEP_SECONDS, positions, rotations)


def _json[T: _Theirs](kind: type[T], path: Path) -> T:
    return checked(kind, parse_json(path.read_bytes(), str(path)), str(path))


def _particles(path: Path) -> Array:
    """Reads the positions [S,P,3] of P particles at S steps."""
    with zipfile.ZipFile(path) as archive:
        sizes = [entry.file_size for entry in archive.infolist()]
    if sum(sizes) > MAX_ROLLOUT_BYTES or (len(sizes) - 1) * STEP_SECONDS > MAX_SECONDS:
        raise InputError(
            f"{path} is over the limit of {MAX_SECONDS:.0f} s or {MAX_ROLLOUT_BYTES // 10**9} GB; "
            "export fewer steps."
        )
    with np.load(path) as steps:
        particles = np.array([steps[f"step_{step}"] for step in range(len(sizes))], float)
    if len(sizes) < 2 or particles.shape[2:] != (3,) or not (np.abs(particles) < 1e7).all():
        raise ValueError("its rollout is not two or more steps of finite positions")
    return particles


def _rigid_motion(particles: Array, centre: Array) -> tuple[Array, Array]:
    """Fits positions [S,3] of `centre` and rotations [S,3,3] to particles [S,P,3]."""
    means = particles.mean(axis=1)
    turns = np.array([rigid_turn(particles[0], now) for now in particles])
    return means + turns @ (centre - means[0]), turns


def _labels(folder: Path, scene: Scene) -> Array:
    """Reads the authors' masks as labels.

    They are in detection order, so each goes to the body that covers most of it.
    """
    index = Frame(scene.camera, scene.posed()).index()
    labels = np.zeros(index.shape, np.uint8)
    for path in sorted((folder / "scene_3dgs").glob("mask_*.png")):
        mask = np.asarray(open_picture(path).convert("L")) > 0
        covering = np.bincount(index[mask] + 1, minlength=2)[1:]
        if covering.max() > MIN_COVER * mask.sum():
            labels[mask] = covering.argmax() + 1
    return labels
