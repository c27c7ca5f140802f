"""Blurs a layer along its motion, and lays one picture over another."""

import warp as wp

kernel = wp.kernel(module="vimf_layer", enable_backward=False)

MAX_TAPS = wp.constant(24)
TAP_SPACING = wp.constant(1.5)
"""Motion blur is sampled about this many pixels apart."""
FRACTION_BITS = wp.constant(16)
"""Places and shares are whole numbers, of which this many bits lie after the point."""
EVERY_OTHER_BYTE = wp.constant(0x00FF00FF)
"""This mask leaves room between a pixel's bytes, so that one addition sums two channels."""


@wp.func
def square(sweep: wp.vec2b) -> int:
    return int(sweep[0]) * int(sweep[0]) + int(sweep[1]) * int(sweep[1])


@kernel
def motion_blur(
    colours: wp.array2d[wp.int32],
    edges: wp.array[wp.vec2i],
    edge_sweeps: wp.array[wp.vec2b],
    spread: wp.array2d[wp.vec2b],
    blurred: wp.array2d[wp.vec4ub],
) -> None:
    """Smears each pixel of `colours` along its sweep in `spread`. Each is four bytes in one number.

    A body's edge pixels first hand their sweep on to all that they pass over.
    """
    for edge in range(edges.shape[0]):
        row, column = edges[edge][0], edges[edge][1]
        sweep = edge_sweeps[edge]
        steps = wp.max(wp.abs(int(sweep[0])), wp.abs(int(sweep[1])))
        for step in range(wp.where(steps > 1, steps + 1, 0)):
            along = float(step) / float(steps) - 0.5
            v = int(wp.floor(float(row) + 0.5 + along * float(sweep[1])))
            u = int(wp.floor(float(column) + 0.5 + along * float(sweep[0])))
            inside = u >= 0 and v >= 0 and v < spread.shape[0] and u < spread.shape[1]
            if inside and square(spread[v, u]) * 2 < square(sweep):
                spread[v, u] = sweep
    bottom, right, one = spread.shape[0] - 1, spread.shape[1] - 1, 1 << FRACTION_BITS
    way, taps, stride, share = wp.vec2b(), int(0), wp.vec2i(), int(0)
    for y in range(spread.shape[0]):
        for x in range(spread.shape[1]):
            if square(spread[y, x]) < 3:
                continue
            if spread[y, x][0] != way[0] or spread[y, x][1] != way[1]:
                way = spread[y, x]
                taps = wp.clamp(int(wp.sqrt(float(square(way))) / TAP_SPACING + 1.5), 2, MAX_TAPS)
                share = one // taps
                stride = wp.vec2i(way) * share
            across = x * one + (one - stride[0] * (taps - 1)) // 2
            down = y * one + (one - stride[1] * (taps - 1)) // 2
            even, odd = int(0), int(0)
            for _ in range(taps):
                # Past the picture's side there is more of the body, and not less.
                u, v = across >> FRACTION_BITS, down >> FRACTION_BITS
                tap = colours[wp.clamp(v, 0, bottom), wp.clamp(u, 0, right)]
                even += tap & EVERY_OTHER_BYTE
                odd += (tap >> 8) & EVERY_OTHER_BYTE
                across, down = across + stride[0], down + stride[1]
            sums = wp.vec4i(even & 0xFFFF, odd & 0xFFFF, even >> 16, odd >> 16)
            blurred[y, x] = wp.vec4ub((sums * share + wp.vec4i(one // 2)) / one)


@wp.func
def scaled(levels: wp.vec3i, share: int) -> wp.vec3i:
    """Returns levels times a share of 255, rounded."""
    return (levels * (share * 257) + wp.vec3i(32896)) / 65536


@kernel
def composite(colours: wp.array2d[wp.vec4ub], picture: wp.array2d[wp.vec3ub]) -> None:
    """Lays colours that are multiplied by their opacity over a picture of the same size."""
    for y in range(colours.shape[0]):
        for x in range(colours.shape[1]):
            over = colours[y, x]
            if over[3] == wp.uint8(255):
                picture[y, x] = wp.vec3ub(over[0], over[1], over[2])
            elif over[3] != wp.uint8(0):
                under = scaled(wp.vec3i(picture[y, x]), 255 - int(over[3]))
                mixed = under + wp.vec3i(int(over[0]), int(over[1]), int(over[2]))
                picture[y, x] = wp.vec3ub(wp.min(mixed, wp.vec3i(255)))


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
            if shares[y, x] == wp.uint8(255) and factor == 1.0:
                picture[y, x] = source[y, x]
            elif shares[y, x] != wp.uint8(0):
                share = float(shares[y, x]) * (factor / 255.0)
                mixed = wp.lerp(wp.vec3(picture[y, x]), wp.vec3(source[y, x]), share)
                picture[y, x] = wp.vec3ub(wp.vec3i(mixed + wp.vec3(0.5)))
