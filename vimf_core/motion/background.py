"""Where the photo's background is taken to be: on the ground, up to a wall behind the objects."""

import numpy as np

from ..common import Array
from ..scene.camera import Camera
from ..scene.clip import Clip
from ..scene.rays import ground_distance

WALL = 2.0
"""The wall's depth, over that of the farthest object."""


def background_points(clip: Clip, camera: Camera, pixels: Array) -> Array:
    """World points [...,3] that `camera` sees at `pixels` [...,2]."""
    first, scene = clip.cameras[0], clip.scene
    radii = [shape.radius for shape in scene.shapes]
    wall = WALL * (np.abs(first.project(scene.positions)[1]) + radii).max()
    rays = camera.rays(pixels)
    to_wall = wall - (camera.position - first.position) @ first.forward
    distance = to_wall / np.maximum(rays @ first.forward, 1e-3)
    if camera.position[1] > 0:
        distance = np.minimum(distance, ground_distance(camera, rays))
    return camera.position + rays * distance[..., None]
