"""Gives pictures and clips another number of pixels, or of frames."""

from dataclasses import replace

import numpy as np

from ..common import Array
from ..lazy_imports import cv2
from ..scene.clip import Clip


def resized(picture: Array, size: tuple[int, int]) -> Array:
    """Returns a picture [H,W] or [H,W,C] at a width and height, without aliasing."""
    if picture.shape[1::-1] == size:
        return picture
    # OpenCV averages areas several times as fast when it halves.
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        if picture.shape[0] % 2 or picture.shape[1] % 2:
            break
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    method = cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, size, interpolation=method))


def resized_clip(clip: Clip, size: tuple[int, int]) -> Clip:
    """Returns the same views at a width and height. A locked camera stays one object."""
    if size == clip.size:
        return clip
    cameras = {camera: camera.resized(*size) for camera in set(clip.cameras)}
    return replace(clip, cameras=tuple(cameras[camera] for camera in clip.cameras))


def thinned_clip(clip: Clip, step: int) -> Clip:
    """Returns every `step`th frame, with no more motion blur than it had."""
    return replace(clip.every(step), shutter_deg=clip.shutter_deg / step)
