"""Scenes to and from files, all within ComfyUI's own folders."""

from io import BytesIO
from pathlib import Path

import folder_paths
from comfy_api.latest import Types, io

from ..vimf_core.common import InputError
from ..vimf_core.motion.gltf import glb_bytes
from ..vimf_core.scene.authors import ROLLOUT_FILE, read_authors_folder
from ..vimf_core.scene.clip import Clip
from ..vimf_core.scene.saved import SUFFIX, read_scene, write_scene
from ..vimf_core.scene.scene import Scene
from .sockets import CATEGORY, ClipType, RolloutType, SceneType


def _found(pattern: str, up: int = 0) -> dict[str, Path]:
    """What matches in the input and output folders, or its `up`th parent, by name."""
    found = {}
    for kind, mark in (("input", ""), ("output", " [output]")):
        root = Path(folder_paths.get_directory_by_type(kind))
        for path in sorted(root.rglob(pattern)):
            path = path.parents[up - 1] if up else path
            if not path.name.startswith(".") and path.is_relative_to(root):
                found[path.relative_to(root).as_posix() + mark] = path
    return found


def _chosen(found: dict[str, Path], name: str) -> Path:
    if name not in found:
        raise InputError(f"There is no scene {name!r}; put it in ComfyUI's input folder.")
    return found[name]


class VIMFSaveScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFSaveScene",
            display_name="Save Scene (VIMF)",
            category=CATEGORY,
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
        file = f"{name}_{counter:05}_{SUFFIX}"
        write_scene(scene, Path(folder) / file)
        return io.NodeOutput(
            ui={"scenes": [{"filename": file, "subfolder": subfolder, "type": "output"}]}
        )


class VIMFLoadScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFLoadScene",
            display_name="Load Scene (VIMF)",
            category=CATEGORY,
            description="Opens a scene from Save Scene or from vimf lift.",
            inputs=[
                io.Combo.Input(
                    "file",
                    options=list(_found(f"*{SUFFIX}")),
                    tooltip=f"A {SUFFIX} file in the input or output folder.",
                )
            ],
            outputs=[SceneType.Output("scene", tooltip="In place of Lift 3D's.")],
        )

    @classmethod
    def fingerprint_inputs(cls, file: str) -> int:
        return _chosen(_found(f"*{SUFFIX}"), file).stat().st_mtime_ns

    @classmethod
    def execute(cls, file: str) -> io.NodeOutput:
        return io.NodeOutput(read_scene(_chosen(_found(f"*{SUFFIX}"), file)))


class VIMFLoadAuthorsScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFLoadAuthorsScene",
            display_name="Load Authors' Scene (VIMF)",
            category=CATEGORY,
            description="Opens a scene folder that the code of the paper's authors wrote.",
            inputs=[
                io.Combo.Input(
                    "folder",
                    options=list(_found(ROLLOUT_FILE, 2)),
                    tooltip="In the input or output folder.",
                )
            ],
            outputs=[
                SceneType.Output("scene", tooltip="To simulate anew."),
                RolloutType.Output("rollout", tooltip="Their stored motion, for the Clip node."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, folder: str) -> int:
        return (_chosen(_found(ROLLOUT_FILE, 2), folder) / ROLLOUT_FILE).stat().st_mtime_ns

    @classmethod
    def execute(cls, folder: str) -> io.NodeOutput:
        rollout = read_authors_folder(_chosen(_found(ROLLOUT_FILE, 2), folder))
        return io.NodeOutput(rollout.scene, rollout)


class VIMFExport3D(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VIMFExport3D",
            display_name="Animated 3D (VIMF)",
            category=CATEGORY,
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
