"""Prepares what the editor draws arrows on: where each object is in the photo."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from ..common import Array, Progress, cancellable, no_progress
from ..lift.preview import bodies_shown, object_colour, scaled_size
from ..scene.scene import Scene

LONG_SIDE = 1280
OUTLINE_STEP = 4
"""The points of an outline are this many pixel edges apart."""


@dataclass(frozen=True, eq=False)
class PhotoLayout:
    """Holds a photo's objects for the editor.

    Points are shares of the photo's width and height.

    Attributes:
        labels: [h,w] the number of the object seen in each pixel, or 0.
        objects: for each one in sight, as plain data: its `number`, its `colour`, an `anchor`
            point well inside it, and its `outline` as closed loops of points.
    """

    labels: Array
    objects: tuple[dict[str, Any], ...]

    def object_at(self, point: tuple[float, float]) -> int:
        """Returns the number of the body there, or 0."""
        height, width = self.labels.shape
        u, v = point
        return int(self.labels[int(v * height), int(u * width)]) if 0 <= u < 1 and 0 <= v < 1 else 0


_LAYOUTS: WeakKeyDictionary[Scene, PhotoLayout] = WeakKeyDictionary()


def layout_of(scene: Scene, progress: Progress = no_progress) -> PhotoLayout:
    """Returns the layout of a scene's bodies. It is cached, since every arrow asks for it again."""
    if scene not in _LAYOUTS:
        camera = scene.camera.resized(
            *scaled_size(scene.camera.width, scene.camera.height, LONG_SIDE)
        )
        labels = scene.numbers_then_zero[bodies_shown(scene, camera, progress)]
        centres = camera.project(scene.photographed)[0]
        _LAYOUTS[scene] = traced(labels, dict(zip(scene.numbers, centres, strict=True)), progress)
    return _LAYOUTS[scene]


def traced(labels: Array, centres: Mapping[int, Array], progress: Progress) -> PhotoLayout:
    """Returns the layout of labels [h,w]. Anchors lie near the pixels [2] in `centres`, if any."""
    objects = []
    for number, window in enumerate(cancellable(ndimage.find_objects(labels), progress, 1), 1):
        if window is None:
            continue
        region = np.pad(labels[window] == number, 1)
        corner = np.array([window[1].start, window[0].start]) - 1
        middle = corner + np.argwhere(region).mean(axis=0)[::-1]
        anchor = _anchor(region, centres.get(number, middle) - corner)
        anchor, *loops = (
            ((p + corner) / labels.shape[::-1]).round(4).tolist() for p in [anchor, *_loops(region)]
        )
        colour = object_colour(number).round().tolist()
        objects.append({"number": number, "colour": colour, "anchor": anchor, "outline": loops})
    return PhotoLayout(labels.astype(np.uint8), tuple(objects))


def _anchor(region: Array, centre: Array) -> Array:
    """Returns the pixel [2] nearest to `centre` [2], among those deep inside `region`."""
    depth = ndimage.distance_transform_edt(region)
    deep = np.argwhere(depth >= depth.max() / 2)[:, ::-1] + 0.5
    return deep[np.abs(deep - np.nan_to_num(centre)).sum(axis=1).argmin()]


def _loops(region: Array) -> list[Array]:
    """Traces the borders [P,2] of a padded mask, holes included, as x and y in pixels."""
    corners = (0, 0), (1, 0), (1, 1), (0, 1)
    onward: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
    for side, shift in enumerate([(1, 0), (0, -1), (-1, 0), (0, 1)]):
        (x0, y0), (x1, y1) = corners[side], corners[(side + 1) % 4]
        for y, x in np.argwhere(region & ~np.roll(region, shift, (0, 1))).tolist():
            onward[x + x0, y + y0].append((x + x1, y + y1))
    loops = []
    for point in onward:
        loop = []
        while onward[point]:
            loop.append(point := onward[point].pop())
        if len(loop) >= 3 * OUTLINE_STEP:
            smooth = ndimage.uniform_filter1d(np.array(loop, float), 5, axis=0, mode="wrap")
            loops.append(smooth[::OUTLINE_STEP])
    return loops
