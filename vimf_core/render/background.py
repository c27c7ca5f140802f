"""Where the photo's background is: as the depth says, or on the ground up to a wall behind."""

from functools import lru_cache

import numpy as np

from ..common import Array, length
from ..geometry.camera import Camera, pixel_centres
from ..geometry.frame import at_pixels
from ..lazy_imports import cv2
from ..scene.clip import Clip

WALL = 2.0
"""The wall's depth, over that of the farthest object."""
FARTHEST = 10.0
"""The same for where measured depth is cut off."""
STRIDE = 8
"""Pixels between the rays of a moved camera. The rest is interpolated."""
MOST_STEPS = 48
ON_GROUND = 0.012
"""Measured background is ground if its height is under this share of its depth."""
FAR_OFF = 30_000.0
"""The pixel of frame 0 that stands for all that lies behind its camera, negated."""
SELF_HIDING = 0.07
"""Background hides other background that is further away by this share."""


def background_points(clip: Clip, camera: Camera, pixels: Array) -> Array:
    """World points [...,3] that `camera` sees at `pixels` [...,2]."""
    rays = camera.rays(pixels)
    return camera.position + rays * _distance(clip, camera, rays)[..., None]


def _distance(clip: Clip, camera: Camera, rays: Array) -> Array:
    return _trace(clip, camera, rays)[0]


def _trace(clip: Clip, camera: Camera, rays: Array) -> tuple[Array, Array]:
    """A camera's rays [...,3] -> their lengths [...] to the background, and pixels of frame 0.

    Those pixels [...,2] show that background or, where frame 0 hides it, what is next to it.
    """
    first = clip.cameras[0]
    eye = (camera.position - first.position) @ first.rotation * (1, -1, -1)
    local = rays @ (first.rotation * (1, -1, -1))
    ahead, least = np.maximum(local[..., 2], 1e-3), 1e-3 * clip.reach
    # Along a ray, the place in frame 0 is linear in that frame's inverse depth.
    slope = local[..., :2] / ahead[..., None]
    start, drift = first.centre + first.focal * slope, first.focal * (eye[:2] - eye[2] * slope)
    if clip.backdrop is None:
        descent = -rays[..., 1] / camera.position[1] if camera.position[1] > 0 else 0
        distance = 1 / np.maximum(ahead / max(WALL * clip.reach - eye[2], least), descent)
        shown = 1 / np.maximum(eye[2] + distance * ahead, least)
    else:
        nearness, shown = _first_hit(clip, start, drift, max(1.05 * eye[2], 0))
        distance = np.maximum(1 / nearness - eye[2], least) / ahead
    return distance, start + drift * shown[..., None]


def _first_hit(clip: Clip, start: Array, drift: Array, nearest: float) -> tuple[Array, Array]:
    """Inverse depths w [...], past `nearest` m, where start + w drift meets the backdrop.

    And the same again, but where it slips behind a near thing, the w just beside that.
    """
    assert clip.backdrop is not None
    backdrop, far = clip.backdrop, 1 / (FARTHEST * clip.reach)

    def surface(nearness: Array | float) -> Array:
        place = start + drift * np.asarray(nearness)[..., None]
        return np.maximum(1 / at_pixels(backdrop, place), far)

    if not drift.any():
        return (surface(0.0),) * 2
    near = max(1 / max(float(backdrop[::STRIDE, ::STRIDE].min()), nearest), far)
    count = int(np.clip(np.abs(drift).max() * (near - far) / STRIDE, 2, MOST_STEPS))
    low, high = np.full(start.shape[:-1], far), np.full(start.shape[:-1], near)
    levels = np.linspace(far, near, count + 1)
    for level, nearer in zip(levels[:-1], levels[1:], strict=True):
        solid = surface(level) >= level
        low[solid], high[solid] = level, nearer
    for _ in range(3):
        middle = (low + high) / 2
        solid = surface(middle) >= middle
        low, high = np.where(solid, middle, low), np.where(solid, high, middle)
    hit, behind = np.clip(surface((low + high) / 2), low, high), surface(high)
    slipped = behind < (1 - SELF_HIDING) * low
    beside = high + STRIDE / 2 / np.maximum(length(drift), 1)
    return np.where(slipped, behind, hit), np.where(slipped, beside, hit)


def _grid(camera: Camera) -> Array:
    """[h,w,2] the middles of squares of `STRIDE` pixels, with one more square on every side."""
    counts = (-(-side // STRIDE) + 2 for side in (camera.height, camera.width))
    return (pixel_centres(*np.indices(tuple(counts))) - 1) * STRIDE


def _enlarged(values: Array, camera: Camera) -> Array:
    """Values [h,w] or [h,w,2] on `_grid` -> [H,W] or [H,W,2] float32."""
    large = cv2.resize(values.astype(np.float32), None, fx=STRIDE, fy=STRIDE)
    return np.asarray(large[STRIDE : STRIDE + camera.height, STRIDE : STRIDE + camera.width])


@lru_cache(8)
def _traced_grid(clip: Clip, camera: Camera) -> tuple[Array, Array]:
    """`_trace` on `_grid`. A frame asks for it twice: for its depth, and for its picture."""
    return _trace(clip, camera, camera.rays(_grid(camera)))


def background_depth(clip: Clip, camera: Camera) -> Array:
    """[H,W] float32 metres."""
    if camera is clip.cameras[0] and clip.backdrop is not None:
        return np.minimum(clip.backdrop, np.float32(FARTHEST * clip.reach))
    return 1 / _enlarged(1 / _traced_grid(clip, camera)[0], camera)


def seen_in_first(clip: Clip, camera: Camera, depth: float | None = None) -> Array:
    """Returns [H,W,2] where frame 0 has what each pixel shows, in OpenCV's whole-number centres.

    That is the background, or else a plane at `depth`.
    """
    if depth is None:
        places = _traced_grid(clip, camera)[1]
    else:
        places = clip.cameras[0].project(on_plane(clip, camera, _grid(camera), depth))[0]
    return _enlarged(np.clip(np.nan_to_num(places, nan=-FAR_OFF), -FAR_OFF, FAR_OFF) - 0.5, camera)


def on_plane(clip: Clip, camera: Camera, pixels: Array, depth: float) -> Array:
    """World points [...,3] at pixels [...,2], as deep in frame 0 as `depth`; NaN if passed."""
    first, rays = clip.cameras[0], camera.rays(pixels)
    left = depth - (camera.position - first.position) @ first.forward
    distance = (left if left > 0 else np.nan) / np.maximum(rays @ first.forward, 1e-3)
    return camera.position + rays * distance[..., None]


def looked_up(picture: Array, places: Array, smooth: bool = False) -> Array:
    """Returns a picture [h,w] or [h,w,C] at `seen_in_first`'s places, or at the nearest in it."""
    method = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
    return np.asarray(cv2.remap(picture, places, None, method, None, cv2.BORDER_REPLICATE))


def hiding_depth(clip: Clip, camera: Camera) -> Array | None:
    """Returns [H,W] float32 metres beyond which the background hides a body, if it is measured."""
    if clip.backdrop is None or camera is clip.cameras[0]:
        return clip.backdrop
    return background_depth(clip, camera)


def behind_background(clip: Clip, camera: Camera, pixels: Array, depth: Array, own: Array) -> Array:
    """The same as [N] bool, for pixels [N,2] and depths [N]; `own` [N] are on the background."""
    if clip.backdrop is None:
        return np.zeros(len(depth), bool)
    asked, hidden = ~own | (camera is not clip.cameras[0]), np.zeros(len(depth), bool)
    if asked.any():
        surface = _distance(clip, camera, camera.rays(pixels[asked]))
        hidden[asked] = depth[asked] > surface * (1 + SELF_HIDING * own[asked])
    return hidden


def descent_plane(camera: Camera) -> Array:
    """Returns [3] a, b and c: the ray of column x and row y falls by a·x + b·y + c a metre."""
    x, y, origin = -camera.rays(np.array([(1.5, 0.5), (0.5, 1.5), (0.5, 0.5)]))[:, 1]
    return np.array([x - origin, y - origin, origin], np.float32)


def open_ground(clip: Clip, camera: Camera) -> Array:
    """Returns [H,W] bool, where the background is the ground at y = 0."""
    x, y, origin = descent_plane(camera)
    columns, rows = (np.arange(side, dtype=np.float32) for side in (camera.width, camera.height))
    descent, height = origin + x * columns + y * rows[:, None], np.float32(camera.position[1])
    if (depth := hiding_depth(clip, camera)) is None:
        return np.asarray(descent * height > 0)
    depth = np.minimum(depth, 1e9)
    return np.asarray(np.abs(depth * descent - height) < ON_GROUND * depth)
