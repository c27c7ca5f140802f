"""Where the photo's background is: as the depth says, or on the ground up to a wall behind."""

import numpy as np

from ..common import Array
from ..scene.camera import Camera, pixel_centres
from ..scene.clip import Clip
from ..scene.rays import ground_distance

WALL = 2.0
"""The wall's depth, over that of the farthest object."""
FARTHEST = 10.0
"""The same for where measured depth is cut off."""


def at_pixels(picture: Array, pixels: Array) -> Array:
    """The values of a picture [H,W,...] at pixels [...,2], or at the nearest ones in it."""
    place = np.clip(np.nan_to_num(pixels), 0, (picture.shape[1] - 1, len(picture) - 1)).astype(int)
    return picture[place[..., 1], place[..., 0]]


def background_points(clip: Clip, camera: Camera, pixels: Array) -> Array:
    """World points [...,3] that `camera` sees at `pixels` [...,2]."""
    rays = camera.rays(pixels)
    return camera.position + rays * _distance(clip, camera, rays)[..., None]


def _distance(clip: Clip, camera: Camera, rays: Array) -> Array:
    first, scene = clip.cameras[0], clip.scene
    radii = [shape.radius for shape in scene.shapes]
    objects = (np.abs(first.project(scene.positions)[1]) + radii).max()
    start = (camera.position - first.position) @ first.forward
    ahead = np.maximum(rays @ first.forward, 1e-3)
    distance = (WALL * objects - start) / ahead
    if camera.position[1] > 0:
        distance = np.minimum(distance, ground_distance(camera, rays))
    if clip.backdrop is not None:
        # Each round looks up the depth where the last one's point lies in the photo.
        for _ in range(1 if camera is first else 3):
            pixels = first.project(camera.position + rays * distance[..., None])[0]
            depth = np.minimum(at_pixels(clip.backdrop, pixels), FARTHEST * objects)
            distance = np.maximum(depth - start, 1e-3 * objects) / ahead
    return np.asarray(distance)


def _all_pixels(camera: Camera) -> Array:
    return pixel_centres(*np.indices((camera.height, camera.width), np.float32))


def background_depth(clip: Clip, camera: Camera) -> Array:
    """[H,W] float32 metres."""
    return _distance(clip, camera, camera.rays(_all_pixels(camera))).astype(np.float32)


def seen_in_first(clip: Clip, camera: Camera) -> Array:
    """[H,W,2]: where in frame 0 the background of each of the camera's pixels is."""
    return clip.cameras[0].project(background_points(clip, camera, _all_pixels(camera)))[0]


def hiding_depth(clip: Clip, camera: Camera) -> Array:
    """[H,W] float32 metres beyond which a measured background hides a body."""
    if clip.backdrop is None:
        return np.full((camera.height, camera.width), np.inf, np.float32)
    return clip.backdrop if camera is clip.cameras[0] else background_depth(clip, camera)


def behind_background(clip: Clip, camera: Camera, pixels: Array, depth: Array) -> Array:
    """The same as [N] bool, for points at pixels [N,2] and depths [N]."""
    if clip.backdrop is None:
        return np.zeros(len(depth), bool)
    return depth > _distance(clip, camera, camera.rays(pixels))


def open_ground(clip: Clip, camera: Camera) -> Array:
    """[H,W] bool, where the background is the ground at y = 0."""
    # A ray's descent is linear in its pixel.
    x, y, origin = -camera.rays(np.array([(1.5, 0.5), (0.5, 1.5), (0.5, 0.5)]))[:, 1].astype(
        np.float32
    )
    descent = (
        origin
        + (x - origin) * np.arange(camera.width, dtype=np.float32)
        + (y - origin) * np.arange(camera.height, dtype=np.float32)[:, None]
    )
    if clip.backdrop is None:
        return np.asarray(descent * camera.position[1] > 0)
    depth = np.minimum(hiding_depth(clip, camera), 1e9)
    return np.asarray(np.abs(depth * descent - camera.position[1]) < 0.012 * depth)
