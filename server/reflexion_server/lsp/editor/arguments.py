"""The one object that each command takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams


def _is_text(value: object) -> bool:
    return isinstance(value, str)


_FIELDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "id": ("a string", _is_text),
    "uri": ("a string", _is_text),
    "name": ("a string", _is_text),
    "hint": ("a string", _is_text),
    "traceback": ("a string", _is_text),
    "right": ("a string", _is_text),
    "keep": ("true or false", lambda value: type(value) is bool),
    "base": ("a string", _is_text),
    "line": ("a whole number from 0", lambda value: type(value) is int and value >= 0),
    "wrong": ("a whole number from 1", lambda value: type(value) is int and value >= 1),
    "tests": ("a list of strings", lambda value: type(value) is list and all(map(_is_text, value))),
}


@dataclass(frozen=True)
class Argument:
    id: str | None = None
    uri: str | None = None
    name: str = ""
    hint: str = ""
    line: int | None = None
    tests: tuple[str, ...] | None = None
    token: types.ProgressToken | None = None
    """The progress token, if the request brought one."""
    wrong: int | None = None
    right: str = ""
    keep: bool = False
    traceback: str | None = None
    base: str | None = None

    @classmethod
    def parse(cls, params: types.ExecuteCommandParams) -> "Argument":
        """The command's argument, checked here since pygls reads `null` as the string "None"."""
        # Lua cannot tell an empty object from an empty list.
        given = (params.arguments[0] if params.arguments else None) or {}
        if not isinstance(given, dict):
            raise JsonRpcInvalidParams("The command takes one object.")
        values = {key: given[key] for key in _FIELDS if given.get(key) is not None}
        for key, value in values.items():
            expected, is_valid = _FIELDS[key]
            if not is_valid(value):
                raise JsonRpcInvalidParams(f"`{key}` must be {expected}.")
        if "tests" in values:
            values["tests"] = tuple(values["tests"])
        return cls(**values, token=params.work_done_token)
