"""Explains why a number or a name fits no object.

A scene's notes record what was left out of it, so the explanation survives in a saved scene.
"""

import unicodedata
from collections.abc import Iterable, Sequence

from ..common import InputError

type Numbered = Sequence[tuple[int, str | None]]
"""These are objects' numbers, each with its name if it has one."""

_LEFT_OUT = "Left out by '{}': "
_CURES = {"drop": "take it out of 'drop'", "pick": "add it to 'pick'"}


class MissingObject(InputError):
    """Reports a reference to an object that is not there.

    Attributes:
        reference: the number or name that was given.
        explanation: why it is missing, and which objects there are.
        asker: the setting that gave it, such as "'toward'", if that is known.
    """

    def __init__(self, reference: int | str, explanation: str, asker: str = "") -> None:
        super().__init__(reference, explanation, asker)
        self.reference, self.explanation, self.asker = reference, explanation, asker

    def __str__(self) -> str:
        asked = self.asker and f", which {self.asker} asks for"
        return f"There is no object {self.reference!r}{asked}. {self.explanation}"

    def asked_by(self, asker: str) -> MissingObject:
        return MissingObject(self.reference, self.explanation, asker)


def comparable(name: str) -> str:
    """Normalises a name, so that case, spacing and the encoding of accents make no difference."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def object_label(number: int, name: str | None) -> str:
    """Returns what messages call an object."""
    return f"object {number}" + (f" ({name})" if name else "")


def empty_mask_note(number: int | str) -> str:
    return f"Mask {number} is empty or repeats others, so it was left out."


def left_out_notes(numbered: Numbered, pick: Sequence[int], drop: Sequence[int]) -> list[str]:
    """Returns the notes that list which objects `pick` and `drop` leave out."""
    left_out = {
        "drop": [each for each in numbered if each[0] in drop],
        "pick": [each for each in numbered if pick and each[0] not in (*pick, *drop)],
    }
    return [f"{_LEFT_OUT.format(key)}{_listed(own)}." for key, own in left_out.items() if own]


def missing_object(
    reference: int | str, numbered: Numbered, notes: Sequence[str], asker: str = ""
) -> MissingObject:
    """Returns the error for a reference that fits none of `numbered`."""
    word, known = comparable(str(reference)), _listed(numbered)
    if empty_mask_note(word) in notes:
        why = "Its mask is empty or repeats others, so it was left out; mend that mask, or choose"
        return MissingObject(reference, f"{why} from {known}.", asker)
    for key, cure in _CURES.items():
        if any(_is_called(label, word) for label in _left_out_by(key, notes)):
            why = f"It was left out when the photo was lifted; {cure}, or choose"
            return MissingObject(reference, f"{why} from {known}.", asker)
    return MissingObject(reference, f"Choose from {known}.", asker)


def _listed(numbered: Numbered) -> str:
    return ", ".join(object_label(*each) for each in numbered)


def _left_out_by(key: str, notes: Sequence[str]) -> Iterable[str]:
    """Returns what follows the word "object" in each label that `left_out_notes` wrote."""
    start = f"{_LEFT_OUT.format(key)}object "
    lists = (note[len(start) : -1] for note in notes if note.startswith(start))
    return (label for each in lists for label in each.split(", object "))


def _is_called(label: str, word: str) -> bool:
    number, _, name = label.partition(" (")
    return word in (number, name and comparable(name[:-1])) and bool(word)
