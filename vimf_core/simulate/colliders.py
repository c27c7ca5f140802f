"""Describes each body's surface and particles in the tables that the kernels read."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..common import GRAVITY, Array, Progress, cancellable
from ..geometry.particles import Particles, on_slab
from ..geometry.shapes import Shape, polygon_sides
from ..lazy_imports import warp
from ..scene.joints import String
from ..scene.scene import Body
from .hulls import Hull, hull_of
from .system import System

KINDS = ("box", "sphere", "cylinder", "mesh", "slab", "ground")
BOX, SPHERE, CYLINDER, MESH, SLAB, GROUND = range(len(KINDS))
"""The flat kinds come last."""
NO_JOINT, STRING, HINGE = range(3)
HINGE_RESISTANCE = 0.001
"""Unless its body has a `rolling_friction`, a hinge's torque is its load times this many sizes."""
GROUND_HALF_SIZE = 1e6
"""The ground is a box this large, in metres, with its top at the floor."""
CORNER_ROUNDING = 0.04
"""Against the ground, a box's corners are rounded by this share of its shortest side, since real
corners are never sharp."""
SKIN = 0.022
"""A particle is found inside a mesh down to this share of the root of its area."""
GRID = 48
"""A mesh keeps distances at this many cells along each side of its bounds."""
GRID_CELLS = GRID**3
MAX_POINTS = 8
"""A manifold, which holds the contact points of a pair, has at most this many."""

_ASYMMETRIC_AXES = {"sphere": (0, 0, 0), "cylinder": (1, 0, 1)}


class _Clustered(NamedTuple):
    """Holds particles in the order of their clusters, and each cluster's ball and size."""

    particles: Particles
    balls: Particles
    sizes: Array


@dataclass(frozen=True, eq=False)
class _Surface:
    """Holds what is slow to make for a shape.

    Attributes:
        fields: the fields of a `Collider` that follow from the shape.
        sets: its particles against a primitive, a mesh and the ground.
        memory: Warp's copy of a mesh, and its grid, to which `fields` holds the addresses.
    """

    fields: dict[str, Any]
    sets: list[_Clustered]
    hull: Hull
    memory: tuple[Any, Array]


_SURFACES: WeakKeyDictionary[Shape, _Surface] = WeakKeyDictionary()


class Colliders:
    """Holds a system's tables. Each is a dict of arrays, by the fields of the kernels' record.

    Attributes:
        bodies: for a `Collider` of each body, and of the ground.
        sides: [S,3] the outward normal and the offset of each side of the slabs' polygons.
        hull_corners: [C,3] those of each hull, and then those of each face.
    """

    def __init__(self, system: System, progress: Progress) -> None:
        self._surfaces = [_surface_of(shape) for shape in cancellable(system.shapes, progress)]
        ground = {
            "kind": GROUND,
            "hollow": False,
            "asymmetric_axes": (1, 1, 1),
            "centre": (0, -GROUND_HALF_SIZE, 0),
            "half": (GROUND_HALF_SIZE,) * 3,
            "mesh": 0,
            "grid": 0,
            "skin": 0,
        }
        rows = [*(surface.fields for surface in self._surfaces), ground]
        self.bodies = {key: [row[key] for row in rows] for key in ground}
        for key in ("mass", "inertia", "inverse_inertia", "size", "radius", "breaking_speed"):
            self.bodies[key] = getattr(system, key)
        for k in system.joints:
            self.bodies["asymmetric_axes"][k] = (1, 1, 1)  # Spin about any axis moves its knot.
        self._collect_particles(system)
        self._collect_hulls()
        sides = [polygon_sides(s.polygon) if s.kind == "slab" else () for s in system.shapes]
        self.sides = np.array([side for polygon in sides for side in polygon]).reshape(-1, 3)
        self.bodies["first_side"], self.bodies["last_side"] = _runs([*map(len, sides), 0])

    def _collect_hulls(self) -> None:
        hulls = [surface.hull for surface in self._surfaces]
        polygons = [*(hull.corners for hull in hulls), *(f for hull in hulls for f in hull.faces)]
        self.hull_corners = np.concatenate(polygons)
        runs = _runs([*map(len, polygons)]).T
        self.bodies["corners"] = [*runs[: len(hulls)], (0, 0)]
        self.bodies["faces"] = _runs([*(len(hull.faces) for hull in hulls), 0]).T
        normals = np.concatenate([hull.normals for hull in hulls])
        self.faces = {"normal": normals, "corners": runs[len(hulls) :]}

    def _collect_particles(self, system: System) -> None:
        """Builds one table of clustered particles, and notes the clusters that each body uses."""
        scene = system.scene
        sets = [each for surface in self._surfaces[: len(scene.bodies)] for each in surface.sets]
        size = GRAVITY * system.time_unit**2
        for body in scene.surroundings.slabs:
            near = (scene.positions.mean(axis=0) - body.position) @ body.rotation
            sets += [_clustered(on_slab(body.shape.polygon, body.shape.size[1], size, near))] * 3
        distinct = {id(each): each for each in sets}
        parts, balls, sizes = map(list, zip(*distinct.values(), strict=True))
        particles, clusters = Particles.join(parts), Particles.join(balls)
        self.particles = {
            "point": particles.points,
            "probe": particles.probes,
            "radius": particles.radii,
        }
        self.clusters = {"centre": clusters.points, "radius": clusters.radii}
        self.clusters["first"], self.clusters["last"] = _runs(np.concatenate(sizes))
        runs = dict(zip(distinct, _runs([len(each) for each in sizes]).T, strict=True))
        used = np.array([*(runs[id(each)] for each in sets), *[(0, 0)] * 3]).T.reshape(2, -1, 3)
        self.bodies["first_cluster"], self.bodies["last_cluster"] = used


def joint_record(body: Body) -> tuple[Any, ...]:
    """Returns the fields of the kernels' `Joint`, in order."""
    joint, given = body.joint, body.spec.rolling_friction
    assert joint is not None
    if isinstance(joint, String):
        return STRING, joint.point, joint.anchor, 0, joint.length, given or 0
    axes = np.linalg.svd(joint.axis[None])[2][::-1]
    resistance = HINGE_RESISTANCE if given is None else given
    return HINGE, joint.points[[0, 1, 1]], joint.anchors[[0, 1, 1]], axes, 0, resistance


def _runs(counts: Any) -> Array:
    """Returns where runs of these lengths [N] start and end [2,N], when they follow each other."""
    ends = np.cumsum(counts)
    return np.stack([ends - counts, ends])


def _surface_of(shape: Shape) -> _Surface:
    if shape not in _SURFACES:
        mesh = _warp_mesh(shape) if shape.kind == "mesh" else None
        grid = np.zeros(GRID_CELLS if mesh else 0, np.float32)
        round_ = shape.kind in _ASYMMETRIC_AXES
        low, high = (-shape.size / 2, shape.size / 2) if round_ else shape.mesh.bounds
        fields = {
            "kind": KINDS.index(shape.kind),
            "hollow": shape.hollow,
            "asymmetric_axes": _ASYMMETRIC_AXES.get(shape.kind, (1, 1, 1)),
            "centre": (low + high) / 2,
            "half": (high - low) / 2,
            "mesh": mesh.id if mesh else 0,
            "grid": grid.ctypes.data,
            "skin": SKIN * np.sqrt(shape.mesh.area) if mesh else 0,
        }
        _SURFACES[shape] = _Surface(fields, _particle_sets(shape), hull_of(shape), (mesh, grid))
    return _SURFACES[shape]


def _warp_mesh(shape: Shape) -> Any:
    faces = shape.mesh.faces[shape.surface.normals.any(axis=1)]
    return warp.Mesh(
        warp.array(shape.mesh.vertices / shape.radius, dtype=warp.vec3, device="cpu"),
        warp.array(np.ravel(faces), dtype=warp.int32, device="cpu"),
    )


def _particle_sets(shape: Shape) -> list[_Clustered]:
    if shape.kind == "slab":
        return []  # A slab's particles lie around the scene's bodies.
    outer, whole = shape.outer_particles, _clustered(shape.particles)
    if shape.kind == "box":
        radius = CORNER_ROUNDING * shape.size.min()
        inward = outer.points - radius * np.sign(outer.points)
        rounded = Particles(inward, outer.probes, outer.radii + radius)
        return [whole, whole, _clustered(rounded)]
    flat = _clustered(outer)
    # A sphere's one outer particle meets a primitive exactly.
    return [flat if shape.kind == "sphere" else whole, whole, flat]


def _clustered(particles: Particles) -> _Clustered:
    return _Clustered(*particles.clustered())
