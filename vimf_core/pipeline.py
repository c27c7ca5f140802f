"""From a shot to the files of `vimf run` and `vimf simulate`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .direct.direct import Take
from .direct.shot import filmed
from .export.gltf import glb_bytes
from .export.output_folder import Outputs, output_folder
from .export.ownership import SIMULATION_FILES, VIDEO_FILES
from .export.report import shot_report, stage_times
from .export.rollout_file import write_rollout
from .export.videos import write_videos
from .lift.shot import scene_of, shot_files
from .scene.authors import read_authors_folder
from .scene.clip import Clip
from .scene.files import check_no_overwrite, read_shot
from .scene.framing import make_clip, snapped_frames
from .scene.saved import write_scene
from .scene.spec import Shot, VideoSpec
from .simulate.simulators import SHIPPED, Simulator


class _Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = time.perf_counter() - start


def run_shot(
    source: Path, folder: Path, videos: bool = True, simulator: Simulator = SHIPPED
) -> list[str]:
    """Writes the outputs into `folder`, all of them or none, and returns its notes and doubts.

    Args:
        source: a shot file, or a scene folder in the authors' format.
    """
    timed = _Stopwatch()
    names = SIMULATION_FILES + (VIDEO_FILES if videos else ())
    shot = None if source.is_dir() else read_shot(source)
    inputs = [source, *(shot_files(shot, source.parent) if shot else ())]
    with output_folder(folder, names, inputs) as outputs:
        if shot is None:
            take, clip = _replay(source, timed)
        else:
            take, clip = _film(shot, source, videos, simulator, timed)
        export = partial(_export, take, clip, outputs, timed)
        if videos:
            write_videos(clip, outputs.paths, timed, meanwhile=export)
        else:
            export()
        outputs.report |= stage_times(timed.seconds)
    return [*outputs.report["notes"], *outputs.report["doubts"], *outputs.notes]


def save_lift(source: Path, path: Path) -> list[str]:
    """Writes a shot's scene to a file, and returns its notes and doubts."""
    shot = read_shot(source)
    check_no_overwrite([source, *shot_files(shot, source.parent)], [path])
    scene = scene_of(shot, source.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_scene(scene, path)
    return [*scene.notes, *scene.doubts]


def _film(
    shot: Shot, source: Path, videos: bool, simulator: Simulator, timed: _Stopwatch
) -> tuple[Take, Clip]:
    if videos:
        snapped_frames(shot.video)  # Refuses too many before the lift.
    with timed("lift"):
        scene = scene_of(shot, source.parent)
    with timed("simulate"):
        take, clip = filmed(shot, scene, source.parent, simulator=simulator, snap_frames=videos)
    return take, clip


def _replay(source: Path, timed: _Stopwatch) -> tuple[Take, Clip]:
    """The authors stretch a whole rollout over 121 frames."""
    with timed("read"):
        rollout = read_authors_folder(source)
    camera = rollout.scene.camera
    pace = rollout.duration / VideoSpec().simulated_seconds
    video = VideoSpec().model_copy(
        update={"width": camera.width, "height": camera.height, "time_scale": pace}
    )
    return Take(rollout, "replay"), make_clip(rollout, video)


def _export(take: Take, clip: Clip, outputs: Outputs, timed: _Stopwatch) -> None:
    with timed("export"):
        write_rollout(clip, outputs.paths["rollout.npz"])
        outputs.paths["scene.glb"].write_bytes(glb_bytes(clip, data_uris=False))
        outputs.report = shot_report(take, clip)
