"""The background of the draft: the photo without its objects, or a plain floor."""

import numpy as np
from PIL import Image
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from ..common import Array, length, unit
from ..scene.camera import Camera
from ..scene.rays import ground_distance, window_rays

MOST_UNKNOWNS = 40_000
ALONG_ROWS = 30.0
"""How much more a fill follows rows than columns: table edges and horizons run across."""


def clean_plate(photo: Array, objects: Array, nearby: Array) -> Array:
    """`photo` [H,W,3] uint8 without its `objects` [H,W] and their shadows `nearby` [H,W].

    Shadow is what is darker than the ground further out and of about its hue. Anything else near
    an object, such as a board under it, stays.
    """
    around = nearby & ~objects
    seen = photo[around].astype(np.float32) + 25
    lit = _filled(photo, objects | nearby)[around].astype(np.float32) + 25
    darker = np.clip((1 - seen.sum(axis=1) / lit.sum(axis=1)) / 0.04, 0, 1)
    alike = np.clip((0.3 - length(unit(seen) - unit(lit))) / 0.1, 0, 1)
    unshadowed = photo.copy()
    unshadowed[around] = seen + (lit - seen) * (darker * alike)[:, None] - 24.5
    return _filled(unshadowed, objects)


def _filled(photo: Array, hole: Array) -> Array:
    """`photo` [H,W,3] uint8 with `hole` [H,W] filled smoothly from its rim."""
    if not hole.any() or hole.all():
        return photo
    step = int(np.ceil(np.sqrt(hole.sum() / MOST_UNKNOWNS)))
    small = np.array(Image.fromarray(photo).reduce(step), float)
    unknown = np.asarray(Image.fromarray(hole.astype(np.float32)).reduce(step)) > 0
    rows, columns = np.nonzero(unknown)
    number = np.full(unknown.shape, -1)
    number[rows, columns] = own = np.arange(len(rows))
    # A faint pull to the mean colour keeps the system solvable when the hole has no rim.
    total = np.full(len(own), 1e-9)
    known = total[:, None] * photo[~hole][::97].mean(axis=0)
    links = sparse.csc_array((len(own), len(own)))
    for down, right, weight in ((0, 1, ALONG_ROWS), (0, -1, ALONG_ROWS), (1, 0, 1), (-1, 0, 1)):
        beside = (
            np.clip(rows + down, 0, unknown.shape[0] - 1),
            np.clip(columns + right, 0, unknown.shape[1] - 1),
        )
        inner = unknown[beside]
        total += weight
        known += weight * small[beside] * ~inner[:, None]
        entries = np.full(inner.sum(), float(weight)), (own[inner], number[beside][inner])
        links = links + sparse.csc_array(entries, shape=links.shape)
    small[rows, columns] = splu((sparse.diags_array(total) - links).tocsc()).solve(known)
    small[rows, columns] = ndimage.uniform_filter(small, (3, 3, 1))[rows, columns]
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
