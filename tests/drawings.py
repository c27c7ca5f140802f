"""Masks that are drawn by hand, and photos in which they are flat colours."""

import numpy as np
from PIL import Image, ImageDraw

from vimf_core.lift.lift import lift
from vimf_core.lift.preview import object_colour
from vimf_core.scene.spec import LiftSpec

SIZE = (640, 480)


def drawn(*objects):
    """Each object is a list of a method of ImageDraw, its points, and perhaps its options."""
    picture = Image.new("L", SIZE)
    draw = ImageDraw.Draw(picture)
    for number, parts in enumerate(objects, 1):
        for method, points, *options in parts:
            getattr(draw, method)(points, **{"fill": number, **dict(*options)})
    return np.array(picture)


def photo_of(labels):
    colours = np.array([(128, 128, 128), *map(object_colour, range(1, 256))], np.uint8)
    return colours[labels]


def lift_drawing(labels, pitch=8, **settings):
    camera = {"fov_deg": 40, "pitch_deg": pitch}
    return lift(photo_of(labels), labels, None, LiftSpec(camera=camera, **settings))


TEAPOT = [
    ("ellipse", (150, 235, 260, 320)),
    ("ellipse", (175, 255, 235, 300), {"fill": 0}),
    ("rounded_rectangle", (225, 200, 415, 370), {"radius": 60}),
    ("line", (400, 310, 475, 235), {"width": 22}),
]
SHOE = [("polygon", (150, 350, 480, 350, 480, 315, 330, 275, 260, 215, 160, 205))]
FLOWER = [
    ("rectangle", (295, 300, 345, 420)),
    ("line", (320, 300, 310, 200, 335, 110), {"width": 2}),
    ("ellipse", (310, 70, 360, 115)),
]
