"""From a clip to videos."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from comfy_api.latest import io

from ..vimf_core.common import Array, Progress
from ..vimf_core.motion.draft import draft_frames, first_frame, moving_objects
from ..vimf_core.motion.markers import marker_video
from ..vimf_core.motion.tracks import emergent_tracks, paper_emergent_tracks, visible_tracks
from ..vimf_core.motion.visibility import Tracks
from ..vimf_core.render.passes import Passes
from ..vimf_core.render.removal import Removal
from ..vimf_core.scene.clip import Clip, Retouch
from ..vimf_core.scene.spec import parse_numbers
from .sockets import (
    Category,
    ClipType,
    from_image,
    from_mask,
    part_of,
    progress_bar,
    to_batch,
)

_EMERGENT = {"complete": emergent_tracks, "paper": paper_emergent_tracks}
_STREAMS = {
    "visible": visible_tracks,
    "emergent": emergent_tracks,
    "emergent (paper)": paper_emergent_tracks,
}


def _video_schema(
    node_id: str, name: str, description: str, output: str, *inputs: io.Input
) -> io.Schema:
    return io.Schema(
        node_id=node_id,
        display_name=name,
        category=Category.DRAWING,
        description=description,
        inputs=[ClipType.Input("clip", tooltip="From the Clip node."), *inputs],
        outputs=[io.Image.Output(output, tooltip="One image for each frame.")],
    )


def _markers(
    clip: Clip, choose: Callable[[Clip, Progress], Tracks], over: Array | None = None
) -> io.NodeOutput:
    progress = progress_bar()
    tracks = choose(clip, part_of(progress, 0, 0.4))
    return io.NodeOutput(
        torch.from_numpy(marker_video(clip, tracks, part_of(progress, 0.4, 1), over))
    )


class VisibleTracks(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        description = "The motion video of the points that the first frame shows."
        return _video_schema("VisibleTracks", "Visible Tracks", description, "visible")

    @classmethod
    def execute(cls, clip: Clip) -> io.NodeOutput:
        return _markers(clip, visible_tracks)


class EmergentTracks(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        description = (
            "The motion video of the surfaces that come into view later; black if none do."
        )
        points = io.Combo.Input(
            "points",
            options=list(_EMERGENT),
            optional=True,
            tooltip="'complete' keeps every newly shown surface covered. 'paper' is the authors' "
            "rule: only where an object turns to face the camera, one point for each 4 pixels.",
        )
        return _video_schema("EmergentTracks", "Emergent Tracks", description, "emergent", points)

    @classmethod
    def execute(cls, clip: Clip, points: str = "complete") -> io.NodeOutput:
        return _markers(clip, _EMERGENT[points])


class VIMFTrackPreview(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        description = (
            "A stream's points as rainbow dots on the grey photo. For people, not for the model."
        )
        stream = io.Combo.Input("stream", options=list(_STREAMS), tooltip="Which points.")
        return _video_schema(
            "VIMFTrackPreview", "Track Preview (VIMF)", description, "preview", stream
        )

    @classmethod
    def execute(cls, clip: Clip, stream: str) -> io.NodeOutput:
        return _markers(clip, _STREAMS[stream], first_frame(clip))


class VIMFDraft(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        description = "The photo's own pixels, moved by the simulation. It needs no video model."
        plate = io.Image.Input(
            "clean_plate",
            optional=True,
            tooltip="The photo or first frame without its objects, from any inpainting node.",
        )
        shadows = io.Mask.Input(
            "shadows",
            optional=True,
            tooltip="The objects' shadows and reflections in the photo, in place of the estimate.",
        )
        return _video_schema(
            "VIMFDraft", "Draft Video (VIMF)", description, "draft", plate, shadows
        )

    @classmethod
    def execute(
        cls,
        clip: Clip,
        clean_plate: torch.Tensor | None = None,
        shadows: torch.Tensor | None = None,
    ) -> io.NodeOutput:
        retouch = Retouch(
            clip.retouch.plate if clean_plate is None else from_image(clean_plate, "Draft Video"),
            clip.retouch.shadows if shadows is None else from_mask(shadows),
        )
        return io.NodeOutput(
            to_batch(
                draft_frames(replace(clip, retouch=retouch), progress_bar()),
                (clip.frames, *clip.size[::-1], 3),
                255,
            )
        )


class VIMFMovingObjects(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        description = "The draft's moving objects alone, with alpha, for compositing."
        schema = _video_schema("VIMFMovingObjects", "Moving Objects (VIMF)", description, "objects")
        schema.outputs = [
            io.Image.Output("objects", tooltip="RGBA, with smooth edges and motion blur."),
            io.Mask.Output("alpha", tooltip="White on the objects."),
        ]
        return schema

    @classmethod
    def execute(cls, clip: Clip) -> io.NodeOutput:
        shape = clip.frames, *clip.size[::-1], 4
        objects = to_batch(moving_objects(clip, progress_bar()), shape, 255)
        return io.NodeOutput(objects, objects[..., 3])


def depth_video(clip: Clip) -> torch.Tensor:
    frames = (nearness[..., None] for nearness in Passes(clip).nearness())
    return to_batch(frames, (clip.frames, *clip.size[::-1], 3), 1)


class VIMFDepth(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        description = "The draft's depth. Near is bright, on one scale for the whole clip."
        return _video_schema("VIMFDepth", "Depth Video (VIMF)", description, "depth")

    @classmethod
    def execute(cls, clip: Clip) -> io.NodeOutput:
        return io.NodeOutput(depth_video(clip))


class VIMFMasks(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        objects = io.String.Input(
            "objects", default="", tooltip="Such as 1, 3-5. Empty takes all that move."
        )
        description = (
            "Where the objects are in each frame of the draft, and what they leave behind."
        )
        schema = _video_schema("VIMFMasks", "Object Masks (VIMF)", description, "masks", objects)
        schema.outputs = [
            io.Mask.Output("masks", tooltip="One for each frame."),
            io.Mask.Output(
                "vacated",
                tooltip="Them and their shadows in the first frame: inpaint it for a clean plate.",
            ),
        ]
        return schema

    @classmethod
    def execute(cls, clip: Clip, objects: str) -> io.NodeOutput:
        scene = clip.scene
        named = [
            scene.index(n, "'objects' in Object Masks") for n in parse_numbers(objects, "objects")
        ]
        chosen = named or np.flatnonzero(clip.moves).tolist()
        masks = to_batch(
            Passes(clip).masks(scene.numbers[chosen].tolist()), (clip.frames, *clip.size[::-1]), 1
        )
        vacated = np.zeros((1, *clip.size[::-1]), np.float32)
        if clip.photo is not None:
            vacated[0] = Removal(clip, progress_bar(), leaving=chosen).inpainting_mask()
        return io.NodeOutput(masks, torch.from_numpy(vacated))


NODES: list[type[io.ComfyNode]] = [
    VisibleTracks,
    EmergentTracks,
    VIMFTrackPreview,
    VIMFDraft,
    VIMFMovingObjects,
    VIMFDepth,
    VIMFMasks,
]
