"""Marches rays against the measured depth of the background."""

import warp as wp

kernel = wp.kernel(module="vimf_background", enable_backward=False)

HALVINGS = wp.constant(3)
"""The step in which a ray meets the surface is halved this many times."""


@wp.func
def surface(backdrop: wp.array2d[float], far: float, place: wp.vec2) -> float:
    """Returns the inverse depth at the nearest pixel, and at least `far`."""
    x = int(wp.clamp(place[0], 0.0, float(backdrop.shape[1] - 1)))
    y = int(wp.clamp(place[1], 0.0, float(backdrop.shape[0] - 1)))
    return wp.max(1.0 / backdrop[wp.max(y, 0), wp.max(x, 0)], far)


@kernel
def march(
    backdrop: wp.array2d[float],
    starts: wp.array[wp.vec2],
    drifts: wp.array[wp.vec2],
    near: float,
    far: float,
    steps: int,
    found: wp.array[wp.vec4],
) -> None:
    """Finds the greatest inverse depth w at which `starts` + w `drifts` is behind the surface.

    For each ray it fills in the two w between which that is, and the surface's inverse depth
    halfway between them and at the nearer one.
    """
    step = (near - far) / float(steps)
    for ray in range(starts.shape[0]):
        start, drift = starts[ray], drifts[ray]
        level = int(steps - 1)
        low = far + step * float(level)
        while level > 0 and surface(backdrop, far, start + drift * low) < low:
            level -= 1
            low = far + step * float(level)
        high = low + step
        for _ in range(HALVINGS):
            middle = (low + high) / 2.0
            solid = surface(backdrop, far, start + drift * middle) >= middle
            low, high = wp.where(solid, middle, low), wp.where(solid, high, middle)
        between = surface(backdrop, far, start + drift * ((low + high) / 2.0))
        found[ray] = wp.vec4(low, high, between, surface(backdrop, far, start + drift * high))
