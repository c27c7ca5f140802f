"""Lift3D: a photo and its masks become a scene."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import trimesh

from ..common import UP, Array, InputError, Progress, no_progress, one_blas_thread
from ..scene.camera import Camera, resampled
from ..scene.scene import Body, Scene, Surroundings
from ..scene.spec import LiftSpec, ObjectSpec, SurfaceSpec
from .backdrop import backdrop
from .depth import DepthMap, Geometry
from .evidence import Evidence, Solid
from .fit import best_solids, polished
from .forms import FORMS
from .ground import around_feet
from .masks import check_aspect, chosen, inside, label_masks
from .outline import look_alike, outlines
from .overlap import check_apart, separated
from .placement import Placement, Support, measured_supports
from .register import registered
from .relative import calibrated, picture_roll_deg
from .shapes import forms_for, whole_body
from .solver import POINTS
from .surroundings import clear_of, surroundings
from .viewpoint import Viewpoint, possible_lenses

DEFAULT_SIZE_M = 0.1


@dataclass(frozen=True, eq=False)
class Extras:
    """What a user may supply besides masks and depth.

    Attributes:
        meshes: by object number, in any pose and scale.
        ground_mask: [h,w] uint8, the surface that the objects stand on.
    """

    meshes: Mapping[int, trimesh.Trimesh] = field(default_factory=dict)
    ground_mask: Array | None = None


@one_blas_thread()
def lift(
    photo: Array,
    masks: Array | list[Array],
    geometry: Geometry | None,
    settings: LiftSpec,
    progress: Progress = no_progress,
    extras: Extras | None = None,
) -> Scene:
    """One closed body for each object of `photo` ([H,W,3] uint8); see `label_masks` for masks."""
    height, width = photo.shape[:2]
    labels, notes = label_masks(masks, height, width)
    specs = _by_number(settings.objects, np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1)
    labels = chosen(labels, settings.pick, settings.drop)
    work = _Lift(labels, (width, height), geometry, settings, specs, extras or Extras(), progress)
    scene = work.scene()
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
    )
    for body in moved:
        body.check_inertia()
    if any(body.offset.any() for body in moved):
        check_apart(scene)
    return scene


def object_number(key: str) -> int | None:
    """What a key of `objects` stands for."""
    return int(key) if key.strip().isdecimal() else None


def _by_number(objects: Mapping[str, ObjectSpec], numbers: Array) -> dict[int, ObjectSpec]:
    specs = dict.fromkeys(numbers.tolist(), ObjectSpec())
    for key, spec in objects.items():
        if object_number(key) not in specs:
            known = ", ".join(map(str, specs))
            raise InputError(
                f"There are settings for object {key!r}, but the masks hold only {known}."
            )
        specs[int(key)] = spec
    return specs


class _Lift:
    """Works in the pixels of the labels, and in the depth's unit or else in camera heights."""

    def __init__(
        self,
        labels: Array,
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
            self.depth = DepthMap.of(geometry, labels).without(ignored)
            # Nothing marks a 16-bit picture as relative, but depth never rises toward the eye.
            self.unit = "relative" if self.depth.near_is_high else geometry.unit
        elif extras.ground_mask is not None:
            raise InputError("A ground mask needs depth; add some, or give the camera's pitch.")
        self.outlines = outlines(labels, None if self.unit == "relative" else self.depth)
        measured = geometry and geometry.intrinsics
        self.lenses = possible_lenses(
            settings.camera, measured or None, photo_size, labels.shape[::-1]
        )

    def scene(self) -> Scene:
        camera, depth, metres = self._camera()
        if len(self.lenses) > 1:
            self.notes.append(f"Assumed a field of view of {camera.fov_deg:.0f} degrees.")
        placement, around = self._bodies(camera, depth, self.extras.meshes)
        bodies = tuple(placement.placed[outline.number] for outline in self.outlines)
        self.notes += [
            f"Nothing was found under object {body.number}. It stays put until it is touched; "
            "set 'airborne' if it should fall."
            for body in bodies
            if body.resting and placement.supports[body.number] is None
        ]
        if depth is not None and not self.settings.ground.endless:
            around = clear_of(around, bodies)
            around = replace(around, depth=backdrop(camera, depth, around, bodies))
        bearing = {each.number for each in placement.supports.values() if each}
        bodies = separated(Scene(camera, bodies, surroundings=around), bearing).bodies
        in_metres = self.unit == "metres" and depth is not None and not self.settings.size_m
        zoom = 1.0 if in_metres else self._zoom(camera, bodies, metres)
        camera = replace(camera, position=camera.position * zoom)
        return Scene(camera, tuple(b.scaled(zoom) for b in bodies), surroundings=around.scaled(zoom))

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
        rough = [b for b in self._bodies(camera, None, {})[0].placed.values() if b.resting]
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

    def _bodies(
        self, camera: Camera, depth: DepthMap | None, meshes: Mapping[int, trimesh.Trimesh]
    ) -> tuple[Placement, Surroundings]:
        specs = [self.specs[outline.number] for outline in self.outlines]
        evidence = [
            Evidence(camera, o, thickness=s.thickness)
            for o, s in zip(self.outlines, specs, strict=True)
        ]
        around = Surroundings()
        supports: dict[int, Support | None] = {}
        if depth is not None:
            pixels = depth.on_objects(POINTS)
            evidence = [
                replace(e, points=depth.points(camera, pixels[e.outline.number]))
                if e.outline.number in pixels
                else e
                for e in evidence
            ]
        forms = [forms_for(spec, each) for spec, each in zip(specs, evidence, strict=True)]
        kin = look_alike(self.outlines)
        solids = best_solids(evidence, forms, kin)
        if depth is not None:
            if not self.settings.ground.endless:
                around = surroundings(camera, depth, *_extent(evidence, solids))
            found = measured_supports(evidence, solids, around)
            for place, (each, spec) in enumerate(zip(evidence, specs, strict=True)):
                if len(each.points):
                    support = supports[each.outline.number] = (
                        None if spec.airborne else found[place]
                    )
                    evidence[place] = replace(each, floor=support.height if support else None)
        evidence = _as_thick_as_their_kin(evidence, solids, kin)
        solids = polished(evidence, best_solids(evidence, forms, kin))
        bodies: dict[int, Body] = {}
        for each, solid, spec in zip(evidence, solids, specs, strict=True):
            self.progress(len(bodies) / len(specs))
            number = each.outline.number
            bodies[number] = (
                registered(each, meshes[number], spec)
                if number in meshes
                else whole_body(each, solid, spec)
            )
        placement = Placement({each.outline.number: each for each in evidence}, bodies)
        placement.place(supports)
        return placement, around

    def _zoom(self, camera: Camera, bodies: tuple[Body, ...], metres: Mapping[int, float]) -> float:
        """Metres in a unit of the work."""
        longest = max(body.shape.size.max() for body in bodies)
        if self.settings.size_m:
            return float(self.settings.size_m / longest)
        if not metres:
            self.notes.append(f"Assumed that the largest object is {DEFAULT_SIZE_M} m long.")
            return float(DEFAULT_SIZE_M / longest)
        fronts = {
            b.number: camera.project(b.position)[1] - 0.7 * b.reach(-camera.forward) for b in bodies
        }
        return float(np.median([metres[number] / fronts[number] for number in metres]))


def _as_thick_as_their_kin(
    evidence: list[Evidence], solids: list[Solid], kin: Array
) -> list[Evidence]:
    """One outline says little of a box's depth, but three or more that look alike are a set."""
    boxes = np.array(
        [
            s.form in (FORMS["box"], FORMS["tub"]) and not len(e.points)
            for e, s in zip(evidence, solids, strict=True)
        ]
    )
    ratios = np.array([solid.half[2] / solid.half[0] for solid in solids])
    sides = np.log([s.half[:3] / e.depth for e, s in zip(evidence, solids, strict=True)])
    kin = kin | (np.abs(sides[:, None] - sides) < (0.25, 0.25, 0.5)).all(axis=2)
    return [
        replace(each, thickness=each.thickness or float(np.median(ratios[alike])))
        if box and alike.sum() > 2
        else each
        for each, box, alike in zip(evidence, boxes, kin & boxes, strict=True)
    ]


def _extent(evidence: list[Evidence], solids: list[Solid]) -> tuple[Array, float]:
    """About where the objects' feet are [K,3], and the size of the largest."""
    feet, sizes = [], []
    for each, solid in zip(evidence, solids, strict=True):
        eye = each.camera.position
        # What has no depth was fitted one unit away, and stands on the ground.
        zoom = 1 if len(each.points) else eye[1] / max(eye[1] - solid.bottom, 0.02)
        feet.append(eye + (solid.centre * (1, 0, 1) + UP * solid.bottom - eye) * zoom)
        sizes.append(each.scale * zoom)
    return np.array(feet), max(sizes)
