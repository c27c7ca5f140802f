"""Warp kernels for `inpainting`. A pixel is red, green, blue and the strength of its grain."""

# mypy: ignore-errors
# Warp needs float() and int() around a number that a loop changes.

import warp as wp

kernel = wp.kernel(module="vimf_inpainting", enable_backward=False)

PATCH = wp.constant(8)
"""Pixels across a patch."""
MAX_BIAS = wp.constant(10.0)
"""A patch may be made lighter or darker by this many levels in each colour."""
BIAS_COST = wp.constant(0.1)
"""The share of a difference that still counts when a bias makes up for it."""
NOISE = wp.constant(2.0)
"""Squared levels that are added to each cost, so that on plain ground the nearer patch wins."""
COHERENT = wp.constant(0.75)
"""A neighbour's offset costs only this share, so that large pieces are copied whole."""
SIDEWAYS = wp.constant(0.3)
"""An offset along a row costs this share of one across rows."""
ALONG_ROWS = wp.constant(8.0)
"""How much more a fill follows rows than other lines: table edges and horizons run across."""
FAINT_LINE = wp.constant(120.0)
"""Squared levels. Edges and mismatches well under this do not steer a fill."""
ACROSS_GAIN, ALONG_GAIN = wp.constant(60.0), wp.constant(300.0)
"""A squared slope across a line speaks for it, and one along it against it, by these factors."""
OPEN_END = wp.constant(600.0)
"""The mismatch, in squared levels, of a line that leaves the picture at one end."""


@wp.func
def _floats(pixel: wp.vec4ub) -> wp.vec4:
    return wp.vec4(float(pixel[0]), float(pixel[1]), float(pixel[2]), float(pixel[3]))


@wp.struct
class _Line:
    """A row of pixels, sheared so that it runs along one way."""

    steep: bool
    slope: float
    offset: int


@wp.func
def _pixel_on(line: _Line, step: int) -> wp.vec2i:
    """Returns the row and the column that are so many steps along the line's longer axis."""
    aside = line.offset + int(wp.rint(line.slope * float(step)))
    return wp.where(line.steep, wp.vec2i(step, aside), wp.vec2i(aside, step))


@wp.func
def _line_fit(change: wp.vec4, one: wp.vec3, other: wp.vec3, way: wp.vec2, is_open: bool) -> float:
    """Rates a line by the `change` of colour between its ends, and their structure tensors."""
    trust = wp.where(is_open, 0.5, 1.0)
    xx, xy, yy = way[0] * way[0], 2.0 * way[0] * way[1], way[1] * way[1]
    mismatch = wp.where(is_open, OPEN_END, wp.length_sq(wp.vec3(change[0], change[1], change[2])))
    mismatch += ALONG_GAIN * wp.dot(one + other, wp.vec3(xx, xy, yy))
    across = wp.vec3(yy, -xy, xx)
    edge = ACROSS_GAIN * wp.sqrt(wp.abs(wp.dot(one, across) * wp.dot(other, across)))
    fit = (FAINT_LINE + trust * edge) / (FAINT_LINE + mismatch)
    return fit * fit * trust


@kernel
def bridge(
    picture: wp.array2d(dtype=wp.vec4),
    tensors: wp.array2d(dtype=wp.vec3),
    unknown: wp.array2d(dtype=wp.bool),
    ways: wp.array(dtype=wp.vec2),
    sums: wp.array2d(dtype=wp.vec4),
    squares: wp.array2d(dtype=wp.vec4),
    weights: wp.array2d(dtype=float),
):
    """Adds up, for each unknown pixel, what the lines through it interpolate there.

    A line counts more if it is short, if its ends are alike, and if an edge runs along it at both.
    `tensors` holds the structure tensor's xx, xy and yy. The first of the `ways` runs along the
    rows. Each way's lines cover the picture once, and are rated once for each gap that they cross.
    """
    size = wp.vec2i(unknown.shape[0], unknown.shape[1])
    for number in range(ways.shape[0]):
        way, line = ways[number], _Line()
        line.steep = wp.abs(way[1]) > wp.abs(way[0])
        long = int(line.steep)
        line.slope = way[1 - long] / way[long]
        steps, drift = size[1 - long], int(wp.rint(line.slope * float(size[1 - long] - 1)))
        bias = way[long] * way[long] * wp.where(number == 0, ALONG_ROWS, 1.0)
        for offset in range(-wp.max(drift, 0), size[long] - wp.min(drift, 0)):
            line.offset = offset
            last, last_known = int(-1), bool(False)
            for step in range(steps + 1):
                here = _pixel_on(line, step)
                known = wp.min(here) >= 0 and wp.max(here - size) < 0
                if known and unknown[here[0], here[1]]:
                    continue
                if step > last + 1 and (known or last_known):
                    # A line that leaves the picture has its one end's colour throughout.
                    a = _pixel_on(line, wp.where(last_known, last, step))
                    b = _pixel_on(line, wp.where(known, step, last))
                    first, is_open = picture[a[0], a[1]], known != last_known
                    change = picture[b[0], b[1]] - first
                    fit = _line_fit(change, tensors[a[0], a[1]], tensors[b[0], b[1]], way, is_open)
                    for between in range(last + 1, step):
                        gone, left = float(between - last), float(step - between)
                        span = wp.where(known, left, gone) + wp.where(last_known, gone, left)
                        weight = fit * fit * bias / (span * span)
                        value, at = first + change * (gone / span), _pixel_on(line, between)
                        y, x = at[0], at[1]
                        sums[y, x] = sums[y, x] + value * weight
                        squares[y, x] = squares[y, x] + wp.cw_mul(value, value) * weight
                        weights[y, x] = weights[y, x] + weight
                last, last_known = step, known


@kernel
def match(
    picture: wp.array2d(dtype=wp.vec4ub),
    trust: wp.array2d(dtype=float),
    usable: wp.array2d(dtype=wp.uint8),
    sources: wp.array(dtype=wp.vec2i),
    cells: wp.array(dtype=wp.vec2i),
    stride: int,
    radius: int,
    row_cost: float,
    seed: int,
    offsets: wp.array2d(dtype=wp.vec2i),
    biases: wp.array2d(dtype=wp.vec4),
):
    """Runs one pass of PatchMatch over the patches that start at `stride` times `cells`.

    Vectors are a row and a column. Each patch tries its own offset, those of its four neighbours,
    and random ones within `radius`. `usable` and `sources` tell where a copied patch may start.
    """
    random = wp.rand_init(seed)
    for i in range(cells.shape[0]):
        cell = cells[i]
        corner = cell * stride
        best = offsets[cell[0], cell[1]]
        lowest, best_bias = float(1e30), wp.vec4()
        own, reach, attempt = wp.vec2i(best[0], best[1]), int(radius), int(-1)
        while reach > 0:
            attempt += 1
            offset, share = wp.vec2i(own[0], own[1]), 1.0
            if attempt > 4:
                if lowest == 1e30:
                    offset = sources[wp.randi(random, 0, sources.shape[0])] - corner
                else:
                    down = wp.randi(random, -(reach + 1) / 2, (reach + 1) / 2 + 1)
                    offset = best + wp.vec2i(down, wp.randi(random, -reach, reach + 1))
                    reach = reach / 2
            elif attempt > 0:
                side, step = attempt % 2, 2 * (attempt / 3) - 1
                row = wp.clamp(cell[0] + side * step, 0, offsets.shape[0] - 1)
                column = wp.clamp(cell[1] + (1 - side) * step, 0, offsets.shape[1] - 1)
                offset = offsets[row, column]
                share = COHERENT
            y, x = corner[0] + offset[0], corner[1] + offset[1]
            if y < 0 or x < 0 or y >= usable.shape[0] or x >= usable.shape[1]:
                continue
            if usable[y, x] == wp.uint8(0) or (offset == best and lowest < 1e30 and share == 1.0):
                continue
            sums, squares, total = wp.vec4(), wp.vec4(), float(0.0)
            for v in range(PATCH):
                for pair in range(PATCH / 2):
                    # Every other pixel, as on a chessboard, tells enough.
                    u = 2 * pair + v % 2
                    weight = trust[corner[0] + v, corner[1] + u]
                    change = _floats(picture[corner[0] + v, corner[1] + u])
                    change -= _floats(picture[y + v, x + u])
                    sums += change * weight
                    squares += wp.cw_mul(change, change) * weight
                    total += weight
            mean = sums / total
            limit = wp.vec4(MAX_BIAS, MAX_BIAS, MAX_BIAS, 0.0)
            bias = wp.min(wp.max(mean, -limit), limit)
            cost = wp.dot(squares, wp.vec4(1.0)) / total + NOISE
            cost -= (1.0 - BIAS_COST) * wp.dot(bias, 2.0 * mean - bias)
            cost *= share * (
                1.0 + row_cost * (float(wp.abs(offset[0])) + SIDEWAYS * float(wp.abs(offset[1])))
            )
            if cost < lowest:
                best, lowest, best_bias = offset, cost, bias
        offsets[cell[0], cell[1]] = best
        biases[cell[0], cell[1]] = best_bias


@kernel
def vote(
    picture: wp.array2d(dtype=wp.vec4ub),
    hole: wp.array2d(dtype=wp.uint8),
    offsets: wp.array2d(dtype=wp.vec2i),
    biases: wp.array2d(dtype=wp.vec4),
    stride: int,
    scale: int,
    profile: wp.array(dtype=float),
):
    """Paints the hole with the patches over each pixel, weighted by `profile` across a patch.

    The picture is `scale` times as large as the one on which they were matched.
    """
    step, span = stride * scale, PATCH / stride
    for y in range(hole.shape[0]):
        for x in range(hole.shape[1]):
            if hole[y, x] == wp.uint8(0):
                continue
            colour, total = wp.vec4(), float(0.0)
            for row in range(
                wp.max(y / step - span + 1, 0), wp.min(y / step + 1, offsets.shape[0])
            ):
                for column in range(
                    wp.max(x / step - span + 1, 0), wp.min(x / step + 1, offsets.shape[1])
                ):
                    weight = profile[y - row * step] * profile[x - column * step]
                    offset = offsets[row, column] * scale
                    source = _floats(picture[y + offset[0], x + offset[1]])
                    colour += (source + biases[row, column]) * weight
                    total += weight
            colour = wp.min(wp.max(colour / total + wp.vec4(0.5), wp.vec4()), wp.vec4(255.0))
            picture[y, x] = wp.vec4ub(
                wp.uint8(colour[0]), wp.uint8(colour[1]), wp.uint8(colour[2]), wp.uint8(colour[3])
            )
