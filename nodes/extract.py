"""Defines the nodes that read motion from a real clip."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from comfy_api.latest import Input, Types, io

from ..vimf_core.common import Array, InputError, Progress
from ..vimf_core.motion.controls import thinned_for_wan_move
from ..vimf_core.motion.extract.depth import depth_of_brightness, lined_up
from ..vimf_core.motion.extract.footage import SMALLEST_SIDE, Framing, read_footage, stored_size
from ..vimf_core.motion.markers import marker_frames
from ..vimf_core.render.parallel import as_floats
from ..vimf_core.scene.spec import MAX_FRAMES
from ..vimf_core.scene.video_models import WAN_5B, WAN_14B
from .sockets import (
    Category,
    MoGeType,
    check_batch,
    counted,
    from_image,
    part_of,
    progress_bar,
    size_inputs,
    size_outputs,
    to_batch,
    to_tracks,
)

_MODELS = {"Wan-Move": WAN_14B, "Wan2.2 5B": WAN_5B}
LOSSLESS_TO_THE_EYE = 10
"""This is H.264's constant rate factor for a video that core has to encode again."""


class VIMFReferenceClip(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFReferenceClip",
            display_name="Reference Clip (VIMF)",
            category=Category.DRAWING,
            search_aliases=["motion transfer", "phone video"],
            description="A video's frames, upright and at a model's own size, length and rate.",
            inputs=[
                io.Video.Input("video", tooltip="From Load Video, or from Trim Video."),
                io.Combo.Input("model", options=list(_MODELS), tooltip="It sets size and rate."),
                *size_inputs("0 follows the video, within what the model was trained on."),
            ],
            outputs=[
                io.Image.Output("frames", tooltip="For Extract Motion, and for a depth model."),
                io.Image.Output("first_frame", tooltip="Edit it to make a start image that fits."),
                *size_outputs("As used."),
            ],
        )

    @classmethod
    def execute(
        cls, video: Input.Video, model: str, width: int, height: int, length: int
    ) -> io.NodeOutput:
        wan = _MODELS[model]
        source, start, seconds = _stored(video, ((length or wan.frames) + 1) / wan.fps)
        framing = Framing(width, height, length, wan.fps, start, wan, enlarge=True)
        footage = read_footage(source, framing, progress_bar(), seconds)
        frames = to_batch(footage.frames, footage.frames.shape, 255)
        return io.NodeOutput(frames, frames[:1], *footage.size, len(frames), float(footage.fps))


def _stored(video: Input.Video, most_seconds: float) -> tuple[Path | BytesIO, float, float]:
    """Returns a file that shows the video, and the start and the length of it there, in seconds."""
    (start, seconds), given = video.get_active_trim_window(), video.get_stream_source()
    source, seconds = Path(given) if isinstance(given, str) else given, seconds or np.inf
    if stored_size(source) == tuple(video.get_dimensions()):
        return source, start, seconds
    # Newer core keeps a crop beside the file and tells only its size, so core must apply it.
    part = video.as_trimmed(0, min(seconds, most_seconds), strict_duration=False) or video
    cropped = BytesIO()
    part.save_to(cropped, Types.VideoContainer.MP4, crf=LOSSLESS_TO_THE_EYE)
    return cropped, 0, np.inf


class VIMFExtract(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFExtract",
            display_name="Extract Motion (VIMF)",
            category=Category.DRAWING,
            search_aliases=["motion transfer", "point tracking", "optical flow"],
            description="Both motion videos of a real clip, and its tracks for Wan-Move.",
            inputs=[
                io.Image.Input("frames", tooltip="One shot, such as from Reference Clip."),
                io.MultiType.Input(
                    "geometry",
                    [MoGeType, io.Image],
                    optional=True,
                    tooltip="MoGe's for the same frames, or a grey depth video where near is "
                    "bright. Without it, whatever moves counts as nearer than the rest.",
                ),
            ],
            outputs=[
                io.Image.Output("visible", tooltip="For VIMF Conditioning."),
                io.Image.Output("emergent", tooltip="For VIMF Conditioning."),
                io.Tracks.Output("tracks", tooltip="For WanMoveTrackToVideo at the frames' size."),
            ],
        )

    @classmethod
    def execute(
        cls, frames: torch.Tensor, geometry: dict[str, Any] | torch.Tensor | None = None
    ) -> io.NodeOutput:
        # These need OpenCV, which the pack has to load without.
        from ..vimf_core.motion.extract.flow import FlowTracker
        from ..vimf_core.motion.extract.streams import find_streams

        count, size, progress = len(frames), (frames.shape[2], frames.shape[1]), progress_bar()
        if not 2 <= count <= MAX_FRAMES or min(size) < SMALLEST_SIDE:
            raise InputError(
                f"Extract Motion got {count} frames of {size[0]}x{size[1]}; give 2 to {MAX_FRAMES} "
                f"with sides of at least {SMALLEST_SIDE}, as Reference Clip does."
            )
        check_batch(count, size)
        depth = None if geometry is None else _depth(geometry, count, size, part_of(progress, 0, 0))
        pictures = np.empty((count, *size[::-1], 3), np.uint8)
        for frame in counted(range(count), count, part_of(progress, 0, 0.02)):
            pictures[frame] = from_image(frames[frame, None], "Extract Motion")
        streams = find_streams(pictures, depth, FlowTracker, part_of(progress, 0.02, 0.9))
        videos = [
            as_floats(marker_frames(tracks, size), pictures.shape, 255, part_of(progress, *shares))
            for tracks, shares in zip(streams, ((0.9, 0.95), (0.95, 1)), strict=True)
        ]
        tracks = thinned_for_wan_move(streams.visible, [1])
        return io.NodeOutput(*map(torch.from_numpy, videos), to_tracks(tracks.xy, tracks.shown))


def _depth(
    given: dict[str, Any] | torch.Tensor, count: int, size: tuple[int, int], progress: Progress
) -> Array:
    """Returns depth [T,h,w] from MoGe's dict or an IMAGE, lined up with the frames."""
    maps = given[..., 0] if isinstance(given, torch.Tensor) else given.get("depth", ())
    if len(maps) != count:
        raise InputError(
            f"The geometry has {len(maps)} depth maps for {count} frames; run the depth model on "
            "these same frames."
        )

    def one(frame: int) -> Array:
        depth = maps[frame].float().cpu().numpy()
        if isinstance(given, torch.Tensor):
            return depth_of_brightness(depth.clip(0, 1))
        return np.where(given["mask"][frame].cpu().numpy(), depth, 0) if "mask" in given else depth

    return lined_up(map(one, counted(range(count), count, progress)), size)


NODES: list[type[io.ComfyNode]] = [VIMFReferenceClip, VIMFExtract]
