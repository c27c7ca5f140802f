"""Reads and writes scene files: safetensors arrays, with the rest as JSON in the metadata."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from ..common import Array, InputError
from ..geometry.camera import Camera
from ..geometry.shapes import Shape, from_mesh, primitive, slab
from ..lazy_imports import trimesh
from .files import checked_mesh, replacing
from .joints import Hinge, Joint, String
from .scene import Body, Scene, Surroundings
from .spec import (
    MAX_BODIES,
    MAX_GRAINS,
    MAX_OBJECTS,
    PhysicalSpec,
    Pixel,
    Point,
    Positive,
    Spec,
    Speed,
    Spin,
    SurfaceSpec,
    checked,
    parse_json,
)

SUFFIX = ".vimf"
VERSION = 4
"""Version 3 lacks joints, heaps and `breaks`, version 2 also `doubts` and a body's `stands_on`,
and version 1 also `front` and `held`."""
MEASURE_TOLERANCE = 0.1
"""A stored size, volume or inertia may differ from that of its mesh by this share."""

Rotation = tuple[Point, Point, Point]
_Far = Annotated[float, Field(ge=-1e7, le=1e7)]
"""This is a coordinate in metres. A lift may put things further off than a user can."""
_FarPoint = tuple[_Far, _Far, _Far]
MAX_COURSE = 64
"""A stored string runs through at most this many points."""
ROTATION_TOLERANCE = 1e-4
"""A stored rotation may differ from an orthogonal matrix by this much."""
MAX_SLAB_CORNERS = 64
"""A stored slab has at most this many corners."""
_Focal = Annotated[float, Field(ge=0.1, le=1e7)]


class _Camera(Spec):
    width: int = Field(ge=1, le=65_535)
    height: int = Field(ge=1, le=65_535)
    focal: tuple[_Focal, _Focal]
    centre: tuple[Pixel, Pixel]
    rotation: Rotation
    position: _FarPoint


class _String(Spec):
    anchor: _FarPoint
    point: _FarPoint
    length: float = Field(ge=1e-12, le=1e7)
    course: tuple[_FarPoint, ...] = Field(min_length=2, max_length=MAX_COURSE)
    width: float = Field(ge=0, le=1e7)


class _Hinge(Spec):
    anchors: tuple[_FarPoint, _FarPoint]
    points: tuple[_FarPoint, _FarPoint]


class _Body(Spec):
    """A mesh has the arrays `N.vertices` and `N.faces`, and a slab `N.polygon`, by its place N.

    A loose heap also has `N.grains`.

    A mesh also has `N.volume` and `N.inertia`, except in older files. To compute them again would
    change their last digits, and with those the way in which a tower falls.
    """

    number: int = Field(ge=0, le=MAX_BODIES)
    kind: Literal["box", "sphere", "cylinder", "mesh", "slab"]
    size: tuple[Positive, Positive, Positive]
    position: _FarPoint
    rotation: Rotation
    spec: PhysicalSpec
    velocity: tuple[Speed, Speed, Speed]
    spin: tuple[Spin, Spin, Spin]
    resting: bool
    offset: Point
    stands_on: int | None = Field(default=None, ge=0, le=MAX_BODIES)
    joint: _String | _Hinge | None = None


class _Scene(Spec):
    """The arrays `photo`, `labels`, `front` and `depth` are there if the scene has them."""

    camera: _Camera
    bodies: tuple[_Body, ...] = Field(min_length=1, max_length=MAX_BODIES + MAX_OBJECTS)
    ground: SurfaceSpec
    floor: _Far
    notes: tuple[str, ...]
    doubts: tuple[str, ...] = ()


def write_scene(scene: Scene, path: Path) -> None:
    around = scene.surroundings
    pictures = {
        "photo": scene.photo,
        "labels": scene.labels,
        "front": scene.front,
        "depth": around.depth,
    }
    arrays = {key: value for key, value in pictures.items() if value is not None}
    bodies = []
    for place, body in enumerate(scene.bodies + around.slabs):
        shape = body.shape
        if shape.kind == "mesh":
            arrays[f"{place}.vertices"] = shape.mesh.vertices
            arrays[f"{place}.faces"] = shape.mesh.faces.astype(np.int32)
            arrays[f"{place}.volume"] = np.array([shape.volume])
            arrays[f"{place}.inertia"] = shape.inertia
        elif shape.kind == "slab":
            arrays[f"{place}.polygon"] = shape.polygon
        if body.grains is not None:
            arrays[f"{place}.grains"] = body.grains
        spec = body.spec.model_dump(include=set(PhysicalSpec.model_fields))
        own = {key: value for key, value in vars(body).items() if key not in ("shape", "grains")}
        own["joint"] = body.joint and _plain(vars(body.joint))
        bodies.append(_plain(own | {"kind": shape.kind, "size": shape.size, "spec": spec}))
    ground = scene.ground.model_dump(include=set(SurfaceSpec.model_fields))
    rest = {"ground": ground, "floor": around.floor, "notes": scene.notes, "doubts": scene.doubts}
    header = checked(
        _Scene, {"camera": _plain(asdict(scene.camera)), "bodies": bodies, **rest}, "The scene"
    )
    with replacing(path) as temporary:
        arrays = {key: np.ascontiguousarray(value) for key, value in arrays.items()}
        metadata = {"vimf_scene": str(VERSION), "scene": header.model_dump_json()}
        temporary.write_bytes(save(arrays, metadata))


def _plain(values: dict[str, object]) -> dict[str, object]:
    return {
        k: v.tolist() if isinstance(v, np.ndarray | np.generic) else v for k, v in values.items()
    }


def read_scene(path: Path) -> Scene:
    if not os.path.isfile(path):
        raise InputError(f"There is no scene file {path}; make one with vimf lift or Save Scene.")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if int(metadata["vimf_scene"]) > VERSION:
                raise InputError(f"{path} was saved by a newer release; update this pack.")
            header = checked(_Scene, parse_json(metadata["scene"], str(path)), str(path))
        return _scene(header, load_file(path))
    except InputError:
        raise
    except (SafetensorError, KeyError, ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"{path} is damaged or is no scene file ({error}); save it again."
        ) from None


def _scene(header: _Scene, arrays: dict[str, Array]) -> Scene:
    lens = header.camera
    parts = (np.array(part) for part in (lens.focal, lens.centre, lens.rotation, lens.position))
    camera = Camera(lens.width, lens.height, *parts)
    bodies = [
        Body(
            b.number,
            _shape(b, arrays, place),
            np.array(b.position),
            np.array(b.rotation),
            b.spec,
            np.array(b.velocity),
            np.array(b.spin),
            b.resting,
            np.array(b.offset),
            b.stands_on,
            _joint(b.joint) if b.joint else None,
            _grains(arrays.get(f"{place}.grains"), max(b.size)),
        )
        for place, b in enumerate(header.bodies)
    ]
    turns = np.array([camera.rotation, *(body.rotation for body in bodies)])
    if np.abs(turns @ turns.swapaxes(1, 2) - np.eye(3)).max() > ROTATION_TOLERANCE:
        raise ValueError("a rotation is none")
    objects = tuple(body for body in bodies if body.shape.kind != "slab")
    slabs = tuple(body for body in bodies if body.shape.kind == "slab")
    if len({0, *(b.number for b in objects)}) <= max(len(objects), 1) or any(
        s.number or not s.spec.fixed for s in slabs
    ):
        raise ValueError("its objects are not numbered properly")
    if {b.stands_on for b in bodies} - {None, 0, *(b.number for b in objects)}:
        raise ValueError("an object stands on one that is missing")
    for body in objects:
        body.check_inertia()
        if body.joint and not body.joint.holds(body.position, body.rotation, body.shape.radius):
            raise ValueError(f"the joint of object {body.number} does not fit it")
    photo, labels, front, depth = map(arrays.get, ("photo", "labels", "front", "depth"))
    for picture, form in (
        (photo, (lens.height, lens.width, 3)),
        (labels, (lens.height, lens.width)),
        (front, (lens.height, lens.width)),
    ):
        if picture is not None and (picture.shape, picture.dtype) != (form, np.uint8):
            raise ValueError("a picture does not fit its camera")
    if (photo is None) != (labels is None):
        raise ValueError("it has only one of its photo and its labels")
    if labels is not None and max(b.number for b in objects) > MAX_OBJECTS:
        raise ValueError("an object's number does not fit its labels")
    if depth is not None and not (
        (depth.ndim, depth.dtype) == (2, np.float32) and depth.size and (depth > 0).all()
    ):
        raise ValueError("its depth is none")
    around = Surroundings(header.floor, slabs, depth)
    notes, doubts = header.notes, header.doubts
    return Scene(camera, objects, header.ground, photo, labels, notes, around, front, doubts)


def _joint(stored: _String | _Hinge) -> Joint:
    if isinstance(stored, _Hinge):
        return Hinge(np.array(stored.anchors), np.array(stored.points))
    anchor, point, course = map(np.array, (stored.anchor, stored.point, stored.course))
    return String(anchor, point, stored.length, course, stored.width)


def _grains(stored: Array | None, size: float) -> Array | None:
    if stored is None:
        return None
    grains = stored.astype(float).reshape(-1, 4)
    near = (
        np.abs(grains).max(initial=0) < 4 * size
        and grains[:, 3].min(initial=size) > size / MAX_GRAINS
    )
    if not (near and 1 < len(grains) <= MAX_GRAINS):
        raise ValueError("a heap's grains do not fit it")
    return grains


def _shape(body: _Body, arrays: dict[str, Array], place: int) -> Shape:
    if not 1e-12 <= min(body.size) <= max(body.size) <= 1e7:
        raise ValueError("a body has an impossible size")
    if body.kind == "slab":
        polygon = arrays[f"{place}.polygon"].astype(float).reshape(-1, 2)
        spans = 3 <= len(polygon) <= MAX_SLAB_CORNERS and np.abs(polygon).max() < 1e7
        if not (spans and np.ptp(polygon, axis=0).min() > 1e-12):
            raise ValueError("a slab has no polygon")
        return slab(polygon, body.size[1])
    if body.kind != "mesh":
        return primitive(body.kind, np.array(body.size))
    vertices, faces = (arrays[f"{place}.{part}"].reshape(-1, 3) for part in ("vertices", "faces"))
    checked_mesh(vertices, faces, f"of object {body.number}")
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    computed = from_mesh(mesh)[0]
    if f"{place}.inertia" not in arrays:
        return computed
    volume, inertia = arrays[f"{place}.volume"].item(), arrays[f"{place}.inertia"].reshape(3, 3)
    stored = Shape("mesh", np.array(body.size), mesh, float(volume), inertia.astype(float))
    if not np.allclose(_measures(stored), _measures(computed), rtol=MEASURE_TOLERANCE, atol=0):
        raise ValueError(f"the size, volume or inertia of object {body.number} is not its mesh's")
    return stored


def _measures(shape: Shape) -> Array:
    """Returns [7]: its extents, volume and principal moments of inertia."""
    return np.array([*shape.size, shape.volume, *np.linalg.eigvalsh(shape.inertia)])
