"""Makes a supplied mesh fit to simulate: closed, and with few enough faces."""

import numpy as np
from numpy import fft
from scipy import ndimage
from scipy.spatial import KDTree

from ..common import Array, dot
from ..lazy_imports import trimesh
from .surface_nets import surface_net

MAX_SOLID_FACES = 20_000
CELLS = 56
"""The grid has this many cells along its longest side."""
SAMPLES = 150_000
MARGIN = 6
SURFACE_LEVEL, BLUR = 0.3, 0.6
"""The surface is this level of the occupancy grid, once that is blurred by this many cells."""
SNAP_SHARE, SNAP_DISTANCE = 0.85, 1.5
"""A vertex moves this share of the way to the true surface, if that is within this many cells."""
MIN_PIECE = 0.02
"""A piece with under this share of the largest one's volume is dropped."""


def solid_mesh(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    """Returns the mesh if it is small and closed, or else a new surface around what it encloses."""
    if len(mesh.faces) <= MAX_SOLID_FACES:
        mesh = trimesh.Trimesh(mesh.vertices, mesh.faces)
        if mesh.is_watertight and mesh.is_winding_consistent:
            return mesh
    points, normals, area = _samples(np.asarray(mesh.vertices), np.asarray(mesh.faces))
    cell = np.ptp(points, axis=0).max() / CELLS
    origin = points.min(axis=0) - MARGIN * cell
    places = (points - origin) / cell
    shape = tuple(places.max(axis=0).astype(int) + MARGIN + 2)
    cells = np.ravel_multi_index(tuple(np.rint(places).astype(int).T), shape)
    shell = np.bincount(cells, minlength=np.prod(shape)).reshape(shape) > 0
    flux = [np.bincount(cells, part, shell.size).reshape(shape) for part in normals.T]
    enclosed = _winding(np.array(flux) * area / SAMPLES / cell**2) > 0.5
    inside = _without_crumbs(ndimage.binary_fill_holes(shell | enclosed))
    vertices, faces = surface_net(
        SURFACE_LEVEL - ndimage.gaussian_filter(inside.astype(float), BLUR)
    )

    # The skin lies a little outside, so it is drawn onto the true surface wherever that is near.
    apart, nearest = KDTree(places[::3], balanced_tree=False).query(vertices)
    normal = normals[::3][nearest]
    height = dot(vertices - places[::3][nearest], normal)
    vertices = vertices - normal * (SNAP_SHARE * height * (apart < SNAP_DISTANCE))[:, None]
    return trimesh.Trimesh(origin + vertices * cell, faces, process=False)


def _samples(vertices: Array, faces: Array) -> tuple[Array, Array, float]:
    """Returns points [N,3] spread by area, their normals [N,3], and the whole area."""
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    points, which = trimesh.sample.sample_surface(mesh, SAMPLES, seed=0)[:2]
    return np.asarray(points), trimesh.util.unitize(mesh.triangles_cross[which]), float(mesh.area)


def _winding(flux: Array) -> Array:
    """Returns the winding number [X,Y,Z] of area vectors [3,X,Y,Z]: 1 inside, even across holes.

    It is the field whose gradient is closest to them: a Poisson equation.
    """
    shape = flux.shape[1:]
    waves = np.meshgrid(*(2 * np.pi * fft.fftfreq(n) for n in shape), indexing="ij", sparse=True)
    square = sum(wave**2 for wave in waves)
    spectrum = sum(1j * wave * fft.fftn(part) for wave, part in zip(waves, flux, strict=True))
    field = fft.ifftn(spectrum * np.exp(-square / 4) / np.maximum(square, 1e-9)).real
    return np.abs(field - np.median(field[0]))


def _without_crumbs(inside: Array) -> Array:
    pieces = ndimage.label(inside, np.ones((3, 3, 3)))[0]
    sizes = np.bincount(pieces.ravel())
    return inside & (sizes > MIN_PIECE * sizes[1:].max())[pieces]
