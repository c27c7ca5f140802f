"""Turns pydantic's validation errors into plain sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

MAX_QUOTED = 40
"""A message quotes at most this many characters of a wrong value."""

_KINDS = {
    "float": "a number",
    "int": "a whole number",
    "bool": "true or false",
    "string": "text in quotes",
    "tuple": "a list in [brackets]",
    "list": "a list in [brackets]",
    "dict": "an object in {braces}",
    "model": "an object in {braces}",
    "finite": "a finite number",
}
"""What is expected, by the first word of an error's type."""
_LIMITS = {
    "greater_than": "more than {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "less than {lt}",
    "less_than_equal": "at most {le}",
    "multiple_of": "a multiple of {multiple_of}",
    "literal_error": "{expected}",
}
_LENGTHS = {
    "too_short": "give at least {min_length} entries, not {actual_length}",
    "too_long": "give at most {max_length} entries, not {actual_length}",
    "string_too_long": "give at most {max_length} characters",
}


def first_fault(errors: Sequence[Mapping[str, Any]], data: Any) -> tuple[str, str]:
    """Returns where in `data` the first fault is, such as "pushes[0].speed", and what is wrong."""
    paths = [_path(error["loc"], data) for error in errors]
    # Each member of a union reports its own error. The one that got deepest was probably meant.
    path = max((each for each in paths if each[: len(paths[0])] == paths[0]), key=len)
    here = [error for error, own in zip(errors, paths, strict=True) if own == path]
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).lstrip("."), _sentence(here)


def _path(location: Sequence[int | str], data: Any) -> list[int | str]:
    """Keeps the steps that lead through `data`, and so drops the names of a union's members."""
    path = []
    for step in location:
        in_list = isinstance(data, list | tuple) and isinstance(step, int) and step < len(data)
        if in_list or (isinstance(data, dict) and step in data):
            path.append(step)
            data = data[step]
    return path


def _sentence(errors: Sequence[Mapping[str, Any]]) -> str:
    """Words the errors that one value caused."""
    first = errors[0]
    kind, given = first["type"], first["input"]
    if kind == "missing" and isinstance(last := first["loc"][-1], str):
        return f"{last!r} is missing; add it"
    if kind == "missing":
        return f"give {errors[-1]['loc'][-1] + 1} entries, not {len(given)}"
    for error in errors:
        if error["type"] in _LENGTHS:
            return _LENGTHS[error["type"]].format(**error["ctx"])
    if expected := list(dict.fromkeys(filter(None, map(_expected, errors)))):
        return f"give {' or '.join(expected)}, not {_quoted(given)}"
    return str(first["msg"]).removeprefix("Value error, ")


def _expected(error: Mapping[str, Any]) -> str | None:
    if error["type"] in _LIMITS:
        limits = {key: _plain(value) for key, value in error["ctx"].items()}
        return _LIMITS[error["type"]].format(**limits)
    return _KINDS.get(error["type"].partition("_")[0])


def _plain(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _quoted(value: object) -> str:
    if isinstance(value, dict | list | tuple):
        return "an object" if isinstance(value, dict) else "a list"
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    text = repr(value) if isinstance(value, str) else _plain(value)
    return text if len(text) <= MAX_QUOTED else f"{text[:MAX_QUOTED]}..."
