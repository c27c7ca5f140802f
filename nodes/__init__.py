"""The ComfyUI nodes: thin wrappers around `vimf_core`, one file per stage."""

import logging

from comfy_api.latest import ComfyExtension, io
from server import PromptServer

from . import (
    check,
    clip,
    controls,
    direct,
    editor,
    example,
    extract,
    files,
    finish,
    guide,
    lift,
    loaders,
    motion,
    objects,
    plate,
    shot,
    simulate,
    video,
    vlm,
)
from .editor_routes import add_routes
from .notes import OnRunningNode
from .upgrades import decode_in_one_piece

STAGES = (
    example,
    objects,
    lift,
    files,
    direct,
    editor,
    vlm,
    simulate,
    clip,
    shot,
    motion,
    plate,
    extract,
    guide,
    controls,
    loaders,
    video,
    check,
    finish,
)


class VIMFExtension(ComfyExtension):
    async def on_load(self) -> None:
        PromptServer.instance.add_on_prompt_handler(decode_in_one_piece)
        logging.getLogger("vimf").addHandler(OnRunningNode())
        add_routes()
        editor.offer_example()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [node for stage in STAGES for node in stage.NODES]


async def comfy_entrypoint() -> VIMFExtension:
    return VIMFExtension()
