"""Projects the objects' paths onto the photo, for the editor."""

from typing import Any

import numpy as np

from ..common import length
from ..scene.rollout import Rollout

POINTS = 60
MIN_PATH = 1e-3
"""A path that is shorter than this share of the photo is not drawn."""


def photo_paths(rollout: Rollout) -> list[dict[str, Any]]:
    """Returns the path of each moving object's centre, in shares of the photo's sides."""
    camera, paths = rollout.scene.camera, []
    for body, way in zip(rollout.scene.bodies, rollout.positions.swapaxes(0, 1), strict=True):
        shares = camera.shares(way)
        near = (np.abs(shares - 0.5) < 1.5).all(axis=1)
        shares = shares[np.logical_and.accumulate(near | ~np.logical_or.accumulate(near)) & near]
        covered = np.cumsum(length(np.diff(shares, axis=0, prepend=shares[:1])))
        if len(covered) and covered[-1] > MIN_PATH:
            even = np.linspace(0, covered[-1], POINTS)
            points = np.stack([np.interp(even, covered, axis) for axis in shares.T], axis=1)
            paths.append({"object": body.number, "points": points.round(4).tolist()})
    return paths
