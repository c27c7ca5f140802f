"""Finds the bodies that are connected through contacts or supports."""

from collections.abc import Callable, Iterable

from ..common import Array


def reachable(start: int, neighbours: Callable[[int], Iterable[int]]) -> list[int]:
    """Returns `start` and every body that `neighbours` leads to from it, breadth first."""
    found = [start]
    for body in found:
        found += [other for other in dict.fromkeys(neighbours(body)) if other not in found]
    return found


def flood(seeds: Array, pairs: Array, passable: Array) -> Array:
    """Returns the bodies [N] bool that are connected to the seeds, for many worlds at once.

    Args:
        seeds: [N] bool, the bodies to start from.
        pairs: [P,2] the bodies that touch, in either order.
        passable: [N] bool, the bodies that the flood may enter. The ground is never one, or it
            would connect everything.
    """
    reached = seeds.copy()
    while True:
        touched = pairs[reached[pairs[:, 0]] | reached[pairs[:, 1]]].ravel()
        new = touched[passable[touched] & ~reached[touched]]
        if not len(new):
            return reached
        reached[new] = True
