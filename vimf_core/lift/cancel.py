"""Lets the user cancel between the items of a loop."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from ..common import Progress

T = TypeVar("T")


def cancellable(items: Iterable[T], progress: Progress, share: float = 0) -> Iterator[T]:
    for item in items:
        progress(share)
        yield item
