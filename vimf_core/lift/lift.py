"""Lift3D: a photo and its masks become a scene."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..common import Array, InputError, Progress, no_progress, one_blas_thread
from ..scene.camera import Camera, resampled
from ..scene.late import trimesh
from ..scene.scene import Body, Scene
from ..scene.spec import LiftSpec, ObjectSpec, SurfaceSpec
from .backdrop import backdrop
from .bodies import placed_bodies
from .depth import DepthMap, Geometry
from .front import behind_front, soft_front
from .ground import around_feet
from .masks import check_aspect, chosen, inside, label_masks
from .outline import outlines
from .overlap import check_apart, separated
from .relative import calibrated, picture_roll_deg
from .solver import POINTS
from .surroundings import clear_of
from .viewpoint import Viewpoint, possible_lenses

DEFAULT_SIZE_M = 0.1
ASSUMED_SIZE = f"Assumed that the largest object is {DEFAULT_SIZE_M} m long."
"""The note by which a scene, saved or not, is known to have no scale of its own."""


@dataclass(frozen=True, eq=False)
class Extras:
    """What a user may supply besides masks and depth.

    Attributes:
        meshes: by object number, in any pose and scale.
        ground_mask: [h,w] uint8, the surface that the objects stand on.
        front: [h,w] uint8, what stays in front of them and never touches them.
    """

    meshes: Mapping[int, trimesh.Trimesh] = field(default_factory=dict)
    ground_mask: Array | None = None
    front: Array | None = None


@one_blas_thread()
def lift(
    photo: Array,
    masks: Array | Iterable[Array],
    geometry: Geometry | None,
    settings: LiftSpec,
    progress: Progress = no_progress,
    extras: Extras | None = None,
) -> Scene:
    """One closed body for each object of `photo` ([H,W,3] uint8); see `label_masks` for masks."""
    height, width = photo.shape[:2]
    labels, notes = label_masks(masks, height, width, progress)
    specs = _by_number(settings.objects, np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1)
    labels = chosen(labels, settings.pick, settings.drop)
    extras = extras or Extras()
    front = None if extras.front is None else soft_front(extras.front, width, height)
    labels, hiding = behind_front(labels, front)
    progress(0)
    work = _Lift(labels, hiding, (width, height), geometry, settings, specs, extras, progress)
    scene = work.scene()
    progress(1)
    ground = SurfaceSpec(**settings.ground.model_dump(include=set(SurfaceSpec.model_fields)))
    moved = tuple(body.moved(np.array(specs[body.number].offset)) for body in scene.bodies)
    scene = replace(
        scene,
        camera=scene.camera.resized(width, height),
        bodies=moved,
        ground=ground,
        photo=photo,
        labels=resampled(labels, width, height),
        notes=(*notes, *work.notes),
        front=front,
    )
    check_settings(scene)
    return scene


def check_settings(scene: Scene) -> None:
    """Refuses an inertia or an offset of the user's that does not fit the scene's size."""
    for body in scene.bodies:
        body.check_inertia()
    if any(body.offset.any() for body in scene.bodies):
        check_apart(scene)


def scaled(scene: Scene, zoom: float) -> Scene:
    """The same picture of a larger world. Offsets stay the metres that the user gave."""
    bodies = tuple(
        replace(body.scaled(zoom), position=body.photographed * zoom + body.offset)
        for body in scene.bodies
    )
    camera = replace(scene.camera, position=scene.camera.position * zoom)
    around = scene.surroundings.scaled(zoom)
    return replace(scene, camera=camera, bodies=bodies, surroundings=around)


def object_number(key: str) -> int | None:
    """What a key of `objects` stands for."""
    return int(key) if key.strip().isdecimal() and len(key) < 100 else None


def _by_number(objects: Mapping[str, ObjectSpec], numbers: Array) -> dict[int, ObjectSpec]:
    specs = dict.fromkeys(numbers.tolist(), ObjectSpec())
    for key, spec in objects.items():
        if object_number(key) not in specs:
            known = ", ".join(map(str, specs))
            raise InputError(
                f"There are settings for object {key!r}, but the masks hold only {known}."
            )
        if specs[int(key)].model_fields_set:
            raise InputError(f"There are two entries for object {int(key)}; join them into one.")
        specs[int(key)] = spec
    return specs


class _Lift:
    """Works in the pixels of the labels, and in the depth's unit or else in camera heights."""

    def __init__(
        self,
        labels: Array,
        front: Array | None,
        photo_size: tuple[int, int],
        geometry: Geometry | None,
        settings: LiftSpec,
        specs: Mapping[int, ObjectSpec],
        extras: Extras,
        progress: Progress,
    ) -> None:
        self.labels, self.settings, self.specs = labels, settings, specs
        self.extras, self.progress = extras, progress
        self.notes: list[str] = []
        self.unit, self.depth = "unknown", None
        if geometry is not None:
            ignored = [number for number, spec in specs.items() if spec.ignore_depth]
            self.depth = DepthMap.of(geometry, labels, front).without(ignored)
            # Nothing marks a 16-bit picture as relative, but depth never rises toward the eye.
            unmarked = geometry.intrinsics is None and self.depth.near_is_high
            self.unit = "relative" if unmarked else geometry.unit
        elif extras.ground_mask is not None:
            raise InputError("A ground mask needs depth; add some, or give the camera's pitch.")
        self.outlines = outlines(labels, None if self.unit == "relative" else self.depth, front)
        measured = geometry.intrinsics if geometry else None
        self.lenses = possible_lenses(settings.camera, measured, photo_size, labels.shape[::-1])

    def scene(self) -> Scene:
        camera, depth, metres = self._camera()
        if len(self.lenses) > 1:
            self.notes.append(f"Assumed a field of view of {camera.fov_deg:.0f} degrees.")
        endless = self.settings.ground.endless
        placement, around = placed_bodies(
            camera, self.outlines, self.specs, self.progress, depth, self.extras.meshes, endless
        )
        bodies = tuple(placement.placed[outline.number] for outline in self.outlines)
        self.notes += [
            f"Nothing was found under object {body.number}. It stays put until it is touched; "
            "set 'airborne' if it should fall."
            for body in bodies
            if body.resting and placement.supports[body.number] is None
        ]
        if depth is not None and not endless:
            around = clear_of(around, bodies)
            around = replace(around, depth=backdrop(camera, depth, around, bodies))
        self.progress(1)
        bearing = {each.number for each in placement.supports.values() if each}
        bodies = separated(
            Scene(camera, bodies, surroundings=around), bearing, self.progress
        ).bodies
        self.progress(1)
        in_metres = self.unit == "metres" and depth is not None and not self.settings.size_m
        zoom = 1.0 if in_metres else self._zoom(camera, bodies, metres)
        return scaled(Scene(camera, bodies, surroundings=around), zoom)

    def _camera(self) -> tuple[Camera, DepthMap | None, Mapping[int, float]]:
        """The camera, the depth if it is to be used, and the objects' known depths in metres."""
        spec, depth, distances = self.settings.camera, self.depth, {}
        if depth is not None and self.unit != "relative":
            on_objects = depth.on_objects(POINTS).items()
            distances = {n: float(np.median(depth.depth.flat[pixels])) for n, pixels in on_objects}
        view = Viewpoint(self.lenses, self.outlines, self.specs, distances, self.progress)
        metres, roll = distances if self.unit == "metres" else {}, spec.roll_deg
        if depth is not None and not self.settings.ground.ignore_depth:
            ground = self._ground_pixels(depth)
            if self.unit == "relative":
                roll = picture_roll_deg(depth, ground) if roll is None else roll
            elif camera := view.from_depth(depth, ground, self.extras.ground_mask is not None):
                return camera, depth, metres
            else:
                self.notes.append(
                    "The depth shows no ground under the objects, so it gave at most their size."
                )
        camera = view.from_outlines(spec, roll or 0)
        if spec.pitch_deg is None:
            self.notes.append(
                f"Assumed that the camera looks down by {camera.pitch_deg:.0f} degrees."
            )
        if depth is None or self.unit != "relative" or self.settings.ground.ignore_depth:
            return camera, None, metres
        placement = placed_bodies(camera, self.outlines, self.specs, self.progress)[0]
        rough = [body for body in placement.placed.values() if body.resting]
        depth = calibrated(depth, ground, camera, rough) if rough else None
        if depth is None:
            self.notes.append(
                "The relative depth does not agree with the outlines, so it was not used."
            )
        return camera, depth, metres

    def _ground_pixels(self, depth: DepthMap) -> Array:
        mask = self.extras.ground_mask
        if mask is None:
            return around_feet(depth.labels)
        check_aspect("ground mask", mask.shape, *self.labels.shape)
        if not mask.any():
            raise InputError("The ground mask is empty; mark what the objects stand on in white.")
        return inside(mask, depth.labels.shape[::-1]) & (depth.labels == 0)

    def _zoom(self, camera: Camera, bodies: tuple[Body, ...], metres: Mapping[int, float]) -> float:
        """Metres in a unit of the work."""
        longest = max(body.shape.size.max() for body in bodies)
        if self.settings.size_m:
            return float(self.settings.size_m / longest)
        if not metres:
            self.notes.append(ASSUMED_SIZE)
            return float(DEFAULT_SIZE_M / longest)
        fronts = {
            b.number: camera.project(b.position)[1] - 0.7 * b.reach(-camera.forward) for b in bodies
        }
        return float(np.median([metres[number] / fronts[number] for number in metres]))
