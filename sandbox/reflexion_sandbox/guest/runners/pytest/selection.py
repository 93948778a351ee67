"""Makes pytest collect the tests that a job asks for.

pytest is given only files and folders. Its parser for node ids trips over some parameter ids,
and one id that matches nothing would end the whole run.
"""

from __future__ import annotations

import os
from collections import Counter
from fnmatch import fnmatch
from typing import Any, Iterator, Sequence

import pytest

from ...places import SUITE, is_within
from ..selection import NUMBERED_FUNCTIONS, Choice, absolute, numbered, relative
from .members import whole_suite

_NUMBERED = "_reflexion_id"


def node_id(node: Any) -> str:
    if hasattr(node, _NUMBERED):
        return str(getattr(node, _NUMBERED))
    _, separator, name = str(node.nodeid).partition("::")
    return relative(str(node.path)) + separator + name


class Selection(Choice):
    """The pytest plugin that selects a job's tests. Pass `paths()` to pytest along with it."""

    def __init__(
        self, tests: Sequence[str], first: Sequence[str] = (), only: Sequence[str] = ()
    ) -> None:
        super().__init__(tests, first, only)
        self._files = {absolute(entry) for entry in self._given.values()}
        self._doctest_files = {absolute(e) for e in self._given.values() if _names_doctest(e)}
        self._whole_files = {absolute(e) for e in self._given.values() if "::" not in e}
        self._added: set[str] = set()
        self._positions: Counter[tuple[int, str]] = Counter()
        self.found: list[str] = []
        """The tests that are asked for, before the project's options and hooks deselect any."""
        self.broken_folders: list[str] = []
        """The folders in which nothing can be collected, because their conftest.py fails."""

    def is_broken(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in self.broken_folders)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        config = session.config
        is_unnamed = not (self._tests or config.option.file_or_dir)
        if is_unnamed and os.path.normpath(config.invocation_params.dir) != SUITE:
            config.args = whole_suite(config)
        given = [os.path.abspath(str(argument).partition("::")[0]) for argument in config.args]
        for path in self.paths(everything=True):
            if path not in given and not any(_reaches(config, f, path) for f in given):
                self._added.add(path)
                config.args = [*config.args, path]
                if any(is_within(path, folder) for folder in given):
                    config.option.keepduplicates = True  # Else pytest drops the inner path.

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        if self.is_broken(str(collection_path)) or not self.may_hold_tests(str(collection_path)):
            return True
        return False if str(collection_path) in self._files else None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collect_file(self, file_path: Any, parent: Any) -> Iterator[None]:
        outcome: Any = yield
        path = str(file_path)
        whole = path in self._whole_files and not _is_test_file(parent.config, path)
        if path in self._doctest_files or (whole and path.endswith((".py", ".md"))):
            from _pytest.doctest import DoctestModule, DoctestTextfile

            kind = DoctestModule if path.endswith(".py") else DoctestTextfile
            collectors = outcome.get_result()
            if not any(isinstance(collector, kind) for collector in collectors):
                collectors.append(kind.from_parent(parent, path=file_path))

    def pytest_itemcollected(self, item: Any) -> None:
        path = str(item.path)
        if (
            NUMBERED_FUNCTIONS
            and (function := node_id(item).partition("[")[0]) in NUMBERED_FUNCTIONS
        ):
            key = id(item.parent), function
            self._positions[key] += 1
            setattr(item, _NUMBERED, f"{function}[#{self._positions[key]}]")
        if self.wants(node_id(item), path not in self._added) and not self.is_broken(path):
            self.found.append(node_id(item))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
        if not self._added:  # Else they are our own duplicates.
            seen: Counter[str] = Counter()
            for item in items:
                setattr(item, _NUMBERED, numbered(node_id(item), seen))
        # A test that is asked for by name runs even if `-m` or `-k` in addopts would drop it.
        named = [item for item in items if self.names_test(node_id(item))]
        yield
        if self._given or self._only or self.broken_folders:
            sound = (item for item in (*items, *named) if not self.is_broken(str(item.path)))
            items[:] = self.chosen((node_id(i), i, str(i.path) not in self._added) for i in sound)


def _names_doctest(entry: str) -> bool:
    path, _, name = entry.partition("::")
    if not name or "::" in name or "[" in name:
        return False
    if not path.endswith(".py"):
        return name == path.rpartition("/")[2]
    return "." in name or name in path[: -len(".py")].split("/")[-2:]


def _is_test_file(config: Any, path: str) -> bool:
    name = os.path.basename(path)
    patterns = config.getini("python_files")
    return any(fnmatch(name, p) or fnmatch(path, f"*/{p}" if "/" in p else "") for p in patterns)


def _holds_tests(config: Any, path: str) -> bool:
    if path.endswith(".py"):
        return _is_test_file(config, path) or bool(config.getoption("doctestmodules", False))
    patterns = config.getoption("doctestglob", None) or ["test*.txt"]
    return any(fnmatch(os.path.basename(path), pattern) for pattern in patterns)


def _reaches(config: Any, folder: str, path: str) -> bool:
    """Whether pytest finds this path by itself when it collects the folder."""
    if not is_within(path, folder) or not (os.path.isdir(path) or _holds_tests(config, path)):
        return False
    ignored = [os.path.abspath(entry) for entry in config.getoption("ignore") or ()]
    if any(is_within(path, entry) for entry in ignored):
        return False
    between = os.path.relpath(path, folder).split(os.sep)[:-1]
    skipped = config.getini("norecursedirs")
    return not any(fnmatch(name, pattern) for name in between for pattern in skipped)
