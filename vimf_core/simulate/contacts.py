"""Chooses one step's contacts, and builds the constraint that each puts on its two bodies."""

from dataclasses import dataclass, fields, replace

import numpy as np

from ..common import GRAVITY, Array, cross, matvec, unit
from ..geometry.connectivity import flood
from .collision import Proximity
from .mass_scaling import mass_scales
from .system import State, System, mass_matrices, surface_spin
from .time_step import Step

DEPENETRATION = 0.2
"""One step asks to remove this share of a penetration."""
SIDEWAYS_NORMAL = 0.5
"""Two bodies are side by side if the height of their contact normal is less than this."""
_TANGENT_SEED = unit(np.array([0.5377, 0.6291, 0.5614]))


@dataclass(frozen=True, eq=False)
class Contacts:
    """Holds N bodies and E contacts, each between a particle of one body and another's surface.

    A contact has six channels: along the normal, along two tangents, and turning about all three.
    They fall into three groups: normal, sliding and turning.

    Attributes:
        twist: [N,6] velocity and spin if nothing were touched.
        mass: [N,6,6] mass and inertia in world axes, raised for what is light and squeezed.
        rows: [E,2] the two bodies.
        pair: [E] the same number, under E, for all contacts between the same two bodies.
        jacobian: [E,6,12] the two twists -> relative motion in the six channels.
        response: [E,12,6] an impulse in the six channels -> the change of the two twists.
        inverse_mass: [E,2,3] each body's inverse effective mass in each group.
        free_motion: [E,6] the relative motion if nothing were touched.
        reference_energy: [E,1] joules of the pair's mass at the speed of gravity or the impact.
        min_separating_speed: [E] the lowest separating speed that leaves no overlap, m/s.
        impact_speed: [E] the closing speed of an impact, else 0, m/s.
        material: [E,3] restitution, friction, and rolling resistance in metres.
    """

    twist: Array
    mass: Array
    rows: Array
    pair: Array
    jacobian: Array
    response: Array
    inverse_mass: Array
    free_motion: Array
    reference_energy: Array
    min_separating_speed: Array
    impact_speed: Array
    material: Array

    def select(self, selected: Array) -> Contacts:
        """Returns the same bodies, with only the selected contacts."""
        per_contact = (field.name for field in fields(self) if field.name not in ("twist", "mass"))
        return replace(self, **{name: getattr(self, name)[selected] for name in per_contact})

    def island_of(self, selected: Array) -> Array:
        """Returns the contacts [E] bool that the selected ones influence through free bodies."""
        free, seeds = np.zeros((2, len(self.twist)), bool)
        free[self.rows[self.inverse_mass[:, :, 0] > 0]] = seeds[self.rows[selected]] = True
        reached = flood(seeds & free, self.rows, free)
        return reached[self.rows[:, 0]] | reached[self.rows[:, 1]]


def build_contacts(
    system: System, state: State, near: Proximity, step: Step, gravity_time: Array, selected: Array
) -> Contacts:
    """Builds contacts of the selected near particles [E].

    Gravity acts on each body for `gravity_time` [N] seconds.
    """
    rows, normal, gap = near.rows[selected], near.normal[selected], near.gap[selected]
    own, other = (rows % system.count).T
    world = rows[:, 0] // system.count
    seconds = step.seconds[world]

    overlap = np.maximum(-gap - system.slop[own, other], 0) * ~step.impact[world]
    depenetration = np.minimum(DEPENETRATION * overlap / seconds, GRAVITY * system.longest_step)
    min_separating_speed = (
        depenetration
        - np.maximum(gap, 0) / seconds
        - near.spin_acceleration[selected] * seconds / 2
    )

    twist = state.twist.copy()
    twist[:, 1] -= GRAVITY * gravity_time * state.awake
    jacobian = _jacobian(normal, near.levers[selected])
    # Spin about an axis of symmetry cannot close a gap, though the particles would say so.
    jacobian[:, :, 0, 3:] = surface_spin(system, state.rotation[rows], jacobian[:, :, 0, 3:], rows)
    jacobian *= state.free[rows, None, None]
    scale = mass_scales(system, state, rows, normal)[:, None, None]
    inverse = mass_matrices(system.inverse_mass, system.inverse_inertia, state.rotation) / scale
    response = inverse[rows] @ jacobian.swapaxes(2, 3)
    diagonal = np.einsum("ebij,ebji->ebi", jacobian, response)
    reference_speed = (
        GRAVITY * system.longest_step + np.abs(near.closing_speed[selected]) * step.impact[world]
    )
    sides = np.sort(rows, axis=1)
    return Contacts(
        twist=twist,
        mass=mass_matrices(system.mass, system.inertia, state.rotation) * scale,
        rows=rows,
        pair=np.unique(sides[:, 0] * len(twist) + sides[:, 1], return_inverse=True)[1],
        jacobian=jacobian.swapaxes(1, 2).reshape(-1, 6, 12),
        response=response.reshape(-1, 12, 6),
        inverse_mass=np.maximum.reduceat(diagonal, [0, 1, 3], axis=2),
        free_motion=matvec(jacobian, twist[rows]).sum(axis=1),
        reference_energy=reference_speed[:, None] ** 2 / diagonal[:, :, :1].sum(axis=1),
        min_separating_speed=min_separating_speed,
        impact_speed=(near.closing_speed * step.impacting)[selected],
        material=np.stack(
            [table[own, other] for table in (system.restitution, system.friction, system.rolling)],
            axis=1,
        ),
    )


def likely_contacts(
    system: System, state: State, near: Proximity, step: Step, gravity_time: Array
) -> Array:
    """Tells [E] which near particles may touch, if the bodies go on as they are or fall."""
    gravity_gain = GRAVITY * gravity_time[near.rows].max(axis=1)
    return closing_contacts(system, state, near, step, near.closing_speed, gravity_gain)


def closing_contacts(
    system: System,
    state: State,
    near: Proximity,
    step: Step,
    closing_speed: Array,
    gravity_gain: Array | float,
) -> Array:
    """Tells [E] which gaps close within the step, at `closing_speed` plus `gravity_gain` m/s."""
    own, other = (near.rows % system.count).T
    world = near.rows[:, 0] // system.count
    seconds = step.seconds[world]
    slop = system.slop[own, other]
    chosen = near.gap - (np.maximum(closing_speed, 0) + gravity_gain) * seconds < slop
    chosen &= (state.awake[near.rows] | ~state.free[near.rows]).all(axis=1)
    # An impact runs through a row of touching bodies one body at a time, as in Newton's cradle.
    side_by_side = state.free[near.rows].all(axis=1) & (np.abs(near.normal[:, 1]) < SIDEWAYS_NORMAL)
    return chosen & ~(step.impact[world] & side_by_side & ~step.impacting & (near.gap > -2 * slop))


def _jacobian(normal: Array, levers: Array) -> Array:
    """Returns [E,2,6,6], which maps each body's twist to its part of the relative motion."""
    # The tangents must change smoothly with the normal, since impulses are kept between steps.
    tangent = unit(cross(normal, _TANGENT_SEED))
    axes = np.stack([normal, tangent, cross(normal, tangent)], axis=1)[:, None]
    jacobian = np.zeros((len(normal), 2, 6, 6))
    jacobian[:, :, :3, :3] = jacobian[:, :, 3:, 3:] = axes
    jacobian[:, :, :3, 3:] = cross(levers[:, :, None], axes)
    jacobian[:, 1] *= -1
    return jacobian
