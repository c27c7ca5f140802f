"""Lift3D: a photo and its masks become a scene."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..common import UP, Array, InputError, Progress, no_progress, one_blas_thread
from ..scene.camera import DEFAULT_FOV_DEG, Camera
from ..scene.rays import cast, window_rays
from ..scene.scene import Body, Scene
from ..scene.shape import from_mesh, primitive
from ..scene.spec import CameraSpec, LiftSpec, ObjectSpec
from .carve import carve
from .fit import FORMS, Evidence, Solid, enclosing_solid
from .ground import Geometry, stand_on_ground
from .masks import label_masks
from .outline import Outline, outlines
from .placement import Placed, check_apart, in_rows, place, separated, stacked

DEFAULT_SIZE_M = 0.1
DEFAULT_PITCH_DEG = 12.0
LONGER_LENSES_DEG = (22.0, 12.0)
GOOD_MATCH = 0.88
"""Overlap of a primitive's outline with the mask, below which the object gets a mesh."""

_LYING = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])


@one_blas_thread()
def lift(
    photo: Array,
    masks: Array | list[Array],
    geometry: Geometry | None,
    settings: LiftSpec,
    progress: Progress = no_progress,
) -> Scene:
    """One closed body for each object of `photo` ([H,W,3] uint8); see `label_masks` for masks."""
    height, width = photo.shape[:2]
    labels, notes = label_masks(masks, height, width)
    seen = outlines(labels)
    specs = _by_number(settings.objects, [outline.number for outline in seen])
    lens = _known_lens(settings.camera, geometry, width, height)
    camera = depth = None
    if geometry is not None:
        depth = geometry.at_size(height, width)
        camera = stand_on_ground(lens or Camera.from_lens(width, height), depth, labels)
        if camera is None:
            notes.append("The depth shows no ground under the objects, so it was not used.")
    if camera is None:
        depth = None
        camera = _assumed_camera(lens, settings.camera, labels, seen, specs, progress)
        if settings.camera.pitch_deg is None:
            notes.append(f"Assumed that the camera looks down by {camera.pitch_deg:.0f} degrees.")
    if lens is None:
        notes.append(f"Assumed a field of view of {camera.fov_deg:.0f} degrees.")

    placed = place(camera, seen, specs, depth, progress)
    placed = stacked(in_rows(placed) if depth is None else placed)
    bodies = []
    for number, (evidence, solid) in placed.items():
        progress(1)
        bodies.append(_body(evidence, solid, specs[number], labels))
    notes += _unsupported(placed, specs)
    if settings.size_m is None and depth is None:
        notes.append(f"Assumed that the largest object is {DEFAULT_SIZE_M} m long.")
    longest = max(body.shape.size.max() for body in bodies)
    zoom = (settings.size_m or (DEFAULT_SIZE_M if depth is None else longest)) / longest
    camera = replace(camera, position=camera.position * zoom)
    scaled = tuple(body.scaled(zoom) for body in bodies)
    scene = separated(Scene(camera, scaled, settings.ground, photo, labels, tuple(notes)))
    moved = tuple(body.moved(np.array(specs[body.number].offset)) for body in scene.bodies)
    scene = replace(scene, bodies=moved)
    if any(body.offset.any() for body in moved):
        check_apart(scene)
    return scene


def _by_number(objects: Mapping[str, ObjectSpec], numbers: list[int]) -> dict[int, ObjectSpec]:
    specs = dict.fromkeys(numbers, ObjectSpec())
    for key, spec in objects.items():
        if not key.strip().isdecimal() or int(key) not in specs:
            known = ", ".join(map(str, numbers))
            raise InputError(f"'objects' has an entry {key!r}, but the masks hold only {known}.")
        specs[int(key)] = spec
    return specs


def _known_lens(
    spec: CameraSpec, geometry: Geometry | None, width: int, height: int
) -> Camera | None:
    if spec.fov_deg or spec.intrinsics:
        return Camera.from_lens(width, height, spec.fov_deg, spec.intrinsics)
    if geometry and geometry.intrinsics:
        fx, fy, cx, cy = np.multiply(geometry.intrinsics, (width, height, width, height))
        return Camera.from_lens(width, height, intrinsics=(fx, fy, cx, cy))
    return None


def _assumed_camera(
    lens: Camera | None,
    spec: CameraSpec,
    labels: Array,
    seen: list[Outline],
    specs: Mapping[int, ObjectSpec],
    progress: Progress,
) -> Camera:
    """One unit above the ground. An unknown lens is longer if outlines show less perspective."""
    standing = [o for o in seen if not (o.below or specs[o.number].airborne)]

    def stood(level: Camera) -> Camera:
        pitch = spec.pitch_deg
        if pitch is None:
            rises = [np.degrees(np.arctan(level.rays(o.foot)[1])) for o in standing]
            pitch = max(DEFAULT_PITCH_DEG, max(rises, default=0) + 6)
        return replace(level.pitched(pitch), position=UP.copy())

    if lens:
        return stood(lens)
    height, width = labels.shape
    largest = sorted(standing, key=lambda outline: -outline.size)[:3]
    best, least = stood(Camera.from_lens(width, height)), np.inf
    for degrees in (DEFAULT_FOV_DEG, *LONGER_LENSES_DEG):
        focal = max(width, height) / 2 / np.tan(np.radians(degrees) / 2)
        camera = stood(Camera.from_lens(width, height, None, (focal, focal, width / 2, height / 2)))
        fits = place(camera, largest, specs, None, lambda _: progress(0)).values()
        error = sum(solid.error + 0.004 for _, solid in fits)
        if error >= 0.85 * least:
            break
        best, least = camera, error
    return best


def _body(evidence: Evidence, solid: Solid, spec: ObjectSpec, labels: Array) -> Body:
    camera, outline = evidence.camera, evidence.outline
    size, rotation = 2 * solid.half, solid.rotation
    if solid.form == "log":
        size, rotation = size[[1, 0, 2]], rotation @ _LYING
    elif solid.form != "box":
        size, rotation = size * (1, 1, spec.thickness or 1), np.eye(3)
    shape = primitive(FORMS[solid.form], size)
    body = Body(outline.number, shape, solid.centre, rotation, spec, resting=not spec.airborne)

    rays = window_rays(camera, outline.window).reshape(-1, 3)
    covered = np.zeros(outline.mask.shape, bool)
    covered.flat[cast(shape, solid.centre, rotation, camera.position, rays).rays] = True
    mask = ndimage.binary_fill_holes(outline.mask)
    hidden = (labels[outline.window] > 0) & ~mask
    # A pixel of doubt along the edge must not make a small or thin object look irregular.
    doubtful = ndimage.binary_dilation(mask) & ~ndimage.binary_erosion(mask)
    wrong = (covered ^ mask) & ~hidden & ~doubtful
    if spec.shape or wrong.sum() <= (1 - GOOD_MATCH) * mask.sum():
        return body
    solid = enclosing_solid(evidence, solid)
    mesh = carve(camera, outline, mask | hidden, solid)
    if mesh is None:
        return body
    shape, centre = from_mesh(mesh)
    position = solid.centre + solid.rotation @ centre
    body = replace(body, shape=shape, position=position, rotation=solid.rotation)
    if evidence.floor is None:
        return body
    return replace(body, position=position + UP * (evidence.floor - body.clearance))


def _unsupported(placed: Placed, specs: Mapping[int, ObjectSpec]) -> list[str]:
    return [
        f"Nothing was found under object {number}. It stays put until it is touched; "
        "set 'airborne' if it should fall."
        for number, (evidence, _) in placed.items()
        if evidence.floor is None and not specs[number].airborne
    ]
