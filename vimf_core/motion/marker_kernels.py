"""Draws square markers in the order given, into a picture of bytes or of floats."""

from typing import Any

import warp as wp

kernel = wp.kernel(module="vimf_markers", enable_backward=False)

REACH = wp.constant(2)
"""A marker covers this many pixels on each side of its centre."""


@wp.func
def draw(
    order: wp.array[wp.int64],
    centres: wp.array[wp.vec2],
    colours: wp.array[Any],
    picture: wp.array2d[Any],
) -> None:
    height, width = picture.shape[0], picture.shape[1]
    for place in range(order.shape[0]):
        marker = order[place]
        x, y = int(wp.rint(centres[marker][0])), int(wp.rint(centres[marker][1]))
        if x < width and y < height:
            colour = colours[marker]
            for row in range(wp.max(y - REACH, 0), wp.min(y + REACH + 1, height)):
                for column in range(wp.max(x - REACH, 0), wp.min(x + REACH + 1, width)):
                    picture[row, column] = colour


@kernel
def draw_bytes(
    order: wp.array[wp.int64],
    centres: wp.array[wp.vec2],
    colours: wp.array[wp.vec3ub],
    picture: wp.array2d[wp.vec3ub],
) -> None:
    draw(order, centres, colours, picture)


@kernel
def draw_floats(
    order: wp.array[wp.int64],
    centres: wp.array[wp.vec2],
    colours: wp.array[wp.vec3],
    picture: wp.array2d[wp.vec3],
) -> None:
    draw(order, centres, colours, picture)
