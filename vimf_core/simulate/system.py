"""Flattens a scene into arrays: its constants, and the state of many copies of it."""

from dataclasses import dataclass

import numpy as np

from ..common import (
    GRAVITY,
    UP,
    Array,
    Progress,
    cancellable,
    matvec,
    no_progress,
    spread_directions,
)
from ..geometry.particles import Particles, on_slab
from ..geometry.shapes import Shape, polygon_sides
from ..scene.materials import mix_coefficients
from ..scene.scene import Scene

GROUND_HALF_SIZE = 1e6
"""The ground is a box this large, in metres, with its top at the floor."""
SLOP = 0.002
"""Surfaces touch when they are nearer than this share of the smaller body."""
STEP = 0.14
"""A step lasts at most this long, in units of sqrt(size / g) of the smallest free body."""
CORNER_ROUNDING = 0.04
"""Against the ground, a box's corners are rounded by this share of its shortest side, since real
corners are never sharp."""
HULL_NORMALS = spread_directions(48)
"""Planes with these normals bound a mesh more tightly than its box does."""
HULL_MARGIN = 0.01
"""The planes that bound a mesh lie this share of its radius outside it."""

_ASYMMETRIC_AXES = {"sphere": (0, 0, 0), "cylinder": (1, 0, 1)}


class System:
    """The constants of K bodies and of the ground, which is entry K of each [K+1,...] array.

    The scene's own bodies come first, and then the slabs of its surroundings.

    Tables over pairs are [K+1,K+1]: the row is the body whose particles touch the column's surface.
    """

    def __init__(self, scene: Scene, progress: Progress = no_progress) -> None:
        self.bodies = bodies = scene.bodies + scene.surroundings.slabs
        self.scene = scene
        self.shapes = [body.shape for body in bodies]
        self.numbers = [body.number for body in bodies] + [0]
        self.surfaces = [shape.surface for shape in self.shapes]
        self.count = len(bodies) + 1
        self.ground = len(bodies)
        self.free = np.array([not body.spec.fixed for body in bodies] + [False])
        self.mass = np.array([body.mass for body in bodies] + [1.0]) * self.free
        self.inverse_mass = self.free / np.where(self.free, self.mass, 1)
        self.inertia = np.array([body.inertia for body in bodies] + [np.eye(3)])
        self.inverse_inertia = np.linalg.inv(self.inertia) * self.free[:, None, None]
        places = {body.number: k for k, body in enumerate(scene.bodies)}
        stacked = [(k, places[b.stands_on]) for k, b in enumerate(bodies) if b.stands_on in places]
        self.stacked = np.array(stacked, int).reshape(-1, 2)
        """[S,2] each body that the photo shows on another, and that one."""
        self.radius = np.array([shape.radius for shape in self.shapes] + [np.inf])
        self.free_radius = np.where(self.free, self.radius, 0)

        size = np.array([shape.size.max() for shape in self.shapes] + [np.inf])
        self.time_unit = float(np.sqrt(size[self.free].min(initial=size[:-1].max()) / GRAVITY))
        self.longest_step = STEP * self.time_unit
        self.slop = SLOP * np.minimum.outer(size, size)
        self._describe_surfaces()
        self._collect_particles(progress)
        self._mix_materials()

    def _describe_surfaces(self) -> None:
        """Describes each surface as a rounded box. For a mesh that is only its bounds."""
        kinds = np.array([shape.kind for shape in self.shapes] + ["ground"])
        self.is_sphere, self.is_cylinder = kinds == "sphere", kinds == "cylinder"
        self.is_mesh, self.is_slab = kinds == "mesh", kinds == "slab"
        self.is_hollow = np.array([shape.hollow for shape in self.shapes] + [False])
        half = np.array([shape.size / 2 for shape in self.shapes] + [[GROUND_HALF_SIZE] * 3])
        self.rounding = half[:, 0] * self.is_sphere
        self.half = half * ~self.is_sphere[:, None]
        self.half[self.is_slab, 0] = 0
        polygons = [shape.polygon for shape in self.shapes if shape.kind == "slab"]
        self.sides = np.zeros((self.count, max(map(len, polygons), default=0), 3))
        """These are the sides of each slab's polygon, repeated to one length."""
        for index, polygon in zip(np.flatnonzero(self.is_slab), polygons, strict=True):
            self.sides[index] = np.resize(polygon_sides(polygon), self.sides.shape[1:])
        self.box_centre = np.zeros_like(half)
        self.box_centre[self.ground, 1] = -GROUND_HALF_SIZE
        self.support = np.zeros((self.count, len(HULL_NORMALS)))
        """Each mesh extends this many metres along each of `HULL_NORMALS`."""
        for index in np.flatnonzero(self.is_mesh):
            self.box_centre[index] = self.shapes[index].mesh.bounds.mean(axis=0)
            outer = self.shapes[index].outer_particles.points
            self.support[index] = (outer @ HULL_NORMALS.T).max(axis=0) + HULL_MARGIN * self.radius[
                index
            ]
        # Spin about an axis of symmetry leaves the surface where it is.
        self.asymmetric_axes = np.array([_ASYMMETRIC_AXES.get(kind, (1, 1, 1)) for kind in kinds])

    def _collect_particles(self, progress: Progress) -> None:
        """Builds one table of clustered particles, and notes the clusters that each pair uses."""
        sets, kinds = [], np.where(self.is_mesh, 1, 0)
        kinds[self.ground] = kinds[self.is_slab] = 2
        for shape in cancellable(self.scene.shapes, progress):
            # A sphere's one outer particle meets a primitive exactly.
            exact = shape.outer_particles if shape.kind == "sphere" else shape.particles
            sets += [exact, shape.particles, _ground_particles(shape)]
        size, middle = GRAVITY * self.time_unit**2, self.scene.positions.mean(axis=0)
        for body in self.scene.surroundings.slabs:
            near = (middle - body.position) @ body.rotation
            sets += [on_slab(body.shape.polygon, body.shape.size[1], size, near)] * 3
        distinct = {id(each): each for each in sets}
        clustered = {key: each.clustered() for key, each in cancellable(distinct.items(), progress)}
        place = dict(zip(clustered, range(len(clustered)), strict=True))
        self.particles = Particles.join([particles for particles, _, _ in clustered.values()])
        self.clusters = Particles.join([balls for _, balls, _ in clustered.values()])
        self.cluster_size = np.concatenate([sizes for _, _, sizes in clustered.values()])
        self.cluster_start = np.cumsum(self.cluster_size) - self.cluster_size
        counts = np.array([len(sizes) for _, _, sizes in clustered.values()])
        used = np.array([place[id(each)] for each in sets]).reshape(-1, 3)[:, kinds]
        self.first_cluster, self.cluster_count = (np.cumsum(counts) - counts)[used], counts[used]

        # Where a sphere's particle is exact, the reverse pair adds nothing.
        reverse = self.is_sphere[None, :] & ~self.is_mesh[:, None]
        reverse &= ~np.triu(np.outer(self.is_sphere, self.is_sphere))
        unused = reverse | np.eye(self.count, dtype=bool) | ~np.logical_or.outer(*[self.free] * 2)
        self.pairs = np.argwhere(~unused[:-1])

    def _mix_materials(self) -> None:
        self.friction, self.restitution = self._mixed("friction"), self._mixed("restitution")
        lever = np.array([shape.rolling_radius for shape in self.shapes] + [0.0]) * self.free
        rolls = np.outer(lever, lever) > 0
        lever = np.where(rolls, np.minimum.outer(lever, lever), np.maximum.outer(lever, lever))
        self.rolling = self._mixed("rolling_friction") * lever
        """This is the torque against rolling per unit of normal force, in metres."""

    def _mixed(self, key: str) -> Array:
        own = np.array([body.material_value(key) for body in self.scene.bodies])
        ground = getattr(self.scene.ground, key)
        table = np.zeros((self.count, self.count))
        count = len(own)
        table[:count, :count] = mix_coefficients(own[:, None], own)
        table[count:, :count] = mix_coefficients(own, ground)
        table[:count, count:] = table[count:, :count].T
        return table


def _ground_particles(shape: Shape) -> Particles:
    outer = shape.outer_particles
    if shape.kind != "box":
        return outer
    radius = CORNER_ROUNDING * shape.size.min()
    return Particles(
        outer.points - radius * np.sign(outer.points), outer.probes, outer.radii + radius
    )


@dataclass
class State:
    """W independent worlds of one system; row w * (K+1) + k is body k of world w.

    Attributes:
        position: [N,3] metres.
        rotation: [N,3,3].
        twist: [N,6] velocity (m/s) and spin (rad/s) over the last step.
        lag: [N] seconds by which `twist` is older than the pose: half the last step.
        free: [N] bool, neither fixed nor still held.
        awake: [N] bool; only true for what is free.
        falling: [N] bool, nothing held it up in the last step.
    """

    position: Array
    rotation: Array
    twist: Array
    lag: Array
    free: Array
    awake: Array
    falling: Array

    @classmethod
    def from_bodies(cls, system: System, position: Array, rotation: Array, twist: Array) -> State:
        """Builds the state from the poses and twists of the scene's own bodies.

        The arguments are [W,K,3], [W,K,3,3] and [W,K,6]. All free bodies start awake.
        """
        around = system.scene.surroundings

        def with_fixed(values: Array, fixed: list[Array]) -> Array:
            rows = np.broadcast_to(fixed, (len(values), len(fixed), *values.shape[2:]))
            return np.concatenate([values, rows], axis=1).reshape(-1, *values.shape[2:])

        held = np.array([body.spec.held for body in system.bodies] + [False])
        free = np.tile(system.free & ~held, len(position))
        return cls(
            with_fixed(position, [*(s.position for s in around.slabs), UP * around.floor]),
            with_fixed(rotation, [*(s.rotation for s in around.slabs), np.eye(3)]),
            with_fixed(twist, [np.zeros(6)] * (len(around.slabs) + 1)) * free[:, None],
            np.zeros(len(free)),
            free,
            free.copy(),
            free.copy(),
        )


def mass_matrices(mass: Array, inertia: Array, rotation: Array) -> Array:
    """Returns mass matrices [N,6,6] from masses [K+1] and inertias [K+1,3,3].

    Given the inverses of both, it returns the inverse matrices.
    """
    matrices = np.zeros((len(rotation), 6, 6))
    matrices[:, :3, :3] = np.eye(3) * np.resize(mass, len(rotation))[:, None, None]
    matrices[:, 3:, 3:] = in_world_axes(inertia, rotation)
    return matrices


def surface_spin(system: System, rotation: Array, spin: Array, rows: Array) -> Array:
    """Returns the spins [...,3] of the state's `rows`, less their parts about axes of symmetry."""
    own = matvec(rotation.swapaxes(-1, -2), spin) * system.asymmetric_axes[rows % system.count]
    return matvec(rotation, own)


def in_world_axes(tensors: Array, rotation: Array) -> Array:
    """Turns inertia tensors [K+1,3,3] into world axes [N,3,3], for the rotations of all worlds."""
    turns = rotation.reshape(-1, *tensors.shape)
    return (turns @ tensors @ turns.swapaxes(-1, -2)).reshape(-1, 3, 3)
