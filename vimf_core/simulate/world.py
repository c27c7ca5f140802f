"""Owns the memory on which the simulator's kernels work, and calls them."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from ..common import Array, Progress, length, no_progress
from ..kernels import Kernels
from ..launching import point_to
from ..lazy_imports import warp
from .colliders import MAX_POINTS, Colliders, joint_record
from .hulls import MAX_FACE_CORNERS
from .network import ContactNetwork
from .system import MAX_MASS_RATIO, System

KERNELS = Kernels(".step_kernels", __package__)
MAX_WORK = 512
"""One call of the kernel steps about this many bodies at most, so that a run can be cancelled."""
ROOM_FOR_EACH_BODY = {
    "pairs": 16,
    "pushes": 32,
    "meetings": 32,
    "manifolds": 64,
    "near": 512,
    "contacts": 512,
    "matrix": 32,
}
"""The first lengths of the arrays that may prove too short, for each body."""
GROWTH = 4
FORCES_FOR_EACH_BODY = 1024
"""The table of stored forces never grows, so that no run depends on those before it."""
STATE = ("step", "bodies", "bounds", "members", "last_pressed", "warm", "manifold_of")
"""These arrays and the manifolds in use are all that one step leaves to the next."""


class OutOfRoomError(Exception):
    """A step needs longer arrays than the world has."""


class World:
    """Holds the state of one system's bodies. `world[name]` is an array of state_kernels.Arrays."""

    def __init__(
        self,
        system: System,
        network: ContactNetwork,
        sleep: bool = False,
        progress: Progress = no_progress,
        particles_only: bool = False,
    ) -> None:
        _ = KERNELS.advance  # This starts Warp.
        self.system = system
        self._records = import_module(".state_kernels", __package__)
        self.kernel_arrays = arrays = self._records.Arrays()
        self._arrays: dict[str, Array] = {}
        masses = system.mass[system.free]
        arrays.scales_masses = bool(
            masses.max(initial=0) > MAX_MASS_RATIO * masses.min(initial=1e30)
        )
        arrays.time_unit, arrays.longest_step = system.time_unit, system.longest_step
        arrays.sleep, arrays.particles_only = sleep, particles_only
        arrays.has_trends = bool(network.trends.any())
        arrays.trends = self._records.Trends(*network.trends)
        self.set_layers(network.layers)
        self._describe_bodies(progress)
        self["materials"][:] *= network.factors
        self._room = system.count
        self._make_room()

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    @property
    def step(self) -> Any:
        """The kernels' `Step`. Its fields can be written."""
        return self["step"][0]

    def set_layers(self, layers: list[Array]) -> None:
        """Gives the perceptron layers like those of a `ContactNetwork`."""
        *hidden, last = layers
        self._allocate("hidden_layers", sum(map(len, hidden)))[:] = np.concatenate(hidden)
        self._allocate("last_layer", len(last))[:, : last.shape[1]] = last

    def used(self, name: str) -> Array:
        """Returns a copy of the part of an array that is in use."""
        return self[name][: self.step[name]].copy()

    def shared(self, name: str, array: Array) -> Any:
        """Returns Warp's view of an array whose elements are like those of `world[name]`."""
        kind = self._records.Arrays.vars[name].type
        shape = array.shape[: kind.ndim]
        return warp.array(ptr=array.ctypes.data, dtype=kind.dtype, shape=shape, device="cpu")

    def reset(self, position: Array, rotation: Array, twist: Array, awake: Array) -> None:
        """Starts at time 0 from poses, twists and `awake` flags, each [K+1,...] as in `System`."""
        bodies, system = self["bodies"], self.system
        stamp = int(self.step["stamp"])
        for name in ("bodies", "step", "manifold_of"):
            self[name].view(np.uint8).fill(0)
        self.step["stamp"] = stamp  # Every stored force is then stale.
        self["last_pressed"].fill(-np.inf)
        bodies["free"] = system.free & ~system.held
        bodies["awake"] = bodies["falling"] = awake = awake & bodies["free"]
        bodies["position"] = bodies["start_position"] = position
        bodies["rotation"] = bodies["start_rotation"] = rotation
        bodies["step_twist"] = twist * awake[:, None]
        travel = length(twist[:, :3]) * system.longest_step
        # What the photo shows on a bearer must be found from it, even across a gap.
        gaps = length(position - position[system.stands_on])
        self["bounds"][:, :3] = position
        self["bounds"][:, 3] = np.maximum(system.radius + travel, gaps * (system.stands_on >= 0))
        bodies["slot"] = bodies["seen_at"] = bodies["warm_stamp"] = -1
        bodies["stands_on"] = np.where(awake, -1, system.stands_on)
        bodies["horizon"], bodies["pace"], bodies["broken_at"] = system.longest_step, np.inf, np.inf

    def checkpoint(self) -> dict[str, Array]:
        """Returns a copy of the state between two steps."""
        used = self.step["manifolds"] + 1
        cached = {name: self[name][:used].copy() for name in ("manifolds", "anchors")}
        return cached | {name: self[name].copy() for name in STATE}

    def restore(self, checkpoint: dict[str, Array]) -> None:
        for name, array in checkpoint.items():
            self[name][: len(array)] = array

    def run(self, kernel: str, *arguments: Any) -> None:
        """Runs one of step_kernels.py. Call it within `with_room`."""
        getattr(KERNELS, kernel)(self.kernel_arrays, *arguments)
        if self.step["overflowed"]:
            raise OutOfRoomError

    def with_room[T](self, work: Callable[..., T], *arguments: Any) -> T:
        """Calls `work`, which starts by a `reset`, with longer arrays until they suffice."""
        while True:
            try:
                return work(*arguments)
            except OutOfRoomError:
                self._room *= GROWTH
                self._make_room()

    def _describe_bodies(self, progress: Progress) -> None:
        system, count = self.system, self.system.count
        self._colliders = colliders = Colliders(system, progress)
        tables = {
            "colliders": colliders.bodies,
            "particles": colliders.particles,
            "clusters": colliders.clusters,
            "faces": colliders.faces,
        }
        for name, table in tables.items():
            records = self._allocate(name, len(next(iter(table.values()))))
            for field, values in table.items():
                records[field] = values
        for name in ("sides", "hull_corners"):
            self._allocate(name, len(getattr(colliders, name)))[:] = getattr(colliders, name)
        self._allocate("materials", count, count)[:] = system.materials
        joints = self._allocate("joints", count)
        for k in system.joints:
            joints[k] = joint_record(system.bodies[k])
        self._allocate("last_pressed", count, count)
        self._allocate("manifold_of", count, count)
        self._allocate("corners", 3, 4 * MAX_FACE_CORNERS)
        self._allocate("warm", FORCES_FOR_EACH_BODY * count)
        self._allocate("step", 1)
        self._allocate("bodies", count)
        self._allocate("bounds", count)
        self._allocate("members", count)
        # A step, the launches and the end may each record one more segment for every body.
        self._allocate("segments", MAX_WORK + 3 * count, blank=False)

    def _make_room(self) -> None:
        for name, each in ROOM_FOR_EACH_BODY.items():
            self._allocate(name, each * self._room, blank=False)
        self._allocate("anchors", len(self["manifolds"]), MAX_POINTS, blank=False)

    def _allocate(self, name: str, *shape: int, blank: bool = True) -> Array:
        """Makes one of the kernels' arrays, and returns NumPy's view of it."""
        self._arrays[name] = allocate(self._records.Arrays, self.kernel_arrays, name, shape, blank)
        return self._arrays[name]


def allocate(
    kind: Any, record: Any, name: str, shape: tuple[int, ...], blank: bool = True
) -> Array:
    """Makes the array `name` of a Warp record of this `kind`. The caller must keep it alive."""
    array = (np.zeros if blank else np.empty)(shape, _numpy_type(kind.vars[name].type.dtype))
    point_to(getattr(record.__ctype__(), name), array, len(shape))
    return array


@cache
def _numpy_type(element: Any) -> Any:
    """Returns NumPy's type for one of Warp's records, vectors, matrices or numbers."""
    if hasattr(element, "numpy_dtype"):
        return np.dtype(element.numpy_dtype())
    scalar = getattr(element, "_wp_scalar_type_", element)
    return np.dtype((warp.dtype_to_numpy(scalar), getattr(element, "_shape_", ())))
