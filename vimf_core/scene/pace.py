"""`time_scale: auto`: how far to slow a rollout so that its action fills a clip."""

from collections.abc import Sequence

import numpy as np

from ..common import length
from .camera import Camera
from .rollout import Rollout

ACTION_SHARE = 0.85
"""How much of the clip the action fills."""
SLOWEST = 0.02
CREEP = 0.15
"""Motion under this share of the action's usual speed on screen is only its aftermath."""


def auto_time_scale(rollout: Rollout, cameras: Sequence[Camera], seconds: float) -> float:
    """For a clip of this many seconds. Only what one of the cameras shows is action."""
    times, steps = rollout.times, np.diff(rollout.times)
    radii = np.array([shape.radius for shape in rollout.scene.shapes])
    travel = length(np.diff(rollout.positions, axis=0))
    travel += 0.5 * length(rollout.spins[:-1]) * radii * steps[:, None]
    shown = np.zeros_like(travel)
    for camera in cameras:
        pixels, depth = camera.project(rollout.positions[:-1])
        zoom, half = (
            camera.focal[0] / np.maximum(depth, radii),
            np.divide((camera.width, camera.height), 2),
        )
        inside = (np.abs(pixels - half) < half + (0.7 * radii * zoom)[..., None]).all(axis=2)
        shown = np.maximum(shown, zoom * inside)
    if (travel * (shown > 0)).sum() < 0.05 * radii.min():
        return 1.0
    pixels = travel * shown
    speeds, covered = pixels.max(axis=1) / steps, pixels.sum(axis=1)
    order = np.argsort(speeds)
    usual = speeds[order][np.searchsorted(np.cumsum(covered[order]), covered.sum() / 2)]
    lively = np.cumsum(covered * (speeds >= CREEP * usual))
    end = times[1 + np.searchsorted(lively, 0.98 * lively[-1])]
    # A body that only starts to move late, however slowly, is part of the story.
    sizes = np.cumsum(travel * (shown > 0), axis=0) / radii
    end = max(end, times[1 + (sizes > 0.1).argmax(axis=0)].max())
    return float(np.clip(round(end / (ACTION_SHARE * seconds), 3), SLOWEST, 1))
