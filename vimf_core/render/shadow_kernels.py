"""How much of the sky and of the lamp a set of balls hides from the ground and from bodies."""

import warp as wp

from .shadows import PENUMBRA, REACH, UMBRA

kernel = wp.kernel(module="vimf_shadow", enable_backward=False)


@wp.func
def hidden_sky(ball: wp.vec4, point: wp.vec3, normal: wp.vec3) -> float:
    """Returns the share of a surface's sky that a ball hides, lowered to reach 0 at `REACH`."""
    way = (wp.vec3(ball[0], ball[1], ball[2]) - point) * (1.0 / ball[3])
    away = wp.max(wp.length_sq(way), 1.0)
    if away >= REACH * REACH:
        return 0.0
    falloff = 1.0 / (away * wp.sqrt(away)) - 1.0 / (REACH * REACH * REACH)
    return falloff * wp.max(wp.dot(way, normal), 0.0)


@kernel
def hide_sky_from_ground(
    lens: wp.mat33,
    rays: wp.mat33,
    eye: wp.vec3,
    balls: wp.array[wp.vec4],
    weights: wp.array[float],
    light: wp.array2d[float],
) -> None:
    """Dims `light` on the plane y = 0. `rays` is the inverse of the camera's `lens`."""
    for i in range(balls.shape[0]):
        ball = balls[i]
        if weights[i] <= 0.0 or ball[1] <= 0.0 or ball[1] > REACH * ball[3]:
            continue
        # A flat body's balls sink into the ground, and still hide all that is under them.
        ball[1] = wp.max(ball[1], ball[3])
        low, high = wp.vec2(1e6), wp.vec2(-1e6)
        for corner in range(4):
            side = wp.vec3(float(corner % 2) - 0.5, 0.0, float(corner // 2) - 0.5) * 2.0 * REACH
            seen = lens * (wp.vec3(ball[0], 0.0, ball[2]) + side * ball[3] - eye)
            pixel = wp.vec2(seen[0], seen[1]) / wp.max(seen[2], 1e-4 * ball[3])
            low, high = wp.min(low, pixel), wp.max(high, pixel)
        size = wp.vec2(float(light.shape[1]), float(light.shape[0]))
        low, high = wp.max(low, wp.vec2(0.0)), wp.min(high + wp.vec2(1.0), size)
        for y in range(int(low[1]), int(high[1])):
            for x in range(int(low[0]), int(high[0])):
                ray = rays * wp.vec3(float(x) + 0.5, float(y) + 0.5, 1.0)
                if ray[1] < 0.0:
                    hidden = hidden_sky(ball, eye - ray * eye[1] / ray[1], wp.vec3(0.0, 1.0, 0.0))
                    light[y, x] = light[y, x] * (1.0 - weights[i] * wp.min(hidden, 1.0))


@kernel
def shade_bodies(
    rays: wp.mat33,
    eye: wp.vec3,
    left: int,
    top: int,
    body: wp.array2d[wp.int16],
    depth: wp.array2d[float],
    normals: wp.array2d[wp.vec3],
    balls: wp.array[wp.vec4],
    owners: wp.array[wp.int32],
    casting: wp.array[float],
    neighbours: wp.array2d[wp.int32],
    sky: float,
    to_lamp: wp.vec3,
    shade: wp.array2d[float],
) -> None:
    """Fills in a window's shade on bodies. The length of `to_lamp` is the lamp's strength.

    A shadow is new, and so is drawn, as far as either of the two bodies has moved.
    """
    strength, lamp = wp.length(to_lamp), wp.normalize(to_lamp)
    for y in range(body.shape[0]):
        for x in range(body.shape[1]):
            k = int(body[y, x])
            if k < 0:
                continue
            ray = rays * wp.vec3(float(left + x) + 0.5, float(top + y) + 0.5, 1.0)
            point, normal = eye + ray * depth[y, x], normals[y, x]
            light, blocked = float(1.0), float(0.0)
            for place in range(neighbours.shape[1]):
                i = neighbours[k, place]
                if i < 0:
                    break
                ball, new = balls[i], wp.max(casting[k], casting[owners[i]])
                if new == 0.0:
                    continue
                light = light * (
                    1.0 - sky * new * wp.min(hidden_sky(ball, point, normal), 1.0) / 2.0
                )
                way = (wp.vec3(ball[0], ball[1], ball[2]) - point) * (1.0 / ball[3])
                if wp.dot(way, lamp) > 0.0 and wp.dot(way, normal) > 0.0:
                    aside = wp.length(wp.cross(way, lamp))
                    blocked = wp.max(blocked, new * (1.0 - wp.smoothstep(UMBRA, PENUMBRA, aside)))
            facing = wp.smoothstep(0.0, 0.4, wp.dot(normal, lamp))
            shade[y, x] = 1.0 - light * (1.0 - strength * blocked * facing)
