"""Asks a vision-language model what can move in a photo, and writes that as a prompt for SAM3."""

from collections import Counter

import numpy as np
from PIL import Image
from pydantic import Field

from ..common import Array, InputError, Progress, no_progress
from ..geometry.camera import fitted_size
from ..lift.preview import LONG_SIDE
from ..scene.spec import MAX_OBJECTS, Spec, checked
from .questions import (
    NAME_SCHEMA,
    Model,
    Question,
    array_schema,
    ask_with_retries,
    integer_schema,
    json_with,
    object_schema,
    plain_name,
    quoted,
)

MAX_KINDS = 8
MAX_OF_A_KIND = MAX_OBJECTS // MAX_KINDS

INSTRUCTIONS = f"""\
You choose the objects of a photo for a rigid-body simulation: the loose, solid things in the \
foreground that could be pushed, knocked over or dropped. Leave out what they stand on, walls, the \
background, people, liquids, cloth, shadows and reflections.
Answer with one JSON object and nothing else, in this form:
{{"objects": [{{"noun": ..., "count": ...}}, ...]}}
- noun: the kind of thing, as an everyday singular English noun without its colour. List each kind \
once, the most prominent first, and at most {MAX_KINDS} kinds.
- count: how many of that kind the photo shows, from 1 to {MAX_OF_A_KIND}."""

SCHEMA = object_schema(
    objects=array_schema(
        object_schema(noun=NAME_SCHEMA, count=integer_schema(1, MAX_OF_A_KIND)), MAX_KINDS
    )
)
ANSWER_TOKENS = 300
"""A full answer fits in this many tokens."""


class _Kind(Spec):
    noun: str
    count: int = Field(default=1, ge=1, le=MAX_OF_A_KIND)


class _Answer(Spec):
    objects: tuple[_Kind, ...] = Field(default=(), max_length=MAX_KINDS)


def movable_nouns(photo: Array, hint: str, model: Model, progress: Progress = no_progress) -> str:
    """Returns a prompt for SAM3, such as "ball, block:4", for a photo [H,W,3] uint8.

    It includes whatever `hint` mentions.
    """
    text = "Which loose objects does this photo show?"
    if hint.strip():
        text += f" Include each one that this mentions: {quoted(hint)}"
    size = fitted_size(photo.shape[1], photo.shape[0], LONG_SIDE)
    picture = np.asarray(Image.fromarray(photo).resize(size, reducing_gap=2))
    cure = 'choose a stronger model, or type the prompt for SAM3 yourself, as in "ball, block:4".'
    return ask_with_retries(
        model, Question(INSTRUCTIONS, picture, text, SCHEMA, ANSWER_TOKENS), _nouns, cure, progress
    )


def _nouns(text: str) -> str:
    counts: Counter[str] = Counter()
    for kind in checked(_Answer, json_with("objects", text), "The answer").objects:
        noun = plain_name(kind.noun).lower()
        if not any(map(str.isalpha, noun)):
            raise InputError(f"{kind.noun[:40]!r} is no noun.")
        counts[noun] = min(counts[noun] + kind.count, MAX_OF_A_KIND)
    if not counts:
        raise InputError("The answer names no object.")
    # Core leaves the ":1" of a lone noun in the text that SAM3 reads.
    return ", ".join(noun if count == 1 else f"{noun}:{count}" for noun, count in counts.items())
