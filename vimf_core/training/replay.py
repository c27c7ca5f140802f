"""Stores solves of the simulator, and runs them again under other weights, with gradients."""

from importlib import import_module

import numpy as np

from ..common import UP, Array
from ..geometry.camera import Camera
from ..geometry.shapes import primitive
from ..kernels import Kernels
from ..scene.scene import Body, Scene
from ..simulate.network import ROUNDS, WIDTHS
from ..simulate.system import System
from ..simulate.world import World, allocate
from .rule import rule
from .samples import RECORDS, Sample

KERNELS = Kernels(".replay_kernels", __package__)
ROOM = 64
"""The world that replays has room for this many bodies, over twice what an episode has."""
PASSES = 2
"""Training leaves out the simulator's last pass, which solves for less friction."""
RESIDUAL_WEIGHT = 0.008
"""The log residuals have this weight in the loss for each body, against the count of rounds. Tall
stacks need the most, since they sway on errors far below the tolerance."""
MAX_SLOPE = 4.0
"""The gradient of each of a contact's outputs is cut to this, since a few solves are chaotic."""
DONE = 0.5
"""In training, a solve gets no more rounds once it is within this share of the tolerance."""


class Replay:
    """Holds S solves. Layers are as in `ContactNetwork`.

    Attributes:
        chances: [S] with which they were kept.
        world: the one in which they run.
        tables: the kernels' `Tables`.
    """

    def __init__(self, samples: list[Sample]) -> None:
        self.chances = np.array([sample.chance for sample in samples])
        box = primitive("box", np.ones(3))
        bodies = tuple(Body(k + 1, box, UP * (k + 1)) for k in range(ROOM))
        self.world = world = World(System(Scene(Camera.from_lens(64, 64), bodies)), rule())
        self._tables_type = import_module(".tape_kernels", __package__).Tables
        self.tables, self._arrays = self._tables_type(), dict[str, Array]()
        self.tables.residual_weight, self.tables.max_slope = RESIDUAL_WEIGHT, MAX_SLOPE
        self.tables.passes = PASSES
        counts = np.array([[len(sample.records[name]) for name in RECORDS] for sample in samples])
        for name, count in zip(RECORDS, counts.sum(axis=0), strict=True):
            parts = [sample.records[name] for sample in samples]
            np.concatenate(parts, out=self._allocate(name, count).view(np.uint8).reshape(count, -1))
        self._allocate("starts", len(samples) + 1)[1:] = counts[:, :4].cumsum(axis=0)
        contacts, pairs = counts.max(axis=0)[:2]
        self._allocate("past_contacts", ROUNDS + 1, contacts)
        self._allocate("past_pairs", ROUNDS + 1, pairs)
        self._allocate("outcomes", ROUNDS)
        self._allocate("slopes", contacts)
        self._allocate("transposed", len(WIDTHS) - 1, WIDTHS[1])
        self._allocate("hidden_gradients", len(world["hidden_layers"]))
        self._allocate("last_gradients", len(world["last_layer"]))

    def mean_rounds(self, layers: list[Array]) -> float:
        """Returns the rounds that a solve takes, among all that the samples stand for."""
        count = len(self.chances)
        rounds = self._run(layers, np.arange(count), np.ones(count), np.zeros(count), 1)[:, 0]
        return float(np.average(rounds, weights=1 / self.chances))

    def gradients(
        self, layers: list[Array], solves: Array, warm: Array, weights: Array
    ) -> tuple[float, list[Array]]:
        """Returns the weighted soft count of rounds, and the loss's gradient in each layer.

        Args:
            solves: [B] indices.
            warm: [B] whether each starts from its first guess, and not from no impulses.
            weights: [B] in the loss.
        """
        hidden, last = self._arrays["hidden_gradients"], self._arrays["last_gradients"]
        hidden[:] = last[:] = 0
        for columns, layer in zip(self._arrays["transposed"], layers, strict=True):
            columns[: layer.shape[1]] = layer[: WIDTHS[1]].T
        count = self._run(layers, solves, warm, weights, DONE)[:, 1].sum()
        return count, [*np.split(hidden.copy(), [len(layers[0])]), last[:, : WIDTHS[-1]].copy()]

    def _run(
        self, layers: list[Array], solves: Array, warm: Array, weights: Array, done: float
    ) -> Array:
        self.world.set_layers(layers)
        counts, chosen = np.empty((len(solves), 2)), solves.astype(np.int32)
        arrays = self.world.kernel_arrays
        KERNELS.replay(arrays, self.tables, chosen, warm.astype(float), weights, done, counts)
        return counts

    def _allocate(self, name: str, *shape: int) -> Array:
        self._arrays[name] = allocate(self._tables_type, self.tables, name, shape)
        return self._arrays[name]
