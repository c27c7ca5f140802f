"""Builds the particles and the graph that the paper's network was trained on."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ...common import Array, length
from ...geometry.shapes import Shape

SPACING = 0.05
RADIUS = 0.08
FLOOR_DISTANCE = 0.1
"""The lattice's spacing, an edge's greatest length, and the height under which a particle has an
edge to the floor are these many metres, at the network's own scale."""
STEP = 0.03
"""The network advances by this many seconds at a time."""
NODE_FEATURES, EDGE_FEATURES = 15, 23
"""A particle and an edge have these many inputs."""
LATTICE_ROUNDING = 0.9999
"""This factor on the spacing keeps a side of exactly n spacings from being rounded down."""


@dataclass(frozen=True, eq=False)
class ParticleGraph:
    """N particles and E edges. Sender N is the floor.

    Attributes:
        nodes: [N,15] kind, position and velocity less their object's mean, zeros, velocity.
        positions: [N,3] metres.
        receivers: [E].
        senders: [E].
        floor_beneath: whether the floor lies beneath each particle, and not at the origin.
    """

    nodes: Array
    positions: Array
    receivers: Array
    senders: Array
    floor_beneath: bool = False

    @classmethod
    def of(
        cls,
        positions: Array,
        velocities: Array,
        objects: Array,
        floor_beneath: bool = False,
        near: Array | None = None,
    ) -> ParticleGraph:
        """Builds the graph of particles with positions and velocities [N,3] on the objects [N].

        A caller that already has their `near_pairs` passes them as `near`.
        """
        state = np.concatenate([positions, velocities], axis=1)
        sizes = np.maximum(np.bincount(objects), 1)
        means = np.stack([np.bincount(objects, column) / sizes for column in state.T], axis=1)
        nodes = np.zeros((len(state), NODE_FEATURES), np.float32)
        nodes[:, 3:9], nodes[:, 12:] = state - means[objects], velocities
        first, second = (near_pairs(positions) if near is None else near).T
        every, low = np.arange(len(state)), np.flatnonzero(positions[:, 1] < FLOOR_DISTANCE)
        receivers = np.concatenate([first, second, every, low])
        senders = np.concatenate([second, first, every, np.full(len(low), len(state))])
        return cls(nodes, positions, receivers, senders, floor_beneath)

    @classmethod
    def join(cls, graphs: list[ParticleGraph]) -> ParticleGraph:
        """Joins separate graphs into one, with one floor."""
        ends = np.cumsum([len(graph.nodes) for graph in graphs])
        receivers, senders = [], []
        for graph, end in zip(graphs, ends, strict=True):
            count = len(graph.nodes)
            receivers.append(graph.receivers + end - count)
            senders.append(np.where(graph.senders == count, ends[-1], graph.senders + end - count))
        nodes, positions = [g.nodes for g in graphs], [g.positions for g in graphs]
        parts = [np.concatenate(part) for part in (nodes, positions, receivers, senders)]
        return cls(parts[0], parts[1], parts[2], parts[3], graphs[0].floor_beneath)

    def edge_features(self, edges: Array) -> Array:
        """Returns [E,23]: both ends' first nine inputs, their offset, its length, and a zero."""
        ends = np.concatenate([self.nodes[:, :9], np.eye(1, 9, 2, np.float32)])
        places = np.concatenate([self.positions, np.zeros((1, 3))])
        receivers, senders = self.receivers[edges], self.senders[edges]
        offset = places.take(receivers, 0) - places.take(senders, 0)
        if self.floor_beneath:
            offset[senders == len(self.nodes), ::2] = 0
        features = np.zeros((len(edges), EDGE_FEATURES), np.float32)
        features[:, :9], features[:, 9:18] = ends.take(receivers, 0), ends.take(senders, 0)
        features[:, 18:21], features[:, 21] = offset, length(offset)
        return features


def near_pairs(positions: Array) -> Array:
    """Returns each pair [P,2] of the particles [N,3] that an edge joins, once."""
    return KDTree(positions, balanced_tree=False).query_pairs(RADIUS, output_type="ndarray")


def voxel_particles(shape: Shape, scale: float = 1.0) -> Array:
    """Returns a solid lattice [P,3] in the shape's axes, for the shape scaled by `scale`."""
    counts = np.maximum(shape.size * scale / (LATTICE_ROUNDING * SPACING), 1).astype(int)
    lattice = (np.indices(tuple(counts)).reshape(3, -1).T - (counts - 1) / 2) * SPACING
    points = lattice + shape.bounds.mean(axis=0) * scale
    if shape.kind == "box":
        return points
    # The authors' voxeliser keeps every cell that the surface passes through.
    distance = shape.distance(points / scale) * scale
    return points[distance <= max(SPACING / 2, distance.min())]
