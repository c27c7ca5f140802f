"""Flattens a scene into arrays: its constants, and the state of many copies of it."""

from dataclasses import dataclass

import numpy as np

from ..common import GRAVITY, UP, Array
from ..scene.joints import Hinge
from ..scene.materials import mix_coefficients
from ..scene.scene import Scene

SLOP = 0.002
"""Surfaces touch when they are nearer than this share of the smaller body."""
STEP = 0.14
"""A step lasts at most this long, in units of sqrt(size / g) of the smallest free body."""
PILE = 12
"""A group of this many bodies is a pile. A sphere counts as half, since it has few contacts."""
PILE_TRAVEL = 30.0
"""A pile's step may last until a hit has closed by this many slops."""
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
        fragile = [b.material.breaking_speed if b.spec.breaks else np.inf for b in bodies]
        self.breaking_speed = np.array([*fragile, np.inf])
        self.joints = {k: body.joint for k, body in enumerate(bodies) if body.joint}
        self.radius = np.array([shape.radius for shape in self.shapes] + [np.inf])

        self.size = size = np.array([shape.size.max() for shape in self.shapes] + [np.inf])
        self.time_unit = float(np.sqrt(size[self.free].min(initial=size[:-1].max()) / GRAVITY))
        self.longest_step = STEP * self.time_unit
        self.slop = SLOP * np.minimum.outer(size, size)
        self._mix_materials()

    def _mix_materials(self) -> None:
        keys, count = ("restitution", "friction", "rolling_friction"), len(self.scene.bodies)
        self.materials = tables = np.zeros((self.count, self.count, len(keys)))
        """Restitution, friction, and the torque against rolling per unit of normal force (m)."""
        own = np.array([[body.material_value(key) for key in keys] for body in self.scene.bodies])
        tables[:count, :count] = mix_coefficients(own[:, None], own)
        for k, key in enumerate(keys):
            on_ground = mix_coefficients(own[:, k], getattr(self.scene.ground, key))
            tables[count:, :count, k], tables[:count, count:, k] = on_ground, on_ground[:, None]
        lever = np.array([shape.rolling_radius for shape in self.shapes] + [0.0]) * self.free
        least = np.minimum.outer(lever, lever)
        tables[..., 2] *= np.where(least > 0, least, np.maximum.outer(lever, lever))
        hinged = [k for k, joint in self.joints.items() if isinstance(joint, Hinge)]
        # A hinge bears all of a door's weight, even if the door reaches down to the floor.
        tables[hinged, count:, 1:] = 0
        self.restitution, self.friction, self.rolling = tables.transpose(2, 0, 1)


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

    @classmethod
    def at_start(cls, system: System, moving: bool = True) -> State:
        """Returns one copy of the state in which a system's scene starts, or of its poses alone."""
        bodies, floor = system.bodies, UP * system.scene.surroundings.floor
        twist = np.array([(body.velocity, body.spin) for body in bodies] + [(0 * UP, 0 * UP)])
        return cls(
            np.array([body.position for body in bodies] + [floor]),
            np.array([body.rotation for body in bodies] + [np.eye(3)]),
            twist.reshape(-1, 6) * (system.free & ~system.held & moving)[:, None],
        )

    def copy_number(self, index: int, system: System) -> tuple[Array, Array, Array]:
        """Returns the positions, rotations and twists [K+1,...] of one copy."""
        rows = slice(index * system.count, (index + 1) * system.count)
        return self.position[rows], self.rotation[rows], self.twist[rows]
