"""Shades the bodies into a layer with antialiased edges, and lays that over a picture."""

import warp as wp

from ..geometry.frame_kernels import edge_planes

kernel = wp.kernel(module="vimf_layer", enable_backward=False)

SAMPLES = wp.constant(4)
"""An edge pixel is the mean of this many samples, on a rotated grid."""
DEPTH_JUMP = wp.constant(0.015)
"""Two pixels of one body lie on an edge if their depths differ by this share."""
WELL_SEEN = wp.constant(0.42)
"""A point keeps its own pixel for good if it faced the photo's camera by this cosine."""
MAX_STRETCH = wp.constant(1.8)
"""Any other point keeps it until the view stretches that pixel this much."""
BLEND = wp.constant(0.1)
"""The range of cosines over which one source of colour gives way to another."""
EDGE_ON = wp.constant(0.12)
"""What no donor shows under a larger cosine than this takes the plain colour."""
MAX_BLUR = wp.constant(120.0)
MAX_TAPS = wp.constant(24)
TAP_SPACING = wp.constant(1.5)
"""Motion blur is at most `MAX_BLUR` pixels long, and is sampled about this many pixels apart."""


@wp.func
def ramp(value: float, start: float, end: float) -> float:
    return wp.clamp((value - start) * (1.0 / (end - start)), 0.0, 1.0)


@wp.func
def unit(vector: wp.vec3) -> wp.vec3:
    """This takes one division, where Warp's own takes three."""
    return vector * (1.0 / wp.sqrt(wp.length_sq(vector) + 1e-30))


@wp.func
def paint_at(paint: wp.array[wp.vec4], start: int, width: int, height: int, at: wp.vec3) -> wp.vec4:
    """Samples one texture at a homogeneous place. Outside it, the colour is not valid."""
    scale = 1.0 / wp.max(at[2], 1e-9)
    u, v = at[0] * scale - 0.5, at[1] * scale - 0.5
    x, y = wp.clamp(u, 0.0, float(width) - 1.001), wp.clamp(v, 0.0, float(height) - 1.001)
    first, across = start + int(y) * width + int(x), x - float(int(x))
    upper = wp.lerp(paint[first], paint[first + 1], across)
    lower = wp.lerp(paint[first + width], paint[first + width + 1], across)
    found = wp.lerp(upper, lower, y - float(int(y)))
    found[3] = found[3] * ramp(wp.abs(u - x) + wp.abs(v - y), 8.0, 2.0)
    return found


@wp.func
def light_at(lights: wp.array3d[wp.vec4], k: int, normal: wp.vec3) -> wp.vec4:
    half = float(lights.shape[1] - 1) / 2.0
    scale = half / wp.sqrt(2.0 * wp.max(1.0 + normal[2], 1e-6))
    x = wp.clamp(normal[0] * scale + half, 0.0, 2.0 * half - 0.001)
    y = wp.clamp(normal[1] * scale + half, 0.0, 2.0 * half - 0.001)
    column, row, across = int(x), int(y), x - float(int(x))
    upper = wp.lerp(lights[k, row, column], lights[k, row, column + 1], across)
    lower = wp.lerp(lights[k, row + 1, column], lights[k, row + 1, column + 1], across)
    return wp.lerp(upper, lower, y - float(row))


@wp.func
def shade_at(shade: wp.array2d[float], at: wp.vec2) -> float:
    """Samples a small picture at a place in its own pixels."""
    x = wp.clamp(at[0] - 0.5, 0.0, float(shade.shape[1]) - 1.001)
    y = wp.clamp(at[1] - 0.5, 0.0, float(shade.shape[0]) - 1.001)
    column, row, across = int(x), int(y), x - float(int(x))
    upper = wp.lerp(shade[row, column], shade[row, column + 1], across)
    lower = wp.lerp(shade[row + 1, column], shade[row + 1, column + 1], across)
    return wp.lerp(upper, lower, y - float(row))


@wp.func
def differ(
    body: wp.array2d[wp.int16], depth: wp.array2d[float], y: int, x: int, v: int, u: int
) -> bool:
    if body[y, x] != body[v, u]:
        return True
    return int(body[y, x]) >= 0 and wp.abs(depth[y, x] - depth[v, u]) > DEPTH_JUMP * depth[y, x]


@kernel
def find_edges(
    body: wp.array2d[wp.int16], depth: wp.array2d[float], edge: wp.array2d[wp.uint8]
) -> None:
    for y in range(body.shape[0]):
        below = wp.min(y + 1, body.shape[0] - 1)
        for x in range(body.shape[1]):
            beside = wp.min(x + 1, body.shape[1] - 1)
            if differ(body, depth, y, x, y, beside):
                edge[y, x] = wp.uint8(1)
                edge[y, beside] = wp.uint8(1)
            if differ(body, depth, y, x, below, x):
                edge[y, x] = wp.uint8(1)
                edge[below, x] = wp.uint8(1)


@wp.func
def borrowed(
    paint: wp.array[wp.vec4],
    layout: wp.array2d[wp.int32],
    k: int,
    projections: wp.array[wp.mat33],
    facings: wp.array[wp.vec3],
    origin: wp.vec3,
    point: wp.vec3,
    normal: wp.vec3,
    own: wp.vec4,
    plain: wp.vec3,
) -> wp.vec4:
    """Returns a point's colour from the two donors that the photo shows best."""
    best, second, most, next_most = int(layout[k, 3]), int(layout[k, 3]), float(-2.0), float(-2.0)
    for donor in range(layout[k, 3], layout[k, 3] + layout[k, 4]):
        facing = wp.dot(normal, facings[donor])
        if facing > most:
            second, next_most = best, most
            best, most = donor, facing
        elif facing > next_most:
            second, next_most = donor, facing
    start, width, height = layout[k, 0], layout[k, 1], layout[k, 2]
    found = paint_at(paint, start, width, height, projections[best] * point + origin)
    if most - next_most < BLEND:
        other = paint_at(paint, start, width, height, projections[second] * point + origin)
        found = wp.lerp(other, found, ramp(most - next_most, -BLEND, BLEND))
    found = wp.lerp(own, found, wp.max(found[3], 0.0))
    if layout[k, 5] != 0:
        return found
    usual = wp.vec4(plain[0], plain[1], plain[2], 1.0)
    return wp.lerp(usual, found, ramp(most, EDGE_ON, EDGE_ON + 2.0 * BLEND))


@kernel
def shade(
    seen: wp.array[wp.vec3d],
    faces: wp.array[wp.vec3i],
    normals: wp.array2d[wp.vec3],
    rest_vertices: wp.array[wp.vec3],
    rest_normals: wp.array2d[wp.vec3],
    sweeps: wp.array[wp.vec2],
    opacities: wp.array[float],
    trimming: wp.array[float],
    to_light: wp.array[wp.mat33],
    to_rays: wp.array[wp.mat33],
    layout: wp.array2d[wp.int32],
    paint: wp.array[wp.vec4],
    lights: wp.array3d[wp.vec4],
    constants: wp.array2d[wp.vec3],
    projections: wp.array[wp.mat33],
    facings: wp.array[wp.vec3],
    shadow: wp.array2d[float],
    to_shadow: wp.vec2,
    left: int,
    top: int,
    body: wp.array2d[wp.int16],
    face: wp.array2d[wp.int32],
    edge: wp.array2d[wp.uint8],
    samples: wp.array[wp.vec2],
    sample_body: wp.array[wp.int32],
    sample_face: wp.array[wp.int32],
    colours: wp.array2d[wp.vec4ub],
    blur: wp.array2d[wp.vec2b],
) -> None:
    """Adds up each inner pixel's colour, and then the samples of those on an `edge`.

    Each vertex has its way over the screen while the shutter is open (`sweeps`), and an opacity.
    Each body loses the share `trimming` of what sticks out of its photographed outline.
    `to_light` and `to_rays` take a body's normals to the light maps' axes, and to vectors whose
    product with a pixel is the cosine of its ray, times that ray's length.
    """
    planes, current, width = wp.mat33(), int(-1), body.shape[1]
    corner, corners = wp.vec2(), wp.vec3i()
    for row in range(body.shape[0] + 1):
        inner = row < body.shape[0]
        for i in range(wp.where(inner, width, samples.shape[0])):
            k, f, share, at = int(-1), int(0), float(1.0), wp.vec2()
            if inner:
                if edge[row, i] == wp.uint8(0):
                    k, f = int(body[row, i]), int(face[row, i])
                    at = wp.vec2(float(left + i) + 0.5, float(top + row) + 0.5)
            else:
                k, f, share = int(sample_body[i]), int(sample_face[i]), 1.0 / float(SAMPLES)
                at = samples[i]
            if k < 0:
                continue
            if f != current:
                # Measured from this pixel, single precision is enough within one triangle.
                current, corner = f, at
                corners = faces[f]
                exact = edge_planes(seen[corners[0]], seen[corners[1]], seen[corners[2]])
                here = exact * wp.vec3d(wp.float64(at[0]), wp.float64(at[1]), wp.float64(1.0))
                planes = wp.mat33(exact)
                for side in range(3):
                    planes[side, 2] = float(here[side])
            w = planes * wp.vec3(at[0] - corner[0], at[1] - corner[1], 1.0)
            w = w * (1.0 / (w[0] + w[1] + w[2]))
            a, b, c = corners[0], corners[1], corners[2]
            point = rest_vertices[a] * w[0] + rest_vertices[b] * w[1] + rest_vertices[c] * w[2]
            rest = rest_normals[f, 0] * w[0] + rest_normals[f, 1] * w[1] + rest_normals[f, 2] * w[2]
            normal = unit(normals[f, 0] * w[0] + normals[f, 1] * w[1] + normals[f, 2] * w[2])

            origin = constants[k, 2]
            place = projections[layout[k, 3]] * point + origin
            colour = paint_at(paint, layout[k, 0], layout[k, 1], layout[k, 2], place)
            then = wp.dot(rest, unit(constants[k, 0] - point))
            kept = ramp(then, WELL_SEEN - BLEND, WELL_SEEN)
            if kept < 1.0 and then > -BLEND:
                ray = unit(to_rays[k] * wp.vec3(at[0], at[1], 1.0))
                stretch = wp.abs(wp.dot(normal, ray)) / (then + BLEND)
                kept = wp.max(kept, ramp(stretch, MAX_STRETCH, 1.0))
            share = share * (1.0 + trimming[k] * wp.min(colour[3], 0.0))
            kept = kept * wp.max(colour[3], 0.0)
            if kept < 1.0:
                other = borrowed(
                    paint, layout, k, projections, facings, origin, point, rest, colour,
                    constants[k, 1],
                )  # fmt: skip
                colour = wp.lerp(other, colour, kept)

            light = light_at(lights, k, to_light[k] * normal)
            opacity = opacities[a] * w[0] + opacities[b] * w[1] + opacities[c] * w[2]
            share = share * wp.clamp(opacity, 0.0, 1.0)
            lit = share
            if shadow.shape[0] > 1:
                lit = lit * (1.0 - shade_at(shadow, wp.cw_mul(at, to_shadow)))
            y, x = int(at[1]) - top, int(at[0]) - left
            total = colours[y, x]
            for channel in range(3):
                level = wp.min(colour[channel] * light[channel], 255.0)
                level = (level + (255.0 - level) * light[3]) * lit + float(total[channel])
                total[channel] = wp.uint8(wp.min(level + 0.5, 255.0))
            total[3] = wp.uint8(wp.min(float(total[3]) + 255.0 * share + 0.5, 255.0))
            colours[y, x] = total
            sweep = sweeps[a] * w[0] + sweeps[b] * w[1] + sweeps[c] * w[2]
            if wp.length_sq(sweep) > MAX_BLUR * MAX_BLUR:
                sweep = wp.normalize(sweep) * MAX_BLUR
            blur[y, x] = wp.vec2b(wp.int8(wp.rint(sweep[0])), wp.int8(wp.rint(sweep[1])))


@wp.func
def square(sweep: wp.vec2b) -> int:
    return int(sweep[0]) * int(sweep[0]) + int(sweep[1]) * int(sweep[1])


@kernel
def motion_blur(
    colours: wp.array2d[wp.vec4ub],
    blur: wp.array2d[wp.vec2b],
    edges: wp.array[wp.vec2i],
    left: int,
    top: int,
    spread: wp.array2d[wp.vec2b],
    blurred: wp.array2d[wp.vec4ub],
) -> None:
    """Smears each pixel along its sweep, into a larger window with the layer at `left` and `top`.

    A body's edge pixels first hand their sweep on to all that they pass over.
    """
    for edge in range(edges.shape[0]):
        row, column = edges[edge][0], edges[edge][1]
        sweep = blur[row, column]
        steps = wp.max(wp.abs(int(sweep[0])), wp.abs(int(sweep[1])))
        for step in range(wp.where(steps > 1, steps + 1, 0)):
            along = float(step) / float(steps) - 0.5
            v = int(wp.floor(float(top + row) + 0.5 + along * float(sweep[1])))
            u = int(wp.floor(float(left + column) + 0.5 + along * float(sweep[0])))
            inside = u >= 0 and v >= 0 and v < spread.shape[0] and u < spread.shape[1]
            if inside and square(spread[v, u]) * 2 < square(sweep):
                spread[v, u] = sweep
    for y in range(spread.shape[0]):
        for x in range(spread.shape[1]):
            way = spread[y, x]
            if square(way) < 3:
                continue
            taps = wp.clamp(int(wp.sqrt(float(square(way))) / TAP_SPACING + 1.5), 2, MAX_TAPS)
            stride = wp.vec2(float(way[0]), float(way[1])) / float(taps)
            at = wp.vec2(float(x - left), float(y - top)) - stride * float(taps - 1) / 2.0
            total, counted = wp.vec4(0.0), float(0.0)
            for _ in range(taps):
                u, v = int(wp.floor(at[0] + 0.5)), int(wp.floor(at[1] + 0.5))
                at += stride
                if u >= 0 and v >= 0 and v < colours.shape[0] and u < colours.shape[1]:
                    total += wp.vec4(colours[v, u])
                # Past the picture's side there is more of the body, and not less.
                if u + left >= 0 and v + top >= 0:
                    counted += float(v + top < spread.shape[0] and u + left < spread.shape[1])
            blurred[y, x] = wp.vec4ub(total / wp.max(counted, 1.0) + wp.vec4(0.5))


@kernel
def composite(colours: wp.array2d[wp.vec4ub], picture: wp.array2d[wp.vec3ub]) -> None:
    """Lays colours that are multiplied by their opacity over a picture of the same size."""
    for y in range(colours.shape[0]):
        for x in range(colours.shape[1]):
            over = colours[y, x]
            if over[3] == wp.uint8(255):
                picture[y, x] = wp.vec3ub(over[0], over[1], over[2])
            elif over[3] != wp.uint8(0):
                under = wp.vec3(picture[y, x]) * (1.0 - float(over[3]) / 255.0)
                mixed = under + wp.vec3(float(over[0]), float(over[1]), float(over[2]))
                picture[y, x] = wp.vec3ub(wp.min(mixed + wp.vec3(0.5), wp.vec3(255.0)))


@kernel
def mix(
    source: wp.array2d[wp.vec3ub],
    shares: wp.array2d[wp.uint8],
    factor: float,
    picture: wp.array2d[wp.vec3ub],
) -> None:
    """Moves a picture toward `source`, by `shares` of 255 times `factor`."""
    for y in range(shares.shape[0]):
        for x in range(shares.shape[1]):
            if shares[y, x] != wp.uint8(0):
                share = float(shares[y, x]) * (factor / 255.0)
                mixed = wp.lerp(wp.vec3(picture[y, x]), wp.vec3(source[y, x]), share)
                picture[y, x] = wp.vec3ub(mixed + wp.vec3(0.5))


@kernel
def darken(
    shadow: wp.array2d[float],
    to_shadow: wp.vec2,
    left: int,
    top: int,
    receives: wp.array2d[wp.uint8],
    picture: wp.array2d[wp.vec3ub],
) -> None:
    """Takes a small `shadow`'s share of the light from a window's pixels that receive it."""
    for y in range(picture.shape[0]):
        for x in range(picture.shape[1]):
            if receives[y, x] != wp.uint8(0):
                at = wp.cw_mul(wp.vec2(float(left + x) + 0.5, float(top + y) + 0.5), to_shadow)
                lit = wp.vec3(picture[y, x]) * (1.0 - shade_at(shadow, at))
                picture[y, x] = wp.vec3ub(lit + wp.vec3(0.5))
