"""One step's graph: how long the step is, which edges it has and what they carry."""

from dataclasses import dataclass, fields, replace

import numpy as np

from ..common import GRAVITY, Array, apply, cross, unit
from ..geometry.connectivity import flood
from .mass_scaling import mass_scales
from .neighbours import Neighbours
from .system import State, System, mass_matrices, shown_spin

PUSH_OUT = 0.2
"""The share of an overlap that one step asks to have removed."""
SUNK = 2.0
"""An overlap, in slops, beyond which steps get shorter: a step lets sink by its square."""

_ASKEW = unit(np.array([0.5377, 0.6291, 0.5614]))


@dataclass(frozen=True, eq=False)
class Step:
    """The next step of each of W worlds.

    Attributes:
        seconds: [W].
        impact: [W] bool, the step is an instant in which things bounce.
        hitting: [E] bool, the neighbours that make it one.
    """

    seconds: Array
    impact: Array
    hitting: Array


@dataclass(frozen=True, eq=False)
class Graph:
    """N bodies and E edges from a particle to another body.

    An edge has six channels: along the normal, along two tangents, and turning about all three.
    They fall into three groups: normal, sliding and turning.

    Attributes:
        twist: [N,6] velocity and spin if nothing were touched.
        mass: [N,6,6] mass and inertia in world axes, raised for what is light and squeezed.
        rows: [E,2] the two bodies.
        pair: [E] the same number, under E, for all edges between the same two bodies.
        jacobian: [E,6,12] the two twists -> relative motion in the six channels.
        response: [E,12,6] an impulse in the six channels -> the change of the two twists.
        softness: [E,2,3] each body's inverse effective mass in each group.
        motion: [E,6] the relative motion if nothing were touched.
        usual_energy: [E,1] of the pair's mass at the speed that gravity or its hit gives, joules.
        least: [E] the lowest parting speed that leaves no overlap, m/s.
        impact_speed: [E] the closing speed of a hit, else 0, m/s.
        material: [E,3] restitution, friction, and rolling resistance in metres.
    """

    twist: Array
    mass: Array
    rows: Array
    pair: Array
    jacobian: Array
    response: Array
    softness: Array
    motion: Array
    usual_energy: Array
    least: Array
    impact_speed: Array
    material: Array

    def select(self, edges: Array) -> "Graph":
        """The same bodies, with only some of the edges."""
        per_edge = (field.name for field in fields(self) if field.name not in ("twist", "mass"))
        return replace(self, **{name: getattr(self, name)[edges] for name in per_edge})

    def connected_to(self, edges: Array) -> Array:
        """[E] bool -> [E] bool, the edges that those can influence through free bodies."""
        free, seeds = np.zeros((2, len(self.twist)), bool)
        free[self.rows[self.softness[:, :, 0] > 0]] = seeds[self.rows[edges]] = True
        reached = flood(seeds & free, self.rows, free)
        return reached[self.rows[:, 0]] | reached[self.rows[:, 1]]


def plan_step(system: System, state: State, near: Neighbours) -> Step:
    """The longest step that ends no later than the next hit, or the instant of a hit."""
    worlds = len(state.awake) // system.count
    own, other = (near.rows % system.count).T
    world = near.rows[:, 0] // system.count
    slop = system.slop[own, other]

    falling = (state.falling & state.awake)[near.rows].astype(float)
    pull = GRAVITY * near.normal[:, 1] * (falling[:, 0] - falling[:, 1])
    gap = np.maximum(near.gap, 0)
    arrival = np.sqrt(np.maximum(near.closing**2 + 2 * pull * gap, 0))
    # Too slow to be a hit: what gravity adds within a step, and a rolling body's next particle.
    slow = GRAVITY * system.longest_step * (0.02 + 0.15 * np.abs(near.normal[:, 1]))
    slow += 0.1 * near.rim_speed[near.rows].sum(axis=1)
    # A hit's step pushes nothing out, so what has sunk in must not chatter.
    slow *= np.clip(-near.gap / (SUNK * slop), 1, 3) ** 2

    hitting = (gap < slop) & (near.closing > slow)
    coming = (gap >= slop) & (arrival > slow) & (near.closing + arrival > 0)
    seconds = near.horizon.copy()
    sunk = near.gap < -SUNK * slop
    care = np.maximum(SUNK * slop[sunk] / -near.gap[sunk], 0.5) ** 2
    np.minimum.at(seconds, world[sunk], care * system.longest_step)
    np.minimum.at(seconds, world[coming], 2 * gap[coming] / (near.closing + arrival)[coming])
    instant = np.minimum(0.5 * slop[hitting] / near.closing[hitting], 0.05 * system.longest_step)
    np.minimum.at(seconds, world[hitting], instant)
    return Step(seconds, np.bincount(world[hitting], minlength=worlds) > 0, hitting)


def build_graph(
    system: System, state: State, near: Neighbours, step: Step, pulled: Array, edges: Array
) -> Graph:
    """`edges` [E] are among the neighbours, and gravity acts on each body for `pulled` [N] s."""
    rows, normal, gap = near.rows[edges], near.normal[edges], near.gap[edges]
    own, other = (rows % system.count).T
    world = rows[:, 0] // system.count
    seconds = step.seconds[world]

    overlap = np.maximum(-gap - system.slop[own, other], 0) * ~step.impact[world]
    push_out = np.minimum(PUSH_OUT * overlap / seconds, GRAVITY * system.longest_step)
    least = push_out - np.maximum(gap, 0) / seconds - near.bending[edges] * seconds / 2

    twist = state.twist.copy()
    twist[:, 1] -= GRAVITY * pulled * state.awake
    jacobian = _jacobian(normal, near.levers[edges])
    # Spin about an axis of symmetry cannot close a gap, though the particles would say so.
    jacobian[:, :, 0, 3:] = shown_spin(system, state.rotation[rows], jacobian[:, :, 0, 3:], rows)
    jacobian *= state.free[rows, None, None]
    scale = mass_scales(system, state, rows, normal)[:, None, None]
    inverse = mass_matrices(system.inverse_mass, system.inverse_inertia, state.rotation) / scale
    response = inverse[rows] @ jacobian.swapaxes(2, 3)
    diagonal = np.einsum("ebij,ebji->ebi", jacobian, response)
    usual_speed = GRAVITY * system.longest_step + np.abs(near.closing[edges]) * step.impact[world]
    sides = np.sort(rows, axis=1)
    return Graph(
        twist=twist,
        mass=mass_matrices(system.mass, system.inertia, state.rotation) * scale,
        rows=rows,
        pair=np.unique(sides[:, 0] * len(twist) + sides[:, 1], return_inverse=True)[1],
        jacobian=jacobian.swapaxes(1, 2).reshape(-1, 6, 12),
        response=response.reshape(-1, 12, 6),
        softness=np.maximum.reduceat(diagonal, [0, 1, 3], axis=2),
        motion=apply(jacobian, twist[rows]).sum(axis=1),
        usual_energy=usual_speed[:, None] ** 2 / diagonal[:, :, :1].sum(axis=1),
        least=least,
        impact_speed=(near.closing * step.hitting)[edges],
        material=np.stack(
            [table[own, other] for table in (system.restitution, system.friction, system.rolling)],
            axis=1,
        ),
    )


def likely_edges(
    system: System, state: State, near: Neighbours, step: Step, pulled: Array
) -> Array:
    """[E] bool: the neighbours that may touch, if the bodies go on as they are or fall."""
    sag = GRAVITY * pulled[near.rows].max(axis=1)
    return choose_edges(system, state, near, step, near.closing, sag)


def choose_edges(
    system: System, state: State, near: Neighbours, step: Step, closing: Array, sag: Array | float
) -> Array:
    """[E] bool: the neighbours whose gap closes in the step, at `closing` plus `sag` m/s."""
    own, other = (near.rows % system.count).T
    world = near.rows[:, 0] // system.count
    seconds = step.seconds[world]
    slop = system.slop[own, other]
    chosen = near.gap - (np.maximum(closing, 0) + sag) * seconds < slop
    chosen &= (state.awake[near.rows] | ~state.free[near.rows]).all(axis=1)
    # A hit runs through a row of touching bodies one body at a time, as in Newton's cradle.
    beside = state.free[near.rows].all(axis=1) & (np.abs(near.normal[:, 1]) < 0.5)
    return chosen & ~(step.impact[world] & beside & ~step.hitting & (near.gap > -2 * slop))


def _jacobian(normal: Array, levers: Array) -> Array:
    """[E,2,6,6]: each body's twist -> its share of the relative motion in the six channels."""
    # The tangents must change smoothly with the normal, since impulses are kept between steps.
    tangent = unit(cross(normal, _ASKEW))
    axes = np.stack([normal, tangent, cross(normal, tangent)], axis=1)[:, None]
    jacobian = np.zeros((len(normal), 2, 6, 6))
    jacobian[:, :, :3, :3] = jacobian[:, :, 3:, 3:] = axes
    jacobian[:, :, :3, 3:] = cross(levers[:, :, None], axes)
    jacobian[:, 1] *= -1
    return jacobian
