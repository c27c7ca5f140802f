"""Directing in words."""

import json

from comfy_api.latest import io

from ..vimf_core.direct.endpoint import Endpoint
from ..vimf_core.direct.vlm import pushes_from_prompt
from ..vimf_core.scene.scene import Scene
from .sockets import CATEGORY, PushesType, SceneType, progress_bar


class VelocityFromVLM(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VelocityFromVLM",
            display_name="Velocity from VLM",
            category=CATEGORY,
            search_aliases=["prompt to motion", "gpt", "ollama"],
            description="Sends the numbered photo and your prompt to the server named by "
            "VIMF_VLM_URL in ComfyUI's environment, and gets pushes back.",
            inputs=[
                SceneType.Input("scene", tooltip="From Lift 3D."),
                io.String.Input("prompt", multiline=True, tooltip="What happens, in plain words."),
            ],
            outputs=[
                PushesType.Output(display_name="pushes", tooltip="For PGDS Rollout."),
                io.String.Output("json", tooltip="The same pushes, to edit in Pushes from JSON."),
            ],
        )

    @classmethod
    def execute(cls, scene: Scene, prompt: str) -> io.NodeOutput:
        pushes = pushes_from_prompt(scene, prompt, Endpoint.from_environment(), progress_bar())
        text = json.dumps([push.model_dump(exclude_defaults=True) for push in pushes], indent=2)
        return io.NodeOutput(pushes, text)


NODES: list[type[io.ComfyNode]] = [VelocityFromVLM]
