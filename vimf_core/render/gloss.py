"""Finds the objects' reflections in the ground: how strong they are, how soft, and where."""

from dataclasses import dataclass

import numpy as np

from ..common import Array, dot, unit
from ..geometry.camera import Camera, resampled
from ..geometry.frame import at_pixels
from ..geometry.rays import Window, cast, window_around, window_rays
from ..lazy_imports import cv2
from ..scene.scene import Body
from .inpainting import smooth_fill
from .windows import grown, nearest_values

FADE_HEIGHT = 1.2
"""A reflection fades to nothing at this height, in lengths of its body."""
BODY_PIXELS = 40
"""Reflections are fitted in a copy in which a body is about this many pixels across."""
BLURS = (0.0, 0.025, 0.05, 0.08, 0.12, 0.17, 0.23, 0.32)
"""The blurs that are tried. The last one stands for a matt ground's bounced light."""
FAINTEST, STRONGEST = 0.06, 0.9
MIN_LIKENESS = 0.65
"""The correlation that a reflection must have with the photo, both near its body and far off."""
MIN_CONTRAST = 5.0
"""The levels by which a full reflection must differ from the ground, or else it cannot be told."""
FEWEST_PIXELS = 60
VISIBLE = 0.015
"""A reflection shows where it makes up more than this share of the colour."""


@dataclass(frozen=True, eq=False)
class Mirrored:
    """One body as a perfect mirror on the ground would show it, in a small copy of the photo.

    Attributes:
        window: the part of the photo that the copy shows.
        photo: [h,w,3] uint8.
        ground: [h,w] bool, where it shows the ground.
        image: [h,w,4] float32, the reflection's colours times its opacity, and that opacity.
        below: [h,w] float32, pixels from the line of contact.
    """

    window: Window
    photo: Array
    ground: Array
    image: Array
    below: Array

    def blurred(self, blur: float) -> Array:
        """Returns `image` under a Gaussian whose sigma is `blur` times `below`."""
        sigmas, result = blur * self.below, self.image.copy()
        lower, upper = 0.0, 0.7
        while lower < sigmas.max():
            share = np.clip((sigmas - lower) / (upper - lower), 0, 1)[..., None]
            result += (cv2.GaussianBlur(self.image, (0, 0), upper) - result) * share
            lower, upper = upper, 2 * upper
        return result

    def zone(self, strength: float, blur: float) -> Array:
        """Returns bool at the size of `window`: where the reflection shows."""
        shown = grown(strength * self.blurred(blur)[..., 3] > VISIBLE, 2)
        tall, wide = self.window
        return resampled(shown, wide.stop - wide.start, tall.stop - tall.start)


def mirrored(
    camera: Camera, photo: Array, own: Array, ground: Array, body: Body
) -> Mirrored | None:
    """Mirrors a body as photographed, whose pixels are `own` [H,W]; None if too little shows."""
    flip, size = np.array([1.0, -1, 1]), np.sqrt(np.count_nonzero(own))
    window = window_around(camera, body.placed(body.shape.bounds) * flip, int(size / 2) + 2)
    (tall, wide), scale = window, min(BODY_PIXELS / max(size, 1), 1)
    width, height = (round(scale * (side.stop - side.start)) for side in (wide, tall))
    if not size or min(width, height) < 4 or camera.position[1] <= 0:
        return None
    small = camera.cropped((wide.start, tall.start, wide.stop, tall.stop), width, height)
    rays = window_rays(small, np.s_[0:height, 0:width]).reshape(-1, 3)
    hits = cast(body.shape, body.position, body.rotation, camera.position * flip, rays * flip)
    points = body.placed(hits.points)
    pixels = camera.project(points)[0]
    fade = np.clip(1 - points[:, 1] / (FADE_HEIGHT * body.shape.size.max()), 0, 1)
    inside = at_pixels(own, pixels)
    if not (inside & (fade > 0)).any():
        return None
    colours = at_pixels(photo, pixels)
    # A point that the mask leaves out would bring the background's colour.
    colours = np.where(inside[:, None], colours, np.median(colours[inside], axis=0))
    image = np.zeros((height, width, 4), np.float32)
    image.reshape(-1, 4)[hits.rays] = np.column_stack([colours * fade[:, None], fade])
    below, hit = np.zeros((height, width), np.float32), np.zeros((height, width), bool)
    drop = small.project(points * flip)[0] - small.project(points * (1, 0, 1))[0]
    below.flat[hits.rays], hit.flat[hits.rays] = np.nan_to_num(np.hypot(*drop.T)), True
    colours, clear = (
        cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA)
        for part in (photo[window], ground[window] * np.uint8(255))
    )
    return Mirrored(window, colours, ~grown(clear < 255, 1), image, nearest_values(below, hit))


def fit_gloss(reflections: list[Mirrored]) -> tuple[float, float]:
    """Returns the strength and the blur that explain the photo best; both 0 for a matt ground."""
    samples = [_samples(each) for each in reflections]
    if sum(len(far) for far, _, _ in samples) < FEWEST_PIXELS:
        return 0.0, 0.0
    far, found = (np.concatenate([each[part] for each in samples]) for part in (0, 1))
    wanted = np.concatenate([each[2] for each in samples], axis=1)
    best = int(np.argmax([_likeness(found, each) for each in wanted]))
    model, blur = wanted[best], BLURS[best % len(BLURS)]
    strength = float(np.vdot(found, model) / (np.vdot(model, model) + model.size))
    # Light that a body throws on a matt ground also has its colour, but only near its foot.
    likeness = min(_likeness(found[part], model[part]) for part in (far, ~far))
    plain = np.sqrt(np.mean(np.square(model))) < MIN_CONTRAST
    if strength < FAINTEST or likeness < MIN_LIKENESS or plain or blur == BLURS[-1]:
        return 0.0, 0.0
    return min(strength, STRONGEST), blur


def _samples(reflection: Mirrored) -> tuple[Array, Array, Array]:
    """Compares the ground in and beside a reflection with a fill from further out.

    Returns [N] bool for the half that is far from the body, the changes [N,3] that the photo
    shows, and those [2B,N,3] that a full reflection would make at each of `BLURS`: first with the
    body's pattern, and then in its commonest colour.
    """
    images = np.array([reflection.blurred(blur) for blur in BLURS])
    zone = grown(images[BLURS.index(0.12), ..., 3] > VISIBLE, 3)
    base = smooth_fill(reflection.photo, zone | ~reflection.ground).astype(np.float32)
    used, solid = zone & reflection.ground, reflection.image[..., 3] > 0
    base, images, below = base[used], images[:, used], reflection.below[used]
    # Where the shape is only roughly right, a reflection's outline fits but its pattern does not.
    plain = np.median(reflection.image[solid, :3] / reflection.image[solid, 3:], axis=0)
    colours = np.concatenate([images[..., :3], plain * images[..., 3:]])
    wanted = colours - base * np.tile(images[..., 3:], (2, 1, 1))
    changes = np.concatenate([[reflection.photo[used] - base], wanted])
    # A shadow dims all channels alike, so that part of a change tells nothing.
    hue = unit(base + 8)
    changes -= hue * np.minimum(dot(changes, hue), 0)[..., None]
    middle = np.average(below, weights=images[0, :, 3] + 1e-9) if len(below) else 0
    return below > middle, changes[0], changes[1:]


def _likeness(found: Array, wanted: Array) -> float:
    lengths = (np.vdot(found, found) + 1) * (np.vdot(wanted, wanted) + 1)
    return float(np.vdot(found, wanted) / np.sqrt(lengths))
