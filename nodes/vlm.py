"""Defines the nodes that direct in words, through a vision-language model."""

import json
from dataclasses import dataclass
from typing import Any

import torch
from comfy_api.latest import io, ui

from ..vimf_core.common import InputError, Progress
from ..vimf_core.direct.arrow_picture import arrows_picture
from ..vimf_core.language.endpoint import Endpoint
from ..vimf_core.language.nouns import movable_nouns
from ..vimf_core.language.planning import plan_from_prompt
from ..vimf_core.language.questions import Model, Question
from ..vimf_core.scene.scene import Scene
from .sockets import Category, PushesType, SceneType, from_image, progress_bar, to_image

_CLIP = io.Clip.Input(
    "clip",
    optional=True,
    tooltip="Qwen3-VL or Gemma, from Load CLIP; it runs on this machine. Without it, the picture "
    "goes to the server named by VIMF_VLM_URL in ComfyUI's environment.",
)


@dataclass(frozen=True)
class LocalModel:
    """Calls core's CLIP as its Generate Text node does. Core checks for Cancel by itself."""

    clip: Any

    def ask(self, question: Question, tick: Progress) -> str:
        # Each model's own template holds one turn, so earlier answers are retold within it.
        earlier = [f"You answered: {answer}\n{fault}" for answer, fault in question.refused]
        text = "\n\n".join([question.instructions, question.text, *earlier])
        # Gemma's defaults are to skip the template and, in Gemma 3, to pad to 1,024 tokens.
        tokens = self.clip.tokenize(
            text,
            image=to_image(question.picture),
            skip_template=False,
            min_length=1,
            thinking=False,
        )
        if not _holds_picture(tokens):
            raise InputError(
                "This text encoder does not read pictures; load Qwen3-VL or Gemma in Load CLIP, "
                "with the type stable_diffusion."
            )
        written = self.clip.generate(tokens, do_sample=False, max_length=question.most_tokens)
        return str(self.clip.decode(written))


def _holds_picture(tokens: Any) -> bool:
    """Tells whether the tokens, nested in dicts, lists and tuples, include the picture.

    Encoders without vision drop it and say nothing.
    """
    if isinstance(tokens, dict):
        return tokens.get("type") == "image" or _holds_picture(list(tokens.values()))
    return isinstance(tokens, list | tuple) and any(map(_holds_picture, tokens))


def _model(clip: Any) -> Model:
    return Endpoint.from_environment() if clip is None else LocalModel(clip)


class VelocityFromVLM(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VelocityFromVLM",
            display_name="Velocity from VLM",
            category=Category.DIRECTION,
            search_aliases=["prompt to motion", "gpt", "ollama", "qwen", "gemma"],
            description="Shows a vision-language model the numbered photo and your prompt, and "
            "gets pushes back, with its guesses at names, materials and size.",
            inputs=[
                SceneType.Input("scene", tooltip="From Lift 3D."),
                io.String.Input("prompt", multiline=True, tooltip="What happens, in plain words."),
                _CLIP,
            ],
            outputs=[
                PushesType.Output(display_name="pushes", tooltip="For PGDS Rollout."),
                io.String.Output("json", tooltip="The same pushes, to edit in Pushes from JSON."),
                io.Image.Output("arrows", tooltip="The pushes, drawn on the numbered photo."),
                SceneType.Output(
                    display_name="scene",
                    tooltip="For PGDS Rollout: the scene with the guessed names, materials and "
                    "size, wherever you set none and the depth gave none.",
                ),
            ],
        )

    @classmethod
    def execute(cls, scene: Scene, prompt: str, clip: Any = None) -> io.NodeOutput:
        pushes, scene = plan_from_prompt(scene, prompt, _model(clip), progress_bar())
        text = json.dumps([push.model_dump(exclude_defaults=True) for push in pushes], indent=2)
        arrows = to_image(arrows_picture(scene, pushes, progress_bar()))
        return io.NodeOutput(pushes, text, arrows, scene, ui=ui.PreviewImage(arrows, cls=cls))


class VIMFNameObjects(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFNameObjects",
            display_name="Name Objects (VIMF)",
            category=Category.DIRECTION,
            search_aliases=["sam3 prompt", "find objects", "vlm"],
            description="Asks a vision-language model what can move in a photo, and writes that "
            "as a prompt for SAM3.",
            inputs=[
                io.Image.Input("image", tooltip="One photo."),
                io.String.Input(
                    "hint",
                    default="",
                    optional=True,
                    tooltip="Things that must be among them, or the sentence of what happens.",
                ),
                _CLIP,
            ],
            outputs=[
                io.String.Output("nouns", tooltip='For SAM3\'s text encoder: "ball, block:4".')
            ],
        )

    @classmethod
    def execute(cls, image: torch.Tensor, hint: str = "", clip: Any = None) -> io.NodeOutput:
        nouns = movable_nouns(from_image(image, "Name Objects"), hint, _model(clip), progress_bar())
        return io.NodeOutput(nouns, ui=ui.PreviewText(nouns))


NODES: list[type[io.ComfyNode]] = [VelocityFromVLM, VIMFNameObjects]
