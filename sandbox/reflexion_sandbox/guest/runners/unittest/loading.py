"""Follows unittest's discovery, keeps it to the files that are asked for, and names the tests."""

from __future__ import annotations

import os
import sys
import unittest
from collections import Counter
from copy import copy
from fnmatch import fnmatch
from functools import lru_cache
from importlib import import_module
from itertools import groupby
from typing import Any, Callable, Iterator

from ...places import COPY, SUITE, in_nested_library, is_within, project_path
from ...reporting import failures
from ...reporting.recorder import Recorder, Test
from .. import extra_arguments
from ..selection import Choice, absolute, numbered, relative
from .cases import Case

_PATTERN = "test*.py"
_TEST_FOLDERS = ("tests", "test")


class Loading:
    def __init__(self, recorder: Recorder) -> None:
        self.broken: list[str] = []
        """Files that failed to load, or were skipped whole."""
        self.is_importing = False
        self._recorder = recorder
        self._folder = os.getcwd()
        wanted = recorder.selection
        self._choice = Choice(wanted.tests, wanted.first, wanted.only)
        self._paths = self._choice.paths(everything=True)
        self._seen: set[str] = set()
        self._loaded: dict[int, tuple[str, Any]] = {}
        """Each test by its id, with the file that gave it, which need not define it."""
        self._cases: dict[int, Case] = {}
        self._current: str | None = None
        self._originals: list[tuple[Any, str, Any]] = []

    def install(self) -> None:
        self._wrap(unittest.TestLoader, "_find_test_path", self._on_path)
        self._wrap(unittest.TestLoader, "loadTestsFromModule", self._on_module)
        for name in ("_make_failed_test", "_make_skipped_test"):
            self._wrap(unittest.loader, name, self._on_failure)

    def wanted_files(self) -> list[str]:
        paths = self._choice.paths() if self._recorder.selection.tests else [self._folder]
        return [relative(file) for path in paths for file in _test_files(path)]

    def choose(self, suite: Any) -> list[Case]:
        found = list(_leaves(suite))
        is_whole = not self._recorder.selection.tests
        if is_whole and not extra_arguments():
            # Discovery enters packages only. For tests elsewhere the user names a folder.
            is_lost = not (found or self.broken)
            folders = [os.path.join(top, n) for top in (self._folder, SUITE) for n in _TEST_FOLDERS]
            found += self._load_missed([self._folder] if is_lost else folders)
        extra = self._load_missed(self._paths)
        for owner, name, original in self._originals:
            setattr(owner, name, original)
        seen: Counter[str] = Counter()
        cases = [self._case(test, suites, seen) for test, suites in (*found, *extra)]
        # A test that is asked for by name runs even if a tag or a pattern would drop it.
        dropped = [test for key, (_, test) in self._loaded.items() if key not in self._cases]
        named = [self._case(test, (), Counter()) for test in dropped]
        self._recorder.found([c.identifier for c in named if self._choice.wants(c.identifier)])
        named = [case for case in named if self._choice.names_test(case.identifier)]
        in_suite = {id(test) for test, _ in found}
        entries = [(c.identifier, c, id(c.test) in in_suite) for c in (*cases, *named)]
        return self._choice.chosen(entries)

    def unmatched(self) -> list[str]:
        return self._choice.unmatched(self.broken)

    def case_of(self, test: Any) -> Case:
        return self._cases.get(id(test)) or self._case(test, (), Counter())

    def arrange(self, suite: Any, cases: list[Case], depth: int = 0) -> None:
        suite._tests = []
        for _, members in groupby(cases, lambda case: tuple(map(id, case.suites[depth:][:1]))):
            group = list(members)
            if len(group[0].suites) > depth:
                suite._tests.append(copy(group[0].suites[depth]))
                self.arrange(suite._tests[-1], group, depth + 1)
            else:
                suite._tests += [case.test for case in group]

    def _wrap(self, owner: Any, name: str, hook: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        self._originals.append((owner, name, original))
        setattr(owner, name, lambda *arguments, **options: hook(original, *arguments, **options))

    def _on_path(self, find: Any, loader: Any, path: str, pattern: str, *a: Any, **k: Any) -> Any:
        path, is_folder = os.path.abspath(path), os.path.isdir(path)
        file = os.path.join(path, "__init__.py") if is_folder else path
        fits_pattern = fnmatch(os.path.basename(file), pattern or _PATTERN)
        is_module = is_folder or (file.endswith(".py") and fits_pattern)
        if not (is_module and os.path.isfile(file) and project_path(file)):
            return find(loader, path, pattern, *a, **k)
        is_on_the_way = any(is_within(path, it) or is_within(it, path) for it in self._paths)
        if self._recorder.selection.tests and not is_on_the_way:
            return None, False
        return self._load(file, lambda: find(loader, path, pattern, *a, **k)) or (None, False)

    def _load(self, file: str, load: Callable[[], Any]) -> Any:
        self._seen.add(file)
        identifier = relative(file)
        if identifier in self._recorder.done:
            self.broken.append(identifier)
            return None
        outer = self._current, self.is_importing
        self._current, self.is_importing = file, True
        try:
            with self._recorder.collecting(identifier):
                return load()
        except (Exception, SystemExit) as error:
            self._report(file, error)
            return None
        finally:
            self._current, self.is_importing = outer

    def _on_module(self, load: Any, loader: Any, module: Any, *more: Any, **options: Any) -> Any:
        file = getattr(module, "__file__", None) or ""
        outer, self._current = self._current, file or self._current
        suite = load(loader, module, *more, **options)
        self._current = outer
        if path := project_path(file):
            self._seen.add(absolute(path))
            for test, _ in _leaves(suite):
                self._loaded.setdefault(id(test), (path, test))
        return suite

    def _on_failure(self, make: Any, name: str, error: BaseException, *more: Any) -> Any:
        """Report a failed import while its exception is at hand. unittest keeps only the text."""
        raised: Any = sys.exc_info()[1] or error
        frames = failures.from_exception(raised, "collect").frames
        files = (f.path for f in frames if f.in_project and f.function == "<module>")
        self._report(self._current or absolute(next(files, f"{name}.py")), raised)
        return make(name, error, *more)

    def _report(self, file: str, error: BaseException) -> None:
        """Report a file that failed to load, or for a package each test file in it."""
        is_package = os.path.basename(file) == "__init__.py"
        inside = _test_files(os.path.dirname(file)) if is_package else []
        for path in inside or [file]:
            self._seen.add(path)
            test = Test(relative(path), is_file=True)
            is_selected = any(is_within(path, wanted) for wanted in self._paths)
            is_wanted = is_selected or not (inside and self._recorder.selection.tests)
            if is_wanted and test.identifier not in (*self.broken, *self._recorder.done):
                if isinstance(error, unittest.SkipTest):
                    test.outcome, test.reason = "skipped", str(error)
                else:
                    test.fail(failures.from_exception(error, "collect"))
                self._recorder.finish(test)
            self.broken.append(test.identifier)

    def _load_missed(self, paths: list[str]) -> list[tuple[Any, tuple[Any, ...]]]:
        """Load the files that discovery missed, and the folders in which it reached nothing."""
        found: list[tuple[Any, tuple[Any, ...]]] = []
        for path in paths:
            reached = (file for file in self._seen if file == path or "__init__" not in file)
            if any(is_within(file, path) for file in reached):
                continue
            for file in _test_files(path):
                suite = self._load(file, lambda: _import_tests(file, self._folder))  # noqa: B023
                found += _leaves(suite or unittest.TestSuite())
        return found

    def _case(self, test: Any, suites: tuple[Any, ...], seen: Counter[str]) -> Case:
        kind = type(test)
        home = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
        file = self._loaded[id(test)][0] if id(test) in self._loaded else project_path(home)
        if kind.__module__ in ("doctest", "unittest.case") or not hasattr(test, "_testMethodName"):
            name = test.id() if hasattr(test, "id") else kind.__name__
        else:
            name = f"{kind.__name__}::{test._testMethodName}"
        identifier = numbered(f"{file or kind.__module__}::{name}", seen)
        case = self._cases[id(test)] = Case(
            identifier, test, self._choice.is_named(identifier), suites
        )
        return case


def _leaves(suite: Any, around: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each test with the custom suites around it.

    The loader's stand-ins for errors are left out.
    """
    for member in suite if isinstance(suite, unittest.BaseTestSuite) else [suite]:
        if isinstance(member, unittest.BaseTestSuite):
            is_custom = type(member).run is not unittest.TestSuite.run
            yield from _leaves(member, (*around, member) if is_custom else around)
        elif member is not None and type(member).__module__ != "unittest.loader":
            yield member, around


@lru_cache(maxsize=None)
def _test_files(path: str) -> list[str]:
    if os.path.isfile(path):
        return [path] if path.endswith(".py") else []
    found = []
    for top, folders, names in os.walk(path):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and not in_nested_library(os.path.join(top, name), COPY)
        )
        found += [os.path.join(top, name) for name in sorted(names) if fnmatch(name, _PATTERN)]
    return found


def _import_tests(file: str, start: str) -> Any:
    """Import a test file as `discover -s` would, or by its dotted name if its imports need that."""
    top = os.path.dirname(file)
    with open(file, "rb") as source:
        is_relative = b"\nfrom ." in b"\n" + source.read()
    if is_relative and is_within(file, start) and not os.path.isfile(f"{top}/__init__.py"):
        top = start
    while top != start and os.path.isfile(f"{top}/__init__.py"):
        top = os.path.dirname(top)
    if top not in sys.path:
        sys.path.insert(0, top)
    name = os.path.relpath(file, top)[: -len(".py")].replace(os.sep, ".")
    module = import_module(name[: -len(".__init__")] if name.endswith(".__init__") else name)
    if project_path(module.__file__ or "") != project_path(file):
        raise ImportError(f"The name {name} is taken by {module.__file__}.")
    return unittest.defaultTestLoader.loadTestsFromModule(module, pattern=_PATTERN)
