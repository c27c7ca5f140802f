"""Advances a state by one step of the contact network."""

from dataclasses import dataclass

import numpy as np

from ..common import GRAVITY, Array, apply, dot, length
from ..geometry.connectivity import flood
from ..scene.rollout import turned
from .coupling import Coupling
from .graph import Graph, Step, build_graph, choose_edges, likely_edges, plan_step
from .neighbours import Neighbours, find_neighbours
from .network import ContactNetwork
from .system import State, System, in_world_axes

CALM_SPEED = 0.01
"""In units of sqrt(g * size). A body that stays slower for `CALM_TIME` may go to sleep."""
CALM_TIME = 4.0
"""In units of sqrt(size / g)."""
STILL_SPEED = 1e-5
"""In the units of `CALM_SPEED`. Faster motion that no contact hinders keeps a body awake."""


@dataclass(frozen=True, eq=False)
class Stepped:
    """What one step did.

    Attributes:
        seconds: [W] its length in each world.
        spin: [N,3] rad/s during it.
        pressed: [M,2] state rows of the bodies that pressed on each other.
        closing: [M] m/s at which they met.
    """

    seconds: Array
    spin: Array
    pressed: Array
    closing: Array


class Stepper:
    """Leapfrog with a step of each world's own. Gravity and rigidity are exact."""

    def __init__(self, system: System, state: State, network: ContactNetwork, sleep: bool) -> None:
        self.system, self.state, self.network, self.sleep = system, state, network, sleep
        self._calm = np.zeros(len(state.awake))
        self._touching = np.zeros((0, 2), int)
        worlds = np.arange(0, len(state.awake), system.count)
        self._stacked = (worlds[:, None, None] + system.stacked).reshape(-1, 2)
        self._held_keys = np.full(1, -1)
        self._held_forces = np.zeros((1, 6))

    def launch(self, row: int, twist: Array) -> None:
        """Gives one body a new velocity and spin [6]."""
        state = self.state
        state.twist[row], state.lag[row] = twist, 0
        state.free[row] = state.awake[row] = True
        self._calm[row] = 0

    def advance(self, at_most: Array) -> Stepped:
        """One step, in each world of at most `at_most` [W] seconds; 0 leaves a world alone."""
        system, state = self.system, self.state
        state.awake &= np.repeat(at_most > 0, system.count)
        near = self._wake_touched()
        plan = plan_step(system, state, near)
        stirring = state.awake.reshape(len(at_most), -1).any(axis=1)
        lengths = np.where(stirring, np.minimum(plan.seconds, at_most), at_most)
        step = Step(lengths, plan.impact, plan.hitting)
        seconds = np.repeat(step.seconds, system.count)
        pulled = (state.lag + seconds / 2) * state.awake

        chosen = likely_edges(system, state, near, step, pulled)
        for _ in range(2):
            edges = np.flatnonzero(chosen)
            graph = build_graph(system, state, near, step, pulled, edges)
            twist, impulse = graph.twist, np.zeros((0, 6))
            if not len(edges):
                break
            twist, impulse = self._collide(graph, near.key[edges], step, pulled)
            # The impulses may have sent a body toward something that it was not heading for.
            needed = choose_edges(
                system, state, near, step, near.closing_under(system, state, twist), 0
            )
            if not (needed & ~chosen).any():
                break
            chosen |= needed
        energy = impulse[:, 0] ** 2 * graph.softness[:, :, 0].sum(axis=1)
        pressing = (energy > 1e-8 * graph.usual_energy[:, 0]) & (impulse[:, 0] > 0)
        pressed = graph.rows[pressing]
        state.falling = state.awake.copy()
        state.falling[pressed[graph.impact_speed[pressing] == 0]] = False
        self._move(twist, seconds)
        if self.sleep:
            self._put_to_sleep(graph, impulse, seconds)
        return Stepped(step.seconds, twist[:, 3:], pressed, near.closing[edges][pressing])

    def _wake_touched(self) -> Neighbours:
        system, state = self.system, self.state
        while True:
            near = find_neighbours(system, state)
            bodies = near.rows % system.count
            ahead = near.gap - np.maximum(near.closing, 0) * system.longest_step
            touched = (ahead < system.slop[bodies[:, 0], bodies[:, 1]])[:, None]
            self._touching = near.rows[touched[:, 0]]
            # A lifted body may not quite touch its bearer, and must not hang on once that moves.
            upper, lower = self._stacked.T
            stirred = np.concatenate([self._touching.ravel(), upper[state.awake[lower]]])
            woken = stirred[state.free[stirred] & ~state.awake[stirred]]
            if not len(woken):
                state.twist[~state.awake] = 0
                return near
            state.awake[woken] = True

    def _collide(self, graph: Graph, keys: Array, step: Step, pulled: Array) -> tuple[Array, Array]:
        """The twists [N,6] after the network's impulses, and those impulses [E,6]."""
        count = self.system.count
        duration = pulled[graph.rows].max(axis=1)[:, None]
        # The network starts from the forces of the last step, so that a stack stays still.
        place = np.searchsorted(self._held_keys, keys, side="right") - 1
        known = (self._held_keys[place] == keys)[:, None]
        impulse = self.network(graph, self._held_forces[place] * known * duration)

        # A hit's impulse does not last, so worlds that are in one keep what they held before.
        lasting = ~step.impact[graph.rows[:, 0] // count]
        kept = step.impact[self._held_keys // (2 * count * len(self.system.particles.radii))]
        kept[0] = True
        keys = np.concatenate([self._held_keys[kept], keys[lasting]])
        forces = np.concatenate([self._held_forces[kept], (impulse / duration)[lasting]])
        order = np.argsort(keys)
        self._held_keys, self._held_forces = keys[order], forces[order]
        change = np.zeros_like(graph.twist)
        np.add.at(change, graph.rows, apply(graph.response, impulse).reshape(-1, 2, 6))
        return graph.twist + self._without_gain(graph, change), impulse

    def _without_gain(self, graph: Graph, change: Array) -> Array:
        """Scales a world's changes of twist [N,6] back if they would add kinetic energy."""
        count, momentum = self.system.count, apply(graph.mass, change)
        linear = dot(graph.twist, momentum).reshape(-1, count).sum(axis=1)
        square = dot(change, momentum).reshape(-1, count).sum(axis=1)
        share = np.clip(-2 * linear / np.maximum(square, 1e-300), 0, 1)
        return change * np.repeat(share, count)[:, None]

    def _move(self, twist: Array, seconds: Array) -> None:
        """Moves the bodies, keeping their angular momentum as they turn."""
        system, state = self.system, self.state
        spin = twist[:, 3:]
        momentum = apply(in_world_axes(system.inertia, state.rotation), spin)
        state.position = state.position + twist[:, :3] * seconds[:, None]
        state.rotation = turned(state.rotation, spin * seconds[:, None])
        new_spin = apply(in_world_axes(system.inverse_inertia, state.rotation), momentum)
        gain = dot(new_spin, momentum) / np.maximum(dot(spin, momentum), 1e-300)
        new_spin /= np.sqrt(np.maximum(gain, 1))[:, None]
        state.twist = np.concatenate([twist[:, :3], new_spin], axis=1)
        state.lag = seconds / 2 * state.awake

    def _put_to_sleep(self, graph: Graph, impulse: Array, seconds: Array) -> None:
        """Puts to sleep the bodies that have been slow for a while, and that their contacts hold.

        Speed alone cannot tell the solver's error from a slow glide, or from the start of a topple.
        But that error lies in the channels that press or stick, and true motion does not.
        """
        state = self.state
        calm = (self._speeds(state.twist) < CALM_SPEED) & ~state.falling
        self._calm = np.where(calm, self._calm + seconds * state.awake, 0)
        restless = self._restless()
        if (drowsy := state.awake & ~restless).any():
            locked = self.network.holding(graph, impulse, state.twist)
            unhindered = Coupling(graph).unhindered(state.twist, locked)
            self._calm[drowsy & (self._speeds(unhindered) > STILL_SPEED)] = 0
            restless = self._restless()
        state.awake = restless

    def _speeds(self, twist: Array) -> Array:
        """Returns the most [N] at which twists [N,6] move a surface, in units of sqrt(g * size)."""
        radius = np.resize(self.system.free_radius, len(twist))
        speed = length(twist[:, :3]) + length(twist[:, 3:]) * radius
        return speed / (GRAVITY * self.system.time_unit)

    def _restless(self) -> Array:
        """Returns [N] bool: the bodies that are not yet calm for long, and all they touch."""
        awake = self.state.awake
        restless = awake & (self._calm < CALM_TIME * self.system.time_unit)
        return flood(restless, self._touching, awake)
