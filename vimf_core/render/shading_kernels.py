"""Shades the bodies into a layer with antialiased edges.

Where a pixel's colour comes from, and how it is lit, changes slowly along a row. So that is worked
out every few pixels and interpolated. Only the paint and the light are looked up for each pixel.
"""

import warp as wp

from ..geometry.frame_kernels import ray_weights
from .layer import MAX_BLUR

kernel = wp.kernel(module="vimf_shading", enable_backward=False)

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
LONGEST_SWEEP = wp.constant(float(MAX_BLUR))
LONGEST_RUN = wp.constant(12)
"""The interpolation spans at most this many pixels."""
SMOOTH, VERY_SMOOTH = wp.constant(0.99), wp.constant(0.997)
"""The normals at a run's ends must have the first cosine. With the second, the next is longer."""


@wp.struct
class Geometry:
    """The arguments of `shade` that describe the meshes in one frame."""

    seen: wp.array[wp.vec3d]
    faces: wp.array[wp.vec3i]
    normals: wp.array2d[wp.vec3]
    rest_vertices: wp.array[wp.vec3]
    rest_normals: wp.array2d[wp.vec3]
    sweeps: wp.array[wp.vec2]
    opacities: wp.array[float]
    to_light: wp.array[wp.mat33]
    to_rays: wp.array[wp.mat33]


@wp.struct
class Textures:
    """The arguments of `shade` that come from an `Atlas`."""

    layout: wp.array2d[wp.int32]
    lights: wp.array3d[wp.vec4]
    constants: wp.array2d[wp.vec3]
    projections: wp.array[wp.mat33]
    facings: wp.array[wp.vec3]


@wp.struct
class Spot:
    """All that decides the colour of a point on a body, but the paint and the light themselves."""

    normal: wp.vec3
    own: wp.vec2
    """The point's own place in the paint."""
    donors: wp.vec2i
    donor_places: wp.vec4
    """The places that the best and the second donor give it."""
    shares: wp.vec4
    """The shares of its own paint, of the second donor and of the plain colour, and its opacity."""
    light: wp.vec2
    """Its place in the light map."""
    lit: float
    """The share of the light that shadows leave."""
    sweep: wp.vec2


@wp.func
def ramp(value: float, start: float, end: float) -> float:
    return wp.clamp((value - start) * (1.0 / (end - start)), 0.0, 1.0)


@wp.func
def unit(vector: wp.vec3) -> wp.vec3:
    """This takes one division, where Warp's own takes three."""
    return vector * (1.0 / wp.sqrt(wp.length_sq(vector) + 1e-30))


@wp.func
def texel(projection: wp.mat33, origin: wp.vec3, point: wp.vec3) -> wp.vec2:
    """Returns a point's place in the paint, in which the centres are at whole numbers."""
    at = projection * point + origin
    return wp.vec2(at[0], at[1]) * (1.0 / wp.max(at[2], 1e-9)) - wp.vec2(0.5)


@wp.func
def paint_at(paint: wp.array[wp.vec4], sheet: wp.vec3i, u: float, v: float) -> wp.vec4:
    """Samples the texture with this start, width and height. Outside it, no colour is valid."""
    width = sheet[1]
    x, y = wp.clamp(u, 0.0, float(width) - 1.001), wp.clamp(v, 0.0, float(sheet[2]) - 1.001)
    first, across = wp.max(sheet[0] + int(y) * width + int(x), 0), x - float(int(x))
    upper = wp.lerp(paint[first], paint[first + 1], across)
    lower = wp.lerp(paint[first + width], paint[first + width + 1], across)
    found = wp.lerp(upper, lower, y - float(int(y)))
    if u != x or v != y:
        found[3] = found[3] * ramp(wp.abs(u - x) + wp.abs(v - y), 8.0, 2.0)
    return found


@wp.func
def light_place(lights: wp.array3d[wp.vec4], normal: wp.vec3) -> wp.vec2:
    half = float(lights.shape[1] - 1) / 2.0
    scale = half / wp.sqrt(2.0 * wp.max(1.0 + normal[2], 1e-6))
    place = wp.vec2(normal[0], normal[1]) * scale + wp.vec2(half)
    return wp.min(wp.max(place, wp.vec2(0.001)), wp.vec2(2.0 * half - 0.001))


@wp.func
def light_at(lights: wp.array3d[wp.vec4], k: int, place: wp.vec2) -> wp.vec4:
    x, y = place[0], place[1]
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
def with_donors(spot: Spot, textures: Textures, k: int, point: wp.vec3, normal: wp.vec3) -> Spot:
    """Adds the two donors that the photo shows best, for a point and a normal at rest."""
    first, origin = textures.layout[k, 3], textures.constants[k, 2]
    best, second, most, next_most = int(first), int(first), float(-2.0), float(-2.0)
    for donor in range(first, first + textures.layout[k, 4]):
        facing = wp.dot(normal, textures.facings[donor])
        if facing > most:
            second, next_most = best, most
            best, most = donor, facing
        elif facing > next_most:
            second, next_most = donor, facing
    one = texel(textures.projections[best], origin, point)
    other = texel(textures.projections[second], origin, point)
    spot.donors = wp.vec2i(best, second)
    spot.donor_places = wp.vec4(one[0], one[1], other[0], other[1])
    plain = wp.where(textures.layout[k, 5] != 0, 0.0, ramp(most, EDGE_ON + 2.0 * BLEND, EDGE_ON))
    blend = ramp(most - next_most, BLEND, -BLEND)
    spot.shares = wp.vec4(spot.shares[0], blend, plain, spot.shares[3])
    return spot


@wp.func
def spot_at(
    geometry: Geometry,
    textures: Textures,
    shadow: wp.array2d[float],
    to_shadow: wp.vec2,
    k: int,
    f: int,
    at: wp.vec2,
) -> Spot:
    """Returns the point of body `k` and face `f` that the pixel `at` shows."""
    corners = geometry.faces[f]
    a, b, c = corners[0], corners[1], corners[2]
    w = ray_weights(geometry.seen[a], geometry.seen[b], geometry.seen[c], at)
    points, rests, normals = geometry.rest_vertices, geometry.rest_normals, geometry.normals
    point = points[a] * w[0] + points[b] * w[1] + points[c] * w[2]
    rest = rests[f, 0] * w[0] + rests[f, 1] * w[1] + rests[f, 2] * w[2]
    normal = unit(normals[f, 0] * w[0] + normals[f, 1] * w[1] + normals[f, 2] * w[2])

    then = wp.dot(rest, unit(textures.constants[k, 0] - point))
    kept = ramp(then, WELL_SEEN - BLEND, WELL_SEEN)
    if kept < 1.0 and then > -BLEND:
        ray = unit(geometry.to_rays[k] * wp.vec3(at[0], at[1], 1.0))
        stretch = wp.abs(wp.dot(normal, ray)) / (then + BLEND)
        kept = wp.max(kept, ramp(stretch, MAX_STRETCH, 1.0))
    opacities, sweeps = geometry.opacities, geometry.sweeps
    opacity = opacities[a] * w[0] + opacities[b] * w[1] + opacities[c] * w[2]
    sweep = sweeps[a] * w[0] + sweeps[b] * w[1] + sweeps[c] * w[2]
    if wp.length_sq(sweep) > LONGEST_SWEEP * LONGEST_SWEEP:
        sweep = wp.normalize(sweep) * LONGEST_SWEEP

    spot = Spot()
    spot.normal = normal
    spot.own = texel(textures.projections[textures.layout[k, 3]], textures.constants[k, 2], point)
    spot.shares = wp.vec4(kept, 0.0, 0.0, wp.clamp(opacity, 0.0, 1.0))
    spot.light = light_place(textures.lights, geometry.to_light[k] * normal)
    spot.lit = 1.0
    if shadow.shape[0] > 1:
        spot.lit = 1.0 - shade_at(shadow, wp.cw_mul(at, to_shadow))
    spot.sweep = sweep
    return with_donors(spot, textures, k, point, rest)


@wp.func
def likeness(one: Spot, other: Spot) -> float:
    """Returns the cosine between two points' normals, or 0 if their paint has other donors."""
    borrows = wp.min(one.shares[0], other.shares[0]) < 1.0
    blends = wp.max(one.shares[1], other.shares[1]) > 0.0
    differ = one.donors[0] != other.donors[0] or (blends and one.donors[1] != other.donors[1])
    return wp.where(borrows and differ, 0.0, wp.dot(one.normal, other.normal))


@wp.func
def colour_between(
    one: Spot,
    other: Spot,
    along: float,
    paint: wp.array[wp.vec4],
    textures: Textures,
    k: int,
    trimming: float,
) -> wp.vec4:
    """Returns levels up to 255 and an opacity, by which they are multiplied."""
    sheet = wp.vec3i(textures.layout[k, 0], textures.layout[k, 1], textures.layout[k, 2])
    own, shares = wp.lerp(one.own, other.own, along), wp.lerp(one.shares, other.shares, along)
    colour = paint_at(paint, sheet, own[0], own[1])
    opacity = shares[3] * (1.0 + trimming * wp.min(colour[3], 0.0))
    kept = shares[0] * wp.max(colour[3], 0.0)
    if kept < 0.999:
        places = wp.lerp(one.donor_places, other.donor_places, along)
        if one.donors[0] != other.donors[0]:
            places = one.donor_places
        found = paint_at(paint, sheet, places[0], places[1])
        if shares[1] > 0.0:
            found = wp.lerp(found, paint_at(paint, sheet, places[2], places[3]), shares[1])
        found = wp.lerp(colour, found, wp.max(found[3], 0.0))
        plain = textures.constants[k, 1]
        found = wp.lerp(found, wp.vec4(plain[0], plain[1], plain[2], 1.0), shares[2])
        colour = wp.lerp(found, colour, kept)
    light = light_at(textures.lights, k, wp.lerp(one.light, other.light, along))
    white = wp.vec4(255.0)
    colour = wp.lerp(wp.min(wp.cw_mul(colour, light), white), white, light[3])
    colour = colour * (opacity * wp.lerp(one.lit, other.lit, along))
    colour[3] = 255.0 * opacity
    return colour


@wp.func
def as_bytes(colour: wp.vec4) -> wp.vec4ub:
    return wp.vec4ub(wp.vec4i(colour + wp.vec4(0.5)))


@wp.func
def whole_pixels(sweep: wp.vec2) -> wp.vec2b:
    return wp.vec2b(wp.int8(wp.rint(sweep[0])), wp.int8(wp.rint(sweep[1])))


@kernel
def find_edges(
    body: wp.array2d[wp.int16], depth: wp.array2d[float], edge: wp.array2d[wp.uint8]
) -> None:
    """Marks both pixels wherever one is much nearer than the next, or shows another body."""
    for y in range(body.shape[0]):
        below = wp.min(y + 1, body.shape[0] - 1)
        before, depth_before = int(body[y, 0]), float(depth[y, 0])
        for x in range(body.shape[1]):
            k, here = int(body[y, x]), float(depth[y, x])
            aside, down = k != before, k != int(body[below, x])
            if k >= 0:
                aside = aside or wp.abs(here - depth_before) > DEPTH_JUMP * here
                down = down or wp.abs(here - depth[below, x]) > DEPTH_JUMP * here
            if aside or down:
                edge[y, x] = wp.uint8(1)
                edge[y, x - int(aside)] = wp.uint8(1)
                edge[wp.where(down, below, y), x] = wp.uint8(1)
            before, depth_before = k, here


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
    samples: wp.array2d[wp.vec2],
    sample_body: wp.array2d[wp.int32],
    sample_face: wp.array2d[wp.int32],
    sample_depth: wp.array2d[float],
    colours: wp.array2d[wp.vec4ub],
    blur: wp.array2d[wp.vec2b],
) -> None:
    """Colours the inner pixels in runs, and then those on an `edge` from their samples.

    Each vertex has its way over the screen while the shutter is open (`sweeps`), and an opacity.
    Each body loses the share `trimming` of what sticks out of its photographed outline.
    `to_light` and `to_rays` take a body's normals to the light maps' axes, and to vectors whose
    product with a pixel is the cosine of its ray, times that ray's length.
    """
    geometry = Geometry(  # type: ignore[call-arg]
        seen, faces, normals, rest_vertices, rest_normals, sweeps, opacities, to_light, to_rays
    )
    textures = Textures(layout, lights, constants, projections, facings)  # type: ignore[call-arg]
    width = body.shape[1]
    for y in range(body.shape[0]):
        x = int(0)
        while x < width:
            k, end = int(body[y, x]), int(x)
            if k < 0 or edge[y, x] != wp.uint8(0):
                x += 1
                continue
            while end + 1 < width and edge[y, end + 1] == wp.uint8(0):
                end += 1
            run, one = int(0), Spot()
            while x <= end:
                # This colours the pixels from x to `last`. `one` is the pixel before them.
                last = wp.min(x + wp.max(run, 1) - 1, end)
                at = wp.vec2(float(left + last) + 0.5, float(top + y) + 0.5)
                other = spot_at(geometry, textures, shadow, to_shadow, k, face[y, last], at)
                alike, count = likeness(one, other), last - x + 1
                if count == 1:
                    one = other
                elif alike < SMOOTH:
                    run = count // 2
                    continue
                sweep, step = whole_pixels(other.sweep), 1.0 / float(count)
                for i in range(count):
                    along = float(i + 1) * step
                    colour = colour_between(one, other, along, paint, textures, k, trimming[k])
                    colours[y, x + i] = as_bytes(colour)
                    blur[y, x + i] = sweep
                one, x = other, last + 1
                run = wp.where(alike > VERY_SMOOTH, wp.min(2 * count + 1, LONGEST_RUN), count)

    for pixel in range(samples.shape[0]):
        total, done = wp.vec4(0.0), int(0)
        y, x = int(samples[pixel, 0][1]) - top, int(samples[pixel, 0][0]) - left
        for i in range(samples.shape[1]):
            k, depth, count = int(sample_body[pixel, i]), float(sample_depth[pixel, i]), int(0)
            if k < 0 or (done >> i) & 1 != 0:
                continue
            # The samples on one surface share a colour.
            for j in range(i, samples.shape[1]):
                near = wp.abs(sample_depth[pixel, j] - depth) < DEPTH_JUMP * depth
                if near and sample_body[pixel, j] == k and (done >> j) & 1 == 0:
                    count, done = count + 1, done | (1 << j)
            f = sample_face[pixel, i]
            at = samples[pixel, i]
            spot = spot_at(geometry, textures, shadow, to_shadow, k, f, at)
            colour = colour_between(spot, spot, 0.0, paint, textures, k, trimming[k])
            total += colour * (float(count) / float(samples.shape[1]))
            blur[y, x] = whole_pixels(spot.sweep)
        colours[y, x] = as_bytes(total)
