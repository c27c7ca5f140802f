"""Finds where a convex body touches another, or a mesh's triangles, by clipping face to face.

This needs no particles, so two edges cannot cross unnoticed. Points are in world axes, from the
centre of the other body.
"""

import warp as wp
from warp import float64, vec3d

from .colliders import CYLINDER, MESH, SPHERE
from .collision_kernels import UPRIGHT_COSINE, add_near
from .convex_kernels import TRIANGLE, Convex, closest_approach, separation
from .state_kernels import FAR, HALF, ONE, TWO, ZERO, World
from .surface_kernels import mesh_distance_range

ROOT_HALF = float64(0.5**0.5)
SIDE_WIDTH = float64(0.05)
"""A cylinder's side clips as a strip that is this share of its diameter wide."""
REFERENCE = 2
"""The row of `world.corners` with the face that clips. The other rows take turns to be clipped."""


@wp.func
def convex_of(world: World, body: int, origin: vec3d) -> Convex:
    rotation = world.bodies[body].rotation
    kind = world.colliders[body].kind
    half = wp.where(kind == MESH, vec3d(world.colliders[body].radius), world.colliders[body].half)
    return Convex(kind, body, half, world.bodies[body].position - origin, wp.transpose(rotation))


@wp.func(inline=False)
def facing_face(world: World, body: int, way: vec3d) -> int:
    """Returns the face of a hull that looks most along a direction in its axes."""
    run = world.colliders[body].faces
    best = int(run[0])
    for face in range(run[0] + 1, run[1]):
        if wp.dot(world.faces[face].normal - world.faces[best].normal, way) > ZERO:
            best = face
    return best


@wp.func
def flatness(world: World, shape: Convex, way: vec3d) -> float64:
    """Returns the cosine between a direction and the flat face that looks most along it."""
    if shape.kind == TRIANGLE:
        return wp.dot(shape.half, way)
    along = shape.axes * way
    if shape.kind == MESH:
        return wp.dot(world.faces[facing_face(world, shape.body, along)].normal, along)
    along = wp.abs(along)
    return wp.where(shape.kind == CYLINDER, along[1], wp.max(along))


@wp.func(inline=False)
def write_face(world: World, row: int, shape: Convex, way: vec3d) -> int:
    """Writes the corners of the face that looks most along a direction, and returns their count."""
    if shape.kind == TRIANGLE:
        for corner in range(3):
            world.corners[row, corner] = shape.axes[corner]
        return 3
    along = shape.axes * way
    if shape.kind == MESH:
        run = world.faces[facing_face(world, shape.body, along)].corners
        for corner in range(run[1] - run[0]):
            offset = world.hull_corners[run[0] + corner] * shape.half[0]
            world.corners[row, corner] = shape.position + offset * shape.axes
        return run[1] - run[0]
    axis = wp.where(shape.kind == CYLINDER, 1, int(wp.argmax(wp.abs(along))))
    outward = shape.axes[axis] * (shape.half[axis] * wp.sign(along[axis]))
    u = shape.axes[(axis + 1) % 3] * shape.half[(axis + 1) % 3]
    v = shape.axes[(axis + 2) % 3] * shape.half[(axis + 2) % 3]
    if shape.kind == CYLINDER:
        if wp.abs(along[1]) < UPRIGHT_COSINE:
            u = wp.normalize(way - shape.axes[1] * along[1]) * shape.half[0]
            v = wp.cross(shape.axes[1], u)
        if wp.abs(along[1]) > ROOT_HALF:
            for corner in range(8):
                world.corners[row, corner] = shape.position + outward + u
                turned = (u + v) * ROOT_HALF
                v = (v - u) * ROOT_HALF
                u = turned
            return 8
        length = outward
        outward = u
        u = length
        v *= wp.where(row == REFERENCE, SIDE_WIDTH, ZERO)
    world.corners[row, 0] = shape.position + outward + u + v
    world.corners[row, 1] = shape.position + outward - u + v
    world.corners[row, 2] = shape.position + outward - u - v
    world.corners[row, 3] = shape.position + outward + u - v
    return 4


@wp.func
def clip(world: World, row: int, count: int, inward: vec3d, offset: float64) -> int:
    """Writes the part of a polygon that is inside a plane to the other row (Sutherland-Hodgman)."""
    kept = int(0)
    last = vec3d(world.corners[row, wp.max(count - 1, 0)])
    was = float64(wp.dot(last, inward) - offset)
    for corner in range(count):
        point = world.corners[row, corner]
        inside = wp.dot(point, inward) - offset
        if (inside < ZERO) != (was < ZERO):
            world.corners[1 - row, kept] = wp.lerp(last, point, was / (was - inside))
            kept += 1
        if inside >= ZERO:
            world.corners[1 - row, kept] = point
            kept += 1
        last = point
        was = inside
    return wp.min(kept, world.corners.shape[1] // 2)


@wp.func(inline=False)
def touch_convex(
    world: World, pair: int, own: int, other: int, a: Convex, b: Convex, margin: float64
) -> None:
    """Notes the corners of the patch in which `a`, of the body `own`, is near `b`."""
    slop = world.pairs[pair].slop
    gap, normal, deepest = closest_approach(world, a, b, margin, slop)
    if gap > margin:
        return
    least = float64(FAR)
    if a.kind != SPHERE and b.kind != SPHERE:
        on_a = flatness(world, a, -normal) > flatness(world, b, normal)
        way = wp.where(on_a, -normal, normal)
        sides = write_face(world, REFERENCE, wp.where(on_a, a, b), way)
        count = write_face(world, 0, wp.where(on_a, b, a), -way)
        start = world.corners[REFERENCE, 0]
        third = world.corners[REFERENCE, sides // 3] - start
        facing = wp.cross(third, world.corners[REFERENCE, 2 * sides // 3] - start)
        winding = wp.dot(facing, way)
        for side in range(sides):
            corner = world.corners[REFERENCE, side]
            edge = world.corners[REFERENCE, (side + 1) % sides] - corner
            inward = wp.cross(way, edge) * wp.sign(winding)
            count = clip(world, side % 2, count, inward, wp.dot(inward, corner))
        for index in range(wp.where(winding == ZERO, 0, count)):
            point = world.corners[sides % 2, index]
            height = wp.max(wp.dot(point - start, facing) / winding, gap)
            if height < margin:
                least = wp.min(least, height)
                point -= way * wp.where(on_a, height, ZERO)
                add_near(world, pair, own, other, 0, point, ZERO, height, normal)
    if least > gap + HALF * slop:
        add_near(world, pair, own, other, 0, deepest, ZERO, gap, normal)


@wp.func(inline=False)
def touch_triangles(world: World, pair: int, own: int, other: int, margin: float64) -> None:
    """Notes where a convex body `own` is near the triangles of a mesh `other` that face it."""
    a = convex_of(world, own, world.bodies[other].position)
    rotation = world.bodies[other].rotation
    centre, reach = a.position * rotation, world.colliders[own].radius + margin
    least, _most = mesh_distance_range(world, other, centre)
    if least > reach:
        return
    mesh = world.colliders[other].mesh
    scale = world.colliders[other].radius
    low, high = wp.vec3((centre - vec3d(reach)) / scale), wp.vec3((centre + vec3d(reach)) / scale)
    for face in wp.mesh_query_aabb(mesh, low, high):
        p = rotation * vec3d(wp.mesh_get_point(mesh, 3 * face)) * scale
        q = rotation * vec3d(wp.mesh_get_point(mesh, 3 * face + 1)) * scale
        r = rotation * vec3d(wp.mesh_get_point(mesh, 3 * face + 2)) * scale
        normal = wp.normalize(wp.cross(q - p, r - p))
        b = Convex(TRIANGLE, other, normal, (p + q + r) / (ONE + TWO), wp.matrix_from_rows(p, q, r))
        if wp.dot(a.position - p, normal) > ZERO and separation(world, a, b, normal) < margin:
            touch_convex(world, pair, own, other, a, b, margin)
