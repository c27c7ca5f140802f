"""Defines the node that runs a whole shot, for scripts that queue many takes."""

import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io

from ..vimf_core.common import InputError
from ..vimf_core.direct.shot import filmed
from ..vimf_core.export.report import shot_report, stage_times
from ..vimf_core.lift.shot import scene_of, shot_files
from ..vimf_core.scene.framing import snapped_frames
from ..vimf_core.scene.scene import Scene
from ..vimf_core.scene.spec import MoveSpec, Shot, TakeSpec, VideoSpec, checked, parse_json
from .clip import STOP, clip_outputs, clip_result, if_missed_input
from .model_folders import sam_folder
from .sockets import Category, SceneType, lies_within, progress_bar

_AFTER_THE_LIFT = {*TakeSpec.model_fields, "plate", "shadows"}


def _shot(text: str, has_scene: bool) -> tuple[Shot, Path]:
    """Parses the shot, and returns it with the input folder, which must hold all its files."""
    data = parse_json(text, "The shot")
    if has_scene and isinstance(data, dict):
        if named := [
            key for key in ("image", "masks", "select", "bodies", "scene") if data.get(key)
        ]:
            raise InputError(f"The shot has '{named[0]}' and a scene is connected; remove one.")
        data = data | {"scene": "connected"}
    shot = checked(Shot, data, "The shot")
    snapped_frames(shot.video)  # Refuses too many before the lift.
    folder = Path(folder_paths.get_input_directory())
    for path in shot_files(shot, folder):
        if not lies_within(path, folder):
            raise InputError(
                f"The shot names {path.name!r} outside ComfyUI's input folder; upload the file, "
                "and give its path within that folder."
            )
    return shot, folder


def _stamps(shot: Shot, folder: Path) -> tuple[tuple[int, int], ...]:
    found = (path.stat() for path in shot_files(shot, folder) if path.is_file())
    return tuple((each.st_mtime_ns, each.st_size) for each in found)


def _lift_settings(shot: Shot) -> str:
    """Returns, as JSON, only the settings that the scene depends on.

    Without a photo, the video's sides are among them, since they are the camera's.
    """
    sides = shot.video.model_dump(include={"width", "height"}) if shot.bodies else {}
    camera = shot.camera.model_copy(update={"move": MoveSpec()})
    still = shot.model_copy(update={"camera": camera, "video": VideoSpec(**sides)})
    return still.model_dump_json(exclude=_AFTER_THE_LIFT, exclude_defaults=True)


@lru_cache(2)
def _lifted(settings: str, folder: Path, stamps: object) -> Scene:
    """Lifts a shot.

    ComfyUI caches whole nodes, so this cache keeps the scene while only the take changes.
    """
    return scene_of(Shot.model_validate_json(settings), folder, progress_bar(), sam_folder())


class VIMFShot(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFShot",
            display_name="Shot from JSON (VIMF)",
            category=Category.DIRECTION,
            search_aliases=["api", "batch", "takes"],
            description="Lifts, aims and frames a whole shot, as a shot file writes it.",
            is_output_node=True,
            inputs=[
                io.String.Input(
                    "shot",
                    multiline=True,
                    default='{"image": "photo.png", "masks": "masks.png", "pushes": []}',
                    tooltip="The shot as JSON. Its paths are within ComfyUI's input folder.",
                ),
                io.Int.Input(
                    "take",
                    default=0,
                    min=0,
                    max=2**53,
                    optional=True,
                    control_after_generate=io.ControlAfterGenerate.increment,
                    tooltip="Added to the shot's seed. Takes differ if it has a variation.",
                ),
                if_missed_input(STOP),
                SceneType.Input(
                    "scene", optional=True, tooltip="In place of the shot's photo and masks."
                ),
            ],
            outputs=clip_outputs(
                "JSON: the objects, the pushes as resolved, the contacts, the video."
            ),
        )

    @classmethod
    def fingerprint_inputs(cls, shot: str | None = None, **others: object) -> object:
        """Returns the stamps of the shot's files, so that a changed file reruns the node.

        A shot that comes by a link is not known yet, so it always counts as changed.
        """
        return float("nan") if shot is None else _stamps(*_shot(shot, "scene" in others))

    @classmethod
    def execute(
        cls, shot: str, take: int = 0, if_missed: str = STOP, scene: Scene | None = None
    ) -> io.NodeOutput:
        (spec, folder), start = _shot(shot, scene is not None), time.perf_counter()
        lifts = _lifted.cache_info().misses
        if scene is None:
            scene = _lifted(_lift_settings(spec), folder, _stamps(spec, folder))
        lifted = time.perf_counter()
        spec = spec.model_copy(update={"seed": spec.seed + take})
        made, clip = filmed(spec, scene, folder, progress_bar())
        seconds = {"lift": lifted - start} if _lifted.cache_info().misses > lifts else {}
        seconds["simulate"] = time.perf_counter() - lifted
        found: dict[str, Any] = shot_report(made, clip) | stage_times(seconds) | {"seed": spec.seed}
        own_notes = found["notes"][len(clip.scene.notes) :]
        return clip_result(clip, found, if_missed, [*own_notes, *scene.doubts])


NODES: list[type[io.ComfyNode]] = [VIMFShot]
