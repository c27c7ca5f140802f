"""One body's motion, as every output reads it. A new kind of body only has to supply this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..common import Array
from ..geometry.posed import Mesh, Posed
from ..geometry.shapes import Shape


class Motion(Protocol):
    def at(self, times: Array) -> list[Posed]:
        """Returns the body at each of `times` [T], in simulated seconds.

        Every mesh has the faces of the body's shape. Where the body does not bend from one time
        to the next, both have the same `Mesh` object, so that a frame can be reused.
        """
        ...


@dataclass(frozen=True, eq=False)
class RigidMotion:
    """`poses` takes times [T] to the shape's centres [T,3] in metres and rotations [T,3,3]."""

    shape: Shape
    poses: Callable[[Array], tuple[Array, Array]]

    def at(self, times: Array) -> list[Posed]:
        mesh = Mesh.of(self.shape)
        return [Posed(mesh, *pose) for pose in zip(*self.poses(times), strict=True)]
