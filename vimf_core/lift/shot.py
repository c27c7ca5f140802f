"""Builds the scene that a shot file describes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..common import Array, InputError, Progress, length, no_progress
from ..scene.camera import Camera
from ..scene.files import open_picture, read_mesh, read_photo
from ..scene.scene import Body, Scene
from ..scene.shape import PRIMITIVES, from_mesh, primitive
from ..scene.spec import BodySpec, Shot, suggest
from .ground import Geometry
from .lift import DEFAULT_PITCH_DEG, lift
from .masks import read_mask
from .placement import check_apart


def scene_of(shot: Shot, folder: Path, progress: Progress = no_progress) -> Scene:
    """The shot's paths are relative to `folder`."""
    if not (shot.image and shot.masks):
        bodies = tuple(_body(number, spec, folder) for number, spec in enumerate(shot.bodies, 1))
        scene = Scene(_camera(shot, bodies), bodies, shot.ground)
        check_apart(scene)
        return scene
    photo = read_photo(shot_path(folder, shot.image))
    masks = (
        read_mask(shot_path(folder, shot.masks))
        if isinstance(shot.masks, str)
        else [read_mask(shot_path(folder, name)) for name in shot.masks]
    )
    geometry = Geometry(_read_depth(shot_path(folder, shot.depth))) if shot.depth else None
    return lift(photo, masks, geometry, shot, progress)


def shot_path(folder: Path, name: str) -> Path:
    return folder / name.strip().replace("\\", "/")


def _read_depth(path: Path) -> Array:
    """[H,W] metres."""
    picture = open_picture(path)
    if not picture.mode.startswith("I"):
        raise InputError(f"{path} is not a 16-bit grey picture; depth is in millimetres.")
    return np.asarray(picture) / 1000


def _body(number: int, spec: BodySpec, folder: Path) -> Body:
    size, word = np.array(spec.size), spec.shape.strip().lower()
    if word in PRIMITIVES:
        shape = primitive(word, size)
    elif Path(word).suffix:
        mesh = read_mesh(shot_path(folder, spec.shape))
        shape = from_mesh(mesh.apply_scale(size / mesh.extents))[0]
    else:
        cure = suggest(word, [*PRIMITIVES, "a mesh file"])
        raise InputError(f"Body {number} has the unknown shape {spec.shape!r}; {cure}")
    rotation = Rotation.from_quat(spec.quaternion).as_matrix()
    position, velocity, spin = (
        np.array(values, float) for values in (spec.position, spec.velocity, spec.spin)
    )
    return Body(number, shape, position, rotation, spec, velocity, spin)


def _camera(shot: Shot, bodies: tuple[Body, ...]) -> Camera:
    """As the shot sets it; by default far enough back to see all the bodies."""
    width, height = shot.video.width, shot.video.height
    width = width or (round(height * 1280 / 704) if height else 1280)
    height = height or round(width * 704 / 1280)
    spec = shot.camera
    camera = Camera.from_lens(width, height, spec.fov_deg, spec.intrinsics)
    camera = camera.pitched(DEFAULT_PITCH_DEG if spec.pitch_deg is None else spec.pitch_deg)
    if spec.position:
        return replace(camera, position=np.array(spec.position, float))
    centres = np.array([body.position for body in bodies])
    points = np.concatenate([centres, centres * (1, 0, 1)])
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = length(points - middle).max() + 2 * max(body.shape.radius for body in bodies)
    distance = radius * (1 + 2 * camera.focal.max() / min(width, height))
    return replace(camera, position=middle - camera.forward * distance)
