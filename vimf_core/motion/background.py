"""Where the photo's background is taken to be: on the ground, up to a wall behind the objects."""

import numpy as np

from ..common import Array
from ..scene.camera import Camera
from ..scene.clip import Clip
from ..scene.rays import ground_distance

WALL = 2.0
"""The wall's depth, over that of the farthest object."""


def behind_backdrop(clip: Clip, camera: Camera, points: Array, pixels: Array) -> Array:
    """[...] bool: the background hides these world points [...,3], seen at `pixels` [...,2]."""
    first = clip.cameras[0]
    if clip.backdrop is None:
        return np.zeros(points.shape[:-1], bool)
    if camera is not first:
        pixels = first.project(background_points(clip, camera, pixels))[0]
    return (points - first.position) @ first.forward > at_pixels(clip.backdrop, pixels)


def at_pixels(picture: Array, pixels: Array) -> Array:
    """The values of a picture [H,W,...] at pixels [...,2], or at the nearest ones in it."""
    place = np.clip(np.nan_to_num(pixels), 0, (picture.shape[1] - 1, len(picture) - 1)).astype(int)
    return picture[place[..., 1], place[..., 0]]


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
