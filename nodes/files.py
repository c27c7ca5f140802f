"""Defines the nodes that save, load and export scenes, all within ComfyUI's own folders."""

import asyncio
from dataclasses import replace
from io import BytesIO
from itertools import count
from pathlib import Path

import folder_paths
from aiohttp import web
from comfy_api.latest import Types, io, ui
from PIL import Image
from server import PromptServer

from ..vimf_core.common import Array, InputError, Progress, no_progress
from ..vimf_core.export.gltf import glb_bytes
from ..vimf_core.lift.check_picture import check_picture
from ..vimf_core.scene.authors import ROLLOUT_FILE, read_authors_folder
from ..vimf_core.scene.clip import Clip
from ..vimf_core.scene.rollout import Rollout
from ..vimf_core.scene.saved import SUFFIX, read_scene, write_scene
from ..vimf_core.scene.scene import Scene
from .notes import notes_ui
from .scene_paths import chosen_path, offered_names, problem_with
from .sockets import Category, ClipType, RolloutType, SceneType, progress_bar, to_image
from .wording import reworded

NO_FILE = f"No scene is chosen; upload a {SUFFIX} file, or make one with Save Scene and choose it."
NO_FOLDER = (
    "No scene folder is chosen; copy one that the authors' code wrote into ComfyUI's input "
    "folder, press R, and choose it."
)
JPEG_QUALITY = 90


def _authors_rollout(folder: str | None) -> Rollout:
    return read_authors_folder(chosen_path(folder, NO_FOLDER, "*", "*/*"))


def _doubts(scene: Scene) -> tuple[str, ...]:
    return tuple(reworded(doubt, "Load Scene") for doubt in scene.doubts)


def _picture(scene: Scene, progress: Progress = no_progress) -> Array:
    """Returns [h,w,3] uint8: the preview that Lift 3D shows of a scene."""
    return check_picture(replace(scene, doubts=_doubts(scene)), progress)


def _preview_jpeg(file: str | None, folder: str | None) -> bytes:
    scene = (
        read_scene(chosen_path(file, NO_FILE)) if folder is None else _authors_rollout(folder).scene
    )
    Image.fromarray(_picture(scene)).save(jpeg := BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return jpeg.getvalue()


async def _preview(request: web.Request) -> web.Response:
    """Draws the scene `file` or the authors' `folder` for js/scenes/, without a run."""
    try:
        jpeg = await asyncio.to_thread(_preview_jpeg, *map(request.query.get, ("file", "folder")))
    except InputError as error:
        return web.Response(status=400, text=str(error))
    return web.Response(body=jpeg, content_type="image/jpeg")


PromptServer.instance.routes.get("/vimf/scene_preview")(_preview)


class VIMFSaveScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFSaveScene",
            display_name="Save Scene (VIMF)",
            category=Category.SCENE,
            description="Saves a lifted scene with its photo, so that no model need run again.",
            is_output_node=True,
            inputs=[
                SceneType.Input("scene", tooltip="From Lift 3D."),
                io.String.Input(
                    "filename_prefix",
                    default="vimf/scene",
                    tooltip="In the output folder. A number is added.",
                ),
            ],
        )

    @classmethod
    def execute(cls, scene: Scene, filename_prefix: str) -> io.NodeOutput:
        output = folder_paths.get_output_directory()
        folder, name, counter, subfolder, _ = folder_paths.get_save_image_path(
            filename_prefix, output
        )
        # Core's counter stays at 1 for a prefix that is empty or ends in a slash.
        files = (f"{name.lstrip('.') or 'scene'}_{n:05}_{SUFFIX}" for n in count(counter))
        file = next(each for each in files if not Path(folder, each).exists())
        write_scene(scene, Path(folder) / file)
        shown = ui.PreviewImage(to_image(_picture(scene, progress_bar())), cls=cls).as_dict()
        shown["scenes"] = [{"filename": file, "subfolder": subfolder, "type": "output"}]
        note = f"Saved {Path(subfolder, file).as_posix()} in the output folder."
        return io.NodeOutput(ui=shown | notes_ui([note]))


class VIMFLoadScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFLoadScene",
            display_name="Load Scene (VIMF)",
            category=Category.SCENE,
            description="Opens a scene from Save Scene or from vimf lift.",
            inputs=[
                io.Combo.Input(
                    "file",
                    options=offered_names(SUFFIX),
                    tooltip=f"A {SUFFIX} file in the input or output folder.",
                )
            ],
            outputs=[SceneType.Output("scene", tooltip="In place of Lift 3D's.")],
            has_intermediate_output=True,
        )

    @classmethod
    def validate_inputs(cls, file: str | None = None) -> bool | str:
        return problem_with(file, NO_FILE)

    @classmethod
    def fingerprint_inputs(cls, file: str | None) -> int:
        return chosen_path(file, NO_FILE).stat().st_mtime_ns

    @classmethod
    def execute(cls, file: str | None) -> io.NodeOutput:
        scene = read_scene(chosen_path(file, NO_FILE))
        return io.NodeOutput(scene, ui=notes_ui(_doubts(scene)))


class VIMFLoadAuthorsScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        ending = f"/{ROLLOUT_FILE}"
        folders = [name.replace(ending, "") for name in offered_names(ending)]
        return io.Schema(
            node_id="VIMFLoadAuthorsScene",
            display_name="Load Authors' Scene (VIMF)",
            category=Category.SCENE,
            description="Opens a scene folder that the code of the paper's authors wrote.",
            inputs=[
                io.Combo.Input("folder", options=folders, tooltip="In the input or output folder.")
            ],
            outputs=[
                SceneType.Output("scene", tooltip="To simulate anew."),
                RolloutType.Output("rollout", tooltip="Their stored motion, for the Clip node."),
            ],
        )

    @classmethod
    def validate_inputs(cls, folder: str | None = None) -> bool | str:
        return problem_with(folder, NO_FOLDER)

    @classmethod
    def fingerprint_inputs(cls, folder: str | None) -> int:
        return (chosen_path(folder, NO_FOLDER) / ROLLOUT_FILE).stat().st_mtime_ns

    @classmethod
    def execute(cls, folder: str | None) -> io.NodeOutput:
        rollout = _authors_rollout(folder)
        return io.NodeOutput(rollout.scene, rollout)


class VIMFExport3D(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFExport3D",
            display_name="Animated 3D (VIMF)",
            category=Category.SCENE,
            search_aliases=["gltf", "glb", "blender", "3d preview"],
            description="The bodies, camera and motion as glTF, to watch from any side or to save.",
            inputs=[
                ClipType.Input("clip", tooltip="From the Clip node."),
                io.Boolean.Input(
                    "with_set",
                    default=True,
                    tooltip="Adds the ground and the things around, in grey.",
                ),
            ],
            outputs=[
                io.File3DGLB.Output(
                    "model", tooltip="For Preview 3D & Animation, or Save 3D Model."
                )
            ],
        )

    @classmethod
    def execute(cls, clip: Clip, with_set: bool) -> io.NodeOutput:
        return io.NodeOutput(Types.File3D(BytesIO(glb_bytes(clip, with_set)), "glb"))


NODES: list[type[io.ComfyNode]] = [VIMFSaveScene, VIMFLoadScene, VIMFLoadAuthorsScene, VIMFExport3D]
