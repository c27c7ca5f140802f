"""The shadows that moving bodies cast on the ground and on each other, in few pixels."""

from collections.abc import Sequence
from itertools import chain
from statistics import median
from typing import NamedTuple

import numpy as np

from ..common import Array, length, unit
from ..geometry.camera import Camera, fitted_size
from ..geometry.frame import Frame
from ..geometry.posed import Posed
from ..geometry.rays import Window, widened
from ..kernels import Kernels
from ..lazy_imports import cv2
from .lamp import Lamp
from .layer import NO_SHADOW
from .windows import bounds

LONG_SIDE = 320
"""Shadows are soft, so they are drawn this small."""
DARKEST_CONTACT = 0.7
"""The share of the sky's light that a body takes from what lies right under it."""
SOFTNESS = 0.07
BLUR_RANGE = (1, 4)
"""The blur of a shadow's edge: as a share of the body's size, and its limits in these pixels."""
FOOT_SHADE, FOOT_GAP = 0.55, 0.5
"""A body takes this share of the light under it, until it is so many radii up."""
MAX_BALLS = 6
"""A body hides the sky like a row of up to this many balls."""
REACH = 2.5
"""A ball hides no sky from what is more than this many of its radii away."""
UMBRA, PENUMBRA = 0.7, 1.15
"""In a ball's radii from the lamp's ray: where its shadow is full, and where it ends."""
FAINT = 1 / 512
"""A shadow that takes less of the light than this changes no pixel."""

_KERNELS = Kernels(".shadow_kernels", __package__)


class Shadows(NamedTuple):
    """[h,w] float32 each, over the whole picture: the share of light that a surface loses."""

    ground: Array
    bodies: Array


class _Balls(NamedTuple):
    """[B,4] float32 the centres and radii of balls along the bodies, and [B] int32 whose."""

    spheres: Array
    owners: Array


def shadows(camera: Camera, posed: Sequence[Posed], casting: Array, lamp: Lamp | None) -> Shadows:
    """`casting` [K] is the share of each body's shadow that the photo does not already show."""
    camera = camera.resized(*np.maximum(fitted_size(camera.width, camera.height, LONG_SIDE), 2))
    solids = [each.solids for each in posed]
    posed, casting = list(chain(*solids)), casting.repeat(list(map(len, solids)))
    coarse = [each._replace(mesh=each.mesh.coarse) for each in posed]
    balls = _balls(posed)
    # What the lamp does not give comes from the sky.
    sky = DARKEST_CONTACT * (1 - lamp.strength / 2 if lamp else 1)
    return Shadows(
        _on_ground(camera, coarse, balls, casting, lamp, sky),
        _on_bodies(camera, coarse, balls, casting, lamp, sky),
    )


def darken(picture: Array, shadow: Array, receives: Array) -> None:
    """Takes a shadow's share of the light from a picture [H,W,3], where `receives` [H,W] bool."""
    source = bounds(shadow > FAINT, 1)
    scales = (fine / coarse for fine, coarse in zip(receives.shape, shadow.shape, strict=True))
    window = tuple(
        slice(round(side.start * scale), round(side.stop * scale))
        for side, scale in zip(source, scales, strict=True)
    )
    if (part := picture[window]).size:
        lost = cv2.resize(cv2.convertScaleAbs(shadow[source], alpha=255), part.shape[1::-1])
        light = cv2.cvtColor(~(lost * receives[window]), cv2.COLOR_GRAY2RGB)
        cv2.multiply(part, light, part, 1 / 255)


def _on_ground(
    camera: Camera,
    posed: Sequence[Posed],
    balls: _Balls,
    casting: Array,
    lamp: Lamp | None,
    sky: float,
) -> Array:
    if camera.position[1] <= 0:
        return NO_SHADOW
    light = np.ones((camera.height, camera.width), np.float32)
    lens, weights = np.float32(camera.lens), np.float32(sky * casting[balls.owners])
    _KERNELS.hide_sky_from_ground(
        lens, np.linalg.inv(lens), camera.position, balls.spheres, weights, light
    )
    outlines = _Outlines(camera, posed)
    if lamp:
        window, cast = outlines.flattened(lamp.strength * casting, lamp.slant)
        light[window] *= 1 - cast
    # Balls leave the corners of a flat base lit, and it would seem to float.
    gaps = np.array([each.probes[:, 1].min() / each.mesh.radius for each in posed])
    near = casting * (1 - gaps / FOOT_GAP).clip(0, 1)
    window, cast = outlines.flattened(FOOT_SHADE * near, (0, 0))
    np.minimum(light[window], 1 - cast, out=light[window])
    return 1 - light


def _on_bodies(
    camera: Camera,
    posed: Sequence[Posed],
    balls: _Balls,
    casting: Array,
    lamp: Lamp | None,
    sky: float,
) -> Array:
    to_lamp = unit(np.array([-lamp.slant[0], 1, -lamp.slant[1]])) if lamp else np.zeros(3)
    neighbours = _neighbours(posed, balls, casting, to_lamp)
    if neighbours.max() < 0:
        return NO_SHADOW
    view, shade = Frame(camera, posed), np.zeros((camera.height, camera.width), np.float32)
    (rows, columns), (body, _, depth) = view.window, view.nearest
    if body.size:
        part = shade[view.window]
        _KERNELS.shade_bodies(
            *(np.linalg.inv(camera.lens), camera.position, columns.start, rows.start),
            *(body, depth, view.normals(), *balls, np.float32(casting), neighbours),
            *(sky, to_lamp * (lamp.strength if lamp else 0), part),
        )
        # A body's outline is finer than these pixels, so its shade reaches one further.
        np.copyto(part, cv2.dilate(part, None), where=body < 0)
    return shade


def _balls(posed: Sequence[Posed]) -> _Balls:
    sizes = np.array([each.mesh.extremes[1] - each.mesh.extremes[0] for each in posed])
    shortest, middle, longest = np.sort(sizes).T
    radii = np.maximum(np.sqrt(shortest * middle) / 2, 1e-3 * longest)
    extra = longest / 2 - radii
    counts = np.minimum(1 + np.ceil(extra / radii - 0.05).astype(int), MAX_BALLS)
    owners, steps = np.nonzero(np.arange(MAX_BALLS) < counts[:, None])
    along = extra[owners] * (2 * steps / np.maximum(counts[owners] - 1, 1) - 1)
    axes = np.array([e.rotation[:, k] for e, k in zip(posed, sizes.argmax(axis=1), strict=True)])
    centres = np.array([each.centre for each in posed])[owners] + along[:, None] * axes[owners]
    return _Balls(np.float32(np.column_stack([centres, radii[owners]])), np.int32(owners))


def _neighbours(posed: Sequence[Posed], balls: _Balls, casting: Array, to_lamp: Array) -> Array:
    """Returns [K,N] int32 the nearest balls that may shade each body anew, filled up with -1."""
    (spheres, owners), bodies = balls, np.arange(len(posed))[:, None]
    ways = spheres[:, :3] - np.array([[each.centre] for each in posed])
    radii, apart = np.array([[each.mesh.radius] for each in posed]), length(ways)
    aside = length(ways - np.maximum(ways @ to_lamp, 0)[..., None] * to_lamp)
    shades = (apart < radii + REACH * spheres[:, 3]) | (aside < radii + PENUMBRA * spheres[:, 3])
    shades &= (owners != bodies) & (casting[bodies] + casting[owners] > 0)
    nearest = np.argsort(np.where(shades, apart - spheres[:, 3], np.inf))[:, : 2 * MAX_BALLS]
    return np.int32(np.where(shades[bodies, nearest], nearest, -1))


class _Outlines:
    """Draws the bodies' outlines on the ground, with soft edges."""

    def __init__(self, camera: Camera, posed: Sequence[Posed]) -> None:
        self.size, self.posed = (camera.height, camera.width), posed
        self.fine = camera.resized(2 * camera.width, 2 * camera.height)
        self.centres = np.array([each.centre for each in posed])
        depths = np.abs((self.centres - camera.position) @ camera.forward) + 1e-9
        across = median(2 * each.mesh.radius / d for each, d in zip(posed, depths, strict=True))
        blur = SOFTNESS * across * camera.focal[0] * abs(camera.forward[1]) ** 0.5
        self.blur = min(max(blur, BLUR_RANGE[0]), BLUR_RANGE[1])

    def flattened(self, shares: Array, slant: tuple[float, float]) -> tuple[Window, Array]:
        """Returns a window, and [h,w] float32 in it: `shares` [K], cast along a lamp's `slant`."""
        flatten = np.array([[1, slant[0], 0], [0, 0, 0], [0, slant[1], 1]])
        flat = [Posed(mesh, flatten @ at, flatten @ turn) for mesh, at, turn in self.posed]
        view = Frame(self.fine, flat, only=np.flatnonzero((shares > 0) & (self.centres[:, 1] > 0)))
        rows, columns = (slice(side.start // 2, (side.stop + 1) // 2) for side in view.window)
        window = widened((rows, columns), int(4 * self.blur) + 2, self.size)[0]
        fine = np.zeros([2 * (side.stop - side.start) for side in window], np.float32)
        top, left = (a.start - 2 * b.start for a, b in zip(view.window, window, strict=True))
        body = view.nearest.body
        inner = fine[top : top + body.shape[0], left : left + body.shape[1]]
        inner[:] = np.float32([*shares, 0]).take(body, mode="wrap")
        small = cv2.resize(fine, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return window, cv2.GaussianBlur(small, (0, 0), self.blur)
