"""A rollout's size, length, pace and camera."""

import json
from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker

from ..vimf_core.direct.photo_paths import photo_paths
from ..vimf_core.export.report import clip_judgement, clip_report
from ..vimf_core.motion.draft import first_frame
from ..vimf_core.scene.clip import Clip
from ..vimf_core.scene.framing import make_clip
from ..vimf_core.scene.rollout import Rollout
from ..vimf_core.scene.spec import MAX_FRAMES, MAX_SIDE, SHUTTER_DEG, MoveSpec, VideoSpec, checked
from ..vimf_core.scene.video_models import VIDEO_MODELS, WAN_5B
from .notes import notes_ui
from .sockets import (
    Category,
    ClipType,
    RolloutType,
    check_batch,
    progress_bar,
    to_image,
)
from .wording import reworded, reworded_errors

PREVIEW_ONLY, STOP, GO_ON = "preview only", "stop", "go on"


def if_missed_input(default: str) -> io.Input:
    return io.Combo.Input(
        "if_missed",
        options=[PREVIEW_ONLY, STOP, GO_ON],
        default=default,
        optional=True,
        tooltip="If a push does not do what was asked: draw the videos, but stop in this pack's "
        "nodes that feed a sampler; stop all that follows; or go on.",
    )


def clip_outputs(about_report: str) -> list[io.Output]:
    return [
        ClipType.Output("clip", tooltip="For the track and draft nodes."),
        io.Image.Output("first_frame", tooltip="The photo, framed like the videos."),
        io.Float.Output("fps", tooltip="For Create Video."),
        io.String.Output("report", tooltip=about_report),
        *(
            io.Int.Output(display_name=name, tooltip="As used.")
            for name in ("width", "height", "frames")
        ),
        io.String.Output(
            "what_happens",
            tooltip="The events that the clip shows and its pace, as a sentence for the prompt.",
        ),
        io.Image.Output(
            "last_frame",
            tooltip="The photo, if an entrance or a loop ends on it, and else nothing. It is for "
            "the optional last frame of a model's image node.",
        ),
    ]


def clip_result(
    clip: Clip, found: dict[str, Any], if_missed: str, notes: list[str]
) -> io.NodeOutput:
    """For `clip_outputs`. A stopped take blocks its outputs, and still gives its report."""
    check_batch(clip.frames, clip.size)
    report, sentence = json.dumps(found, indent=2), found["what_happens"]
    shown = {"report": [report], "paths": photo_paths(clip.rollout.until(float(clip.times[-1])))}
    shown |= notes_ui(notes)
    if if_missed == STOP and clip.objection:
        blocked = ExecutionBlocker(clip.objection)
        return io.NodeOutput(*[blocked] * 3, report, *[blocked] * 3, sentence, blocked, ui=shown)
    clip = replace(clip, forgiving=if_missed == GO_ON)
    picture = to_image(first_frame(clip, progress_bar()))
    last = to_image(clip.photo) if clip.photo is not None and clip.ends_as_photographed else None
    return io.NodeOutput(
        clip, picture, float(clip.fps), report, *clip.size, clip.frames, sentence, last, ui=shown
    )


class VIMFClip(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        sides = [
            io.Int.Input(
                side,
                default=0,
                min=0,
                max=MAX_SIDE,
                step=16,
                tooltip="Snaps for the model. 0 follows the photo's aspect and 'megapixels'.",
            )
            for side in ("width", "height")
        ]
        return io.Schema(
            node_id="VIMFClip",
            display_name="Clip (VIMF)",
            category=Category.DIRECTION,
            search_aliases=["slow motion", "video size", "camera move"],
            description="Sets the size, length, pace and camera of every video that follows.",
            inputs=[
                RolloutType.Input("rollout", tooltip="From PGDS Rollout."),
                *sides,
                io.Int.Input(
                    "frames",
                    default=0,
                    min=0,
                    max=MAX_FRAMES,
                    tooltip="Snaps to a length that the model takes. 0 is its usual one.",
                ),
                io.Float.Input(
                    "fps",
                    default=0,
                    min=0,
                    max=240,
                    tooltip="Frames per second. 0 is the model's own.",
                ),
                io.Float.Input(
                    "time_scale",
                    default=0,
                    min=0,
                    max=100,
                    step=0.01,
                    tooltip="Simulated seconds per video second; 1 is real time. 0 fits the "
                    "action to the clip, which mostly slows it.",
                ),
                io.Float.Input(
                    "dolly",
                    default=0,
                    min=-5,
                    max=0.95,
                    step=0.05,
                    optional=True,
                    tooltip="The share of its distance to the objects that the camera covers.",
                ),
                io.Float.Input(
                    "pan_deg",
                    default=0,
                    min=-60,
                    max=60,
                    optional=True,
                    tooltip="Degrees by which the camera turns to the right over the clip.",
                ),
                io.Float.Input(
                    "megapixels",
                    default=0,
                    min=0,
                    max=16,
                    step=0.01,
                    optional=True,
                    tooltip="The area, while width and height are 0. 0 is the model's usual one.",
                ),
                if_missed_input(PREVIEW_ONLY),
                io.Float.Input(
                    "shutter_deg",
                    default=SHUTTER_DEG,
                    min=0,
                    max=360,
                    optional=True,
                    advanced=True,
                    tooltip="The draft's motion blur, as a shutter angle. 0 keeps all sharp.",
                ),
                io.Combo.Input(
                    "model",
                    options=list(VIDEO_MODELS),
                    optional=True,
                    tooltip="The video model that this clip is for. It sets the grid of sizes and "
                    "lengths, and what 0 means above.",
                ),
                io.Boolean.Input(
                    "loop",
                    default=False,
                    optional=True,
                    tooltip="Sets the pace so that the last frame leads into the first. That needs "
                    "a full turn, a swing or a closed path.",
                ),
            ],
            outputs=clip_outputs(
                "JSON: whether the clip shows what was asked, and its size, length and pace."
            ),
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls,
        rollout: Rollout,
        width: int,
        height: int,
        frames: int,
        fps: float,
        time_scale: float,
        dolly: float = 0,
        pan_deg: float = 0,
        megapixels: float = 0,
        if_missed: str = PREVIEW_ONLY,
        shutter_deg: float = SHUTTER_DEG,
        model: str = WAN_5B.name,
        loop: bool = False,
    ) -> io.NodeOutput:
        size = {"width": width, "height": height, "megapixels": megapixels}
        pace = {"frames": frames, "fps": fps, "time_scale": time_scale}
        video: dict[str, Any] = {key: value for key, value in (size | pace).items() if value}
        video |= {"shutter_deg": shutter_deg, "model": model, "loop": loop}
        move = checked(MoveSpec, {"dolly": dolly, "pan_deg": pan_deg}, "Clip")
        with reworded_errors("Clip"):
            clip = make_clip(rollout, checked(VideoSpec, video, "Clip"), move)
        found = clip_judgement(clip) | clip_report(clip)
        notes = [reworded(note, "Clip") for note in found["notes"]]
        return clip_result(clip, found, if_missed, notes)


NODES: list[type[io.ComfyNode]] = [VIMFClip]
