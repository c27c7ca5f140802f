"""Joins the steps that each body took on its own clock into one rollout."""

import numpy as np

from ..common import Array
from ..scene.rollout import Break, Contact, Rollout
from .world import KERNELS, World

MIN_INTERVAL = 1e-7
"""Steps that start within this share of a long step of each other count as one moment."""
MAX_POSES, MIN_MOMENTS_PER_STEP = 500_000, 8
"""A rollout of more poses than the first keeps fewer moments, but this many for each long step."""


class Recorder:
    """Collects a world's segments of motion and its meetings."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._segments: list[bytes] = []
        self._meetings: list[tuple[float, int, int, float]] = []

    def copy(self) -> Recorder:
        other = Recorder(self._world)
        other._segments, other._meetings = self._segments.copy(), self._meetings.copy()
        return other

    def collect(self) -> None:
        """Takes what the kernels have recorded out of the world."""
        world, step = self._world, self._world.step
        self._segments.append(world["segments"][: step["segments"]].tobytes())
        self._meetings += world["meetings"][: step["meetings"]].tolist()
        step["segments"] = step["meetings"] = 0

    def rollout(self, settled: bool) -> Rollout:
        """Ends the world's motion now, and returns it at every moment at which a step starts."""
        world, system = self._world, self._world.system
        world.run("finish")
        self.collect()
        count = len(system.scene.bodies)
        segments = np.frombuffer(b"".join(self._segments), world["segments"].dtype)
        segments = segments[segments["body"] < count]
        times = np.unique(np.append(segments["start"], world.step["now"]))
        times = times[np.diff(times, append=np.inf) > MIN_INTERVAL * system.longest_step]
        times[0] = 0
        interval = system.longest_step / MIN_MOMENTS_PER_STEP
        if thinned := len(times) * count > MAX_POSES:
            slots = times // min(interval, times[-1] * count / MAX_POSES)
            times = np.union1d(times[np.diff(slots, prepend=-1) > 0], times[-1:])
        positions, rotations, spins, falling = self._resampled(segments, times, count)
        numbers = system.numbers
        contacts = tuple(Contact(t, numbers[a], numbers[b], v) for t, a, b, v in self._meetings)
        if thinned:
            rollout = Rollout.from_poses(system.scene, times, positions, rotations)
            spins, falling = rollout.spins, rollout.falling
        motion = times, positions, rotations, spins, falling
        return Rollout(system.scene, *motion, contacts, settled, breaks=self._breaks())

    def _breaks(self) -> dict[int, Break]:
        bodies = self._world["bodies"]
        times, points, speeds = (
            bodies[key] for key in ("broken_at", "breaking_point", "breaking_hit")
        )
        broken = np.flatnonzero(np.isfinite(times)).tolist()
        return {k: Break(float(times[k]), points[k].copy(), float(speeds[k])) for k in broken}

    def _resampled(self, segments: Array, times: Array, count: int) -> tuple[Array, ...]:
        shape, bodies = (len(times), count), self._world["bodies"][:count]
        positions, spins = np.zeros((2, *shape, 3))
        rotations, falling = np.zeros((*shape, 3, 3)), np.zeros(shape, bool)
        rows = np.searchsorted(times, np.column_stack([segments["start"], segments["end"]]))
        shared = self._world.shared("segments", segments)
        KERNELS.resample(shared, times, rows.astype(np.int32), positions, rotations, spins, falling)
        positions[-1], rotations[-1] = bodies["position"], bodies["rotation"]
        return positions, rotations, spins, falling
