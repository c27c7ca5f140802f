"""Advances a state by one step of the contact network."""

from dataclasses import dataclass

import numpy as np

from ..common import GRAVITY, Array, dot, length, matvec
from ..geometry.connectivity import flood
from ..scene.rollout import turned
from .collision import Proximity, detect_collisions
from .contacts import Contacts, build_contacts, closing_contacts, likely_contacts
from .network import ContactNetwork
from .solver import BandedSolver
from .system import State, System, in_world_axes
from .time_step import Step, plan_step

SLEEP_SPEED = 0.01
"""A body may go to sleep once it stays slower than this, in units of sqrt(g * size)."""
SLEEP_TIME = 4.0
"""It must stay that slow for this long, in units of sqrt(size / g)."""
STILL_SPEED = 1e-5
"""Motion that no contact hinders keeps a body awake above this speed, in the same units."""


@dataclass(frozen=True, eq=False)
class StepResult:
    """Holds what one step did.

    Attributes:
        seconds: [W] its length in each world.
        spin: [N,3] rad/s during it.
        pressed: [M,2] state rows of the bodies that pressed on each other.
        closing_speed: [M] m/s at which they met.
    """

    seconds: Array
    spin: Array
    pressed: Array
    closing_speed: Array


class Stepper:
    """Integrates by leapfrog, with each world's own step. Gravity and rigidity are exact."""

    def __init__(self, system: System, state: State, network: ContactNetwork, sleep: bool) -> None:
        self.system, self.state, self.network, self.sleep = system, state, network, sleep
        self._slow_time = np.zeros(len(state.awake))
        self._touching = np.zeros((0, 2), int)
        worlds = np.arange(0, len(state.awake), system.count)
        self._stacked = (worlds[:, None, None] + system.stacked).reshape(-1, 2)
        self._warm_keys = np.full(1, -1)
        self._warm_forces = np.zeros((1, 6))

    def launch(self, row: int, twist: Array) -> None:
        """Gives one body a new velocity and spin [6]."""
        state = self.state
        state.twist[row], state.lag[row] = twist, 0
        state.free[row] = state.awake[row] = True
        self._slow_time[row] = 0

    def advance(self, at_most: Array) -> StepResult:
        """Takes one step of at most `at_most` [W] seconds in each world; 0 leaves it alone."""
        system, state = self.system, self.state
        state.awake &= np.repeat(at_most > 0, system.count)
        near = self._wake_touched()
        plan = plan_step(system, state, near)
        active = state.awake.reshape(len(at_most), -1).any(axis=1)
        lengths = np.where(active, np.minimum(plan.seconds, at_most), at_most)
        step = Step(lengths, plan.impact, plan.impacting)
        seconds = np.repeat(step.seconds, system.count)
        gravity_time = (state.lag + seconds / 2) * state.awake

        chosen = likely_contacts(system, state, near, step, gravity_time)
        for _ in range(2):
            selected = np.flatnonzero(chosen)
            contacts = build_contacts(system, state, near, step, gravity_time, selected)
            twist, impulse = contacts.twist, np.zeros((0, 6))
            if not len(selected):
                break
            twist, impulse = self._solve(contacts, near.key[selected], step, gravity_time)
            # The impulses may have sent a body toward something that it was not heading for.
            needed = closing_contacts(
                system, state, near, step, near.closing_speed_at(system, state, twist), 0
            )
            if not (needed & ~chosen).any():
                break
            chosen |= needed
        energy = impulse[:, 0] ** 2 * contacts.inverse_mass[:, :, 0].sum(axis=1)
        pressing = (energy > 1e-8 * contacts.reference_energy[:, 0]) & (impulse[:, 0] > 0)
        pressed = contacts.rows[pressing]
        state.falling = state.awake.copy()
        state.falling[pressed[contacts.impact_speed[pressing] == 0]] = False
        self._move(twist, seconds)
        if self.sleep:
            self._put_to_sleep(contacts, impulse, seconds)
        return StepResult(
            step.seconds, twist[:, 3:], pressed, near.closing_speed[selected][pressing]
        )

    def _wake_touched(self) -> Proximity:
        system, state = self.system, self.state
        while True:
            near = detect_collisions(system, state)
            bodies = near.rows % system.count
            ahead = near.gap - np.maximum(near.closing_speed, 0) * system.longest_step
            touched = (ahead < system.slop[bodies[:, 0], bodies[:, 1]])[:, None]
            self._touching = near.rows[touched[:, 0]]
            # A lifted body may not quite touch its bearer, and must not hang on once that moves.
            upper, lower = self._stacked.T
            disturbed = np.concatenate([self._touching.ravel(), upper[state.awake[lower]]])
            woken = disturbed[state.free[disturbed] & ~state.awake[disturbed]]
            if not len(woken):
                state.twist[~state.awake] = 0
                return near
            state.awake[woken] = True

    def _solve(
        self, contacts: Contacts, keys: Array, step: Step, gravity_time: Array
    ) -> tuple[Array, Array]:
        """Returns the twists [N,6] after the network's impulses, and those impulses [E,6]."""
        count = self.system.count
        duration = gravity_time[contacts.rows].max(axis=1)[:, None]
        # The network starts from the forces of the last step, so that a stack stays still.
        place = np.searchsorted(self._warm_keys, keys, side="right") - 1
        known = (self._warm_keys[place] == keys)[:, None]
        impulse = self.network(contacts, self._warm_forces[place] * known * duration)

        # An impact's impulse does not last, so worlds in an impact keep their earlier forces.
        lasting = ~step.impact[contacts.rows[:, 0] // count]
        kept = step.impact[self._warm_keys // (2 * count * len(self.system.particles.radii))]
        kept[0] = True
        keys = np.concatenate([self._warm_keys[kept], keys[lasting]])
        forces = np.concatenate([self._warm_forces[kept], (impulse / duration)[lasting]])
        order = np.argsort(keys)
        self._warm_keys, self._warm_forces = keys[order], forces[order]
        change = np.zeros_like(contacts.twist)
        np.add.at(change, contacts.rows, matvec(contacts.response, impulse).reshape(-1, 2, 6))
        return contacts.twist + self._limit_energy(contacts, change), impulse

    def _limit_energy(self, contacts: Contacts, change: Array) -> Array:
        """Scales a world's changes of twist [N,6] back if they would add kinetic energy."""
        count, momentum = self.system.count, matvec(contacts.mass, change)
        linear = dot(contacts.twist, momentum).reshape(-1, count).sum(axis=1)
        square = dot(change, momentum).reshape(-1, count).sum(axis=1)
        share = np.clip(-2 * linear / np.maximum(square, 1e-300), 0, 1)
        return change * np.repeat(share, count)[:, None]

    def _move(self, twist: Array, seconds: Array) -> None:
        """Moves the bodies, keeping their angular momentum as they turn."""
        system, state = self.system, self.state
        spin = twist[:, 3:]
        momentum = matvec(in_world_axes(system.inertia, state.rotation), spin)
        state.position = state.position + twist[:, :3] * seconds[:, None]
        state.rotation = turned(state.rotation, spin * seconds[:, None])
        new_spin = matvec(in_world_axes(system.inverse_inertia, state.rotation), momentum)
        gain = dot(new_spin, momentum) / np.maximum(dot(spin, momentum), 1e-300)
        new_spin /= np.sqrt(np.maximum(gain, 1))[:, None]
        state.twist = np.concatenate([twist[:, :3], new_spin], axis=1)
        state.lag = seconds / 2 * state.awake

    def _put_to_sleep(self, contacts: Contacts, impulse: Array, seconds: Array) -> None:
        """Puts to sleep the bodies that have been slow for a while, and that their contacts hold.

        Speed alone cannot tell the solver's error from a slow glide, or from the start of a topple.
        But that error lies in the channels that press or stick, and true motion does not.
        """
        state = self.state
        slow = (self._speeds(state.twist) < SLEEP_SPEED) & ~state.falling
        self._slow_time = np.where(slow, self._slow_time + seconds * state.awake, 0)
        restless = self._restless()
        if (may_sleep := state.awake & ~restless).any():
            locked = self.network.locked_channels(contacts, impulse, state.twist)
            unconstrained_part = BandedSolver(contacts).unconstrained_part(state.twist, locked)
            self._slow_time[may_sleep & (self._speeds(unconstrained_part) > STILL_SPEED)] = 0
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
        restless = awake & (self._slow_time < SLEEP_TIME * self.system.time_unit)
        return flood(restless, self._touching, awake)
