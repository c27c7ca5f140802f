"""Holds the contacts that the simulator's kernels build, as the arrays that training needs."""

from dataclasses import dataclass, fields, replace

import numpy as np

from ..common import Array
from ..simulate.world import World


@dataclass(frozen=True, eq=False)
class Contacts:
    """Holds E contacts among N bodies, from one solve or from many that share no body.

    A contact has six channels: along the normal, along two tangents, and turning about all three.
    They fall into three groups: normal, sliding and turning.

    Attributes:
        mass: [N,6,6] mass and inertia in world axes, raised for what is light and squeezed.
        rows: [E,2] the two bodies. One that cannot move is given as its partner.
        pair: [E] the same number for all contacts between the same two bodies.
        solve: [E] the same number for all contacts of one solve. Both numbers never fall.
        jacobian: [E,6,12] the two twists -> relative motion in the six channels.
        inverse_mass: [E,3] in each group, when the contacts of a pair share its mass.
        free_motion: [E,6] the relative motion beyond the target, if nothing were touched.
        reference_energy: [E,1] joules of the pair's mass at the speed of gravity or the impact.
        cone: [E,3] the most impulse in each group, for a unit of normal impulse.
        is_hit: [E] bool.
        first_guess: [E,6] the impulses from which the rounds started.
    """

    mass: Array
    rows: Array
    pair: Array
    solve: Array
    jacobian: Array
    inverse_mass: Array
    free_motion: Array
    reference_energy: Array
    cone: Array
    is_hit: Array
    first_guess: Array

    def select(self, selected: Array) -> Contacts:
        """Returns the same bodies, with only the selected contacts."""
        per_contact = (field.name for field in fields(self) if field.name != "mass")
        return replace(self, **{name: getattr(self, name)[selected] for name in per_contact})


def contacts_of(world: World) -> Contacts:
    """Reads the last solve of a world. The bodies are the members of its group."""
    built, pairs, members = map(world.used, ("contacts", "pairs", "members"))
    counts = pairs["last"] - pairs["first"]
    pair = np.repeat(np.arange(len(pairs)), counts)
    slots = world["bodies"]["slot"][np.column_stack([pairs["a"], pairs["b"]])[pair]].astype(int)
    mass = np.zeros((len(members), 6, 6))
    mass[:, :3, :3] = members["mass"][:, None, None] * np.eye(3)
    mass[:, 3:, 3:] = members["inertia"]
    jacobian = np.zeros((len(built), 2, 6, 6))
    jacobian[:, :, :3, :3] = jacobian[:, :, 3:, 3:] = built["axes"][:, None]
    jacobian[:, :, :3, 3:] = np.stack([built["arms_a"], built["arms_b"]], axis=1)
    jacobian *= ((slots >= 0) * (1, -1))[..., None, None]
    built["free_motion"][:, 0] -= built["target"]
    return Contacts(
        mass=mass,
        rows=np.where(slots >= 0, slots, slots[:, :1]),
        pair=pair,
        solve=np.zeros_like(pair),
        jacobian=jacobian.swapaxes(1, 2).reshape(-1, 6, 12),
        inverse_mass=(built["inverse_mass_a"] + built["inverse_mass_b"]) * counts[pair, None],
        free_motion=built["free_motion"].copy(),
        reference_energy=built["reference_energy"][:, None].copy(),
        cone=np.column_stack([np.ones(len(pair)), built["friction"], pairs["material"][pair, 2]]),
        is_hit=built["impact_speed"] > 0,
        first_guess=built["first_guess"].copy(),
    )


def join(parts: list[Contacts]) -> Contacts:
    """Joins the contacts of many solves, and numbers their bodies, pairs and solves through."""
    joined = {f.name: np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Contacts)}
    counts = np.array([(len(p.mass), p.pair[-1] + 1, p.solve[-1] + 1) for p in parts])
    starts = (counts.cumsum(axis=0) - counts).repeat([len(p.pair) for p in parts], axis=0)
    joined["rows"] += starts[:, :1]
    joined["pair"] += starts[:, 1]
    joined["solve"] += starts[:, 2]
    return Contacts(**joined)
