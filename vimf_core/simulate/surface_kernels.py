"""Measures signed distances to a body's surface, in its own axes."""

import warp as wp
from warp import float64, vec3d

from .colliders import CYLINDER, GRID, GRID_CELLS, SLAB, SPHERE
from .state_kernels import FAR, HALF, ONE, TWO, ZERO, World

OVER_FACE = float64(0.995)
"""A point is over a face if the way to it has more than this cosine with the face's normal."""
ON_FACE = float64(1e-5)
"""Within this share of a mesh's radius, the way to a point is lost in rounding."""
SURELY_INSIDE = float64(0.25)
"""A ray confirms that a point is inside a mesh, if it is deeper than this share of the skin."""


@wp.func
def box_distance(offset: vec3d, half: vec3d) -> tuple[float64, vec3d]:
    """Returns the signed distance and the normal at an offset from a box's middle."""
    beyond = wp.abs(offset) - half
    deepest = wp.max(beyond)
    side = vec3d(wp.sign(offset[0]), wp.sign(offset[1]), wp.sign(offset[2]))
    if deepest > ZERO:
        outside = wp.max(beyond, vec3d())
        distance = wp.length(outside)
        return distance, wp.cw_mul(outside, side) * (ONE / distance)
    if beyond[0] == deepest:
        return deepest, vec3d(side[0], ZERO, ZERO)
    if beyond[1] == deepest:
        return deepest, vec3d(ZERO, side[1], ZERO)
    return deepest, vec3d(ZERO, ZERO, side[2])


@wp.func(inline=True)
def primitive_distance(world: World, body: int, point: vec3d) -> tuple[float64, vec3d]:
    """Returns the signed distance and the normal at a point. A mesh counts as its bounds.

    A cylinder is a box in (radius, height). So is a slab, with the distance from its polygon for
    a radius.
    """
    kind = world.colliders[body].kind
    half = world.colliders[body].half
    if kind == SPHERE:
        apart = wp.length(point)
        return apart - half[0], wp.where(apart > ZERO, point / apart, vec3d(ONE, ZERO, ZERO))
    if kind != CYLINDER and kind != SLAB:
        distance, normal = box_distance(point - world.colliders[body].centre, half)
        return distance, normal
    past, outward = float64(-FAR), vec3d(ONE, ZERO, ZERO)
    if kind == CYLINDER:
        radial = wp.sqrt(point[0] * point[0] + point[2] * point[2])
        past = radial - half[0]
        if radial > ZERO:
            outward = vec3d(point[0], ZERO, point[2]) * (ONE / radial)
    for index in range(world.colliders[body].first_side, world.colliders[body].last_side):
        side = world.sides[index]
        here = side[0] * point[0] + side[1] * point[2] - side[2]
        if here > past:
            past, outward = here, vec3d(side[0], ZERO, side[1])
    distance, normal = box_distance(vec3d(ZERO, point[1], ZERO), vec3d(-past, half[1], FAR))
    return distance, outward * normal[0] + vec3d(ZERO, normal[1], ZERO)


@wp.func(inline=False)
def first_face(
    world: World, body: int, start: vec3d, way: vec3d, limit: float64
) -> tuple[float64, vec3d]:
    """Returns after how many lengths of `way` a ray meets a mesh, and the face's normal.

    The normal is zero if it meets none within `limit` lengths.
    """
    mesh = world.colliders[body].mesh
    scale = ONE / world.colliders[body].radius
    reach = wp.length(way) * scale
    hit = wp.mesh_query_ray(
        mesh, wp.vec3(start * scale), wp.vec3(wp.normalize(way)), float(limit * reach)
    )
    if not hit.result:
        return limit, vec3d()
    return float64(hit.t) / reach, wp.normalize(vec3d(hit.normal))


@wp.func(inline=False)
def nearest_face(world: World, body: int, point: vec3d, within: float64) -> tuple[float64, vec3d]:
    """Returns the signed distance and the normal at a point, or `FAR` beyond `within` metres."""
    mesh = world.colliders[body].mesh
    radius = world.colliders[body].radius
    skin = world.colliders[body].skin
    scaled = point / radius
    found = wp.mesh_query_point_sign_normal(mesh, wp.vec3(scaled), float(within / radius))
    if not found.result:
        return FAR, vec3d()
    a = vec3d(wp.mesh_get_point(mesh, 3 * found.face))
    b = vec3d(wp.mesh_get_point(mesh, 3 * found.face + 1))
    c = vec3d(wp.mesh_get_point(mesh, 3 * found.face + 2))
    normal = wp.normalize(wp.cross(b - a, c - a))
    away = scaled - c - (a - c) * float64(found.u) - (b - c) * float64(found.v)
    apart, distance = wp.length(away), wp.dot(scaled - a, normal)
    if apart > ON_FACE and wp.abs(distance) < OVER_FACE * apart:
        distance = apart * float64(found.sign)
        normal = away / distance
    if distance * radius < -SURELY_INSIDE * skin:
        # A mesh may leak or cross itself. From inside, a ray leaves through the back of a face.
        _steps, facing = first_face(world, body, point, normal * radius, TWO)
        if wp.dot(facing, normal) <= ZERO:
            return -distance * radius, -normal
    return distance * radius, normal


@wp.func(inline=False)
def mesh_distance_range(world: World, body: int, point: vec3d) -> tuple[float64, float64]:
    """Returns quick bounds on the signed distance from a point to a mesh.

    They come from a grid over its bounds, in which each cell is measured when it is first needed.
    """
    half = world.colliders[body].half
    corner, cell = world.colliders[body].centre - half, half * (TWO / float64(GRID))
    index, middle = int(0), vec3d()
    for axis in range(3):
        place = wp.clamp(int((point[axis] - corner[axis]) / cell[axis]), 0, GRID - 1)
        middle[axis] = corner[axis] + (float64(place) + HALF) * cell[axis]
        index = index * GRID + place
    grid = wp.array(ptr=world.colliders[body].grid, shape=(GRID_CELLS,), dtype=wp.float32)
    if grid[index] == 0.0:
        distance, _normal = nearest_face(world, body, middle, TWO * wp.length(half))
        grid[index] = float(distance)
    off = wp.length(point - middle) + ON_FACE * world.colliders[body].radius
    return float64(grid[index]) - off, float64(grid[index]) + off


@wp.func(inline=False)
def mesh_distance(world: World, body: int, point: vec3d, within: float64) -> tuple[float64, vec3d]:
    """Returns the signed distance and the normal at a point, or `FAR` beyond `within` metres.

    Inside the mesh it looks deeper by the mesh's skin.
    """
    least, most = mesh_distance_range(world, body, point)
    if least > within:
        return FAR, vec3d()
    reach = wp.max(wp.min(most, within), wp.min(-least, within + world.colliders[body].skin))
    distance, normal = nearest_face(world, body, point, reach)
    return distance, normal
