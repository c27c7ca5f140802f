"""The background of a draft that has no photo: a plain floor."""

import numpy as np

from ..common import Array
from ..geometry.camera import Camera
from ..geometry.rays import ground_distance, window_rays


def plain_floor(camera: Camera, tile: float) -> Array:
    """[H,W,3] uint8: a floor of squares `tile` metres wide that fades into a grey sky."""
    rays = window_rays(camera, np.s_[0 : camera.height, 0 : camera.width])
    distance = np.clip(ground_distance(camera, rays), 0, 1e4 * tile)
    squares = np.floor((camera.position + rays * distance[..., None])[..., ::2] / tile)
    grey = 120 + 25 * (squares.sum(axis=-1) % 2)
    haze = np.clip(distance / (60 * tile + 3 * abs(camera.position[1])), 0, 1)[..., None]
    return (grey[..., None] * (1 - haze) + haze * (196, 204, 214)).astype(np.uint8)
