"""Finds the direction in which two convex shapes lie furthest apart, or overlap least."""

import warp as wp
from warp import float64, mat33d, vec3d

from .colliders import BOX, CYLINDER, MESH
from .state_kernels import FAR, HALF, ONE, TWO, ZERO, World, record

TRIANGLE = -1
"""This kind of shape is one triangle of a mesh. The kind `MESH` is a whole convex one."""
GJK_ROUNDS = 16
PRECISION = float64(0.1)
"""Distances are found to this many slops."""
INSET_GROWTH, INSET_TRIES = float64(5.0), 3
"""Shapes that overlap are shrunk by this many times more, up to this often, until they do not."""


@record
class Convex:
    """A box, a sphere, a cylinder along its second axis, a hull or a triangle."""

    kind: int
    body: int
    half: vec3d
    position: vec3d
    axes: mat33d
    """The rows are its axes. A triangle's are its corners, and `half` is its normal."""


@wp.func(inline=False)
def furthest_corner(world: World, body: int, way: vec3d) -> vec3d:
    best, top = int(0), float64(-FAR)
    run = world.colliders[body].corners
    for index in range(run[0], run[1]):
        along = wp.dot(world.hull_corners[index], way)
        if along > top:
            best, top = index, along
    return world.hull_corners[best]


@wp.func(inline=True)
def support(world: World, shape: Convex, way: vec3d) -> vec3d:
    """Returns the point of a shape that lies furthest along a unit vector."""
    along, half = shape.axes * way, shape.half
    if shape.kind == TRIANGLE:
        return shape.axes[int(wp.argmax(along))]
    point = vec3d(wp.sign(along[0]), wp.sign(along[1]), wp.sign(along[2]))
    if shape.kind == CYLINDER:
        scale = ONE / wp.sqrt(along[0] * along[0] + along[2] * along[2] + ONE / FAR)
        point = vec3d(along[0] * scale, point[1], along[2] * scale)
    elif shape.kind == MESH:
        point = furthest_corner(world, shape.body, along)
    elif shape.kind != BOX:
        point = along
    return shape.position + wp.cw_mul(point, half) * shape.axes


@wp.func(inline=False)
def separation(world: World, a: Convex, b: Convex, normal: vec3d) -> float64:
    """Returns the gap between two shapes along a normal that points from `b` to `a`."""
    return wp.dot(normal, support(world, a, -normal) - support(world, b, normal))


@wp.func(inline=False)
def best_face(world: World, a: Convex, b: Convex) -> tuple[float64, vec3d]:
    """Returns the widest gap along the normal of a flat face of either shape, and that normal.

    A hull's many faces are left to GJK.
    """
    apart = a.position - b.position
    widest, best = float64(-FAR), wp.normalize(apart + vec3d(ZERO, ONE / FAR, ZERO))
    if b.kind == TRIANGLE:
        widest, best = separation(world, a, b, b.half), vec3d(b.half)
    for index in range(wp.where(b.kind == TRIANGLE, 3, 6)):
        kind = wp.where(index < 3, a.kind, b.kind)
        if kind == BOX or (kind == CYLINDER and index % 3 == 1):
            normal = wp.where(index < 3, a.axes[index % 3], b.axes[index % 3])
            normal *= wp.sign(wp.dot(normal, apart))
            gap = separation(world, a, b, normal)
            if gap > widest:
                widest, best = gap, normal
    return widest, best


@wp.func(inline=True)
def nearest_weights(new: vec3d, first: vec3d, second: vec3d) -> tuple[float64, vec3d]:
    """Returns a triangle's square distance from the origin, and its nearest point's weights.

    The edge without the corner `new` is left out, since GJK has seen it before.
    """
    u, v = first - new, second - new
    uu, uv, vv = wp.dot(u, u), wp.dot(u, v), wp.dot(v, v)
    along_u, along_v = -wp.dot(new, u), -wp.dot(new, v)
    area = uu * vv - uv * uv
    s, t = along_u * vv - along_v * uv, along_v * uu - along_u * uv
    if s > ZERO and t > ZERO and s + t < area and area > float64(1e-12) * uu * vv:
        s, t = s / area, t / area
    else:
        s = wp.clamp(along_u / (uu + ONE / FAR), ZERO, ONE)
        t = wp.clamp(along_v / (vv + ONE / FAR), ZERO, ONE)
        if s * (TWO * along_u - s * uu) > t * (TWO * along_v - t * vv):
            t = ZERO
        else:
            s = ZERO
    return wp.length_sq(new + u * s + v * t), vec3d(ONE - s - t, s, t)


@wp.func(inline=False)
def nearest_points(
    world: World, a: Convex, b: Convex, guess: vec3d, within: float64, error: float64
) -> mat33d:
    """Runs GJK (Gilbert, Johnson and Keerthi), until it is within `error` or beyond `within`.

    The rows are the normal, the nearest point of `a`, and in [2,0] the least that the gap can be.
    """
    normal, best, least, square = vec3d(guess), vec3d(guess), float64(-FAR), float64(FAR)
    simplex, on_a, nearest = mat33d(), mat33d(), vec3d()
    for number in range(GJK_ROUNDS):
        point = support(world, a, -normal)
        new = point - support(world, b, normal)
        if wp.dot(new, normal) > least:
            least, best = wp.dot(new, normal), normal
        if number == 0:
            simplex = wp.matrix_from_rows(new, new, new)
            on_a = wp.matrix_from_rows(point, point, point)
            nearest = point
        if least > within or wp.sqrt(square) - least < error:
            break
        dropped, weights = int(-1), vec3d()
        for corner in range(3):
            here, shares = nearest_weights(
                new, simplex[(corner + 1) % 3], simplex[(corner + 2) % 3]
            )
            if here < square:
                square, dropped, weights = here, corner, shares
        if dropped < 0:
            break
        first, second = (dropped + 1) % 3, (dropped + 2) % 3
        simplex = wp.matrix_from_rows(new, simplex[first], simplex[second])
        on_a = wp.matrix_from_rows(point, on_a[first], on_a[second])
        normal, nearest = wp.normalize(weights * simplex), weights * on_a
        if square < error * error:
            break
    return wp.matrix_from_rows(best, nearest, vec3d(least))


@wp.func
def shrunk(shape: Convex, inset: float64) -> Convex:
    if shape.kind == TRIANGLE:
        return shape
    half = wp.max(shape.half - vec3d(inset), shape.half * HALF)
    return Convex(shape.kind, shape.body, half, shape.position, shape.axes)


@wp.func(inline=False)
def closest_approach(
    world: World, a: Convex, b: Convex, margin: float64, slop: float64
) -> tuple[float64, vec3d, vec3d]:
    """Returns the signed gap, the normal from `b` to `a`, and the point of `a` that is deepest.

    A gap of over `margin` is only a lower bound.
    """
    gap, normal = best_face(world, a, b)
    if gap > margin:
        return gap, normal, vec3d()
    # GJK needs shapes that are apart, so it gets them a little smaller.
    inset, found = float64(TWO * slop), mat33d()
    for _number in range(INSET_TRIES):
        within = margin + TWO * TWO * inset
        found = nearest_points(
            world, shrunk(a, inset), shrunk(b, inset), normal, within, PRECISION * slop
        )
        if found[2, 0] > slop:
            break
        inset *= INSET_GROWTH
    wider = separation(world, a, b, found[0])
    if wider > gap + PRECISION * slop:
        gap, normal = wider, found[0]
    return gap, normal, found[1] + normal * wp.dot(normal, support(world, a, -normal) - found[1])
