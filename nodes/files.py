"""Defines the nodes that save, load and export scenes, all within ComfyUI's own folders."""

import os
from collections.abc import Iterator
from io import BytesIO
from itertools import chain, count
from pathlib import Path

import folder_paths
from comfy_api.latest import Types, io

from ..vimf_core.common import InputError
from ..vimf_core.export.gltf import glb_bytes
from ..vimf_core.lift.shot import shot_path
from ..vimf_core.scene.authors import ROLLOUT_FILE, read_authors_folder
from ..vimf_core.scene.clip import Clip
from ..vimf_core.scene.saved import SUFFIX, read_scene, write_scene
from ..vimf_core.scene.scene import Scene
from .sockets import Category, ClipType, RolloutType, SceneType, lies_within

_OUTPUT = " [output]"
_listings: dict[Path, tuple[int, list[Path], list[Path]]] = {}
"""This caches each folder's time of change, its subfolders, and its scene and rollout files."""


def _scene_files(folder: Path) -> Iterator[Path]:
    """Yields the scene files under a folder.

    ComfyUI asks for a schema several times a run, so only a changed folder is read again.
    """
    try:
        changed = folder.stat().st_mtime_ns
        if _listings.get(folder, (None,))[0] != changed:
            entries = [each for each in os.scandir(folder) if not each.name.startswith(".")]
            _listings[folder] = (
                changed,
                [Path(e) for e in entries if e.is_dir(follow_symlinks=False)],
                [Path(e) for e in entries if e.name.endswith((SUFFIX, Path(ROLLOUT_FILE).suffix))],
            )
    except OSError:
        return
    _, folders, files = _listings[folder]
    yield from files
    for each in folders:
        yield from _scene_files(each)


def _names(ending: str) -> list[str]:
    """Lists the input and output files with this ending, as a workflow names them."""
    names = []
    for kind, mark in (("input", ""), ("output", _OUTPUT)):
        root = Path(folder_paths.get_directory_by_type(kind))
        found = sorted(path.relative_to(root).as_posix() for path in _scene_files(root))
        names += [name + mark for name in found if name.endswith(ending)]
    return names


def _chosen(name: str, *patterns: str) -> Path:
    """Resolves a name to a path within ComfyUI's folders.

    What `patterns` match in it must lie within them too.
    """
    root = Path(folder_paths.get_directory_by_type("output" if name.endswith(_OUTPUT) else "input"))
    path = shot_path(root, name.removesuffix(_OUTPUT))
    held = (each for pattern in patterns for each in path.glob(pattern))
    if not all(lies_within(each, root) for each in chain([path], held)):
        raise InputError(f"{name!r} leads outside ComfyUI's folders; copy it to the input folder.")
    if not path.exists():
        raise InputError(f"There is no scene {name!r}; put it in ComfyUI's input folder.")
    return path


def _problem(name: str | None) -> bool | str:
    """Returns True if a name can be opened, or else the reason why not.

    This replaces core's check against the list, which may lag behind a file just written.
    """
    try:
        return name is None or bool(_chosen(str(name)))
    except InputError as error:
        return str(error)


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
        return io.NodeOutput(
            ui={"scenes": [{"filename": file, "subfolder": subfolder, "type": "output"}]}
        )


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
                    options=_names(SUFFIX),
                    tooltip=f"A {SUFFIX} file in the input or output folder.",
                )
            ],
            outputs=[SceneType.Output("scene", tooltip="In place of Lift 3D's.")],
        )

    @classmethod
    def validate_inputs(cls, file: str | None) -> bool | str:
        return _problem(file)

    @classmethod
    def fingerprint_inputs(cls, file: str) -> int:
        return _chosen(file).stat().st_mtime_ns

    @classmethod
    def execute(cls, file: str) -> io.NodeOutput:
        return io.NodeOutput(read_scene(_chosen(file)))


class VIMFLoadAuthorsScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        ending = f"/{ROLLOUT_FILE}"
        return io.Schema(
            node_id="VIMFLoadAuthorsScene",
            display_name="Load Authors' Scene (VIMF)",
            category=Category.SCENE,
            description="Opens a scene folder that the code of the paper's authors wrote.",
            inputs=[
                io.Combo.Input(
                    "folder",
                    options=[name.replace(ending, "") for name in _names(ending)],
                    tooltip="In the input or output folder.",
                )
            ],
            outputs=[
                SceneType.Output("scene", tooltip="To simulate anew."),
                RolloutType.Output("rollout", tooltip="Their stored motion, for the Clip node."),
            ],
        )

    @classmethod
    def validate_inputs(cls, folder: str | None) -> bool | str:
        return _problem(folder)

    @classmethod
    def fingerprint_inputs(cls, folder: str) -> int:
        return (_chosen(folder) / ROLLOUT_FILE).stat().st_mtime_ns

    @classmethod
    def execute(cls, folder: str) -> io.NodeOutput:
        rollout = read_authors_folder(_chosen(folder, "*", "*/*"))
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
