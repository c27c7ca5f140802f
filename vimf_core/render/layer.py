"""Draws textured bodies into a layer of their own, with smooth edges and motion blur."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common import Array, Progress, cancellable, dot, matvec, unit
from ..geometry.frame import Frame
from ..geometry.posed import Posed, joined_meshes
from ..geometry.rays import Window, widened
from ..kernels import Kernels
from ..scene.clip import Clip
from .lighting import map_axes
from .texture import Atlas, plain_texture, texture_of

SAMPLE_PLACES = np.array([(3, 1), (7, 3), (5, 7), (1, 5)], np.float32) / 8
"""Where an edge pixel is sampled: no two share a row or a column."""
EDGE_CELL = 2
"""Those samples lie so densely that they are sorted into squares of this many pixels."""
MAX_BLUR = 120
"""Motion blur is at most this many pixels long."""
SAME_SIDE = np.radians((20, 35))
"""A body keeps its mask's outline up to the first angle from the photo's view."""

KERNELS = Kernels(".layer_kernels", __package__)
_SHADING = Kernels(".shading_kernels", __package__)
NO_SHADOW = np.zeros((1, 1), np.float32)


class Layer(NamedTuple):
    """A window of a picture, whose `colours` [h,w,4] uint8 are multiplied by their opacity."""

    window: Window
    colours: Array

    def lay_over(self, picture: Array) -> None:
        """Changes a whole picture [H,W,3] uint8."""
        KERNELS.composite(self.colours, picture[self.window])


class Shader:
    """Draws a clip's bodies. Only those that are `drawn` at some time get their textures."""

    def __init__(self, clip: Clip, drawn: Array, progress: Progress) -> None:
        made = cancellable(enumerate(drawn), progress)
        self._atlas = Atlas([(texture_of if used else plain_texture)(clip, k) for k, used in made])
        self._rest = joined_meshes(tuple(each.mesh for each in clip.photographed))
        self._map_axes = map_axes(clip.cameras[0])

    def layer(
        self,
        view: Frame,
        shutter: tuple[Sequence[Posed], Sequence[Posed]] | None = None,
        shadow: Array = NO_SHADOW,
        opacities: Array | None = None,
    ) -> Layer:
        """Returns the drawn bodies of a frame.

        Args:
            shutter: the bodies as the shutter opens and closes.
            shadow: [h,w] float32 over the whole picture, the share of light that bodies lose.
            opacities: [V] float32 for each vertex.
        """
        (rows, columns), (body, face, depth) = view.window, view.nearest
        edge = np.zeros(body.shape, np.uint8)
        _SHADING.find_edges(body, depth, edge)
        edges = np.column_stack(np.divmod(np.flatnonzero(edge.view(bool)), max(body.shape[1], 1)))
        corners = (edges[:, ::-1] + (columns.start, rows.start)).astype(np.float32)
        samples = corners[:, None] + SAMPLE_PLACES
        hits = view.first_hit(samples.reshape(-1, 2), EDGE_CELL)
        sweeps = np.zeros_like(view.vertex_pixels)
        if shutter:
            opens, closes = (Frame(view.camera, each, only=view.drawn) for each in shutter)
            np.subtract(closes.vertex_pixels, opens.vertex_pixels, out=sweeps)
        rotations = np.array([each.rotation for each in view.bodies])
        window, inner = _with_room_for_blur(view, sweeps)
        shape = [side.stop - side.start for side in window]
        colours, blur = np.zeros((*shape, 4), np.uint8), np.zeros((*shape, 2), np.int8)
        _SHADING.shade(
            *(view.seen, view.meshes.faces, view.meshes.normals),
            *(self._rest.vertices, self._rest.normals, sweeps),
            np.ones(len(sweeps), np.float32) if opacities is None else opacities,
            self._trimming(view, rotations),
            np.float32(self._map_axes @ rotations),
            np.float32(rotations.swapaxes(1, 2) @ np.linalg.inv(view.lens)),
            *self._atlas.arrays,
            *(shadow, np.divide(shadow.shape, (view.camera.height, view.camera.width))[::-1]),
            *(columns.start, rows.start, body, face, edge),
            *(
                samples,
                *(part.reshape(samples.shape[:2]) for part in hits),
                colours[inner],
                blur[inner],
            ),
        )
        return Layer(window, _blurred(colours, blur, edges + [side.start for side in inner]))

    def _trimming(self, view: Frame, rotations: Array) -> Array:
        """Returns [K] float32: 1 for a body that is seen from the photo's side, falling to 0."""
        to_eye = view.camera.position - np.array([each.centre for each in view.bodies])
        cosines = dot(matvec(rotations, self._atlas.eyes), unit(to_eye))
        return np.interp(np.arccos(cosines.clip(-1, 1)), SAME_SIDE, (1, 0)).astype(np.float32)


def _with_room_for_blur(view: Frame, sweeps: Array) -> tuple[Window, Window]:
    """Returns a window that `sweeps` [V,2] do not leave, and where the view's own lies in it."""
    longest = min(int(np.abs(sweeps).max(initial=0)), MAX_BLUR) * bool(view.nearest.body.size)
    size = view.camera.height, view.camera.width
    window, pads = widened(view.window, longest and longest // 2 + 2, size)
    (top, _), (left, _), (height, width) = *pads, view.nearest.body.shape
    return window, np.s_[top : top + height, left : left + width]


def _blurred(colours: Array, blur: Array, edges: Array) -> Array:
    """`blur` [h,w,2] holds each pixel's sweep, and `edges` [N,2] the outline's rows and columns."""
    if max(int(blur.max(initial=0)), -int(blur.min(initial=0))) < 2:
        return colours
    blurred, sweeps = colours.copy(), blur[edges[:, 0], edges[:, 1]]
    KERNELS.motion_blur(
        colours.view(np.int32)[..., 0], edges.astype(np.int32), sweeps, blur, blurred
    )
    return blurred
