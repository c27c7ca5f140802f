"""The soft shadow that a body casts on the ground close to it."""

import numpy as np

from ..common import Array, dot
from ..scene.camera import Camera
from ..scene.rays import Window, ground_distance, window_around, window_rays
from ..scene.shape import Shape

REACH = 2.5
"""Radii of a ball beyond which it darkens nothing."""


def ground_shade(
    camera: Camera, shape: Shape, position: Array, rotation: Array
) -> tuple[Window, Array]:
    """The share [h,w] of the sky that the body hides from the ground in each pixel of a window.

    The body counts as a row of balls along its longest side.
    """
    radius = float(np.sqrt(np.sort(shape.size)[:2].prod()) / 2)
    extra = shape.size.max() / 2 - radius
    along = np.linspace(-extra, extra, min(1 + int(np.ceil(extra / radius - 0.05)), 6))
    balls = position + np.outer(along, rotation[:, shape.size.argmax()])
    balls = balls[balls[:, 1] < REACH * radius]
    if not len(balls) or camera.position[1] <= 0:
        return np.s_[0:0, 0:0], np.zeros((0, 0), np.float32)
    square = REACH * radius * np.array([[1, 0, 1], [1, 0, -1], [-1, 0, 1], [-1, 0, -1]])
    window = window_around(camera, (balls[:, None] * (1, 0, 1) + square).reshape(-1, 3))
    # It is so soft that every second pixel will do.
    coarse = tuple(slice(part.start, part.stop, 2) for part in window)
    rays = window_rays(camera, (coarse[0], coarse[1]))
    ground = camera.position + rays * np.minimum(ground_distance(camera, rays), 1e6)[..., None]
    shade = np.zeros(ground.shape[:2], np.float32)
    for ball in balls:
        away = np.maximum(dot(ground - ball, ground - ball) / radius**2, 1)
        shade += np.clip(ball[1] / radius, 1, None) * np.maximum(away**-1.5 - REACH**-3, 0)
    height, width = (part.stop - part.start for part in window)
    return window, np.minimum(shade, 1).repeat(2, axis=0).repeat(2, axis=1)[:height, :width]
