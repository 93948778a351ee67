"""Turns keys and values, as people write them, into checked settings."""

import json
import math
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import DoubtKind
from reflexion_engine.settings import Settings, setting_name
from reflexion_sandbox.project_setup import PARSERS

FIELDS = {field.name: field for field in fields(Settings)}

_BOOLEANS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)
_MAY_BE_ZERO = ("temperature", "max_cost", "mutation_seconds")


def unknown_key(key: str, source: str) -> str:
    name = setting_name(key)
    if name in ("api_key", "key") or name.endswith("_api_key"):
        return f"{source}: `{key}` is not a setting. Put the key in REFLEXION_API_KEY instead."
    from difflib import get_close_matches

    (nearest,) = get_close_matches(name, FIELDS, n=1, cutoff=0)
    return f"{source}: `{key}` is not a setting. The nearest is `{nearest}`."


def setting_value(key: str, value: object, source: str) -> Any:
    """The value in the setting's own type. Text is parsed, as variables and flags are text."""
    name = setting_name(key)
    kind: Any = FIELDS[name].type
    if isinstance(kind, UnionType):
        kind = get_args(kind)[0]
    try:
        if name in PARSERS:
            return PARSERS[name](_from_json(value))
        if get_origin(kind) is Literal:
            return _choice(value, get_args(kind))
        if name == "model_command" and isinstance(value, str):
            return _words(value, separator="")
        parsed = _PARSERS[get_origin(kind) or kind](value)
        if kind in (int, float):
            _check_range(name, parsed)
        if name == "api_base" and not re.match(r"https?://[^/\s]", parsed, re.IGNORECASE):
            raise ValueError("a URL that starts with http:// or https://")
        if name == "reject_on":
            parsed = tuple(_choice(kind, get_args(DoubtKind)) for kind in parsed)
    except ValueError as wanted:
        given = "" if name in PARSERS else f", not {value!r}"  # Those may hold a password.
        raise CannotRun(f"{source}: `{key}` must be {wanted}{given}.") from None
    return parsed


def _from_json(value: object) -> object:
    """The value parsed as JSON if it is such text, as a variable gives a list or a table."""
    with suppress(ValueError):
        return json.loads(value) if isinstance(value, str) else value
    return value


def _text(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("text")
    return value.strip()


def _boolean(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in _BOOLEANS:
        raise ValueError("true or false")
    return _BOOLEANS[word]


def _number(value: object, wanted: str = "a number") -> float:
    try:
        number = float(str(value))
    except ValueError:
        raise ValueError(wanted) from None
    if not math.isfinite(number):
        raise ValueError(wanted)
    return number


def _whole_number(value: object) -> int:
    number = _number(value, "a whole number")
    if not number.is_integer():
        raise ValueError("a whole number")
    return int(number)


def _words(value: object, separator: str = ",") -> tuple[str, ...]:
    if isinstance(value, str) and re.match(r'\s*\[\s*"', value):
        with suppress(ValueError):  # A variable may hold the list as a file would.
            value = json.loads(value)
    if isinstance(value, str):
        words = shlex.shlex(value, posix=True)
        # A backslash is part of a Windows path, not an escape.
        words.whitespace_split, words.commenters, words.escape = True, "", ""
        try:
            return tuple(word.removesuffix(separator) for word in words)
        except ValueError:
            raise ValueError("a list, or words with their quotes closed") from None
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise ValueError("a list of strings")
    return tuple(value)


def _choice(value: object, choices: tuple[str, ...]) -> str:
    word = str(value).strip().lower()
    if word not in choices:
        raise ValueError(f"one of {', '.join(choices)}")
    return word


def _check_range(name: str, number: float) -> None:
    if name.endswith(_MAY_BE_ZERO):
        if number < 0:
            raise ValueError("0 or more")
    elif number <= 0:
        raise ValueError("more than 0")


_PARSERS: dict[object, Callable[[object], Any]] = {
    str: _text,
    bool: _boolean,
    int: _whole_number,
    float: _number,
    tuple: _words,
}
