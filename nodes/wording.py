"""Rewords the library's messages, which name a shot file's keys, for the nodes' widgets."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..vimf_core.common import InputError
from .wiring import running_graph

_GROUND_KEY = re.compile(r"\bground\.(at|outline|none)\b|(?<=')(at|outline|none)(?=')")
_WIDGETS = {
    "Adjust Object": "airborne|friction|held|mass|material|shape|stands_on",
    "Lift 3D": "drop|pick|ground_at|ground_none|ground_outline|pitch_deg|size_m",
    "PGDS Rollout": "seconds",
}
"""The widgets that messages on other nodes may name, by the node that has them."""


def reworded(message: str, shown_on: str) -> str:
    """Names widgets in place of keys, and says where those are that the node `shown_on` lacks."""
    message = _GROUND_KEY.sub(r"ground_\1\2", message)
    for owner, widgets in _WIDGETS.items():
        if owner != shown_on:
            unplaced = rf"(?<!object )'({widgets})'(?! in )"
            message = re.sub(unplaced, rf"\g<0> (in {owner})", message, count=1)
    return message


@contextmanager
def reworded_errors(shown_on: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(reworded(str(error), shown_on)) from None


def widget_label(widget: str, node: str, kind: str) -> str:
    """Returns what a message calls a widget of another node: by that node's title and id."""
    title = running_graph()[0].nodes.get(node, {}).get("_meta", {}).get("title")
    return f"'{widget}' in {title or kind} (node #{node})"
