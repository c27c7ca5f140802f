"""Corrects saved copies of the workflows of earlier releases, as they are queued."""

import logging
from typing import Any

from ..vimf_core.scene.video_models import WAN_5B, WAN_14B
from .wiring import Graph

RELEASED_TILES = {"temporal_size": 64, "temporal_overlap": 8}
"""Up to 0.4 the workflows decoded in these tiles of time, and Wan blinks where two of them meet."""
ONE_TILE = 4096
"""VAE Decode (Tiled) takes at most this many frames at once."""
MOTION_NODES = {"VIMFGuide", "VIMFConditioning", "VIMFWanMove", "VIMFControlVideo", "VIMFExtract"}
WAN_ENCODERS = {"VIMFGuide", "VIMFConditioning", "WanMoveTrackToVideo", "WanVaceToVideo"}


def decode_in_one_piece(request: dict[str, Any]) -> dict[str, Any]:
    """Stops our workflows' decoder from tiling in time. Any other tile size is the user's own."""
    graph = Graph(request.get("prompt", {}))
    for node, fields in graph.nodes.items():
        if graph.kind(node) == "VAEDecodeTiled" and _is_as_released(graph, node):
            fields["inputs"]["temporal_size"] = ONE_TILE
            logging.info("VIMF: node %s decodes all frames at once, so Wan does not blink.", node)
    return request


def _is_as_released(graph: Graph, decoder: str) -> bool:
    """Tells whether a decoder has the released tiles, and decodes a Wan that we steered."""
    links = graph.links(decoder)
    before = {node for node, _ in graph.upstream(links.values())}
    vaes = {graph.links(node).get("vae") for node in before if graph.kind(node) in WAN_ENCODERS}
    # Those releases had no choice of model, and other models may well be tiled in time.
    clips = (graph.nodes[node]["inputs"] for node in before if graph.kind(node) == "VIMFClip")
    return (
        all(clip.get("model") in (None, WAN_5B.name, WAN_14B.name) for clip in clips)
        and RELEASED_TILES.items() <= graph.nodes[decoder]["inputs"].items()
        and links.get("vae") in vaes
        and not MOTION_NODES.isdisjoint(map(graph.kind, before))
    )
