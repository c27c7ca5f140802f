"""The shadows that moving bodies cast on the ground and on each other, in few pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common import UP, Array, length, unit
from ..geometry.camera import Camera, fitted_size
from ..geometry.frame import Frame
from ..geometry.posed import Posed
from ..kernels import Kernels
from ..lazy_imports import cv2
from .lamp import Lamp
from .windows import bounds

LONG_SIDE = 320
"""Shadows are soft, so they are drawn this small."""
DARKEST_CONTACT = 0.7
"""The share of the sky's light that a body takes from what lies right under it."""
SOFTNESS = 0.07
BLUR_RANGE = (1, 4)
"""The blur of a shadow's edge: as a share of the body's size, and its limits in these pixels."""
FOOT_SHADE, FOOT_GAP = 0.55, 0.5
"""With no lamp, a body takes this share of the light under it, until it is so many radii up."""
MAX_BALLS = 6
"""A body hides the sky like a row of up to this many balls."""
FAINT = 1 / 512
"""A shadow that takes less of the light than this changes no pixel."""

_KERNELS = Kernels(".shadow_kernels", __package__)


class Shadows(NamedTuple):
    """[h,w] float32 each, over the whole picture: the share of light that a surface loses."""

    ground: Array
    bodies: Array


def shadows(camera: Camera, posed: Sequence[Posed], casting: Array, lamp: Lamp | None) -> Shadows:
    """`casting` [K] is the share of each body's shadow that the photo does not already show."""
    camera = camera.resized(*np.maximum(fitted_size(camera.width, camera.height, LONG_SIDE), 2))
    coarse = [each._replace(mesh=each.mesh.coarse) for each in posed]
    view, size = Frame(camera, coarse), (camera.height, camera.width)
    balls, owners = _balls(posed)
    # What the lamp does not give comes from the sky.
    sky = DARKEST_CONTACT * (1 - lamp.strength / 2 if lamp else 1)
    rays, weights = np.float32(np.linalg.inv(view.lens)), casting.astype(np.float32)
    ground, bodies = np.ones(size, np.float32), np.zeros(size, np.float32)
    if camera.position[1] > 0:
        _KERNELS.hide_sky_from_ground(
            *(np.float32(view.lens), rays, camera.position, balls, sky * weights[owners], ground)
        )
        if lamp:
            ground *= 1 - lamp.strength * _cast_on_ground(view, casting, lamp.slant)
        else:
            # Balls leave the corners of a flat base lit, and it would seem to float.
            gaps = [max(each.probes[:, 1].min(), 0) / each.mesh.radius for each in posed]
            near = casting * np.clip(1 - np.divide(gaps, FOOT_GAP), 0, 1)
            ground = np.minimum(ground, 1 - FOOT_SHADE * _cast_on_ground(view, near, (0, 0)))
    if len(posed) > 1:
        to_lamp = unit(UP - np.insert(lamp.slant, 1, 0)) * lamp.strength if lamp else 0 * UP
        _KERNELS.shade_bodies(
            *(rays, camera.position, view.window[1].start, view.window[0].start),
            *(view.nearest.body, view.nearest.depth, view.normals()),
            *(balls, owners, weights, _neighbours(posed, balls, owners), sky, to_lamp),
            bodies[view.window],
        )
        # A body's outline is finer than these pixels, so its shade reaches one further.
        bodies = np.where(view.index() < 0, cv2.dilate(bodies, np.ones((3, 3))), bodies)
    return Shadows(1 - ground, bodies)


def darken(picture: Array, shadow: Array, receives: Array) -> None:
    """Takes a shadow's share of the light from a picture [H,W,3], where `receives` [H,W] bool."""
    scale = np.divide(shadow.shape, receives.shape)
    window = tuple(
        slice(int(side.start / each), int(np.ceil(side.stop / each)))
        for side, each in zip(bounds(shadow > FAINT, 1), scale, strict=True)
    )
    if (part := picture[window]).size:
        lost = cv2.resize(cv2.convertScaleAbs(shadow, alpha=255), receives.shape[::-1])[window]
        light = cv2.cvtColor(~(lost * receives[window]), cv2.COLOR_GRAY2RGB)
        cv2.multiply(part, light, part, 1 / 255)


def _balls(posed: Sequence[Posed]) -> tuple[Array, Array]:
    """Returns [B,4] float32 the centres and radii of balls along the bodies, and whose [B]."""
    sizes = np.array([each.mesh.extremes[1] - each.mesh.extremes[0] for each in posed])
    shortest, middle, longest = np.sort(sizes).T
    radii = np.maximum(np.sqrt(shortest * middle) / 2, 1e-3 * longest)
    extra = longest / 2 - radii
    counts = np.minimum(1 + np.ceil(extra / radii - 0.05).astype(int), MAX_BALLS)
    owners, steps = np.nonzero(np.arange(MAX_BALLS) < counts[:, None])
    along = extra[owners] * (2 * steps / np.maximum(counts[owners] - 1, 1) - 1)
    axes = np.array([e.rotation[:, k] for e, k in zip(posed, sizes.argmax(axis=1), strict=True)])
    centres = np.array([each.centre for each in posed])[owners] + along[:, None] * axes[owners]
    return np.column_stack([centres, radii[owners]]).astype(np.float32), owners.astype(np.int32)


def _neighbours(posed: Sequence[Posed], balls: Array, owners: Array) -> Array:
    """Returns [K,N] int32 for each body the nearest balls of others, filled up with -1."""
    middles = np.array([each.centre for each in posed])
    apart = length(middles[:, None] - balls[:, :3]) - balls[:, 3]
    apart[owners, np.arange(len(owners))] = np.inf
    nearest = np.argsort(apart, axis=1)[:, : 2 * MAX_BALLS]
    return np.where(np.take_along_axis(apart, nearest, 1) < np.inf, nearest, -1).astype(np.int32)


def _cast_on_ground(view: Frame, casting: Array, slant: tuple[float, float]) -> Array:
    """Returns [h,w] from 0 to 1: the bodies' outlines, flattened along a lamp's `slant`."""
    camera, centres = view.camera, np.array([each.centre for each in view.bodies])
    chosen = np.flatnonzero((casting > 0) & (centres[:, 1] > 0))
    flatten = np.array([[1, slant[0], 0], [0, 0, 0], [0, slant[1], 1]])
    flat = [
        Posed(each.mesh, flatten @ each.centre, flatten @ each.rotation) for each in view.bodies
    ]
    outlines = Frame(camera.resized(2 * camera.width, 2 * camera.height), flat, only=chosen)
    fine = np.zeros((2 * camera.height, 2 * camera.width), np.float32)
    fine[outlines.window] = np.append(casting, 0).astype(np.float32)[outlines.nearest.body]
    sizes = np.array([2 * each.mesh.radius for each in view.bodies])
    across = np.median(sizes / (np.abs(camera.project(centres)[1]) + 1e-9)) * camera.focal[0]
    blur = np.clip(SOFTNESS * across * abs(camera.forward[1]) ** 0.5, *BLUR_RANGE)
    small = cv2.resize(fine, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(small, (0, 0), float(blur)))
