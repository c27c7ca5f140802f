"""The Gauss-Newton steps of the fits that `least_squares` sets up.

The unknowns are the centre, the logarithms of four half sizes, and the yaw.
"""

# mypy: disable-error-code="valid-type, index, call-arg, operator"

import warp as wp
from warp import float64

from .form_kernels import nearest_face, support
from .least_squares import INDEPENDENT_MEASUREMENTS

kernel = wp.kernel(module="vimf_fit", enable_backward=False)

DAMPING, MAX_STEP = 0.3, 0.6
"""A step is damped by the first, and changes no value by more than the second."""
LEAST_LOG, GREATEST_LOG = -6.0, 2.0
"""The logarithm of a half size stays in this range."""
MIN_ROUNDING_LOG = 0.6
"""The log of a tub's edge radius stays this far under that of its least half size."""
CUT_WEIGHT = 0.04
"""This weighs a solid that passes a cut outline."""
DEPTH_WEIGHT = 0.3
"""All measured points together weigh this much against the outline."""
FLOOR_WEIGHT = 100.0
"""This is the inverse deviation of a known floor."""
TOO_TALL = 4.0
"""A supporter that would hide the feet on its top costs this many deviations per unit log
height."""

vec8, vec8d = wp.types.vector(8, wp.float32), wp.types.vector(8, float64)
mat88d = wp.types.matrix((8, 8), float64)


@wp.struct
class Sums:
    """The normal equations of some residuals, and the weighted sum of their squares."""

    matrix: mat88d
    gradient: vec8d
    square: float64


@wp.struct
class Planes:
    """The arguments of `fit` that give the planes."""

    family: int
    corners: wp.array[wp.vec3]
    normals: wp.array2d[wp.vec3]
    cut: wp.array2d[wp.bool]
    points: wp.array2d[wp.vec3]
    measured: wp.array[wp.bool]
    eyes: wp.array[wp.vec3]
    polishing: bool
    short_weight: float


@wp.func
def plane_sums(planes: Planes, k: int, values: vec8, half: wp.vec4, robust_scale: float) -> Sums:
    """Sums over the planes of fit `k`, as if none of its half sizes were tied."""
    family, corners, outline = planes.family, planes.corners, planes.normals.shape[1]
    centre, cos, sin = (
        wp.vec3(values[0], values[1], values[2]),
        wp.cos(values[7]),
        wp.sin(values[7]),
    )
    turn = wp.mat33(cos, 0.0, sin, 0.0, 1.0, 0.0, -sin, 0.0, cos)
    eye, points = (planes.eyes[k] - centre) * turn, planes.points.shape[1]
    matrix, gradient, square = mat88d(), vec8d(), float(0.0)
    for plane in range(outline + points * int(planes.measured[k])):
        way, through = wp.vec3(), wp.vec3(eye)
        if plane < outline:
            way = planes.normals[k, plane] * turn
        else:
            through = (planes.points[k, plane - outline] - centre) * turn
            _, way = nearest_face(family, corners, half, eye, through)
        farthest, growth = support(family, corners, half, way)
        residual = wp.dot(way, farthest - through)

        # Where the outline is cut the solid may go on, and a measured point may be far off.
        weight, loose, touching = DEPTH_WEIGHT / float(points), True, through
        if plane < outline:
            weight, loose, touching = float(planes.short_weight), False, farthest
            if residual > 0.0:
                cut = planes.cut[k, plane]
                weight = wp.where(cut, CUT_WEIGHT * float(not planes.polishing), 1.0)
                loose = cut or planes.polishing
            weight /= float(outline)
        robust = 1.0 / (1.0 + float(loose) * residual * residual / (robust_scale * robust_scale))
        square += weight * robust * residual * residual

        n, turning = turn * way, way[0] * touching[2] - way[2] * touching[0]
        row = vec8d(vec8(n[0], n[1], n[2], growth[0], growth[1], growth[2], growth[3], turning))
        weighted = row * float64(weight * robust * wp.sqrt(robust))
        matrix += wp.outer(weighted, row)
        gradient += weighted * float64(residual)
    return Sums(matrix, gradient, float64(square))


@wp.func
def with_prior(sums: Sums, slopes: vec8, deviations: float) -> Sums:
    row, residual = vec8d(slopes), float64(deviations)
    matrix, gradient = sums.matrix + wp.outer(row, row), sums.gradient + row * residual
    return Sums(matrix, gradient, sums.square + residual * residual)


@wp.func
def changing_priors(values: vec8, height: float, floor: float, tallest: float, bias: float) -> Sums:
    """Sums over the floor, the greatest height and the yaw's pull toward 0."""
    sums, row = Sums(), vec8()
    row[7] = bias * wp.cos(values[7])
    sums = with_prior(sums, row, bias * wp.sin(values[7]))
    if wp.isfinite(floor):
        row = vec8(0.0, 1.0, 0.0, 0.0, -height, 0.0, 0.0, 0.0)
        sums = with_prior(sums, row * FLOOR_WEIGHT, FLOOR_WEIGHT * (values[1] - height - floor))
    if 2.0 * height > tallest:
        row = vec8(0.0, 0.0, 0.0, 0.0, TOO_TALL, 0.0, 0.0, 0.0)
        sums = with_prior(sums, row, TOO_TALL * wp.log(2.0 * height / tallest))
    return sums


@wp.func
def solved(matrix: mat88d, vector: vec8d, size: int) -> vec8d:
    """Solves by elimination. The matrix is positive definite, and so needs no pivoting."""
    left, right = mat88d(matrix), vec8d(vector)
    for pivot in range(size):
        for row in range(size):
            if row != pivot:
                factor = left[row, pivot] / left[pivot, pivot]
                left[row] = left[row] - left[pivot] * factor
                right[row] = right[row] - right[pivot] * factor
    return wp.cw_div(right, wp.get_diag(left))


@wp.func
def stepped(values: vec8, step: vec8, rounded: bool) -> vec8:
    result = values - step / wp.max(wp.max(wp.abs(step)) / MAX_STEP, 1.0)
    for size in range(3, 7):
        result[size] = wp.clamp(result[size], LEAST_LOG, GREATEST_LOG)
    if rounded:
        least = wp.min(result[3], wp.min(result[4], result[5]))
        result[6] = wp.min(result[6], least - MIN_ROUNDING_LOG)
    return result


@kernel
def fit(
    family: int,
    corners: wp.array[wp.vec3],
    normals: wp.array2d[wp.vec3],
    cut: wp.array2d[wp.bool],
    points: wp.array2d[wp.vec3],
    measured: wp.array[wp.bool],
    eyes: wp.array[wp.vec3],
    polishing: bool,
    short_weight: float,
    prior_rows: wp.array2d[vec8],
    prior_values: wp.array2d[float],
    floors: wp.array[float],
    tallest: wp.array[float],
    noises: wp.array[float],
    bias: float,
    free: mat88d,
    rounded: bool,
    robust_scales: wp.array[float],
    unknowns: wp.array[vec8],
    squares: wp.array[wp.vec2d],
) -> None:
    """Takes a step at each robust scale but the last, at which it fills in `squares`.

    Those are the planes' mean square residual, and the sum of the priors' squares. The outline
    gives planes through the eye, and each point of a `measured` fit gives one along its face.
    `free` takes the values that are stored and changed to the eight that they stand for.
    """
    planes = Planes(family, corners, normals, cut, points, measured, eyes, polishing, short_weight)
    damping = wp.identity(8, float64) * float64(DAMPING)
    for k in range(unknowns.shape[0]):
        for step in range(robust_scales.shape[0]):
            values = unknowns[k]
            tied = vec8(free * vec8d(values))
            half = wp.vec4(wp.exp(tied[3]), wp.exp(tied[4]), wp.exp(tied[5]), wp.exp(tied[6]))
            sums = plane_sums(planes, k, values, half, robust_scales[step])
            priors = changing_priors(values, half[1], floors[k], tallest[k], bias)
            for place in range(prior_rows.shape[1]):
                row = prior_rows[k, place]
                priors = with_prior(priors, row, wp.dot(row, tied) - prior_values[k, place])
            squares[k] = wp.vec2d(sums.square, priors.square)
            if step + 1 < robust_scales.shape[0]:
                noisy = sums.square + float64(noises[k] * noises[k])
                certainty = float64(INDEPENDENT_MEASUREMENTS) / noisy
                matrix = wp.transpose(free) * (sums.matrix * certainty + priors.matrix) * free
                gradient = (sums.gradient * certainty + priors.gradient) * free
                change = solved(matrix + damping, gradient, 8)
                unknowns[k] = stepped(values, vec8(change), rounded)
