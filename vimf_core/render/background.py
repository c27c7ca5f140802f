"""Where the photo's background is: as the depth says, or on the ground up to a wall behind."""

import numpy as np
from PIL import Image

from ..common import Array, length
from ..geometry.camera import Camera, pixel_centres
from ..scene.clip import Clip

WALL = 2.0
"""The wall's depth, over that of the farthest object."""
FARTHEST = 10.0
"""The same for where measured depth is cut off."""
STRIDE = 8
"""Pixels between the rays of a moved camera. The rest is interpolated."""
MOST_STEPS = 48
SELF_HIDING = 0.07
"""Background hides other background that is further away by this share."""


def at_pixels(picture: Array, pixels: Array) -> Array:
    """The values of a picture [H,W,...] at pixels [...,2], or at the nearest ones in it."""
    place = np.clip(np.nan_to_num(pixels), 0, (picture.shape[1] - 1, len(picture) - 1)).astype(int)
    return picture[place[..., 1], place[..., 0]]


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
    """Values [h,w] on `_grid` -> [H,W] float32."""
    size = camera.width, camera.height
    box = 1, 1, 1 + size[0] / STRIDE, 1 + size[1] / STRIDE
    picture = Image.fromarray(values.astype(np.float32))
    return np.asarray(picture.resize(size, Image.Resampling.BILINEAR, box))


def background_depth(clip: Clip, camera: Camera) -> Array:
    """[H,W] float32 metres."""
    if camera is clip.cameras[0] and clip.backdrop is not None:
        return np.minimum(clip.backdrop, np.float32(FARTHEST * clip.reach))
    return 1 / _enlarged(1 / _distance(clip, camera, camera.rays(_grid(camera))), camera)


def seen_in_first(clip: Clip, camera: Camera, depth: float | None = None) -> tuple[Array, Array]:
    """x and y [H,W] in frame 0 of what each pixel shows: the background, or a plane at `depth`."""
    grid = _grid(camera)
    if depth is None:
        places = _trace(clip, camera, camera.rays(grid))[1]
    else:
        places = clip.cameras[0].project(on_plane(clip, camera, grid, depth))[0]
    x, y = np.moveaxis(np.clip(np.nan_to_num(places, nan=-1e5), -1e5, 1e5), 2, 0)
    return _enlarged(x, camera), _enlarged(y, camera)


def on_plane(clip: Clip, camera: Camera, pixels: Array, depth: float) -> Array:
    """World points [...,3] at pixels [...,2], as deep in frame 0 as `depth`; NaN if passed."""
    first, rays = clip.cameras[0], camera.rays(pixels)
    left = depth - (camera.position - first.position) @ first.forward
    distance = (left if left > 0 else np.nan) / np.maximum(rays @ first.forward, 1e-3)
    return camera.position + rays * distance[..., None]


def looked_up(picture: Array, places: tuple[Array, Array], zoom: int = 1) -> Array:
    """A picture [h,w] at x and y [H,W], of which it has `zoom` pixels to the unit."""
    height, width = picture.shape
    x, y = (
        np.clip(at * zoom, 0, side - 1).astype(np.int32)
        for at, side in zip(places, (width, height), strict=True)
    )
    return picture.ravel().take(y * width + x)


def hiding_depth(clip: Clip, camera: Camera) -> Array:
    """[H,W] float32 metres beyond which a measured background hides a body."""
    if clip.backdrop is None:
        return np.full((camera.height, camera.width), np.inf, np.float32)
    return clip.backdrop if camera is clip.cameras[0] else background_depth(clip, camera)


def behind_background(clip: Clip, camera: Camera, pixels: Array, depth: Array, own: Array) -> Array:
    """The same as [N] bool, for pixels [N,2] and depths [N]; `own` [N] are on the background."""
    if clip.backdrop is None:
        return np.zeros(len(depth), bool)
    asked, hidden = ~own | (camera is not clip.cameras[0]), np.zeros(len(depth), bool)
    if asked.any():
        surface = _distance(clip, camera, camera.rays(pixels[asked]))
        hidden[asked] = depth[asked] > surface * (1 + SELF_HIDING * own[asked])
    return hidden


def open_ground(clip: Clip, camera: Camera, depth: Array | None = None) -> Array:
    """[H,W] bool, where the background is the ground at y = 0. `depth` is `hiding_depth`'s."""
    # A ray's descent is linear in its pixel.
    corners = np.array([(1.5, 0.5), (0.5, 1.5), (0.5, 0.5)])
    x, y, origin = -camera.rays(corners)[:, 1].astype(np.float32)
    descent = (
        origin
        + (x - origin) * np.arange(camera.width, dtype=np.float32)
        + (y - origin) * np.arange(camera.height, dtype=np.float32)[:, None]
    )
    height = np.float32(camera.position[1])
    if clip.backdrop is None:
        return np.asarray(descent * height > 0)
    depth = np.minimum(hiding_depth(clip, camera) if depth is None else depth, 1e9)
    return np.asarray(np.abs(depth * descent - height) < 0.012 * depth)
