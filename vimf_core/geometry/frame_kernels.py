"""The rasteriser behind `Frame`.

A vertex is held as (x·w, y·w, w), where x and y are its pixel and w its depth. The ray through a
pixel is then (x, y, 1), and its weights in a triangle are its products with the cross products of
the corners (Olano and Greer, 1997). That needs no clipping of what is partly behind the camera.
"""

import warp as wp
from warp import float64

kernel = wp.kernel(module="vimf_frame", enable_backward=False)

FAR_OFF = wp.constant(30_000.0)
"""Pixels. What passes beside the camera gets no further off screen than this."""
ON_EDGE = wp.constant(1e-6)
"""A pixel's centre that is this many pixels outside a triangle is inside, so that none cracks."""
WIDE = wp.constant(8)
"""Up to this many squares in a row, it is quicker to try all of a triangle's box."""


@wp.func
def pixel_of(vertex: wp.vec3d) -> wp.vec2:
    x, y = float(vertex[0] / vertex[2]), float(vertex[1] / vertex[2])
    return wp.vec2(wp.clamp(x, -FAR_OFF, FAR_OFF), wp.clamp(y, -FAR_OFF, FAR_OFF))


@wp.func
def area(first: wp.vec2d, second: wp.vec2d) -> float64:
    """Returns the signed area of the parallelogram between two vectors."""
    return first[0] * second[1] - first[1] * second[0]


@wp.func
def edge_planes(a: wp.vec3d, b: wp.vec3d, c: wp.vec3d) -> wp.mat33d:
    """Returns the matrix that takes a pixel's ray to its barycentric weights over its depth."""
    first = wp.cross(b, c)
    scale = float64(1.0) / wp.dot(a, first)
    return wp.matrix_from_rows(first, wp.cross(c, a), wp.cross(a, b)) * scale


@wp.func
def ray_weights(a: wp.vec3d, b: wp.vec3d, c: wp.vec3d, pixel: wp.vec2) -> wp.vec3:
    """Returns the barycentric weights of the point of a triangle that a pixel shows."""
    ray = wp.vec2d(pixel)
    p, q = wp.vec2d(a[0], a[1]) - ray * a[2], wp.vec2d(b[0], b[1]) - ray * b[2]
    r = wp.vec2d(c[0], c[1]) - ray * c[2]
    areas = wp.vec3d(area(q, r), area(r, p), area(p, q))
    return wp.vec3(areas * (float64(1.0) / (areas[0] + areas[1] + areas[2])))


@wp.func
def covered_box(
    face: wp.vec3i, seen: wp.array[wp.vec3d], pixels: wp.array[wp.vec2], front: float
) -> wp.vec4:
    """Returns the left, top, right and bottom of a triangle, which are empty if it cannot show.

    `front` is the sign of a front face's area on screen, or 0 if back faces show too.
    """
    nothing = wp.vec4(FAR_OFF, FAR_OFF, -FAR_OFF, -FAR_OFF)
    a, b, c = seen[face[0]], seen[face[1]], seen[face[2]]
    volume = wp.dot(a, wp.cross(b, c))
    if volume == float64(0.0) or volume * float64(front) < float64(0.0):
        return nothing
    if wp.min(a[2], wp.min(b[2], c[2])) <= float64(0.0):
        return wp.where(wp.max(a[2], wp.max(b[2], c[2])) <= float64(0.0), nothing, -nothing)
    p, q, r = pixels[face[0]], pixels[face[1]], pixels[face[2]]
    low, high = wp.min(p, wp.min(q, r)), wp.max(p, wp.max(q, r))
    return wp.vec4(low[0] - 0.01, low[1] - 0.01, high[0] + 0.01, high[1] + 0.01)


@wp.func
def span(
    planes: wp.mat33d, row: float64, height: float64, left: float64, right: float64
) -> wp.vec2d:
    """Returns the x between which a triangle crosses a band of rows, within `left` and `right`."""
    first, last = left, right
    for side in range(3):
        slope, rise = planes[side, 0], planes[side, 1]
        offset = rise * row + planes[side, 2] + wp.max(rise * height, float64(0.0))
        if slope > float64(0.0):
            first = wp.max(first, -offset / slope - float64(ON_EDGE))
        elif slope < float64(0.0):
            last = wp.min(last, -offset / slope + float64(ON_EDGE))
        elif offset < float64(0.0):
            last = left - float64(1.0)
    return wp.vec2d(wp.min(first, right + float64(1.0)), wp.max(last, left - float64(1.0)))


@kernel
def project(
    vertices: wp.array[wp.vec3],
    starts: wp.array[wp.vec3i],
    drawn: wp.array[wp.int32],
    matrices: wp.array[wp.mat33d],
    origins: wp.array[wp.vec3d],
    seen: wp.array[wp.vec3d],
    pixels: wp.array[wp.vec2],
    boxes: wp.array[wp.vec4],
) -> None:
    """Fills in the vertices of the `drawn` bodies as the camera sees them, and each one's box."""
    for entry in range(drawn.shape[0]):
        k = drawn[entry]
        matrix, origin = matrices[k], origins[k]
        low, high = wp.vec2(FAR_OFF), wp.vec2(-FAR_OFF)
        ahead, behind = int(0), int(0)
        for v in range(starts[k][0], starts[k + 1][0]):
            vertex = matrix * wp.vec3d(vertices[v]) + origin
            seen[v] = vertex
            if vertex[2] > float64(0.0):
                pixel = pixel_of(vertex)
                pixels[v] = pixel
                low, high = wp.min(low, pixel), wp.max(high, pixel)
                ahead = 1
            else:
                pixels[v] = wp.vec2(0.0)
                behind = 1
        if ahead + behind == 2:
            low, high = wp.vec2(-FAR_OFF), wp.vec2(FAR_OFF)
        boxes[k] = wp.vec4(low[0], low[1], high[0], high[1])


@kernel
def rasterise(
    seen: wp.array[wp.vec3d],
    pixels: wp.array[wp.vec2],
    faces: wp.array[wp.vec3i],
    starts: wp.array[wp.vec3i],
    drawn: wp.array[wp.int32],
    front: float,
    left: int,
    top: int,
    depth: wp.array2d[float],
    body: wp.array2d[wp.int16],
    face: wp.array2d[wp.int32],
) -> None:
    """Draws what is nearer than `depth` into a window whose corner is at `left` and `top`."""
    right, bottom = left + depth.shape[1] - 1, top + depth.shape[0] - 1
    for entry in range(drawn.shape[0]):
        k = drawn[entry]
        for f in range(starts[k][1], starts[k + 1][1]):
            corners = faces[f]
            box = covered_box(corners, seen, pixels, front * float(starts[k][2]))
            x0, x1 = wp.max(int(wp.ceil(box[0] - 0.5)), left), wp.min(int(box[2] - 0.5), right)
            y0, y1 = wp.max(int(wp.ceil(box[1] - 0.5)), top), wp.min(int(box[3] - 0.5), bottom)
            if x0 > x1 or y0 > y1:
                continue
            planes = edge_planes(seen[corners[0]], seen[corners[1]], seen[corners[2]])
            nearness = planes[0] + planes[1] + planes[2]
            for y in range(y0, y1 + 1):
                row, half = float64(y) + float64(0.5), float64(0.5)
                ends = span(planes, row, float64(0.0), float64(x0) + half, float64(x1) + half)
                start, step = int(wp.ceil(ends[0] - half)), float(nearness[0])
                at_start = float(
                    wp.dot(nearness, wp.vec3d(float64(start) + float64(0.5), row, float64(1.0)))
                )
                for x in range(start, int(wp.floor(ends[1] - half)) + 1):
                    far = 1.0 / (at_start + step * float(x - start))
                    if far > 0.0 and far < depth[y - top, x - left]:
                        depth[y - top, x - left] = far
                        body[y - top, x - left] = wp.int16(k)
                        face[y - top, x - left] = f


@wp.func
def cell_of(ray: wp.vec2, width: int, height: int, shift: int, columns: int) -> int:
    """Returns the index of the square that holds a pixel, or -1 outside the picture."""
    if ray[0] >= 0.0 and ray[1] >= 0.0 and ray[0] < float(width) and ray[1] < float(height):
        return (int(ray[1]) >> shift) * columns + (int(ray[0]) >> shift)
    return -1


@kernel
def first_hits(
    seen: wp.array[wp.vec3d],
    pixels: wp.array[wp.vec2],
    faces: wp.array[wp.vec3i],
    starts: wp.array[wp.vec3i],
    drawn: wp.array[wp.int32],
    front: float,
    width: int,
    height: int,
    shift: int,
    rays: wp.array[wp.vec2],
    heads: wp.array[wp.int32],
    following: wp.array[wp.int32],
    depth: wp.array[float],
    body: wp.array[wp.int32],
    face: wp.array[wp.int32],
) -> None:
    """The same for any points of the picture.

    `heads` and `following` list those in each square, whose side is 2 to the power of `shift`.
    """
    columns = ((width - 1) >> shift) + 1
    for ray in range(rays.shape[0]):
        cell = cell_of(rays[ray], width, height, shift, columns)
        if cell >= 0:
            following[ray] = heads[cell]
            heads[cell] = ray
    for entry in range(drawn.shape[0]):
        k = drawn[entry]
        for f in range(starts[k][1], starts[k + 1][1]):
            corners = faces[f]
            box = covered_box(corners, seen, pixels, front * float(starts[k][2]))
            if box[2] < 0.0 or box[3] < 0.0:
                continue
            x0, x1 = wp.max(int(box[0]), 0) >> shift, wp.min(int(box[2]), width - 1) >> shift
            y0, y1 = wp.max(int(box[1]), 0) >> shift, wp.min(int(box[3]), height - 1) >> shift
            inward = wp.vec4(box[0], box[1], -box[2], -box[3])
            planes, known = wp.mat33d(), int(0)
            for y in range(y0, y1 + 1):
                first, last = x0, x1
                if x1 - x0 > WIDE:
                    # A long, thin triangle crosses only a few squares of its box.
                    if known == 0:
                        planes = edge_planes(seen[corners[0]], seen[corners[1]], seen[corners[2]])
                        known = 1
                    top, bottom = float64(y << shift), float64((y + 1) << shift)
                    ends = span(planes, top, bottom - top, float64(0.0), float64(width - 1))
                    first = wp.max(int(ends[0]) >> shift, x0)
                    last = wp.min(int(ends[1]) >> shift, x1)
                for x in range(first, last + 1):
                    asked = heads[y * columns + x]
                    while asked >= 0:
                        at = rays[asked]
                        if wp.min(wp.vec4(at[0], at[1], -at[0], -at[1]) - inward) >= 0.0:
                            if known == 0:
                                planes = edge_planes(
                                    seen[corners[0]], seen[corners[1]], seen[corners[2]]
                                )
                                known = 1
                            weights = planes * wp.vec3d(
                                float64(at[0]), float64(at[1]), float64(1.0)
                            )
                            nearness = weights[0] + weights[1] + weights[2]
                            inside = wp.min(weights) > -float64(ON_EDGE) * nearness
                            if inside and float(nearness) * depth[asked] > 1.0:
                                depth[asked] = 1.0 / float(nearness)
                                body[asked] = k
                                face[asked] = f
                        asked = following[asked]


@kernel
def locate(
    seen: wp.array[wp.vec3d],
    faces: wp.array[wp.vec3i],
    starts: wp.array[wp.vec3i],
    matrix: wp.mat33d,
    eye: wp.vec3d,
    body: wp.array[wp.int32],
    face: wp.array[wp.int32],
    coordinates: wp.array[wp.vec3d],
    pixels: wp.array[wp.vec2],
    depth: wp.array[float],
) -> None:
    """Fills in where surface points are. Their pixels are NaN behind the camera."""
    for i in range(body.shape[0]):
        at = coordinates[i]
        point = matrix * (at - eye)
        if body[i] >= 0:
            corners = faces[starts[body[i]][1] + face[i]]
            point = seen[corners[0]] * at[0] + seen[corners[1]] * at[1] + seen[corners[2]] * at[2]
        depth[i] = float(point[2])
        pixels[i] = wp.where(point[2] > float64(1e-9), pixel_of(point), wp.vec2(wp.nan))


@kernel
def pixel_normals(
    seen: wp.array[wp.vec3d],
    faces: wp.array[wp.vec3i],
    corner_normals: wp.array2d[wp.vec3],
    rotations: wp.array[wp.mat33],
    left: int,
    top: int,
    body: wp.array2d[wp.int16],
    face: wp.array2d[wp.int32],
    normals: wp.array2d[wp.vec3],
) -> None:
    for y in range(body.shape[0]):
        for x in range(body.shape[1]):
            if int(body[y, x]) >= 0:
                f = face[y, x]
                pixel, own = wp.vec2(float(left + x) + 0.5, float(top + y) + 0.5), wp.vec3(0.0)
                corners = faces[f]
                weights = ray_weights(seen[corners[0]], seen[corners[1]], seen[corners[2]], pixel)
                for corner in range(3):
                    own += corner_normals[f, corner] * weights[corner]
                normals[y, x] = wp.normalize(rotations[int(body[y, x])] * own)


@kernel
def corner_normals(
    vertices: wp.array[wp.vec3],
    faces: wp.array[wp.vec3i],
    corners: wp.array[wp.int32],
    starts: wp.array[wp.int32],
    crease: float,
    units: wp.array[wp.vec3],
    normals: wp.array2d[wp.vec3],
) -> None:
    """Averages the normals around each vertex. `corners` are sorted by vertex, from `starts`."""
    for f in range(faces.shape[0]):
        a, b, c = vertices[faces[f][0]], vertices[faces[f][1]], vertices[faces[f][2]]
        units[f] = wp.normalize(wp.cross(wp.normalize(b - a), wp.normalize(c - a)))
    for v in range(vertices.shape[0]):
        for own in range(starts[v], starts[v + 1]):
            normal, total = units[corners[own] // 3], wp.vec3(0.0)
            for other in range(starts[v], starts[v + 1]):
                beside = units[corners[other] // 3]
                if wp.dot(beside, normal) > crease:
                    total += beside
            normals[corners[own] // 3, corners[own] % 3] = wp.normalize(total)
