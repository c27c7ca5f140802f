"""Chooses `time_scale: auto`, the pace at which the action fills a clip and fits in it."""

from collections.abc import Sequence

import numpy as np

from ..common import length
from ..geometry.camera import Camera
from .rollout import Rollout
from .showing import in_view

ACTION_SHARE = 0.85
"""The action fills this share of the clip."""
ASKED_SHARE = 0.95
"""The pushes may fill this share of the clip before it is sped up to fit them."""
SLOWEST, FASTEST = 0.02, 4.0
CREEP = 0.15
"""Motion under this share of the action's usual speed on screen is only its aftermath."""
MOSTLY_OUT = 0.7
"""Motion is no action once the body's centre is this many of its radii outside the frame."""
SPIN_WEIGHT = 0.5
"""Spin counts as motion with this share of the speed that it gives the body's rim."""
MIN_TRAVEL = 0.05
"""There is no action if all bodies travel less than this share of the smallest radius."""
DONE_SHARE = 0.98
"""The action is over once this share of its motion on screen is done."""
SWINGS = 1.7
"""The action of things that swing is this many periods, so that a clip shows about two."""
STARTED = 0.1
"""A body has started to move once it has travelled this share of its radius."""


def auto_time_scale(rollout: Rollout, cameras: Sequence[Camera], seconds: float) -> float:
    """Returns the time scale for a clip of this many seconds. Only a push can raise it above 1."""
    asked = max((verdict.end_time for verdict in rollout.verdicts), default=0)
    action = _end_of_action(rollout, cameras)
    if action is not None:
        action = min(action, _end_of_swings(rollout))
    slowed = 1.0 if action is None else min(max(action, asked) / (ACTION_SHARE * seconds), 1)
    scale = max(slowed, asked / (ASKED_SHARE * seconds))
    return float(np.clip(round(scale, 3), SLOWEST, FASTEST))


def _end_of_swings(rollout: Rollout) -> float:
    """Returns when enough has been seen of swings that hardly end, if nothing else moves."""
    periods = [rollout.scene.bodies[k].swing_period for k in np.flatnonzero(rollout.moves)]
    last = max((verdict.push.end_s for verdict in rollout.verdicts), default=0)
    return last + SWINGS * max(periods, default=np.inf)


def _end_of_action(rollout: Rollout, cameras: Sequence[Camera]) -> float | None:
    """Returns when the motion that one of the cameras shows is over, if there is any."""
    times, steps = rollout.times, np.diff(rollout.times)
    radii = np.array([shape.radius for shape in rollout.scene.shapes])
    travel = length(np.diff(rollout.positions, axis=0))
    travel += SPIN_WEIGHT * length(rollout.spins[:-1]) * radii * steps[:, None]
    shown = np.zeros_like(travel)
    for camera in cameras:
        pixels_per_metre = camera.focal[0] / np.maximum(
            camera.project(rollout.positions[:-1])[1], radii
        )
        shown = np.maximum(
            shown, pixels_per_metre * in_view(camera, rollout.positions[:-1], radii, MOSTLY_OUT)
        )
    if (travel * (shown > 0)).sum() < MIN_TRAVEL * radii.min():
        return None
    pixels = travel * shown
    speeds, covered = pixels.max(axis=1) / steps, pixels.sum(axis=1)
    order = np.argsort(speeds)
    usual = speeds[order][np.searchsorted(np.cumsum(covered[order]), covered.sum() / 2)]
    lively = np.cumsum(covered * (speeds >= CREEP * usual))
    end = times[1 + np.searchsorted(lively, DONE_SHARE * lively[-1])]
    # A body that only starts to move late, however slowly, is part of the story.
    sizes = np.cumsum(travel * (shown > 0), axis=0) / radii
    return float(max(end, times[1 + (sizes > STARTED).argmax(axis=0)].max()))
