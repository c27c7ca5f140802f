"""Holds the contacts that the simulator's kernels build, as the arrays that training needs."""

from dataclasses import dataclass, fields, replace

import numpy as np

from ..common import Array
from ..geometry.connectivity import flood
from ..simulate.world import World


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


def contacts_of(world: World) -> Contacts:
    """Reads the step that the kernel `constrain` has built. The bodies are those of its system."""
    built, pairs, members = map(world.used, ("contacts", "pairs", "members"))
    pair = np.repeat(np.arange(len(pairs)), pairs["last"] - pairs["first"])
    rows = np.column_stack([pairs["a"], pairs["b"]])[pair].astype(int)
    moving, count = members["body"], world.system.count
    twist, (mass, inverse) = np.zeros((count, 6)), np.zeros((2, count, 6, 6))
    twist[moving] = members["twist"]
    mass[moving, :3, :3] = members["mass"][:, None, None] * np.eye(3)
    mass[moving, 3:, 3:] = members["inertia"]
    inverse[moving] = np.linalg.inv(mass[moving])
    jacobian = np.zeros((len(built), 2, 6, 6))
    jacobian[:, :, :3, :3] = jacobian[:, :, 3:, 3:] = built["axes"][:, None]
    jacobian[:, :, :3, 3:] = np.stack([built["arms_a"], built["arms_b"]], axis=1)
    jacobian *= (np.isin(rows, moving) * (1, -1))[..., None, None]
    return Contacts(
        twist=twist,
        mass=mass,
        rows=rows,
        pair=np.unique(pair, return_inverse=True)[1],
        jacobian=jacobian.swapaxes(1, 2).reshape(-1, 6, 12),
        response=(inverse[rows] @ jacobian.swapaxes(2, 3)).reshape(-1, 12, 6),
        inverse_mass=np.stack([built["inverse_mass_a"], built["inverse_mass_b"]], axis=1),
        free_motion=built["free_motion"],
        reference_energy=built["reference_energy"][:, None],
        min_separating_speed=built["min_separating_speed"],
        impact_speed=built["impact_speed"],
        material=pairs["material"][pair],
    )
