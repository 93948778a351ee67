"""Works out the call that started a frame: the function's name and its arguments."""

from __future__ import annotations

import inspect
import sys
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FrameType, FunctionType
from typing import Any, Iterator, NamedTuple

from .shapes import fields, is_own

_WRAPPED = ("__func__", "fget", "fset", "func", "__wrapped__")
_MOST_WRAPPERS = 4


class Callee(NamedTuple):
    form: str
    """`function`, `new`, `method`, `get` or `set`. A class method is a method of the class."""
    name: str
    """Dotted from the module for a `function`, else the attribute."""
    module: str
    function: Any


class Argument(NamedTuple):
    name: str
    value: Any
    by_keyword: bool
    is_default: bool
    is_positional: bool = False


def callee_of(frame: FrameType) -> Callee | None:
    """The function that a frame runs, or None if it has no name to be called by."""
    code, module = frame.f_code, frame.f_globals.get("__name__", "")
    if code.co_name == "__init__" and code.co_argcount:
        kind: Any = type(frame.f_locals.get(code.co_varnames[0]))
        for function in _layers(inspect.getattr_static(kind, "__init__")):
            if function.__code__ is code and is_own(kind):
                return Callee("new", kind.__qualname__, kind.__module__, function)
        return None
    found = _named(module, code)
    if found or code.co_name.startswith("<"):
        return found
    # A decorator's wrapper goes by the name of the function that it holds.
    for held in (frame.f_locals.get(name) for name in code.co_freevars):
        for function in _layers(held) if type(held) is FunctionType else ():
            found = _named(function.__globals__.get("__name__", ""), function.__code__)
            if found and found.form != "new":
                return found
    return None


def arguments_of(frame: FrameType, function: FunctionType) -> list[Argument]:
    """The arguments of a frame's call. Those with a default go by keyword, as people write them."""
    code, values = frame.f_code, frame.f_locals
    count = code.co_argcount + code.co_kwonlyargcount
    names, rest = code.co_varnames[:count], list(code.co_varnames[count:])
    extra = values[rest.pop(0)] if code.co_flags & inspect.CO_VARARGS else ()
    options = values[rest.pop(0)] if code.co_flags & inspect.CO_VARKEYWORDS else {}
    defaults: dict[str, Any] = {}
    if function.__code__ is code:
        positional = names[code.co_posonlyargcount : code.co_argcount] if not extra else ()
        defaults.update(zip(reversed(positional), reversed(function.__defaults__ or ())))
        defaults.update(function.__kwdefaults__ or {})
    named = [
        Argument(
            name,
            values[name],
            name in defaults or index >= code.co_argcount,
            name in defaults and defaults[name] is values[name],
            index < code.co_argcount,
        )
        for index, name in enumerate(names)
    ]
    return [
        *named[: code.co_argcount],
        *(Argument("value", value, False, False) for value in extra),
        *named[code.co_argcount :],
        *(Argument(name, value, True, False) for name, value in options.items()),
    ]


@lru_cache(maxsize=None)
def _named(module: str, code: CodeType) -> Callee | None:
    names = getattr(sys.modules.get(module), "__dict__", {})
    name = code.co_name
    for function in _layers(names.get(name)):
        if function.__code__ is code:
            return Callee("function", name, module, function)
    for kind in _classes(names, module):
        member = vars(kind).get(name)
        for function in _layers(member):
            if function.__code__ is not code:
                continue
            if isinstance(member, staticmethod):
                form = "function" if name != "__new__" else "method"
                dotted = f"{kind.__qualname__}.{name}" if form == "function" else name
                return Callee(form, dotted, module, function)
            if isinstance(member, property) or "property" in type(member).__name__.lower():
                return Callee("get" if code.co_argcount < 2 else "set", name, module, function)
            return Callee("new" if name == "__init__" else "method", name, module, function)
    return None


def _classes(names: Any, module: str, depth: int = 2) -> Iterator[type]:
    for value in list(names.values()):
        if issubclass(type(value), type) and value.__module__ == module:
            yield value
            yield from _classes(vars(value), module, depth - 1) if depth else ()


def _layers(value: Any, depth: int = _MOST_WRAPPERS) -> Iterator[FunctionType]:
    """The functions in a descriptor or a decorated function, outermost first."""
    if value is None or issubclass(type(value), type):
        return
    if isinstance(value, (staticmethod, classmethod, property)):
        inside = [getattr(value, name, None) for name in _WRAPPED[:3]]
    else:
        inside = [part for name, part in fields(value).items() if name in _WRAPPED]
    if type(value) is FunctionType:
        yield value
        for cell in value.__closure__ or ():
            with suppress(ValueError):
                if type(cell.cell_contents) is FunctionType:
                    inside.append(cell.cell_contents)
    for part in inside if depth else ():
        yield from _layers(part, depth - 1)
