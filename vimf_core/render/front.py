"""What the user marked to stay in front, such as a hand: a flat cut-out that hides all else."""

import numpy as np

from ..common import Array
from ..geometry.camera import Camera
from ..scene.clip import Clip
from .background import at_pixels, looked_up, on_plane, seen_in_first


def front_cover(clip: Clip, camera: Camera) -> tuple[Array, Array]:
    """The flat indices [N] of the pixels that it covers, and of those [N] in frame 0."""
    if clip.front is None:
        return np.zeros(0, int), np.zeros(0, int)
    if camera is clip.cameras[0]:
        return np.flatnonzero(clip.front), np.flatnonzero(clip.front)
    places = seen_in_first(clip, camera, clip.front_depth)
    covered = np.flatnonzero((looked_up(clip.front, places) > 0) & (places[0] > -1e4))
    numbers = np.arange(clip.front.size, dtype=np.int32).reshape(clip.front.shape)
    return covered, looked_up(numbers, (places[0].flat[covered], places[1].flat[covered]))


def solid_front(clip: Clip, camera: Camera) -> Array:
    """The flat indices [N] of the pixels that it mostly covers."""
    covered, sources = front_cover(clip, camera)
    return covered if clip.front is None else covered[clip.front.flat[sources] > 127]


def under_front(clip: Clip, camera: Camera, pixels: Array) -> Array:
    """[N] bool for pixels [N,2]."""
    if clip.front is None:
        return np.zeros(len(pixels), bool)
    sources = clip.cameras[0].project(on_plane(clip, camera, pixels, clip.front_depth))[0]
    return (at_pixels(clip.front, sources) > 127) & ~np.isnan(sources[:, 0])


def on_front(clip: Clip, points: Array) -> Array:
    """[N] bool: the world points [N,3] that lie on it."""
    if clip.front is None:
        return np.zeros(len(points), bool)
    return np.isclose(clip.cameras[0].project(points)[1], clip.front_depth, 1e-9, 0)
