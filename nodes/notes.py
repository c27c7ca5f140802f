"""Sends notes to the browser, where js/notes/ shows them under their nodes."""

import logging
from collections.abc import Iterable

from server import PromptServer


def notes_ui(notes: Iterable[str]) -> dict[str, list[str]]:
    """Logs a node's notes, and returns them for its `ui` output, which ComfyUI caches with it."""
    if listed := list(notes):
        logging.warning("VIMF: %s", "\n".join(listed))
    return {"vimf_notes": listed}


def show_notes(notes: Iterable[str], node: str, passing: bool = False) -> None:
    """Shows notes on any node at once, in the browser that queued the running job.

    Args:
        passing: they go when the running node ends.
    """
    server = PromptServer.instance
    if server.client_id is not None:
        job = {"prompt_id": server.last_prompt_id, "source": server.last_node_id}
        news = {"node": node, "output": {"vimf_notes": list(notes)}, "passing": passing}
        server.send_sync("vimf.notes", job | news, server.client_id)


class OnRunningNode(logging.Handler):
    """Shows what a log says on the node that is running, until that node ends."""

    def emit(self, record: logging.LogRecord) -> None:
        if node := PromptServer.instance.last_node_id:
            show_notes([record.getMessage()], node, passing=True)
