"""Fits a body's mesh to its size, and tells a mesh with other axes from one that is to stretch."""

from itertools import permutations

import numpy as np
from scipy.spatial import KDTree

from ...common import Array, InputError, subsample
from ...lazy_imports import trimesh
from ...scene.spec import BodySpec

Z_UP = [0, 2, 1]
"""These are the axes of a Z-up mesh that become X, Y and Z."""
STAND_UP = np.array([(1, 0, 0, 0), (0, 0, 1, 0), (0, -1, 0, 0), (0, 0, 0, 1)], float)
"""This is a quarter turn about X that takes +Z to +Y."""
UNSTRETCHED = np.log(1.1)
EXACT = np.log(1.03)
"""Stretch is the log of the largest scale over the smallest. These are too little to see, and as
little as rounded sizes give."""
CLEAR, UNCLEAR = 1 / 3, 0.45
"""Standing a mesh up leaves at most these shares of its stretch. A mesh that is round about Y and
is given a round size, however tall or flat, is always left with a half or more."""
SAME_PLACE = 0.01
"""Two vertices are in one place if they are within this share of the mesh's sides."""


def fitted_mesh(
    mesh: trimesh.Trimesh, spec: BodySpec, number: int
) -> tuple[trimesh.Trimesh, list[str]]:
    """Scales the mesh in place to the body's size, with Y up. Returns it with a note on a guess."""
    size = np.array(spec.size)
    up = spec.up or _up_axis(mesh, size, f"body {number} ({spec.shape})")
    if up == "z":
        mesh.apply_transform(STAND_UP)
    note = f"Stood body {number} up, since its size fits its mesh with Z up; 'up' sets the axis."
    return mesh.apply_scale(size / mesh.extents), [note] if up == "z" and not spec.up else []


def _up_axis(mesh: trimesh.Trimesh, size: Array, name: str) -> str:
    extents = np.array(mesh.extents)
    stretch, stood = _stretch(extents, size), _stretch(extents[Z_UP], size)
    if stretch <= UNSTRETCHED:
        return "y"
    round_about_z = _is_round(extents[Z_UP]) and _is_round(size)
    rivals = [Z_UP] if stood < UNCLEAR * stretch or (round_about_z and stood < stretch) else []
    rivals += [list(o) for o in permutations(range(3)) if _stretch(extents[list(o)], size) < EXACT]
    rivals = [order for order in rivals if not _is_symmetric(mesh, order)]
    if not rivals:
        return "y"
    if rivals[0] == Z_UP and stood <= CLEAR * stretch:
        return "z"
    given, own = (" x ".join(f"{side:.3g}" for side in sides) for sides in (size, extents))
    raise InputError(
        f"The mesh of {name} is {own} and its size is {given}, so it may be meant to turn or to "
        "stretch; set 'up' to 'z' to stand it up or to 'y' to stretch it as it lies, or give "
        "'size' in the mesh's own order and turn it by 'quaternion'."
    )


def _stretch(extents: Array, size: Array) -> float:
    return float(np.ptp(np.log(size / extents)))


def _is_round(sides: Array) -> bool:
    """Tells whether sides [3] may be those of a thing that is round about the second axis."""
    return bool(abs(np.log(sides[0] / sides[2])) < EXACT)


def _is_symmetric(mesh: trimesh.Trimesh, order: list[int]) -> bool:
    """Tells whether, as for a box, the order of its axes makes no difference once it is scaled."""
    some = subsample(mesh.vertices, 200_000)
    points = (some - mesh.bounds.mean(axis=0)) / mesh.extents
    misses = KDTree(points).query(points[:, order], distance_upper_bound=SAME_PLACE)[0]
    return bool(np.isfinite(misses).all())
