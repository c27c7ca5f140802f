"""Defines the nodes that compare generated videos with the simulation."""

import json

import torch
from comfy_api.latest import io

from ..vimf_core.common import InputError
from ..vimf_core.compare.check import check_video, ranking
from ..vimf_core.compare.expectation import expectation_of
from ..vimf_core.compare.overlay import overlay_frames, overlay_size
from ..vimf_core.scene.clip import Clip
from .frames import Frames, one_video, samples_in
from .notes import notes_ui
from .sockets import Category, ClipType, part_of, progress_bar, to_batch

_CLIP = "The clip that the video was made from."


class VIMFCheck(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFCheck",
            display_name="Check Video (VIMF)",
            category=Category.FINISHING,
            search_aliases=["score video", "followed", "compare with simulation"],
            description="Tells whether each object in a generated video followed the simulation.",
            inputs=[
                ClipType.Input("clip", tooltip=_CLIP),
                io.Image.Input("video", tooltip="From VAE Decode, at any size."),
            ],
            outputs=[
                io.Image.Output(
                    "overlay",
                    tooltip="The video with each object's simulated outline: green while it is "
                    "there, and red while it is not.",
                ),
                io.Boolean.Output("followed", tooltip="Whether every object did."),
                io.Float.Output(
                    "error", tooltip="The mean distance from the simulated places, in object sizes."
                ),
                io.String.Output("report", tooltip="JSON, with each object's error and fault."),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, clip: Clip, video: torch.Tensor) -> io.NodeOutput:
        frames = one_video(video, clip)
        check = check_video(clip, frames, progress=progress_bar())
        found = check.report()
        shape = len(frames), *overlay_size(frames)[::-1], 3
        overlay, report = (
            to_batch(overlay_frames(check, frames), shape, 255),
            json.dumps(found, indent=2),
        )
        shown = {"report": [report]} | notes_ui([check.summary, *found["notes"]])
        return io.NodeOutput(overlay, check.followed, check.error, report, ui=shown)


class VIMFPickBest(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFPickBest",
            display_name="Pick Best Video (VIMF)",
            category=Category.FINISHING,
            search_aliases=["best of n", "choose sample", "rank videos"],
            description="Of several samples, passes on the one that followed the simulation best.",
            inputs=[
                ClipType.Input("clip", tooltip="The samples' clip, or a list of them."),
                io.Image.Input(
                    "videos", tooltip="A decoded batch of samples of the clip's length, or a list."
                ),
            ],
            outputs=[
                io.Image.Output("video", tooltip="The one with the fewest faults and least error."),
                ClipType.Output("clip", tooltip="Its clip."),
                io.Int.Output(display_name="index", tooltip="Its place among the samples, from 0."),
                io.Boolean.Output("followed", tooltip="Whether it followed. The best may not."),
                io.String.Output("report", tooltip="JSON: the ranking, and each sample's check."),
            ],
            is_input_list=True,
            has_intermediate_output=True,
        )

    @classmethod
    def execute(cls, clip: list[Clip], videos: list[torch.Tensor]) -> io.NodeOutput:
        if len(clip) not in (1, len(videos)):
            raise InputError(
                f"Pick Best Video got {len(clip)} clips and {len(videos)} videos; connect one "
                "clip, or the list that the videos were made from."
            )
        pairs = zip(clip * (len(videos) // len(clip)), videos, strict=True)
        samples = [(own, sample) for own, batch in pairs for sample in samples_in(batch, own)]
        progress, count, checks = progress_bar(), len(samples), []
        expected = {own: expectation_of(own, progress) for own in set(clip)}
        for n, (own, sample) in enumerate(samples):
            part = part_of(progress, n / count, (n + 1) / count)
            checks.append(check_video(expected[own], Frames(sample), progress=part))
        order = ranking(checks)
        best, (own, video) = checks[order[0]], samples[order[0]]
        found = {"ranking": order, "samples": [each.report() for each in checks]}
        note = f"Took index {order[0]} of {count} samples. {best.summary}"
        report = json.dumps(found, indent=2)
        shown = {"report": [report]} | notes_ui([note])
        return io.NodeOutput(video, own, order[0], best.followed, report, ui=shown)


NODES: list[type[io.ComfyNode]] = [VIMFCheck, VIMFPickBest]
