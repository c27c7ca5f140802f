"""Tells from the bodies' shapes where their shadows can lie in the photo, and finds them there."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..common import Array, Progress, cancellable, circle
from ..geometry.camera import Camera, fitted_size, resampled
from ..geometry.rays import Window
from ..lazy_imports import cv2
from ..scene.clip import Clip
from .lamp import Lamp, on_ground, shadow_outline
from .shadow_removal import BLACK, Caster, find_shadows
from .windows import bounds, distance_to, grown, local_mean

OVERVIEW = 320
"""The long side of the copy in which zones are first laid out."""
BODY_PIXELS = 56
"""Shadows are measured in a copy in which a body is about this many pixels across."""
MAX_PIXELS = 16_000
"""That copy is made smaller still if its zones would have more pixels than this."""
LONGER = 1.8
"""A shadow fades toward its tip, so it may reach this many times as far as its outline says."""
GROUND_MARGIN, PICTURE_MARGIN = 0.5, 0.2
"""A zone is wider than the shadow by these shares of the body's size: on the ground, and again in
the picture, since the ground's tilt is a guess."""
FOOT_MARGIN = 0.7
"""In the picture, a zone also reaches this share of the body's size from its foot."""
CLEAR_LINE = 0.04
"""A line of contact is clear if it is this much darker, in log brightness, than the ground."""
FEATHER = 0.05
"""Where a shadow is fainter than this, the plate is blended with the photo."""
FOOT_HEIGHT = 0.2
"""The share of a body's height that counts as its foot."""


@dataclass(frozen=True, eq=False)
class Shadow:
    """The shadows of some bodies that leave, measured in a small copy of a window of the photo.

    Attributes:
        darkness: [h,w,3] float32, in log brightness.
        rough: [h,w] bool, where a smooth gain cannot bring the ground back.
        shares: for each body's index, [h,w] from 0 to 1: how far the shadow goes when it does.
    """

    window: Window
    darkness: Array
    rough: Array
    shares: dict[int, Array]

    def relit(self, picture: Array, sign: int = 1) -> Array:
        """Returns the window of `picture` [H,W,3] uint8 without the shadows; with -1, with them."""
        channels = []
        for channel, gain in zip(
            cv2.split(picture[self.window]), cv2.split(np.exp(sign * self.darkness)), strict=True
        ):
            lifted = cv2.add(channel, np.array([BLACK]), dtype=cv2.CV_32F)
            lifted *= self._enlarged(gain)
            channels.append(cv2.subtract(lifted, np.array([BLACK]), dtype=cv2.CV_8U))
        return cv2.merge(channels)

    def repainted(self) -> Array:
        """Returns `rough` at the size of the window."""
        return self._enlarged(self.rough * np.uint8(255)) > 127

    def share(self, k: int) -> Array:
        """Returns a body's share as uint8 up to 255, at the size of the window."""
        return self._enlarged((255 * self.shares[k]).astype(np.uint8))

    def _enlarged(self, values: Array) -> Array:
        tall, wide = self.window
        return cv2.resize(values, (wide.stop - wide.start, tall.stop - tall.start))


def photographed_shadows(
    clip: Clip,
    hidden: Array,
    hulls: dict[int, Array],
    leaving: list[int],
    lamp: Lamp | None,
    rim: int,
    progress: Progress,
) -> list[Shadow]:
    """Finds the shadows of the bodies with the indices `leaving`. Zones that meet are joined.

    Args:
        hidden: [H,W] bool, where the photo does not show the plain ground.
        hulls: for each body's number, its outermost world points [N,3] as photographed.
        rim: the pixels by which a mask may be off.
    """
    assert clip.photo is not None and clip.labels is not None
    camera, numbers = clip.cameras[0], list(hulls)
    overview = camera.resized(*fitted_size(*clip.size, OVERVIEW))
    labels = resampled(clip.labels, overview.width, overview.height)
    zones = np.array([_caster(overview, labels == n, hulls[n], lamp).zone for n in numbers])
    flat = zones[:, ::2, ::2].reshape(len(zones), -1).astype(np.float32)
    meet = flat @ flat[leaving].T > 0
    count, groups = connected_components(meet[leaving], directed=False)
    shadows = []
    for group in cancellable(range(count), progress):
        members = np.flatnonzero(meet[:, groups == group].any(axis=1)).tolist()
        own = [k for k, found in zip(leaving, groups, strict=True) if found == group]
        if not members:
            continue
        zone, scale = zones[members].any(axis=0), np.divide(hidden.shape, labels.shape)
        size = np.sqrt(np.median([np.count_nonzero(labels == numbers[k]) + 1 for k in own]))
        zoom = min(BODY_PIXELS / size, np.sqrt(MAX_PIXELS / zone.sum()), scale.min()) / scale
        tall, wide = (
            slice(round(side.start * factor), round(side.stop * factor))
            for side, factor in zip(bounds(np.asarray(zone), 2 + int(size / 5)), scale, strict=True)
        )
        height, width = np.maximum(np.rint(hidden[tall, wide].shape * zoom), 3).astype(int).tolist()
        small = camera.cropped((wide.start, tall.start, wide.stop, tall.stop), width, height)
        picture, covered = (
            cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA)
            for part in (clip.photo[tall, wide], hidden[tall, wide] * np.uint8(255))
        )
        shown = resampled(clip.labels[tall, wide], width, height)
        casters = [_caster(small, shown == numbers[k], hulls[numbers[k]], lamp) for k in members]
        part = clip.photo[tall, wide], clip.labels[tall, wide]
        lines = np.array([_contact_line(*part, numbers[k], rim) for k in members])
        darkness, rough, shares = find_shadows(picture, covered > 8, casters, lines)
        mine = shares[[members.index(k) for k in own if k in members]]
        darkness *= mine.sum(axis=0)[..., None]
        rough &= mine.sum(axis=0) > 0.5
        there = np.maximum(grown(rough, 1), np.abs(darkness).max(axis=2) / FEATHER).clip(0, 1)
        if there.any():
            mine *= there / np.maximum(mine.max(axis=0), 1e-9)
            found = dict(zip((k for k in own if k in members), mine, strict=True))
            shadows.append(Shadow((tall, wide), darkness, rough, found))
    return shadows


def _contact_line(photo: Array, labels: Array, number: int, rim: int) -> float:
    """Returns from -1 to 1 how far the ground is darker right beside a mask's lowest quarter.

    A real object has such a line where it meets the ground, even in the softest light.
    """
    own = labels == number
    tall, _ = bounds(own, 0)
    own[: tall.stop - (tall.stop - tall.start) // 4 - 1] = False
    window = bounds(own, 5 * rim + 4)
    if not own.any():
        return 0.0
    away, free = distance_to(labels[window] == number), labels[window] == 0
    near, far = (
        free & (away > rim) & (away <= 2 * rim + 1),
        free & (away > 3 * rim + 2) & (away <= 5 * rim + 4),
    )
    if not (near.any() and far.any()):
        return 0.0
    light = np.log(cv2.cvtColor(photo[window], cv2.COLOR_RGB2GRAY) + np.float32(BLACK))[..., None]
    outer, inner = (local_mean(light, ring, 3 * rim)[near] for ring in (far, near))
    return float(np.tanh((outer - inner) / CLEAR_LINE).mean())


def _caster(camera: Camera, own: Array, hull: Array, lamp: Lamp | None) -> Caster:
    """Lays out the shadow of a body with the pixels `own` [h,w] and the world points `hull`."""
    directions, slant = circle(24), np.array(lamp.slant if lamp else (0.0, 0.0))
    size, (low, high) = np.sqrt(np.count_nonzero(own)), np.percentile(hull[:, 1], (0, 100))

    def drawn(points: Array, slant: Array, margin: float = 0) -> Array:
        outline = shadow_outline(points, slant, directions) + margin * directions
        pixels = camera.project(on_ground(outline))[0]
        pixels = pixels[np.isfinite(pixels[:, 0])].clip(-1e4, 1e4).astype(np.int32)
        picture = np.zeros(own.shape, np.uint8)
        if len(pixels) and camera.position[1] > 0 and high > 0:
            cv2.fillConvexPoly(picture, cv2.convexHull(pixels), (1,))
        return picture.view(bool)

    core, width = drawn(hull, slant), np.ptp(hull, axis=0).prod() ** (1 / 3)
    zone = drawn(hull, LONGER * slant, GROUND_MARGIN * width)
    zone |= drawn(hull, 0 * slant, GROUND_MARGIN * width)
    zone = grown(zone, 2 + int(PICTURE_MARGIN * size))
    if low > FOOT_HEIGHT * (high - low):
        return Caster(zone, core, core)
    sole = drawn(hull[hull[:, 1] <= low + FOOT_HEIGHT * (high - low)], 0 * slant)
    foot = grown(own, 2) & grown(sole, 2 + int(size / 12))
    return Caster(zone | (distance_to(foot) < FOOT_MARGIN * size), core, foot)
