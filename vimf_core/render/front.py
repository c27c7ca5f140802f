"""What the user marked to stay in front, such as a hand: a flat cut-out that hides all else."""

import numpy as np

from ..common import Array
from ..geometry.camera import Camera
from ..geometry.frame import at_pixels
from ..scene.clip import Clip
from .background import FAR_OFF, looked_up, on_plane, plane_places

SOLID = 127
"""The cut-out hides a point where its mask is above this."""


def front_cover(clip: Clip, camera: Camera, picture: Array) -> tuple[Array, Array]:
    """Returns its opacity [H,W] uint8, and a picture of frame 0 as it moves with the cut-out."""
    assert clip.front is not None
    if camera is clip.cameras[0]:
        return clip.front, picture
    places = plane_places(clip, camera, clip.front_depth)
    passed = places[..., 0] < -FAR_OFF / 2
    return looked_up(clip.front, places) * ~passed, looked_up(picture, places, smooth=True)


def solid_front(clip: Clip, camera: Camera) -> Array:
    """Returns the flat indices [N] of the pixels that it mostly covers."""
    if clip.front is None:
        return np.zeros(0, int)
    return np.flatnonzero(front_cover(clip, camera, clip.front)[0] > SOLID)


def under_front(clip: Clip, camera: Camera, pixels: Array) -> Array:
    """Returns [N] bool: which of the pixels [N,2] it covers."""
    if clip.front is None:
        return np.zeros(len(pixels), bool)
    sources = clip.cameras[0].project(on_plane(clip, camera, pixels, clip.front_depth))[0]
    return (at_pixels(clip.front, sources) > SOLID) & ~np.isnan(sources[:, 0])


def on_front(clip: Clip, points: Array) -> Array:
    """Returns [N] bool: which of the world points [N,3] lie on it."""
    if clip.front is None:
        return np.zeros(len(points), bool)
    return np.isclose(clip.cameras[0].project(points)[1], clip.front_depth, 1e-9, 0)
