"""Lets the trials of a search share one world, and the motion before the launch that they vary."""

from collections.abc import Callable, Sequence

from ..common import Array
from .launch import Launch
from .recorder import Recorder
from .world import World


class Rehearsal:
    """Keeps a world, and a checkpoint of it from just before the last launch of a run.

    A run that resumes from the checkpoint gives exactly what it would from the start.
    """

    def __init__(self) -> None:
        self._world: World | None = None
        self._launched: list[tuple[float, ...]] = []
        self._time = 0.0
        self._saved: tuple[dict[str, Array], Recorder] | None = None

    def world(self, make: Callable[[], World]) -> World:
        """Returns the shared world. The first call makes it."""
        self._world = self._world or make()
        return self._world

    def save(self, launched: Sequence[Launch], world: World, recorder: Recorder) -> None:
        """Makes the checkpoint of a world that has had these launches."""
        self._launched, self._time = [each.key for each in launched], float(world.step["now"])
        self._saved = world.checkpoint(), recorder.copy()

    def resume(self, launches: Sequence[Launch], seconds: float) -> tuple[int, Recorder] | None:
        """Restores the world, if a run with these launches, in order of time, would pass there.

        Returns:
            How many of the launches are done, and what has been recorded.
        """
        done = len(self._launched)
        stops_there = len(launches) > done and launches[done].time == self._time < seconds
        same = stops_there and [each.key for each in launches[:done]] == self._launched
        if not (same and self._saved and self._world):
            return None
        self._world.restore(self._saved[0])
        return done, self._saved[1].copy()
