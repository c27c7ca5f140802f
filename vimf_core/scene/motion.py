"""One body's motion, as every output reads it. A new kind of body only has to supply this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..common import Array
from ..geometry.posed import Mesh, Posed


class Motion(Protocol):
    @property
    def mesh(self) -> Mesh:
        """The body's surface at rest, as the photo shows it."""
        ...

    def at(self, times: Array) -> list[Posed]:
        """Returns the body at each of `times` [T], in simulated seconds.

        Every mesh has the faces of `mesh`. Where the body does not bend from one time to the
        next, both have the same `Mesh` object, so that a frame can be reused.
        """
        ...


@dataclass(frozen=True, eq=False)
class RigidMotion:
    """`poses` takes times [T] to the mesh's centres [T,3] in metres and rotations [T,3,3]."""

    mesh: Mesh
    poses: Callable[[Array], tuple[Array, Array]]

    def at(self, times: Array) -> list[Posed]:
        return [Posed(self.mesh, *pose) for pose in zip(*self.poses(times), strict=True)]
