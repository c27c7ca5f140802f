"""Rolls out scenes in which bodies come apart, and puts each one's pieces back under its name.

The motion is simulated in stretches. Each ends just before a hit that breaks a body, and the next
starts there with that body's shards in its place.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..common import Array, Progress, no_progress
from ..geometry.posed import Posed
from ..scene.pieces import PiecesMotion
from ..scene.rollout import Break, Contact, Rollout, rigid_turn
from ..scene.scene import Body, Scene
from .launch import Launch, RollOut, in_order
from .pieces import Piece, as_grains, shattered

JUST_BEFORE = 1e-7
"""A body's velocity is read over this many seconds before a stretch ends."""


def roll_out(
    run: RollOut,
    scene: Scene,
    variants: Sequence[Sequence[Launch]],
    seconds: float,
    progress: Progress = no_progress,
) -> list[Rollout]:
    """Is a `RollOut` with the simulator `run`, which knows only whole bodies."""
    if not any(body.spec.breaks or body.grains is not None for body in scene.bodies):
        return run(scene, variants, seconds, progress)
    return [_Assembly(scene).rolled_out(run, launches, seconds, progress) for launches in variants]


@dataclass
class _Stretch:
    """The rollout of what is simulated from `start` on. `owners` [N] are the scene's indices."""

    start: float
    rollout: Rollout
    owners: Array


@dataclass
class _Assembly:
    """Holds a scene's bodies as they are simulated, each either whole or in pieces."""

    scene: Scene
    stretches: list[_Stretch] = field(default_factory=list)
    parts: dict[int, list[Posed]] = field(default_factory=dict)

    def rolled_out(
        self, run: RollOut, launches: Sequence[Launch], seconds: float, progress: Progress
    ) -> Rollout:
        now, groups, launches = 0.0, [[body] for body in self.scene.bodies], in_order(launches)
        for owner, heap in enumerate(self.scene.bodies):
            if heap.grains is not None:
                groups[owner] = self._in_pieces(owner, as_grains(heap))
        breaks: dict[int, Break] = {}
        while True:
            owners = np.repeat(np.arange(len(groups)), list(map(len, groups)))
            flat = replace(self.scene, bodies=tuple(body for group in groups for body in group))
            (rollout,) = run(
                flat,
                [_with_contents(flat, _from(now, launches, owners), owners, self.scene)],
                seconds - now,
                progress,
            )
            index, hit = min(
                rollout.breaks.items(), key=lambda each: each[1].time, default=(0, None)
            )
            self.stretches.append(
                _Stretch(now, rollout.until(hit.time) if hit else rollout, owners)
            )
            if not hit:
                return replace(self._joined(), breaks=breaks)
            now += hit.time
            launched = {each.body for each in launches if each.time < now}
            groups = [[] for _ in groups]
            for k, owner in enumerate(owners):
                groups[owner].append(_continued(rollout, k, hit.time, owner in launched))
            owner = int(owners[index])
            breaks[owner] = hit._replace(time=now)
            groups[owner] = self._in_pieces(owner, shattered(groups[owner][0], hit))

    def _in_pieces(self, owner: int, pieces: list[Piece]) -> list[Body]:
        self.parts[owner] = [piece.part for piece in pieces]
        return [piece.body for piece in pieces]

    def _joined(self) -> Rollout:
        """Returns one rollout of the scene's own bodies."""
        wholes = _one_after_another(
            self.stretches, [self._as_wholes(each) for each in self.stretches]
        )
        deforming = {}
        for owner, parts in self.parts.items():
            own = [each for each in self.stretches if (each.owners == owner).sum() > 1]
            pieces = _one_after_another(
                own, [each.rollout.only(each.owners == owner) for each in own]
            )
            whole = wholes.only(np.arange(len(self.scene.bodies)) == owner)
            deforming[owner] = PiecesMotion(parts, own[0].start, whole.sample, pieces.sample)
        return replace(wholes, scene=self.scene, contacts=self._contacts(), deforming=deforming)

    def _as_wholes(self, stretch: _Stretch) -> Rollout:
        """Gives each body in pieces its centre of mass, and the rotation that fits it best."""
        flat, owners = stretch.rollout, stretch.owners
        wholes = flat.only(np.diff(owners, prepend=-1) > 0)
        for owner in np.flatnonzero(np.bincount(owners) > 1):
            places = flat.positions[:, owners == owner]
            masses = np.array(
                [
                    body.mass
                    for body, of in zip(flat.scene.bodies, owners, strict=True)
                    if of == owner
                ]
            )
            rest = np.array([part.centre for part in self.parts[owner]])
            centres = masses @ places / masses.sum()
            turns = rigid_turn(rest, places)
            fitted = Rollout.from_poses(self.scene, flat.times, centres[:, None], turns[:, None])
            wholes.positions[:, owner], wholes.rotations[:, owner] = centres, turns
            wholes.spins[:, owner], wholes.falling[:, owner] = fitted.spins[:, 0], False
        return wholes

    def _contacts(self) -> tuple[Contact, ...]:
        """Returns all contacts of whole bodies, and only the first that a body's pieces have."""
        kept, met = [], set[frozenset[int]]()
        for stretch in self.stretches:
            apart = set(self.scene.numbers[np.bincount(stretch.owners) > 1])
            for contact in stretch.rollout.contacts:
                pair = frozenset((contact.object, contact.other))
                if len(pair) == 2 and pair not in met:
                    kept.append(contact._replace(time=stretch.start + contact.time))
                    met |= {pair} if pair & apart else set()
        return tuple(kept)


def _from(now: float, launches: list[Launch], owners: Array) -> list[Launch]:
    """Returns the launches from `now` on, with drives under way, for each of a body's pieces."""
    last = {each.body: each for each in launches if each.time < now}
    later = [each for each in launches if each.time >= now]
    replaced = {each.body for each in later if each.time == now}
    going = [each for each in last.values() if each.driven and each.body not in replaced]
    return [
        each._replace(body=int(k), time=max(each.time - now, 0))
        for each in going + later
        for k in np.flatnonzero(owners == each.body)
    ]


def _with_contents(
    flat: Scene, launches: list[Launch], owners: Array, scene: Scene
) -> list[Launch]:
    """Adds launches that set a heap's grains off with their vessel, if that starts from rest."""
    added = []
    for k in (k for k, owner in enumerate(owners) if scene.bodies[owner].grains is not None):
        grain = flat.bodies[k]
        own = (each for each in launches if flat.bodies[each.body].number == grain.stands_on)
        if (first := next(own, None)) and not first.driven:
            arm = grain.position - flat.bodies[first.body].position
            added.append(
                first._replace(body=k, velocity=first.velocity + np.cross(first.spin, arm))
            )
    return launches + added


def _continued(rollout: Rollout, k: int, time: float, launched: bool) -> Body:
    """Returns a body as it is just before `time`."""
    body = rollout.scene.bodies[k]
    if time < JUST_BEFORE:
        return body
    places, turns = (
        each[:, 0] for each in rollout.sample(time - np.array([JUST_BEFORE, 0]), np.s_[k : k + 1])
    )
    velocity = (places[1] - places[0]) / JUST_BEFORE
    spin = rollout.spins[np.searchsorted(rollout.times, time - JUST_BEFORE) - 1, k]
    return replace(
        body,
        position=places[1],
        rotation=turns[1],
        velocity=velocity,
        spin=spin,
        resting=not (velocity.any() or spin.any()),
        spec=body.spec.model_copy(update={"held": body.spec.held and not launched}),
        stands_on=body.stands_on if np.array_equal(places[1], body.position) else None,
    )


def _one_after_another(stretches: Sequence[_Stretch], rollouts: Sequence[Rollout]) -> Rollout:
    """Joins a rollout for each stretch. The moment at which one ends belongs to the next."""
    ends = [-1] * (len(rollouts) - 1) + [None]
    shifted = [
        replace(each, times=each.times + stretch.start)
        for stretch, each in zip(stretches, rollouts, strict=True)
    ]
    joined = {
        key: np.concatenate(
            [getattr(each, key)[:end] for each, end in zip(shifted, ends, strict=True)]
        )
        for key in ("times", "positions", "rotations", "spins", "falling")
    }
    return replace(rollouts[-1], **joined)
