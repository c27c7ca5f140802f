"""Defines the two nodes that hold the editor. The editor itself is in js/editor/."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import folder_paths
import torch
from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from server import PromptServer

from ..vimf_core.common import InputError
from ..vimf_core.editing.sessions import (
    NOTHING_SELECTED,
    Edit,
    PhotoSession,
    SceneSession,
    pushes_of,
)
from ..vimf_core.editing.wording import in_editor_words
from ..vimf_core.example import EXAMPLE_SHOT
from ..vimf_core.geometry.camera import fitted_size, resampled
from ..vimf_core.lift.lift import Extras
from ..vimf_core.lift.segment.objects import LONG_SIDE
from ..vimf_core.scene.scene import Scene
from ..vimf_core.scene.spec import Push
from .editor_routes import opened
from .lift import Lift3D, adjusted, geometry_of
from .model_folders import sam_folder
from .objects import Adjustment
from .sockets import (
    Category,
    PushesType,
    SceneType,
    from_image,
    from_mask,
    progress_bar,
    to_bytes,
)

EXAMPLE_FILE = "vimf_example.jpg"

_ARROWS = io.String.Input(
    "arrows",
    default="[]",
    tooltip="What is drawn, as JSON, in shares of the photo's width and height.",
)
_EARLIER = PushesType.Input("pushes", optional=True, tooltip="Other pushes to add to.")
_PUSHES = PushesType.Output(display_name="pushes", tooltip="For PGDS Rollout.")


class VIMFEditor(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        lifts = {each.id: each for each in Lift3D.define_schema().inputs}
        return io.Schema(
            node_id="VIMFEditor",
            display_name="Direct a Photo (VIMF)",
            category=Category.SCENE,
            search_aliases=["editor", "click to select", "sam", "arrows", "draw the motion"],
            description="Click the things in a photo, drag arrows, and watch the draft.",
            inputs=[
                lifts["image"],
                io.String.Input(
                    "select",
                    default="[]",
                    tooltip="The clicks, as JSON: for each object a spot on it or a box around it.",
                ),
                io.String.Input(
                    "arrange",
                    default="{}",
                    tooltip="The corrections, as JSON: a shot's camera, ground and objects.",
                ),
                _ARROWS,
                lifts["geometry"],
                io.Mask.Input(
                    "masks",
                    optional=True,
                    tooltip="Painted or from SAM3, as for Lift 3D. They take the clicks' place.",
                ),
                lifts["front"],
                lifts["adjustments"],
                _EARLIER,
            ],
            outputs=[
                SceneType.Output("scene", tooltip="The camera and the bodies."),
                _PUSHES,
                io.Mask.Output(
                    display_name="masks",
                    tooltip=f"One for each object, at up to {LONG_SIDE} pixels a side.",
                ),
                io.String.Output(
                    "doubts", tooltip="The guesses that may well be wrong, one in each line."
                ),
            ],
            hidden=[io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        image: torch.Tensor,
        select: str,
        arrange: str,
        arrows: str,
        geometry: dict[str, Any] | torch.Tensor | None = None,
        masks: torch.Tensor | None = None,
        front: torch.Tensor | None = None,
        adjustments: tuple[Adjustment, ...] = (),
        pushes: tuple[Push, ...] = (),
    ) -> io.NodeOutput:
        def session_of_inputs() -> PhotoSession:
            meshes = {each.number: each.mesh for each in adjustments if each.mesh is not None}
            return PhotoSession(
                from_image(image, "Direct a Photo"),
                partial(adjusted, adjustments=adjustments),
                _given_masks(masks),
                None if geometry is None else geometry_of(geometry),
                Extras(meshes, front=None if front is None else from_mask(front)),
                pushes,
                sam_folder(),
            )

        inputs = image, geometry, masks, front, adjustments, pushes
        name, session = opened(inputs, session_of_inputs)
        edit = Edit(select, arrange, arrows)
        with _showing(name, len(pushes), cls.hidden.unique_id) as shown:
            if not session.has_objects(edit):
                # This is no error until something needs the scene, so that the photo can be shown.
                return io.NodeOutput(*[ExecutionBlocker(NOTHING_SELECTED)] * 4, ui=shown)
            drawn = pushes_of(session, edit, progress_bar())
            scene = session.scene(edit, progress_bar())
        size = fitted_size(scene.camera.width, scene.camera.height, LONG_SIDE)
        labels = resampled(scene.labels, *size)
        each = torch.from_numpy(labels == scene.numbers[:, None, None]).float()
        shown["doubts"] = doubts = list(map(in_editor_words, scene.doubts))
        return io.NodeOutput(scene, drawn, each, "\n".join(doubts), ui=shown)


class VIMFDrawPushes(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFDrawPushes",
            display_name="Draw Pushes (VIMF)",
            category=Category.DIRECTION,
            search_aliases=["direction editor", "arrows", "drag", "draw the motion"],
            description="Shows the photo, and turns the arrows that you drag on it into pushes.",
            inputs=[SceneType.Input("scene", tooltip="From Lift 3D."), _ARROWS, _EARLIER],
            outputs=[_PUSHES],
            hidden=[io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, scene: Scene, arrows: str, pushes: tuple[Push, ...] = ()) -> io.NodeOutput:
        name, session = opened((scene, pushes), lambda: SceneSession(scene, pushes))
        with _showing(name, len(pushes), cls.hidden.unique_id) as shown:
            return io.NodeOutput(pushes_of(session, Edit(arrows=arrows), progress_bar()), ui=shown)


def _given_masks(masks: torch.Tensor | None) -> Any:
    """Load Image gives an empty mask while nothing is painted, which leaves it to the clicks."""
    if masks is None or not masks.any():
        return None
    each = [to_bytes(mask) for mask in masks.reshape(-1, *masks.shape[-2:])]
    return each[0] if len(each) == 1 else each


@contextmanager
def _showing(session: str, earlier: int, node: str) -> Iterator[dict[str, list[Any]]]:
    """Gives the UI output. A node that fails has none, so then it is sent, for the mending."""
    shown: dict[str, list[Any]] = {"board": [session], "earlier": [earlier]}
    try:
        yield shown
    except InputError:
        server = PromptServer.instance
        news = {"node": node, "prompt_id": server.last_prompt_id, "output": shown}
        server.send_sync("vimf.refused", news, server.client_id)
        raise


def offer_example() -> None:
    """Puts the example where Load Image finds it, unless that folder cannot be written."""
    path = Path(folder_paths.get_input_directory(), EXAMPLE_FILE)
    if not path.exists():
        with suppress(OSError):
            shutil.copyfile(EXAMPLE_SHOT.with_name("photo.jpg"), path)


NODES: list[type[io.ComfyNode]] = [VIMFEditor, VIMFDrawPushes]
