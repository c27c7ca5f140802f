"""What happens in a take, in order, as one sentence for a video model's prompt."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..common import GRAVITY, UP, Array, length
from .direct import Take
from .names import nouns, plural
from .outcome import TIPPED, tilts

MOST_CLAUSES = 7
NUMBERS = ("", "", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
TOPPLES, MOVES = "topples", "moves"


class _Event(NamedTuple):
    """`verb` has a {} for each of `others`. Bodies go by their index."""

    time: float
    body: int
    verb: str
    others: tuple[int, ...] = ()


def what_happens(take: Take) -> str:
    """Only what starts in the photo's frame is told."""
    return _Story(take).sentence()


class _Story:
    def __init__(self, take: Take) -> None:
        self.take, self.rollout, self.scene = take, take.rollout, take.rollout.scene
        self.times, self.nouns, self.tilts = (
            self.rollout.times,
            nouns(self.scene),
            tilts(take.rollout),
        )
        self.radii = np.array([shape.radius for shape in self.scene.shapes])
        self.travel = length(self.rollout.positions - self.scene.positions) / self.radii
        camera = self.scene.camera
        self.seen = camera.contains(camera.project(self.rollout.positions)[0])
        self.pushed = {self.scene.index(push["object"]) for push in take.pushes}
        self.flying: set[int] = set()
        self.mentioned: dict[int, str] = {}

    def sentence(self) -> str:
        events = list(self._starts())
        started = {event.body for event in events}
        hits = list(self._hits())
        results = [self._result(k, k in started) for k in range(len(self.nouns))]
        events = sorted([*events, *hits, *filter(None, results)], key=lambda event: event.time)
        groups = self._grouped(events)[:MOST_CLAUSES]
        if not groups:
            return "Nothing moves."
        clauses: list[list[str]] = []
        for before, group in zip([None, *groups], groups, strict=False):
            first = group[0]
            if len(group) > 1:
                clauses.append([self._together(group)])
                continue
            same = before is not None and len(before) == 1 and before[0].body == first.body
            if not same and before is not None and before[0].others == (first.body,):
                clauses[-1][-1] += f", which {self._verb(first)}"
            elif same and ", which" not in clauses[-1][-1]:
                verb, last = self._verb(first), clauses[-1][-1]
                again = verb.startswith("hits ") and before and before[0].verb == first.verb
                clauses[-1][-1:] = [f"{last}, then {verb[5:]}"] if again else [last, verb]
            else:
                clauses.append([f"{self._name(first.body)} {self._verb(first)}"])
        text = "; ".join(map(_listed, clauses[:-1]))
        text += ("; then " if text else "") + _listed(clauses[-1])
        return f"{text[0].upper()}{text[1:]}."

    def _starts(self) -> Iterator[_Event]:
        for push in self.take.pushes:
            k = self.scene.index(push["object"])
            if push["at_s"] < self.rollout.duration:
                yield _Event(push["at_s"] - 1e-9, k, self._start(k, push))
        for k, body in enumerate(self.scene.bodies):
            alone = body.velocity.any() or (self.rollout.falling[:2, k].all() and not body.resting)
            if k not in self.pushed and alone and self.travel[:, k].max() > 0.3:
                yield _Event(-1e-9, k, self._start(k, {"at_s": 0, "velocity": body.velocity}))

    def _start(self, k: int, push: dict[str, Any]) -> str:
        step, velocity = self._step(push["at_s"]), np.array(push["velocity"], float)
        action, way = push.get("action"), self._way(velocity)
        if action == "topple":
            return f"tips over{way}" if self.tilts[:, k].max() > TIPPED / 2 else "wobbles"
        if action == "spin" or (any(push.get("spin", ())) and not velocity.any()):
            return "spins"
        if action == "throw" or velocity[1] > 0.3 * length(velocity):
            self.flying.add(k)
            return f"flies through the air{way}"
        if action == "drop" or self.rollout.falling[step : step + 2, k].all():
            self.flying.add(k)
            return "falls" if self.seen[step, k] else "drops into the frame"
        return f"{self._gait(k)}{way}"

    def _hits(self) -> Iterator[_Event]:
        """Each body's first hit by one that was already moving, and bounces off the ground."""
        struck, bounced = set[int](), set[int]()
        index = {n: k for k, n in enumerate(self.scene.numbers)}
        for contact in self.rollout.contacts:
            step, first = self._step(contact.time), index.get(contact.object)
            if first is None or not self.seen[step, first]:
                continue
            hard = contact.speed > np.sqrt(GRAVITY * self.radii[first])
            if not contact.other:
                flew = self.rollout.falling[max(step - 3, 0) : step, first].all()
                upright = self.tilts[step, first] < TIPPED or self._gait(first) == "rolls"
                if hard and flew and upright and first in self.flying - bounced:
                    rise = np.maximum.accumulate(-self.rollout.positions[step:, first, 1])
                    rise = (self.rollout.positions[step:, first, 1] + rise).max() / self.radii[
                        first
                    ]
                    bounced.add(first)
                    yield _Event(contact.time, first, "bounces" if rise > 0.5 else "lands")
                continue
            pair = [first, index[contact.other]]
            steps = np.diff(self.rollout.positions[max(step - 1, 0) : step + 1, pair], axis=0)
            hitter, hit = pair[:: -1 if len(steps) and length(steps[0]).argmax() else 1]
            if hit not in struck:
                struck |= {hitter, hit}
                down = len(steps) and -steps[0, :, 1].min() > 0.8 * length(steps[0]).max()
                yield _Event(contact.time, hitter, "lands on {}" if down else "hits {}", (hit,))

    def _result(self, k: int, started: bool) -> _Event | None:
        """How a body ends up."""
        body, way, moved = (
            self.scene.bodies[k],
            self.rollout.positions[:, k],
            self.travel[:, k] > 0.5,
        )
        if not self.seen[:, k].any() or not (moved.any() or self.tilts[-1, k] > TIPPED):
            return None
        below = way[:, 1] < min(way[0, 1], 0) - self.radii[k]
        if below.any() and not body.offset.any() and self.scene.surroundings.slabs:
            return _Event(self.times[below.argmax()], k, "falls off the edge")
        toppled = self.tilts[-1, k] > TIPPED and self._gait(k) != "rolls"
        if started:
            if not self.seen[-1, k]:
                left = len(way) - 1 - self.seen[::-1, k].argmax()
                return _Event(self.times[left], k, "leaves the frame")
            alone = (self.travel.max(axis=0) > 0.5).sum() == 1 and self.rollout.settled
            return _Event(self.times[-1], k, "comes to rest") if alone else None
        if toppled or way[-1, 1] < way[0, 1] - body.reach(-UP):
            stirs = (self.tilts[:, k] > 0.05) | moved
            return _Event(self.times[stirs.argmax()] + 1e-9, k, TOPPLES)
        return _Event(self.times[(self.travel[:, k] > 0.02).argmax()] + 1e-9, k, MOVES)

    def _grouped(self, events: list[_Event]) -> list[list[_Event]]:
        """Many that topple or scatter are told once, without their hits on each other."""
        if any(e.verb == TOPPLES and self._stacked(e.body) for e in events):
            events = [e._replace(verb=TOPPLES) if e.verb == MOVES else e for e in events]
        crowds = {verb: [e for e in events if e.verb == verb] for verb in (TOPPLES, MOVES)}
        crowds = {verb: crowd for verb, crowd in crowds.items() if len(crowd) > 1 + (verb == MOVES)}
        members = {event.body for crowd in crowds.values() for event in crowd}
        among = (e for e in events if e.others and e.others[0] in members)
        members |= {event.body for event in among if self.travel[:, event.body].max() < 0.5}
        return [
            crowds.get(event.verb, [event])
            for event in events
            if (
                event is crowds[event.verb][0]
                if event.verb in crowds
                else event.body not in members
            )
        ]

    def _together(self, group: list[_Event]) -> str:
        kinds = {self.nouns[event.body][1] for event in group}
        count = NUMBERS[len(group)] if len(group) < len(NUMBERS) else "many"
        subject = f"{count} {plural(kinds.pop() if len(kinds) == 1 else 'object')}"
        if group[0].verb == MOVES:
            return f"{subject} scatter"
        stacked = any(self._stacked(event.body) for event in group)
        return f"{subject} {'tumble down' if stacked else 'topple one after another'}"

    def _stacked(self, k: int) -> bool:
        return bool(self.scene.bodies[k].clearance > 0.3 * self.radii[k])

    def _verb(self, event: _Event) -> str:
        k = event.body
        if event.verb == MOVES:
            return self._gait(k) + self._way(
                self.rollout.positions[-1, k] - self.scene.positions[k]
            )
        return event.verb.format(*map(self._name, event.others))

    def _name(self, k: int) -> str:
        """Things that go by the same words are "a", and then "a second" and "another"."""
        if k in self.mentioned:
            return self.mentioned[k]
        words = " ".join(filter(None, self.nouns[k]))
        before = sum(self.nouns[other] == self.nouns[k] for other in self.mentioned)
        self.mentioned[k] = f"the {('', 'second ', 'next ')[min(before, 2)]}{words}"
        first = "an" if words[0].lower() in "aeiou" else "a"
        first = first if self.nouns.count(self.nouns[k]) > 1 else "the"
        return f"{(first, 'a second', 'another')[min(before, 2)]} {words}"

    def _gait(self, k: int) -> str:
        body = self.scene.bodies[k]
        lying = body.shape.kind == "cylinder" and abs(body.rotation[1, 1]) < 0.1
        round_ = body.shape.kind == "mesh" and body.shape.radius < 0.6 * body.shape.size.min()
        return "rolls" if body.shape.kind == "sphere" or lying or round_ else "slides"

    def _way(self, vector: Array) -> str:
        x, _, z = vector
        if max(abs(x), abs(z)) < 0.2 * abs(vector[1]) + 1e-12:
            return ""
        if abs(x) > 0.7 * abs(z):
            return " to the right" if x > 0 else " to the left"
        if self.scene.camera.pitch_deg > 65:
            return " down the frame" if z > 0 else " up the frame"
        return " toward the camera" if z > 0 else " away from the camera"

    def _step(self, time: float) -> int:
        return max(int(np.searchsorted(self.times, time + 1e-12)) - 1, 0)


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
