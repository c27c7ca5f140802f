"""Keeps a few contact points for a pair of bodies, and uses them again while the pair lies still.

Two boxes or cylinders always have such a manifold, and so has every pair in a pile. Other pairs
without a sphere have one while they hardly move against each other, or if one is the ground.
"""

import warp as wp
from warp import float64, mat33d, spatial_vectord, vec3d

from .clipping_kernels import convex_of, touch_convex, touch_triangles
from .colliders import CYLINDER, GROUND, MAX_POINTS, MESH, SPHERE
from .collision_kernels import add_near, box_gap, find_near
from .state_kernels import FAR, ZERO, Anchor, Manifold, World

SPARE = 0
"""This manifold belongs to no pair. New points wait in it."""
POINTS = 4
"""A manifold has at most this many points, unless one of its bodies is a mesh or a cylinder."""
REUSE = float64(3.0)
"""A manifold is made anew once its bodies have moved against each other by this many slops."""
SAME_POINT = float64(5.0)
"""Points within this many slops of each other count as one."""
GAP_SCALE = float64(10.0)
"""A point whose gap is this many slops wider than the least must be twice as far to be chosen."""


@wp.func
def relative_pose(world: World, own: int, other: int) -> tuple[mat33d, vec3d]:
    axes = wp.transpose(world.bodies[other].rotation)
    shift = world.bodies[own].position - world.bodies[other].position
    return axes * world.bodies[own].rotation, axes * shift


@wp.func
def still_holds(world: World, index: int, own: int, other: int, margin: float64) -> bool:
    """Tells whether a manifold has all the points that may be within `margin` metres now."""
    rotation, shift = relative_pose(world, own, other)
    turn = rotation - world.manifolds[index].rotation
    way = shift - world.manifolds[index].shift
    moved = wp.length(way) + wp.sqrt(wp.ddot(turn, turn)) * world.colliders[own].radius
    if world.colliders[other].kind == GROUND:
        moved = wp.abs(way[1]) + wp.length(turn[1]) * world.colliders[own].radius
    return moved < wp.min(world.manifolds[index].reuse, world.manifolds[index].margin - margin)


@wp.func
def recall_points(world: World, pair: int, index: int, own: int, other: int) -> None:
    offset = world.bodies[own].position - world.bodies[other].position
    for place in range(world.manifolds[index].count):
        anchor = world.anchors[index, place]
        point = offset + world.bodies[own].rotation * anchor.point
        normal = world.bodies[other].rotation * anchor.normal
        gap = wp.dot(normal, point) - anchor.height
        add_near(world, pair, own, other, place, point, ZERO, gap, normal)


@wp.func
def swap_near(world: World, first: int, second: int) -> None:
    near = world.near[first]
    world.near[first] = world.near[second]
    world.near[second] = near


@wp.func
def deepest_first(world: World, first: int) -> None:
    deepest = int(first)
    for index in range(first + 1, world.step[0].near):
        if world.near[index].gap < world.near[deepest].gap:
            deepest = index
    swap_near(world, first, deepest)


@wp.func(inline=True)
def seen_from(world: World, pair: int, own: int, index: int) -> tuple[vec3d, vec3d, vec3d]:
    """Returns a near point's levers on `own` and on the other body, and its push's way on `own`."""
    near = world.near[index]
    if own == world.pairs[pair].a:
        return near.lever_a, near.lever_b, near.normal
    return near.lever_b, near.lever_a, -near.normal


@wp.func(inline=False)
def smooth_seams(world: World, pair: int, own: int, other: int, first: int) -> None:
    """Gives the deepest point's normal to those that lie on its plane or behind it.

    Else a body would stumble over the edges between a mesh's triangles.
    """
    last = world.step[0].near
    _lever, deepest, normal = seen_from(world, pair, own, first)
    plane = wp.dot(deepest, normal) - world.near[first].gap
    for index in range(first + 1, last):
        _own_lever, point, facing = seen_from(world, pair, own, index)
        surface = wp.dot(point - facing * world.near[index].gap, normal)
        if surface < plane + world.pairs[pair].slop and wp.dot(facing, normal) > ZERO:
            world.step[0].near = index
            gap = wp.max(wp.dot(point, normal) - surface, world.near[index].gap)
            add_near(world, pair, own, other, 0, point, ZERO, gap, normal)
    world.step[0].near = last


@wp.func(inline=False)
def thin_out(world: World, first: int, most: int, slop: float64) -> None:
    """Keeps the first near point, and then those that are deep and far from the ones kept."""
    kept = int(first + 1)
    while kept < wp.min(first + most, world.step[0].near):
        best, top = int(-1), float64(ZERO)
        for index in range(kept, world.step[0].near):
            apart = float64(FAR)
            for chosen in range(first, kept):
                way = world.near[index].lever_a - world.near[chosen].lever_a
                apart = wp.min(apart, wp.length_sq(way))
            wider = world.near[index].gap - world.near[first].gap + GAP_SCALE * slop
            if apart > SAME_POINT * SAME_POINT * slop * slop and apart > top * wider * wider:
                best, top = index, apart / (wider * wider)
        if best < 0:
            break
        swap_near(world, kept, best)
        kept += 1
    world.step[0].near = kept


@wp.func(inline=False)
def store_points(world: World, pair: int, index: int, own: int, other: int, first: int) -> None:
    """Makes the near points from `first` on a manifold's. Each inherits the nearest force."""
    count = world.step[0].near - first
    rotation = world.bodies[own].rotation
    taken = int(0)
    for place in range(count):
        own_lever, other_lever, normal = seen_from(world, pair, own, first + place)
        point = own_lever * rotation
        height = wp.dot(normal, other_lever) - world.near[first + place].gap
        anchor = Anchor(point, normal * world.bodies[other].rotation, height, spatial_vectord())
        follows, nearest = int(MAX_POINTS), float64(FAR)
        for old in range(world.manifolds[index].count):
            apart = wp.length_sq(world.anchors[index, old].point - point)
            if (taken >> old) & 1 == 0 and apart < nearest:
                follows, nearest = old, apart
                anchor.force = world.anchors[index, old].force
        taken |= 1 << follows
        world.anchors[SPARE, place] = anchor
        world.near[first + place].own = own
        world.near[first + place].feature = place
        world.near[first + place].other = other
    for place in range(count):
        world.anchors[index, place] = world.anchors[SPARE, place]


@wp.func
def have_edges(world: World, a: int, b: int) -> bool:
    """Tells whether both bodies are boxes or cylinders."""
    first = world.colliders[a].kind
    second = world.colliders[b].kind
    return wp.max(first, second) < MESH and first != SPHERE and second != SPHERE


@wp.func
def meets_pile(world: World, pair: int) -> bool:
    return world.step[0].pile or world.bodies[world.pairs[pair].b].in_pile


@wp.func
def has_manifold(world: World, pair: int, travel: float64) -> bool:
    """Tells whether a few points serve a pair whose surfaces pass by `travel` metres in a step."""
    a = world.pairs[pair].a
    b = world.pairs[pair].b
    if world.particles_only:
        return False
    if meets_pile(world, pair) or have_edges(world, a, b):
        return True
    if world.colliders[a].kind == SPHERE or world.colliders[b].kind == SPHERE:
        return False
    return world.colliders[b].kind == GROUND or travel < REUSE * world.pairs[pair].slop


@wp.func
def is_convex(world: World, body: int) -> bool:
    """Tells whether a body is a primitive, or a mesh with a hull."""
    faces = world.colliders[body].faces
    return world.colliders[body].kind < MESH or faces[1] > faces[0]


@wp.func
def most_points(world: World, body: int) -> int:
    kind = world.colliders[body].kind
    return wp.where(kind == MESH or kind == CYLINDER, MAX_POINTS, POINTS)  # noqa: SIM109


@wp.func(inline=False)
def find_points(
    world: World, pair: int, own: int, other: int, margin: float64, horizon: float64
) -> None:
    """Notes the few points that matter, of those at which two bodies are within `margin`."""
    first = world.step[0].near
    clips_meshes = meets_pile(world, pair) and is_convex(world, own)
    on_triangles = clips_meshes and not is_convex(world, other)
    on_triangles = on_triangles and world.colliders[other].kind == MESH
    with_hull = world.colliders[own].kind == MESH or world.colliders[other].kind == MESH
    with_hull = with_hull and clips_meshes and is_convex(world, other)
    if on_triangles:
        touch_triangles(world, pair, own, other, margin)
    elif with_hull or have_edges(world, own, other):
        origin = world.bodies[other].position
        a, b = convex_of(world, own, origin), convex_of(world, other, origin)
        touch_convex(world, pair, own, other, a, b, margin)
    else:
        find_near(world, pair, own, other, margin, horizon)
        find_near(world, pair, other, own, margin, horizon)
    if world.step[0].near > first:
        deepest_first(world, first)
        if on_triangles:
            smooth_seams(world, pair, own, other, first)
        most = wp.max(most_points(world, own), most_points(world, other))
        thin_out(world, first, most, world.pairs[pair].slop)


@wp.func(inline=False)
def find_manifold(world: World, pair: int, margin: float64, horizon: float64) -> None:
    """Notes the points of a pair's manifold as near. They are held by the smaller body."""
    own = wp.min(world.pairs[pair].a, world.pairs[pair].b)
    other = wp.max(world.pairs[pair].a, world.pairs[pair].b)
    if world.colliders[other].radius < world.colliders[own].radius:
        other = own
        own = world.pairs[pair].a + world.pairs[pair].b - other
    index = world.manifold_of[own, other]
    world.pairs[pair].manifold = index
    if index != SPARE and still_holds(world, index, own, other, margin):
        recall_points(world, pair, index, own, other)
        return
    if box_gap(world, own, other) > margin or box_gap(world, other, own) > margin:
        world.manifolds[index].count = 0
        world.manifolds[index].reuse = ZERO
        return
    if index == SPARE:
        index = world.step[0].manifolds + 1
        if index == world.manifolds.shape[0]:
            world.step[0].overflowed = True
            return
        world.step[0].manifolds = index
        world.manifold_of[own, other] = index
        world.pairs[pair].manifold = index
        world.manifolds[index].count = 0
    first = world.step[0].near
    reuse = REUSE * world.pairs[pair].slop
    find_points(world, pair, own, other, margin + reuse, horizon)
    store_points(world, pair, index, own, other, first)
    rotation, shift = relative_pose(world, own, other)
    count = world.step[0].near - first
    world.manifolds[index] = Manifold(count, rotation, shift, margin + reuse, reuse)
