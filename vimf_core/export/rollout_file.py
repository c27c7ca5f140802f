"""Writes rollout.npz: the bodies' poses in each frame, and points on those that are not rigid."""

from pathlib import Path
from typing import Any

import numpy as np

from ..common import Array
from ..geometry.posed import SurfacePoints
from ..lazy_imports import trimesh
from ..scene.clip import Clip
from .gltf import quaternions

SURFACE_POINTS = 1000


def write_rollout(clip: Clip, path: Path) -> None:
    positions, rotations = clip.poses
    pixels = [camera.project(at)[0] for camera, at in zip(clip.cameras, positions, strict=True)]
    arrays: dict[str, Any] = {
        "times": clip.times,
        "positions": positions,
        "quaternions": quaternions(rotations),
        "pixels": np.array(pixels),
    }
    for k, body in enumerate(clip.scene.bodies):
        if body.spec.breaks or k in clip.rollout.deforming:
            arrays[f"points_{body.number}"] = _points(clip, k)
    np.savez(path, **arrays)


def _points(clip: Clip, k: int) -> Array:
    """Returns [T,P,3] float32 points that are spread over a body's surface, and stay on it."""
    mesh = clip.meshes[k]
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    spread, faces = trimesh.sample.sample_surface(surface, SURFACE_POINTS, seed=0)[:2]
    weights = SurfacePoints.on_mesh(k, mesh, faces, spread).coordinates[..., None]
    frames = [(weights * posed[k].vertices[mesh.faces[faces]]).sum(axis=1) for posed in clip.posed]
    return np.array(frames, np.float32)
