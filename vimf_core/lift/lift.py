"""Lifts a photo and its masks to a scene; this is the work of the Lift 3D node."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from ..common import Array, InputError, Progress, no_progress, one_blas_thread
from ..geometry.aspect import check_aspect
from ..geometry.camera import Camera, resampled
from ..lazy_imports import trimesh
from ..scene.missing_objects import left_out_notes, missing_object
from ..scene.scene import Body, Scene
from ..scene.spec import LiftSpec, ObjectSpec, SurfaceSpec
from .appearance import Appearance
from .backdrop import backdrop
from .bodies import placed_bodies
from .camera.lenses import possible_lenses
from .camera.silhouettes import Silhouettes
from .camera.viewpoint import Viewpoint
from .depth import DepthMap, Geometry
from .depth_units import resolve_unit
from .doubts import camera_doubts, layout_doubts
from .front import behind_front, soft_front
from .ground import around_feet
from .heaps import as_bowls, emptied, heap_in, vessels_of, with_opening_pitch
from .joints import hangs_by_hinge, tied_as_photographed
from .mask_mismatch import mask_doubts
from .masks import chosen, inside, label_masks
from .outline import outlines
from .placement.arrangement import Arrangement, arranged, stated_supporters
from .placement.floor import VOID, bounded
from .placement.overlap import check_apart, separated
from .placement.ramps import prop_under
from .placement.stacking import footings, looks_stacked
from .relative_depth import calibrated, picture_roll_deg
from .shapes.least_squares import POINTS
from .surroundings import clear_of

WORKING_SIDE = 768
"""The photo is reduced to between this many pixels a side and twice as many."""
SEEN_FRONT = 0.7
"""A body's median measured depth lies this share of the way from its centre to its front."""
DEFAULT_SIZE_M = 0.1
ASSUMED_SIZE = f"Assumed that the largest object is {DEFAULT_SIZE_M} m long."
"""This note marks a scene, saved or not, as having no scale of its own."""


@dataclass(frozen=True, eq=False)
class Extras:
    """Holds what a user may supply besides masks and depth.

    Attributes:
        meshes: by object number, in any pose and scale.
        ground_mask: [h,w] uint8, the surface that the objects stand on.
        front: [h,w] uint8, what stays in front of them and never touches them.
        lens: fx, fy, cx and cy as shares of the photo's sides, if its EXIF tells them.
    """

    meshes: Mapping[int, trimesh.Trimesh] = field(default_factory=dict)
    ground_mask: Array | None = None
    front: Array | None = None
    lens: tuple[float, float, float, float] | None = None


@one_blas_thread()
def lift(
    photo: Array,
    masks: Array | Iterable[Array],
    geometry: Geometry | None,
    settings: LiftSpec,
    progress: Progress = no_progress,
    extras: Extras | None = None,
) -> Scene:
    """Returns a scene with a closed body for each object of `photo` [H,W,3] uint8.

    `label_masks` tells which forms `masks` may take.
    """
    height, width = photo.shape[:2]
    labels, notes = label_masks(masks, height, width, progress)
    numbers = np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1
    specs = _by_number(settings.objects, numbers, notes)
    small = Image.fromarray(photo).reduce(max(max(width, height) // WORKING_SIDE, 1))
    doubts = mask_doubts(small, labels)
    labels = chosen(labels, settings.pick, settings.drop, notes)
    numbered = [(number, spec.name) for number, spec in specs.items()]
    notes += left_out_notes(numbered, settings.pick, settings.drop)
    extras = extras or Extras()
    front = None if extras.front is None else soft_front(extras.front, width, height)
    labels, hiding = behind_front(labels, front)
    vessels = vessels_of(labels, specs)
    solids, specs = emptied(labels, vessels), as_bowls(specs, vessels.values())
    if geometry is None:
        settings = with_opening_pitch(settings, labels, vessels, notes)
    progress(0)
    work = _Lift(
        small, (width, height), solids, hiding, geometry, settings, specs, extras, progress, notes
    )
    scene = work.scene()
    rigged = _rigged(scene, specs, vessels, small, labels)
    progress(1)
    ground = SurfaceSpec(**settings.ground.model_dump(include=set(SurfaceSpec.model_fields)))
    moved = tuple(body.moved(np.array(specs[body.number].offset)) for body in rigged)
    scene = replace(
        scene,
        camera=scene.camera.resized(width, height),
        bodies=moved,
        ground=ground,
        photo=photo,
        labels=resampled(labels, width, height),
        notes=tuple(work.notes),
        front=front,
        doubts=(*doubts, *work.doubts),
    )
    check_settings(scene)
    return scene


def _rigged(
    scene: Scene,
    specs: Mapping[int, ObjectSpec],
    vessels: Mapping[int, int],
    photo: Image.Image,
    labels: Array,
) -> list[Body]:
    """Returns the bodies with their joints, and among them the heaps in their `vessels`."""
    seen = scene.camera, photo, labels
    bodies = {b.number: tied_as_photographed(b, specs[b.number], *seen) for b in scene.bodies}
    bodies |= {n: heap_in(bodies[vessel], n, specs[n], *seen) for n, vessel in vessels.items()}
    return [bodies[number] for number in sorted(bodies)]


def check_settings(scene: Scene) -> None:
    """Refuses an inertia or an offset of the user's that does not fit the scene's size."""
    for body in scene.bodies:
        body.check_inertia()
    if any(body.offset.any() for body in scene.bodies):
        check_apart(scene)


def scaled(scene: Scene, scale: float) -> Scene:
    """Scales a scene without changing its picture. Offsets stay the metres that the user gave."""
    bodies = tuple(
        replace(body.scaled(scale), position=body.photographed * scale + body.offset)
        for body in scene.bodies
    )
    camera = replace(scene.camera, position=scene.camera.position * scale)
    around = scene.surroundings.scaled(scale)
    return replace(scene, camera=camera, bodies=bodies, surroundings=around)


def object_number(key: str) -> int | None:
    """Returns the number that a key of `objects` stands for, or None if it is no number."""
    return int(key) if key.strip().isdecimal() and len(key) < 100 else None


def _by_number(
    objects: Mapping[str, ObjectSpec], numbers: Array, notes: list[str]
) -> dict[int, ObjectSpec]:
    specs = dict.fromkeys(numbers.tolist(), ObjectSpec())
    for key, spec in objects.items():
        if object_number(key) not in specs:
            raise missing_object(key, [(n, None) for n in specs], notes, "'objects'")
        if specs[int(key)].model_fields_set:
            raise InputError(f"There are two entries for object {int(key)}; join them into one.")
        specs[int(key)] = spec
    return specs


class _Lift:
    """Works in the pixels of the labels, and in the depth's unit or else in camera heights."""

    def __init__(
        self,
        photo: Image.Image,
        photo_size: tuple[int, int],
        labels: Array,
        front: Array | None,
        geometry: Geometry | None,
        settings: LiftSpec,
        specs: Mapping[int, ObjectSpec],
        extras: Extras,
        progress: Progress,
        notes: list[str],
    ) -> None:
        self.labels, self.settings, self.specs = labels, settings, specs
        self.extras, self.progress = extras, progress
        self.notes = list(notes)
        self.doubts: list[str] = []
        self.sized = bool(settings.size_m) or any(spec.size_m for spec in specs.values())
        self.unit, self.depth = "unknown", None
        if geometry is not None:
            ignored = [number for number, spec in specs.items() if spec.ignore_depth]
            depth = DepthMap.of(geometry, labels, front).without(ignored)
            resolved = resolve_unit(geometry, depth, self._ground_pixels(depth), self.sized)
            self.depth, self.unit = resolved.depth, resolved.unit
            self.notes += resolved.notes
            self.doubts += resolved.doubts
        elif extras.ground_mask is not None:
            raise InputError("A ground mask needs depth; add some, or remove the mask.")
        self.outlines = outlines(labels, None if self.unit == "relative" else self.depth, front)
        self.footings, self.picture = footings(self.outlines, labels), Appearance(photo, labels)
        lifted = {outline.number: specs[outline.number] for outline in self.outlines}
        self.stated = stated_supporters(lifted, settings.ground, notes)
        alone = (o for o in self.outlines if not looks_stacked(self.footings[o.number]))
        signs = [o.number for o in alone if hangs_by_hinge(o, specs[o.number], len(labels))]
        self.stated = {**dict.fromkeys(signs), **self.stated}
        measured = (geometry.intrinsics if geometry else None) or extras.lens
        sizes = photo_size, labels.shape[::-1]
        self.lenses = possible_lenses(settings.camera, measured, *sizes)
        self.depth_lenses = possible_lenses(
            settings.camera, measured, *sizes, self.unit == "metres"
        )

    def scene(self) -> Scene:
        camera, depth, metres = self._camera()
        if len(self.lenses.cameras) > 1:
            self.notes.append(f"Assumed a field of view of {camera.fov_deg:.0f} degrees.")
        ground, arrangement = self.settings.ground, self._arranged(camera)
        endless = ground.endless or ground.none
        placed = placed_bodies(
            camera,
            self.outlines,
            self.specs,
            arrangement,
            self.progress,
            depth,
            self.extras.meshes,
            endless,
        )
        bodies, around = placed.bodies, placed.surroundings
        if ground.none:
            bodies = tuple(replace(body, stands_on=body.stands_on or None) for body in bodies)
        if depth is not None and not endless:
            around = clear_of(around, bodies)
            around = replace(around, depth=backdrop(camera, depth, around, bodies))
        hangs = arrangement.floorless and depth is None
        around = VOID if hangs else bounded(around, ground, camera, bodies)
        self.progress(1)
        bearing = {body.stands_on for body in bodies if body.stands_on}
        scene = separated(Scene(camera, bodies, surroundings=around), bearing, self.progress)
        self.progress(1)
        seen = {outline.number: outline for outline in self.outlines}
        self.doubts += layout_doubts(
            scene, seen, self.footings, arrangement, ground, depth is not None
        )
        loose = [b for b in scene.bodies if b.number in placed.planks and not b.spec.fixed]
        props = tuple(prop_under(body) for body in loose if body.stands_on == 0)
        scene = replace(scene, surroundings=replace(around, slabs=around.slabs + props))
        in_metres = self.unit == "metres" and depth is not None and not self.sized
        return scaled(
            scene, 1.0 if in_metres else self._metres_per_unit(camera, scene.bodies, metres)
        )

    def _arranged(self, camera: Camera) -> Arrangement:
        ground = self.settings.ground
        tied = [number for number, spec in self.specs.items() if spec.joint_places]
        return arranged(
            camera, self.outlines, self.footings, self.stated, ground, self.picture, tied
        )

    def _viewpoint(self, distances: Mapping[int, float]) -> Viewpoint:
        ground, stated = self.settings.ground, self.stated
        standing = [
            outline
            for outline in self.outlines
            if stated.get(outline.number, looks_stacked(self.footings[outline.number]) or ()) == ()
        ]
        upright = [o for o in self.outlines if not self.specs[o.number].airborne]
        silhouettes = Silhouettes.of(upright, self.footings, self.specs, self.progress)
        feet = [outline.foot for outline in standing if outline.number in stated]
        spots = np.reshape(ground.places, (-1, 2)) * self.labels.shape[::-1]
        return Viewpoint(
            self.picture,
            self.lenses,
            silhouettes,
            upright,
            [] if ground.none else standing,
            np.vstack([spots, *feet]),
            distances,
            self.progress,
        )

    def _camera(self) -> tuple[Camera, DepthMap | None, Mapping[int, float]]:
        """Returns the camera, the depth if it is to be used, and the objects' depths in metres."""
        spec, depth, distances = self.settings.camera, self.depth, {}
        if depth is not None and self.unit != "relative":
            on_objects = depth.on_objects(POINTS).items()
            distances = {n: float(np.median(depth.depth.flat[pixels])) for n, pixels in on_objects}
        view = self._viewpoint(distances)
        metres, roll = distances if self.unit == "metres" else {}, spec.roll_deg
        if depth is not None and not self.settings.ground.ignore_depth:
            ground, marked = self._ground_pixels(depth), self.extras.ground_mask is not None
            if self.unit == "relative":
                roll = picture_roll_deg(depth, ground) if roll is None else roll
            elif camera := view.from_depth(self.depth_lenses, depth, ground, marked):
                return camera, depth, metres
            else:
                self.notes.append(
                    "The depth shows no ground under the objects, so it gave at most their size."
                )
        guess = view.from_picture(spec.pitch_deg, roll or 0)
        camera = guess.camera
        self.doubts += camera_doubts(guess)
        if spec.pitch_deg is None:
            way = "up" if round(camera.pitch_deg) < 0 else "down"
            self.notes.append(
                f"Assumed that the camera looks {way} by {abs(camera.pitch_deg):.0f} degrees."
            )
        if depth is None or self.unit != "relative" or self.settings.ground.ignore_depth:
            return camera, None, metres
        arrangement = self._arranged(camera)
        placed = placed_bodies(camera, self.outlines, self.specs, arrangement, self.progress)
        rough = [body for body in placed.bodies if body.stands_on is not None]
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

    def _metres_per_unit(
        self, camera: Camera, bodies: tuple[Body, ...], metres: Mapping[int, float]
    ) -> float:
        """Returns the metres in one unit of the lifted bodies."""
        if own := [
            size / b.shape.size.max() for b in bodies if (size := self.specs[b.number].size_m)
        ]:
            return float(np.median(own))
        longest = max(body.shape.size.max() for body in bodies)
        if self.settings.size_m:
            return float(self.settings.size_m / longest)
        articles = [size / b.shape.size.max() for b in bodies if (size := b.material.size_m)]
        if articles and not metres:
            self.notes.append("Took the size from the standard article that a material names.")
            return float(np.median(articles))
        if not metres:
            self.notes.append(ASSUMED_SIZE)
            return float(DEFAULT_SIZE_M / longest)
        middles = {body.number: abs(camera.project(body.position)[1]) for body in bodies}
        fronts = {
            body.number: max(
                middles[body.number] - SEEN_FRONT * body.extent_along(-camera.forward),
                middles[body.number] / 4,
            )
            for body in bodies
        }
        return float(np.median([metres[number] / fronts[number] for number in metres]))
