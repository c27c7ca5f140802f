"""Defines nodes that fit the motion to other video models, at their own size, length and rate."""

import torch
from comfy_api.latest import io

from ..vimf_core.motion.controls import (
    ati_json,
    wan_move_tracks,
    within_reach,
)
from ..vimf_core.motion.draft import first_frame
from ..vimf_core.scene.clip import Clip
from ..vimf_core.scene.framing import refitted
from ..vimf_core.scene.video_models import WAN_5B, WAN_14B, VideoModel
from .motion import depth_video
from .sockets import (
    Category,
    ClipType,
    check_batch,
    progress_bar,
    size_inputs,
    size_outputs,
    to_image,
    to_tracks,
)

_CONTROL_MODELS = {"VACE": WAN_14B, "Fun Control 5B": WAN_5B, "Fun Control 14B": WAN_14B}


def _schema(
    node_id: str, name: str, description: str, inputs: list[io.Input], outputs: list[io.Output]
) -> io.Schema:
    sizes = size_inputs("0 is what the model was trained on.")
    return io.Schema(
        node_id=node_id,
        display_name=name,
        category=Category.GUIDANCE,
        description=description,
        inputs=[ClipType.Input("clip", tooltip="From the Clip node."), *inputs, *sizes],
        outputs=[
            *outputs,
            io.Image.Output("start_image", tooltip="The first frame at this size."),
            *size_outputs("For core's node."),
        ],
    )


def _fitted(clip: Clip, model: VideoModel, width: int, height: int, length: int) -> Clip:
    clip = refitted(clip, model, width, height, length)
    clip.check_met()
    return clip


def _start(clip: Clip) -> tuple[torch.Tensor, int, int, int, float]:
    """Returns the outputs that all these nodes end with."""
    return to_image(first_frame(clip, progress_bar())), *clip.size, clip.frames, float(clip.fps)


class VIMFWanMove(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        spin = io.Boolean.Input(
            "ball_spin",
            default=False,
            tooltip="On, a ball's tracks turn with it, and lose it once they have turned away.",
        )
        tracks = io.Tracks.Output("tracks", tooltip="For WanMoveTrackToVideo.")
        description = "Dense tracks with visibility. All of them show in the first frame."
        return _schema("VIMFWanMove", "Tracks for Wan-Move (VIMF)", description, [spin], [tracks])

    @classmethod
    def execute(
        cls, clip: Clip, ball_spin: bool, width: int, height: int, length: int
    ) -> io.NodeOutput:
        clip = _fitted(clip, WAN_14B, width, height, length)
        tracks = wan_move_tracks(clip, ball_spin, progress_bar())
        path = within_reach(tracks.xy, clip.size)
        return io.NodeOutput(to_tracks(path, tracks.shown), *_start(clip))


class VIMFATI(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        tracks = io.String.Output("tracks", tooltip="JSON, for WanTrackToVideo.")
        description = "A few tracks on each object, of 121 points each, as ATI takes them."
        return _schema("VIMFATI", "Tracks for ATI (VIMF)", description, [], [tracks])

    @classmethod
    def execute(cls, clip: Clip, width: int, height: int, length: int) -> io.NodeOutput:
        clip = _fitted(clip, WAN_14B, width, height, length)
        return io.NodeOutput(ati_json(clip, progress_bar()), *_start(clip))


class VIMFControlVideo(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        model = io.Combo.Input(
            "model", options=list(_CONTROL_MODELS), tooltip="It sets the size and the rate."
        )
        outputs = [
            io.Image.Output(
                "control_video", tooltip="Depth, near is bright. For VACE, frame 0 is the photo."
            ),
            io.Mask.Output(
                "control_masks", tooltip="For VACE: keep frame 0, and generate the rest."
            ),
        ]
        description = "The motion as a depth video, for VACE and Fun Control."
        return _schema(
            "VIMFControlVideo", "Depth for VACE or Fun (VIMF)", description, [model], outputs
        )

    @classmethod
    def execute(cls, clip: Clip, model: str, width: int, height: int, length: int) -> io.NodeOutput:
        clip = _fitted(clip, _CONTROL_MODELS[model], width, height, length)
        check_batch(clip.frames, clip.size)
        video, start = depth_video(clip), _start(clip)
        masks = torch.ones(video.shape[:3])
        if model == "VACE":
            video[:1], masks[0] = start[0], 0
        return io.NodeOutput(video, masks, *start)


NODES: list[type[io.ComfyNode]] = [VIMFWanMove, VIMFATI, VIMFControlVideo]
