"""Defines launches, and the interface that all simulators share."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from ..common import Array, Progress
from ..scene.rollout import Rollout
from ..scene.scene import Scene

if TYPE_CHECKING:
    from .rehearsal import Rehearsal


class Launch(NamedTuple):
    """Gives `scene.bodies[body]` a `velocity` [3] (m/s) and a `spin` [3] (rad/s) at `time` (s).

    Attributes:
        driven: the body keeps that motion, whatever it touches, until its next launch.
        following: the later launches of the same drive, of which the last lets the body go.
    """

    body: int
    time: float
    velocity: Array
    spin: Array
    driven: bool = False
    following: tuple[Launch, ...] = ()

    @property
    def key(self) -> tuple[float, ...]:
        """Its values, as a tuple that can be compared."""
        later = (value for each in self.following for value in each.key)
        return self.body, self.time, *self.velocity, *self.spin, self.driven, *later


type RollOut = Callable[[Scene, Sequence[Sequence[Launch]], float, Progress], list[Rollout]]
"""This simulates a scene for some seconds, once for each list of launches."""

type Decided = Callable[[Array, Array], Array]
"""This tells, from their seconds [W] and rotations [W,K,3,3], which variants [W] may stop."""


class TryOut(Protocol):
    """Is a `RollOut` for the trials of a search, which may stop a variant early."""

    def __call__(
        self,
        scene: Scene,
        variants: Sequence[Sequence[Launch]],
        seconds: float,
        progress: Progress,
        *,
        decided: Decided | None,
        rehearsal: Rehearsal,
    ) -> list[Rollout]: ...


def in_order(launches: Sequence[Launch]) -> list[Launch]:
    """Returns launches sorted by time, with those that follow in a drive among them."""
    apart = (each for one in launches for each in (one._replace(following=()), *one.following))
    return sorted(apart, key=lambda launch: launch.time)


def due_twists(waiting: list[Launch], now: float) -> dict[int, Array]:
    """Takes what is due off a list sorted by time. Launches of one body add up to a twist [6]."""
    twists: dict[int, Array] = {}
    while waiting and waiting[0].time <= now + 1e-12:
        body, _, velocity, spin, *_ = waiting.pop(0)
        twists[body] = twists.get(body, 0) + np.concatenate([velocity, spin])
    return twists
