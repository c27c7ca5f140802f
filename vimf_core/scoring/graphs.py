"""Turns a guided workflow into one that checks the video of a scenario."""

import json
from copy import deepcopy
from pathlib import Path
from typing import Any

from ..common import InputError

Graph = dict[str, Any]
"""A graph in API format: each node's `class_type` and `inputs`, by its id."""

CHECK, OVERLAY, EXAMPLE = "vimf score check", "vimf score overlay", "vimf score example"
"""These are the ids of the nodes that are added."""
DECODERS = ("VAEDecode", "VAEDecodeTiled")


def read_workflow(path: Path) -> Graph:
    """Returns the part of a workflow that makes its video, and a check of that video."""
    try:
        graph = json.loads(path.read_bytes())
        graph = {
            key: {"class_type": str(each["class_type"]), "inputs": dict(each["inputs"])}
            for key, each in graph.items()
        }
    except ValueError, TypeError, KeyError, AttributeError, RecursionError:
        raise InputError(
            f"{path} is no workflow in API format; give a file from workflows/api, or choose "
            "Export (API) in ComfyUI."
        ) from None
    _feed_examples_to_editors(graph)
    decoder = _only(graph, *DECODERS)
    needed = [decoder]
    for key in needed:
        links = (str(value[0]) for value in graph[key]["inputs"].values() if _is_link(value, graph))
        needed += sorted(set(links) - set(needed))
    graph = {key: graph[key] for key in needed}
    clip = graph[_only(graph, "VIMFGuide")]["inputs"].get("clip")
    return graph | {
        CHECK: {"class_type": "VIMFCheck", "inputs": {"clip": clip, "video": [decoder, 0]}},
        OVERLAY: {"class_type": "PreviewImage", "inputs": {"images": [CHECK, 0]}},
    }


def for_scenario(workflow: Graph, scenario: str, hold_level: float) -> Graph:
    """Returns the workflow with a scenario's picture and pushes, and with this hold level."""
    graph = deepcopy(workflow)
    example = _only(graph, "VIMFExample")
    graph[example]["inputs"]["scenario"] = scenario
    graph[_only(graph, "PGDSRollout")]["inputs"]["pushes"] = [example, 4]
    graph[_only(graph, "VIMFGuide")]["inputs"] |= {"start_level": 0, "hold_level": hold_level}
    return graph


def _feed_examples_to_editors(graph: Graph) -> None:
    """Puts Example Photo and its masks in place of an editor's photo, depth, clicks and arrows."""
    for each in list(graph.values()):
        if each["class_type"] == "VIMFEditor":
            graph[EXAMPLE] = {"class_type": "VIMFExample", "inputs": {}}
            fed = {"image": [EXAMPLE, 0], "masks": [EXAMPLE, 1], "adjustments": [EXAMPLE, 5]}
            each["inputs"] = fed | {"select": "[]", "arrange": "{}", "arrows": "[]"}


def _is_link(value: object, graph: Graph) -> bool:
    return isinstance(value, list) and len(value) == 2 and str(value[0]) in graph


def _only(graph: Graph, *kinds: str) -> str:
    found = [key for key, each in graph.items() if each["class_type"] in kinds]
    if len(found) != 1:
        raise InputError(
            f"The workflow has {len(found)} {kinds[0]} nodes on the way to its video, and scoring "
            "needs one; start from a guided workflow in workflows/api, such as guided_5b.json."
        )
    return found[0]
