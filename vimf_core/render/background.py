"""Where the photo's background is: as the depth says, or on the ground up to a wall behind."""

from functools import cached_property

import numpy as np

from ..common import Array, length
from ..geometry.camera import Camera, pixel_centres
from ..geometry.frame import at_pixels
from ..kernels import Kernels
from ..lazy_imports import cv2
from ..scene.clip import Clip

WALL = 2.0
"""The wall's depth, over that of the farthest object."""
FARTHEST = 10.0
"""The same for where measured depth is cut off."""
STRIDE = 8
"""Pixels between the rays of a moved camera. The rest is interpolated."""
MAX_STEPS = 48
ON_GROUND = 0.012
"""Measured background is ground if its height is under this share of its depth."""
FAR_OFF = 30_000.0
"""The pixel of frame 0 that stands for all that lies behind its camera, negated."""
SELF_HIDING = 0.07
"""Background hides other background that is further away by this share."""

_KERNELS = Kernels(".background_kernels", __package__)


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
    ahead, least = np.maximum(local[..., 2], 1e-3), 1e-3 * clip.far_depth
    # Along a ray, the place in frame 0 is linear in that frame's inverse depth.
    slope = local[..., :2] / ahead[..., None]
    start, drift = first.centre + first.focal * slope, first.focal * (eye[:2] - eye[2] * slope)
    if clip.backdrop is None:
        descent = -rays[..., 1] / camera.position[1] if camera.position[1] > 0 else 0
        distance = 1 / np.maximum(ahead / max(WALL * clip.far_depth - eye[2], least), descent)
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
    backdrop, far = clip.backdrop, 1 / (FARTHEST * clip.far_depth)
    if not drift.any():
        return (np.maximum(1 / at_pixels(backdrop, start), far),) * 2
    near = max(1 / max(float(backdrop[::STRIDE, ::STRIDE].min()), nearest), far)
    steps = int(np.clip(np.abs(drift).max() * (near - far) / STRIDE, 2, MAX_STEPS))
    starts, drifts = (np.ascontiguousarray(each, np.float32) for each in (start, drift))
    found = np.empty((*start.shape[:-1], 4), np.float32)
    rays = starts.reshape(-1, 2), drifts.reshape(-1, 2)
    _KERNELS.march(backdrop, *rays, near, far, steps, found.reshape(-1, 4))
    low, high, between, behind = np.moveaxis(found, -1, 0)
    hit = np.clip(between, low, high)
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


class Background:
    """The background as one camera of a clip sees it. Each picture is [H,W], and is made once."""

    def __init__(self, clip: Clip, camera: Camera) -> None:
        self.clip, self.camera = clip, camera

    @cached_property
    def depth(self) -> Array:
        """float32 metres."""
        if self.camera is self.clip.cameras[0] and self.clip.backdrop is not None:
            return np.minimum(self.clip.backdrop, np.float32(FARTHEST * self.clip.far_depth))
        return 1 / _enlarged(1 / self._traced[0], self.camera)

    @property
    def hiding_depth(self) -> Array | None:
        """float32 metres beyond which it hides a body, if it is measured."""
        if self.clip.backdrop is None or self.camera is self.clip.cameras[0]:
            return self.clip.backdrop
        return self.depth

    @cached_property
    def places(self) -> Array:
        """[H,W,2] where frame 0 has what each pixel shows, for `looked_up`."""
        return _as_places(self._traced[1], self.camera)

    @cached_property
    def ground(self) -> Array:
        """bool, where it is the ground at y = 0."""
        camera, depth = self.camera, self.hiding_depth
        # A ray's descent is linear in its pixel.
        corners = np.array([(1.5, 0.5), (0.5, 1.5), (0.5, 0.5)])
        x, y, origin = -camera.rays(corners)[:, 1].astype(np.float32)
        across = (x - origin) * np.arange(camera.width, dtype=np.float32)
        down = origin + (y - origin) * np.arange(camera.height, dtype=np.float32)[:, None]
        height = np.float32(camera.position[1])
        if depth is None:
            return np.asarray(across * height > -down * height)
        above = height / depth
        above -= across
        above -= down
        return np.asarray(np.abs(above, out=above) < ON_GROUND)

    @cached_property
    def _traced(self) -> tuple[Array, Array]:
        return _trace(self.clip, self.camera, self.camera.rays(_grid(self.camera)))


def plane_places(clip: Clip, camera: Camera, depth: float) -> Array:
    """Returns `Background.places` for a plane that faces frame 0 at this depth."""
    points = on_plane(clip, camera, _grid(camera), depth)
    return _as_places(clip.cameras[0].project(points)[0], camera)


def _as_places(pixels: Array, camera: Camera) -> Array:
    """Pixels [h,w,2] on `_grid` -> [H,W,2], with centres at whole numbers as OpenCV has them."""
    return _enlarged(np.clip(np.nan_to_num(pixels, nan=-FAR_OFF), -FAR_OFF, FAR_OFF) - 0.5, camera)


def on_plane(clip: Clip, camera: Camera, pixels: Array, depth: float) -> Array:
    """World points [...,3] at pixels [...,2], as deep in frame 0 as `depth`; NaN if passed."""
    first, rays = clip.cameras[0], camera.rays(pixels)
    left = depth - (camera.position - first.position) @ first.forward
    distance = (left if left > 0 else np.nan) / np.maximum(rays @ first.forward, 1e-3)
    return camera.position + rays * distance[..., None]


def looked_up(picture: Array, places: Array, smooth: bool = False) -> Array:
    """Returns a picture [h,w] or [h,w,C] at places [H,W,2], or at the nearest in it."""
    method = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
    return np.asarray(cv2.remap(picture, places, None, method, None, cv2.BORDER_REPLICATE))


def behind_background(clip: Clip, camera: Camera, pixels: Array, depth: Array, own: Array) -> Array:
    """Returns [N] bool: which points it hides, of those at pixels [N,2]; `own` [N] lie on it."""
    if clip.backdrop is None:
        return np.zeros(len(depth), bool)
    asked, hidden = ~own | (camera is not clip.cameras[0]), np.zeros(len(depth), bool)
    if asked.any():
        surface = _distance(clip, camera, camera.rays(pixels[asked]))
        hidden[asked] = depth[asked] > surface * (1 + SELF_HIDING * own[asked])
    return hidden
