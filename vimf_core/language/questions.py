"""Asks a vision-language model for JSON about a picture, whichever back end runs it."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Protocol

from ..common import Array, InputError, Progress
from ..scene.spec import parse_json

TRIES = 3
MAX_PROMPT_CHARACTERS = 4000
MAX_ANSWER_CHARACTERS = 50_000
MAX_NAME_CHARACTERS = 40
"""A prompt, an answer and a name may have at most these many characters."""
MAX_BRACES = 1000
"""An answer's JSON is looked for at no more than this many opening braces."""
NAME_SCHEMA = {"type": "string", "maxLength": MAX_NAME_CHARACTERS}


@dataclass(frozen=True, eq=False)
class Question:
    """Holds all that a back end sends.

    Attributes:
        picture: [h,w,3] uint8.
        schema: of the answer, in the subset that OpenAI's strict mode takes.
        most_tokens: room for a full answer, for a back end that no schema binds.
        refused: earlier answers, each with the message that rejected it.
    """

    instructions: str
    picture: Array
    text: str
    schema: dict[str, Any]
    most_tokens: int
    refused: tuple[tuple[str, str], ...] = ()


class Model(Protocol):
    def ask(self, question: Question, tick: Progress) -> str:
        """Returns the text of the answer. `tick` is called while waiting, and may cancel."""


def ask_with_retries[T](
    model: Model, question: Question, read: Callable[[str], T], cure: str, progress: Progress
) -> T:
    """Asks the model, and returns what `read` makes of the answer.

    An answer that `read` rejects goes back to the model with what is wrong.
    """
    question = replace(question, text=escape_tokens(question.text))
    for _ in range(TRIES):
        answer = model.ask(question, progress)
        if len(answer) > MAX_ANSWER_CHARACTERS:
            raise InputError(
                f"The VLM's answer is over the limit of {MAX_ANSWER_CHARACTERS} characters; {cure}"
            )
        answer = answer.rpartition("</think>")[2]
        try:
            return read(answer)
        except InputError as error:
            fault = " ".join(str(error).split())[:400]
        turn = answer[: 4 * question.most_tokens], f"That cannot be used. {fault} Answer again."
        question = replace(
            question, refused=(*question.refused, (escape_tokens(turn[0]), escape_tokens(turn[1])))
        )
    raise InputError(
        f"The VLM gave no usable answer in {TRIES} tries ({escape_tokens(fault)}); {cure}"
    )


def json_with(key: str, answer: str) -> Any:
    """Returns the last JSON object that has `key`.

    Models wrap theirs in fences, prose and first drafts.
    """
    found, end = "", 0
    for brace in islice(re.finditer(r'\{\s*"', answer), MAX_BRACES):
        if brace.start() >= end:
            try:
                data, end = json.JSONDecoder().raw_decode(answer, brace.start())
            except ValueError, RecursionError:
                continue
            found = answer[brace.start() : end] if key in data else found
    if not found:
        raise InputError(f'The answer holds no complete JSON object with "{key}".')
    return parse_json(found, "The answer")


def quoted(prompt: str) -> str:
    """Returns a user's words as one quotation, which they cannot end."""
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise InputError(
            f"The prompt has {len(prompt)} characters, and the limit is {MAX_PROMPT_CHARACTERS}; "
            "keep only what happens."
        )
    return json.dumps(" ".join(prompt.split()), ensure_ascii=False)


def escape_tokens(text: str) -> str:
    """Returns text that reads the same, but holds nothing that a tokenizer takes for a command.

    Chat templates mark turns and pictures as <|im_end|>, <start_of_turn> or [INST], and ComfyUI
    reads a file for `embedding:name`.
    """
    text = text.encode(errors="replace").decode().translate(str.maketrans("<>\0", "‹› "))
    return re.sub(r"\[(/?[A-Z_]+)\]", r"(\1)", text).replace("embedding:", "embedding :")


def plain_name(name: str) -> str:
    """Cleans a model's name for a thing of what is syntax in SAM3's prompt or a video model's."""
    printable = "".join(each if each.isprintable() else " " for each in name[:MAX_NAME_CHARACTERS])
    return " ".join(re.sub(r'[,:;.()\[\]{}<>|\\"_#*`]', " ", printable).split())


def object_schema(**properties: Any) -> dict[str, Any]:
    """Returns the schema of an object with exactly these keys, in this order."""
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def nullable(*schemas: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [*schemas, {"type": "null"}]}


def integer_schema(least: int, most: int) -> dict[str, Any]:
    return {"type": "integer", "minimum": least, "maximum": most}


def array_schema(items: dict[str, Any], most: int) -> dict[str, Any]:
    return {"type": "array", "items": items, "minItems": 1, "maxItems": most}
