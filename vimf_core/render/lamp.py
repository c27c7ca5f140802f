"""The lamp that casts the shadows in the photo."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common import Array, circle, unit
from ..geometry.camera import Camera, fitted_size
from ..geometry.frame import at_pixels

LONG_SIDE = 640
"""The photo is searched at this size."""
FAINTEST = 0.05
"""A shadow that takes less than this share of the light is not looked for."""

_AROUND = circle(20)


@dataclass(frozen=True)
class Lamp:
    """A shadow moves by `slant` (x and z) per metre of height, and takes `strength` of light."""

    slant: tuple[float, float]
    strength: float


def shadow_outline(hull: Array, slant: Array, directions: Array) -> Array:
    """[...,D,2] x and z: the farthest point of the shadow in each direction, for slants [...,2]."""
    flat = hull[:, ::2] + np.maximum(hull[:, 1:2], 0) * slant[..., None, :]
    return np.take_along_axis(flat, (flat @ directions.T).argmax(axis=-2)[..., None], axis=-2)


def on_ground(flat: Array) -> Array:
    return np.insert(flat, 1, 0, axis=-1)


def find_lamp(camera: Camera, photo: Array, ground: Array, hulls: list[Array]) -> Lamp | None:
    """The lamp whose shadows' outlines have the ground darker within them than without, if any.

    Args:
        ground: [H,W] bool, where the photo shows the ground.
        hulls: world points [N,3] of each body.
    """
    size = fitted_size(camera.width, camera.height, LONG_SIDE)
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
            corners = shadow_outline(hull, slants, _AROUND)
            sides = np.roll(corners, -1, axis=1) - corners
            along = corners[:, :, None] + sides[:, :, None] * np.linspace(0.1, 0.9, 4)[:, None]
            out = (
                unit(sides[..., ::-1] * (1, -1))[:, :, None]
                * 0.2
                * np.ptp(hull[:, ::2], axis=0).min()
            )
            pixels = camera.project(on_ground(np.stack([along + out, along - out])))[0]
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
