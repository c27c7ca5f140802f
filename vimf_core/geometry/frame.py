"""Decides what is in front, for every output: at each pixel, or along any ray of the camera."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..common import Array, dot
from ..kernels import Kernels
from .camera import Camera, pixel_centres
from .posed import Posed, SurfacePoints, joined_meshes
from .rays import Window

RAY_CELL = 8
"""The side in pixels of the squares into which rays are sorted, unless they are very dense."""

_KERNELS = Kernels(".frame_kernels", __package__)


class Nearest(NamedTuple):
    """The nearest surface at each pixel [h,w] of a window, or along each of N rays.

    Attributes:
        body: its index, or -1 for none.
        face: its index among the faces of all bodies, where there is a body.
        depth: float32 metres; without a body, that of the occluder, or inf.
    """

    body: Array
    face: Array
    depth: Array


class Frame:
    """Posed bodies as one camera sees them.

    Attributes:
        lens: [3,3] from a direction in the world to its pixel times its depth, and that depth.
        drawn: [D] int32, the indices of the bodies that are looked at.
        seen: [V,3] each vertex's pixel times its depth, and that depth in metres.
        vertex_pixels: [V,2] float32.
        boxes: [K,4] float32, the left, top, right and bottom of each drawn body in pixels.
    """

    def __init__(
        self,
        camera: Camera,
        bodies: Sequence[Posed],
        occluder: Array | None = None,
        only: Iterable[int] | None = None,
    ) -> None:
        """`occluder` [H,W] float32 is the depth in metres behind which a body is hidden."""
        self.camera, self.bodies, self.occluder = camera, bodies, occluder
        self.meshes = meshes = joined_meshes(tuple(each.mesh for each in bodies))
        self.drawn = np.fromiter(range(len(bodies)) if only is None else only, np.int32)
        (fx, fy), (cx, cy) = camera.focal, camera.centre
        self.lens = np.array([[fx, 0, -cx], [0, -fy, -cy], [0, 0, -1]]) @ camera.rotation.T
        self._front = -float(np.sign(np.linalg.det(self.lens)))
        matrices = self.lens @ np.array([each.rotation for each in bodies])
        origins = (np.array([each.centre for each in bodies]) - camera.position) @ self.lens.T
        self.seen = np.empty(meshes.vertices.shape)
        self.vertex_pixels = np.zeros((len(self.seen), 2), np.float32)
        self.boxes = np.zeros((len(bodies), 4), np.float32)
        _KERNELS.project(
            *(meshes.vertices, meshes.starts, self.drawn, matrices, origins),
            *(self.seen, self.vertex_pixels, self.boxes),
        )

    @cached_property
    def window(self) -> Window:
        """The part of the picture that holds the drawn bodies, and one more pixel around them."""
        boxes = self.boxes[self._on_screen]
        if not len(boxes):
            return np.s_[0:0, 0:0]
        corners = [boxes[:, :2].min(axis=0) - 1, boxes[:, 2:].max(axis=0) + 2]
        size = self.camera.width, self.camera.height
        (left, top), (right, bottom) = np.clip(corners, 0, size).astype(int).tolist()
        return np.s_[top:bottom, left:right]

    @cached_property
    def nearest(self) -> Nearest:
        """What each pixel of `window` shows."""
        rows, columns = self.window
        shape = rows.stop - rows.start, columns.stop - columns.start
        depth = np.full(shape, np.inf, np.float32)
        if self.occluder is not None:
            depth[:] = self.occluder[self.window]
        found = Nearest(np.full(shape, -1, np.int16), np.empty(shape, np.int32), depth)
        _KERNELS.rasterise(*self._triangles, columns.start, rows.start, depth, *found[:2])
        return found

    def index(self) -> Array:
        """Returns [H,W] int16 the body that each pixel of the whole picture shows, or -1."""
        index = np.full((self.camera.height, self.camera.width), -1, np.int16)
        index[self.window] = self.nearest.body
        return index

    def depth(self) -> Array:
        """Returns [H,W] float32 metres for the whole picture."""
        depth = np.empty((self.camera.height, self.camera.width), np.float32)
        depth[:] = np.inf if self.occluder is None else self.occluder
        depth[self.window] = self.nearest.depth
        return depth

    def first_hit(self, pixels: Array, cell: int = RAY_CELL) -> Nearest:
        """Returns what the rays through any points [N,2] of the picture meet first.

        `cell` is a power of 2, and changes only the speed.
        """
        rays, camera = np.ascontiguousarray(pixels, np.float32), self.camera
        depth = np.full(len(rays), np.inf, np.float32)
        if self.occluder is not None:
            depth[:] = at_pixels(self.occluder, rays)
        found = Nearest(np.full(len(rays), -1, np.int32), np.zeros(len(rays), np.int32), depth)
        cells = -(-camera.width // cell) * -(-camera.height // cell)
        lists = np.full(cells, -1, np.int32), np.empty(len(rays), np.int32)
        _KERNELS.first_hits(
            *(*self._triangles, camera.width, camera.height, cell.bit_length() - 1),
            *(rays, *lists, depth, *found[:2]),
        )
        return found

    def points_under(self, pixels: Array) -> tuple[SurfacePoints, Array]:
        """Returns the points on bodies that pixels [N,2] show, and those pixels' indices."""
        hits = self.first_hit(pixels)
        which = np.flatnonzero(hits.body >= 0)
        return self._points(pixels[which], hits.body[which], hits.face[which]), which

    def points_shown(self, among: Array) -> tuple[SurfacePoints, Array]:
        """The same for each pixel on the bodies `among` [K] bool, by its flat index."""
        (top, left), (body, face, _) = (side.start for side in self.window), self.nearest
        rows, columns = shown = np.nonzero(np.append(among, False).take(body))
        points = self._points(pixel_centres(rows + top, columns + left), body[shown], face[shown])
        return points, (rows + top) * self.camera.width + columns + left

    def locate(self, points: SurfacePoints) -> tuple[Array, Array]:
        """Returns float32 pixels [N,2], which are NaN behind the camera, and depths [N]."""
        pixels = np.empty((len(points.body), 2), np.float32)
        depth = np.empty(len(pixels), np.float32)
        meshes, eye = self.meshes, np.asarray(self.camera.position, float)
        _KERNELS.locate(
            self.seen, meshes.faces, meshes.starts, self.lens, eye, *points, pixels, depth
        )
        return pixels, depth

    def normals(self) -> Array:
        """Returns [h,w,3] float32 the smooth world normals in `window`, and 0 off the bodies."""
        normals = np.zeros((*self.nearest.body.shape, 3), np.float32)
        rotations = np.array([each.rotation for each in self.bodies], np.float32)
        _KERNELS.pixel_normals(
            *(self.seen, self.meshes.faces, self.meshes.normals, rotations),
            *(self.window[1].start, self.window[0].start, *self.nearest[:2], normals),
        )
        return normals

    def faces_camera(self, points: SurfacePoints) -> Array:
        """Returns [N] bool: whether the faces of points on bodies are turned to the camera."""
        faces = self.meshes.faces[self.meshes.starts[points.body, 1] + points.face]
        a, b, c = self.seen[faces.T]
        return np.asarray(self._front * dot(a, np.cross(b, c)) > 0)

    def _points(self, pixels: Array, body: Array, face: Array) -> SurfacePoints:
        a, b, c = self.seen[self.meshes.faces[face].T]
        rays = np.column_stack([pixels, np.ones(len(pixels))])
        weights = np.column_stack([dot(rays, np.cross(*pair)) for pair in ((b, c), (c, a), (a, b))])
        weights /= weights.sum(axis=1, keepdims=True)
        return SurfacePoints(body.astype(np.int32), face - self.meshes.starts[body, 1], weights)

    @cached_property
    def _on_screen(self) -> Array:
        low, high = self.boxes[self.drawn, :2], self.boxes[self.drawn, 2:]
        inside = (high >= 0) & (low < (self.camera.width, self.camera.height))
        return np.asarray(self.drawn[inside.all(axis=1)])

    @property
    def _triangles(self) -> tuple[object, ...]:
        """The arguments with which both kernels that walk the triangles begin."""
        meshes = self.meshes
        return (
            *(self.seen, self.vertex_pixels, meshes.faces, meshes.starts),
            *(self._on_screen, self._front),
        )


def at_pixels(picture: Array, pixels: Array) -> Array:
    """Returns the values of a picture [H,W,...] at pixels [...,2], or at the nearest ones in it."""
    height, width = picture.shape[:2]
    # Unlike clip, fmax also takes NaN to the first pixel.
    x, y = (
        np.fmin(np.fmax(pixels[..., axis], 0), side - 1).astype(np.intp)
        for axis, side in enumerate((width, height))
    )
    return picture[y, x]
