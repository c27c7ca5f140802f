"""The photo with each object's number, for people and for the VLM."""

import colorsys

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ..common import Array, Progress, no_progress
from ..scene.camera import Camera
from ..scene.rays import nearest_bodies
from ..scene.scene import Scene

LONG_SIDE = 1024


def object_colour(number: int) -> Array:
    """[3] from 0 to 255. Neighbouring numbers get very different hues."""
    return 255 * np.array(colorsys.hsv_to_rgb(0.382 * (number - 1) % 1, 0.7, 1))


def photo_view(
    scene: Scene, long_side: int, progress: Progress = no_progress
) -> tuple[Camera, Image.Image, Array]:
    """At this size: the camera, the photo or plain grey, and each pixel's body [h,w] or -1."""
    zoom = long_side / max(scene.camera.width, scene.camera.height)
    size = max(round(scene.camera.width * zoom), 1), max(round(scene.camera.height * zoom), 1)
    camera = scene.camera.resized(*size)
    index = nearest_bodies(camera, scene.shapes, scene.photographed, scene.rotations, progress)[0]
    photo = Image.new("RGB", size, "grey") if scene.photo is None else Image.fromarray(scene.photo)
    return camera, photo.resize(size, reducing_gap=2), index


def numbered_preview(scene: Scene, white: bool = False, progress: Progress = no_progress) -> Array:
    """[h,w,3] uint8: the photo, with the outline of each lifted body and its number.

    Args:
        white: marks without colour, which a model could take for the object's own.
    """
    camera, photo, index = photo_view(scene, LONG_SIDE, progress)
    pixels = np.array(photo)
    edge = (index >= 0) & (ndimage.minimum_filter(index, 5) != ndimage.maximum_filter(index, 5))
    colours = np.array([object_colour(number) for number in scene.numbers]).astype(np.uint8)
    if white:
        colours[:] = 255
    pixels[edge] = colours[index[edge]]

    picture = Image.fromarray(pixels)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(26)
    centres = np.nan_to_num(camera.project(scene.photographed)[0])
    centres = np.clip(centres, 18, np.subtract(photo.size, 18))
    for number, colour, (x, y) in zip(scene.numbers, colours.tolist(), centres, strict=True):
        draw.ellipse((x - 18, y - 18, x + 18, y + 18), tuple(colour), "black", 2)
        draw.text((x, y), str(number), "black", font, "mm")
    return np.asarray(picture)
