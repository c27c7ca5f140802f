"""Lists the corners and flat faces of simple convex meshes, such as shards.

In a pile they then touch as primitives do, which is many times quicker than through particles.
"""

from typing import NamedTuple

import numpy as np

from ..common import Array, subsample
from ..geometry.shapes import Shape

MAX_HULL_CORNERS, MAX_FACE_CORNERS = 64, 16
SAME_NORMAL_DECIMALS = 4
"""Triangles are parts of one face if their normals agree to this many decimals."""


class Hull(NamedTuple):
    """Holds corners [V,3], normals [F,3], and each face's corners [C,3] in order around it.

    Corners are in units of the shape's radius.
    """

    corners: Array
    normals: Array
    faces: list[Array]


NO_HULL = Hull(np.zeros((0, 3)), np.zeros((0, 3)), [])


def hull_of(shape: Shape) -> Hull:
    mesh = shape.mesh
    if shape.kind != "mesh" or len(mesh.vertices) > MAX_HULL_CORNERS or not mesh.is_convex:
        return NO_HULL
    corners, proper = np.asarray(mesh.vertices) / shape.radius, mesh.face_normals.any(axis=1)
    rounded = mesh.face_normals[proper].round(SAME_NORMAL_DECIMALS)
    normals, face_of = np.unique(rounded, axis=0, return_inverse=True)
    triangles = np.asarray(mesh.faces)[proper]
    faces = [
        _in_order(corners[np.unique(triangles[face_of == face])], normal)
        for face, normal in enumerate(normals)
    ]
    return Hull(corners, normals, faces)


def _in_order(corners: Array, normal: Array) -> Array:
    spokes = corners - corners.mean(axis=0)
    angles = np.arctan2(spokes @ np.cross(normal, spokes[0]), spokes @ spokes[0])
    return subsample(corners[angles.argsort()], MAX_FACE_CORNERS)
