"""The narrow phase: finds a body's particles near another body, and how they move against it."""

import warp as wp
from warp import float64, mat33d, vec3d

from .colliders import CYLINDER, MESH, SLAB, SPHERE
from .state_kernels import HALF, ONE, TWO, ZERO, Near, World, record
from .surface_kernels import first_face, mesh_distance, mesh_distance_range, primitive_distance
from .system import MAX_MASS_RATIO

SWEEP_LENGTH, MAX_WALL_DEPTH = float64(1.5), float64(15.0)
"""A wall counts within this many steps of travel, unless the particle is this many slops in it."""
SAME_WALL = float64(0.97)
"""A wall whose normal has more than this cosine with the nearest one is the same wall."""
SAME_FACE = float64(1.0 - 1e-9)
"""Particles lie on one flat face if their normals have this cosine."""
UPRIGHT_COSINE = float64(0.99999)
"""A cylinder is upright if its axis has this cosine with the vertical."""


@record
class Approach:
    """One body's particles, on their way to the surface of the other body of a pair."""

    own: int
    other: int
    sign: float64
    """This is 1 if `own` is the pair's body `a`, else -1."""
    rotation: mat33d
    shift: vec3d
    """These take a particle into the other body's axes."""
    facing: vec3d
    offset: float64
    """In the particles' own axes, a plane that has all of the other body behind it."""
    margin: float64
    """A particle within this many metres may touch in the step."""
    slop: float64
    horizon: float64


@wp.func
def lowest_particle_first(rotation: mat33d) -> mat33d:
    """Turns a tilted cylinder about its axis so that a rim particle is lowest.

    A cylinder then rolls as a circle does, not as a polygon.
    """
    axis = vec3d(rotation[0, 1], rotation[1, 1], rotation[2, 1])
    if wp.abs(axis[1]) >= UPRIGHT_COSINE:
        return rotation
    down = wp.normalize(axis * axis[1] - vec3d(ZERO, ONE, ZERO))
    return wp.matrix_from_cols(down, axis, wp.cross(down, axis))


@wp.func(inline=True)
def add_near(
    world: World,
    way: wp.ref[Approach],
    feature: int,
    point: vec3d,
    radius: float64,
    gap: float64,
    outward: vec3d,
) -> vec3d:
    """Notes a near particle, given in the other body's axes. Returns its velocity against that."""
    to_world = world.bodies[way.other].rotation
    normal, from_other = to_world * outward, to_world * point
    from_own = from_other + world.bodies[way.other].position - world.bodies[way.own].position
    own_spin = world.bodies[way.own].surface_spin
    other_spin = world.bodies[way.other].surface_spin
    own_swing, other_swing = wp.cross(own_spin, from_own), wp.cross(other_spin, from_other)
    relative = world.bodies[way.own].velocity - world.bodies[way.other].velocity
    relative += own_swing - other_swing
    centripetal = wp.cross(own_spin, own_swing) - wp.cross(other_spin, other_swing)
    coriolis = wp.cross(relative, other_spin) * TWO
    count = world.step[0].near
    if count == world.near.shape[0]:
        world.step[0].overflowed = True
        return relative
    world.step[0].near = count + 1
    world.near[count] = Near(
        way.own,
        way.other,
        feature,
        False,
        False,
        gap,
        normal * way.sign,
        wp.where(way.sign > ZERO, from_own, from_other) - normal * radius,
        wp.where(way.sign > ZERO, from_other, from_own) - normal * radius,
        -wp.dot(normal, relative),
        wp.dot(normal, centripetal + coriolis),
    )
    return relative


@wp.func(inline=False)
def touch_mesh(
    world: World, way: wp.ref[Approach], index: int, point: vec3d, probe: vec3d, radius: float64
) -> None:
    """Notes a particle if it is near a mesh, and any other wall of it that it will run into."""
    allowed, inset = way.margin + radius, probe - point
    distance, normal = mesh_distance(world, way.other, probe, allowed + wp.length(inset))
    in_hollow = world.colliders[way.other].hollow and radius == ZERO
    may_be_inside = in_hollow and distance < wp.length(inset) + way.slop
    distance -= wp.dot(normal, inset)
    if may_be_inside:
        # In a crease, the particle may be deeper in another wall than in its probe's.
        depth, way_out = mesh_distance(world, way.other, point, way.slop)
        if depth < distance - HALF * way.slop:
            distance, normal = depth, way_out
    if distance >= allowed:
        return
    relative = add_near(world, way, 2 * index, point, radius, distance - radius, normal)
    if in_hollow:
        # The ray keeps a little off the nearest surface, which the particle may be touching.
        start = inset + normal * (TWO * way.slop)
        ahead = relative * world.bodies[way.other].rotation * way.horizon - inset
        steps, facing = first_face(world, way.other, point + start, ahead, SWEEP_LENGTH)
        gap = -wp.dot(facing, start + ahead * steps)
        another = wp.dot(facing, ahead) < ZERO and wp.dot(facing, normal) < SAME_WALL
        if another and gap > -MAX_WALL_DEPTH * way.slop:
            add_near(world, way, 2 * index + 1, point, radius, gap, facing)


@wp.func
def is_clear(way: wp.ref[Approach], point: vec3d, radius: float64) -> bool:
    """Tells quickly that a ball in the particles' axes is too far away to touch."""
    return wp.dot(way.facing, point) + way.offset - radius > way.margin


@wp.func(inline=True)
def primitive_gap(world: World, way: wp.ref[Approach], index: int) -> tuple[float64, vec3d]:
    """Returns a particle's gap to the other body, by the normal at its probe, and that normal."""
    particle = world.particles[index]
    probe = way.rotation * particle.probe + way.shift
    distance, normal = primitive_distance(world, way.other, probe)
    outward = wp.dot(normal * way.rotation, particle.point - particle.probe)
    return distance + outward - particle.radius, normal


@wp.func(inline=False)
def touch(world: World, way: wp.ref[Approach], index: int, gap: float64, normal: vec3d) -> None:
    """Notes a particle, if it is near. To `gap` and `normal`, a mesh is only its bounds."""
    if gap >= way.margin:
        return
    particle = world.particles[index]
    point = way.rotation * particle.point + way.shift
    if world.colliders[way.other].kind == MESH:
        probe = way.rotation * particle.probe + way.shift
        touch_mesh(world, way, index, point, probe, particle.radius)
    else:
        add_near(world, way, 2 * index, point, particle.radius, gap, normal)


@wp.func
def touch_cluster(world: World, way: wp.ref[Approach], first: int, last: int) -> None:
    for index in range(first, last):
        if not is_clear(way, world.particles[index].point, world.particles[index].radius):
            gap, normal = primitive_gap(world, way, index)
            touch(world, way, index, gap, normal)


@wp.func
def is_squeezable(world: World, own: int, other: int) -> bool:
    """Tells whether a body is so much lighter than another that it needs all its particles.

    On a few contacts, the rounds do not settle for a card under a heavy block.
    """
    return world.colliders[own].mass * float64(MAX_MASS_RATIO) < world.colliders[other].mass


@wp.func
def touch_edge(world: World, way: wp.ref[Approach], first: int, last: int) -> None:
    """Of the particles that an edge has over one flat face, only the two outermost are needed."""
    if is_squeezable(world, way.own, way.other):
        touch_cluster(world, way, first + 1, last - 1)
        return
    end = world.particles[last - 1].point
    if is_clear(way, world.particles[first].point, ZERO) and is_clear(way, end, ZERO):
        return
    gap, normal = primitive_gap(world, way, first)
    _end_gap, end_normal = primitive_gap(world, way, last - 1)
    begins_face = bool(False)
    for index in range(first, last - 1):
        if wp.dot(normal, end_normal) > SAME_FACE:
            if begins_face:
                touch(world, way, index, gap, normal)
            return
        next_gap, next_normal = primitive_gap(world, way, index + 1)
        ends_face = wp.dot(normal, next_normal) <= SAME_FACE
        if index > first and (begins_face or ends_face):
            touch(world, way, index, gap, normal)
        gap = next_gap
        normal = next_normal
        begins_face = ends_face


@wp.func(inline=False)
def find_near(
    world: World, pair: int, own: int, other: int, margin: float64, horizon: float64
) -> None:
    """Notes the particles of `own` that are within `margin` metres of `other`."""
    own_kind = world.colliders[own].kind
    kind = world.colliders[other].kind
    # Where a sphere's one particle is exact, the reverse adds nothing.
    if kind == SPHERE and own_kind != MESH and not (own_kind == SPHERE and own < other):
        return
    rotation = world.bodies[own].rotation
    to_other = wp.transpose(world.bodies[other].rotation)
    if own_kind == CYLINDER:
        rotation = lowest_particle_first(rotation)
    shift = to_other * (world.bodies[own].position - world.bodies[other].position)
    offset, facing = primitive_distance(world, other, shift)
    way = Approach(
        own,
        other,
        wp.where(own == world.pairs[pair].a, ONE, -ONE),
        to_other * rotation,
        shift,
        facing * to_other * rotation,
        offset,
        margin,
        world.pairs[pair].slop,
        horizon,
    )
    which = wp.where(kind >= SLAB, 2, wp.where(kind == MESH, 1, 0))
    first = world.colliders[own].first_cluster
    last = world.colliders[own].last_cluster
    for index in range(first[which], last[which]):
        cluster = world.clusters[index]
        if is_clear(way, cluster.centre, cluster.radius):
            continue
        if cluster.is_edge:
            touch_edge(world, way, cluster.first, cluster.last)
            continue
        centre, within = way.rotation * cluster.centre + way.shift, margin + cluster.radius
        distance, _normal = primitive_distance(world, other, centre)
        if distance < within and kind == MESH:
            distance, _most = mesh_distance_range(world, other, centre)
        if distance < within:
            touch_cluster(world, way, cluster.first, cluster.last)
