"""Draws the bodies as a glossy ground mirrors them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..common import Array
from ..geometry.camera import Camera
from ..geometry.frame import Frame
from ..geometry.posed import Posed
from ..geometry.rays import widened
from ..lazy_imports import cv2
from .gloss import FADE_HEIGHT
from .layer import Layer, Shader

MIRROR = np.array([1.0, -1, 1])
USUAL_DEPTH = 0.3
"""A reflection is blurred as it is this share of its height below the line of contact."""


def reflection(
    shader: Shader, camera: Camera, posed: Sequence[Posed], strengths: Array, blur: float
) -> Layer:
    """Returns the mirror images, of `strengths` [K] at the ground and fading with height.

    `blur` is their Gaussian sigma for each pixel below the line of contact.
    """
    below = replace(
        camera, position=camera.position * MIRROR, rotation=camera.rotation * MIRROR[:, None]
    )
    above = [k for k, each in enumerate(posed) if strengths[k] > 0 and each.centre[1] > 0]
    view = Frame(below, posed, only=above)
    opacities = [
        strength
        * (1 - each.vertices[:, 1] / (FADE_HEIGHT * np.ptp(each.mesh.extremes, axis=0).max()))
        for each, strength in zip(posed, strengths, strict=True)
    ]
    layer = shader.layer(view, opacities=np.concatenate(opacities, dtype=np.float32))
    heights = np.minimum(view.boxes[above, 3] - view.boxes[above, 1], camera.height)
    sigma = blur * USUAL_DEPTH * float(np.median(heights)) if layer.colours.size else 0
    if sigma < 0.5:
        return layer
    window, pads = widened(layer.window, round(2 * sigma), (camera.height, camera.width))
    side = 2 * round(2.2 * sigma) + 1
    return Layer(window, cv2.stackBlur(np.pad(layer.colours, (*pads, (0, 0))), (side, side)))
