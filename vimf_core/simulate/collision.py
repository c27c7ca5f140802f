"""Detects collisions: finds the particles near another body, and how they move against it."""

from dataclasses import dataclass

import numpy as np

from ..common import GRAVITY, Array, cross, dot, length, matvec, ranges, unit
from ..geometry.distance_fields import signed_distance
from .system import HULL_NORMALS, State, System, surface_spin

MAX_TURN = 0.1
"""A surface may turn by at most this many radians in one step."""
SWEEP_LENGTH, MAX_WALL_DEPTH = 1.5, 15
"""A wall counts within this many steps of travel, unless the particle is this many slops in it."""
SAME_WALL = 0.97
"""A wall whose normal has more than this cosine with the nearest one is the same wall."""
UPRIGHT_COSINE = 0.99999
"""A cylinder is upright if its axis has this cosine with the vertical."""


@dataclass(frozen=True, eq=False)
class Proximity:
    """Holds E particles that are each near the surface of another body, and so may become contacts.

    Attributes:
        rows: [E,2] state rows of the particle's body and of the other body.
        key: [E] the same in every step for one particle and one surface.
        gap: [E] signed distance, metres.
        normal: [E,3] out of the other body.
        levers: [E,2,3] from each body's centre to the point of contact, metres.
        closing_speed: [E] m/s at which the gap shrinks now.
        spin_acceleration: [E] m/s² at which the bodies' spin alone widens the gap.
        rim_speed: [N] m/s at which each body's spin moves its surface.
        horizon: [W] seconds, the longest step that each world's spins allow.
    """

    rows: Array
    key: Array
    gap: Array
    normal: Array
    levers: Array
    closing_speed: Array
    spin_acceleration: Array
    rim_speed: Array
    horizon: Array

    def closing_speed_at(self, system: System, state: State, twist: Array) -> Array:
        """Returns the closing speeds [E] in m/s, if the bodies had these twists [N,6]."""
        spin = _surface_spin(system, state.rotation, twist)
        moving = twist[self.rows, :3] + cross(spin[self.rows], self.levers)
        return dot(self.normal, moving[:, 1] - moving[:, 0])


def _surface_spin(system: System, rotation: Array, twist: Array) -> Array:
    return surface_spin(system, rotation, twist[:, 3:], np.arange(len(twist)))


def detect_collisions(system: System, state: State) -> Proximity:
    """Finds every particle that could meet another body within the next step."""
    spin = _surface_spin(system, state.rotation, state.twist)
    rim_speed = length(spin) * np.resize(system.free_radius, len(spin))
    velocity = state.twist[:, :3].copy()
    velocity[:, 1] -= GRAVITY * state.lag * (state.falling & state.awake)

    fastest = length(spin).reshape(-1, system.count).max(axis=1)
    horizon = np.minimum(system.longest_step, MAX_TURN / np.maximum(fastest, 1e-9))
    pairs, margin = _near_pairs(system, state, velocity, rim_speed, horizon)
    pair, particle, gap, normal, centre, inset = _near_particles(system, state, pairs, margin)
    rows = pairs[pair]
    to_centre = centre[:, None] - state.position[rows]
    spin_velocity = cross(spin[rows], to_centre)
    moving = velocity[rows] + spin_velocity
    relative = moving[:, 0] - moving[:, 1]
    key = 2 * (rows[:, 1] * len(system.particles.radii) + particle)
    if system.is_hollow.any():
        bare = system.particles.radii[particle] == 0
        which = np.flatnonzero(system.is_hollow[rows[:, 1] % system.count] & bare)
        travel = relative[which] * horizon[rows[which, 0] // system.count, None]
        new, ahead, facing = _swept_walls(
            system, state, rows[which], to_centre[which, 1], inset[which], travel, normal[which]
        )
        which = which[new]
        gap, normal = np.concatenate([gap, ahead]), np.concatenate([normal, facing])
        key = np.concatenate([key, key[which] + 1])
        rows, particle, to_centre, spin_velocity, relative = (
            np.concatenate([x, x[which]])
            for x in (rows, particle, to_centre, spin_velocity, relative)
        )
    levers = to_centre - (normal * system.particles.radii[particle, None])[:, None]
    centripetal = cross(spin[rows], spin_velocity)
    coriolis = 2 * cross(relative, spin[rows[:, 1]])
    spin_acceleration = dot(normal, centripetal[:, 0] - centripetal[:, 1] + coriolis)
    return Proximity(
        rows,
        key,
        gap,
        normal,
        levers,
        -dot(normal, relative),
        spin_acceleration,
        rim_speed,
        horizon,
    )


def _near_pairs(
    system: System, state: State, velocity: Array, rim_speed: Array, horizon: Array
) -> tuple[Array, Array]:
    """Runs the broad phase.

    It returns the state rows [P,2] of the pairs whose bounds are near, and the margin [P] in metres
    within which each may touch.
    """
    starts = np.arange(0, len(state.awake), system.count)
    rows = (starts[:, None, None] + system.pairs).reshape(-1, 2)
    rows = rows[state.awake[rows].any(axis=1)]
    first, second = rows.T
    own, other = (rows % system.count).T
    step = horizon[first // system.count]
    speed = length(velocity[first] - velocity[second]) + rim_speed[first] + rim_speed[second]
    margin = (speed + GRAVITY * system.longest_step) * step + system.slop[own, other]
    apart = length(state.position[first] - state.position[second]) - system.radius[other]
    apart = np.where(
        other == system.ground, state.position[first, 1] - state.position[second, 1], apart
    )
    near = apart - system.radius[own] < margin
    return rows[near], margin[near]


def _near_particles(system: System, state: State, pairs: Array, margin: Array) -> tuple[Array, ...]:
    """Runs the narrow phase.

    For each near particle it returns its pair, index and gap [E], and in world axes its normal,
    centre and offset to its probe [E,3].
    """
    first, second = pairs.T
    own, other = (pairs % system.count).T
    # Everything is measured in the other body's axes.
    to_other = state.rotation[second].swapaxes(1, 2)
    rotations = to_other @ _lowest_particle_first(state.rotation[first], system.is_cylinder[own])
    shifts = matvec(to_other, state.position[first] - state.position[second])

    def placed(points: Array, pair: Array) -> Array:
        return matvec(rotations.take(pair, 0), points) + shifts.take(pair, 0)

    counts = system.cluster_count[own, other]
    pair = np.repeat(np.arange(len(pairs)), counts)
    cluster = ranges(system.first_cluster[own, other], counts)
    bound = _rounded_box_distance(
        system, other[pair], placed(system.clusters.points[cluster], pair)
    )[0]
    close = bound < margin[pair] + system.clusters.radii[cluster]
    counts = system.cluster_size[cluster[close]]
    pair = np.repeat(pair[close], counts)
    particle = ranges(system.cluster_start[cluster[close]], counts)

    probe = placed(system.particles.probes.take(particle, 0), pair)
    point = placed(system.particles.points.take(particle, 0), pair)
    radius, target = system.particles.radii[particle], other[pair]
    distance, normal = _rounded_box_distance(system, target, probe)
    allowed = margin[pair] + radius
    if system.is_mesh[other].any():
        within = allowed + length(point - probe)
        refine = np.flatnonzero(system.is_mesh[target] & (distance < within))
        beyond = (probe[refine] @ HULL_NORMALS.T - system.support[target[refine]]).max(axis=1)
        distance[refine] = np.inf
        refine = refine[beyond < within[refine]]
        distance[refine], normal[refine] = signed_distance(
            system.surfaces, target[refine], probe[refine], within[refine]
        )
    distance += dot(normal, point - probe)
    if system.is_hollow[other].any():
        # In a crease, the particle may be deeper in another wall than in its probe's.
        creased = np.flatnonzero(system.is_hollow[target] & (distance < radius) & (radius == 0))
        depth, way_out = signed_distance(
            system.surfaces, target[creased], point[creased], allowed[creased]
        )
        deeper = depth < distance[creased] - system.slop[own[pair[creased]], target[creased]] / 2
        distance[creased[deeper]], normal[creased[deeper]] = depth[deeper], way_out[deeper]

    near = np.flatnonzero(distance < allowed)
    rows = second[pair[near]]
    to_world = state.rotation[rows]
    centre = matvec(to_world, point[near]) + state.position[rows]
    normal, inset = matvec(to_world, normal[near]), matvec(to_world, (probe - point)[near])
    return pair[near], particle[near], (distance - radius)[near], normal, centre, inset


def _swept_walls(
    system: System,
    state: State,
    rows: Array,
    point: Array,
    inset: Array,
    travel: Array,
    normal: Array,
) -> tuple[Array, Array, Array]:
    """Finds the walls of a hollow body that particles will run into, besides their nearest ones.

    A ray from its probe to where it is going finds that wall. The [E,3] arguments are in world
    axes, with `point` from the hollow body's centre. It returns which particles [A] have such a
    wall, their gaps [A] to it and its normals [A,3].
    """
    own, other = (rows % system.count).T
    slop, to_world = system.slop[own, other], state.rotation[rows[:, 1]]
    # The ray keeps a little off the nearest surface, which the particle may be touching.
    start, way = inset + 2 * normal * slop[:, None], travel - inset
    origins, directions = (matvec(to_world.swapaxes(1, 2), x) for x in (point + start, way))
    steps, facing = np.zeros(len(rows)), np.zeros((len(rows), 3))
    for body in np.unique(other):
        rays = other == body
        steps[rays], facing[rays] = system.surfaces[body].first_faces(
            origins[rays], directions[rays]
        )
    facing = matvec(to_world, facing)
    gap = -dot(facing, start + np.minimum(steps, 9)[:, None] * way)
    new = (
        (steps < SWEEP_LENGTH)
        & (gap > -MAX_WALL_DEPTH * slop)
        & (dot(facing, way) < 0)
        & (dot(facing, normal) < SAME_WALL)
    )
    return np.flatnonzero(new), gap[new], facing[new]


def _lowest_particle_first(rotation: Array, is_cylinder: Array) -> Array:
    """Turns tilted cylinders [P,3,3] about their axis so that a rim particle is lowest.

    A cylinder then rolls as a circle does, not as a polygon.
    """
    tilted = is_cylinder & (np.abs(rotation[:, 1, 1]) < UPRIGHT_COSINE)
    if tilted.any():
        axis = rotation[tilted, :, 1]
        down = unit(axis * axis[:, 1:2] - (0, 1, 0))
        rotation[tilted] = np.stack([down, axis, cross(down, axis)], axis=2)
    return rotation


def _rounded_box_distance(system: System, body: Array, points: Array) -> tuple[Array, Array]:
    """Returns signed distances [E] and normals [E,3] of points [E,3] in the axes of `body` [E].

    A sphere is a rounded box of no size, and a cylinder is a box in (radius, height). So is a
    slab, with the distance from its polygon for a radius.
    """
    local = points - system.box_centre[body]
    folded = np.abs(local)
    side = np.where(local < 0, -1.0, 1.0)
    round_ = system.is_cylinder[body] | system.is_slab[body]
    flat = local[round_, ::2]
    radial, outward = length(flat), unit(flat)
    if (slabs := system.is_slab[body[round_]]).any():
        sides = system.sides[body[round_][slabs]]
        past = matvec(sides[..., :2], flat[slabs]) - sides[..., 2]
        radial[slabs] = past.max(axis=1)
        outward[slabs] = sides[np.arange(len(sides)), past.argmax(axis=1), :2]
    folded[round_, 0], folded[round_, 2] = radial, -np.inf
    beyond = folded - system.half[body]
    outside = np.maximum(beyond, 0)
    deepest = beyond.max(axis=1)
    normal = np.where(deepest[:, None] > 0, unit(outside), np.eye(3)[beyond.argmax(axis=1)])
    normal[round_, 2] = normal[round_, 0]
    side[round_, ::2] = outward
    return length(outside) + np.minimum(deepest, 0) - system.rounding[body], normal * side
