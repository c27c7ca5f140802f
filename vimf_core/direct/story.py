"""What happens, in order, as one sentence for a video model's prompt."""

from collections.abc import Sequence

import numpy as np

from ..common import GRAVITY, length, unit
from ..geometry.camera import Camera
from ..scene.clip import Clip
from ..scene.rollout import Rollout
from .direct import Take
from .events import events, way_words
from .names import nouns, plural
from .trajectory import (
    FALLS,
    MOVES,
    ROLLS,
    SHIFTS,
    SLIDES,
    TILTS,
    TOPPLES,
    TUMBLES_DOWN,
    TURNS,
    WOBBLES,
    Event,
)

MAX_CLAUSES = 7
NUMBERS = ("", "", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
SLOW_MOTION, SLIGHTLY_SLOW, SPED_UP = 0.6, 0.95, 1.1
"""The time scales up to which, and from which, the sentence names the pace."""
SCATTERED = 0.9
"""Bodies scatter if the mean of their unit headings is shorter than this."""

PLURALS = {TOPPLES: "topple", TUMBLES_DOWN: "tumble down", FALLS: "fall"}
"""The ways in which several bodies may be said to come down together."""
TRAVELS = (ROLLS, SLIDES, MOVES)
MINOR = (SHIFTS, WOBBLES, TILTS, TURNS)


def what_happens(shown: Clip | Take) -> str:
    """Tells what a clip's frames show, or what the photo's camera sees of a whole take."""
    if isinstance(shown, Take):
        text, pace = _Story(shown.rollout, [shown.rollout.scene.camera]).text(), ""
    else:
        end, rollout = float(shown.times[-1]), shown.rollout
        # A rollout that has settled may be over before the clip is.
        cameras = shown.cameras[: 1 + int(np.searchsorted(shown.times, rollout.duration))]
        text, pace = _Story(rollout.until(end), cameras).text(), _pace(shown.time_scale)
        # A turn or a move looks natural at any pace.
        pace *= not (rollout.verdicts and all(each.push.driven for each in rollout.verdicts))
    sentence = f"{pace}{text}." if text else "nothing moves."
    return sentence[0].upper() + sentence[1:]


def _pace(time_scale: float) -> str:
    if time_scale < SLIGHTLY_SLOW:
        return "in slow motion, " if time_scale < SLOW_MOTION else "in slight slow motion, "
    return "sped up, " if time_scale > SPED_UP else ""


class _Story:
    def __init__(self, rollout: Rollout, cameras: Sequence[Camera]) -> None:
        self.scene, self.nouns = rollout.scene, nouns(rollout.scene)
        self.events, self.leaders = events(rollout, cameras)
        self.pushed = {self.scene.index(verdict.body.number) for verdict in rollout.verdicts}
        self.mentioned: dict[int, str] = {}

    def text(self) -> str:
        groups = self._grouped(self._worth_telling())[:MAX_CLAUSES]
        clauses: list[list[str]] = []
        for before, group in zip([None, *groups], groups, strict=False):
            first = group[0]
            if len(group) > 1:
                clauses.append([self._together(group)])
                continue
            single = before is not None and len(before) == 1
            same = before and single and before[0].body == first.body
            if before and single and before[0].other == first.body:
                clauses[-1][-1] += f", which {self._verb(first)}"
            elif before and same and ", which" not in clauses[-1][-1]:
                verb, last = self._verb(first), clauses[-1][-1]
                again = verb.startswith("hits ") and before[0].verb == first.verb
                clauses[-1][-1:] = [f"{last}, then {verb[5:]}"] if again else [last, verb]
            else:
                clauses.append([f"{self._name(first.body)} {self._verb(first)}"])
        parts = [_listed(clause) for clause in clauses]
        return "; then ".join(filter(None, ["; ".join(parts[:-1]), *parts[-1:]]))

    def _worth_telling(self) -> list[Event]:
        """Leaves out what a body has just been said to do, and slight motion beside any other."""
        told, last = list[Event](), dict[int, tuple[object, ...]]()
        for event in self.events:
            words = event.verb, event.other, way_words(event.way, self.scene.camera)
            overshadowed = event.body in last or (self.leaders and event.body not in self.leaders)
            slight = event.verb in MINOR and overshadowed
            if last.get(event.body) != words and not slight:
                told.append(event)
                last[event.body] = words
        return told

    def _grouped(self, told: list[Event]) -> list[list[Event]]:
        """Many that do the same are told once, without their hits on each other."""
        crowds: dict[str, dict[int, Event]] = {verb: {} for verb in (*PLURALS, MOVES)}
        for event in told:
            verb = MOVES if event.verb in TRAVELS else event.verb
            if verb in crowds and event.body not in self.pushed:
                crowds[verb].setdefault(event.body, event)
        crowds = {verb: crowd for verb, crowd in crowds.items() if len(crowd) > 1 + (verb == MOVES)}
        members = {body for crowd in crowds.values() for body in crowd}
        groups = [list(crowd.values()) for crowd in crowds.values()]
        if set(crowds) - {MOVES}:
            # Beside a collapse, what is merely shoved along is not worth a clause.
            groups = [group for group in groups if group[0].verb not in TRAVELS]
            told = [e for e in told if e.body in self.leaders or e.verb in PLURALS]
        groups += [[event] for event in told if event.body not in members]
        return sorted(groups, key=lambda group: group[0].time)

    def _together(self, group: list[Event]) -> str:
        kinds = {self.nouns[event.body][1] for event in group}
        count = NUMBERS[len(group)] if len(group) < len(NUMBERS) else "many"
        subject = f"{count} {plural(kinds.pop() if len(kinds) == 1 else 'object')}"
        if group[0].verb in TRAVELS:
            headings = unit(np.array([event.way for event in group]))
            return f"{subject} {'scatter' if length(headings.mean(axis=0)) < SCATTERED else 'move'}"
        size = min(self.scene.shapes[event.body].size.max() for event in group)
        gaps = np.diff([event.time for event in group])
        in_turn = group[0].verb == TOPPLES and gaps.min() > 0.05 * np.sqrt(size / GRAVITY)
        return f"{subject} {PLURALS[group[0].verb]}{' one after another' * bool(in_turn)}"

    def _verb(self, event: Event) -> str:
        if event.other is not None:
            return event.verb.format(self._name(event.other))
        return event.verb + way_words(event.way, self.scene.camera)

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


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
