"""Reads how a queued graph is wired, for what no value on a socket can tell a node."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from comfy_execution.graph_utils import is_link
from comfy_execution.utils import get_executing_context
from server import PromptServer

Link = tuple[str, int]
"""A node's id, and the index of one of its outputs."""


@dataclass(frozen=True)
class Graph:
    """A graph in API format: each node's `class_type` and `inputs`, by its id."""

    nodes: dict[str, Any]

    def kind(self, node: str) -> str:
        return str(self.nodes[node].get("class_type"))

    def links(self, node: str) -> dict[str, Link]:
        """Returns what each of a node's inputs is connected to."""
        inputs = self.nodes.get(node, {}).get("inputs", {})
        return {
            name: (value[0], value[1])
            for name, value in inputs.items()
            if is_link(value) and value[0] in self.nodes
        }

    def upstream(
        self, links: Iterable[Link], stop: Callable[[str], bool] = lambda node: False
    ) -> set[Link]:
        """Returns these links and all that lead to them, but none into a node that `stop` picks."""
        found, waiting = set(), list(links)
        while waiting:
            if (link := waiting.pop()) not in found:
                found.add(link)
                waiting += () if stop(link[0]) else self.links(link[0]).values()
        return found

    def sampled_model(self, node: str) -> Link | None:
        """Returns a sampler's model or guider, and None for any other node.

        Samplers are known by core's input names, which other packs' samplers use too.
        """
        links = self.links(node)
        if not {"latent_image", "latent"} & links.keys():
            return None
        return links.get("guider") or (links.get("model") if "positive" in links else None)

    def latents(self, sampler: str) -> list[Link]:
        return [link for name, link in self.links(sampler).items() if name.startswith("latent")]

    def is_sampler(self, node: str) -> bool:
        return self.sampled_model(node) is not None

    def samplers_after(self, output: Link) -> Iterator[str]:
        """Yields the samplers that an output reaches without passing through another sampler."""
        for node in filter(self.is_sampler, self.nodes):
            if output in self.upstream(self.links(node).values(), self.is_sampler):
                yield node


def running_graph() -> tuple[Graph, str]:
    """Returns the nodes that the current job needs, and the id of the one that is running.

    The hidden `prompt` input would not do: it is empty while ComfyUI decides what to take from its
    cache, and a sampler's wrapper has none.
    """
    context = get_executing_context()
    running, _ = PromptServer.instance.prompt_queue.get_current_queue_volatile()
    for _, job, nodes, _, outputs, *_ in running:
        if context and job == context.prompt_id:
            needed = Graph(nodes).upstream((node, 0) for node in outputs)
            return Graph({node: nodes[node] for node, _ in sorted(needed)}), context.node_id
    return Graph({}), ""
