"""Directs and frames the clip that a shot asks for."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common import Progress, no_progress
from ..geometry.camera import Camera
from ..lift.masks import read_mask
from ..lift.shot import shot_path
from ..scene.clip import Clip, Retouch
from ..scene.files import read_photo
from ..scene.framing import make_clip, snapped_frames
from ..scene.rollout import Rollout
from ..scene.scene import Scene
from ..scene.showing import in_view
from ..scene.spec import Shot
from ..simulate.simulators import SHIPPED, Simulator
from .direct import Take, direct


def filmed(
    shot: Shot,
    scene: Scene,
    folder: Path,
    progress: Progress = no_progress,
    simulator: Simulator = SHIPPED,
    snap_frames: bool = True,
) -> tuple[Take, Clip]:
    """Directs a shot in its scene, and returns the take and the clip.

    The shot's paths are relative to `folder`.
    """
    retouch = Retouch(
        read_photo(shot_path(folder, shot.plate)) if shot.plate else None,
        read_mask(shot_path(folder, shot.shadows)) if shot.shadows else None,
    )
    frames = snapped_frames(shot.video) if snap_frames else shot.video.frames
    seconds = shot.video.model_copy(update={"frames": frames}).simulated_seconds
    take = direct(scene, shot, seconds, progress, simulator, open_ended=True)
    if wider := _seeing_the_goals(take.rollout):
        take = direct(replace(scene, camera=wider), shot, seconds, progress, simulator, True)
    clip = make_clip(take.rollout, shot.video, shot.camera.move, snap_frames)
    return take, replace(clip, retouch=retouch)


def _seeing_the_goals(rollout: Rollout) -> Camera | None:
    """Returns a camera that also sees where the pushes start and end, if the scene's does not.

    Only the default camera of plain bodies may move. A spot is given in the picture, so a push to
    one keeps the camera where it is.
    """
    scene, met = rollout.scene, [verdict for verdict in rollout.verdicts if not verdict.fault]
    radius = max(shape.radius for shape in scene.shapes)
    default = scene.camera.backed_off(scene.photographed, radius).position
    movable = scene.photo is None and np.allclose(default, scene.camera.position)
    if not (movable and met) or any(
        verdict.push.to or verdict.push.path for verdict in rollout.verdicts
    ):
        return None
    places = []
    for verdict in met:
        # What enters is meant to start off screen.
        times = [verdict.done_time, *[verdict.push.at_s] * (not verdict.body.offset.any())]
        places += list(rollout.sample(np.array(times))[0][:, scene.index(verdict.body.number)])
    if in_view(scene.camera, np.array(places), radius, by=0).all():
        return None
    return scene.camera.backed_off(np.concatenate([scene.photographed, places]), radius)
