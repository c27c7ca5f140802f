"""The background of the draft: the photo without its objects, or a plain floor."""

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from ..common import Array, length, unit
from ..geometry.camera import Camera, resampled
from ..geometry.rays import ground_distance, window_rays

MOST_UNKNOWNS = 12_000
GRAIN = 5
"""Pixels. Texture finer than this is copied into a fill."""
ALONG_ROWS = 30.0
"""How much more a fill follows rows than columns: table edges and horizons run across."""


def clean_plate(photo: Array, objects: Array, nearby: Array, ground: Array) -> Array:
    """`photo` [H,W,3] uint8 without its `objects` [H,W] and their shadows `nearby` [H,W].

    Shadow is what is darker than the ground further out and of about its hue. Anything else near
    an object, such as a board under it, stays. No fill crosses the edge of `ground` [H,W].
    """
    around = nearby & ~objects
    seen = photo[around].astype(np.float32) + 25
    lit = filled(photo, objects | nearby, ground)[around].astype(np.float32) + 25
    darker = np.clip((1 - seen.sum(axis=1) / lit.sum(axis=1)) / 0.04, 0, 1)
    alike = np.clip((0.3 - length(unit(seen) - unit(lit))) / 0.1, 0, 1)
    unshadowed, repainted = photo.copy(), objects.astype(np.float32)
    repainted[around] = darker * alike
    unshadowed[around] = seen + (lit - seen) * repainted[around, None] - 24.5
    return _with_grain(filled(unshadowed, objects, ground), repainted, objects | nearby)


def _with_grain(plate: Array, repainted: Array, spoilt: Array) -> Array:
    """Gives smooth fills, by `repainted` [H,W], the fine texture of the nearest part of their row.

    Along a row the ground is at one distance, so its texture has one scale.
    """
    rows = np.flatnonzero(spoilt.any(axis=1))
    if not len(rows):
        return plate
    plate, band = plate.copy(), np.s_[rows[0] : rows[-1] + 1]
    spoilt = ndimage.maximum_filter1d(spoilt[band], 7, axis=1)
    smooth = np.asarray(Image.fromarray(plate[band]).filter(ImageFilter.BoxBlur(GRAIN))).astype(
        np.int16
    )
    grain = plate[band] - smooth
    busy = ndimage.uniform_filter(np.abs(grain[..., 1]).astype(np.float32), 2 * GRAIN + 1)
    pieces = ndimage.label(spoilt)[0]
    for number, (tall, wide) in enumerate(ndimage.find_objects(pieces), 1):
        y, x = np.nonzero((pieces[tall, wide] == number) & (repainted[band][tall, wide] > 0))
        y, x, width = y + tall.start, x + wide.start, wide.stop - wide.start
        for shift in (sign * step * width // 4 for step in (4, 5, 3, 8, 2, 12) for sign in (1, -1)):
            source = np.clip(x + shift, 0, spoilt.shape[1] - 1)
            good = (source == x + shift) & ~spoilt[y, source]
            # Another thing, or the edge of one, is no grain.
            good &= np.abs(smooth[y, source] - smooth[y, x]).sum(axis=1) < 75
            if good.sum() > 0.1 * len(good):
                good &= busy[y, source] < 1.7 * np.median(busy[y[good], source[good]])
                at = y[good] + rows[0], x[good]
                plate[at] = np.clip(
                    plate[at] + grain[y[good], source[good]] * repainted[at][:, None] + 0.5, 0, 255
                )
                y, x = y[~good], x[~good]
    return plate


def filled(photo: Array, hole: Array, ground: Array) -> Array:
    """`photo` [H,W,3] uint8 with `hole` [H,W] filled smoothly from its rim, each side by itself."""
    if not hole.any() or hole.all():
        return photo
    step = int(np.ceil(np.sqrt(hole.sum() / MOST_UNKNOWNS)))
    small = np.array(Image.fromarray(photo).reduce(step), float)
    unknown = np.asarray(Image.fromarray(hole.astype(np.float32)).reduce(step)) > 0
    sides = resampled(ground, *unknown.shape[::-1])
    # Where the picture changes from row to row on both sides of the hole, the fill may too.
    rim = ndimage.maximum_filter1d(unknown, 9, axis=1) & ~ndimage.maximum_filter1d(
        unknown, 3, axis=0
    )
    changes = np.sort(np.where(rim, length(np.gradient(small, axis=0)), np.inf), axis=1)
    change = np.nan_to_num(changes[np.arange(len(rim)), rim.sum(axis=1) // 4], posinf=0)
    upright = 1 / (1 + (change / 8) ** 4)
    rows, columns = np.nonzero(unknown)
    number = np.full(unknown.shape, -1)
    number[rows, columns] = own = np.arange(len(rows))
    # A faint pull to the mean colour keeps the system solvable when the hole has no rim.
    total = np.full(len(own), 1e-9)
    known = total[:, None] * photo[~hole][::97].mean(axis=0)
    links = sparse.csc_array((len(own), len(own)))
    for down, right, usual in (
        (0, 1, ALONG_ROWS),
        (0, -1, ALONG_ROWS),
        (1, 0, upright[rows]),
        (-1, 0, upright[rows - 1]),
    ):
        beside = (
            np.clip(rows + down, 0, unknown.shape[0] - 1),
            np.clip(columns + right, 0, unknown.shape[1] - 1),
        )
        inner = unknown[beside]
        weight = np.where(sides[beside] == sides[rows, columns], usual, 1e-4)
        total += weight
        known += weight[:, None] * small[beside] * ~inner[:, None]
        entries = weight[inner], (own[inner], number[beside][inner])
        links = links + sparse.csc_array(entries, shape=links.shape)
    small[rows, columns] = splu((sparse.diags_array(total) - links).tocsc()).solve(known)
    height, width = hole.shape
    smooth = Image.fromarray(small.round().astype(np.uint8)).resize(
        (width, height), Image.Resampling.BILINEAR, (0, 0, width / step, height / step)
    )
    return np.where(hole[..., None], np.asarray(smooth), photo)


def plain_floor(camera: Camera, tile: float) -> Array:
    """[H,W,3] uint8: a floor of squares `tile` metres wide that fades into a grey sky."""
    rays = window_rays(camera, np.s_[0 : camera.height, 0 : camera.width])
    distance = np.clip(ground_distance(camera, rays), 0, 1e4 * tile)
    squares = np.floor((camera.position + rays * distance[..., None])[..., ::2] / tile)
    grey = 120 + 25 * (squares.sum(axis=-1) % 2)
    haze = np.clip(distance / (60 * tile + 3 * abs(camera.position[1])), 0, 1)[..., None]
    return (grey[..., None] * (1 - haze) + haze * (196, 204, 214)).astype(np.uint8)
