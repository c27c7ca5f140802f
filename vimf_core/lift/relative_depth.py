"""Gives a relative depth picture its true scale and offset, from a camera that is known."""

from dataclasses import replace

import numpy as np

from ..common import Array
from ..geometry.camera import Camera, pixel_centres
from ..geometry.frame import Frame
from ..geometry.posed import Posed
from ..geometry.rays import ground_distance
from ..scene.scene import Body
from .depth import DepthMap

MAX_MISFIT = 0.03
"""A picture whose median relative error of depth is over this shows something else."""
ROLL_SAMPLES, GROUND_SAMPLES, BODY_SAMPLES = 2000, 1500, 500
"""These many pixels are sampled for the roll, and on the ground and the bodies for the scale."""
MIN_PIXELS = 50
"""Nothing is fitted to fewer pixels than this."""
MAX_ROLL_DEG = 45
"""A larger roll than this is taken for a failed fit."""
MAX_LOG_DEPTH = 10
"""A depth whose logarithm is further from 0 than this counts as unknown."""
REWEIGHTINGS = 10
"""The robust fit takes this many rounds of reweighted least squares."""


def picture_roll_deg(picture: DepthMap, ground: Array) -> float:
    """Returns the camera's roll, given that lines of one depth on the ground [h,w] are level."""
    pixels = picture.sample(ground, ROLL_SAMPLES)
    if len(pixels) < MIN_PIXELS:
        return 0.0
    rows, columns = np.divmod(pixels, ground.shape[1])
    terms = np.column_stack([columns, rows, np.ones(len(pixels))])
    (across, down, _), misses = _robust_fit(terms, picture.depth.flat[pixels])
    roll = float(np.degrees(np.arctan(across / (down or 1e-30))))
    clear = abs(down) * rows.std() > 6 * np.median(misses)
    return roll if clear and 2 < abs(roll) < MAX_ROLL_DEG else 0.0


def calibrated(
    picture: DepthMap, ground: Array, camera: Camera, bodies: list[Body]
) -> DepthMap | None:
    """Turns the picture into depth that agrees with the ground [h,w] and with rough bodies."""
    small, camera = picture.reduced(256), picture.camera(camera)
    posed = [Posed.rigid(body.shape, body.position, body.rotation) for body in bodies]
    on_bodies = Frame(small.camera(camera), posed).depth()
    body_pixels = small.sample(np.isfinite(on_bodies) & (small.labels > 0), BODY_SAMPLES)
    pixels = picture.sample(ground, GROUND_SAMPLES)
    rays = camera.rays(pixel_centres(*np.divmod(pixels, ground.shape[1])))
    true = np.concatenate([ground_distance(camera, rays), on_bodies.flat[body_pixels]])
    values = np.concatenate([picture.depth.flat[pixels], small.depth.flat[body_pixels]])
    values, true = values[np.isfinite(true)], true[np.isfinite(true)]
    if len(true) < MIN_PIXELS:
        return None
    fits = []
    for power in (-1.0, 1.0):
        terms = np.column_stack([values, np.ones(len(values))]) / true[:, None] ** power
        line, misses = _robust_fit(terms, np.ones(len(true)))
        fits.append((float(np.median(misses)), power, *line))
    misfit, power, slope, offset = min(fits)
    if misfit > MAX_MISFIT:
        return None
    depth = np.maximum(picture.depth * slope + offset, 1e-6) ** power
    return replace(
        picture,
        depth=np.where(abs(np.log(depth)) < MAX_LOG_DEPTH, depth, np.nan).astype(np.float32),
    )


def _robust_fit(terms: Array, values: Array) -> tuple[Array, Array]:
    """Fits factors [C] of terms [N,C] to most of the values [N], and returns the errors [N] too."""
    weights = np.ones(len(values))
    for _ in range(REWEIGHTINGS):
        factors = np.linalg.lstsq(terms * weights[:, None], values * weights, rcond=None)[0]
        misses = np.abs(terms @ factors - values)
        weights = 1 / np.hypot(1, misses / (np.median(misses) + 1e-12))
    return factors, misses
