"""Builds the scene that a shot file describes."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..common import Array, InputError, Progress, cancellable, no_progress
from ..geometry.camera import DEFAULT_PITCH_DEG, Camera
from ..geometry.shapes import PRIMITIVES, from_mesh, primitive
from ..scene.files import open_picture, photo_lens, photo_pixels, read_mesh
from ..scene.saved import read_scene
from ..scene.scene import Body, Scene, Surroundings
from ..scene.spec import BodySpec, Shot, suggest
from .depth_files import read_depth
from .joints import tied_in_world
from .lift import Extras, lift, object_number
from .masks import read_mask
from .placement.floor import bounded
from .placement.overlap import check_apart
from .segment.objects import selected_masks
from .shapes.mesh_axes import fitted_mesh

DEFAULT_WIDTH, DEFAULT_HEIGHT = 1280, 704
"""A shot of plain bodies has this size in pixels, or else this aspect, unless it says otherwise."""


def scene_of(
    shot: Shot, folder: Path, progress: Progress = no_progress, models: Path | None = None
) -> Scene:
    """Loads, lifts or builds a shot's scene. The shot's paths are relative to `folder`.

    `models` is the folder for the weights that `select` needs, if not Hugging Face's cache.
    """
    if shot.scene:
        return read_scene(shot_path(folder, shot.scene))
    if not shot.image:
        numbered = cancellable(enumerate(shot.bodies, 1), progress)
        made = [_body(number, spec, folder) for number, spec in numbered]
        bodies = tuple(body for body, _ in made)
        notes = tuple(note for _, own in made for note in own)
        if shot.ground.none:
            bodies = tuple(
                replace(b, resting=not (b.velocity.any() or b.spin.any() or b.joint))
                for b in bodies
            )
        camera = _camera(shot, bodies)
        around = bounded(Surroundings(), shot.ground, camera, bodies)
        scene = Scene(camera, bodies, shot.ground, surroundings=around, notes=notes)
        check_apart(scene)
        return scene
    picture = open_picture(shot_path(folder, shot.image))
    photo = photo_pixels(picture)
    progress(0)
    masks: Array | Iterable[Array]
    if shot.select:
        masks = selected_masks(photo, shot.select, models, progress)
    elif isinstance(shot.masks, str):
        masks = read_mask(shot_path(folder, shot.masks))
    else:
        masks = (read_mask(shot_path(folder, name)) for name in shot.masks or ())
    progress(0)
    geometry = read_depth(shot_path(folder, shot.depth), shot.depth_unit) if shot.depth else None
    meshes = {
        object_number(key) or 0: read_mesh(shot_path(folder, spec.mesh_file))
        for key, spec in cancellable(shot.objects.items(), progress)
        if spec.mesh_file
    }
    ground = read_mask(shot_path(folder, shot.ground.mask)) if shot.ground.mask else None
    front = read_mask(shot_path(folder, shot.front)) if shot.front else None
    extras = Extras(meshes, ground, front, photo_lens(picture))
    return lift(photo, masks, geometry, shot, progress, extras)


def shot_files(shot: Shot, folder: Path) -> list[Path]:
    """Returns every file that the shot may read."""
    masks = [shot.masks] if isinstance(shot.masks, str) else shot.masks or ()
    shapes = [*(b.shape for b in shot.bodies), *(o.mesh_file for o in shot.objects.values())]
    names = [
        shot.image,
        shot.depth,
        shot.front,
        shot.scene,
        shot.plate,
        shot.shadows,
        shot.ground.mask,
        *masks,
        *shapes,
    ]
    return [shot_path(folder, name) for name in names if name]


def shot_path(folder: Path, name: str) -> Path:
    name = name.strip().replace("\\", "/")
    # JSON reads the \t of "photos\table.png" as a tab.
    if min(name, default=" ") < " ":
        raise InputError(f"The path {name!r} holds a control character; write / in place of \\.")
    if any(len(part) > 255 for part in name.split("/")):
        raise InputError(f"The path {name[:40]!r}... is too long to name a file.")
    return folder / name


def _body(number: int, spec: BodySpec, folder: Path) -> tuple[Body, list[str]]:
    """Returns the body, and notes on what was assumed for it."""
    size, word = np.array(spec.size), spec.shape.strip().lower()
    notes: list[str] = []
    if word in PRIMITIVES:
        if spec.up == "z":
            raise InputError(f"Body {number}: 'up' is for meshes; turn a {word} by 'quaternion'.")
        shape = primitive(word, size)
    elif Path(word).suffix:
        mesh, notes = fitted_mesh(read_mesh(shot_path(folder, spec.shape)), spec, number)
        shape = from_mesh(mesh)[0]
    else:
        cure = suggest(word, [*PRIMITIVES, "a mesh file"])
        raise InputError(f"Body {number} has the unknown shape {spec.shape!r}; {cure}")
    rotation = Rotation.from_quat(spec.quaternion).as_matrix()
    position, velocity, spin = (
        np.array(values, float) for values in (spec.position, spec.velocity, spec.spin)
    )
    body = Body(number, shape, position, rotation, spec, velocity, spin)
    body.check_inertia()
    return tied_in_world(body, spec), notes


def _camera(shot: Shot, bodies: tuple[Body, ...]) -> Camera:
    """Returns the camera as the shot sets it; by default far enough back to see all the bodies."""
    width, height = shot.video.width, shot.video.height
    width = width or (round(height * DEFAULT_WIDTH / DEFAULT_HEIGHT) if height else DEFAULT_WIDTH)
    height = height or round(width * DEFAULT_HEIGHT / DEFAULT_WIDTH)
    spec = shot.camera
    camera = Camera.from_lens(width, height, spec.fov_deg, spec.intrinsics)
    pitch = DEFAULT_PITCH_DEG if spec.pitch_deg is None else spec.pitch_deg
    camera = camera.pitched(pitch, spec.roll_deg or 0)
    if spec.position:
        return replace(camera, position=np.array(spec.position, float))
    centres = np.array([body.position for body in bodies])
    return camera.backed_off(centres, max(body.shape.radius for body in bodies))
