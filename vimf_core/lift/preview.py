"""The photo with each object's number, for people and for the VLM."""

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ..common import Array, Progress, no_progress
from ..geometry.camera import Camera
from ..geometry.frame import Frame
from ..scene.scene import Body, Scene

LONG_SIDE = 1024


def object_colour(number: int) -> Array:
    """[3] from 0 to 255. Neighbouring numbers get very different hues."""
    return 255 * np.array(colorsys.hsv_to_rgb(0.382 * (number - 1) % 1, 0.7, 1))


def scaled_size(width: int, height: int, long_side: int) -> tuple[int, int]:
    """Returns the size with this long side, also if that enlarges it."""
    scale = long_side / max(width, height)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def photo_view(scene: Scene, long_side: int) -> tuple[Camera, Image.Image]:
    """Returns the camera and the photo, or plain grey, at this size."""
    size = scaled_size(scene.camera.width, scene.camera.height, long_side)
    photo = Image.new("RGB", size, "grey") if scene.photo is None else Image.fromarray(scene.photo)
    return scene.camera.resized(*size), photo.resize(size, reducing_gap=2)


def bodies_shown(scene: Scene, camera: Camera, progress: Progress) -> Array:
    """Returns [h,w] the index of the body that each pixel shows as photographed, or -1."""
    progress(1)
    return Frame(camera, scene.posed(photographed=True)).index()


def numbered_preview(scene: Scene, white: bool = False, progress: Progress = no_progress) -> Array:
    """[h,w,3] uint8: the photo, with the outline of each lifted body and its number.

    Args:
        white: marks without colour, which a model could take for the object's own.
    """
    camera, photo = photo_view(scene, LONG_SIDE)
    pixels, index = np.array(photo), bodies_shown(scene, camera, progress)
    edge = (index >= 0) & (ndimage.minimum_filter(index, 5) != ndimage.maximum_filter(index, 5))
    colours = np.array([object_colour(number) for number in scene.numbers]).astype(np.uint8)
    if white:
        colours[:] = 255
    pixels[edge] = colours[index[edge]]

    picture = Image.fromarray(pixels)
    draw_numbers(picture, camera, scene.bodies, 18, white)
    return np.asarray(picture)


def draw_numbers(
    picture: Image.Image, camera: Camera, bodies: Sequence[Body], radius: int, white: bool = False
) -> None:
    """Marks each body's photographed centre with its number, in a disc of `radius` pixels."""
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(round(1.45 * radius))
    centres = np.nan_to_num(camera.project(np.array([body.photographed for body in bodies]))[0])
    centres = np.clip(centres, radius, np.subtract(picture.size, radius))
    for body, (x, y) in zip(bodies, centres, strict=True):
        colour = "white" if white else tuple(object_colour(body.number).astype(int).tolist())
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), colour, "black", 2)
        draw.text((x, y), str(body.number), "black", font, "mm")
