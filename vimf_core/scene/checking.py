"""Parses and validates JSON settings, with one line that says what is wrong if that fails."""

import json
import re
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ..common import InputError
from .validation_messages import first_fault

MAX_TEXT = 10_000_000
"""JSON may have at most this many bytes or characters."""
_ANGLE = re.compile(r"([-+]?\d{1,3}(?:\.\d*|,\d\d?)?) ?(?:[°º˚]|deg|degrees?)?")


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        """Names the key that was probably meant, and reads null as "not set" and "20°" as 20."""
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; {suggest(key, list(cls.model_fields))}")
        return {
            key: _degrees(value) if key.endswith("_deg") and isinstance(value, str) else value
            for key, value in data.items()
            if value is not None
        }


def _degrees(text: str) -> float | str:
    """Reads an angle as people type it: "20°", "-5 degrees" or "12,5". Other text stays."""
    found = _ANGLE.fullmatch(text.strip().lower().replace("\N{MINUS SIGN}", "-"))
    return float(found[1].replace(",", ".")) if found else text


def suggest(word: str, choices: list[str]) -> str:
    """Returns the advice for an unknown word: the closest choice, or else all of them."""
    close = get_close_matches(word.strip().lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"


def checked[S: BaseModel](kind: type[S], data: Any, source: str) -> S:
    """Validates `data` as a `kind`, or raises an error about the first fault in `source`."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        place, message = first_fault(error.errors(), data)
        raise InputError(": ".join(filter(None, [source, place, message]))) from None


def parse_json(text: str | bytes, source: str) -> Any:
    """Parses JSON, and refuses a key that is given twice, since one of the two would be lost."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise ValueError(f"the key {key!r} is given twice; keep one")
            found[key] = value
        return found

    if len(text) > MAX_TEXT:
        raise InputError(f"{source} is over the limit of {MAX_TEXT // 10**6} MB; is it JSON?")
    if isinstance(text, str):
        text = text.removeprefix("\ufeff")  # In bytes, json skips this mark itself.
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text; save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        cure = (
            "write paths with / in place of \\"
            if "escape" in error.msg
            else "give JSON alone, with straight double quotes and no comments or trailing commas"
        )
        raise InputError(
            f"{source} is not valid JSON at line {error.lineno}, column {error.colno} "
            f"({error.msg}); {cure}."
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: {error}") from None
