"""The shadows that bodies cast on the ground."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ..common import Array, circle, dot
from ..geometry.camera import Camera, fitted_size
from ..geometry.particles import outermost
from ..geometry.rays import Window, ground_distance, window_around, window_rays
from ..geometry.shapes import Shape
from .lamp import Lamp, on_ground, shadow_outline

LONG_SIDE = 320
"""Shadows are soft, so they are drawn this small."""
REACH = 2.5
"""Radii of a ball beyond which it hides no sky."""
SOFTNESS = 0.07
"""The blur of a shadow's edge, as a share of the body's size."""


class Ground:
    """The plane y = 0 as one camera sees it, in few pixels."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera = camera.resized(*fitted_size(camera.width, camera.height, LONG_SIDE))
        rays = window_rays(camera, np.s_[0 : camera.height, 0 : camera.width])
        self.points = (
            camera.position + rays * np.minimum(ground_distance(camera, rays), 1e6)[..., None]
        ).astype(np.float32)

    def contact_shade(self, shape: Shape, position: Array, rotation: Array) -> tuple[Window, Array]:
        """The share [h,w] of the sky that a body hides. It counts as a row of balls."""
        radius = float(np.sqrt(np.sort(shape.size)[:2].prod()) / 2)
        extra = shape.size.max() / 2 - radius
        along = np.linspace(-extra, extra, min(1 + int(np.ceil(extra / radius - 0.05)), 6))
        balls = position + np.outer(along, rotation[:, shape.size.argmax()])
        balls = balls[(balls[:, 1] < REACH * radius) & (balls[:, 1] > 0)]
        if not len(balls):
            return np.s_[0:0, 0:0], np.zeros((0, 0), np.float32)
        square = REACH * radius * np.array([[1, 0, 1], [1, 0, -1], [-1, 0, 1], [-1, 0, -1]])
        window = window_around(self.camera, (balls[:, None] * (1, 0, 1) + square).reshape(-1, 3))
        ways = self.points[window] - balls[:, None, None].astype(np.float32)
        away = np.maximum(dot(ways, ways) / np.float32(radius**2), 1)
        hidden = np.maximum(1 / (away * np.sqrt(away)) - REACH**-3, 0)
        return window, np.minimum(
            np.tensordot(np.clip(balls[:, 1] / radius, 1, None), hidden, 1), 1
        )

    def cast_shade(self, hulls: list[Array], weights: Array, lamp: Lamp) -> Array:
        """[h,w] from 0 to 1: the shadows of world points [N,3] each, as dark as their `weights`."""
        camera = self.camera
        picture = Image.new("L", (2 * camera.width, 2 * camera.height))
        draw = ImageDraw.Draw(picture)
        for place in np.argsort(weights):
            hull = hulls[place]
            if hull[:, 1].mean() > 0:
                pixels = camera.project(
                    on_ground(shadow_outline(hull, np.array(lamp.slant), circle(48)))
                )[0]
                if np.abs(pixels).max() < 1e4:
                    draw.polygon((2 * pixels - 0.5).ravel().tolist(), round(255 * weights[place]))
        far = np.abs(camera.project(np.array([hull.mean(axis=0) for hull in hulls]))[1]) + 1e-9
        across = np.median([np.ptp(hull, axis=0).max() for hull in hulls] / far) * camera.focal[0]
        blur = ImageFilter.GaussianBlur(
            float(np.clip(SOFTNESS * across * abs(camera.forward[1]) ** 0.5, 1, 4))
        )
        return np.asarray(picture.reduce(2).filter(blur)) / np.float32(255)


def hull_points(shape: Shape) -> Array:
    """[N,3] enough of a shape's outermost points to cast its shadow."""
    vertices = np.asarray(shape.mesh.vertices)
    return vertices[outermost(vertices, 150)]
