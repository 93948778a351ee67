"""What a value consists of, for telling whether two are the same."""

from __future__ import annotations

import os
import random
import re
import sys
from collections import deque
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from itertools import islice
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any
from zlib import crc32

from ..places import project_path
from ..reporting.values import describe, stable
from ..wire.behaviour import Result

SCALARS = frozenset({int, float, complex, bool, str, bytes, type(None)})
VALUE_MODULES = frozenset({"datetime", "decimal", "fractions", "pathlib", "uuid", "ipaddress"})
_MOST_PARTS = 250
_MOST_DEPTH = 8
_MOST_MEMBERS = 24
_TEXT_LIMIT = 1000
_INSTALLED = re.compile(r"\b(?:site|dist)-packages\b")


@lru_cache(maxsize=None)
def is_own(kind: type) -> bool:
    """Whether the project, or one of its tests, defines the class."""
    module = sys.modules.get(getattr(kind, "__module__", ""))
    return bool(project_path(getattr(module, "__file__", None) or ""))


def is_object(value: Any) -> bool:
    """Whether the value is an instance of a project's class, and so may have a state."""
    kind: Any = type(value)
    return kind not in SCALARS and not issubclass(kind, (type, Enum)) and is_own(kind)


@lru_cache(maxsize=None)
def is_foreign(kind: type) -> bool:
    """Whether a library keeps its own state in the class: it is a library's, or built on one."""
    files = (getattr(sys.modules.get(base.__module__), "__file__", "") for base in kind.__mro__)
    return not is_own(kind) or any(_INSTALLED.search(file or "") for file in files)


def fields(value: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    kind: Any = type(value)
    for name, slot in _slots(kind):
        with suppress(AttributeError):
            found[name] = slot.__get__(value)
    with suppress(AttributeError):
        found.update(object.__getattribute__(value, "__dict__"))
    return found


@lru_cache(maxsize=None)
def _slots(kind: type) -> list[tuple[str, Any]]:
    members = (pair for k in kind.__mro__ if "__slots__" in vars(k) for pair in vars(k).items())
    return [(name, slot) for name, slot in members if type(slot) is MemberDescriptorType]


def digest(value: Any, holder: Any = None) -> int:
    """A checksum that is the same for values that a person would call equal.

    It ignores the order of a set or a dict, the last digits of a float, addresses in memory, and
    references back to `holder`.
    """
    shape = _shape(value, _MOST_DEPTH, [_MOST_PARTS], {id(holder)} - {id(value)})
    return crc32(shape.encode("utf-8", "replace"))


def seed_chance(seed: int) -> None:
    """Seed every source of randomness, so that two versions differ only where their code does."""
    random.seed(seed)
    source = random.Random(seed)
    os.urandom = vars(random)["_urandom"] = lambda size, /: bytes(
        source.getrandbits(8) for _ in range(size)
    )


def parts_of(result: Any, passive: bool = False) -> dict[str, tuple[int, str]]:
    """A digest and a text for a result (""), and for each of its members (".total")."""
    parts = [("", result), *islice(_members(result).items(), _MOST_MEMBERS)]
    return {label: (digest(part, result), text_of(part, passive)) for label, part in parts}


def text_of(value: Any, passive: bool = False, limit: int = _TEXT_LIMIT) -> str:
    """What to show for a value. One that would show a library's internals is only named."""
    if _shows_internals(value, passive, depth=2):
        return f"<{type(value).__name__}>"
    return describe(value, limit, passive)


def _shows_internals(value: Any, passive: bool, depth: int) -> bool:
    """Whether the value's text would list the private fields of a library's object."""
    kind: Any = type(value)
    if kind in (list, tuple, set, dict):
        inside = list(islice(value.values() if kind is dict else value, _MOST_MEMBERS))
    elif _base_of(kind) is not object or (not passive and kind.__repr__ is not object.__repr__):
        return False
    else:
        named = fields(value)
        if is_foreign(kind) and any(name.startswith("_") for name in named):
            return True
        inside = list(named.values())
    return depth > 1 and any(_shows_internals(part, passive, depth - 1) for part in inside)


def _members(value: Any) -> dict[str, Any]:
    """The public parts of a result, which may be the same in every run when the whole is not."""
    if type(value) is dict:
        return {f"[{key!r}]": part for key, part in value.items() if type(key) is str}
    if type(value) in (list, tuple) and value and is_object(value[0]):
        items = ((f"[{index}]", _members(item)) for index, item in enumerate(value[:3]))
        return {at + label: part for at, members in items for label, part in members.items()}
    named = fields(value) if is_object(value) else {}
    return {f".{name}": part for name, part in named.items() if name[0] != "_"}


def raised(error: BaseException) -> Result:
    name = type(error).__name__
    arguments = error.args if len(error.args) != 1 else error.args[0]
    if isinstance(error, (SyntaxError, ImportError)) and error.msg:
        arguments = str(error.msg).partition(" (")[0]  # What follows is a path in the sandbox.
    text = describe(arguments, 300)
    text = f"{name}{text}" if type(arguments) is tuple and text[0] == "(" else f"{name}({text})"
    return Result({"": (digest(text), text)}, raised=name)


def _shape(value: Any, depth: int, room: list[int], open_ids: set[int]) -> str:
    kind: Any = type(value)
    room[0] -= 1
    if kind is int or kind is float:
        return hex(int(value)) if kind is int or value.is_integer() else f"{value:.12g}"
    if kind in SCALARS:
        return repr(value)
    base = _base_of(kind)
    if base is type:
        return str(value.__name__)
    if base is Enum:
        return f"{kind.__name__}.{value._name_}"
    if base is range:
        return stable(repr(value))
    if base is object and depth > _MOST_DEPTH - 3 and not is_own(kind):
        with suppress(Exception):  # A library's object, such as an array, is known by its text.
            return stable(repr(value))
    if depth == 0 or room[0] < 0 or id(value) in open_ids:
        return str(kind.__name__)
    open_ids.add(id(value))
    inner = (depth - 1, room, open_ids)
    parts = []
    if base is dict:
        pairs = islice(dict.items(value), room[0])
        parts = sorted([f"{_shape(k, *inner)}:{_shape(v, *inner)}" for k, v in pairs])
    elif base in SCALARS:
        parts = [base.__repr__(value)]
    elif base is not object:
        parts = [_shape(item, *inner) for item in islice(base.__iter__(value), room[0])]
        parts = sorted(parts) if base in (set, frozenset) else parts
    if hasattr(base, "__len__"):
        parts.append(str(base.__len__(value)))
    if is_own(kind):
        parts += sorted([f"{name}={_shape(v, *inner)}" for name, v in fields(value).items()])
    open_ids.remove(id(value))
    return f"{kind.__name__}({','.join(parts)})"


@lru_cache(maxsize=None)
def _base_of(kind: type) -> Any:
    """The built-in type as which to read a class's values.

    `type` stands for everything that is known by its name, and `range` for everything that its repr
    shows in full.
    """
    if issubclass(kind, (type, ModuleType, FunctionType)):
        return type
    module = str(kind.__module__).partition(".")[0]
    if kind in (range, slice, bytearray) or module in VALUE_MODULES or module == "re":
        return range
    bases = (Enum, dict, list, tuple, deque, set, frozenset, str, bytes, int, float, object)
    return next(base for base in bases if issubclass(kind, base))
