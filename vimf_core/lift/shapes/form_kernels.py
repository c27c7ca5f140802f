"""The forms' support functions and faces."""

import warp as wp

from .forms import Family

kernel = wp.kernel(module="vimf_forms", enable_backward=False)

BALL, BOX, TUB, CAN, CONE, LOG, HULL = map(int, Family)


@wp.func
def signs(vector: wp.vec3) -> wp.vec3:
    """Unlike Warp's own, this keeps a zero."""
    return wp.vec3(
        float(vector[0] > 0.0) - float(vector[0] < 0.0),
        float(vector[1] > 0.0) - float(vector[1] < 0.0),
        float(vector[2] > 0.0) - float(vector[2] < 0.0),
    )


@wp.func
def unit_support(family: int, corners: wp.array[wp.vec3], way: wp.vec3) -> wp.vec3:
    """Returns the farthest point of a solid that is only stretched, at half sizes of 1."""
    if family == BALL:
        return wp.normalize(way)
    if family == BOX:
        return signs(way)
    if family == CAN:
        return wp.normalize(wp.vec3(way[0], 0.0, way[2])) + signs(wp.vec3(0.0, way[1], 0.0))
    if family == LOG:
        return wp.normalize(wp.vec3(0.0, way[1], way[2])) + signs(wp.vec3(way[0], 0.0, 0.0))
    best, most = int(0), float(-wp.inf)
    for corner in range(corners.shape[0]):
        if wp.dot(corners[corner], way) > most:
            best, most = corner, wp.dot(corners[corner], way)
    return corners[best]


@wp.func
def support(
    family: int, corners: wp.array[wp.vec3], half: wp.vec4, way: wp.vec3
) -> tuple[wp.vec3, wp.vec4]:
    """Returns the farthest point, and how its extent grows with the log of each half size."""
    sides = wp.vec3(half[0], half[1], half[2])
    if family == CONE:
        level, rise = wp.sqrt(way[0] * way[0] + way[2] * way[2]), way[1] * half[1]
        across = wp.vec3(way[0], 0.0, way[2]) / (level + 1e-12)
        up = wp.vec3(0.0, half[1], 0.0)
        if rise + level * half[3] > level * half[0] - rise:
            return across * half[3] + up, wp.vec4(0.0, rise, 0.0, level * half[3])
        return across * half[0] - up, wp.vec4(level * half[0], -rise, 0.0, 0.0)
    point, rounding = wp.vec3(), wp.vec3()
    if family == TUB:
        point, rounding = wp.cw_mul(signs(way), sides), (way - signs(way)) * half[3]
    else:
        point = wp.cw_mul(unit_support(family, corners, wp.cw_mul(way, sides)), sides)
    growth = wp.cw_mul(point, way)
    return point + rounding, wp.vec4(growth[0], growth[1], growth[2], wp.dot(rounding, way))


@wp.func
def face_count(family: int) -> int:
    return wp.where(family == BALL, 1, wp.where(family == LOG, 2, 3 + int(family == TUB)))


@wp.func
def face_normal(family: int, half: wp.vec4, eye: wp.vec3, point: wp.vec3, face: int) -> wp.vec3:
    """Returns the normal of one of the faces that a point which the `eye` sees may lie on."""
    sides, normal = wp.vec3(half[0], half[1], half[2]), wp.vec3()
    if family == BALL:
        normal = wp.cw_div(point, wp.cw_mul(sides, sides))
    elif family == CAN or family == CONE:  # noqa: SIM109 (Warp has no `in`.)
        # The bottom counts too, since it shows inside a cup.
        normal = wp.vec3(0.0, wp.where(face == 1, 1.0, -1.0), 0.0)
        if face == 0:
            slope = wp.vec3(0.0, (half[0] - half[3]) / (2.0 * half[1]), 0.0)
            normal = wp.normalize(wp.vec3(point[0], 0.0, point[2])) + slope
    elif family == LOG:
        end = wp.vec3(wp.sign(eye[0]), 0.0, 0.0)
        normal = wp.where(face == 0, wp.vec3(0.0, point[1], point[2]), end)
    elif face < 3:
        normal[face] = wp.sign(eye[face])
    else:
        past = wp.max(wp.abs(point) - sides + wp.vec3(half[3]), wp.vec3(0.0))
        top = wp.vec3(0.0, wp.sign(eye[1]), 0.0)
        normal = wp.where(wp.max(past) > 0.0, wp.cw_mul(past, signs(point)), top)
    return wp.normalize(normal)


@wp.func
def nearest_face(
    family: int, corners: wp.array[wp.vec3], half: wp.vec4, eye: wp.vec3, point: wp.vec3
) -> tuple[float, wp.vec3]:
    """Returns how far a point lies outside its nearest face, and that face's normal."""
    most, best = float(-wp.inf), wp.vec3()
    for face in range(face_count(family)):
        normal = face_normal(family, half, eye, point, face)
        farthest, _ = support(family, corners, half, normal)
        if wp.dot(normal, point - farthest) > most:
            most, best = wp.dot(normal, point - farthest), normal
    return most, best


@kernel
def support_points(
    family: int,
    corners: wp.array[wp.vec3],
    half: wp.vec4,
    directions: wp.array[wp.vec3],
    points: wp.array[wp.vec3],
) -> None:
    for i in range(directions.shape[0]):
        point, _ = support(family, corners, half, directions[i])
        points[i] = point


@kernel
def beyond(
    family: int,
    corners: wp.array[wp.vec3],
    half: wp.vec4,
    points: wp.array[wp.vec3],
    distances: wp.array[float],
) -> None:
    for i in range(points.shape[0]):
        distance, _ = nearest_face(family, corners, half, wp.vec3(1.0), points[i])
        distances[i] = distance
