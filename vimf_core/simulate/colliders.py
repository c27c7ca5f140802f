"""Describes each body's surface and particles in the tables that the kernels read."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..common import GRAVITY, Array, Progress, cancellable, length
from ..geometry.particles import Particles, on_slab
from ..geometry.shapes import Shape, polygon_sides
from ..lazy_imports import warp
from .system import System

KINDS = ("box", "sphere", "cylinder", "mesh", "slab", "ground")
BOX, SPHERE, CYLINDER, MESH, SLAB, GROUND = range(len(KINDS))
"""The flat kinds come last."""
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

_ASYMMETRIC_AXES = {"sphere": (0, 0, 0), "cylinder": (1, 0, 1)}


class _Clustered(NamedTuple):
    """Holds particles in the order of their clusters, and each cluster's ball, size and kind."""

    particles: Particles
    balls: Particles
    sizes: Array
    is_edge: Array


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
    memory: tuple[Any, Array]


_SURFACES: WeakKeyDictionary[Shape, _Surface] = WeakKeyDictionary()


class Colliders:
    """Holds a system's tables. Each is a dict of arrays, by the fields of the kernels' record.

    Attributes:
        bodies: for a `Collider` of each body, and of the ground.
        sides: [S,3] the outward normal and the offset of each side of the slabs' polygons.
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
        for key in ("mass", "inertia", "inverse_inertia", "size", "radius"):
            self.bodies[key] = getattr(system, key)
        self._collect_particles(system)
        sides = [polygon_sides(s.polygon) if s.kind == "slab" else () for s in system.shapes]
        self.sides = np.array([side for polygon in sides for side in polygon]).reshape(-1, 3)
        self.bodies["first_side"], self.bodies["last_side"] = _runs([*map(len, sides), 0])

    def _collect_particles(self, system: System) -> None:
        """Builds one table of clustered particles, and notes the clusters that each body uses."""
        scene = system.scene
        sets = [each for surface in self._surfaces[: len(scene.bodies)] for each in surface.sets]
        size, middle = GRAVITY * system.time_unit**2, scene.positions.mean(axis=0)
        for body in scene.surroundings.slabs:
            near = (middle - body.position) @ body.rotation
            sets += [_clustered(on_slab(body.shape.polygon, body.shape.size[1], size, near))] * 3
        distinct = {id(each): each for each in sets}
        parts, balls, sizes, is_edge = map(list, zip(*distinct.values(), strict=True))
        particles, clusters = Particles.join(parts), Particles.join(balls)
        self.particles = {
            "point": particles.points,
            "probe": particles.probes,
            "radius": particles.radii,
        }
        self.clusters = {"centre": clusters.points, "radius": clusters.radii}
        self.clusters["first"], self.clusters["last"] = _runs(np.concatenate(sizes))
        self.clusters["is_edge"] = np.concatenate(is_edge)
        runs = dict(zip(distinct, _runs([len(each) for each in sizes]).T, strict=True))
        used = np.array([*(runs[id(each)] for each in sets), *[(0, 0)] * 3]).T.reshape(2, -1, 3)
        self.bodies["first_cluster"], self.bodies["last_cluster"] = used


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
        _SURFACES[shape] = _Surface(fields, _particle_sets(shape), (mesh, grid))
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
        return [_by_edges(shape.particles, shape.size / 2), whole, _clustered(rounded)]
    flat = _clustered(outer)
    # A sphere's one outer particle meets a primitive exactly.
    return [flat if shape.kind == "sphere" else whole, whole, flat]


def _clustered(particles: Particles) -> _Clustered:
    ordered, balls, sizes = particles.clustered()
    return _Clustered(ordered, balls, sizes, np.zeros(len(sizes), bool))


def _by_edges(particles: Particles, half: Array) -> _Clustered:
    """Makes a cluster of each edge of a box with these half sizes [3], and others of the rest."""
    points = particles.points
    sides = np.sign(points) * (np.abs(points) == half)
    edges = []
    for axis, *signs in product(range(3), (-1, 1), (-1, 1)):
        on_edge = np.flatnonzero((sides[:, np.arange(3) != axis] == signs).all(axis=1))
        edges.append(on_edge[points[on_edge, axis].argsort()])
    rest = _clustered(_part(particles, np.abs(sides).sum(axis=1) != 2))
    ends = points[np.array([edge[[0, -1]] for edge in edges])]
    middles = ends.mean(axis=1)
    return _Clustered(
        Particles.join([rest.particles, _part(particles, np.concatenate(edges))]),
        Particles.join([rest.balls, Particles(middles, middles, length(ends[:, 0] - middles))]),
        np.append(rest.sizes, [len(edge) for edge in edges]),
        np.append(rest.is_edge, [True] * len(edges)),
    )


def _part(particles: Particles, which: Array) -> Particles:
    return Particles(particles.points[which], particles.probes[which], particles.radii[which])
