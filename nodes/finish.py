"""Defines the node that puts the photo's detail back on a generated video."""

import torch
from comfy_api.latest import io

from ..vimf_core.compare.restoration import restore_detail
from ..vimf_core.scene.clip import Clip
from .frames import one_video
from .sockets import Category, ClipType, progress_bar, to_batch


class VIMFRestoreDetail(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFRestoreDetail",
            display_name="Restore Detail (VIMF)",
            category=Category.FINISHING,
            search_aliases=["finish", "keep label", "keep logo", "detail transfer"],
            description="Puts the photo's labels, logos and background back on a generated video, "
            "in the video's own light.",
            inputs=[
                ClipType.Input("clip", tooltip="The clip that the video was made from."),
                io.Image.Input("video", tooltip="From VAE Decode or an upscaler, at any size."),
                io.Float.Input(
                    "strength",
                    default=1,
                    min=0,
                    max=1,
                    step=0.05,
                    optional=True,
                    tooltip="How much of the video's fine detail gives way to the photo's.",
                ),
            ],
            outputs=[io.Image.Output("video", tooltip="As large and as long as it came.")],
        )

    @classmethod
    def execute(cls, clip: Clip, video: torch.Tensor, strength: float = 1) -> io.NodeOutput:
        frames = restore_detail(clip, one_video(video, clip), strength, progress_bar())
        return io.NodeOutput(to_batch(frames, (*video.shape[:3], 3), 255))


NODES: list[type[io.ComfyNode]] = [VIMFRestoreDetail]
