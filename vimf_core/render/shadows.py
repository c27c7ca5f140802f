"""The shadows that bodies cast on the ground, and the lamp behind the photo's own."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from ..common import Array, circle, dot, unit
from ..geometry.camera import Camera, fitted_size
from ..geometry.particles import outermost
from ..geometry.rays import Window, ground_distance, window_around, window_rays
from ..geometry.shapes import Shape
from .background import at_pixels

LONG_SIDE = 320
"""Shadows are soft, so they are drawn this small."""
REACH = 2.5
"""Radii of a ball beyond which it hides no sky."""
SOFTNESS = 0.07
"""The blur of a shadow's edge, as a share of the body's size."""
FAINTEST = 0.05
"""A shadow that takes less than this share of the light is not looked for."""

_AROUND = circle(20)


@dataclass(frozen=True)
class Lamp:
    """A shadow moves by `slant` (x and z) per metre of height, and takes `strength` of light."""

    slant: tuple[float, float]
    strength: float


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
                    _on_ground(_footprint(hull, np.array(lamp.slant), circle(48)))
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


def _footprint(hull: Array, slant: Array, directions: Array) -> Array:
    """[...,D,2] x and z: the farthest point of the shadow in each direction, for slants [...,2]."""
    flat = hull[:, ::2] + np.maximum(hull[:, 1:2], 0) * slant[..., None, :]
    return np.take_along_axis(flat, (flat @ directions.T).argmax(axis=-2)[..., None], axis=-2)


def _on_ground(flat: Array) -> Array:
    return np.insert(flat, 1, 0, axis=-1)


def find_lamp(camera: Camera, photo: Array, ground: Array, hulls: list[Array]) -> Lamp | None:
    """The lamp whose shadows' outlines have the ground darker within them than without, if any.

    Args:
        ground: [H,W] bool, where the photo shows the ground.
        hulls: world points [N,3] of each body.
    """
    size = fitted_size(camera.width, camera.height, 2 * LONG_SIDE)
    camera = camera.resized(*size)
    grey = np.asarray(Image.fromarray(photo).convert("L").resize(size, Image.Resampling.BOX))
    clear = (
        np.asarray(Image.fromarray(ground).convert("L").resize(size, Image.Resampling.BOX)) == 255
    )
    light = np.where(
        ndimage.minimum_filter(clear, 5), np.log(ndimage.uniform_filter(grey + 8.0, 3)), np.nan
    )
    hulls = sorted(hulls, key=lambda hull: -np.ptp(hull[:, 1]))[:8]

    def contrasts(slants: Array) -> Array:
        """[L,N] across the outlines, for slants [L,2]; NaN where it does not show."""
        found = []
        for hull in hulls:
            corners = _footprint(hull, slants, _AROUND)
            sides = np.roll(corners, -1, axis=1) - corners
            along = corners[:, :, None] + sides[:, :, None] * np.linspace(0.1, 0.9, 4)[:, None]
            out = (
                unit(sides[..., ::-1] * (1, -1))[:, :, None]
                * 0.2
                * np.ptp(hull[:, ::2], axis=0).min()
            )
            pixels = camera.project(_on_ground(np.stack([along + out, along - out])))[0]
            outer, inner = np.where(camera.contains(pixels), at_pixels(light, pixels), np.nan)
            found.append(np.where(out.any(axis=-1), outer - inner, np.nan).reshape(len(slants), -1))
        return np.concatenate(found, axis=1)

    slants = (np.array([0.15, 0.35, 0.6, 0.9, 1.3, 1.8, 2.5])[:, None, None] * circle(24)).reshape(
        -1, 2
    )
    for step in (0.08, 0.03, 0):
        found = contrasts(slants)
        seen = np.isfinite(found).sum(axis=1)
        # A shadow is darker all along its outline, so one strong edge must not count for much.
        best = (np.nansum(np.tanh(found / 0.12), axis=1) / np.sqrt(seen + 10)).argmax()
        slant, edge = slants[best], found[best][np.isfinite(found[best])]
        slants = slant + step * (1 + np.hypot(*slant)) * (np.indices((3, 3)).reshape(2, -1).T - 1)
    if len(edge) < 8 or np.percentile(edge, 35) < FAINTEST:
        return None
    return Lamp((float(slant[0]), float(slant[1])), float(1 - np.exp(-np.median(edge))))
