"""Flattens a scene into arrays: its constants, and the state of many copies of it."""

from dataclasses import dataclass

import numpy as np

from ..common import GRAVITY, UP, Array
from ..scene.materials import mix_coefficients
from ..scene.scene import Scene

SLOP = 0.002
"""Surfaces touch when they are nearer than this share of the smaller body."""
STEP = 0.14
"""A step lasts at most this long, in units of sqrt(size / g) of the smallest free body."""
MAX_MASS_RATIO = 20.0
"""A squeezed body counts as at least the mass that squeezes it, divided by this."""


class System:
    """The constants of K bodies and of the ground, which is entry K of each [K+1,...] array.

    The scene's own bodies come first, and then the slabs of its surroundings.

    Tables over pairs are [K+1,K+1].
    """

    def __init__(self, scene: Scene) -> None:
        self.bodies = bodies = scene.bodies + scene.surroundings.slabs
        self.scene = scene
        self.shapes = [body.shape for body in bodies]
        self.numbers = [body.number for body in bodies] + [0]
        self.count = len(bodies) + 1
        self.ground = len(bodies)
        self.free = np.array([not body.spec.fixed for body in bodies] + [False])
        self.mass = np.array([body.mass for body in bodies] + [1.0]) * self.free
        self.inverse_mass = self.free / np.where(self.free, self.mass, 1)
        self.inertia = np.array([body.inertia for body in bodies] + [np.eye(3)])
        self.inverse_inertia = np.linalg.inv(self.inertia) * self.free[:, None, None]
        places = {body.number: k for k, body in enumerate(scene.bodies)}
        self.stands_on = np.array([places.get(b.stands_on or -1, -1) for b in bodies] + [-1])
        """The body that the photo shows under each, or -1."""
        self.held = np.array([body.spec.held for body in bodies] + [False])
        self.resting = np.array([body.resting for body in bodies] + [False])
        self.radius = np.array([shape.radius for shape in self.shapes] + [np.inf])

        self.size = size = np.array([shape.size.max() for shape in self.shapes] + [np.inf])
        self.time_unit = float(np.sqrt(size[self.free].min(initial=size[:-1].max()) / GRAVITY))
        self.longest_step = STEP * self.time_unit
        self.slop = SLOP * np.minimum.outer(size, size)
        self._mix_materials()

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


@dataclass
class State:
    """Holds W copies of one system's bodies; row w * (K+1) + k is body k of copy w.

    Attributes:
        position: [N,3] metres.
        rotation: [N,3,3].
        twist: [N,6] velocity (m/s) and spin (rad/s).
    """

    position: Array
    rotation: Array
    twist: Array

    @classmethod
    def from_bodies(cls, system: System, position: Array, rotation: Array, twist: Array) -> State:
        """Builds the state from the poses and twists of the scene's own bodies.

        The arguments are [W,K,3], [W,K,3,3] and [W,K,6].
        """
        around = system.scene.surroundings

        def with_fixed(values: Array, fixed: list[Array]) -> Array:
            rows = np.broadcast_to(fixed, (len(values), len(fixed), *values.shape[2:]))
            return np.concatenate([values, rows], axis=1).reshape(-1, *values.shape[2:])

        free = np.tile(system.free & ~system.held, len(position))
        return cls(
            with_fixed(position, [*(s.position for s in around.slabs), UP * around.floor]),
            with_fixed(rotation, [*(s.rotation for s in around.slabs), np.eye(3)]),
            with_fixed(twist, [np.zeros(6)] * (len(around.slabs) + 1)) * free[:, None],
        )

    def copy_number(self, index: int, system: System) -> tuple[Array, Array, Array]:
        """Returns the positions, rotations and twists [K+1,...] of one copy."""
        rows = slice(index * system.count, (index + 1) * system.count)
        return self.position[rows], self.rotation[rows], self.twist[rows]
