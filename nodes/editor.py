"""Defines the node that turns drawn arrows into pushes. The editor itself is in js/editor/."""

import hashlib
import json
from pathlib import Path

import folder_paths
from comfy_api.latest import io
from server import PromptServer

from ..vimf_core.common import InputError
from ..vimf_core.direct.drawn_pushes import drawn_pushes
from ..vimf_core.direct.photo_layout import PhotoLayout, layout_of
from ..vimf_core.lift.preview import object_colour
from ..vimf_core.scene.scene import Scene
from ..vimf_core.scene.spec import Push
from .sockets import Category, PushesType, SceneType, progress_bar


class VIMFDrawPushes(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFDrawPushes",
            display_name="Draw Pushes (VIMF)",
            category=Category.DIRECTION,
            search_aliases=["direction editor", "arrows", "drag", "draw the motion"],
            description="Shows the photo, and turns the arrows that you drag on it into pushes.",
            inputs=[
                SceneType.Input("scene", tooltip="From Lift 3D."),
                io.String.Input(
                    "arrows",
                    default="[]",
                    tooltip="What is drawn, as JSON, in shares of the photo's width and height.",
                ),
                PushesType.Input("pushes", optional=True, tooltip="Other pushes to add to."),
            ],
            outputs=[PushesType.Output(display_name="pushes", tooltip="For PGDS Rollout.")],
            hidden=[io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, scene: Scene, arrows: str, pushes: tuple[Push, ...] = ()) -> io.NodeOutput:
        layout = layout_of(scene, progress_bar())
        shown = {"board": [_publish(layout)], "earlier": [len(pushes)]}
        try:
            return io.NodeOutput(pushes + drawn_pushes(arrows, layout), ui=shown)
        except InputError:
            # A node that fails has no UI output, yet the arrow must be mended on the new photo.
            server = PromptServer.instance
            news = {"node": cls.hidden.unique_id, "prompt_id": server.last_prompt_id}
            server.send_sync("vimf.refused", news | {"output": shown}, server.client_id)
            raise


def _publish(layout: PhotoLayout) -> str:
    """Puts NAME.jpg and NAME.json in temp/vimf for the browser, and gives NAME."""
    objects = [
        each | {"colour": object_colour(each["number"]).round().tolist()} for each in layout.objects
    ]
    described = json.dumps({"size": layout.labels.shape[::-1], "objects": objects}).encode()
    name = hashlib.sha256(layout.jpeg + described).hexdigest()[:24]
    folder = Path(folder_paths.get_temp_directory()) / "vimf"
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, content in (("jpg", layout.jpeg), ("json", described)):
        path = folder / f"{name}.{suffix}"
        if not path.exists() or path.stat().st_size != len(content):
            path.write_bytes(content)
    return name


NODES: list[type[io.ComfyNode]] = [VIMFDrawPushes]
