"""From a rollout to videos."""

import json
from collections.abc import Callable

from comfy_api.latest import io

from ..vimf_core.common import Progress
from ..vimf_core.direct.report import clip_report
from ..vimf_core.motion.draft import draft_frames, first_frame
from ..vimf_core.motion.markers import marker_frames
from ..vimf_core.motion.tracks import emergent_tracks, visible_tracks
from ..vimf_core.motion.visibility import Tracks
from ..vimf_core.scene.clip import Clip, make_clip
from ..vimf_core.scene.rollout import Rollout
from ..vimf_core.scene.spec import MAX_FRAMES, MAX_SIDE, MoveSpec, VideoSpec, checked
from .sockets import (
    CATEGORY,
    ClipType,
    RolloutType,
    check_batch,
    part_of,
    progress_bar,
    to_image,
    to_video,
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
                step=32,
                tooltip="A multiple of 32. 0 follows the photo's aspect, at about 1280x704's area.",
            )
            for side in ("width", "height")
        ]
        return io.Schema(
            node_id="VIMFClip",
            display_name="Clip (VIMF)",
            category=CATEGORY,
            search_aliases=["slow motion", "video size", "camera move"],
            description="Sets the size, length, pace and camera of every video that follows.",
            inputs=[
                RolloutType.Input("rollout", tooltip="From PGDS Rollout."),
                *sides,
                io.Int.Input(
                    "frames", default=121, min=1, max=MAX_FRAMES, step=4, tooltip="Snaps to 4n+1."
                ),
                io.Float.Input("fps", default=24, min=1, max=240, tooltip="Frames per second."),
                io.Float.Input(
                    "time_scale",
                    default=0,
                    min=0,
                    max=100,
                    step=0.01,
                    tooltip="Simulated seconds per video second; 1 is real time. 0 slows the "
                    "action until it fills most of the clip.",
                ),
                io.Float.Input(
                    "dolly",
                    default=0,
                    min=-5,
                    max=0.95,
                    step=0.05,
                    optional=True,
                    advanced=True,
                    tooltip="The share of its distance to the objects that the camera covers.",
                ),
                io.Float.Input(
                    "pan_deg",
                    default=0,
                    min=-60,
                    max=60,
                    optional=True,
                    advanced=True,
                    tooltip="Degrees by which the camera turns to the right over the clip.",
                ),
            ],
            outputs=[
                ClipType.Output("clip", tooltip="For the track and draft nodes."),
                io.Image.Output("first_frame", tooltip="The photo, framed like the videos."),
                io.Float.Output("fps", tooltip="For Create Video."),
                io.String.Output(
                    "report", tooltip="JSON: the size, length and pace that were used."
                ),
            ],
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
    ) -> io.NodeOutput:
        size = {"width": width or None, "height": height or None}
        pace = {"frames": frames, "fps": fps, "time_scale": time_scale or "auto"}
        move = checked(MoveSpec, {"dolly": dolly, "pan_deg": pan_deg}, "Clip")
        clip = make_clip(rollout, checked(VideoSpec, size | pace, "Clip"), move)
        check_batch(clip.frames, clip.size)
        report = json.dumps({"notes": clip.notes, **clip_report(clip)}, indent=2)
        return io.NodeOutput(clip, to_image(first_frame(clip)), clip.fps, report)


def _video_schema(node_id: str, name: str, description: str, output: str) -> io.Schema:
    return io.Schema(
        node_id=node_id,
        display_name=name,
        category=CATEGORY,
        description=description,
        inputs=[ClipType.Input("clip", tooltip="From the Clip node.")],
        outputs=[io.Image.Output(output, tooltip="One image for each frame.")],
    )


def _motion_video(
    clip: Clip, choose: Callable[[Clip, Progress], Tracks], emergent: bool
) -> io.NodeOutput:
    progress = progress_bar()
    frames = marker_frames(choose(clip, part_of(progress, 0, 0.4)), clip.size, emergent)
    return io.NodeOutput(to_video(frames, clip.frames, clip.size, part_of(progress, 0.4, 1)))


class VisibleTracks(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        description = "The motion video of the points that the first frame shows."
        return _video_schema("VisibleTracks", "Visible Tracks", description, "visible")

    @classmethod
    def execute(cls, clip: Clip) -> io.NodeOutput:
        return _motion_video(clip, visible_tracks, emergent=False)


class EmergentTracks(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        description = (
            "The motion video of the surfaces that come into view later; black if none do."
        )
        return _video_schema("EmergentTracks", "Emergent Tracks", description, "emergent")

    @classmethod
    def execute(cls, clip: Clip) -> io.NodeOutput:
        return _motion_video(clip, emergent_tracks, emergent=True)


class VIMFDraft(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        description = "The photo's own pixels, moved by the simulation. It needs no video model."
        return _video_schema("VIMFDraft", "Draft Video (VIMF)", description, "draft")

    @classmethod
    def execute(cls, clip: Clip) -> io.NodeOutput:
        return io.NodeOutput(to_video(draft_frames(clip), clip.frames, clip.size, progress_bar()))
