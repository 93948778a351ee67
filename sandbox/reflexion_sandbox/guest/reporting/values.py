"""Bounded text for values, the same from one run to the next."""

from __future__ import annotations

import re
from collections import deque
from contextlib import suppress
from enum import Enum
from itertools import islice
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, Iterable, Mapping

from ..secrets.finder import clip as clip
from ..secrets.finder import find_secrets

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}| id='\d{6,}'")
_MAX_NAMES = 24
_SEARCHED = 4000
_MAX_SORTED = 200
_SCALARS = frozenset({int, float, complex, bool, type(None), range, slice})
_BRACKETS: dict[type, tuple[str, str]] = {
    list: ("[", "]"),
    tuple: ("(", ")"),
    set: ("{", "}"),
    frozenset: ("frozenset({", "})"),
    deque: ("deque([", "])"),
}
_HARMLESS_MODULES = frozenset({"datetime", "decimal", "fractions", "pathlib", "re", "uuid"})


def describe(value: Any, limit: int = 200, passive: bool = False) -> str:
    """A short text for a value. With `passive`, none of the project's code runs to make it."""
    try:
        return clip(stable(_text(value, limit, 3, passive)), limit)
    except Exception as error:
        if passive and isinstance(error, RecursionError):
            raise  # The test's own stack is full, and Python 3.8 aborts if that is ignored.
        return f"<{type(value).__name__}>"


def describe_names(names: Mapping[str, Any], passive: bool = False) -> dict[str, str]:
    data = (
        (name, value)
        for name, value in list(names.items())
        if isinstance(name, str) and name.isidentifier() and not name.startswith("__")
        if not issubclass(type(value), (ModuleType, FunctionType, BuiltinFunctionType))
    )
    return {name: _variable(name, value, passive) for name, value in islice(data, _MAX_NAMES)}


def _variable(name: str, value: Any, passive: bool) -> str:
    """A variable's text, followed by each secret that shortening cut from it.

    The failure's message or output may hold such a secret without its name, and it can be hidden
    there only if it is known.
    """
    text = describe(value, passive=passive)
    if " ... " not in text and " more>" not in text:
        return text
    whole = f"{name} = {describe(value, _SEARCHED, passive)}"
    secrets = dict.fromkeys(whole[start:end] for _, start, end in find_secrets(whole))
    return text + "".join(f" <secret={secret!r}>" for secret in secrets if secret not in text)


def stable(text: str) -> str:
    return _ADDRESS.sub("", text)


def _text(value: Any, room: int, depth: int, passive: bool) -> str:
    kind: Any = type(value)
    if kind in _SCALARS:
        return repr(value)
    if kind is str:
        return repr(clip(value, 2 * room))
    if kind in (bytes, bytearray):
        return repr(kind(clip(value.decode("latin-1"), 2 * room), "latin-1"))
    if kind is dict:
        pairs = (
            f"{_text(key, room, depth - 1, passive)}: {_text(item, room, depth - 1, passive)}"
            for key, item in value.items()
        )
        return "{" + _joined(pairs, len(value), room if depth > -3 else 0) + "}"
    if kind in _BRACKETS:
        if not value:
            return repr(value)
        items = (_text(item, room, depth - 1, passive) for item in value)
        if kind in (set, frozenset) and len(value) <= _MAX_SORTED:
            items = (text for text in sorted(items))  # Their order depends on the hash seed.
        opening, closing = _BRACKETS[kind]
        comma = "," if kind is tuple and len(value) == 1 else ""
        return opening + _joined(items, len(value), room if depth > -3 else 0) + comma + closing
    harmless = kind.__module__.partition(".")[0] in _HARMLESS_MODULES
    if harmless or kind in (type, FunctionType):
        return repr(value)
    if not passive and kind.__repr__ is not object.__repr__:
        return repr(value)
    return _object_text(value, room, depth, passive)


def _object_text(value: Any, room: int, depth: int, passive: bool) -> str:
    kind = type(value)
    name = kind.__name__
    if issubclass(kind, Enum):
        return f"{name}.{value._name_}"
    for base in (str, int, float, bytes):
        if issubclass(kind, base):
            return f"{name}({base.__repr__(value)})"
    if depth < 2:
        return f"<{name}>"
    # A subclass with its own way to iterate may keep its items elsewhere.
    iterate = getattr(kind, "__iter__", None)
    if issubclass(kind, dict) and not isinstance(iterate, FunctionType):
        return f"{name}({_text(dict(islice(dict.items(value), 50)), room, depth - 1, passive)})"
    for sequence in (list, tuple, set):
        if issubclass(kind, sequence) and not isinstance(iterate, FunctionType):
            items = list(islice(sequence.__iter__(value), 50))
            return f"{name}({_text(items, room, depth - 1, passive)})"
    fields = _fields(value)
    shown = (f"{key}={_text(item, room // 2, depth - 1, passive)}" for key, item in fields.items())
    return f"<{name} {_joined(shown, len(fields), room)}>" if fields else f"<{name}>"


def _fields(value: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for kind in type(value).__mro__:
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():
            if type(slot) is MemberDescriptorType:
                with suppress(AttributeError):
                    fields[name] = slot.__get__(value)
    with suppress(AttributeError):
        fields.update(islice(object.__getattribute__(value, "__dict__").items(), 50))
    return fields


def _joined(parts: Iterable[str], count: int, room: int) -> str:
    kept: list[str] = []
    if room > 0:
        for part in parts:
            kept.append(part)
            room -= len(part) + 2
            if room <= 0:
                break
    if len(kept) < count:
        kept.append(f"<{count - len(kept)} more>")
    return ", ".join(kept)
