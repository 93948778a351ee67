"""Gives the project's loaded functions and constants new code, and takes it back."""

from __future__ import annotations
import __future__

import gc
import importlib
import os
import sys
import warnings
from collections import defaultdict, deque
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, Iterator, Sequence

from ..places import COPY, is_within, project_path
from ..wire.screening import Swap

_CACHED = type(lru_cache(maxsize=None)(abs))
_IMMUTABLE = (int, float, complex, str, bytes, bool, type(None), range)
_STATELESS_MODULES = ("typing", "re", "__future__", "_pytest", "decimal", "fractions", "pathlib")
_MOST_VALUES = 3000


class Unswappable(Exception):
    """Only a fresh import would show the effect of this change."""


class LiveCode:
    """The project's functions and namespaces that are in memory, by path."""

    def __init__(self) -> None:
        self.functions: dict[str, list[FunctionType]] = defaultdict(list)
        self._caches = []
        for value in gc.get_objects():
            if type(value) is FunctionType:
                path = project_path(value.__code__.co_filename)
                if path:
                    self.functions[path].append(value)
            elif type(value) is _CACHED and _is_own(getattr(value, "__wrapped__", None)):
                self._caches.append(value)
        self.namespaces = {
            path: functions[0].__globals__ for path, functions in self.functions.items()
        }
        for module in list(sys.modules.values()):
            if type(module) is ModuleType:
                path = project_path(vars(module).get("__file__") or "")
                if path:
                    self.namespaces[path] = vars(module)

    @contextmanager
    def swapped(self, swaps: Sequence[Swap]) -> Iterator[None]:
        with ExitStack() as undo:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                for swap in swaps:
                    (self._rebind if swap.constant else self._recode)(swap, undo)
            self.clear_caches()
            yield

    def clear_caches(self) -> None:
        for cache in self._caches:
            cache.cache_clear()

    def counterparts(
        self, path: str, module: CodeType, first: int, last: int
    ) -> Iterator[tuple[FunctionType, CodeType]]:
        """The live functions that start in these lines, each with its code in `module`."""
        fresh = defaultdict(list)
        for code in _nested_code(module):
            fresh[code.co_name].append(code)
        for function in self.functions.get(path, ()):
            old = function.__code__
            if first <= old.co_firstlineno <= last and fresh[old.co_name]:
                gaps = [abs(new.co_firstlineno - old.co_firstlineno) for new in fresh[old.co_name]]
                if old.co_name != "<lambda>" or gaps.count(min(gaps)) == 1:
                    yield function, fresh[old.co_name][gaps.index(min(gaps))]

    def state(self, more: Any) -> list[Any] | None:
        """All the data that the project's code can keep between calls. None if it holds objects
        whose changes cannot be seen, or too much to look through each time."""
        state: list[Any] = []
        seen = set()
        pending = [more, *self.namespaces.values()]
        while pending:
            value = pending.pop()
            kind = type(value)
            if kind in _IMMUTABLE:
                state.append(value)
            elif id(value) not in seen:
                seen.add(id(value))
                parts = _parts(value)
                if parts is None or len(state) + len(parts) > _MOST_VALUES:
                    return None
                state.append(len(parts))
                pending += parts
        return state

    def _recode(self, swap: Swap, undo: ExitStack) -> None:
        path = swap.path
        if not self.functions.get(path):
            raise Unswappable
        like = self.functions[path][0].__code__
        flags = like.co_flags & __future__.annotations.compiler_flag
        module = compile(swap.source, like.co_filename, "exec", flags, dont_inherit=True)
        pairs = list(self.counterparts(path, module, swap.first, swap.last))
        if not pairs or any(f.__code__.co_freevars != new.co_freevars for f, new in pairs):
            raise Unswappable
        for function, code in pairs:
            undo.callback(setattr, function, "__code__", function.__code__)
            function.__code__ = code

    def _rebind(self, swap: Swap, undo: ExitStack) -> None:
        """Give a constant its new value, also in the modules that have imported it by name."""
        name, home = swap.constant, self.namespaces.get(swap.path, {})
        if name not in home:
            raise Unswappable
        old = home[name]
        try:
            new = eval(swap.source, dict(home))
        except Exception as error:
            raise ValueError(name) from error
        for namespace in self.namespaces.values():
            if name in namespace and namespace[name] is old:
                undo.callback(namespace.__setitem__, name, old)
                namespace[name] = new


def import_file(path: str) -> None:
    """Load a module that the tests would import only as they run, so that it can be swapped."""
    file = os.path.join(COPY, *path.split("/"))
    stem = os.path.splitext(file)[0]
    files = (vars(m).get("__file__") for m in list(sys.modules.values()) if type(m) is ModuleType)
    namesakes = (name for name in files if name and name.endswith(os.path.basename(file)))
    if path in map(project_path, namesakes):
        return
    folders = [entry for entry in sys.path if is_within(entry, COPY) and is_within(file, entry)]
    if folders and not stem.endswith("__main__"):
        name = os.path.relpath(stem, max(folders, key=len)).replace(os.sep, ".")
        with suppress(BaseException):
            importlib.import_module(name[: -len(".__init__")] if "__init__" in name else name)


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested_code(constant)


def _is_own(value: Any) -> bool:
    return type(value) is FunctionType and bool(project_path(value.__code__.co_filename))


def _parts(value: Any) -> list[Any] | None:
    kind = type(value)
    if kind in (list, tuple, set, frozenset, deque):
        return list(value)
    if kind is dict or kind is defaultdict:
        entries = (pair for pair in value.items() if not _is_machinery(pair[0]))
        return [part for pair in entries for part in pair]
    if kind is FunctionType:
        if not _is_own(value):
            return []
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__defaults__, value.__kwdefaults__, vars(value), *cells]
    if kind in (staticmethod, classmethod):
        return [value.__func__]
    if kind in (ModuleType, BuiltinFunctionType, property, _CACHED):
        return []
    if isinstance(value, type):
        is_own = project_path(getattr(sys.modules.get(value.__module__), "__file__", None) or "")
        members = vars(value).items() if is_own else ()
        return [member for name, member in members if not _is_machinery(name) or _is_own(member)]
    return [] if kind.__module__.partition(".")[0] in _STATELESS_MODULES else None


def _is_machinery(name: Any) -> bool:
    return type(name) is str and name.startswith(("__", "@", "pytestmark", "_abc_"))
