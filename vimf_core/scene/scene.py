"""Defines bodies, and the scene that holds them at time zero."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..common import GRAVITY, UP, Array, InputError, cross, length
from ..geometry.camera import Camera
from ..geometry.posed import Posed
from ..geometry.shapes import Shape, past_sides
from .joints import Joint
from .materials import MATERIALS, UNNAMED, UNNAMED_BALL, Material
from .missing_objects import Numbered, comparable, missing_object
from .missing_objects import object_label as object_label
from .spec import PhysicalSpec, SurfaceSpec

NO_FLOOR = -1e5
"""The floor has this height in metres if there is none. Nothing falls that far in any clip."""


def find_object(
    reference: int | str, numbered: Numbered, notes: Sequence[str] = (), asker: str = ""
) -> int:
    """Returns the index in `numbered` of the object with this number or name.

    If there is none, the error names the setting `asker`, and what the scene's `notes` say of it.
    """
    word = comparable(str(reference))
    found = [k for k, (number, _) in enumerate(numbered) if str(number) == word] or [
        k for k, (_, name) in enumerate(numbered) if name and comparable(name) == word
    ]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"Several objects are named {reference!r}; use a number instead.")
    raise missing_object(reference, numbered, notes, asker)


def _zero() -> Array:
    return np.zeros(3)


@dataclass(frozen=True, eq=False)
class Body:
    """One rigid object.

    Attributes:
        number: what users call it, from 1.
        position: [3] centre of mass, metres.
        rotation: [3,3] the shape's axes to world axes.
        spec: what the user set; the rest follows from the material.
        velocity: [3] m/s.
        spin: [3] rad/s in world axes.
        resting: it stays exactly still until it is pushed or touched.
        offset: [3] metres from where it was photographed to `position`.
        stands_on: the number of what bears it in the photo, 0 for the ground, or None.
        joint: the string or the hinge that ties it to the surroundings, if any.
        grains: [N,4] for a loose heap, its balls' centres in its axes and their radii, in metres.
            `shape` is then only a lump that stands for them where one body must.
    """

    number: int
    shape: Shape
    position: Array
    rotation: Array = field(default_factory=lambda: np.eye(3))
    spec: PhysicalSpec = field(default_factory=PhysicalSpec)
    velocity: Array = field(default_factory=_zero)
    spin: Array = field(default_factory=_zero)
    resting: bool = False
    offset: Array = field(default_factory=_zero)
    stands_on: int | None = None
    joint: Joint | None = None
    grains: Array | None = None

    def check_inertia(self) -> None:
        """Refuses one that the user gave in the wrong unit."""
        solid = self.mass * self.shape.inertia.diagonal()
        if np.abs(np.log10(self.inertia.diagonal() / solid)).max() > 2:
            raise InputError(
                f"The inertia of {self.label} cannot belong to its mass and size; an even "
                f"solid has {', '.join(f'{moment:.3g}' for moment in solid)} kg m²."
            )

    @property
    def label(self) -> str:
        return object_label(self.number, self.spec.name) if self.number else "the surroundings"

    @property
    def photographed(self) -> Array:
        """Its centre of mass [3] as the photo shows it, in metres."""
        return self.position - self.offset

    @property
    def quaternion(self) -> Array:
        """Its rotation as a quaternion [4], in the order xyzw."""
        return Rotation.from_matrix(self.rotation).as_quat()

    @property
    def mass(self) -> float:
        """Its mass in kg."""
        volume = (
            self.shape.volume
            if self.grains is None
            else 4 / 3 * np.pi * (self.grains[:, 3] ** 3).sum()
        )
        return float(self.spec.mass or self.material_value("density") * volume)

    @property
    def inertia(self) -> Array:
        """Its inertia tensor [3,3] in the shape's axes, in kg m²."""
        if self.spec.inertia:
            return np.diag(self.spec.inertia)
        return self.mass * self.material.inertia_factor * self.shape.inertia

    @property
    def swing_period(self) -> float:
        """The seconds of a small swing to and fro on its joint; inf if nothing brings it back."""
        if not self.joint:
            return np.inf
        arm = self.position - self.joint.pivot(self.position)
        axle = self.joint.axle(self.position, np.array([1.0, 0, 0]))
        pull = GRAVITY * length(arm) * length(cross(axle, UP))
        return float(
            2 * np.pi * np.sqrt(self.gyration(axle) + arm @ arm) / np.sqrt(max(pull, 1e-30))
        )

    def gyration(self, axis: Array) -> float:
        """Returns its inertia over its mass, in m², about a world axis [3] through its centre."""
        own = axis @ self.rotation
        return float(own @ self.inertia @ own / self.mass)

    @property
    def clearance(self) -> float:
        """Height of the lowest point above the ground, in metres."""
        return float(self.position[1]) - self.extent_along(-UP)

    def extent_along(self, direction: Array) -> float:
        """Returns how far it extends from its centre along a world direction [3], in metres."""
        return self.shape.extent_along(direction @ self.rotation)

    def placed(self, points: Array) -> Array:
        """Transforms points [N,3] from the shape's axes to the world."""
        return np.asarray(points) @ self.rotation.T + self.position

    def scaled(self, scale: float) -> Body:
        """Returns the body, scaled about the world's origin."""
        shape, joint = self.shape.scaled(scale), self.joint and self.joint.scaled(scale)
        grains = None if self.grains is None else self.grains * scale
        return replace(
            self, shape=shape, position=self.position * scale, joint=joint, grains=grains
        )

    def moved(self, by: Array) -> Body:
        """Returns the body, moved by `by` [3] metres and so no longer known to be at rest."""
        if not by.any():
            return self
        return replace(self, position=self.position + by, offset=self.offset + by, resting=False)

    @property
    def material(self) -> Material:
        unnamed = UNNAMED_BALL if self.shape.kind == "sphere" else UNNAMED
        return MATERIALS[self.spec.material] if self.spec.material else unnamed

    def material_value(self, key: str) -> float:
        """Returns a field of `Material`: the user's value, or else the material's."""
        given = getattr(self.spec, key, None)
        return float(getattr(self.material, key) if given is None else given)


def is_ground_slab(slab: Body) -> bool:
    """Tells whether a slab's top face is the plane y = 0, on which the objects stand."""
    at_ground = np.isclose(slab.position[1], -slab.shape.size[1] / 2, atol=0)
    return bool(at_ground and slab.rotation[1, 1] == 1)


def past_slab_edge(slab: Body, points: Array) -> Array:
    """Returns how far [...] world points [...,3] lie beside a slab's face; negative over it."""
    return past_sides(slab.shape.polygon, ((points - slab.position) @ slab.rotation)[..., ::2])


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Holds all but the objects. By default, that is only an endless ground at y = 0.

    Attributes:
        floor: the height of the endless ground in metres. It is below 0 if the objects are on a
            table, and `NO_FLOOR` if there is none.
        slabs: fixed bodies with the number 0: that table, and walls, shelves and other things.
        depth: [h,w] float32 over the whole photo, in metres: what is further away is hidden.
    """

    floor: float = 0.0
    slabs: tuple[Body, ...] = ()
    depth: Array | None = None

    @property
    def has_floor(self) -> bool:
        return self.floor > NO_FLOOR

    def covers(self, points: Array) -> Array:
        """Returns [...] bool: whether there is ground at y = 0 under the points [...,3]."""
        covered = np.full(points.shape[:-1], not self.floor)
        for slab in filter(is_ground_slab, self.slabs):
            covered |= past_slab_edge(slab, points) <= 0
        return covered

    def scaled(self, scale: float) -> Surroundings:
        depth = None if self.depth is None else self.depth * np.float32(scale)
        floor = self.floor * scale if self.has_floor else NO_FLOOR
        return Surroundings(floor, tuple(s.scaled(scale) for s in self.slabs), depth)


@dataclass(frozen=True, eq=False)
class Scene:
    """Bodies on the ground y = 0, and the camera that photographed them.

    Attributes:
        photo: [H,W,3] uint8 in the camera's pixels; None for a scene made of plain bodies.
        labels: [H,W] uint8, each pixel's object number in the photo, 0 for background.
        front: [H,W] uint8, 255 on what stays in front of every body, such as a hand.
        notes: what had to be assumed, as sentences for the user.
        doubts: the guesses that may well be wrong, each as a sentence with its cure.
    """

    camera: Camera
    bodies: tuple[Body, ...]
    ground: SurfaceSpec = field(default_factory=SurfaceSpec)
    photo: Array | None = None
    labels: Array | None = None
    notes: tuple[str, ...] = ()
    surroundings: Surroundings = Surroundings()
    front: Array | None = None
    doubts: tuple[str, ...] = ()

    @property
    def numbers(self) -> Array:
        """[K] the bodies' numbers."""
        return np.array([body.number for body in self.bodies])

    @property
    def numbers_then_zero(self) -> Array:
        """The bodies' numbers and a 0 [K+1], so that the index K or -1 means the background."""
        return np.append(self.numbers, 0)

    @property
    def shapes(self) -> list[Shape]:
        return [body.shape for body in self.bodies]

    @property
    def positions(self) -> Array:
        """The bodies' centres of mass [K,3], in metres."""
        return np.array([body.position for body in self.bodies])

    @property
    def photographed(self) -> Array:
        """[K,3] the bodies' places in the photo, metres."""
        return np.array([body.photographed for body in self.bodies])

    @property
    def rotations(self) -> Array:
        """The rotations [K,3,3] from the bodies' axes to the world's."""
        return np.array([body.rotation for body in self.bodies])

    def posed(self, photographed: bool = False) -> list[Posed]:
        """Returns the bodies at time zero, or else where the photo shows them."""
        places = self.photographed if photographed else self.positions
        return [
            Posed.rigid(b.shape, at, b.rotation) for b, at in zip(self.bodies, places, strict=True)
        ]

    def with_body(self, body: Body) -> Scene:
        """Returns the scene with `body` in place of the one that has its number."""
        return replace(
            self, bodies=tuple(body if b.number == body.number else b for b in self.bodies)
        )

    def index(self, reference: int | str, asker: str = "") -> int:
        """Returns the index in `bodies` of the object with this number or name."""
        numbered = [(body.number, body.spec.name) for body in self.bodies]
        return find_object(reference, numbered, self.notes, asker)


def label_type(numbers: Array) -> np.dtype:
    """Returns uint8 for a picture of these objects' numbers [K], or uint16 if they need it."""
    return np.min_scalar_type(numbers.max())
