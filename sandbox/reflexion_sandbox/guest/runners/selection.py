"""Selects and orders tests by node ids that start at the project's root, for any runner."""

from __future__ import annotations

import os
from collections import Counter
from functools import lru_cache
from typing import Iterable, Iterator, Sequence, TypeVar

from ..places import COPY, is_within

_Test = TypeVar("_Test")
NUMBERED_FUNCTIONS: set[str] = set()
"""The test functions whose cases are named by position, since their own ids do not last."""


def numbered(identifier: str, seen: Counter[str]) -> str:
    """The id, made unique. Tests that share an id are numbered as cases of the first."""
    seen[identifier] += 1
    return identifier if seen[identifier] == 1 else f"{identifier}[#{seen[identifier]}]"


@lru_cache(maxsize=None)
def relative(path: str) -> str:
    return os.path.relpath(path, COPY).replace(os.sep, "/")


def selectors(identifier: str) -> Iterator[str]:
    """Every entry that selects this node: itself, its function, classes, file and folders."""
    yield identifier
    path, _, name = identifier.partition("::")
    names = name.partition("[")[0].split("::") if name else []
    for count in range(len(names), 0, -1):
        yield "::".join([path, *names[:count]])
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield "."


class Choice:
    """The tests that a job asks for, and those that it wants first."""

    def __init__(
        self, tests: Sequence[str], first: Sequence[str] = (), only: Sequence[str] = ()
    ) -> None:
        self._only = {entry: rank for rank, entry in reversed(list(enumerate(only)))}
        self._on_the_way = {each for entry in only for each in selectors(entry)}
        # The root's conftest.py stands for the suite, which `testpaths` may narrow.
        if "conftest.py" in tests:
            tests, first = (), (*first, *tests)
        first = [entry for entry in first if entry != "conftest.py"]
        self._given = {entry: _normal(entry) for entry in (*first, *tests)}
        self._tests = dict.fromkeys(self._given[entry] for entry in tests)
        self._first = [self._given[entry] for entry in first]
        self._names = {entry for entry in self._given.values() if "::" in entry}
        self._matched: set[str] = set()

    def paths(self, everything: bool = False) -> list[str]:
        """The files and folders of `tests`.

        `everything` adds those of `first`, and nested paths.
        """
        if everything:
            return _existing([*self._first, *self._tests])
        paths = _existing(self._tests)
        if self._tests and not paths:
            paths = _existing(self._first)
        folders = [path for path in paths if os.path.isdir(path)]
        return [p for p in paths if not any(p != f and is_within(p, f) for f in folders)]

    @property
    def is_empty(self) -> bool:
        return bool(self._tests) and not self.paths()

    def may_hold_tests(self, path: str) -> bool:
        """Whether `only` lets this file or folder be collected."""
        is_package = os.path.basename(path) == "__init__.py"
        return not self._only or is_package or relative(path) in self._on_the_way

    def is_named(self, identifier: str) -> bool:
        return identifier in self._given or identifier.partition("[")[0] in self._given

    def names_test(self, identifier: str) -> bool:
        """Whether a test, its function or its class is asked for by name."""
        return bool(self._names) and not self._names.isdisjoint(selectors(identifier))

    def wants(self, identifier: str, is_in_suite: bool = True) -> bool:
        """Whether `tests` selects a test.

        `is_in_suite` says that a run of the whole suite would.
        """
        if not self._tests:
            return is_in_suite
        return any(entry in self._tests for entry in selectors(identifier))

    def chosen(self, found: Iterable[tuple[str, _Test, bool]]) -> list[_Test]:
        """The tests to run, in order.

        `found` holds each id, its test, and whether the suite has it.
        """
        ranks = {entry: rank for rank, entry in reversed(list(enumerate(self._first)))}
        chosen: dict[str, tuple[int, _Test]] = {}
        for identifier, test, is_in_suite in found:
            entries = list(selectors(identifier))
            rank = min((ranks[entry] for entry in entries if entry in ranks), default=None)
            if self._only:
                rank = min((self._only[e] for e in entries if e in self._only), default=None)
                if rank is not None and is_in_suite:
                    chosen.setdefault(identifier, (rank, test))
            elif rank is not None or self.wants(identifier, is_in_suite):
                self._matched.update(entry for entry in entries if entry in self._tests)
                chosen.setdefault(identifier, (len(self._first) if rank is None else rank, test))
        return [test for _, test in sorted(chosen.values(), key=lambda pair: pair[0])]

    def unmatched(self, broken: Iterable[str]) -> list[str]:
        """The entries that select nothing, not even a node that is `broken` or skipped whole."""
        broken = {_normal(entry) for entry in broken}
        reached = self._matched.union(*(selectors(entry) for entry in broken))
        return [
            given
            for given, entry in self._given.items()
            if entry in self._tests and entry not in reached and broken.isdisjoint(selectors(entry))
        ]


def _normal(entry: str) -> str:
    """The entry with its path from the root. A conftest.py stands for the tests that it serves."""
    path, separator, name = entry.partition("::")
    path = relative(os.path.join(COPY, path))
    if not name and path.rpartition("/")[2] == "conftest.py":
        return path.rpartition("/")[0] or "."
    return path + separator + name


def absolute(entry: str) -> str:
    return os.path.normpath(os.path.join(COPY, entry.partition("::")[0]))


def _existing(entries: Iterable[str]) -> list[str]:
    paths = dict.fromkeys(absolute(entry) for entry in entries)
    return [path for path in paths if is_within(path, COPY) and os.path.exists(path)]
