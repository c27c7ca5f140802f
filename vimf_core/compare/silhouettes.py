"""Says where each object of a clip should be in each frame."""

from dataclasses import dataclass

import numpy as np

from ..common import Array, Progress, cancellable, no_progress
from ..geometry.camera import Camera, fitted_size
from ..geometry.frame import Frame
from ..render.parallel import each_frame
from ..render.passes import Passes
from ..scene.clip import Clip
from .resizing import resized_clip

OBJECT_PIXELS = 20
LONG_SIDES = (384, 768)
"""Videos are compared at a size within these limits, at which moving objects are that wide."""
MEASURING_SIDE = 128
"""An object's size is measured on a picture of it alone, with this many pixels on each side."""
LEAST_TRAVEL = 0.05
"""An object counts as moving if a part of it travels this share of its radius."""


@dataclass(frozen=True, eq=False)
class Silhouettes:
    """The K objects in the T frames of a clip, in the pixels at which videos are compared.

    Attributes:
        numbers: [K] the objects' numbers.
        moves: [K] bool, the objects that move.
        labels: [T,h,w] the number of the object that each pixel shows, or 0, in `label_type`.
        places: [T,K,3] the x and y of each centre of mass, and the object's size: the diameter of
            a disc with the area of its photographed outline, at its present distance. They are NaN
            behind the camera.
        homes: [T,K,3] the same for objects that stay where they start.
    """

    numbers: Array
    moves: Array
    labels: Array
    places: Array
    homes: Array

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.labels.shape[2], self.labels.shape[1]


def silhouettes_of(clip: Clip, progress: Progress = no_progress) -> Silhouettes:
    radii = np.array([shape.radius for shape in clip.scene.shapes])
    centres, breadths = clip.poses[0], _breadths(clip)
    probes = [np.array([posed.probes for posed in way]) for way in zip(*clip.posed, strict=True)]
    moves = np.array([np.ptp(each, axis=0).max() for each in probes]) > LEAST_TRAVEL * radii
    sizes = _projected(clip.cameras[0], clip.scene.photographed, breadths)[:, 2]
    small = resized_clip(clip, working_size(clip.size, sizes[moves]))
    places, homes = (
        np.array([_projected(*view, breadths) for view in zip(small.cameras, at, strict=True)])
        for at in (centres, centres[[0] * clip.frames])
    )
    labels = np.array(list(cancellable(each_frame(small, Passes(small).labels), progress)))
    return Silhouettes(clip.scene.numbers, moves, labels, places, homes)


def working_size(size: tuple[int, int], sizes: Array) -> tuple[int, int]:
    """Returns the width and height at which to compare, given the sizes [M] of what moves."""
    smallest = np.fmin.reduce(sizes, initial=np.inf)
    return fitted_size(*size, int(np.clip(OBJECT_PIXELS * max(size) / smallest, *LONG_SIDES)))


def disc_diameter(area: Array | float) -> Array:
    return np.asarray(np.sqrt(4 / np.pi * area))


def _projected(camera: Camera, centres: Array, breadths: Array) -> Array:
    """Centres [K,3] and breadths [K] in metres -> x, y and size [K,3] in pixels."""
    pixels, depth = camera.project(centres)
    ahead = np.where(np.isnan(pixels[:, 0]), np.nan, np.maximum(depth, breadths / 2))
    return np.column_stack([pixels, breadths * camera.focal.mean() / ahead])


def _breadths(clip: Clip) -> Array:
    """Returns [K] each object's size in metres. What hides it or cuts it off plays no part."""
    camera, breadths = clip.cameras[0], []
    for k, posed in enumerate(clip.photographed):
        pixels, depth = camera.project(posed.probes)
        if np.isnan(pixels).any():
            breadths.append(2 * posed.mesh.radius)
            continue
        box = *(pixels.min(axis=0) - 1), *(pixels.max(axis=0) + 1)
        close_up = camera.cropped(box, MEASURING_SIDE, MEASURING_SIDE)
        area = np.count_nonzero(Frame(close_up, clip.photographed, only=[k]).nearest.body == k)
        across = disc_diameter(max(area, 1) / close_up.focal.prod())
        breadths.append(float(across * camera.project(posed.centre)[1]))
    return np.array(breadths)
