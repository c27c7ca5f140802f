"""Draws square markers in the order given, into a picture of bytes or of floats."""

from typing import Any

import warp as wp

from .markers import MARKER_REACH

kernel = wp.kernel(module="vimf_markers", enable_backward=False)

REACH = wp.constant(MARKER_REACH)


@wp.func
def draw(
    order: wp.array[wp.int64],
    centres: wp.array[wp.vec2],
    colours: wp.array[Any],
    box: wp.vec4i,
    picture: wp.array2d[Any],
) -> None:
    """Changes only the pixels in `box`: left, top, right and bottom."""
    height, width = picture.shape[0], picture.shape[1]
    for place in range(order.shape[0]):
        marker = order[place]
        x, y = int(wp.rint(centres[marker][0])), int(wp.rint(centres[marker][1]))
        if x < width and y < height:
            colour = colours[marker]
            for row in range(wp.max(y - REACH, box[1]), wp.min(y + REACH + 1, box[3])):
                for column in range(wp.max(x - REACH, box[0]), wp.min(x + REACH + 1, box[2])):
                    picture[row, column] = colour


@kernel
def draw_bytes(
    order: wp.array[wp.int64],
    centres: wp.array[wp.vec2],
    colours: wp.array[wp.vec3ub],
    box: wp.vec4i,
    picture: wp.array2d[wp.vec3ub],
) -> None:
    draw(order, centres, colours, box, picture)


@kernel
def draw_floats(
    order: wp.array[wp.int64],
    centres: wp.array[wp.vec2],
    colours: wp.array[wp.vec3],
    box: wp.vec4i,
    picture: wp.array2d[wp.vec3],
) -> None:
    draw(order, centres, colours, box, picture)
