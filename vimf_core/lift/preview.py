"""The photo with each object's number, for people and for the VLM."""

import colorsys

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ..common import Array, Progress, no_progress
from ..scene.rays import nearest_bodies
from ..scene.scene import Scene

LONG_SIDE = 1024


def object_colour(number: int) -> Array:
    """[3] from 0 to 255. Neighbouring numbers get very different hues."""
    return 255 * np.array(colorsys.hsv_to_rgb(0.382 * (number - 1) % 1, 0.7, 1))


def numbered_preview(scene: Scene, white: bool = False, progress: Progress = no_progress) -> Array:
    """[h,w,3] uint8: the photo, with the outline of each lifted body and its number.

    Args:
        white: marks without colour, which a model could take for the object's own.
    """
    assert scene.photo is not None
    source = scene.camera
    zoom = LONG_SIDE / max(source.width, source.height)
    size = max(round(source.width * zoom), 1), max(round(source.height * zoom), 1)
    camera = source.resized(*size)
    positions = np.array([body.position - body.offset for body in scene.bodies])
    index = nearest_bodies(camera, scene.shapes, positions, scene.rotations, progress)[0]
    pixels = np.array(
        Image.fromarray(scene.photo).resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    )
    edge = (index >= 0) & (ndimage.minimum_filter(index, 5) != ndimage.maximum_filter(index, 5))
    colours = np.array([object_colour(number) for number in scene.numbers]).astype(np.uint8)
    if white:
        colours[:] = 255
    pixels[edge] = colours[index[edge]]

    picture = Image.fromarray(pixels)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(26)
    centres = np.clip(np.nan_to_num(camera.project(positions)[0]), 18, np.array(size) - 18)
    for number, colour, (x, y) in zip(scene.numbers, colours.tolist(), centres, strict=True):
        draw.ellipse((x - 18, y - 18, x + 18, y + 18), tuple(colour), "black", 2)
        draw.text((x, y), str(number), "black", font, "mm")
    return np.asarray(picture)
