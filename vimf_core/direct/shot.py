"""From a shot and its scene to the clip that it asks for."""

from dataclasses import replace
from pathlib import Path

from ..common import Progress, no_progress
from ..lift.masks import read_mask
from ..lift.shot import shot_path
from ..scene.clip import Clip, Retouch
from ..scene.files import read_photo
from ..scene.framing import make_clip, snapped_frames
from ..scene.scene import Scene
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
    """The shot's paths are relative to `folder`."""
    retouch = Retouch(
        read_photo(shot_path(folder, shot.plate)) if shot.plate else None,
        read_mask(shot_path(folder, shot.shadows)) if shot.shadows else None,
    )
    frames = snapped_frames(shot.video.frames) if snap_frames else shot.video.frames
    seconds = shot.video.model_copy(update={"frames": frames}).simulated_seconds
    take = direct(scene, shot, seconds, progress, simulator)
    clip = make_clip(take.rollout, shot.video, shot.camera.move, snap_frames)
    return take, replace(clip, retouch=retouch)
