"""The motion of a body that is made of rigid pieces: the shards of a vase, or a heap of berries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..common import Array
from ..geometry.particles import outermost
from ..geometry.posed import PROBES, Mesh, Posed, joined_meshes

type Poses = Callable[[Array], tuple[Array, Array]]
"""This takes times [T] to positions [T,N,3] in metres and rotations [T,N,3,3]."""


@dataclass(frozen=True, eq=False)
class PiecesMotion:
    """A body that moves as one until `since`, in seconds, and then piece by piece.

    Attributes:
        parts: each piece's mesh about its own centre, and that centre in the body's axes.
        whole: the body's poses, with N = 1. From `since` on they are those that fit best.
        pieces: the pieces' poses, from `since` on.
    """

    parts: Sequence[Posed]
    since: float
    whole: Poses
    pieces: Poses

    @cached_property
    def mesh(self) -> Mesh:
        meshes = joined_meshes(tuple(part.mesh for part in self.parts))
        vertices = np.vstack([part.vertices for part in self.parts]).astype(np.float32)
        probes = [
            part.mesh.probes[:1] + start
            for part, start in zip(self.parts, meshes.starts[:, 0], strict=False)
        ]
        return Mesh(
            vertices,
            meshes.faces,
            True,
            np.union1d(np.concatenate(probes), outermost(vertices, PROBES)),
        )

    def piece_poses(self, times: Array) -> tuple[Array, Array]:
        """Returns the pieces' poses at any `times`, also while they are one body."""
        (centres, rotations), (places, turns) = self.whole(times), self.pieces(times)
        held = centres + np.array([part.centre for part in self.parts]) @ rotations[:, 0].mT
        early = (times <= self.since)[:, None, None]
        return np.where(early, held, places), np.where(early[..., None], rotations, turns)

    def at(self, times: Array) -> list[Posed]:
        centres, rotations = (each[:, 0] for each in self.whole(times))
        places, turns = self.pieces(times)
        found: list[Posed] = []
        for k, time in enumerate(times):
            mesh = self.mesh
            if time > self.since:
                still = (
                    k
                    and np.array_equal(places[k], places[k - 1])
                    and np.array_equal(turns[k], turns[k - 1])
                )
                own = (places[k] - centres[k]) @ rotations[k], rotations[k].T @ turns[k]
                mesh = found[-1].mesh if still else self._scattered(*own)
            found.append(Posed(mesh, centres[k], rotations[k]))
        return found

    def _scattered(self, places: Array, turns: Array) -> Mesh:
        """Returns the mesh with its pieces at `places` [N,3] and `turns` [N,3,3] in its axes."""
        parts = tuple(map(Posed, (part.mesh for part in self.parts), places, turns, strict=True))
        return replace(self.mesh.bent(np.vstack([part.vertices for part in parts])), parts=parts)
