"""Writes live values as Python source, which any version of the project can evaluate.

An object is written as the calls that made it. Varying those gives only objects that the
project itself could have built, which varying its fields would not.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import linecache
import math
import os
import re
import sys
from binascii import b2a_base64
from collections import Counter, OrderedDict, defaultdict, deque
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from enum import Enum
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, Iterable

from ..secrets.finder import find_secrets
from .history import History
from .shapes import VALUE_MODULES, fields, is_object, text_of

_MOST_ITEMS = 40
_MOST_CHARACTERS = 2000
_LONG_RUN = 30
_MOST_BITS = 400
_LONG_NUMBER = 10**11
_MOST_DEPTH = 8
_MOST_PICKLED = 200_000
_TEMPORARY = os.environ.get("TMPDIR", "\0")
_PLAIN = (bool, type(None), range, complex, bytearray)


class Unspellable(Exception):
    """No source would give this value in another process."""


class Speller:
    def __init__(self) -> None:
        self.history = History()
        self.names: dict[str, list[str]] = {}
        """What each name in the source stands for: `["name", module, dotted name]`,
        `["pickle", data, text to show]` or `["secret", repr]`."""
        self.choices: dict[str, list[str]] = {}
        """The members of each enumeration."""
        self._aliases: dict[tuple[str, ...], str] = {}
        self._depth = 0

    def spell(self, value: Any, name: str = "value") -> str:
        """The value as source. `name`, that of its parameter or key, may mark it as a secret."""
        self._depth += 1
        try:
            if self._depth > _MOST_DEPTH:
                raise Unspellable
            return self._plain(value, name) or self._made(value) or self._pickled(value)
        finally:
            self._depth -= 1

    def name(self, module: str, dotted: str) -> str:
        if "<" in dotted:
            raise Unspellable
        first, dot, rest = dotted.partition(".")
        is_builtin = module == "builtins"
        return dotted if is_builtin else self._alias(first, "name", module, first) + dot + rest

    def _alias(self, wish: str, *meaning: str) -> str:
        if meaning not in self._aliases:
            alias = wish if wish not in self.names else f"{wish}{len(self.names)}"
            self._aliases[meaning], self.names[alias] = alias, list(meaning)
        return self._aliases[meaning]

    def _plain(self, value: Any, name: str) -> str | None:
        kind = type(value)
        if kind is int and abs(value) > _LONG_NUMBER and (short := _near_a_power(value)):
            return short
        if kind in _PLAIN or (kind is int and value.bit_length() < _MOST_BITS):
            return repr(value)
        if kind is float:
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        if kind is str and value.startswith(_TEMPORARY + os.sep) and os.path.isfile(value):
            return f"str({self._temporary_file(value)})"
        if kind in (str, bytes):
            if _is_secret(name, value[: 10 * _MOST_CHARACTERS]):
                return self._secret(value)
            text = (
                _with_short_runs(value) if kind is str and len(value) > _LONG_RUN else repr(value)
            )
            return text if len(text) <= _MOST_CHARACTERS else None
        if kind not in (list, tuple, set, frozenset, dict) or len(value) > _MOST_ITEMS:
            return None
        if kind is dict:
            pairs = (f"{self.spell(k)}: {self.spell(v, _key_name(k))}" for k, v in value.items())
            return "{" + ", ".join(pairs) + "}"
        items = [self.spell(item, name) for item in value]
        if kind is list:
            return f"[{', '.join(items)}]"
        if kind is tuple:
            return f"({', '.join(items)}{',' if len(items) == 1 else ''})"
        members = "{" + ", ".join(sorted(items)) + "}" if items else "set()"
        return members if kind is set else f"frozenset({members})"

    def _made(self, value: Any) -> str | None:
        kind: Any = type(value)
        if kind in (str, bytes, int, list, tuple, set, dict):
            return None
        if issubclass(kind, Enum) and value._name_ in kind.__members__:
            enumeration = self._class(kind)
            self.choices[enumeration] = list(kind.__members__)
            return f"{enumeration}.{value._name_}"
        if issubclass(kind, type):
            return self._class(value)
        if kind is ModuleType:
            return self._alias(value.__name__.rpartition(".")[2], "name", value.__name__, "")
        if known := self.history.recall(value, self._assignable):
            return known
        if kind is FunctionType and value.__name__ == "<lambda>":
            return _lambda(value.__code__)
        if kind in (FunctionType, BuiltinFunctionType):
            return self.name(value.__module__ or "<", value.__qualname__)
        if kind.__module__ == "unittest.mock" and hasattr(kind, "configure_mock"):
            settings = self.spell(dict(_mock_settings(value)))
            return f"{self._class(kind.__mro__[1])}(**{settings})".replace("(**{})", "()")
        if not is_object(value):
            return self._standard(value)
        return self._global(value) or self.history.find(value) or self._rebuilt(value)

    def _standard(self, value: Any) -> str | None:
        kind: Any = type(value)
        if issubclass(kind, PurePath) and str(value).startswith(_TEMPORARY + os.sep):
            return self._temporary_file(str(value))
        if issubclass(kind, PurePath):
            name = "Path" if hasattr(kind, "exists") else kind.__name__
            return f"{self.name('pathlib', name)}({self.spell(str(value))})"
        if kind in (date, datetime, time, timedelta) or kind.__module__ == "datetime":
            text = repr(value)
            if "<" in text or "zoneinfo" in text:
                return None
            return re.sub(r"datetime\.(\w+)", lambda m: self.name("datetime", m[1]), text)
        if kind.__module__ in VALUE_MODULES:
            return self._call(kind, [str(value)])
        if kind is slice:
            step = [value.step] if value.step else []
            return self._call(kind, [value.start, value.stop, *step])
        if kind in (Counter, OrderedDict, defaultdict):
            factory = [value.default_factory] if kind is defaultdict else []
            return self._call(kind, [*factory, dict(value)])
        if kind is deque:
            return self._call(kind, [list(value), *filter(None, [value.maxlen])])
        if kind.__module__ == "_io" and hasattr(kind, "getvalue") and not value.tell():
            return self._call(kind, [value.getvalue()])
        is_array = kind.__name__ == "ndarray" and value.dtype in (int, float, bool)
        if is_array and value.size <= _MOST_ITEMS:
            return f"{self.name('numpy', 'array')}({self.spell(value.tolist())})"
        if kind.__name__ == "SimpleNamespace":
            return self._call(kind, [], vars(value).items())
        return None

    def _global(self, value: Any) -> str | None:
        module = type(value).__module__
        names = vars(sys.modules[module]).items()
        return next((self.name(module, name) for name, other in names if other is value), None)

    def _rebuilt(self, value: Any) -> str | None:
        """Source for an object whose making was not seen, if its fields are its arguments."""
        kind: Any = type(value)
        state = fields(value)
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return self._call(kind, [], zip(kind._fields, value))
        if kind.__new__ is not object.__new__:
            return None
        if kind.__init__ is object.__init__:
            return self.history.adopt(value, self._call(kind, []), self._assignable)
        parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]
        state = {name.lstrip("_"): item for name, item in state.items()}
        if {parameter.name for parameter in parameters} != set(state):
            return None
        given = (p.name for p in parameters if state[p.name] is not p.default)
        return self._call(kind, [], ((name, state[name]) for name in given))

    def _assignable(self, value: Any, name: str) -> str | None:
        with suppress(Unspellable):
            return self._plain(value, name) or self._made(value)
        return None

    def _class(self, kind: type) -> str:
        module = {"_io": "io"}.get(kind.__module__, kind.__module__)
        return self.name(module, kind.__qualname__)

    def _call(self, kind: type, values: list[Any], named: Iterable[tuple[str, Any]] = ()) -> str:
        keywords = (f"{name}={self.spell(value, name)}" for name, value in named)
        return f"{self._class(kind)}({', '.join([*map(self.spell, values), *keywords])})"

    def _temporary_file(self, path: str) -> str:
        """Source that makes a test's file again, since it is gone when the call is repeated."""
        try:
            with open(path, encoding="utf-8", newline="") as file:
                text = file.read(_MOST_CHARACTERS + 1)
        except (OSError, ValueError) as error:
            raise Unspellable from error
        if len(text) > _MOST_CHARACTERS:
            raise Unspellable
        maker = self.name(f"{__package__}.replay", "temporary_file")
        return f"{maker}({os.path.basename(path)!r}, {self.spell(text)})"

    def _pickled(self, value: Any) -> str:
        import pickle  # Imported late, since most calls need no pickle.

        try:
            data = pickle.dumps(value)
        except Exception as error:
            raise Unspellable from error
        if len(data) > _MOST_PICKLED:
            raise Unspellable
        return self._alias("_value_", "pickle", b2a_base64(data).decode(), shown(value))

    def _secret(self, value: str | bytes) -> str:
        """A name that stands for a secret.

        A varied secret could no longer be hidden, so it is not varied.
        """
        return self._alias("_value_", "secret", repr(value))


def shown(value: Any) -> str:
    """The text to show for a value that has no source."""
    text = text_of(value, passive=True, limit=200)
    return text if len(text) <= 60 or not is_object(value) else f"<{type(value).__name__}>"


def _near_a_power(value: int) -> str | None:
    """A number near a power of ten in short form, such as `10**24 - 1`."""
    power = round(math.log10(abs(value)))
    rest = value - 10**power * (1 if value > 0 else -1)
    ending = f" {'+' if rest > 0 else '-'} {abs(rest)}" if 0 < abs(rest) < 10**6 else ""
    return f"{'-' if value < 0 else ''}10**{power}{ending}" if ending or not rest else None


def _with_short_runs(text: str) -> str:
    """The text's repr, with a long run of one character shortened: `'a' + '1' * 5000`."""
    run = re.search(rf"(.)\1{{{_LONG_RUN},}}", text)
    if run is None:
        return repr(text)
    parts = (repr(text[: run.start()]), f"{run[1]!r} * {len(run[0])}", repr(text[run.end() :]))
    return " + ".join(part for part in parts if part != "''")


def _lambda(code: CodeType) -> str | None:
    """A lambda's source, if it is alone on its line and needs none of the test's names."""
    line = linecache.getline(code.co_filename, code.co_firstlineno)
    if line.count("lambda") != 1 or code.co_freevars:
        return None
    rest = line[line.index("lambda") :]
    for end in reversed([found.start() for found in re.finditer(r"[,)\]}\n]", rest)]):
        with suppress(SyntaxError):
            if isinstance(tree := ast.parse(rest[:end], mode="eval").body, ast.Lambda):
                used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
                is_closed = used <= {*code.co_varnames, *vars(builtins)} and "#" not in rest[:end]
                return rest[:end] if is_closed else None
    return None


def _is_secret(name: str, value: str | bytes) -> bool:
    text = repr(value)
    sources = (
        [k for k, v in os.environ.items() if len(v) > 7 and v in text] if len(text) > 9 else []
    )
    return any(find_secrets(f"{label} = {text}") for label in (name, *sources))


def _key_name(key: Any) -> str:
    return key if type(key) is str else "value"


def _mock_settings(mock: Any, prefix: str = "", depth: int = 3) -> Iterable[tuple[str, Any]]:
    """What a test has told a mock to be, as `configure_mock` takes it."""
    state = vars(mock)
    parts = {k: v for k, v in state.items() if k[0] != "_" and k != "method_calls"}
    parts.update((k, v) for k, v in state["_mock_children"].items() if k[0] != "_")
    parts.update(return_value=state.get("_mock_return_value"))
    if state.get("_mock_side_effect") is not None:
        parts.update(side_effect=state["_mock_side_effect"])
    for name, part in parts.items():
        if type(part).__module__ != "unittest.mock":
            yield prefix + name, part
        elif depth and "_mock_children" in fields(part):
            yield from _mock_settings(part, f"{prefix}{name}.", depth - 1)
