"""What each object leaves in the photo when it goes: itself, its shadow and its reflection."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common import Array, InputError, Progress, cancellable, dot, no_progress, unit
from ..geometry.camera import Camera, resampled
from ..geometry.rays import Hits, Window
from ..scene.clip import Clip
from .background import open_ground
from .lamp import Lamp, find_lamp
from .plate import clean_plate, filled
from .raster import Patch, raster
from .shadows import Ground, hull_points
from .texture import Skin, skin_of

OLD_SHADOW = 0.04
"""Ground that a body shades by more than this in the photo is repainted when the body leaves."""
FAINTEST_REFLECTION = 0.06


@dataclass(frozen=True, eq=False)
class Footprint:
    """In a window, how far [h,w] the plate replaces one body itself, and also what it casts."""

    window: Window
    itself: Array
    cast: Array


class Removal:
    """For a clip that has a photo. Each part is worked out when it is first needed."""

    def __init__(self, clip: Clip, progress: Progress = no_progress) -> None:
        self.progress = progress
        assert clip.photo is not None and clip.labels is not None
        self.clip, self.photo, self.labels, self.camera = (
            clip,
            clip.photo,
            clip.labels,
            clip.cameras[0],
        )
        self.given_plate = _framed(clip, clip.retouch.plate, "clean plate")
        self.given_shadows = _framed(clip, clip.retouch.shadows, "shadow mask")
        self.bodies = [replace(b, position=b.photographed) for b in clip.scene.bodies]
        self.level = open_ground(clip, self.camera)
        self.front = np.zeros(self.labels.shape, bool)
        if clip.front is not None:
            self.front = ndimage.maximum_filter(clip.front > 0, 5)
        self.ground = self.level & (self.labels == 0) & ~self.front

    @cached_property
    def skins(self) -> list[Skin]:
        return [
            skin_of(self.clip, body) for body in cancellable(self.clip.scene.bodies, self.progress)
        ]

    @cached_property
    def hulls(self) -> list[Array]:
        return [hull_points(body.shape) for body in cancellable(self.bodies, self.progress)]

    @cached_property
    def lamp(self) -> Lamp | None:
        hulls = [body.placed(hull) for body, hull in zip(self.bodies, self.hulls, strict=True)]
        return find_lamp(self.camera, self.photo, self.ground, hulls)

    @cached_property
    def _mirrored(self) -> list[tuple[Patch, Array]]:
        found = [
            reflection(self.camera, skin, b.position, b.rotation)
            for skin, b in cancellable(zip(self.skins, self.bodies, strict=True), self.progress)
        ]
        return [
            (patch.select(keep), colours[keep])
            for patch, colours in found
            for keep in [self.ground.flat[patch.pixels]]
        ]

    @cached_property
    def gloss(self) -> float:
        """The share of a body's colour that the ground mirrors just under it."""
        zone = np.zeros(self.labels.shape, bool)
        for patch, _ in self._mirrored:
            zone.flat[patch.pixels] = True
        if zone.sum() < 200:
            return 0.0
        plain = filled(
            self.photo, ndimage.maximum_filter(zone | (self.labels > 0), 13), self.level
        ).reshape(-1, 3)
        pixels = np.concatenate([patch.pixels for patch, _ in self._mirrored])
        fade = np.concatenate([patch.opacity for patch, _ in self._mirrored])[:, None]
        colours, base = np.concatenate([own for _, own in self._mirrored]), plain[pixels] + 0.0
        changes = np.stack([self.photo.reshape(-1, 3)[pixels] - base, (colours - base) * fade])
        # A shadow dims all channels alike, so that part of a change tells nothing.
        hue = unit(base + 8)
        found, wanted = (changes - hue * np.minimum(dot(changes, hue), 0)[..., None]).reshape(2, -1)
        share = found @ wanted / (wanted @ wanted + len(wanted))
        alike = found @ wanted / np.sqrt((found @ found + 1) * (wanted @ wanted + 1))
        return float(min(share, 0.9)) if share > FAINTEST_REFLECTION and alike > 0.55 else 0.0

    @cached_property
    def each(self) -> list[Footprint]:
        ground, clip = Ground(self.camera), self.clip
        rim = 2 + round(2 * clip.size[0] / (clip.crop[2] - clip.crop[0]))
        given = self._given_zones()
        # A table's edge is darker than its top, and is no shadow.
        inland = self.ground & ndimage.minimum_filter(self.level, 1 + max(clip.size) // 30)
        traces = []
        for k, body in enumerate(cancellable(self.bodies, self.progress)):
            zone = np.zeros(self.labels.shape, bool) if given is None else given == body.number
            if self.given_shadows is None:
                zone |= self._shadow_zone(ground, k) & inland
                zone.flat[self._mirrored[k][0].pixels] |= self.gloss > 0
            own = self.labels == body.number
            window = _bounds(own | zone, 2 * rim)
            traces.append(
                Footprint(
                    window, _feathered(own[window], rim), _feathered((own | zone)[window], rim)
                )
            )
        return traces

    @cached_property
    def plate(self) -> Array:
        """[H,W,3] uint8."""
        if self.given_plate is not None:
            return self.given_plate
        objects, nearby = self._covered(), np.zeros(self.labels.shape, bool)
        for trace in self.each:
            nearby[trace.window] |= trace.cast > 0
        if self.given_shadows is not None:
            objects |= nearby
        elif self.gloss:
            mirrored = np.zeros(self.labels.shape, bool)
            mirrored.flat[np.concatenate([patch.pixels for patch, _ in self._mirrored])] = True
            objects |= ndimage.maximum_filter(mirrored, 7)
        self.progress(0)
        return clean_plate(self.photo, objects, nearby, self.level)

    @cached_property
    def bare(self) -> Array:
        """[H,W,3] uint8: the photo without its objects, but with their shadows."""
        self.progress(0)
        return filled(self.photo, self._covered(), self.level)

    def _covered(self) -> Array:
        """[H,W] bool: the objects, and what stays in front of them."""
        covered = self.front.copy()
        for trace in self.each:
            covered[trace.window] |= trace.itself > 0
        return covered

    def _shadow_zone(self, ground: Ground, k: int) -> Array:
        body = self.bodies[k]
        zone = np.zeros(ground.points.shape[:2], bool)
        window, shade = ground.contact_shade(body.shape, body.position, body.rotation)
        zone[window] = shade > OLD_SHADOW
        if self.lamp:
            # A shadow fades toward its tip, so it reaches further than its outline says.
            longer = replace(self.lamp, slant=(1.8 * self.lamp.slant[0], 1.8 * self.lamp.slant[1]))
            cast = ground.cast_shade([body.placed(self.hulls[k])], np.ones(1), longer) > 0.02
            zone |= ndimage.maximum_filter(cast, 3 + 2 * round(0.15 * np.sqrt(cast.sum())))
        return resampled(zone, *self.clip.size)

    def _given_zones(self) -> Array | None:
        """[H,W]: where the user's mask is, or their plate differs, the nearest object's number."""
        if self.given_shadows is not None:
            zone = self.given_shadows > self.given_shadows.max() // 2
        elif self.given_plate is not None:
            change = np.abs(self.given_plate.astype(np.int16) - self.photo).max(axis=2)
            pieces = ndimage.label((ndimage.uniform_filter(change, 7) > 10) | (self.labels > 0))[0]
            zone = np.isin(pieces, np.unique(pieces[self.labels > 0]))
        else:
            return None
        nearest = ndimage.distance_transform_edt(
            self.labels == 0, return_distances=False, return_indices=True
        )
        return np.asarray(self.labels[tuple(np.asarray(nearest))] * zone)


def reflection(camera: Camera, skin: Skin, position: Array, rotation: Array) -> tuple[Patch, Array]:
    """A body as the ground mirrors it, fading with height, and its colours [N,3]."""
    flip, shape = np.array([1.0, -1, 1]), skin.body.shape
    below = replace(
        camera, position=camera.position * flip, rotation=camera.rotation * flip[:, None]
    )

    def describe(hits: Hits) -> Array:
        heights = hits.points @ rotation[1] + position[1]
        return np.column_stack([skin.describe(hits, position, rotation, below.position), heights])

    patch = raster(below, shape, position, rotation, describe)
    heights = patch.values[:, -1] / np.float32(shape.size.max())
    fade = np.clip(1 - heights / 1.2, 0, 1) * (heights > -0.02)
    return patch._replace(opacity=patch.opacity * fade), skin.colours_at(patch.values)


def _framed(clip: Clip, picture: Array | None, what: str) -> Array | None:
    if picture is None:
        return None
    camera, (height, width) = clip.scene.camera, picture.shape[:2]
    as_photo, as_clip = (
        abs(width * h / (height * w) - 1) for w, h in ((camera.width, camera.height), clip.size)
    )
    if min(as_photo, as_clip) > 0.03:
        raise InputError(
            f"The {what} is {width}x{height}, which is framed like neither the photo nor the clip; "
            "make it from one of them."
        )
    if as_photo <= as_clip and (width, height) != clip.size:
        return clip.framed(picture)
    return np.asarray(Image.fromarray(picture).resize(clip.size, Image.Resampling.BICUBIC))


def _bounds(inside: Array, margin: int) -> Window:
    rows, columns = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return np.s_[0:0, 0:0]
    return np.s_[
        max(rows[0] - margin, 0) : rows[-1] + 1 + margin,
        max(columns[0] - margin, 0) : columns[-1] + 1 + margin,
    ]


def _feathered(inside: Array, rim: int) -> Array:
    """1 up to `rim` pixels out, and 0 from three further."""
    if not inside.size:
        return inside.astype(np.float32)
    grown = ndimage.maximum_filter(inside, 2 * rim + 1).astype(np.float32)
    return ndimage.uniform_filter(grown, 3).round(3)
